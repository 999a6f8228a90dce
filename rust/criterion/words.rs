//! A node's rows as pairs of integers.

use std::ops::Range;

use fearless_simd_macros::simd;

use super::Sums;
use crate::simd::*;

/// Two 32-bit terms that one 64-bit addition sums at once. The low one is never negative and no
/// sum overflows, so nothing carries between them.
pub type Word = i64;

const UNROLLED: usize = 4;

/// Words come in passes. A pass gives one word to each of a range of rows: there is one pass for
/// each output, over all rows, or one for each class, over its own rows.
#[derive(Default)]
pub struct Words {
    /// Has a vector of slack after the last pass.
    words: Aligned<Word>,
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

    /// Adds a pass and returns the room for its words, followed by a vector of zeros. Those must
    /// stay zero: they let loops run on to a multiple of their unrolling.
    #[inline(always)]
    pub fn add_pass(&mut self, rows: Range<usize>) -> &mut [Word] {
        let (first_word, len) = (self.used, rows.len());
        self.used += len.next_multiple_of(UNROLLED);
        self.passes.push(Pass { rows, first_word });
        let words = &mut self.words.scratch(self.used + LANES)[first_word..];
        words[len..][..LANES].fill(0);
        words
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
        let Pass { rows, first_word } = &self.passes[pass];
        let len = rows.len().next_multiple_of(UNROLLED);
        let keys = keys[rows.start..][..len].as_chunks::<UNROLLED>().0;
        let mut sums = Sums::zero(bounds.simd);
        for (keys, words) in keys.iter().zip(self.words[*first_word..].as_chunks::<UNROLLED>().0) {
            sums.add_below(bounds, keys, words);
        }
        sums
    }

    /// The same for at most `N` rows.
    #[inline(always)]
    pub fn sums_below_in_tiny<S: Simd, const N: usize>(
        &self,
        pass: usize,
        keys: &[i32; LANES],
        bounds: i32x16<S>,
    ) -> Sums<S> {
        let mut sums = Sums::zero(bounds.simd);
        if self.passes.len() == 1 {
            sums.add_below(bounds, &keys[..N], &self.words[..N]);
        } else {
            let (rows, words) = self.pass(pass);
            sums.add_below(bounds, &keys[rows], words);
        }
        sums
    }
}
