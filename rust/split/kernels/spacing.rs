//! Where a screen puts its cuts within a node's range of ranks.
//!
//! On a feature that is only noise, the best of all cuts is as likely to set aside 1 to 10 rows as
//! 10 to 100: its position is about uniform on the logit scale. Such end cuts are harmless, since
//! they leave most rows together for the next draw of features. Evenly spaced cuts would miss them
//! and halve the node on noise instead. So a screen spaces its cuts evenly on the logit scale.
//!
//! The bits of a positive `f32` rise with its logarithm, by `OCTAVE` for each doubling and linearly
//! in between. They serve as the logarithm here, and are the same on every CPU.

use crate::runtime::simd::*;
use crate::split::NodeRanks;

const OCTAVE: i32 = 1 << 23;
/// Beyond this many rows, the bins at the ends hold more than one each.
const MAX_RESOLVED_ROWS: usize = 1 << 14;
/// The log-odds against each cut of a grid, in thirtieths of the log of the node's rows. The outer
/// two are so extreme that they set aside just the lowest and the highest rank.
const GRID_LOG_ODDS: [i32; LANES] =
    [120, 26, 22, 18, 14, 10, 6, 2, -2, -6, -10, -14, -18, -22, -26, -120];

/// Sixteen rising bounds. They are all the cuts if the node has no more.
#[inline(always)]
pub fn grid_bounds<S: Simd>(simd: S, ranks: &NodeRanks) -> i32x16<S> {
    let unit = ranks.len.clamp(64, MAX_RESOLVED_ROWS).ilog2() as i32 * (OCTAVE / 30);
    let odds: f32x16<S> =
        (i32x16::load_array(simd, GRID_LOG_ODDS) * unit + 1f32.to_bits() as i32).bitcast();
    let spare = (ranks.high - ranks.low - LANES as i32).max(0);
    let skipped: i32x16<S> = (f32x16::splat(simd, spare as f32) / (odds + 1.0) + 0.5).to_int();
    skipped.min(spare) + lane_numbers(simd) + (ranks.low + 1)
}

/// Puts a node's ranks into bins, in rising order. The lowest is in bin 0.
pub trait Binning: Copy {
    fn bins<S: Simd>(self, ranks: i32x16<S>) -> i32x16<S>;

    /// The lowest rank in each bin or a later one, or one above the highest if there is none.
    fn starts<S: Simd>(self, bins: i32x16<S>) -> i32x16<S>;

    /// Whether each rank has a bin of its own.
    fn is_exact(self) -> bool;
}

/// Bins of equal width.
#[derive(Clone, Copy)]
pub struct EvenBins {
    low: i32,
    shift: u32,
}

impl EvenBins {
    /// `max_bins` is a power of two.
    #[inline(always)]
    pub fn new(ranks: &NodeRanks, max_bins: usize) -> Self {
        Self { low: ranks.low, shift: shift_below(ranks.high - ranks.low, max_bins) }
    }
}

impl Binning for EvenBins {
    #[inline(always)]
    fn bins<S: Simd>(self, ranks: i32x16<S>) -> i32x16<S> {
        (ranks - self.low) >> self.shift
    }

    #[inline(always)]
    fn starts<S: Simd>(self, bins: i32x16<S>) -> i32x16<S> {
        (bins << self.shift) + self.low
    }

    #[inline(always)]
    fn is_exact(self) -> bool {
        self.shift == 0
    }
}

/// Bins of equal width on the logit scale. The lowest and the highest rank each have their own,
/// since they often stand for zeros or missing values.
#[derive(Clone, Copy)]
pub struct LogitBins {
    low: i32,
    high: i32,
    /// About the distance between the ranks of neighbouring rows. Added to the distances from both
    /// ends, it keeps bins from being narrower than a row.
    margin: i32,
    offset: i32,
    shift: u32,
}

impl LogitBins {
    /// `max_bins` is a power of two, and at least 32.
    #[inline(always)]
    pub fn new(ranks: &NodeRanks, max_bins: usize) -> Self {
        let (low, high) = (ranks.low, ranks.high);
        let margin = ((high - low) >> ranks.len.min(MAX_RESOLVED_ROWS).ilog2()) + 1;
        let bits = |distance: i32| (distance as f32).to_bits() as i32;
        let largest_logit = bits(high - low + margin) - bits(margin);
        // A sixteenth of the bins is left for the two ends.
        let shift = shift_below(2 * largest_logit + largest_logit / 7, max_bins);
        Self { low, high, margin, offset: largest_logit + (1 << shift) - 1, shift }
    }
}

impl Binning for LogitBins {
    #[inline(always)]
    fn bins<S: Simd>(self, ranks: i32x16<S>) -> i32x16<S> {
        let below = log_bits(ranks - (self.low - self.margin));
        let above = log_bits(i32x16::splat(ranks.simd, self.high + self.margin) - ranks);
        add_where(ranks.simd_eq(self.high), (below - above + self.offset) >> self.shift, 1)
    }

    /// By bisection.
    #[inline(always)]
    fn starts<S: Simd>(self, bins: i32x16<S>) -> i32x16<S> {
        let mut before = i32x16::splat(bins.simd, self.low - 1);
        for bit in (0..=(self.high - self.low + 1).ilog2()).rev() {
            let next = (before + (1 << bit)).min(self.high);
            before = self.bins(next).simd_lt(bins).select(next, before);
        }
        before + 1
    }

    #[inline(always)]
    fn is_exact(self) -> bool {
        false
    }
}

#[inline(always)]
fn log_bits<S: Simd>(positive: i32x16<S>) -> i32x16<S> {
    positive.to_float::<f32x16<S>>().bitcast()
}

/// The least shift that brings `value` below `limit`, a power of two.
#[inline(always)]
fn shift_below(value: i32, limit: usize) -> u32 {
    (i32::BITS - value.leading_zeros()).saturating_sub(limit.ilog2())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn cuts_rise_and_set_both_ends_apart(
            low in 0..1000i32,
            span in (5..24u32).prop_flat_map(|bits| (1i32 << bits)..(2i32 << bits)),
            len in (4..29u32).prop_flat_map(|bits| (1usize << bits) + 1..(2usize << bits)),
            max_bins in (5..9u32).prop_map(|bits| 1usize << bits),
        ) {
            let (level, high) = (Level::new(), low + span);
            let ranks = NodeRanks { low, high, len, ..NodeRanks::default() };
            let grid = dispatch!(level, simd => grid_bounds(simd, &ranks).to_array());
            prop_assert!(grid.is_sorted_by(|a, b| a < b) && grid[0] > low && grid[15] <= high);

            let binning = LogitBins::new(&ranks, max_bins);
            let bin = |rank| dispatch!(level, simd => binning.bins(i32x16::splat(simd, rank))[0]);
            prop_assert!(bin(low) == 0 && bin(high) < max_bins as i32);
            prop_assert!(bin(low + 1) > 0 && bin(high - 1) < bin(high));
            for wanted in 1..=bin(high) {
                let start =
                    dispatch!(level, simd => binning.starts(i32x16::splat(simd, wanted))[0]);
                prop_assert!(bin(start - 1) < wanted && bin(start) >= wanted);
            }
        }
    }
}
