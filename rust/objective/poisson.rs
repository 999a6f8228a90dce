//! Counts: a node's risk is half its Poisson deviance, the weighted sum of `y ln(y / mean)`.

use fearless_simd_macros::simd;

use super::means::{self, Moments, OutputRisk};
use super::{Gain, Labels, NodeStats, Objective, Target, Weights};
use crate::Result;
use crate::runtime::error::ensure;
use crate::runtime::memory::GuardedCollect;
use crate::runtime::simd::Simd;

/// The one auxiliary column holds `y ln y`, summed over a row's outputs.
pub struct Poisson;

impl Objective for Poisson {
    const NAMES: &[&str] = &["poisson"];
    const FOR_CLASSES: bool = false;
    // A mean of zero would make any later count impossible.
    const GAIN: Gain = Gain::Deviance { allows_zero: false };

    fn target(y: &[f64], n_outputs: usize) -> Result<Target> {
        ensure!(
            y.iter().all(|&value| value >= 0.0) && y.iter().any(|&value| value > 0.0),
            "the poisson criterion needs a y with no negative values and a positive sum"
        );
        let target = means::target(y, n_outputs, 1);
        let y_log_y = |y: f64| if y > 0.0 { y * libm::log(y) } else { 0.0 };
        let of_row = |row: usize| target.columns.iter().map(|y| y_log_y(y[row])).sum();
        Ok(Target { auxiliary: vec![(0..target.n_rows()).map(of_row).guarded_collect()], ..target })
    }

    #[simd]
    fn summarize<S: Simd>(simd: S, node: &mut NodeStats, target: &Target, weights: Weights) {
        let risk_of = |Moments { weight, mean, .. }| OutputRisk {
            risk: if mean > 0.0 { -(weight * mean * libm::log(mean)) } else { 0.0 },
            magnitude: weight * mean,
        };
        let of_means = means::summarize::<S, false>(simd, node, target, weights, risk_of);
        node.stats.risk = 0.0;
        if !node.pure {
            let (y_log_y, rows) = (&target.auxiliary[0], node.rows().iter());
            let of_rows = rows.map(|&row| weights.of_row[row as usize] * y_log_y[row as usize]);
            node.stats.risk = (of_means + of_rows.sum::<f64>()).max(0.0) * target.risk_factor;
        }
    }

    #[inline(always)]
    fn relabel<S: Simd>(_: S, node: &mut NodeStats, _: &Target, weights: Weights) -> Labels {
        means::labels(node, weights, 0.0)
    }

    #[inline]
    fn loss(target: &Target, row: usize, sums: &[f64], divisor: f64) -> f64 {
        means::squared_loss(target, row, sums, divisor)
    }
}
