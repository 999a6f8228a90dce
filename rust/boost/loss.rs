//! The losses: their values and derivatives, and the constants that minimize them.

use super::math::{exp, ln};
use super::quantile::quantile;
use crate::Result;
use crate::objective::MAX_OUTPUTS;
use crate::runtime::error::ensure;
use crate::runtime::simd::*;

/// The share that stands in for a class without weight, whose score would be infinite.
const MIN_CLASS_SHARE: f64 = 1e-12;
/// The longest Newton step in log-odds. Where the Hessian vanishes it would have no bound.
const MAX_LOG_ODDS_STEP: f64 = 10.0;
/// A leaf with a smaller summed Hessian hardly affects the risk, and its step is scaled down.
const MIN_LEAF_HESSIAN: f64 = 1e-7;
const HUBER_ITERATIONS: usize = 100;

/// Scores are on the scale of y, except that they are the log of the mean for `Poisson`, and
/// log-odds for classes.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Loss {
    Squared,
    Absolute,
    /// Quadratic up to this residual.
    Huber(f64),
    Quantile(f64),
    /// Half the deviance.
    Poisson,
    /// y may be a probability in place of a class.
    Logistic,
    /// AdaBoost's, of half the log-odds.
    Exponential,
    /// Over this many classes.
    Multinomial(usize),
}

/// A loss and its derivatives by the score, at eight rows.
pub(super) struct Derivatives<S: Simd> {
    pub value: f64x8<S>,
    /// Also called the pseudo-residual.
    pub negative_gradient: f64x8<S>,
    /// The second derivative, where [`Loss::has_hessian`].
    pub hessian: f64x8<S>,
}

impl Loss {
    pub fn n_outputs(self) -> usize {
        if let Self::Multinomial(classes) = self { classes } else { 1 }
    }

    /// Whether trees take Newton steps with a weight for each row.
    #[inline(always)]
    pub(super) fn has_hessian(self) -> bool {
        matches!(self, Self::Poisson | Self::Logistic | Self::Exponential | Self::Multinomial(_))
    }

    /// Whether a leaf's value comes from [`Loss::minimizer`], since a Newton step is of no use.
    pub(super) fn is_robust(self) -> bool {
        matches!(self, Self::Absolute | Self::Huber(_) | Self::Quantile(_))
    }

    pub(super) fn check(self, y: &[f64]) -> Result<()> {
        let n_classes = match self {
            Self::Logistic | Self::Exponential => 2,
            Self::Multinomial(classes) => classes,
            _ => 0,
        };
        ensure!(
            (1..=MAX_OUTPUTS).contains(&self.n_outputs()),
            "y has {n_classes} classes; the limit is {MAX_OUTPUTS}"
        );
        ensure!(
            n_classes == 0 || y.iter().all(|y| (0.0..n_classes as f64).contains(y)),
            "y holds an unknown class"
        );
        ensure!(
            self != Self::Poisson || y.iter().all(|&y| y >= 0.0),
            "loss='poisson' needs a y with no negative values"
        );
        Ok(())
    }

    /// For every loss but `Multinomial`. Poisson's value lacks [`Loss::constant_term`].
    #[inline(always)]
    pub(super) fn at<S: Simd>(self, y: f64x8<S>, score: f64x8<S>) -> Derivatives<S> {
        let (zero, one) = (f64x8::splat(y.simd, 0.0), f64x8::splat(y.simd, 1.0));
        let residual = y - score;
        let (value, negative_gradient, hessian) = match self {
            Self::Squared => (residual * residual, residual, one),
            Self::Absolute => {
                let negative_gradient = gradient_by_sign(residual, -1.0, 1.0);
                (residual * negative_gradient, negative_gradient, one)
            }
            Self::Quantile(level) => {
                let negative_gradient = gradient_by_sign(residual, level - 1.0, level);
                (residual * negative_gradient, negative_gradient, one)
            }
            Self::Huber(delta) => {
                let negative_gradient = residual.max(-delta).min(delta);
                (negative_gradient * (residual - negative_gradient * 0.5), negative_gradient, one)
            }
            Self::Poisson => {
                let mean = exp(score);
                (mean - y * score, y - mean, mean)
            }
            Self::Logistic => {
                let odds = exp(-score.abs());
                let likelier = one / (odds + 1.0);
                // Each probability is computed directly, so that the small one keeps its digits.
                let (is_positive, rarer) = (score.simd_gt(0.0), odds * likelier);
                let (p, q) =
                    (is_positive.select(likelier, rarer), is_positive.select(rarer, likelier));
                let value = ln(odds + 1.0) + (score.max(zero) - y * score);
                (value, y * q - (one - y) * p, rarer * likelier)
            }
            Self::Exponential => {
                let value = exp((-y + 0.5) * score);
                (value, (y - 0.5) * value, value * 0.25)
            }
            Self::Multinomial(_) => unreachable!("it needs the scores of all classes"),
        };
        Derivatives { value, negative_gradient, hessian }
    }

    /// The part of a row's loss that does not depend on its score.
    pub(super) fn constant_term(self, y: f64) -> f64 {
        if self == Self::Poisson && y > 0.0 { y * libm::log(y) - y } else { 0.0 }
    }

    /// The scores of least risk, given (y, weight) for the rows of positive weight.
    pub(super) fn best_constant(self, rows: &mut [(f64, f64)]) -> Result<Vec<f64>> {
        let (origin, total) = (rows[0].0, rows.iter().map(|row| row.1).sum::<f64>());
        let mean = origin + rows.iter().map(|(y, w)| (y - origin) * (w / total)).sum::<f64>();
        let log_share = |share: f64| libm::log(share.max(MIN_CLASS_SHARE));
        Ok(match self {
            Self::Squared => vec![mean],
            Self::Absolute | Self::Huber(_) | Self::Quantile(_) => vec![self.minimizer(rows)],
            Self::Poisson => {
                ensure!(mean > 0.0, "loss='poisson' needs a y with a positive sum");
                vec![libm::log(mean)]
            }
            Self::Logistic | Self::Exponential => {
                let [first, second] = [|y: f64| 1.0 - y, |y: f64| y].map(|part| {
                    log_share(rows.iter().map(|&(y, weight)| part(y) * (weight / total)).sum())
                });
                vec![second - first]
            }
            Self::Multinomial(classes) => {
                let mut shares = vec![0.0; classes];
                rows.iter().for_each(|&(y, weight)| shares[y as usize] += weight / total);
                shares.into_iter().map(log_share).collect()
            }
        })
    }

    /// The value that minimizes a robust loss over (value, weight) pairs, which it reorders.
    /// Huber's is found from the median by iteratively reweighted means.
    pub(super) fn minimizer(self, rows: &mut [(f64, f64)]) -> f64 {
        let mut centre = quantile(rows, if let Self::Quantile(level) = self { level } else { 0.5 });
        let Self::Huber(delta) = self else { return centre };
        for _ in 0..HUBER_ITERATIONS {
            let (mut shift, mut total) = (0.0, 0.0);
            for &(value, weight) in &*rows {
                let weight = weight * (delta / (value - centre).abs().max(delta));
                (shift, total) = (shift + weight * (value - centre), total + weight);
            }
            centre += shift / total;
            if (shift / total).abs() <= 1e-9 * delta {
                break;
            }
        }
        centre
    }

    /// A leaf's step, given its Newton step and its summed Hessian divided by the weight of all
    /// rows.
    pub(super) fn leaf_step(self, step: f64, hessian: f64) -> f64 {
        let in_log_odds = |step: f64| {
            let step = step * (hessian / MIN_LEAF_HESSIAN).min(1.0);
            step.clamp(-MAX_LOG_ODDS_STEP, MAX_LOG_ODDS_STEP)
        };
        match self {
            // A rise goes to the exact minimum. A fall keeps the Newton step, which is above -1,
            // since the minimum may be at minus infinity.
            Self::Poisson if step > 0.0 => libm::log1p(step),
            Self::Logistic | Self::Exponential => in_log_odds(step),
            // All classes move at once, and their scores have one degree of freedom too many.
            Self::Multinomial(classes) => in_log_odds(step * (classes - 1) as f64 / classes as f64),
            _ => step,
        }
    }
}

/// `below` for a negative residual, `above` for a positive one, and otherwise zero.
#[inline(always)]
fn gradient_by_sign<S: Simd>(residual: f64x8<S>, below: f64, above: f64) -> f64x8<S> {
    let simd = residual.simd;
    let otherwise =
        residual.simd_lt(0.0).select(f64x8::splat(simd, below), f64x8::splat(simd, 0.0));
    residual.simd_gt(0.0).select(f64x8::splat(simd, above), otherwise)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn at(loss: Loss, y: f64, score: f64) -> [f64; 3] {
        dispatch!(Level::new(), simd => {
            let point = loss.at(f64x8::splat(simd, y), f64x8::splat(simd, score));
            [point.value[0], point.negative_gradient[0], point.hessian[0]]
        })
    }

    proptest! {
        #[test]
        fn derivatives_match_differences(class in 0..2u8, score in -5.0..5.0f64) {
            for loss in [Loss::Poisson, Loss::Logistic, Loss::Exponential] {
                let [below, here, above] =
                    [-1e-5, 0.0, 1e-5].map(|shift| at(loss, class.into(), score + shift));
                prop_assert!(((below[0] - above[0]) / 2e-5 - here[1]).abs() < 1e-6);
                prop_assert!(((below[1] - above[1]) / 2e-5 - here[2]).abs() < 1e-6);
            }
        }

        #[test]
        fn a_probability_weighs_both_classes(y in 0.0..1.0f64, score in -30.0..30.0f64) {
            let [first, soft, second] = [0.0, y, 1.0].map(|y| at(Loss::Logistic, y, score));
            for part in 0..3 {
                let mixed = (1.0 - y) * first[part] + y * second[part];
                prop_assert!((soft[part] - mixed).abs() < 1e-12);
            }
        }

        #[test]
        fn no_value_beats_the_minimizer(
            mut rows in prop::collection::vec((-9.0..9.0f64, 0.1..3.0f64), 1..30),
            level in 0.01..0.99f64,
        ) {
            for loss in [Loss::Absolute, Loss::Quantile(level), Loss::Huber(3.0)] {
                let centre = loss.minimizer(&mut rows);
                let risk = |score| -> f64 {
                    rows.iter().map(|&(y, w)| w * at(loss, y, score)[0]).sum()
                };
                prop_assert!(rows.iter().all(|&(y, _)| risk(centre) <= risk(y) * 1.001 + 1e-9));
            }
        }
    }
}
