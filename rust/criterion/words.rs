//! A node's rows as pairs of integers.

use std::ops::Range;

use fearless_simd_macros::simd;

use super::Sums;
use crate::simd::*;

/// Two 32-bit terms that one 64-bit addition sums at once. The low one is never negative and no
/// sum overflows, so nothing carries between them.
pub type Word = i64;

/// Words come in passes. A pass gives one word to each of a range of rows: there is one pass for
/// each output, over all rows, or one for each class, over its own rows.
#[derive(Default)]
pub struct Words {
    /// Has a vector of slack after the last pass.
    words: Vec<Word>,
    used: usize,
    passes: Vec<Pass>,
}

struct Pass {
    rows: Range<usize>,
    first_word: usize,
}

impl Words {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.passes.clear();
        self.used = 0;
    }

    /// Adds a pass and returns the room for its words, followed by a vector of slack.
    #[inline(always)]
    pub fn add_pass(&mut self, rows: Range<usize>) -> &mut [Word] {
        let first_word = self.used;
        self.used += rows.len();
        self.passes.push(Pass { rows, first_word });
        &mut scratch(&mut self.words, self.used + LANES)[first_word..]
    }

    #[inline(always)]
    pub fn n_passes(&self) -> usize {
        self.passes.len()
    }

    /// The rows of a pass and their words.
    #[inline(always)]
    pub fn pass(&self, pass: usize) -> (Range<usize>, &[Word]) {
        let Pass { rows, first_word } = &self.passes[pass];
        (rows.clone(), &self.words[*first_word..][..rows.len()])
    }

    /// The sum of a pass over the rows with a key below `bound`. `keys` has a vector of slack.
    #[simd]
    pub fn sum_below<S: Simd>(&self, simd: S, pass: usize, keys: &[i32], bound: i32) -> Word {
        let Pass { rows, first_word } = &self.passes[pass];
        let keys = keys[rows.start..][..padded(rows.len())].as_chunks::<LANES>().0;
        let words = self.words[*first_word..][..padded(rows.len())].as_chunks::<LANES>().0;
        let mut sum = i64x8::splat(simd, 0);
        for (chunk, (keys, words)) in keys.iter().zip(words).enumerate() {
            let inside = first_lanes(simd, rows.len() - chunk * LANES);
            let (low, high) = (i32x16::load_array_ref(simd, keys).simd_lt(bound) & inside).widen();
            sum = low.select(sum + i64x8::from_slice(simd, &words[..8]), sum);
            sum = high.select(sum + i64x8::from_slice(simd, &words[8..]), sum);
        }
        sum.reduce_sum()
    }

    /// For each lane's bound, the sum of a pass over the rows with a key below it.
    #[inline(always)]
    pub fn sums_below<S: Simd>(&self, pass: usize, keys: &[i32], bounds: i32x16<S>) -> Sums<S> {
        let (rows, words) = self.pass(pass);
        let mut sums = Sums::zero(bounds.simd);
        for (&key, word) in keys[rows].iter().zip(words) {
            sums.add_where(bounds.simd_gt(key), word);
        }
        sums
    }
}
