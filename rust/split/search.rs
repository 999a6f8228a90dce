//! A node's best split, among all features or with the penalty on those not yet used.

use fearless_simd_macros::simd;

use super::column::{Column, Cut, CutFinder, FeatureSearch};
use super::kernels::blocks::BlockKernel;
use super::sampler::FeatureSampler;
use super::sparse::SparseNode;
use super::state::{Best, Pool, SearchState};
use super::{FeatureThreads, NodeRanks, Penalty, RankSource, UsedFeatures};
use crate::objective::{NOT_ALLOWED, NodeStats};
use crate::runtime::parallel::Job;
use crate::runtime::rng::Rng;
use crate::runtime::simd::*;

/// A new feature must beat the used ones by this share, which covers the rounding of `f32` gains.
const TIE: f32 = 1e-5;
/// No feature enters on a gain below this share of the node's risk.
const NEGLIGIBLE: f32 = 1e-9;

#[derive(Clone, Copy)]
pub struct Split {
    pub feature: usize,
    /// Rows with a lower rank go left, after missing values have been given the rank `missing`.
    pub bound: i32,
    pub missing: Option<i32>,
    /// The fall in risk, and the same after the penalty.
    pub gain: f64,
    pub score: f64,
}

/// Which features compete in a node.
pub struct Candidates<'a> {
    /// The features that are not packed.
    pub unpacked: &'a [i32],
    pub max_features: usize,
    pub penalty: Option<(&'a Penalty, &'a UsedFeatures)>,
    /// The root has depth 1.
    pub depth: u32,
    pub job: &'a Job,
    pub feature_threads: Option<FeatureThreads<'a>>,
}

impl Candidates<'_> {
    /// The factor on a feature's gain, and whether the feature is exempt from the penalty. The used
    /// set must have started empty, so that a feature with a factor of zero is barred and never
    /// used.
    #[inline(always)]
    pub(crate) fn penalty_factor<S: Simd>(&self, simd: S, feature: usize) -> (f32, bool) {
        let Some((penalty, used)) = self.penalty else { return (1.0, true) };
        let factor = penalty.factor(simd, feature, self.depth);
        if used.can_enter(feature) || factor == 0.0 { (factor, false) } else { (1.0, true) }
    }
}

/// One thread's scratch space for searching a node.
#[derive(Default)]
pub struct Searcher {
    pub node: NodeStats,
    pub(super) sampler: FeatureSampler,
    cut_finder: CutFinder,
    pub(super) blocks: BlockKernel,
    pub(super) sparse_node: SparseNode,
    /// The ranks of the feature being tried, and of the best so far.
    pub(super) current: Box<Column>,
    pub(super) winner: Box<Column>,
    /// One for each thread of a feature-parallel search.
    pub(super) helpers: Vec<Searcher>,
}

impl Searcher {
    /// The best split of `self.node`, which must have been quantized.
    #[simd]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        source: &RankSource,
        candidates: &Candidates,
        mut rng: Rng,
    ) -> Option<Split> {
        let &Candidates { unpacked, max_features, penalty, depth, job, feature_threads } =
            candidates;
        let max_gain = self.node.max_gain;
        let (best, tie_break) = (Best::above(NOT_ALLOWED / 2.0), rng.bits());
        let mut state = SearchState {
            source,
            job,
            depth,
            feature_threads,
            rng,
            tie_break,
            max_gain,
            unbeatable: max_gain,
            best,
            screened: false,
        };
        let indexed = source
            .sparse
            .is_some_and(|sparse| self.sparse_node.enter(sparse, &self.node, max_features));
        let unpacked = (!indexed).then_some(unpacked);
        let pool = Pool { unpacked, packed: source.packed, quota: max_features, penalty };
        match penalty {
            None => self.try_candidates(simd, &mut state, &pool, 1.0),
            Some((penalty, used)) => self.search_penalized(simd, &mut state, &pool, penalty, used),
        }

        let feature = state.best.feature?;
        let mut cut = match state.best.cut {
            Some(cut) => cut,
            None => self.scan_winner(simd, source, feature, false)?,
        };
        if cut.peak.window.is_some() {
            let mut search =
                FeatureSearch { source, node: &mut self.node, column: &mut self.winner, feature };
            cut = self.cut_finder.refine(simd, &mut search, cut);
        }
        let is_new = penalty.is_some_and(|(_, used)| used.can_enter(feature));
        let gain = f64::from(cut.peak.gain) * self.node.gain_unit;
        let score = if is_new { f64::from(state.best.score) * self.node.gain_unit } else { gain };
        Some(Split { feature, bound: cut.peak.bound, missing: cut.missing, gain, score })
    }

    /// The ranks that a split of `self.node` divides. `just_found` says that the last search
    /// returned this split.
    #[inline(always)]
    pub fn ranks_of<S: Simd>(
        &mut self,
        simd: S,
        source: &RankSource,
        split: &Split,
        just_found: bool,
    ) -> (&NodeStats, &NodeRanks) {
        if !just_found || source.sparse.is_some() {
            self.winner.ranks.load(simd, source, &self.node, split.feature);
        }
        if split.missing.is_some() {
            self.winner.ranks.move_missing(simd, split.missing);
        }
        (&self.node, &self.winner.ranks)
    }

    /// The search of a regularized tree:
    ///
    /// ```text
    /// incumbent = the best of all used features
    /// challenger = the best of the drawn unused features, by penalized gain, if it beats that
    /// if either was only screened, score the challenger and the used features exactly
    /// the challenger wins if it is still ahead
    /// ```
    #[simd]
    fn search_penalized<S: Simd>(
        &mut self,
        simd: S,
        state: &mut SearchState,
        outside: &Pool,
        penalty: &Penalty,
        used: &UsedFeatures,
    ) {
        let inside = Pool {
            unpacked: Some(&used.unpacked),
            packed: &used.packed,
            quota: usize::MAX,
            penalty: None,
        };
        self.try_candidates(simd, state, &inside, 1.0);
        let mut incumbent = state.best;
        let max_gain = state.max_gain;
        let to_beat = |incumbent: &Best| (incumbent.score * (1.0 + TIE)).max(max_gain * NEGLIGIBLE);
        state.best = Best::above(to_beat(&incumbent));
        self.try_candidates(simd, state, outside, penalty.largest_factor(simd, used, state.depth));
        let Some(challenger) = state.best.feature else {
            state.best = incumbent;
            return;
        };
        incumbent.cut = None;
        if state.best.cut.is_none() {
            state.best.cut = self.scan_winner(simd, state.source, challenger, false);
        }
        if !state.screened && state.best.cut.is_some_and(|cut| cut.peak.window.is_none()) {
            return;
        }
        // A feature enters on exact gains only. Otherwise a duplicate of a used feature could win
        // just because the screen tried luckier cuts.
        let cut = self.scan_winner(simd, state.source, challenger, true);
        let factor = state.factor(simd, outside, challenger);
        state.best.score = factor * cut.map_or(NOT_ALLOWED, |cut| cut.peak.gain);
        state.best.cut = cut;
        let rivals = incumbent
            .feature
            .into_iter()
            .chain(used.unpacked.iter().map(|&feature| feature as usize));
        let mut is_exact = false;
        for feature in rivals {
            if state.best.score <= to_beat(&incumbent) || state.job.check().is_err() {
                break;
            }
            if let Some(cut) = self.scan(simd, state.source, feature, incumbent.score, true)
                && cut.peak.gain > incumbent.score
            {
                incumbent = Best { score: cut.peak.gain, feature: Some(feature), cut: None };
                is_exact = true;
            }
        }
        if state.best.score <= to_beat(&incumbent) {
            // A feature that won on its exact gain is split at that cut, which a screen may miss.
            let exact_winner = incumbent.feature.filter(|_| is_exact);
            incumbent.cut = exact_winner
                .and_then(|feature| self.scan_winner(simd, state.source, feature, true));
            state.best = incumbent;
        }
    }

    /// Loads a feature into `self.current` and finds its best cut, unless it is constant. The cut's
    /// position is valid only if its gain exceeds `floor`.
    #[simd]
    pub(super) fn scan<S: Simd>(
        &mut self,
        simd: S,
        source: &RankSource,
        feature: usize,
        floor: f32,
        exhaustive: bool,
    ) -> Option<Cut> {
        self.current.load(simd, source, &self.node, &mut self.sparse_node, feature);
        if !self.current.ranks.varies() {
            return None;
        }
        let mut search =
            FeatureSearch { source, node: &mut self.node, column: &mut self.current, feature };
        Some(self.cut_finder.scan(simd, &mut search, floor, exhaustive))
    }

    /// As [`Searcher::scan`], but leaves the ranks in `self.winner`.
    #[inline(always)]
    fn scan_winner<S: Simd>(
        &mut self,
        simd: S,
        source: &RankSource,
        feature: usize,
        exhaustive: bool,
    ) -> Option<Cut> {
        let cut = self.scan(simd, source, feature, NOT_ALLOWED, exhaustive);
        std::mem::swap(&mut self.current, &mut self.winner);
        cut.filter(|cut| cut.peak.gain > NOT_ALLOWED)
    }
}
