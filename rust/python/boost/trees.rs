//! Tree boosting: a fit, the folds of a risk curve, and the trees of one step.

use super::{PyFoldWeights, PyHistory, PyProblem, borrow_all, cost, to_python};
use crate::Result;
use crate::boost::Problem;
use crate::boost::{TreeLearner, TreeSettings};
use crate::ensemble::Ensemble;
use crate::grow::{GrowthPlan, Limits};
use crate::objective::{Criterion, Target};
use crate::python::ensemble::PyEnsemble;
use crate::python::input::{Input, stacked};
use crate::python::runner::{execute, to_list};
use crate::python::table::PyTable;
use crate::runtime::memory;
use crate::runtime::parallel::Job;
use crate::split::Penalty;
use numpy::PyArray2;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[pyclass(frozen, name = "TreeBooster", module = "leanforest._core")]
pub struct PyTreeBooster {
    table: Py<PyTable>,
    limits: Limits,
    penalty: Option<Penalty>,
    subsample: f64,
    seed: u64,
}

impl PyTreeBooster {
    fn execute<T: Send>(
        &self,
        problem: &Problem,
        n_folds: usize,
        runner: &Bound<'_, PyAny>,
        work: impl FnOnce(&TreeSettings, &Job) -> Result<T> + Send,
    ) -> PyResult<T> {
        let PyTable { table, matrix } = self.table.get();
        let input: Input = matrix.bind(runner.py()).extract()?;
        let matrix = input.matrix()?;
        execute(runner, cost(problem, 10 * table.n_columns() * n_folds), |job| {
            let target = Target::values(problem.y, 1, Criterion::SquaredError)?;
            let plan =
                GrowthPlan::new(&matrix, table, &target, &self.limits, self.penalty.as_ref(), job)?
                    .for_boosting()?;
            work(&TreeSettings { plan: &plan, subsample: self.subsample, seed: self.seed }, job)
        })
    }
}

#[pymethods]
impl PyTreeBooster {
    #[new]
    fn new(
        table: Py<PyTable>,
        limits: Limits,
        penalty: Option<Penalty>,
        subsample: f64,
        seed: u64,
    ) -> Self {
        Self { table, limits, penalty, subsample, seed }
    }

    fn fit<'py>(
        &self,
        problem: PyProblem,
        fold: PyFoldWeights,
        runner: &Bound<'py, PyAny>,
    ) -> PyResult<(PyHistory<'py>, PyEnsemble, Bound<'py, PyAny>)> {
        let (problem, fold) = (problem.borrow()?, fold.borrow()?);
        let ((model, entered), history) = self.execute(&problem, 1, runner, |settings, job| {
            let (learner, history) =
                problem.run(fold, job, |state| TreeLearner::new(settings, state, job.threads()))?;
            Ok((learner.finish(&history), history))
        })?;
        let py = runner.py();
        Ok((to_python(py, history), PyEnsemble(model), to_list(py, entered.into_iter())?))
    }

    fn held_out_risks<'py>(
        &self,
        problem: PyProblem,
        folds: Vec<PyFoldWeights>,
        runner: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (problem, folds) = (problem.borrow()?, borrow_all(&folds)?);
        let risks = self.execute(&problem, folds.len(), runner, |settings, job| {
            problem.held_out_risks(&folds, job, |state, threads| {
                TreeLearner::new(settings, state, threads)
            })
        })?;
        stacked(runner.py(), &risks)
    }
}

/// The trees of one step, without the base score.
#[pyfunction]
pub fn boosting_stage(model: &PyEnsemble, step: usize) -> PyResult<PyEnsemble> {
    let n_outputs = model.0.n_outputs();
    let trees = model.0.trees().chunks(n_outputs).nth(step);
    let trees = trees.ok_or_else(|| PyValueError::new_err(format!("there is no step {step}")))?;
    let stage = || Ensemble::new(trees.to_vec(), model.0.n_features(), vec![0.0; n_outputs], false);
    Ok(PyEnsemble(memory::catch(stage)?))
}
