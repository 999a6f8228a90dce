//! Boosting. Each learner has a file, and this one converts the arguments and results that they
//! share.

mod callback;
mod linear;
mod trees;

pub use callback::boost_callback;
pub use linear::{PyLinearBooster, linear_argmax, linear_scores};
pub use trees::{PyTreeBooster, boosting_stage};

use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::boost::Stopping;
use crate::boost::{FoldWeights, Loss, Problem, TrainingHistory};

type Floats<'py> = Bound<'py, PyArray1<f64>>;
/// The offset, the training and the held-out risks, and the steps kept.
type PyHistory<'py> = (Floats<'py>, Floats<'py>, Floats<'py>, usize);

/// Reads the package's `Problem`.
#[derive(FromPyObject)]
pub struct PyProblem<'py> {
    y: PyReadonlyArray1<'py, f64>,
    loss: String,
    loss_parameter: f64,
    n_steps: usize,
    learning_rate: f64,
    stopping: Option<(usize, f64)>,
    adapts_threshold: bool,
}

impl PyProblem<'_> {
    fn borrow(&self) -> PyResult<Problem<'_>> {
        let loss = match &*self.loss {
            "squared_error" => Loss::Squared,
            "absolute_error" => Loss::Absolute,
            "huber" => Loss::Huber(self.loss_parameter),
            "quantile" => Loss::Quantile(self.loss_parameter),
            "poisson" => Loss::Poisson,
            "log_loss" => Loss::Logistic,
            "exponential" => Loss::Exponential,
            "multinomial" => Loss::Multinomial(self.loss_parameter as usize),
            other => return Err(PyValueError::new_err(format!("unknown loss {other:?}"))),
        };
        Ok(Problem {
            y: self.y.as_slice()?,
            loss,
            adapts_threshold: self.adapts_threshold,
            n_steps: self.n_steps,
            learning_rate: self.learning_rate,
            stopping: self.stopping.map(|(patience, tolerance)| Stopping { patience, tolerance }),
        })
    }
}

#[derive(FromPyObject)]
pub struct PyFoldWeights<'py>(PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, f64>);

impl PyFoldWeights<'_> {
    fn borrow(&self) -> PyResult<FoldWeights<'_>> {
        Ok(FoldWeights { weights: self.0.as_slice()?, held_out: self.1.as_slice()? })
    }
}

fn borrow_all<'a>(folds: &'a [PyFoldWeights]) -> PyResult<Vec<FoldWeights<'a>>> {
    folds.iter().map(PyFoldWeights::borrow).collect()
}

fn to_python(py: Python<'_>, history: TrainingHistory) -> PyHistory<'_> {
    let TrainingHistory { offset, training_risk, held_out_risk, n_steps } = history;
    let [offset, training, held_out] =
        [offset, training_risk, held_out_risk].map(|values| values.into_pyarray(py));
    (offset, training, held_out, n_steps)
}

fn cost(problem: &Problem, n_columns: usize) -> usize {
    (problem.y.len() * n_columns * problem.loss.n_outputs()).saturating_mul(problem.n_steps)
}
