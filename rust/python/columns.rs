//! Reading any matrix into an array of floats that the caller has allocated.

use numpy::prelude::*;
use numpy::{Element, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::input::Input;
use super::runner::detached;
use crate::runtime::memory::GuardedCollect;

#[derive(FromPyObject)]
pub enum FloatOutput<'py> {
    Double(PyReadwriteArray2<'py, f64>),
    Single(PyReadwriteArray2<'py, f32>),
}

#[pyfunction]
#[pyo3(signature = (input, out, columns=None))]
pub fn read_columns(input: Input, out: FloatOutput, columns: Option<Vec<i64>>) -> PyResult<()> {
    match out {
        FloatOutput::Double(out) => fill(&input, out, columns, |value| value),
        FloatOutput::Single(out) => fill(&input, out, columns, |value| value as f32),
    }
}

fn fill<T: Element + Send>(
    input: &Input,
    mut out: PyReadwriteArray2<T>,
    columns: Option<Vec<i64>>,
    narrow: impl Fn(f64) -> T + Send,
) -> PyResult<()> {
    let [n_rows, n_columns] = input.shape();
    if out.shape() != [n_rows, columns.as_ref().map_or(n_columns, Vec::len)] {
        return Err(PyValueError::new_err("the result has the wrong shape"));
    }
    if out.is_empty() {
        return Ok(());
    }
    let (py, matrix, by_column) = (out.py(), input.matrix()?, out.is_fortran_contiguous());
    let out = out.as_slice_mut()?;
    detached(py, || {
        let columns = match columns {
            Some(columns) => matrix.checked_columns(&columns)?,
            None => (0..n_columns as u32).guarded_collect(),
        };
        matrix.export(&columns, by_column, out, narrow);
        Ok(())
    })?
}
