//! The gain scan, for the selectors.

use numpy::prelude::*;
use numpy::{PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;

use super::ensemble::PyEnsemble;
use super::input::Input;
use super::runner::execute;
use super::sampling::PySampling;
use super::table::{PyTable, PyTarget};
use crate::data::Packing;
use crate::select::{GainScan, Statistic};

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
