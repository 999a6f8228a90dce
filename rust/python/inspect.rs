//! Importances, partial dependence and SHAP values. Large results are allocated by the caller.

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::ensemble::PyEnsemble;
use super::input::{Input, stacked};
use super::runner::execute;
use super::sampling::PySampling;
use super::table::PyTarget;
use crate::grow::Limits;
use crate::inspect::{self, Axis, Dependence, Permutation};
use crate::runtime::memory::{self, GuardedCollect};

type PlacesAndRises<'py> = (Bound<'py, PyArray2<u32>>, Bound<'py, PyArray1<f64>>);

#[pyfunction]
pub fn fingerprint(
    model: &PyEnsemble,
    input: Input,
    runner: &Bound<'_, PyAny>,
) -> PyResult<Option<u64>> {
    let matrix = input.matrix()?;
    // A cell takes about a nanosecond, and no more are read than the trees have rows.
    let cells = matrix.n_rows() * model.0.used_features().len().min(model.0.trees().len());
    execute(runner, cells / 4, |job| inspect::fingerprint(&model.0, &matrix, job))
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are the fields of one task")]
pub fn permutation_losses<'py>(
    model: &PyEnsemble,
    sampling: &PySampling,
    input: Input,
    target: &PyTarget,
    members: PyReadonlyArray2<u32>,
    seed: u64,
    fingerprint: Option<u64>,
    runner: &Bound<'py, PyAny>,
) -> PyResult<PlacesAndRises<'py>> {
    let (py, matrix) = (runner.py(), input.matrix()?);
    let task = Permutation {
        model: &model.0,
        sampling: &sampling.0,
        matrix: &matrix,
        target: &target.0,
        members: members.as_slice()?.as_chunks().0,
        seed,
        fingerprint,
    };
    let (places, values) = execute(runner, 4 * model.traversal_cost(&matrix), |job| {
        let rises = task.rises(job)?;
        let places = rises.iter().flat_map(|r| [r.subset, r.group, r.tree]).guarded_collect();
        Ok((places, rises.iter().map(|rise| rise.value).guarded_collect()))
    })?;
    Ok((places.into_pyarray(py).reshape([values.len(), 3])?, values.into_pyarray(py)))
}

#[pyfunction]
pub fn shadow_purities<'py>(
    input: Input,
    levels: PyReadonlyArray1<u32>,
    target: &PyTarget,
    samplings: Vec<PyRef<PySampling>>,
    limits: Limits,
    n_trees: usize,
    runner: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (matrix, levels) = (input.matrix()?, levels.as_slice()?);
    let samplings: Vec<_> = samplings.iter().map(|sampling| &sampling.0).collect();
    let purities: Vec<_> = execute(runner, usize::MAX, |job| {
        let grow = |sampling| {
            inspect::shadow_purities(&matrix, levels, &target.0, sampling, &limits, n_trees, job)
        };
        samplings.iter().copied().map(grow).collect()
    })?;
    stacked(runner.py(), &purities)
}

#[pyfunction]
#[pyo3(signature = (model, input, axes, first_output, out, runner, *, weights=None))]
pub fn partial_dependence(
    model: &PyEnsemble,
    input: Input,
    axes: Vec<(usize, Vec<f64>, bool)>,
    first_output: usize,
    mut out: PyReadwriteArrayDyn<f64>,
    runner: &Bound<'_, PyAny>,
    weights: Option<PyReadonlyArray1<f64>>,
) -> PyResult<()> {
    let (matrix, out) = (input.matrix()?, out.as_slice_mut()?);
    let mut axes = axes.into_iter().map(|(at, points, coded)| Axis::new(at, points, coded));
    let mut next = || memory::catch(|| axes.next())?.unwrap_or_else(|| Ok(Axis::fixed()));
    let outputs = first_output..model.0.n_outputs();
    let task = Dependence { model: &model.0, matrix: &matrix, axes: [next()?, next()?], outputs };
    let cost = 4 * model.traversal_cost(&matrix) + out.len();
    let Some(weights) = weights else {
        return execute(runner, cost, |job| task.individual(out, job));
    };
    if out.len() != task.width() {
        return Err(PyValueError::new_err("the result has the wrong shape"));
    }
    let weights = weights.as_slice()?;
    out.copy_from_slice(&execute(runner, cost, |job| task.average(weights, job))?);
    Ok(())
}

#[pyfunction]
pub fn shap_values<'py>(
    model: &PyEnsemble,
    input: Input,
    mut out: PyReadwriteArrayDyn<f64>,
    runner: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (matrix, out) = (input.matrix()?, out.as_slice_mut()?);
    let n_nodes: usize = model.0.trees().iter().map(|tree| tree.nodes.len()).sum();
    let expected = execute(runner, n_nodes.saturating_mul(20 + matrix.n_rows()), |job| {
        inspect::shap_values(&model.0, &matrix, out, job)?;
        Ok(inspect::expected_value(&model.0))
    })?;
    Ok(expected.into_pyarray(runner.py()))
}
