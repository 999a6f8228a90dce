//! The gain scan and stagewise regression, for the selectors.

use numpy::prelude::*;
use numpy::{PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::ensemble::PyEnsemble;
use super::input::{Input, row_major};
use super::runner::{cancel, execute};
use super::sampling::PySampling;
use super::table::{PyTable, PyTarget};
use crate::data::Packing;
use crate::select::{GainScan, Stagewise, Statistic};

#[pyfunction]
pub fn gain_scan_table(
    matrix: Bound<'_, PyAny>,
    levels: PyReadonlyArray1<u32>,
    runner: &Bound<'_, PyAny>,
) -> PyResult<PyTable> {
    PyTable::encode(matrix, levels, runner, |_| Packing::ALWAYS)
}

#[pyfunction]
#[pyo3(signature = (model, input, sampling, table, target, runner, *, chosen, min_rows, min_rows_leaf, shared=None))]
#[expect(clippy::too_many_arguments, reason = "Python passes the settings by name")]
pub fn gain_scan<'py>(
    model: &PyEnsemble,
    input: Input,
    sampling: &PySampling,
    table: &PyTable,
    target: &PyTarget,
    runner: &Bound<'py, PyAny>,
    chosen: Vec<usize>,
    min_rows: usize,
    min_rows_leaf: usize,
    shared: Option<(usize, usize)>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let table = &table.table;
    let scan = GainScan {
        model: &model.0,
        matrix: &input.matrix()?,
        sampling: &sampling.0,
        table,
        target: &target.0,
        chosen: &chosen,
        min_rows,
        min_rows_leaf,
        statistic: shared.map_or(Statistic::MarginalGain, |(from, to)| {
            Statistic::SharedGain(from..to.min(chosen.len()))
        }),
    };
    let cost = (table.n_rows() * table.n_columns()).saturating_mul(model.0.trees().len());
    let totals = execute(runner, cost, |job| scan.run(job))?;
    totals.into_pyarray(runner.py()).reshape([scan.n_totals(), table.n_columns()])
}

#[pyfunction]
#[pyo3(signature = (table, outputs, weights, cost_weights, runner, *, entered, n_steps, learning_rate))]
#[expect(clippy::too_many_arguments, reason = "Python passes the settings by name")]
pub fn stagewise_order(
    table: &PyTable,
    outputs: PyReadonlyArray2<f64>,
    weights: PyReadonlyArray1<f64>,
    cost_weights: Py<PyAny>,
    runner: &Bound<'_, PyAny>,
    entered: Vec<usize>,
    n_steps: usize,
    learning_rate: f64,
) -> PyResult<Vec<usize>> {
    let (table, weights, entered) = (&table.table, weights.as_slice()?, &entered[..]);
    if outputs.shape()[0] != table.n_rows() {
        return Err(PyValueError::new_err("the table and the outputs differ in their rows"));
    }
    let outputs = &row_major(&outputs)?;
    let task = Stagewise { table, outputs, weights, entered, n_steps, learning_rate };
    let call = |py: Python, entered: &[usize]| -> PyResult<Vec<f64>> {
        let factors = cost_weights.bind(py).call1((entered,))?;
        row_major(&factors.extract::<PyReadonlyArray1<f64>>()?)
    };
    let mut failure = None;
    let order = execute(runner, 4 * table.n_rows() * table.n_columns(), |job| {
        task.order(job, |entered| {
            Python::attach(|py| call(py, entered)).map_err(|error| cancel(&mut failure, error))
        })
    });
    failure.map_or(order, Err)
}
