//! The kernel for sixteen small nodes abreast: it sorts each one's rows and tries every cut.
//!
//! The nodes meet the features in one random order, and each takes the first that vary in it. No
//! path through a tree has two of them, so a prediction has the same law as with separate draws.

use fearless_simd_macros::simd;

use super::contest::PERFECT;
use super::draw::Deck;
use super::network::{Lists, sort_lanes};
use super::tiny::MISSING_LAST;
use super::{Candidates, Source};
use crate::criterion::{NOT_ALLOWED, Samples, Sums, squared_error_gains};
use crate::data::MISSING;
use crate::rng::Rng;
use crate::simd::*;

/// A key above half a word sorts as a float does, once this makes it a normal number. Every CPU has
/// the least and the greatest of two floats, but few have those of 64-bit integers.
const NORMAL: i32 = 1 << 20;

#[derive(Default)]
pub struct AbreastSearcher {
    pub samples: Samples,
    deck: Deck,
    keys: Aligned<[i32; LANES]>,
    /// The keys with each half of the words.
    sorted: Aligned<Lists>,
    /// Each node's keys for its best feature, with missing values moved to their side.
    pub winning_keys: Aligned<[i32; LANES]>,
}

/// Each node's best cut. Rows with a key below the bound go left.
pub struct Cuts<S: Simd> {
    /// Negative where there is none.
    pub gains: f32x16<S>,
    pub features: i32x16<S>,
    pub bounds: i32x16<S>,
}

impl AbreastSearcher {
    /// Searches the `wanted` nodes of `self.samples`, which must have been quantized.
    #[simd]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        source: &Source,
        candidates: &Candidates,
        min_rows: usize,
        wanted: mask32x16<S>,
        rng: &mut Rng,
    ) -> Cuts<S> {
        let (zero, singles) = (i32x16::splat(simd, 0), candidates.singles);
        let gains = f32x16::splat(simd, NOT_ALLOWED / 2.0);
        let mut best = Cuts { gains, features: zero, bounds: zero };
        let unbeatable = self.samples.ceilings(simd) * (1.0 - PERFECT);
        let mut quota =
            wanted.select(zero + candidates.max_features.min(singles.len()) as i32, zero);
        let height = self.samples.height();
        self.winning_keys.scratch(height);
        self.deck.reset(singles.len());
        loop {
            let open = quota.simd_gt(0) & best.gains.simd_lt(unbeatable);
            if open.all_false() || self.deck.is_empty() {
                return best;
            }
            let feature = singles[self.deck.draw(rng)];
            if let Some(next) = self.deck.peek(rng) {
                source.ranks.prefetch(singles[next] as usize, self.samples.rows.as_slice());
            }
            let (low, high) = source.read_keys(
                simd,
                feature as usize,
                &self.samples.rows,
                self.keys.scratch(height),
            );
            let competing = open & low.simd_lt(high);
            quota = add_where(competing, quota, -1);
            if competing.any_true() {
                self.offer(simd, feature, min_rows, competing, &mut best);
            }
            let with_missing = competing & low.simd_eq(MISSING);
            if with_missing.any_true() {
                for keys in &mut self.keys[..height] {
                    let key = i32x16::load_array_ref(simd, keys);
                    key.simd_eq(MISSING).select(zero + MISSING_LAST, key).store_array(keys);
                }
                self.offer(simd, feature, min_rows, with_missing, &mut best);
            }
        }
    }

    #[simd]
    fn offer<S: Simd>(
        &mut self,
        simd: S,
        feature: i32,
        min_rows: usize,
        competing: mask32x16<S>,
        best: &mut Cuts<S>,
    ) {
        let (samples, sorted) = (&self.samples, self.sorted.scratch(2));
        let (keys, lens) = (&self.keys[..samples.height()], load(simd, &samples.lens, 0));
        let last = i32x16::splat(simd, MISSING_LAST + NORMAL);
        for (half, lists) in sorted[..2 - usize::from(samples.is_narrow)].iter_mut().enumerate() {
            for (((item, key), word), j) in lists.iter_mut().zip(keys).zip(&*samples.words).zip(0..)
            {
                let key = lens.simd_gt(j).select(load(simd, key, 0) + NORMAL, last + 1);
                let pairs = load(simd, &word[half], 0).interleave(key);
                store(pairs.0, bytemuck::cast_slice_mut(item), 0);
                store(pairs.1, bytemuck::cast_slice_mut(item), LANES);
            }
            sort_lanes(simd, lists, keys.len());
        }

        // Equal keys may come in another order in each half, but no cut falls between them.
        let totals = Sums::from_arrays(simd, &samples.word_totals);
        let (mut top, mut top_bounds) = (best.gains, best.bounds + NORMAL);
        let (mut sums, mut previous) = (Sums::zero(simd), last);
        let room = lens - min_rows as i32;
        for (n_left, (lows, highs)) in sorted[0][..keys.len()].iter().zip(&sorted[1]).enumerate() {
            let Sums { low, high: key } = Sums::from_words(simd, bytemuck::cast_ref(lows));
            if n_left >= min_rows {
                let left = if samples.is_narrow { Samples::widen(sums.low) } else { sums };
                let gains = squared_error_gains(left, totals);
                let better =
                    key.simd_gt(previous) & room.simd_ge(n_left as i32) & gains.simd_gt(top);
                (top, top_bounds) = (better.select(gains, top), better.select(key, top_bounds));
            }
            (sums.low, previous) = (sums.low + low, key);
            if !samples.is_narrow {
                sums.high += Sums::from_words(simd, bytemuck::cast_ref(highs)).low;
            }
        }

        let better = competing & top.simd_gt(best.gains);
        best.gains = better.select(top, best.gains);
        best.bounds = better.select(top_bounds - NORMAL, best.bounds);
        best.features = better.select(i32x16::splat(simd, feature), best.features);
        for (winning, key) in self.winning_keys.iter_mut().zip(keys) {
            better.select(load(simd, key, 0), load(simd, winning, 0)).store_array(winning);
        }
    }
}
