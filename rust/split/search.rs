//! The choice among a node's candidate features.
//!
//! Candidates come in random order and a later one must be strictly better, which breaks ties at
//! random and lets the search stop as soon as nothing can be better.

use fearless_simd_macros::simd;

use super::blocks::BlockKernel;
use super::column::{Column, Cut, Scanner, Task};
use super::cuts::Peak;
use super::draw::Deck;
use super::sparse::SparseNode;
use super::tiny::{Leader, Leaders};
use super::{Keys, Penalty, Source, Used};
use crate::criterion::{NOT_ALLOWED, Sample};
use crate::data::{BLOCK, Packed};
use crate::parallel::Job;
use crate::rng::Rng;
use crate::simd::*;

/// Gains are `f32`s. Within these relative margins, a new feature ties with a used one, a gain is
/// the node's whole risk, and a gain is none at all.
const TIE: f32 = 1e-5;
const PERFECT: f32 = 1e-6;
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
}

/// Features to draw from until `quota` of them have varied.
#[derive(Clone, Copy)]
struct Pool<'a> {
    /// `None` stands for the features present in a sparse node.
    singles: Option<&'a [i32]>,
    packed: &'a Packed,
    quota: usize,
    penalty: Option<(&'a Penalty, &'a Used)>,
}

impl Pool<'_> {
    #[inline(always)]
    fn admits(&self, feature: usize) -> bool {
        self.penalty.is_none_or(|(_, used)| used.is_open(feature))
    }
}

#[derive(Clone, Copy)]
struct Best {
    score: f32,
    feature: Option<usize>,
    /// Present if `Searcher::winner` holds the feature's keys.
    cut: Option<Cut>,
}

impl Best {
    fn above(score: f32) -> Self {
        Self { score, feature: None, cut: None }
    }
}

/// One node's search.
struct Round<'a> {
    source: &'a Source<'a>,
    job: &'a Job,
    depth: u32,
    rng: Rng,
    /// No gain is larger.
    ceiling: f32,
    /// No score in the pool at hand is larger.
    unbeatable: f32,
    best: Best,
    /// Whether any cut was left untried.
    screened: bool,
}

impl Round<'_> {
    #[inline(always)]
    fn factors<S: Simd>(&self, pool: &Pool, features: i32x16<S>) -> f32x16<S> {
        match pool.penalty {
            Some((penalty, _)) => penalty.factors(features, self.depth),
            None => f32x16::splat(features.simd, 1.0),
        }
    }

    #[inline(always)]
    fn factor<S: Simd>(&self, simd: S, pool: &Pool, feature: usize) -> f32 {
        pool.penalty.map_or(1.0, |(penalty, _)| penalty.factor(simd, feature, self.depth))
    }

    /// Offers the lanes in `competing`, and returns those with the top score if it is a new best.
    #[inline(always)]
    fn offer<S: Simd, const N: usize>(
        &mut self,
        pool: &Pool,
        features: [i32x16<S>; N],
        mut gains: [f32x16<S>; N],
        competing: u32,
    ) -> Option<u32> {
        let simd = features[0].simd;
        let refused = f32x16::splat(simd, NOT_ALLOWED);
        let mut top = refused;
        for part in 0..N {
            let competing = mask32x16::from_bitmask(simd, (competing >> (LANES * part)).into());
            gains[part] =
                competing.select(gains[part] * self.factors(pool, features[part]), refused);
            top = top.max(gains[part]);
        }
        if top.simd_gt(self.best.score).all_false() {
            return None;
        }
        self.best = Best::above(top.reduce_max());
        let mut lanes = 0;
        for (part, gains) in gains.iter().enumerate() {
            lanes |= (gains.simd_eq(self.best.score).to_bitmask() as u32) << (LANES * part);
        }
        Some(lanes)
    }
}

#[derive(Default)]
pub struct Searcher {
    pub sample: Sample,
    deck: Deck,
    scanner: Scanner,
    blocks: BlockKernel,
    sparse_node: SparseNode,
    current: Box<Column>,
    winner: Box<Column>,
}

impl Searcher {
    /// The best split of `self.sample`, which must have been quantized.
    #[simd]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        source: &Source,
        candidates: &Candidates,
        rng: Rng,
    ) -> Option<Split> {
        let &Candidates { singles, max_features, penalty, depth, job } = candidates;
        let ceiling = (self.sample.stats.risk / self.sample.gain_unit) as f32;
        let best = Best::above(NOT_ALLOWED / 2.0);
        let mut round =
            Round { source, job, depth, rng, ceiling, unbeatable: ceiling, best, screened: false };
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
        if !round.screened {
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

    #[simd]
    fn draw_from<S: Simd>(&mut self, simd: S, round: &mut Round, pool: &Pool, largest_factor: f32) {
        let n_singles = pool.singles.unwrap_or(self.sparse_node.present()).len();
        let n_blocks = pool.packed.n_blocks();
        round.unbeatable = round.ceiling * largest_factor * (1.0 - PERFECT);
        self.deck.reset(n_singles + n_blocks);
        if self.sample.len() <= LANES
            && round.source.packed.n_blocks() == 0
            && round.source.sparse.is_none()
        {
            return match self.sample.len() {
                ..=4 => self.draw_for_tiny::<S, 4>(simd, round, pool),
                ..=8 => self.draw_for_tiny::<S, 8>(simd, round, pool),
                _ => self.draw_for_tiny::<S, LANES>(simd, round, pool),
            };
        }
        let mut quota = pool.quota;
        while quota > 0 && !self.deck.is_empty() && round.best.score < round.unbeatable {
            if n_blocks == 0 {
                quota -= self.try_batch(simd, round, pool, quota);
            } else {
                let unit = self.deck.draw(&mut round.rng);
                if let Some(block) = unit.checked_sub(n_singles) {
                    quota -= self.try_block(simd, round, pool, block, quota);
                } else if let feature = pool.singles.unwrap_or_default()[unit] as usize
                    && pool.admits(feature)
                {
                    quota -= usize::from(self.try_single(simd, round, pool, feature));
                }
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
        while quota > 0 && !self.deck.is_empty() && !leaders.reach(round.unbeatable) {
            let feature = singles[self.deck.draw(&mut round.rng)] as usize;
            if pool.admits(feature) {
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
            let cut =
                Cut { peak: Peak { gain, bounds: [bound; 2], step: 0 }, missing: Some(missing) };
            round.best = Best { score, feature: Some(feature), cut: Some(cut) };
            self.winner.keys.load(simd, round.source, &self.sample, feature);
            round.best.cut =
                Some(Cut { missing: self.winner.keys.missing.and(cut.missing), ..cut });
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
        let batch = &mut batch[..self.deck.len().min(size)];
        batch
            .iter_mut()
            .for_each(|feature| *feature = singles[self.deck.draw(&mut round.rng)] as usize);
        if let Some(sparse) = round.source.sparse {
            self.sparse_node.fetch(sparse, batch);
        }
        let mut varied = 0;
        for &feature in &*batch {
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
        round.screened |= cut.peak.step > 0;
        if factor * cut.peak.gain > round.best.score {
            round.best =
                Best { score: factor * cut.peak.gain, feature: Some(feature), cut: Some(cut) };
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
        let features = [load(simd, listed, 0), load(simd, listed, LANES)];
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
        if let Some(lanes) = round.offer(pool, features, gains, competing) {
            let earlier = lowest_set_bits(lanes, round.rng.below(lanes.count_ones() as usize));
            round.best.feature = Some(listed[(lanes ^ earlier).trailing_zeros() as usize] as usize);
        }
        competing.count_ones() as usize
    }

    /// Loads a feature into `self.current` and finds its cut, unless it is constant.
    #[simd]
    fn scan<S: Simd>(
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

/// The `count` lowest of the set bits.
#[inline(always)]
fn lowest_set_bits(mut bits: u32, count: usize) -> u32 {
    while bits.count_ones() as usize > count {
        bits ^= 1 << bits.ilog2();
    }
    bits
}
