//! The envelope of a model file, and what the stored classes share.

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyo3::{PyTypeInfo, pybacked::PyBackedBytes};

use crate::format::{self, Stored};

pub type Reduced<'py> = (Bound<'py, PyAny>, (Bound<'py, PyBytes>,));

pub fn to_bytes<'py>(py: Python<'py>, object: &(impl Stored + Sync)) -> Bound<'py, PyBytes> {
    PyBytes::new(py, &py.detach(|| object.to_bytes()))
}

pub fn from_bytes<T: Stored + Send>(py: Python<'_>, bytes: &[u8]) -> PyResult<T> {
    Ok(py.detach(|| T::from_bytes(bytes))?)
}

/// Pickles an object as a call of `from_bytes` on its class.
pub fn reduce<'py, Class: PyTypeInfo>(
    py: Python<'py>,
    object: &(impl Stored + Sync),
) -> PyResult<Reduced<'py>> {
    Ok((py.get_type::<Class>().getattr("from_bytes")?, (to_bytes(py, object),)))
}

#[pyfunction]
pub fn seal(py: Python<'_>, parts: Vec<PyBackedBytes>) -> Bound<'_, PyBytes> {
    PyBytes::new(py, &py.detach(|| format::seal(&parts)))
}

#[pyfunction]
pub fn unseal<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Vec<Bound<'py, PyBytes>>> {
    let parts = py.detach(|| format::unseal(bytes))?;
    Ok(parts.into_iter().map(|part| PyBytes::new(py, part)).collect())
}
