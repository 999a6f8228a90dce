//! Least squares: a node's risk is its weighted sum of squared deviations from the mean.

use fearless_simd_macros::simd;

use super::means::{self, Moments, OutputRisk};
use super::{Criterion, Gain, Labels, NodeStats, Objective, Target, Weights};
use crate::Result;
use crate::runtime::memory::Room;
use crate::runtime::simd::Simd;

pub struct SquaredError;

impl Objective for SquaredError {
    const NAMES: &[&str] = &["squared_error"];
    const FOR_CLASSES: bool = false;
    const GAIN: Gain = Gain::Newton;

    fn target(y: &[f64], n_outputs: usize) -> Result<Target> {
        let mut target = means::target(y, n_outputs, 2);
        target.capabilities.least_squares = n_outputs == 1;
        Ok(target)
    }

    #[simd]
    fn summarize<S: Simd>(simd: S, node: &mut NodeStats, target: &Target, weights: Weights) {
        let risk_of = |sums: Moments| OutputRisk { risk: sums.squares, magnitude: sums.deviations };
        let risk = means::summarize::<S, true>(simd, node, target, weights, risk_of);
        node.stats.risk = risk * target.risk_factor;
    }

    #[inline(always)]
    fn relabel<S: Simd>(_: S, node: &mut NodeStats, _: &Target, weights: Weights) -> Labels {
        means::labels(node, weights, node.entries[0].value)
    }

    #[inline]
    fn loss(target: &Target, row: usize, sums: &[f64], divisor: f64) -> f64 {
        means::squared_loss(target, row, sums, divisor)
    }
}

impl Target {
    /// Becomes a squared-error target with this one output, without allocating if the values need
    /// no scaling. Boosting does this at every step.
    #[inline(always)]
    pub fn set_values(&mut self, values: &[f64]) -> Result<()> {
        let exponent = |value: &f64| (value.to_bits() >> 52 & 0x7ff) as i32 - 1023;
        let is_moderate = values.iter().map(exponent).fold(i32::MIN, i32::max).abs() < 100;
        match &mut self.columns[..] {
            [column] if is_moderate && self.criterion == Criterion::SquaredError => {
                column.clear();
                column.room_for(values.len()).extend_from_slice(values);
                (self.unit, self.risk_exponent) = (1.0, 0);
            }
            _ => *self = Self::values(values, 1, Criterion::SquaredError)?,
        }
        Ok(())
    }
}
