//! The step length under absolute, quantile, Huber and Poisson loss.
//!
//! Their gradients are not in the units of the score, so a fit to the gradient gives only a
//! direction. Searching along it makes the model independent of the units of y. The minimum is
//! bracketed by doubling or halving the last length, and then found by bisection on the sign of the
//! derivative.

use fearless_simd_macros::simd;

use super::math::{add_weighted, load8};
use super::{Loss, State};
use crate::runtime::simd::*;

/// The minimum is found to a thousandth, which is plenty for a step that is then shrunk.
const BISECTIONS: usize = 10;
/// The most doublings or halvings in search of a bracket.
const MAX_DOUBLINGS: usize = 60;
/// The most that a full step changes the log of a mean. Where y is all zero, the best change would
/// be infinite.
const MAX_LOG_STEP: f64 = 10.0;
/// After `n` rises of the risk, the shortest step is divided by `1 + n / RISES_TO_HALVE`.
const RISES_TO_HALVE: f64 = 3.0;

pub struct LineSearch {
    level: Level,
    /// Where the next search starts.
    guess: f64,
    last_risk: f64,
    n_rises: u32,
}

impl LineSearch {
    pub fn new(state: &State, level: Level) -> Self {
        // One over the Hessian, where the loss has one.
        let guess = match state.loss {
            Loss::Poisson => libm::exp(-state.offset[0]),
            Loss::Huber(_) => 1.0,
            _ => 0.0,
        };
        Self { level, guess, last_risk: state.training_risk, n_rises: 0 }
    }

    /// The multiple of the fit that makes a full step. The fit is `factor` times a padded column.
    /// Squared loss and the losses of classes take the fit as it is.
    pub fn length(&mut self, state: &mut State, column: &[f64], factor: f64) -> f64 {
        let shortest = match state.loss {
            Loss::Absolute => self.shortest(state, 1.0),
            Loss::Quantile(level) => self.shortest(state, (level * (1.0 - level)).sqrt()),
            Loss::Huber(delta) => self.shortest(state, delta),
            Loss::Poisson => 0.0,
            _ => return 1.0,
        };
        let in_fit = column.iter().zip(&state.weights).filter(|row| *row.1 > 0.0);
        let peak = in_fit.fold(0.0, |peak, (value, _)| value.abs().max(peak));
        let largest_change = peak * factor.abs();
        if largest_change == 0.0 {
            return 0.0;
        }
        let longest =
            if state.loss == Loss::Poisson { MAX_LOG_STEP / largest_change } else { f64::MAX };
        let descends = |length: f64| {
            let rate =
                dispatch!(self.level, simd => descent_rate(simd, state, column, length * factor));
            length <= longest && rate * factor.signum() > 0.0
        };
        let Some(best) = last_descent(self.guess.max(shortest), shortest, descends) else {
            return shortest;
        };
        self.guess = best;
        best.max(shortest)
    }

    /// The shortest step that is allowed.
    ///
    /// Where residuals are tied at zero, the risk has a kink and may rise in every direction that
    /// the learner offers, far from its minimum. A step of about Newton's length gets past the
    /// kink. It shortens as the risk oscillates, so that the fit still converges.
    /// `typical_gradient` is the usual size of the gradient.
    fn shortest(&mut self, state: &mut State, typical_gradient: f64) -> f64 {
        self.n_rises += u32::from(state.training_risk > self.last_risk);
        self.last_risk = state.training_risk;
        let median = state.typical_residual();
        2.0 * median / typical_gradient / (1.0 + f64::from(self.n_rises) / RISES_TO_HALVE)
    }
}

/// How fast the training risk falls along a column, once `step` times it is added to the scores.
///
/// ```text
/// for each 8 rows: lanes += weight * column * negative_gradient(y, score + step * column)
/// return the total of the lanes
/// ```
#[simd]
fn descent_rate<S: Simd>(simd: S, state: &State, column: &[f64], step: f64) -> f64 {
    let mut sum = f64x8::splat(simd, 0.0);
    for at in (0..state.stride).step_by(8) {
        let values = load8(simd, column, at);
        let scores = load8(simd, &state.scores, at) + values * step;
        let negative_gradients = state.loss.at(load8(simd, &state.y, at), scores).negative_gradient;
        sum = add_weighted(sum, load8(simd, &state.weights, at), negative_gradients * values);
    }
    sum.reduce_sum()
}

/// A length just short of the minimum of a convex function, unless that is below `shortest`.
fn last_descent(guess: f64, shortest: f64, descends: impl Fn(f64) -> bool) -> Option<f64> {
    let scaled = |ratio: f64| {
        std::iter::successors(Some(guess), move |length| Some(length * ratio)).take(MAX_DOUBLINGS)
    };
    let low = scaled(2.0).take_while(|&length| descends(length)).last().or_else(|| {
        let mut halves = scaled(0.5).skip(1).take_while(|length| 2.0 * length > shortest);
        halves.find(|&length| descends(length))
    });
    let mut low = low?;
    let mut width = low;
    for _ in 0..BISECTIONS {
        width /= 2.0;
        if descends(low + width) {
            low += width;
        }
    }
    Some(low)
}
