//! Turns a column's values into ranks that have the same order and the same ties.
//!
//! Ranks need not be consecutive. Whole numbers in a small range are ranked by counting, a short
//! column by comparing all pairs, and any other by a radix sort. The choice depends on the values
//! alone.

use fearless_simd_macros::simd;

use super::MISSING;
use crate::runtime::memory::{GuardedVec, Room};
use crate::runtime::simd::*;

/// Up to this length, comparing all pairs in vectors beats sorting.
const SHORT: usize = 128;
const MAX_DIGIT_BITS: u32 = 11;

/// The range of a column's present values; `low > high` if there are none.
#[derive(Clone, Copy)]
pub struct ValueRange {
    pub low: f64,
    pub high: f64,
    whole_numbers: bool,
}

impl ValueRange {
    /// `values` is padded with NaN to whole vectors.
    ///
    /// ```text
    /// for each 8 values, where every comparison with NaN is false:
    ///     low = min(low, value), high = max(high, value), in each lane
    ///     note whether floor(value) < value
    /// combine the lanes
    /// ```
    #[simd]
    pub fn of<S: Simd>(simd: S, values: &[f64]) -> Self {
        let mut low = f64x8::splat(simd, f64::INFINITY);
        let mut high = -low;
        let mut fractional = low.simd_lt(high);
        for chunk in values.as_chunks::<8>().0 {
            let value = f64x8::load_array_ref(simd, chunk);
            low = value.simd_lt(low).select(value, low);
            high = value.simd_gt(high).select(value, high);
            fractional |= value.floor().simd_lt(value);
        }
        Self {
            low: low.reduce_min(),
            high: high.reduce_max(),
            whole_numbers: fractional.all_false(),
        }
    }

    pub fn is_finite(&self) -> bool {
        self.low > f64::NEG_INFINITY && self.high < f64::INFINITY
    }
}

#[derive(Default)]
pub struct Ranker {
    entries: Vec<u64>,
    spare: Vec<u64>,
    counts: Vec<u32>,
}

impl Ranker {
    /// Fills `ranks` for the first `len` values and returns the largest rank, which is at most
    /// `len`. Both slices are padded to whole vectors, `values` with NaN.
    #[simd]
    pub fn rank<S: Simd>(
        &mut self,
        simd: S,
        values: &[f64],
        len: usize,
        range: ValueRange,
        ranks: &mut [i32],
    ) -> i32 {
        let span = range.high - range.low;
        if span < 0.0 {
            ranks.fill(MISSING);
            MISSING
        } else if range.whole_numbers && span < (4 * len) as f64 {
            self.by_counting(simd, values, range, ranks)
        } else if len <= SHORT {
            by_comparing_all(simd, values, len, ranks)
        } else {
            self.by_sorting(&values[..len], range, ranks)
        }
    }

    /// For whole numbers in a small range.
    ///
    /// ```text
    /// slot[row] = value - low + 1, or 0 if it is missing, 8 rows at a time
    /// mark each slot that some row has
    /// rank[row] = the number of marked slots from 1 to slot[row]
    /// ```
    #[simd]
    fn by_counting<S: Simd>(
        &mut self,
        simd: S,
        values: &[f64],
        range: ValueRange,
        ranks: &mut [i32],
    ) -> i32 {
        for (values, ranks) in values.as_chunks::<8>().0.iter().zip(ranks.as_chunks_mut::<8>().0) {
            let value = f64x8::load_array_ref(simd, values);
            let slot = value.is_nan().select(f64x8::splat(simd, 0.0), value - range.low + 1.0);
            *ranks = round_to_low_bits(slot).to_array().map(|bits| bits as i32);
        }
        let slots = scratch(&mut self.counts, (range.high - range.low) as usize + 2);
        slots.fill(0);
        ranks.iter().for_each(|&slot| slots[slot as usize] = 1);
        slots[0] = MISSING as u32;
        let mut largest = 0;
        for slot in slots.iter_mut() {
            largest += *slot;
            *slot = largest;
        }
        if largest as usize + 1 < slots.len() {
            ranks.iter_mut().for_each(|rank| *rank = slots[*rank as usize] as i32);
        }
        largest as i32
    }

    /// Sorts on a short integer prefix of each value, and compares values only within the few runs
    /// that share a prefix.
    ///
    /// ```text
    /// prefix[row] = the value scaled from [low, high] to an integer of 2 or 3 digits
    /// radix sort (prefix, row), lowest digit first
    /// sort each run of equal prefixes by value
    /// number the distinct values from 1
    /// ```
    fn by_sorting(&mut self, values: &[f64], range: ValueRange, ranks: &mut [i32]) -> i32 {
        // A prefix has enough bits that few values share one. More would need more counters.
        let wanted = values.len().ilog2() + 4;
        let digits = if wanted > 2 * MAX_DIGIT_BITS { 3 } else { 2 };
        let digit_bits = wanted.div_ceil(digits).min(MAX_DIGIT_BITS);
        let prefix_max = (1u64 << (digits * digit_bits).min(32)) as f64 - 1.0;
        // Halving keeps the span finite.
        let origin = range.low / 2.0;
        let scale = (prefix_max / (range.high / 2.0 - origin)).min(f64::MAX);
        self.entries.clear();
        self.entries.room_for(values.len());
        for (row, &value) in values.iter().enumerate() {
            if value.is_nan() {
                ranks[row] = MISSING;
            } else {
                let prefix = ((value / 2.0 - origin) * scale).min(prefix_max) as u32;
                self.entries.push(u64::from(prefix) << 32 | row as u64);
            }
        }
        (0..digits).for_each(|digit| self.radix_pass(32 + digit * digit_bits, digit_bits));

        let row = |entry: u64| entry as u32 as usize;
        let mut rank = MISSING;
        for run in self.entries.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            rank += 1;
            ranks[row(run[0])] = rank;
            if run.len() > 1 {
                run.sort_unstable_by(|&a, &b| values[row(a)].total_cmp(&values[row(b)]));
                ranks[row(run[0])] = rank;
                for pair in run.windows(2) {
                    rank += i32::from(values[row(pair[0])] != values[row(pair[1])]);
                    ranks[row(pair[1])] = rank;
                }
            }
        }
        rank
    }

    /// A stable counting sort of the entries on one digit.
    fn radix_pass(&mut self, shift: u32, bits: u32) {
        let starts = scratch(&mut self.counts, 1 << bits);
        starts.fill(0);
        let digit = |entry: u64| (entry >> shift) as usize & ((1 << bits) - 1);
        self.entries.iter().for_each(|&entry| starts[digit(entry)] += 1);
        let mut total = 0;
        starts.iter_mut().for_each(|start| (*start, total) = (total, total + *start));
        self.spare.guarded_resize(self.entries.len(), 0);
        for &entry in &self.entries {
            self.spare[starts[digit(entry)] as usize] = entry;
            starts[digit(entry)] += 1;
        }
        std::mem::swap(&mut self.entries, &mut self.spare);
    }
}

/// For short columns. Ties leave gaps in the ranks.
///
/// ```text
/// for each 16 rows, one to a lane:
///     rank = 1
///     for each value of the column: rank += (the lane's value > that value)
///     rank = MISSING where the lane's value is NaN
/// ```
#[simd]
fn by_comparing_all<S: Simd>(simd: S, values: &[f64], len: usize, ranks: &mut [i32]) -> i32 {
    for (own, ranks) in values.as_chunks::<LANES>().0.iter().zip(ranks.as_chunks_mut::<LANES>().0) {
        let own = [f64x8::from_slice(simd, &own[..8]), f64x8::from_slice(simd, &own[8..])];
        let mut smaller = [i64x8::splat(simd, 1); 2];
        for &other in &values[..len] {
            for half in 0..2 {
                smaller[half] = own[half].simd_gt(other).select(smaller[half] + 1, smaller[half]);
            }
        }
        let missing = own[0].is_nan().narrow(own[1].is_nan());
        missing
            .select(i32x16::splat(simd, MISSING), smaller[0].narrow(smaller[1]))
            .store_array(ranks);
    }
    len as i32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::rng::{Purpose, Rng};

    #[test]
    fn ranks_compare_as_the_values_do() {
        let mut rng = Rng::new(0, Purpose::Sample, 0);
        let shapes: [fn(f64) -> f64; 7] = [
            |u| u,
            |u| (u * 9.0).floor() * 3.0 - 12.0,
            |u| (u * 50.0).floor() / 7.0,
            |u| if u < 0.01 { 1e300 } else { u * 1e-300 },
            |u| (u - 0.5) * 2.0 * f64::MAX,
            |u| 1.0 + (u * 5.0).floor() * f64::EPSILON,
            |u| [0.0, -0.0, 5e-324][(u * 3.0) as usize],
        ];
        for (len, shape) in [1, 17, 128, 200, 700].into_iter().flat_map(|n| shapes.map(|s| (n, s)))
        {
            let mut values: Vec<f64> = (0..len)
                .map(|_| if rng.below(10) == 0 { f64::NAN } else { shape(rng.unit()) })
                .collect();
            values.resize(padded(len), f64::NAN);
            let mut ranks = vec![-1; values.len()];
            let largest = dispatch!(Level::new(), simd => {
                let range = ValueRange::of(simd, &values);
                Ranker::default().rank(simd, &values, len, range, &mut ranks)
            });
            for i in 0..len {
                assert_eq!(ranks[i] == MISSING, values[i].is_nan());
                assert!(ranks[i] <= largest && largest as usize <= len);
                for j in 0..len {
                    if let Some(order) = values[i].partial_cmp(&values[j]) {
                        assert_eq!(ranks[i].cmp(&ranks[j]), order);
                    }
                }
            }
        }
    }
}
