//! The encoded table and the target of a fit.

use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::input::{Input, row_major};
use super::runner::execute;
use crate::data::{Matrix, Packing, Table};
use crate::objective::{Criterion, Target};
use crate::runtime::memory;
use crate::select::association;

#[pyclass(frozen, name = "Table", module = "leanforest._core")]
pub struct PyTable {
    pub table: Table,
    #[pyo3(get)]
    pub matrix: Py<PyAny>,
}

impl PyTable {
    pub fn encode(
        matrix: Bound<'_, PyAny>,
        levels: PyReadonlyArray1<u32>,
        runner: &Bound<'_, PyAny>,
        packing: impl FnOnce(&Matrix) -> Packing,
    ) -> PyResult<Self> {
        let input: Input = matrix.extract()?;
        let (cells, levels) = (input.matrix()?, levels.as_slice()?);
        let (packing, cost) = (packing(&cells), 4 * cells.n_rows() * cells.n_columns());
        let table = execute(runner, cost, |job| Table::encode(&cells, levels, packing, job))?;
        Ok(Self { table, matrix: matrix.unbind() })
    }
}

#[pymethods]
impl PyTable {
    #[new]
    fn new(
        matrix: Bound<'_, PyAny>,
        levels: PyReadonlyArray1<u32>,
        max_features: usize,
        seed: u64,
        runner: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        Self::encode(matrix, levels, runner, |cells| Packing::for_matrix(cells, max_features, seed))
    }

    #[staticmethod]
    fn packs(max_features: usize) -> bool {
        Packing::for_candidates(max_features, 0) != Packing::NONE
    }

    fn association<'py>(
        &self,
        measure: &str,
        target: &PyTarget,
        weights: PyReadonlyArray1<f64>,
        runner: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let measure = match measure {
            "correlation" => association::correlation,
            "mutual_information" => association::mutual_information,
            _ => return Err(PyValueError::new_err(format!("unknown measure {measure:?}"))),
        };
        let (table, weights) = (&self.table, weights.as_slice()?);
        let cost = table.n_rows() * table.n_columns();
        Ok(execute(runner, cost, |job| measure(table, &target.0, weights, job))?
            .into_pyarray(runner.py()))
    }
}

#[pyclass(frozen, name = "Target", module = "leanforest._core")]
pub struct PyTarget(pub Target);

#[pymethods]
impl PyTarget {
    #[staticmethod]
    fn values(y: PyReadonlyArray2<f64>, criterion: &str) -> PyResult<Self> {
        let (values, criterion) = (row_major(&y)?, Criterion::from_name(criterion)?);
        Ok(Self(memory::catch(|| Target::values(&values, y.shape()[1], criterion))??))
    }

    #[staticmethod]
    fn classes(labels: PyReadonlyArray1<u32>, n_classes: usize, criterion: &str) -> PyResult<Self> {
        let (labels, criterion) = (labels.as_slice()?, Criterion::from_name(criterion)?);
        Ok(Self(memory::catch(|| Target::classes(labels, n_classes, criterion))??))
    }
}
