//! A node's best split, among all features or with the penalty on those not yet used.

use fearless_simd_macros::simd;

use super::blocks::BlockKernel;
use super::column::{Column, Cut, Scanner, Task};
use super::draw::Deck;
use super::round::{Best, Pool, Round};
use super::sparse::SparseNode;
use super::{Keys, Penalty, Source, Team, Used};
use crate::criterion::{NOT_ALLOWED, Sample};
use crate::parallel::Job;
use crate::rng::Rng;
use crate::simd::*;

/// Gains are `f32`s. Within these relative margins, a new feature ties with a used one, and a
/// gain is none at all.
const TIE: f32 = 1e-5;
const NOTHING: f32 = 1e-9;

#[derive(Clone, Copy)]
pub struct Split {
    pub feature: usize,
    /// Rows with a lower key go left, after missing values have been given the key `missing`.
    pub bound: i32,
    pub missing: Option<i32>,
    /// The fall in risk, and the same after the penalty.
    pub gain: f64,
    pub score: f64,
}

/// Which features compete in a node.
pub struct Candidates<'a> {
    /// The features that are not packed.
    pub singles: &'a [i32],
    pub max_features: usize,
    pub penalty: Option<(&'a Penalty, &'a Used)>,
    /// The root has depth 1.
    pub depth: u32,
    pub job: &'a Job,
    pub team: Option<Team<'a>>,
}

impl Candidates<'_> {
    /// The factor on a feature's gain, and whether the penalty spares it. Only for a used set that
    /// started empty, in which a feature with a factor of zero must be barred rather than used.
    #[inline(always)]
    pub(super) fn standing<S: Simd>(&self, simd: S, feature: usize) -> (f32, bool) {
        let Some((penalty, used)) = self.penalty else { return (1.0, true) };
        let factor = penalty.factor(simd, feature, self.depth);
        if used.is_open(feature) || factor == 0.0 { (factor, false) } else { (1.0, true) }
    }
}

#[derive(Default)]
pub struct Searcher {
    pub sample: Sample,
    pub(super) deck: Deck,
    scanner: Scanner,
    pub(super) blocks: BlockKernel,
    pub(super) sparse_node: SparseNode,
    pub(super) current: Box<Column>,
    pub(super) winner: Box<Column>,
    pub(super) helpers: Vec<Searcher>,
}

impl Searcher {
    /// The best split of `self.sample`, which must have been quantized.
    #[simd]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        source: &Source,
        candidates: &Candidates,
        mut rng: Rng,
    ) -> Option<Split> {
        let &Candidates { singles, max_features, penalty, depth, job, team } = candidates;
        let ceiling = (self.sample.stats.risk / self.sample.gain_unit) as f32;
        let (best, lot) = (Best::above(NOT_ALLOWED / 2.0), rng.bits());
        let mut round = Round {
            source,
            job,
            depth,
            team,
            rng,
            lot,
            ceiling,
            unbeatable: ceiling,
            best,
            screened: false,
        };
        let indexed = source
            .sparse
            .is_some_and(|sparse| self.sparse_node.enter(sparse, &self.sample, max_features));
        let singles = (!indexed).then_some(singles);
        let pool = Pool { singles, packed: source.packed, quota: max_features, penalty };
        match penalty {
            None => self.draw_from(simd, &mut round, &pool, 1.0),
            Some((penalty, used)) => self.search_penalized(simd, &mut round, &pool, penalty, used),
        }

        let feature = round.best.feature?;
        let mut cut = match round.best.cut {
            Some(cut) => cut,
            None => self.scan_winner(simd, source, feature, false)?,
        };
        if cut.peak.step > 0 {
            let mut task =
                Task { source, sample: &mut self.sample, column: &mut self.winner, feature };
            cut = self.scanner.refine(simd, &mut task, cut);
        }
        let is_new = penalty.is_some_and(|(_, used)| used.is_open(feature));
        let gain = f64::from(cut.peak.gain) * self.sample.gain_unit;
        let score = if is_new { f64::from(round.best.score) * self.sample.gain_unit } else { gain };
        Some(Split { feature, bound: cut.peak.bounds[0], missing: cut.missing, gain, score })
    }

    /// The keys that a split of `self.sample` divides. `just_found` says that the last search
    /// returned this split.
    #[inline(always)]
    pub fn keys_of<S: Simd>(
        &mut self,
        simd: S,
        source: &Source,
        split: &Split,
        just_found: bool,
    ) -> (&Sample, &Keys) {
        if !just_found || source.sparse.is_some() {
            self.winner.keys.load(simd, source, &self.sample, split.feature);
        }
        if split.missing.is_some() {
            self.winner.keys.move_missing(simd, split.missing);
        }
        (&self.sample, &self.winner.keys)
    }

    #[simd]
    fn search_penalized<S: Simd>(
        &mut self,
        simd: S,
        round: &mut Round,
        outside: &Pool,
        penalty: &Penalty,
        used: &Used,
    ) {
        let inside = Pool {
            singles: Some(&used.singles),
            packed: &used.packed,
            quota: usize::MAX,
            penalty: None,
        };
        self.draw_from(simd, round, &inside, 1.0);
        let mut incumbent = round.best;
        let ceiling = round.ceiling;
        let to_beat = |incumbent: &Best| (incumbent.score * (1.0 + TIE)).max(ceiling * NOTHING);
        round.best = Best::above(to_beat(&incumbent));
        self.draw_from(simd, round, outside, penalty.largest_factor(simd, used, round.depth));
        let Some(challenger) = round.best.feature else {
            round.best = incumbent;
            return;
        };
        incumbent.cut = None;
        if round.best.cut.is_none() {
            round.best.cut = self.scan_winner(simd, round.source, challenger, false);
        }
        if !round.screened && round.best.cut.is_some_and(|cut| cut.peak.step == 0) {
            return;
        }
        // A feature enters on exact gains only, or a copy could win on where the screen's cuts fell.
        let cut = self.scan_winner(simd, round.source, challenger, true);
        let factor = round.factor(simd, outside, challenger);
        round.best.score = factor * cut.map_or(NOT_ALLOWED, |cut| cut.peak.gain);
        round.best.cut = cut;
        let rivals = incumbent
            .feature
            .into_iter()
            .chain(used.singles.iter().map(|&feature| feature as usize));
        for feature in rivals {
            if round.best.score <= to_beat(&incumbent) || round.job.check().is_err() {
                break;
            }
            if let Some(cut) = self.scan(simd, round.source, feature, incumbent.score, true)
                && cut.peak.gain > incumbent.score
            {
                incumbent = Best { score: cut.peak.gain, feature: Some(feature), cut: None };
            }
        }
        if round.best.score <= to_beat(&incumbent) {
            round.best = incumbent;
        }
    }

    /// Loads a feature into `self.current` and finds its cut, unless it is constant.
    #[simd]
    pub(super) fn scan<S: Simd>(
        &mut self,
        simd: S,
        source: &Source,
        feature: usize,
        floor: f32,
        exhaustive: bool,
    ) -> Option<Cut> {
        self.current.load(simd, source, &self.sample, &mut self.sparse_node, feature);
        if !self.current.keys.varies() {
            return None;
        }
        let mut task =
            Task { source, sample: &mut self.sample, column: &mut self.current, feature };
        Some(self.scanner.scan(simd, &mut task, floor, exhaustive))
    }

    #[inline(always)]
    fn scan_winner<S: Simd>(
        &mut self,
        simd: S,
        source: &Source,
        feature: usize,
        exhaustive: bool,
    ) -> Option<Cut> {
        let cut = self.scan(simd, source, feature, NOT_ALLOWED, exhaustive);
        std::mem::swap(&mut self.current, &mut self.winner);
        cut.filter(|cut| cut.peak.gain > NOT_ALLOWED)
    }
}
