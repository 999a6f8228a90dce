//! The envelope of a model file, and the conversion to and from bytes that the stored classes
//! share.

use std::io::Write;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyo3::{PyTypeInfo, pybacked::PyBackedBytes};

use super::runner::detached;
use crate::Error;
use crate::format::{self, Stored};

pub type Reduced<'py> = (Bound<'py, PyAny>, (Bound<'py, PyBytes>,));

/// A pickle carries bytes. A file's parts are arrays that view its content, and are not copied.
#[derive(FromPyObject)]
pub enum StoredBytes<'py> {
    Bytes(PyBackedBytes),
    View(PyReadonlyArray1<'py, u8>),
}

pub fn to_bytes<'py>(
    py: Python<'py>,
    object: &(impl Stored + Sync),
) -> PyResult<Bound<'py, PyBytes>> {
    let parts = detached(py, || object.to_parts())?;
    let (header, checksum) = detached(py, || format::envelope(&parts))?;
    let pieces =
        || [&header[..]].into_iter().chain(parts.iter().map(Vec::as_slice)).chain([&checksum[..]]);
    let bytes = pieces().map(<[u8]>::len).sum();
    let write = |mut out: &mut [u8]| Ok(pieces().try_for_each(|piece| out.write_all(piece))?);
    // Python's own error gives no size.
    PyBytes::new_with(py, bytes, write).map_err(|_| Error::OutOfMemory { bytes }.into())
}

pub fn from_bytes<T: Stored + Send>(py: Python<'_>, stored: StoredBytes) -> PyResult<T> {
    let bytes = match &stored {
        StoredBytes::Bytes(bytes) => bytes,
        StoredBytes::View(array) => array.as_slice()?,
    };
    Ok(detached(py, || T::from_bytes(bytes))??)
}

/// Pickles an object as a call of `from_bytes` on its class, whose module is the public
/// `leanforest.pickles`.
pub fn reduce<'py, Class: PyTypeInfo>(
    py: Python<'py>,
    object: &(impl Stored + Sync),
) -> PyResult<Reduced<'py>> {
    Ok((py.get_type::<Class>().getattr("from_bytes")?, (to_bytes(py, object)?,)))
}

#[pyfunction]
pub fn envelope(py: Python<'_>, parts: Vec<PyBackedBytes>) -> PyResult<(Vec<u8>, [u8; 4])> {
    Ok(detached(py, || format::envelope(&parts))?)
}

/// Where each part starts and ends.
#[pyfunction]
pub fn open_envelope(py: Python<'_>, bytes: &[u8]) -> PyResult<Vec<(usize, usize)>> {
    let parts = detached(py, || format::open_envelope(bytes))??;
    let start = |part: &[u8]| part.as_ptr().addr() - bytes.as_ptr().addr();
    Ok(parts.into_iter().map(|part| (start(part), start(part) + part.len())).collect())
}
