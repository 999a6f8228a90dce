//! Fixed-point terms that serve a whole tree, for a least-squares target whose mean is near zero.
//!
//! A row keeps its term in every node, so a node's sums are those of its children together, which
//! histogram subtraction needs. The price is a coarser rounding in small nodes than
//! [`NodeStats`](super::NodeStats) has.

use fearless_simd_macros::simd;

use super::gain::Layout;
use super::quantize::FIXED_POINT_BUDGET;
use super::{FixedPair, Scorer, Target, Weights};
use crate::runtime::simd::*;
use crate::tree::Stats;

/// A gain below this share of the root's `sum(|weight * y|)^2 / sum(weight)` is only rounding
/// error.
const NEGLIGIBLE: f64 = 1e-12;

/// The sum of (weight, weighted value), and that of the row count if it needs its own channel.
pub type ChannelSums = [FixedPair; 2];

#[derive(Default)]
pub struct TreeChannels {
    /// By row of the table, and then by channel.
    pub terms: Aligned<FixedPair>,
    pub n_channels: usize,
    pub scorer: Scorer,
    /// The least risk that tells a real gain from rounding error.
    pub min_gain: f64,
    /// The fixed-point units in one of weight, and in one of weighted value.
    scales: [f64; 2],
    /// A node's gain unit times its fixed-point weight.
    gain_scale: f64,
    /// Whether every row in the bag has weight one, so that weights count the rows.
    unit_weights: bool,
}

impl TreeChannels {
    /// Makes the terms for a tree. `n_rows` of the weights are positive.
    ///
    /// ```text
    /// scale the weights, unless they are whole, and the weighted values to the fixed-point budget
    /// for each 8 rows:
    ///     term = (max(1, round(weight)), round(weight * y)), then a count of 1 if rows are counted
    /// ```
    #[simd]
    pub fn quantize<S: Simd>(
        &mut self,
        simd: S,
        target: &Target,
        weights: Weights,
        n_rows: usize,
        min_rows: usize,
    ) {
        debug_assert!(target.capabilities.least_squares);
        let (y, of_row) = (&target.columns[0], weights.of_row);
        let (mut total, mut magnitude) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
        for at in (0..y.len()).step_by(8) {
            let weight = up_to_eight(simd, of_row, at);
            total += weight;
            magnitude += (weight * up_to_eight(simd, y, at)).abs();
        }
        let (total, magnitude) = (total.reduce_sum(), magnitude.reduce_sum());
        let whole = weights.whole && total <= FIXED_POINT_BUDGET;
        let weight_scale = if whole { 1.0 } else { FIXED_POINT_BUDGET / total };
        let value_scale = (FIXED_POINT_BUDGET / magnitude).min(f64::MAX);
        self.unit_weights = whole && total == n_rows as f64;
        let counted = min_rows > 1 && !self.unit_weights;
        self.n_channels = 1 + usize::from(counted);
        let terms = self.terms.scratch(padded(y.len()) * self.n_channels);
        for (at, terms) in (0..y.len()).step_by(8).zip(terms.chunks_mut(8 * self.n_channels)) {
            let weight = up_to_eight(simd, of_row, at);
            let low = round_to_low_bits((weight * weight_scale).max(1.0)) & 0xffff_ffff;
            let term =
                round_to_low_bits(up_to_eight(simd, y, at) * weight * value_scale) << 32 | low;
            if counted {
                let (first, second) = term.interleave(i64x8::splat(simd, 1));
                first.store_slice(&mut terms[..8]);
                second.store_slice(&mut terms[8..]);
            } else {
                term.store_slice(terms);
            }
        }
        let scorer = &mut self.scorer;
        scorer.layout = if counted { Layout::OutputsAndCount } else { Layout::Outputs };
        (scorer.is_simple, scorer.min_weight, scorer.min_rows) = (!counted, 1, min_rows as i32);
        self.scales = [weight_scale, value_scale];
        self.gain_scale = weight_scale / value_scale / value_scale;
        self.min_gain = NEGLIGIBLE * magnitude * (magnitude / total);
    }

    /// Points the scorer at a node with these sums, and returns the risk in one unit of its gain.
    #[inline(always)]
    pub fn set_node(&mut self, totals: ChannelSums) -> f64 {
        self.scorer.totals.clear();
        self.scorer.totals.extend(&totals[..self.n_channels]);
        (self.scorer.weight, self.scorer.rows) =
            (totals[0] as i32, totals[self.n_channels - 1] as i32);
        self.gain_scale / f64::from(self.scorer.weight)
    }

    /// The weight and the weighted value that a sum of terms stands for.
    #[inline(always)]
    pub fn unscaled(&self, sum: FixedPair) -> (f64, f64) {
        (f64::from(sum as i32) / self.scales[0], (sum >> 32) as f64 / self.scales[1])
    }

    /// The stats and the mean of some rows, computed from their unrounded values.
    pub fn summarize(&self, target: &Target, weights: Weights, rows: &[i32]) -> (Stats, f64) {
        let y = &target.columns[0];
        let (mut total, mut sum, mut squares) = (0.0, 0.0, 0.0);
        for &row in rows {
            let weight = if self.unit_weights { 1.0 } else { weights.of_row[row as usize] };
            total += weight;
            sum += weight * y[row as usize];
            squares += weight * y[row as usize] * y[row as usize];
        }
        let mean = sum / total;
        let risk = (squares - total * mean * mean).max(0.0);
        (Stats { weight: total, risk, rows: rows.len() as u32 }, mean * target.unit)
    }
}

/// Eight values from `at`, padded with zeros.
#[inline(always)]
fn up_to_eight<S: Simd>(simd: S, values: &[f64], at: usize) -> f64x8<S> {
    if let Some(eight) = values[at..].first_chunk() {
        return f64x8::load_array_ref(simd, eight);
    }
    let mut rest = [0.0; 8];
    rest[..values.len() - at].copy_from_slice(&values[at..]);
    f64x8::load_array(simd, rest)
}
