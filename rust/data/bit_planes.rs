//! A column of at most three distinct values, such as a genotype, as two bits for each row.
//!
//! The bit planes (a, b) code the ranks 1, 2 and 3 as (0, 0), (1, 0) and (1, 1), and a missing
//! value as (0, 1). Without missing values, each plane therefore marks the rows on the right of one
//! of the two possible cuts.

use super::Calls;
use super::ranking::ValueRange;
use crate::runtime::memory;
use crate::runtime::simd::*;
use fearless_simd_macros::simd;

/// One column's planes, 64 rows to a word.
pub struct BitPlanes {
    pub(super) words: Vec<[u64; 2]>,
    pub(super) has_missing: bool,
}

pub(super) const RANK_OF_BITS: [i32; 4] = [1, 2, super::MISSING, 3];

impl BitPlanes {
    /// `None` if there are more than three distinct values. `values` is padded with NaN.
    ///
    /// ```text
    /// middle = the first value strictly between the lowest and the highest
    /// for each 64 rows, compared 8 at a time:
    ///     give up if a value is none of lowest, middle and highest
    ///     a = value > lowest
    ///     b = (a and value == highest) or value is missing
    /// ```
    #[simd]
    pub(super) fn of<S: Simd>(
        simd: S,
        values: &[f64],
        len: usize,
        range: ValueRange,
    ) -> Option<Self> {
        let middle = values.iter().find(|&&value| range.low < value && value < range.high);
        let middle = middle.copied().unwrap_or(range.low);
        let mut words = memory::with_capacity(len.div_ceil(64));
        let mut n_missing = 0;
        for values in values.chunks(64) {
            let (mut above, mut highest, mut missing, mut between) = (0, 0, 0, 0);
            for (byte, values) in values.as_chunks::<8>().0.iter().enumerate() {
                let value = f64x8::load_array_ref(simd, values);
                above |= value.simd_gt(range.low).to_bitmask() << (8 * byte);
                highest |= value.simd_eq(range.high).to_bitmask() << (8 * byte);
                between |= value.simd_eq(middle).to_bitmask() << (8 * byte);
                missing |= value.is_nan().to_bitmask() << (8 * byte);
            }
            if above & !highest & !between != 0 {
                return None;
            }
            n_missing += missing.count_ones() as usize;
            words.push([above, above & highest | missing]);
        }
        Some(Self { words, has_missing: n_missing > values.len() - len })
    }

    /// What [`BitPlanes::of`] gives for a column of calls, without decoding them to floats.
    pub(super) fn of_calls(calls: &Calls, column: usize) -> Self {
        let mut words = memory::with_capacity(calls.shape()[0].div_ceil(64));
        let (mut seen, mut n_present) = ([0; 3], 0);
        for [none, one, both] in calls.masks(column) {
            let present = none | one | both;
            seen = [seen[0] | none, seen[1] | one, seen[2] | both];
            n_present += present.count_ones() as usize;
            words.push([one | both, both | !present]);
        }
        // The lowest value present has rank 1, and the highest, if it is another, has rank 3.
        match seen.map(|rows| rows != 0) {
            [true, true, false] => words.iter_mut().for_each(|[a, b]| *b |= *a),
            [false, true, _] => words.iter_mut().for_each(|[a, b]| *a &= *b),
            [false, false, true] => words.iter_mut().for_each(|[a, b]| (*a, *b) = (0, *b & !*a)),
            _ => {}
        }
        Self { words, has_missing: n_present < calls.shape()[0] }
    }

    pub(super) fn rank(&self, row: usize) -> i32 {
        let [a, b] = self.words[row / 64].map(|word| (word >> (row % 64)) as usize & 1);
        RANK_OF_BITS[a | b << 1]
    }
}
