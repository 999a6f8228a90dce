//! The extension module `leanforest._core`. `python/leanforest/_core.pyi` gives its signatures.
//!
//! A binding borrows its arrays, runs the core without the GIL, and converts the result. Algorithms
//! belong in the other modules. What makes a guarded buffer runs within `execute` or
//! `memory::catch`, which turn a lack of memory into `MemoryError`.

mod boost;
mod columns;
mod ensemble;
mod export;
mod forest;
mod genotypes;
mod input;
mod inspect;
mod quantiles;
mod runner;
mod sampling;
mod select;
mod settings;
mod storage;
mod table;

use pyo3::prelude::*;

use crate::runtime::memory::Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{
        boost::{
            PyLinearBooster, PyTreeBooster, boost_callback, boosting_stage, linear_argmax,
            linear_scores,
        },
        columns::read_columns,
        ensemble::PyEnsemble,
        export::{decision_path, tree_arrays},
        forest::{grow_forest, join_forests, out_of_bag},
        genotypes::{empty_calls, pack_calls, read_bed},
        inspect::{
            fingerprint, partial_dependence, permutation_losses, shadow_purities, shap_values,
        },
        quantiles::PyQuantiles,
        runner::{simd_level, take_largest_unguarded},
        sampling::PySampling,
        select::{gain_scan, gain_scan_table},
        storage::{envelope, open_envelope},
        table::{PyTable, PyTarget},
    };

    #[pymodule_export]
    const MAGIC: &[u8] = crate::format::MAGIC;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
