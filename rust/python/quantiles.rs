//! Quantile regression forests.

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use super::ensemble::PyEnsemble;
use super::input::Input;
use super::runner::execute;
use super::sampling::PySampling;
use super::storage;
use crate::forest::Quantiles;

#[pyclass(frozen, name = "Quantiles", module = "leanforest.pickles")]
pub struct PyQuantiles(Quantiles);

#[pymethods]
impl PyQuantiles {
    #[new]
    fn new(
        model: &PyEnsemble,
        sampling: &PySampling,
        input: Input,
        y: PyReadonlyArray1<f64>,
        earlier: Option<&Self>,
        runner: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let (matrix, y) = (input.matrix()?, y.as_slice()?);
        execute(runner, model.traversal_cost(&matrix), |job| {
            let mut kept = earlier.map(|earlier| earlier.0.clone()).unwrap_or_default();
            kept.extend(&model.0, &sampling.0, &matrix, y, job)?;
            kept.check(&model.0)?;
            Ok(Self(kept))
        })
    }

    #[getter]
    fn n_bytes(&self) -> usize {
        self.0.n_bytes()
    }

    fn check(&self, model: &PyEnsemble) -> PyResult<()> {
        Ok(self.0.check(&model.0)?)
    }

    fn predict<'py>(
        &self,
        model: &PyEnsemble,
        input: Input,
        levels: Vec<f64>,
        runner: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let matrix = input.matrix()?;
        let cost = 10 * model.traversal_cost(&matrix);
        let quantiles =
            execute(runner, cost, |job| self.0.predict(&model.0, &matrix, &levels, job))?;
        quantiles.into_pyarray(runner.py()).reshape([matrix.n_rows(), levels.len()])
    }

    fn out_of_bag_ranks<'py>(
        &self,
        sampling: &PySampling,
        first_tree: usize,
        runner: &Bound<'py, PyAny>,
    ) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
        let trees = first_tree..self.0.trees.len();
        let cost = 10 * trees.len() * sampling.0.n_rows();
        let found = execute(runner, cost, |job| self.0.out_of_bag_ranks(&sampling.0, trees, job))?;
        Ok(found.map(|column| column.into_pyarray(runner.py())))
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
