//! Feature-parallel search: threads share one node's candidates, with exactly the result of trying
//! them in turn.

use fearless_simd_macros::simd;

use super::Searcher;
use super::state::{Best, Pool, SearchState};
use crate::data::BLOCK;
use crate::runtime::memory::GuardedCollect;
use crate::runtime::simd::*;

/// The least work for a thread, in rows times units. It takes a few microseconds.
const MIN_WORK: usize = 4_000;
/// A candidate's fixed cost, in rows.
const OVERHEAD: usize = 24;
/// Each thread prepares the node for itself, which costs as much as a few candidates.
const MIN_SHARE: usize = 8;

/// The threads that may join a node's search.
#[derive(Clone, Copy)]
pub struct FeatureThreads<'a> {
    pub threads: usize,
    /// Loads and quantizes the node in another searcher.
    pub prepare: &'a (dyn Fn(&mut Searcher) + Sync),
}

impl FeatureThreads<'_> {
    /// How many threads this many features or blocks can keep busy in a node.
    pub fn useful_count(n_rows: usize, n_units: usize) -> usize {
        (n_units * (n_rows + OVERHEAD) / MIN_WORK).min(n_units / MIN_SHARE)
    }
}

impl Searcher {
    /// Draws as many units as the quota is sure to need, and shares them out. Returns how many
    /// features counted as candidates, or `None` if there are too few to be worth sharing.
    #[simd]
    pub(super) fn try_in_parallel<S: Simd>(
        &mut self,
        simd: S,
        state: &mut SearchState,
        pool: &Pool,
        quota: usize,
        feature_threads: FeatureThreads,
    ) -> Option<usize> {
        let most_in_unit = if pool.packed.n_blocks() > 0 { BLOCK } else { 1 };
        let n_units = self.sampler.len().min(quota / most_in_unit);
        let threads =
            FeatureThreads::useful_count(self.node.len(), n_units).min(feature_threads.threads);
        if threads < 2 {
            return None;
        }
        let units: Vec<usize> =
            (0..n_units).map(|_| self.sampler.draw(&mut state.rng)).guarded_collect();
        self.helpers.resize_with(self.helpers.len().max(threads), Searcher::default);
        let (shares, start) = (units.chunks(n_units.div_ceil(threads)), &*state);
        let outcomes = state.job.map_with(&mut self.helpers[..threads], shares, |helper, units| {
            (feature_threads.prepare)(helper);
            let mut own = SearchState { best: Best::above(start.best.score), ..start.clone() };
            let competed = helper.try_units(simd, &mut own, pool, units);
            Ok((competed, own.best, own.screened))
        });
        // Shares are merged in the order of the draw, and stop where one thread would have.
        let mut total = 0;
        for (competed, best, screened) in outcomes.unwrap_or_default() {
            if state.best.score >= state.unbeatable {
                break;
            }
            if best.feature.is_some() && best.score > state.best.score {
                state.best = Best { cut: None, ..best };
            }
            (total, state.screened) = (total + competed, state.screened | screened);
        }
        Some(total)
    }

    #[simd]
    fn try_units<S: Simd>(
        &mut self,
        simd: S,
        state: &mut SearchState,
        pool: &Pool,
        units: &[usize],
    ) -> usize {
        let mut competed = 0;
        for (at, &unit) in units.iter().enumerate() {
            if let Some(&next) = units.get(at + 1).and_then(|&next| pool.unpacked?.get(next)) {
                state.source.ranks.prefetch(next as usize, self.node.rows());
            }
            if state.best.score >= state.unbeatable || state.job.check().is_err() {
                break;
            }
            competed += self.try_unit(simd, state, pool, unit, BLOCK);
        }
        competed
    }
}
