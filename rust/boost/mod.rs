//! Gradient boosting: one loop, and the learners that take its steps.
//!
//! [`Problem::run`] starts from the best constant, lets a [`Learner`] fit the negative gradient in
//! each step, and records the risks, which are weighted mean losses. [`LinearLearner`] moves one
//! coefficient in a step, and [`TreeLearner`] grows one tree for each output.

mod design;
mod line_search;
mod linear;
mod loss;
mod math;
mod outliers;
mod quantile;
mod state;
mod terms;
mod trees;

pub use design::Design;
pub use line_search::LineSearch;
pub use linear::{CentredDesign, LeastSquares, LinearLearner, best_term};
pub use loss::Loss;
pub use state::{Risks, State};
pub use terms::{LinearModel, Term};
pub use trees::{TreeLearner, TreeSettings};

use crate::Result;
use crate::runtime::error::ensure;
use crate::runtime::memory::{GuardedCollect, GuardedVec};
use crate::runtime::parallel::Job;

/// A fit has diverged once its training risk is this many times that of the best constant.
const DIVERGED: f64 = 10.0;

/// What all the folds of a model have in common.
pub struct Problem<'a> {
    /// Values, or class numbers.
    pub y: &'a [f64],
    pub loss: Loss,
    /// Whether Huber's threshold shrinks with the residuals. Risks keep that of `loss`.
    pub adapts_threshold: bool,
    pub n_steps: usize,
    pub learning_rate: f64,
    pub stopping: Option<Stopping>,
}

/// Ends a fit once `patience` steps in a row have not lowered the held-out risk by more than the
/// share `tolerance` of it.
#[derive(Clone, Copy)]
pub struct Stopping {
    pub patience: usize,
    pub tolerance: f64,
}

/// Each row's weight in the fit, and in the held-out risk. `held_out` is empty if there is none.
#[derive(Clone, Copy)]
pub struct FoldWeights<'a> {
    pub weights: &'a [f64],
    pub held_out: &'a [f64],
}

/// A base learner.
pub trait Learner {
    /// Fits the state's negative gradients, and adds `learning_rate` times a full step to its
    /// scores. A learner that tracks the training risk itself returns it, and then needs to update
    /// only the scores of held-out rows.
    fn step(&mut self, state: &mut State, learning_rate: f64) -> Result<Option<f64>>;
}

/// The risks of a fit after each step, from step 0.
pub struct TrainingHistory {
    /// The best constant, for each output.
    pub offset: Vec<f64>,
    pub training_risk: Vec<f64>,
    pub held_out_risk: Vec<f64>,
    /// The steps to keep: all, or under early stopping those up to the lowest held-out risk.
    pub n_steps: usize,
}

impl Problem<'_> {
    /// Boosts one fold, until the last step or until early stopping ends it.
    pub fn run<L: Learner>(
        &self,
        fold: FoldWeights,
        job: &Job,
        make_learner: impl FnOnce(&State) -> Result<L>,
    ) -> Result<(L, TrainingHistory)> {
        let mut state = State::new(self.y, self.loss, fold, job.level())?;
        let start = state.evaluate();
        ensure!(start.training.is_finite(), "y is so large that its loss overflows; rescale it");
        let limit = DIVERGED * start.training + state.rounding_of_risk();
        let mut learner = make_learner(&state)?;
        let mut risks = vec![start];
        let (mut best, mut last_progress) = (0, 0);
        for step in 1..=self.n_steps {
            job.check()?;
            if self.adapts_threshold {
                state.adapt_threshold();
            }
            let now = match learner.step(&mut state, self.learning_rate)? {
                None => state.evaluate(),
                Some(training) if state.has_held_out() => Risks { training, ..state.evaluate() },
                Some(training) => Risks { training, held_out: 0.0 },
            };
            ensure!(
                now.training <= limit && !now.held_out.is_nan(),
                "boosting diverged at step {step}: the training risk went from {:.3e} to {:.3e}. \
                 Lower learning_rate",
                start.training,
                now.training
            );
            risks.guarded_push(now);
            job.advance(1);
            let Some(Stopping { patience, tolerance }) = self.stopping else {
                best = step;
                continue;
            };
            if now.held_out < risks[last_progress].held_out * (1.0 - tolerance) {
                last_progress = step;
            }
            if now.held_out < risks[best].held_out {
                best = step;
            }
            if step - last_progress >= patience {
                break;
            }
        }
        let held_out = risks.iter().filter(|_| state.has_held_out());
        let history = TrainingHistory {
            training_risk: risks.iter().map(|risks| risks.training).guarded_collect(),
            held_out_risk: held_out.map(|risks| risks.held_out).guarded_collect(),
            offset: state.offset,
            n_steps: best,
        };
        Ok((learner, history))
    }

    /// The held-out risk of each fold. `make_learner` is told how many threads it may use.
    pub fn held_out_risks<L: Learner>(
        &self,
        folds: &[FoldWeights],
        job: &Job,
        make_learner: impl Fn(&State, usize) -> Result<L> + Sync,
    ) -> Result<Vec<Vec<f64>>> {
        let threads = (job.threads() / folds.len().max(1)).max(1);
        job.map(folds, |(): &mut (), &fold| {
            Ok(self.run(fold, job, |state| make_learner(state, threads))?.1.held_out_risk)
        })
    }
}
