//! One feature's best cut in a node: screening, the trials for missing values, and refinement.

use fearless_simd_macros::simd;

use super::kernels::cuts::{CutKernels, Peak, Scoring};
use super::missing;
use super::sparse::SparseNode;
use super::{NodeRanks, RankSource};
use crate::objective::{Channels, NOT_ALLOWED, NodeStats};
use crate::runtime::simd::*;

/// A rank that this many of a node's first sixteen rows share is taken to be that of most rows.
const DOMINANT: u32 = 12;

/// A feature's best cut so far, with the side of its missing values.
#[derive(Clone, Copy)]
pub struct Cut {
    pub peak: Peak,
    /// The rank that missing values had when the cut was scored.
    pub missing: Option<i32>,
}

/// A feature's ranks in a node. Those of a sparse feature cover its stored cells and one stand-in
/// for all the zeros, and so come with channels of their own.
#[derive(Default)]
pub struct Column {
    pub ranks: NodeRanks,
    pub own_channels: Channels,
}

impl Column {
    #[inline(always)]
    pub fn load<S: Simd>(
        &mut self,
        simd: S,
        source: &RankSource,
        node: &NodeStats,
        sparse_node: &mut SparseNode,
        feature: usize,
    ) {
        match source.sparse {
            Some(sparse) => sparse_node.load(simd, sparse, node, feature, self),
            None => self.ranks.load(simd, source, node, feature),
        }
    }
}

#[derive(Default)]
pub struct CutFinder {
    kernels: CutKernels,
    windows: [Window; 2],
}

/// The inputs to the search of one feature in one node.
pub struct FeatureSearch<'a> {
    pub source: &'a RankSource<'a>,
    pub node: &'a mut NodeStats,
    pub column: &'a mut Column,
    pub feature: usize,
}

impl FeatureSearch<'_> {
    #[inline(always)]
    fn parts(&mut self, floor: f32) -> (&mut NodeRanks, &Channels, Scoring<'_>) {
        let channels = if self.source.sparse.is_some() {
            &self.column.own_channels
        } else {
            &self.node.channels
        };
        let direction = self.source.direction(self.feature);
        (
            &mut self.column.ranks,
            channels,
            Scoring { scorer: &mut self.node.scorer, direction, floor },
        )
    }
}

impl CutFinder {
    /// The best of a screen of cuts, or of all cuts if `exhaustive`. The ranks must vary.
    #[inline(always)]
    pub fn scan<S: Simd>(
        &mut self,
        simd: S,
        search: &mut FeatureSearch,
        floor: f32,
        exhaustive: bool,
    ) -> Cut {
        let finest = search.source.finest;
        let (ranks, channels, mut scoring) = search.parts(floor);
        if ranks.missing.is_some() {
            return self.scan_both_sides(simd, search, floor, exhaustive);
        }
        Cut {
            peak: self.peak(simd, ranks, channels, &mut scoring, finest, exhaustive),
            missing: None,
        }
    }

    #[simd]
    fn scan_both_sides<S: Simd>(
        &mut self,
        simd: S,
        search: &mut FeatureSearch,
        floor: f32,
        exhaustive: bool,
    ) -> Cut {
        let finest = search.source.finest;
        let (ranks, channels, mut scoring) = search.parts(floor);
        let (low, high) = (ranks.lowest_present(simd), ranks.high);
        let mut best = Cut { peak: Peak::exact(f32::NEG_INFINITY, 0), missing: None };
        missing::for_each_trial(
            true,
            #[inline(always)]
            |side| {
                let missing = side.rank_among(low - 1, high + 1);
                ranks.move_missing(simd, Some(missing));
                (ranks.low, ranks.high) = (low.min(missing), high.max(missing));
                let peak = self.peak(simd, ranks, channels, &mut scoring, finest, exhaustive);
                if peak.gain > best.peak.gain {
                    best = Cut { peak, missing: Some(missing) };
                }
            },
        );
        best
    }

    #[inline(always)]
    fn peak<S: Simd>(
        &mut self,
        simd: S,
        ranks: &NodeRanks,
        channels: &Channels,
        scoring: &mut Scoring,
        finest: bool,
        exhaustive: bool,
    ) -> Peak {
        if !exhaustive {
            // If most rows share the lowest or the highest rank, such as a zero, they are merged
            // first. Adding them to the same bin one by one would be slow.
            let first = load(simd, &ranks.ranks, 0);
            let dominates = |rank: i32| first.simd_eq(rank).to_bitmask().count_ones() >= DOMINANT;
            let (ranks, channels) = match ranks.len > 3 * LANES {
                true if dominates(ranks.low) => {
                    self.windows[0].fill(simd, ranks, channels, ranks.low + 1, ranks.high + 1)
                }
                true if dominates(ranks.high) => {
                    self.windows[0].fill(simd, ranks, channels, ranks.low, ranks.high)
                }
                _ => (ranks, channels),
            };
            let peak = self.kernels.screen(simd, ranks, channels, scoring, finest);
            // If the screen found no allowed cut, there may still be one between those it tried.
            if peak.window.is_none() || peak.gain > NOT_ALLOWED {
                return peak;
            }
        }
        self.kernels.try_every_cut(simd, ranks, channels, scoring)
    }

    /// The best cut in the window of a screen's peak. A large window is screened in turn, and then
    /// every cut near its own peak is tried.
    #[simd]
    pub fn refine<S: Simd>(&mut self, simd: S, search: &mut FeatureSearch, cut: Cut) -> Cut {
        let Some([from, to]) = cut.peak.window else { return cut };
        let (ranks, channels, mut scoring) = search.parts(NOT_ALLOWED);
        ranks.move_missing(simd, cut.missing);
        let [outer, inner] = &mut self.windows;
        let (ranks, channels) = outer.fill(simd, ranks, channels, from, to);
        let mut peak = self.kernels.narrow(simd, ranks, channels, &mut scoring);
        if let Some([from, to]) = peak.window.filter(|_| peak.gain > NOT_ALLOWED) {
            let (ranks, channels) = inner.fill(simd, ranks, channels, from, to);
            peak = self.kernels.try_every_cut(simd, ranks, channels, &mut scoring);
        }
        // The second screen may have passed over the cut of the first.
        if peak.gain >= cut.peak.gain { Cut { peak, ..cut } } else { cut }
    }
}

/// A node reduced to the rows with ranks in a range, and one row that stands for all below it. The
/// cuts in that range have the same sums on their left as in the whole node.
#[derive(Default)]
struct Window {
    ranks: NodeRanks,
    channels: Channels,
    positions: Vec<i32>,
}

impl Window {
    /// Reduces a node to the ranks in `from..to`:
    ///
    /// ```text
    /// for each channel:
    ///     keep the rows with from <= rank < to
    ///     add a row of rank from - 1, with the sum of the terms below the range
    /// add an empty row of rank to, so that one cut has the whole range on its left
    /// ```
    #[simd]
    fn fill<S: Simd>(
        &mut self,
        simd: S,
        ranks: &NodeRanks,
        channels: &Channels,
        from: i32,
        to: i32,
    ) -> (&NodeRanks, &Channels) {
        self.channels.clear();
        let mut len = 0;
        for channel in 0..channels.n_channels() {
            let (rows, channel_terms) = channels.channel(channel);
            let positions = scratch(&mut self.positions, rows.len() + LANES);
            let mut count = 0;
            for at in (0..rows.len()).step_by(LANES) {
                let rank = load(simd, &ranks.ranks, rows.start + at);
                let inside =
                    rank.simd_ge(from) & rank.simd_lt(to) & first_lanes(simd, rows.len() - at);
                count = append_where(inside, lane_numbers(simd) + at as i32, positions, count);
            }
            let added = count + 1 + usize::from(channel + 1 == channels.n_channels());
            let new_terms = self.channels.add_channel(len..len + added);
            let new_ranks = &mut self.ranks.ranks.scratch(len + count + 2)[len..];
            let channel_ranks = &ranks.ranks[rows];
            for ((rank, term), &at) in
                new_ranks.iter_mut().zip(&mut *new_terms).zip(&positions[..count])
            {
                (*rank, *term) = (channel_ranks[at as usize], channel_terms[at as usize]);
            }
            (new_ranks[count], new_ranks[count + 1]) = (from - 1, to);
            (new_terms[count], new_terms[count + 1]) =
                (channels.sum_below(simd, channel, &ranks.ranks, from), 0);
            len += added;
        }
        self.ranks.finish(simd, len);
        (&self.ranks, &self.channels)
    }
}
