//! The rows that each tree of a forest draws.

use super::storage;
use crate::forest::Sampling;
use crate::runtime::memory;
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

#[pyclass(frozen, eq, name = "Sampling", module = "leanforest.pickles")]
#[derive(PartialEq)]
pub struct PySampling(pub Sampling);

#[pymethods]
impl PySampling {
    #[new]
    fn new(
        seed: u64,
        n_rows: usize,
        draws: Option<usize>,
        weights: PyReadonlyArray1<f64>,
        balanced: bool,
    ) -> PyResult<Self> {
        let weights = weights.as_slice()?;
        Ok(Self(memory::catch(|| Sampling::new(seed, n_rows, draws, weights, balanced))??))
    }

    fn drawn_rows<'py>(&self, py: Python<'py>, tree: usize) -> PyResult<Bound<'py, PyArray1<i32>>> {
        let mut rows = memory::catch(|| memory::with_capacity(self.max_draws()))?;
        self.0.for_each_draw(tree, |row| rows.push(row as i32));
        Ok(rows.into_pyarray(py))
    }

    /// The most rows that a tree draws.
    #[getter]
    fn max_draws(&self) -> usize {
        self.0.draws().unwrap_or(self.0.n_rows())
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        storage::to_bytes(py, &self.0)
    }

    #[classmethod]
    fn from_bytes(class: &Bound<'_, PyType>, bytes: storage::StoredBytes) -> PyResult<Self> {
        storage::from_bytes(class.py(), bytes).map(Self)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<storage::Reduced<'py>> {
        storage::reduce::<Self>(py, &self.0)
    }
}
