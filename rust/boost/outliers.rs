//! Keeps the leaves of a robust loss from following outliers.
//!
//! A leaf takes the median of its rows, or the like. That resists outliers only while they are a
//! minority there, and a tree seeks out the places where they are not. So a long step must be
//! backed by more rows than chance could have gathered in a leaf.

use super::State;

/// A tree chooses a leaf among about as many regions as the table's cells to this power.
const REGION_EXPONENT: f64 = 3.0;

pub struct StepLimit {
    /// A step up to this length needs no evidence.
    safe_length: f64,
    /// The log of the likelihood ratio that a longer one needs.
    min_evidence: f64,
}

impl StepLimit {
    /// `state` is that of the best constant.
    pub fn new(state: &mut State, n_rows: usize, n_features: usize) -> Self {
        let min_evidence = REGION_EXPONENT * libm::log(n_rows as f64 * n_features as f64);
        Self { safe_length: state.outlier_threshold(), min_evidence }
    }

    /// A leaf's step, cut to the safe length unless the residuals that reach halfway to it are far
    /// more common among the `leaf`'s rows than among those of the whole `bag`.
    pub fn apply(&self, step: f64, state: &State, leaf: &[i32], bag: &[i32]) -> f64 {
        if step.abs() <= self.safe_length {
            return step;
        }
        let share = |rows: &[i32]| {
            let residuals =
                rows.iter().map(|&row| state.y[row as usize] - state.scores[row as usize]);
            let reaching = residuals.filter(|residual| residual * step.signum() > step.abs() / 2.0);
            reaching.count() as f64 / rows.len() as f64
        };
        let (here, overall) = (share(leaf), share(bag));
        let term =
            |own: f64, usual: f64| if own > 0.0 { own * libm::log(own / usual) } else { 0.0 };
        let evidence = leaf.len() as f64 * (term(here, overall) + term(1.0 - here, 1.0 - overall));
        let is_backed = here > overall && evidence >= self.min_evidence;
        if is_backed { step } else { self.safe_length.copysign(step) }
    }
}
