//! The candidate loop: draws features from a pool, and tries each with the kernel that suits it.
//!
//! Candidates come in random order and a later one must be strictly better. That breaks ties at
//! random, and lets the loop stop as soon as nothing can be better. A feature that is constant in
//! the node does not count as a candidate.
//!
//! A *unit* is what one draw gives: an unpacked feature, or a block of packed ones.

use fearless_simd_macros::simd;

use super::Searcher;
use super::column::Cut;
use super::kernels::cuts::Peak;
use super::kernels::tiny::{BestCut, LaneBests};
use super::state::{Best, Pool, SearchState};
use crate::data::BLOCK;
use crate::objective::NOT_ALLOWED;
use crate::runtime::rng::Rng;
use crate::runtime::simd::*;

/// A gain within this share of the node's whole risk cannot be told from it in an `f32`.
pub(super) const PERFECT: f32 = 1e-6;

impl Searcher {
    /// Leaves the pool's best cut in `state.best`, if it beats what is there. No feature in the
    /// pool has a penalty factor above `largest_factor`.
    #[simd]
    pub(super) fn try_candidates<S: Simd>(
        &mut self,
        simd: S,
        state: &mut SearchState,
        pool: &Pool,
        largest_factor: f32,
    ) {
        let n_unpacked = pool.unpacked.unwrap_or(self.sparse_node.present()).len();
        let n_blocks = pool.packed.n_blocks();
        state.unbeatable = state.max_gain * largest_factor * (1.0 - PERFECT);
        self.sampler.reset(n_unpacked + n_blocks);
        if self.node.len() <= LANES
            && state.source.packed.n_blocks() == 0
            && state.source.sparse.is_none()
        {
            return match self.node.len() {
                0..=4 => self.try_candidates_in_tiny::<S, 4>(simd, state, pool),
                5..=8 => self.try_candidates_in_tiny::<S, 8>(simd, state, pool),
                _ => self.try_candidates_in_tiny::<S, LANES>(simd, state, pool),
            };
        }
        let mut quota = pool.quota;
        while quota > 0 && !self.sampler.is_empty() && state.best.score < state.unbeatable {
            if let Some(feature_threads) = state.feature_threads
                && let Some(competed) =
                    self.try_in_parallel(simd, state, pool, quota, feature_threads)
            {
                quota -= competed;
            } else if n_blocks == 0 {
                quota -= self.try_several(simd, state, pool, quota);
            } else {
                let unit = self.sampler.draw(&mut state.rng);
                quota -= self.try_unit(simd, state, pool, unit, quota);
            }
            if state.job.check().is_err() {
                return;
            }
        }
    }

    /// The same for a node of at most `N` rows, which fits one vector.
    #[simd]
    fn try_candidates_in_tiny<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        state: &mut SearchState,
        pool: &Pool,
    ) {
        let unpacked = pool.unpacked.unwrap_or_default();
        let mut bests = LaneBests::above(simd, state.best.score);
        let mut quota = pool.quota;
        let mut drawn = [0; LANES];
        'draws: while quota > 0 && !self.sampler.is_empty() {
            // Few are drawn at first, since in a tiny node the first feature often splits
            // perfectly.
            let size = quota.min(if quota == pool.quota { 2 } else { LANES });
            let drawn = self.sampler.draw_into(&mut drawn[..size], unpacked, &mut state.rng);
            for &feature in drawn {
                state.source.ranks.prefetch(feature, self.node.rows());
            }
            for &feature in drawn.iter().filter(|&&feature| pool.admits(feature)) {
                if bests.reach(state.unbeatable) {
                    break 'draws;
                }
                let factor = state.factor(simd, pool, feature);
                quota -= usize::from(bests.try_feature::<N>(
                    state.source,
                    &mut self.node,
                    feature,
                    factor,
                ));
            }
        }
        if let Some(BestCut { feature, score, gain, bound, side }) = bests.best() {
            let ranks = state.source.ranks(simd, feature, self.node.row_list().first_group::<N>());
            self.winner.ranks.set_for_partition(ranks, self.node.len());
            let missing = self.winner.ranks.missing.and(Some(side.outermost_rank()));
            let cut = Cut { peak: Peak::exact(gain, bound), missing };
            state.best = Best { score, feature: Some(feature), cut: Some(cut) };
        }
    }

    /// Tries one unit, and returns how many of its features counted as candidates.
    #[inline(always)]
    pub(super) fn try_unit<S: Simd>(
        &mut self,
        simd: S,
        state: &mut SearchState,
        pool: &Pool,
        unit: usize,
        quota: usize,
    ) -> usize {
        let unpacked = pool.unpacked.unwrap_or_default();
        match unpacked.get(unit).map(|&feature| feature as usize) {
            Some(feature) => {
                usize::from(pool.admits(feature) && self.try_unpacked(simd, state, pool, feature))
            }
            None => self.try_block(simd, state, pool, unit - unpacked.len(), quota),
        }
    }

    /// Draws several features at once, whose cache misses can then overlap. Returns how many
    /// varied.
    #[inline(always)]
    fn try_several<S: Simd>(
        &mut self,
        simd: S,
        state: &mut SearchState,
        pool: &Pool,
        quota: usize,
    ) -> usize {
        let unpacked = pool.unpacked.unwrap_or(self.sparse_node.present());
        let mut drawn = [0; LANES];
        // Most sparse features are constant in a node, so even a small quota takes many draws.
        let size = if state.source.sparse.is_some() { LANES } else { quota.min(LANES) };
        let drawn = self.sampler.draw_into(&mut drawn[..size], unpacked, &mut state.rng);
        if let Some(sparse) = state.source.sparse {
            self.sparse_node.prefetch(sparse, drawn);
        }
        let mut varied = 0;
        for (at, &feature) in drawn.iter().enumerate() {
            if let Some(&next) = drawn.get(at + 1) {
                state.source.ranks.prefetch(next, self.node.rows());
            }
            if varied < quota
                && state.best.score < state.unbeatable
                && pool.admits(feature)
                && state.job.check().is_ok()
            {
                varied += usize::from(self.try_unpacked(simd, state, pool, feature));
            }
        }
        varied
    }

    /// Returns whether the feature varies.
    #[simd]
    fn try_unpacked<S: Simd>(
        &mut self,
        simd: S,
        state: &mut SearchState,
        pool: &Pool,
        feature: usize,
    ) -> bool {
        let factor = state.factor(simd, pool, feature);
        if factor * state.max_gain <= state.best.score {
            // It cannot win, but it still counts as a candidate.
            self.current.load(simd, state.source, &self.node, &mut self.sparse_node, feature);
            return self.current.ranks.varies();
        }
        let Some(cut) = self.scan(simd, state.source, feature, state.best.score, false) else {
            return false;
        };
        state.screened |= cut.peak.window.is_some() && pool.penalty.is_none();
        // Rounding must not lift a gain above the bound, or the skip above would change the result.
        let score = factor * cut.peak.gain.min(state.max_gain);
        if score > state.best.score {
            state.best = Best { score, feature: Some(feature), cut: Some(cut) };
            std::mem::swap(&mut self.current, &mut self.winner);
        }
        true
    }

    /// Returns how many of the block's features counted as candidates. If more vary than the quota
    /// allows, it takes a run of them from a random lane on.
    #[inline(always)]
    fn try_block<S: Simd>(
        &mut self,
        simd: S,
        state: &mut SearchState,
        pool: &Pool,
        block: usize,
        quota: usize,
    ) -> usize {
        let closed = pool.penalty.map_or(0, |(_, used)| used.closed_lanes[block]);
        let mut competing = self.blocks.load(pool.packed, block, &self.node) & !closed;
        if competing == 0 {
            return 0;
        }
        if competing.count_ones() as usize > quota {
            let first = state.rng.below(BLOCK) as u32;
            competing = lowest_set_bits(competing.rotate_right(first), quota).rotate_left(first);
        }
        let listed = pool.packed.features(block);
        let mut gains =
            self.blocks.best_gains(simd, &mut self.node, pool.packed.has_missing(block));
        // The block kernel knows no monotonic constraints, so those features are scored one by one.
        if !state.source.directions.is_empty() {
            for lane in
                (0..BLOCK).filter(|&lane| state.source.direction(listed[lane] as usize) != 0)
            {
                let cut =
                    self.scan(simd, state.source, listed[lane] as usize, f32::INFINITY, false);
                gains[lane / LANES][lane % LANES] = cut.map_or(NOT_ALLOWED, |cut| cut.peak.gain);
            }
        }
        if let Some(lanes) = state.offer(pool, listed, gains, competing) {
            let mut tie_break = Rng::from_bits(state.tie_break ^ block as u64);
            let earlier = lowest_set_bits(lanes, tie_break.below(lanes.count_ones() as usize));
            state.best.feature = Some(listed[(lanes ^ earlier).trailing_zeros() as usize] as usize);
        }
        competing.count_ones() as usize
    }
}

/// The `count` lowest of the set bits.
#[inline(always)]
fn lowest_set_bits(mut bits: u32, count: usize) -> u32 {
    while bits.count_ones() as usize > count {
        bits ^= 1 << bits.ilog2();
    }
    bits
}
