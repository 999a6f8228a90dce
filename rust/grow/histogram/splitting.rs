//! Finds a node's best cut in its histogram.
//!
//! Bins only screen the cuts. Before a node is divided, its cut is refined: every rank in the two
//! bins beside it is tried.

use std::ops::Range;

use fearless_simd_macros::simd;

use super::binning::{BINS, BinScale, BinnedTable};
use super::sums::{Histogram, total};
use crate::data::MISSING;
use crate::objective::{ChannelSums, FixedPair, NOT_ALLOWED, Scorer, Sums, TreeChannels};
use crate::runtime::memory::GuardedVec;

use crate::runtime::rng::Rng;
use crate::runtime::simd::*;
use crate::split::missing::{self, Side};
use crate::split::{Candidates, NodeRanks, RankSource, Split};

/// The ranks of the nearest bins with rows on either side of a cut, and the sums to their left.
pub struct BinWindow {
    ranks: [Range<i32>; 2],
    below: ChannelSums,
}

/// The best cut so far.
#[derive(Clone, Copy)]
struct BestBinCut {
    /// The score, whether the feature is exempt from the penalty, and a random tie-break.
    priority: (f32, bool, u64),
    gain: f32,
    feature: usize,
    /// The feature's position in the binned table, unless it is packed.
    place: Option<usize>,
    scale: BinScale,
    /// The last bin on the left.
    bin: usize,
    /// What is added to the sums on the left, and the rank that missing values then have.
    below: ChannelSums,
    missing: Option<i32>,
}

/// One thread's scratch space for the trees that it grows.
#[derive(Default)]
pub struct HistogramSearcher {
    pub channels: TreeChannels,
    /// A categorical feature's bins in the node's order, or a window's sums by rank.
    cells: Vec<FixedPair>,
    /// The positions of the node's rows that lie in a window.
    inside: Vec<i32>,
    running: RunningSums,
}

/// The sums to the left of a band of cuts, for each channel.
#[repr(align(64))]
struct RunningSums([[FixedPair; BINS]; 2]);

impl Default for RunningSums {
    fn default() -> Self {
        Self([[0; BINS]; 2])
    }
}

impl HistogramSearcher {
    /// The best cut between bins. Ties go to a used feature, and are otherwise broken at random.
    ///
    /// ```text
    /// for each binned feature, and the best of the packed ones:
    ///     put a category's bins in the node's order
    ///     for each side of the missing values: score the cut after every bin
    /// ```
    #[simd]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        node: &mut Histogram,
        bins: &BinnedTable,
        source: &RankSource,
        candidates: &Candidates,
        mut rng: Rng,
    ) -> Option<Split> {
        let (unit, n_channels) = (self.channels.set_node(node.totals), self.channels.n_channels);
        let (scorer, last) = (&mut self.channels.scorer, n_channels - 1);
        let packed_best = node.planes.best(simd, scorer, source.packed, candidates, &mut rng);
        let mut best: Option<BestBinCut> = None;
        for index in 0..bins.features.len() + usize::from(packed_best.is_some()) {
            let place = (index < bins.features.len()).then_some(index);
            // Skip a sparse feature with too few non-zero rows to fill a leaf. If a leaf needs more
            // than one row, the last channel counts them.
            let outside = |bin: usize| node.totals[last] - node.sums[bin * n_channels + last];
            if bins.zero_bin(index).is_some_and(|bin| (outside(bin) as i32) < scorer.min_rows()) {
                continue;
            }
            let (feature, scale, mut cells) = match &packed_best {
                Some((feature, cells)) if place.is_none() => {
                    (*feature, BinScale::new(3, BINS), &cells[..4 * n_channels])
                }
                _ => {
                    let cells = bins.of(index, &node.sums, n_channels);
                    (bins.features[index] as usize, bins.scales[index], cells)
                }
            };
            if let Some(order) = source.order(feature) {
                let ordered = scratch(&mut self.cells, cells.len());
                for (cell, &place) in cells.chunks(n_channels).zip(order) {
                    ordered[place as usize * n_channels..][..n_channels].copy_from_slice(cell);
                }
                cells = ordered;
            }
            let ((factor, is_exempt), tie_break) =
                (candidates.penalty_factor(simd, feature), rng.bits());
            let in_missing = total(&cells[..n_channels], n_channels);
            let has_missing = in_missing[0] != 0;
            missing::for_each_trial(
                has_missing,
                #[inline(always)]
                |side| {
                    // Missing values are in bin 0. To go right, they are taken out of every left
                    // side.
                    let below =
                        if side == Side::Right { [-in_missing[0], -in_missing[1]] } else { [0, 0] };
                    let (gain, bin) =
                        peak(simd, scorer, cells, n_channels, below, &mut self.running);
                    let priority = (factor * gain, is_exempt, tie_break);
                    if priority.0 > 0.0 && best.as_ref().is_none_or(|best| priority > best.priority)
                    {
                        let missing =
                            has_missing.then_some(side.rank_among(MISSING, scale.largest_rank + 1));
                        best = Some(BestBinCut {
                            priority,
                            gain,
                            feature,
                            place,
                            scale,
                            bin,
                            below,
                            missing,
                        });
                    }
                },
            );
        }

        let BestBinCut { priority, gain, feature, place, scale, bin, below, missing } = best?;
        node.window = place.filter(|_| !scale.is_exact()).and_then(|place| {
            let cells = bins.of(place, &node.sums, n_channels);
            let next = (bin + 1..scale.n_bins()).find(|next| cells[next * n_channels] != 0)?;
            let before = total(&cells[..bin.max(1) * n_channels], n_channels);
            let ranks = [if bin == 0 { 1..1 } else { scale.ranks(bin) }, scale.ranks(next)];
            Some(BinWindow { ranks, below: [below[0] + before[0], below[1] + before[1]] })
        });
        let bound = scale.ranks(bin + 1).start.min(scale.largest_rank + 1);
        let (gain, score) = (f64::from(gain) * unit, f64::from(priority.0) * unit);
        (gain > self.channels.min_gain).then_some(Split { feature, bound, missing, gain, score })
    }

    /// The bound of the best cut in the window that the node's search left:
    ///
    /// ```text
    /// list the rows whose rank lies in the window
    /// sum their terms by rank, in one cell for each
    /// score the cut after every cell, starting from the sums below the window
    /// ```
    #[simd]
    pub fn refine<S: Simd>(
        &mut self,
        simd: S,
        node: &Histogram,
        rows: &[i32],
        ranks: &NodeRanks,
        split: &Split,
    ) -> i32 {
        let Some(BinWindow { ranks: [left, right], below }) = &node.window else {
            return split.bound;
        };
        // Missing values that went right may have a rank within the last bin's range.
        let end = right.end.min(split.missing.filter(|&rank| rank > MISSING).unwrap_or(i32::MAX));
        let inside = scratch(&mut self.inside, rows.len() + LANES);
        let mut count = 0;
        for (at, ranks) in (0..).step_by(LANES).zip(ranks.chunks()) {
            let rank = i32x16::load_array_ref(simd, ranks);
            let within =
                rank.simd_ge(left.start) & rank.simd_lt(end) & first_lanes(simd, rows.len() - at);
            count = append_where(within, lane_numbers(simd) + at as i32, inside, count);
        }
        // Cell 0 stays empty, for the cut before the window. No row has a rank in the gap
        // between the two bins, so that gets no cells.
        let (n_channels, gap) = (self.channels.n_channels, right.start - left.end);
        self.cells.clear();
        self.cells.guarded_resize((1 + left.len() + right.len()) * n_channels, 0);
        for &at in &inside[..count] {
            let (rank, row) = (ranks.as_slice()[at as usize], rows[at as usize] as usize);
            let cell = (1 + rank - left.start - gap * i32::from(rank >= left.end)) as usize;
            for channel in 0..n_channels {
                self.cells[cell * n_channels + channel] +=
                    self.channels.terms[row * n_channels + channel];
            }
        }
        self.channels.set_node(node.totals);
        let (scorer, running) = (&mut self.channels.scorer, &mut self.running);
        let (_, cell) = peak(simd, scorer, &self.cells, n_channels, *below, running);
        let bound = left.start + cell as i32;
        if bound > left.end { bound + gap } else { bound }
    }
}

/// The best gain among the cuts after each cell, and the first cell with that gain:
///
/// ```text
/// for each band of 128 cells:
///     left = the running sums of the cells, starting from `below`
///     score those cuts sixteen at a time; each lane keeps its best
/// ```
#[inline(always)]
fn peak<S: Simd>(
    simd: S,
    scorer: &mut Scorer,
    cells: &[FixedPair],
    n_channels: usize,
    below: ChannelSums,
    RunningSums(left): &mut RunningSums,
) -> (f32, usize) {
    let (mut gains, mut places) = (f32x16::splat(simd, NOT_ALLOWED), i32x16::splat(simd, 0));
    let mut running = below;
    for (band, cells) in cells.chunks(BINS * n_channels).enumerate() {
        if n_channels == 1 {
            for (left, cell) in left[0].iter_mut().zip(cells) {
                running[0] += cell;
                *left = running[0];
            }
        } else {
            for (at, cell) in (0..BINS).zip(cells.as_chunks::<2>().0) {
                running = [running[0] + cell[0], running[1] + cell[1]];
                [left[0][at], left[1][at]] = running;
            }
        }
        let n_cuts = cells.len() >> (n_channels - 1);
        for chunk in 0..n_cuts.div_ceil(LANES) {
            let own = scorer.gains(
                simd,
                0,
                #[inline(always)]
                |channel| Sums::from_pairs(simd, &left[channel].as_chunks().0[chunk]),
            );
            let better = own.simd_gt(gains) & first_lanes(simd, n_cuts - chunk * LANES);
            gains = better.select(own, gains);
            places =
                better.select(lane_numbers(simd) + (band * BINS + chunk * LANES) as i32, places);
        }
    }
    let gain = gains.reduce_max();
    (gain, gains.simd_eq(gain).select(places, i32x16::splat(simd, i32::MAX)).reduce_min() as usize)
}
