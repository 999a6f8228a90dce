//! Boosting with a base learner that is a Python function.

use super::{Floats, PyFoldWeights, PyHistory, PyProblem, to_python};
use crate::Result;
use crate::boost::LineSearch;
use crate::boost::{Learner, State};
use crate::python::input::row_major;
use crate::python::runner::cancel;
use crate::runtime::instruction_set;
use crate::runtime::memory::{self, GuardedVec};
use crate::runtime::parallel::Job;
use numpy::PyReadonlyArray1;
use numpy::prelude::*;
use pyo3::prelude::*;

/// A Python function from the negative gradient to its fit.
struct CallbackLearner<'a, 'py> {
    fit: &'a Bound<'py, PyAny>,
    failure: &'a mut Option<PyErr>,
    search: LineSearch,
    /// The multiple of each step's fit that was added.
    rates: Vec<f64>,
}

impl CallbackLearner<'_, '_> {
    fn call(&self, negative_gradient: &[f64]) -> PyResult<Vec<f64>> {
        let fitted =
            self.fit.call1((memory::copied(negative_gradient).into_pyarray(self.fit.py()),))?;
        row_major(&fitted.extract::<PyReadonlyArray1<f64>>()?)
    }
}

impl Learner for CallbackLearner<'_, '_> {
    fn step(&mut self, state: &mut State, learning_rate: f64) -> Result<Option<f64>> {
        let fitted = self.call(&state.negative_gradients[..state.n_rows]);
        let mut fitted = fitted.map_err(|error| cancel(self.failure, error))?;
        fitted.guarded_resize(state.stride, 0.0);
        let rate = learning_rate * self.search.length(state, &fitted, 1.0);
        state.scores.iter_mut().zip(fitted).for_each(|(score, fit)| *score += rate * fit);
        self.rates.guarded_push(rate);
        Ok(None)
    }
}

/// Returns the training history, and the multiple of each step's fit that was added.
///
/// Runs on the caller's thread and keeps the GIL, since nearly all the time is spent in `fit`.
#[pyfunction]
pub fn boost_callback<'py>(
    problem: PyProblem,
    fold: PyFoldWeights,
    fit: &Bound<'py, PyAny>,
) -> PyResult<(PyHistory<'py>, Floats<'py>)> {
    let job = Job::new(1, instruction_set::from_environment()?);
    let (py, mut failure) = (fit.py(), None);
    let (problem, fold) = (problem.borrow()?, fold.borrow()?);
    let outcome = memory::catch(|| {
        let (learner, history) = problem.run(fold, &job, |state| {
            let search = LineSearch::new(state, job.level());
            Ok(CallbackLearner { fit, failure: &mut failure, search, rates: Vec::new() })
        })?;
        Ok((learner.rates, history))
    });
    match outcome.flatten() {
        Ok((rates, history)) => Ok((to_python(py, history), rates.into_pyarray(py))),
        Err(error) => Err(failure.unwrap_or_else(|| error.into())),
    }
}
