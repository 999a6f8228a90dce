//! Drawing candidates from a pool, and trying each with the kernel that suits it.
//!
//! Candidates come in random order and a later one must be strictly better, which breaks ties at
//! random and lets the draw stop as soon as nothing can be better.

use fearless_simd_macros::simd;

use super::Searcher;
use super::column::Cut;
use super::cuts::Peak;
use super::round::{Best, Pool, Round};
use super::tiny::{Leader, Leaders};
use crate::criterion::NOT_ALLOWED;
use crate::data::BLOCK;
use crate::rng::Rng;
use crate::simd::*;

/// A gain within this share of the node's whole risk cannot be told from it in an `f32`.
pub(super) const PERFECT: f32 = 1e-6;

impl Searcher {
    #[simd]
    pub(super) fn draw_from<S: Simd>(
        &mut self,
        simd: S,
        round: &mut Round,
        pool: &Pool,
        largest_factor: f32,
    ) {
        let n_singles = pool.singles.unwrap_or(self.sparse_node.present()).len();
        let n_blocks = pool.packed.n_blocks();
        round.unbeatable = round.ceiling * largest_factor * (1.0 - PERFECT);
        self.deck.reset(n_singles + n_blocks);
        if self.sample.len() <= LANES
            && round.source.packed.n_blocks() == 0
            && round.source.sparse.is_none()
        {
            return match self.sample.len() {
                0..=4 => self.draw_for_tiny::<S, 4>(simd, round, pool),
                5..=8 => self.draw_for_tiny::<S, 8>(simd, round, pool),
                _ => self.draw_for_tiny::<S, LANES>(simd, round, pool),
            };
        }
        let mut quota = pool.quota;
        while quota > 0 && !self.deck.is_empty() && round.best.score < round.unbeatable {
            if let Some(team) = round.team
                && let Some(competed) = self.try_together(simd, round, pool, quota, team)
            {
                quota -= competed;
            } else if n_blocks == 0 {
                quota -= self.try_batch(simd, round, pool, quota);
            } else {
                let unit = self.deck.draw(&mut round.rng);
                quota -= self.try_unit(simd, round, pool, unit, quota);
            }
            if round.job.check().is_err() {
                return;
            }
        }
    }

    #[simd]
    fn draw_for_tiny<S: Simd, const N: usize>(&mut self, simd: S, round: &mut Round, pool: &Pool) {
        let singles = pool.singles.unwrap_or_default();
        let mut leaders = Leaders::above(simd, round.best.score);
        let mut quota = pool.quota;
        let mut batch = [0; LANES];
        'draws: while quota > 0 && !self.deck.is_empty() {
            // The first batch is short, since in a tiny node the first cut is often perfect.
            let size = quota.min(if quota == pool.quota { 2 } else { LANES });
            let batch = self.deck.draw_into(&mut batch[..size], singles, &mut round.rng);
            for &feature in batch {
                round.source.ranks.prefetch(feature, self.sample.rows());
            }
            for &feature in batch.iter().filter(|&&feature| pool.admits(feature)) {
                if leaders.reach(round.unbeatable) {
                    break 'draws;
                }
                let factor = round.factor(simd, pool, feature);
                quota -= usize::from(leaders.try_feature::<N>(
                    round.source,
                    &mut self.sample,
                    feature,
                    factor,
                ));
            }
        }
        if let Some(Leader { feature, score, gain, bound, missing }) = leaders.best() {
            let keys = round.source.keys(simd, feature, self.sample.row_list().first_group::<N>());
            self.winner.keys.set_for_partition(keys, self.sample.len());
            let missing = self.winner.keys.missing.and(Some(missing));
            let cut = Cut { peak: Peak { gain, bounds: [bound; 2], step: 0 }, missing };
            round.best = Best { score, feature: Some(feature), cut: Some(cut) };
        }
    }

    /// Tries a dense feature or a block, and returns how many features competed.
    #[inline(always)]
    pub(super) fn try_unit<S: Simd>(
        &mut self,
        simd: S,
        round: &mut Round,
        pool: &Pool,
        unit: usize,
        quota: usize,
    ) -> usize {
        let singles = pool.singles.unwrap_or_default();
        match singles.get(unit).map(|&feature| feature as usize) {
            Some(feature) => {
                usize::from(pool.admits(feature) && self.try_single(simd, round, pool, feature))
            }
            None => self.try_block(simd, round, pool, unit - singles.len(), quota),
        }
    }

    /// Tries a batch of features, whose cache misses can then overlap, and returns how many varied.
    #[inline(always)]
    fn try_batch<S: Simd>(
        &mut self,
        simd: S,
        round: &mut Round,
        pool: &Pool,
        quota: usize,
    ) -> usize {
        let singles = pool.singles.unwrap_or(self.sparse_node.present());
        let mut batch = [0; LANES];
        // Most sparse features are constant, so the last few take many draws.
        let size = if round.source.sparse.is_some() { LANES } else { quota.min(LANES) };
        let batch = self.deck.draw_into(&mut batch[..size], singles, &mut round.rng);
        if let Some(sparse) = round.source.sparse {
            self.sparse_node.fetch(sparse, batch);
        }
        let mut varied = 0;
        for (at, &feature) in batch.iter().enumerate() {
            if let Some(&next) = batch.get(at + 1) {
                round.source.ranks.prefetch(next, self.sample.rows());
            }
            if varied < quota
                && round.best.score < round.unbeatable
                && pool.admits(feature)
                && round.job.check().is_ok()
            {
                varied += usize::from(self.try_single(simd, round, pool, feature));
            }
        }
        varied
    }

    /// Returns whether the feature varies.
    #[simd]
    fn try_single<S: Simd>(
        &mut self,
        simd: S,
        round: &mut Round,
        pool: &Pool,
        feature: usize,
    ) -> bool {
        let factor = round.factor(simd, pool, feature);
        if factor * round.ceiling <= round.best.score {
            // It cannot win, but it still counts as a candidate.
            self.current.load(simd, round.source, &self.sample, &mut self.sparse_node, feature);
            return self.current.keys.varies();
        }
        let Some(cut) = self.scan(simd, round.source, feature, round.best.score, false) else {
            return false;
        };
        round.screened |= cut.peak.step > 0 && pool.penalty.is_none();
        // Rounding must not lift a gain over the ceiling, or skipping it would change the result.
        let score = factor * cut.peak.gain.min(round.ceiling);
        if score > round.best.score {
            round.best = Best { score, feature: Some(feature), cut: Some(cut) };
            std::mem::swap(&mut self.current, &mut self.winner);
        }
        true
    }

    /// Returns how many of the block's features competed.
    #[inline(always)]
    fn try_block<S: Simd>(
        &mut self,
        simd: S,
        round: &mut Round,
        pool: &Pool,
        block: usize,
        quota: usize,
    ) -> usize {
        let closed = pool.penalty.map_or(0, |(_, used)| used.closed_lanes[block]);
        let mut competing = self.blocks.load(pool.packed, block, &self.sample) & !closed;
        if competing == 0 {
            return 0;
        }
        if competing.count_ones() as usize > quota {
            let turn = round.rng.below(BLOCK) as u32;
            competing = lowest_set_bits(competing.rotate_right(turn), quota).rotate_left(turn);
        }
        let listed = pool.packed.features(block);
        let mut gains =
            self.blocks.best_gains(simd, &mut self.sample, pool.packed.has_missing(block));
        if !round.source.directions.is_empty() {
            for lane in
                (0..BLOCK).filter(|&lane| round.source.direction(listed[lane] as usize) != 0)
            {
                let cut =
                    self.scan(simd, round.source, listed[lane] as usize, f32::INFINITY, false);
                gains[lane / LANES][lane % LANES] = cut.map_or(NOT_ALLOWED, |cut| cut.peak.gain);
            }
        }
        if let Some(lanes) = round.offer(pool, listed, gains, competing) {
            let mut lot = Rng::from_bits(round.lot ^ block as u64);
            let earlier = lowest_set_bits(lanes, lot.below(lanes.count_ones() as usize));
            round.best.feature = Some(listed[(lanes ^ earlier).trailing_zeros() as usize] as usize);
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
