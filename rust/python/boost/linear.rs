//! Componentwise linear boosting: a fit, the folds of a risk curve, and scores for new rows.

use super::{Floats, PyFoldWeights, PyHistory, PyProblem, borrow_all, cost, to_python};
use crate::Result;
use crate::boost::{Design, LinearLearner, LinearModel, Term};
use crate::python::input::{Input, row_major, stacked};
use crate::python::runner::execute;
use crate::runtime::memory::GuardedCollect;
use crate::runtime::parallel::Job;
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

#[pyclass(frozen, name = "LinearBooster", module = "leanforest._core")]
pub struct PyLinearBooster {
    design: Design,
    matrix: Py<PyAny>,
}

#[pymethods]
impl PyLinearBooster {
    #[new]
    fn new(
        matrix: Bound<'_, PyAny>,
        levels: PyReadonlyArray1<u32>,
        runner: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let input: Input = matrix.extract()?;
        let (cells, levels) = (input.matrix()?, levels.as_slice()?);
        let cost = cells.n_rows() * cells.n_columns();
        let design = execute(runner, cost, |job| Design::new(&cells, levels, job))?;
        Ok(Self { design, matrix: matrix.unbind() })
    }

    fn fit<'py>(
        &self,
        problem: PyProblem,
        fold: PyFoldWeights,
        runner: &Bound<'py, PyAny>,
    ) -> PyResult<(PyHistory<'py>, Bound<'py, PyArray1<u32>>, Floats<'py>)> {
        let (py, input) = (runner.py(), self.matrix.bind(runner.py()).extract::<Input>()?);
        let (matrix, problem, fold) = (input.matrix()?, problem.borrow()?, fold.borrow()?);
        let (history, chosen, increments) =
            execute(runner, cost(&problem, matrix.n_columns()), |job| {
                let (learner, history) = problem.run(fold, job, |state| {
                    LinearLearner::new(&self.design, &matrix, state, job.threads(), job)
                })?;
                Ok((history, learner.chosen, learner.increments.into_flattened()))
            })?;
        Ok((to_python(py, history), chosen.into_pyarray(py), increments.into_pyarray(py)))
    }

    fn held_out_risks<'py>(
        &self,
        problem: PyProblem,
        folds: Vec<PyFoldWeights>,
        runner: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let input: Input = self.matrix.bind(runner.py()).extract()?;
        let (matrix, problem, folds) = (input.matrix()?, problem.borrow()?, borrow_all(&folds)?);
        let risks = execute(runner, cost(&problem, matrix.n_columns() * folds.len()), |job| {
            problem.held_out_risks(&folds, job, |state, threads| {
                LinearLearner::new(&self.design, &matrix, state, threads, job)
            })
        })?;
        stacked(runner.py(), &risks)
    }
}

/// A model's terms, coefficients and intercept. The terms are rows of (feature, level), and a number
/// has level -1.
#[derive(FromPyObject)]
pub struct PyLinearModel<'py>(
    PyReadonlyArray2<'py, i64>,
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray1<'py, f64>,
);

impl PyLinearModel<'_> {
    fn execute<T: Send>(
        &self,
        input: &Input,
        runner: &Bound<'_, PyAny>,
        work: impl FnOnce(&LinearModel, &Job) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (matrix, pairs) = (input.matrix()?, row_major(&self.0)?);
        let (coefficients, intercept) = (row_major(&self.1)?, row_major(&self.2)?);
        let term = |&[feature, level]: &[i64; 2]| Term {
            feature: feature as u32,
            level: level.try_into().ok(),
        };
        execute(runner, matrix.n_rows() * coefficients.len(), |job| {
            let terms = pairs.as_chunks().0.iter().map(term).guarded_collect();
            work(&LinearModel::new(terms, coefficients, intercept, &matrix)?, job)
        })
    }
}

#[pyfunction]
pub fn linear_scores<'py>(
    model: PyLinearModel,
    input: Input,
    runner: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let scores = model.execute(&input, runner, |model, job| model.scores(job))?;
    scores.into_pyarray(runner.py()).reshape([input.shape()[0], model.2.len()])
}

#[pyfunction]
pub fn linear_argmax<'py>(
    model: PyLinearModel,
    input: Input,
    runner: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    Ok(model.execute(&input, runner, |model, job| model.argmax(job))?.into_pyarray(runner.py()))
}
