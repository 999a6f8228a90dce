//! Bindings only. `python/leanforest/_core.pyi` describes them from the other side.

mod ensemble;
mod forest;
mod input;
mod runner;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::ensemble::PyEnsemble;
    #[pymodule_export]
    use super::forest::{PySampling, grow_forest, out_of_bag};
    #[pymodule_export]
    use super::input::{PyTable, PyTarget};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
