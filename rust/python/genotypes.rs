//! Packing genotype calls. `read_columns` unpacks them.

use numpy::prelude::*;
use numpy::{PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::runner::detached;
use crate::data::{Bed, line_bytes, pack_counts};
use crate::runtime::memory::GuardedCollect;

/// numpy allocates the lines, so that a lack of memory raises `MemoryError`.
#[pyfunction]
pub fn empty_calls(
    py: Python<'_>,
    n_variants: usize,
    n_samples: usize,
) -> PyResult<Bound<'_, PyArray2<u8>>> {
    let shape = (n_variants, line_bytes(n_samples));
    Ok(py.import("numpy")?.call_method1("zeros", (shape, "u1"))?.cast_into()?)
}

#[pyfunction]
pub fn pack_calls<'py>(counts: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyArray2<u8>>> {
    // Read as unsigned, a negative count is above 2, and so missing.
    let counts: PyReadonlyArray2<u8> = match counts.cast::<PyArray2<i8>>() {
        Ok(signed) => signed.call_method1("view", ("u1",))?.extract()?,
        Err(_) => counts.extract()?,
    };
    let (py, counts) = (counts.py(), counts.as_array());
    let packed = empty_calls(py, counts.nrows(), counts.ncols())?;
    let mut lines = packed.try_readwrite()?;
    let lines = lines.as_slice_mut()?.chunks_mut(line_bytes(counts.ncols()).max(1));
    detached(py, || {
        for (variant, line) in counts.rows().into_iter().zip(lines) {
            match variant.as_slice() {
                Some(counts) => pack_counts(counts, line),
                None => pack_counts(&variant.iter().copied().guarded_collect(), line),
            }
        }
    })?;
    Ok(packed)
}

#[pyfunction]
#[pyo3(signature = (stored, variants, samples, out, *, n_samples, n_variants, by_variant))]
pub fn read_bed(
    stored: PyReadonlyArray1<u8>,
    variants: PyReadonlyArray1<u32>,
    samples: Option<PyReadonlyArray1<u32>>,
    mut out: PyReadwriteArray2<u8>,
    n_samples: usize,
    n_variants: usize,
    by_variant: bool,
) -> PyResult<()> {
    if !out.is_c_contiguous() || out.shape()[0] != variants.len() {
        return Err(PyValueError::new_err("the result has the wrong shape or layout"));
    }
    let bed = Bed { bytes: stored.as_slice()?, n_samples, n_variants, by_variant };
    let samples = samples.as_ref().map(|samples| samples.as_slice()).transpose()?;
    let (variants, out) = (variants.as_slice()?, out.as_slice_mut()?);
    Ok(stored.py().detach(|| bed.read(variants, samples, out))?)
}
