//! Growing forests, and their out-of-bag predictions.

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::ensemble::PyEnsemble;
use super::input::Input;
use super::runner::execute;
use super::sampling::PySampling;
use super::table::{PyTable, PyTarget};
use crate::ensemble::Ensemble;
use crate::forest::{Forest, OutOfBag};
use crate::grow::{GrowthPlan, Limits};
use crate::runtime::memory::{self, GuardedCollect};
use crate::split::Penalty;

#[pyfunction]
#[pyo3(signature = (table, target, sampling, limits, n_trees, runner, *, penalty=None, selected=Vec::new(), earlier=None, first=None))]
#[expect(clippy::too_many_arguments, reason = "Python passes the optional ones by name")]
pub fn grow_forest(
    table: &PyTable,
    target: &PyTarget,
    sampling: &PySampling,
    limits: Limits,
    n_trees: usize,
    runner: &Bound<'_, PyAny>,
    penalty: Option<Penalty>,
    selected: Vec<u32>,
    earlier: Option<&PyEnsemble>,
    first: Option<usize>,
) -> PyResult<(PyEnsemble, Vec<u32>)> {
    let input: Input = table.matrix.bind(runner.py()).extract()?;
    let (matrix, table, target) = (input.matrix()?, &table.table, &target.0);
    let earlier = earlier.map_or(&[][..], |earlier| earlier.0.trees());
    let cost = (50 * table.n_rows()).saturating_mul(n_trees).saturating_mul(table.n_columns());
    execute(runner, cost, |job| {
        let plan = GrowthPlan::new(&matrix, table, target, &limits, penalty.as_ref(), job)?;
        let forest = Forest { plan: &plan, target, sampling: &sampling.0 };
        let (grown, selected) = forest.grow(first.unwrap_or(earlier.len())..n_trees, &selected)?;
        let trees = earlier.iter().cloned().chain(grown).guarded_collect();
        let model = Ensemble::new(trees, table.n_columns(), vec![0.0; target.n_outputs()], true);
        Ok((PyEnsemble(model), selected))
    })
}

#[pyfunction]
pub fn join_forests(parts: Vec<PyRef<PyEnsemble>>) -> PyResult<PyEnsemble> {
    let shape = |part: &PyEnsemble| (part.0.n_features(), part.0.n_outputs(), part.0.is_averaged());
    match parts.first().map(|part| shape(part)) {
        Some(first @ (n_features, n_outputs, true))
            if parts.iter().all(|part| shape(part) == first) =>
        {
            let trees = parts.iter().flat_map(|part| part.0.trees()).cloned();
            let join =
                || Ensemble::new(trees.guarded_collect(), n_features, vec![0.0; n_outputs], true);
            Ok(PyEnsemble(memory::catch(join)?))
        }
        _ => Err(PyValueError::new_err("the parts are not of one forest")),
    }
}

type PredictionsAndCurve<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray1<f64>>);

#[pyfunction]
pub fn out_of_bag<'py>(
    model: &PyEnsemble,
    sampling: &PySampling,
    input: Input,
    target: &PyTarget,
    runner: &Bound<'py, PyAny>,
) -> PyResult<PredictionsAndCurve<'py>> {
    let (py, matrix) = (runner.py(), input.matrix()?);
    let OutOfBag { predictions, error_curve } =
        execute(runner, model.traversal_cost(&matrix), |job| {
            OutOfBag::compute(&model.0, &sampling.0, &matrix, &target.0, job)
        })?;
    let shape = [matrix.n_rows(), model.0.n_outputs()];
    Ok((predictions.into_pyarray(py).reshape(shape)?, error_curve.into_pyarray(py)))
}
