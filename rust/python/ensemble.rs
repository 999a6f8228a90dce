//! The fitted trees: their properties, predictions and storage.

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use super::input::Input;
use super::runner::{detached, execute, to_list};
use super::storage;
use crate::data::Matrix;
use crate::ensemble::{Ensemble, PurityUnit};

#[pyclass(frozen, name = "Ensemble", module = "leanforest.pickles")]
pub struct PyEnsemble(pub Ensemble);

impl PyEnsemble {
    /// The cost, for [`execute`], of sending every row down every tree.
    pub fn traversal_cost(&self, matrix: &Matrix) -> usize {
        matrix.n_rows() * (10 * self.0.trees().len() + self.0.used_features().len())
    }
}

#[pymethods]
impl PyEnsemble {
    #[getter]
    fn n_trees(&self) -> usize {
        self.0.trees().len()
    }

    #[getter]
    fn n_features(&self) -> usize {
        self.0.n_features()
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.0.n_outputs()
    }

    #[getter]
    fn n_bytes(&self) -> usize {
        self.0.n_bytes()
    }

    #[getter]
    fn base(&self) -> Vec<f64> {
        self.0.base().to_vec()
    }

    #[getter]
    fn is_averaged(&self) -> bool {
        self.0.is_averaged()
    }

    #[getter]
    fn used_features<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_list(py, self.0.used_features().iter().copied())
    }

    #[getter]
    fn node_counts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_list(py, self.0.trees().iter().map(|tree| tree.nodes.len()))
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

    fn purity_errors<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(detached(py, || self.0.purity_errors())?.into_pyarray(py))
    }

    fn purity<'py>(&self, py: Python<'py>, unit: &str) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let unit = match unit {
            "risk" => PurityUnit::Risk,
            "relative" => PurityUnit::Relative,
            "share_of_tree" => PurityUnit::ShareOfTree,
            _ => return Err(PyValueError::new_err(format!("unknown unit {unit:?}"))),
        };
        Ok(detached(py, || self.0.purity(unit))?.into_pyarray(py))
    }

    fn predict<'py>(
        &self,
        input: Input,
        runner: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let matrix = input.matrix()?;
        let predictions =
            execute(runner, self.traversal_cost(&matrix), |job| self.0.predict(&matrix, job))?;
        predictions.into_pyarray(runner.py()).reshape([matrix.n_rows(), self.0.n_outputs()])
    }

    fn predict_argmax<'py>(
        &self,
        input: Input,
        runner: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let matrix = input.matrix()?;
        let best = execute(runner, self.traversal_cost(&matrix), |job| {
            self.0.predict_argmax(&matrix, job)
        })?;
        Ok(best.into_pyarray(runner.py()))
    }

    fn apply<'py>(
        &self,
        input: Input,
        runner: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let matrix = input.matrix()?;
        let leaves =
            execute(runner, self.traversal_cost(&matrix), |job| self.0.apply(&matrix, job))?;
        leaves.into_pyarray(runner.py()).reshape([matrix.n_rows(), self.0.trees().len()])
    }
}
