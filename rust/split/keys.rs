//! One feature's keys for the rows of a node.

use fearless_simd_macros::simd;

use super::Source;
use crate::criterion::Sample;
use crate::data::MISSING;
use crate::simd::*;

#[derive(Default)]
pub struct Keys {
    /// Padded to whole vectors with copies of the first key, and followed by a vector of slack.
    pub(super) keys: Aligned<i32>,
    pub(super) len: usize,
    pub(super) low: i32,
    pub(super) high: i32,
    /// The key that missing values currently have, if there are any. Moving it below or above all
    /// others sends them to either side without any kernel knowing of them.
    pub(super) missing: Option<i32>,
}

impl Keys {
    #[inline(always)]
    pub fn chunks(&self) -> &[[i32; LANES]] {
        self.keys[..padded(self.len)].as_chunks().0
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[i32] {
        &self.keys[..self.len]
    }

    #[inline(always)]
    pub fn largest(&self) -> i32 {
        self.high
    }

    #[inline(always)]
    pub(super) fn varies(&self) -> bool {
        self.low < self.high
    }

    /// One key for each of the sample's rows.
    #[simd]
    pub fn load<S: Simd>(&mut self, simd: S, source: &Source, sample: &Sample, feature: usize) {
        let keys = self.keys.scratch(padded(sample.len()) + LANES);
        self.len = sample.len();
        if let Some(sparse) = source.sparse {
            keys.fill(sparse.zero_key(feature));
            super::sparse::scatter(sample.rows(), sparse.column(feature), keys);
            return self.seal(simd, sample.len());
        }
        if let Some(slot) = source.ranks.packed_slot(feature) {
            for (key, &row) in keys.iter_mut().zip(sample.rows()) {
                *key = source.packed.key(slot, row as usize);
            }
            return self.seal(simd, sample.len());
        }
        let (low, high) =
            source.read_keys(simd, feature, sample.row_list(), keys.as_chunks_mut().0);
        self.set_range(low, high);
    }

    /// Takes the keys of a tiny node whose cut is known, so their range is not needed.
    #[inline(always)]
    pub(super) fn set_for_partition<S: Simd>(&mut self, keys: i32x16<S>, len: usize) {
        let inside = first_lanes(keys.simd, len);
        store(inside.select(keys, i32x16::splat(keys.simd, keys[0])), self.keys.scratch(LANES), 0);
        self.len = len;
        self.missing = keys.simd_eq(MISSING).any_true().then_some(MISSING);
    }

    /// Completes keys that were written one by one.
    #[inline(always)]
    pub(super) fn seal<S: Simd>(&mut self, simd: S, len: usize) {
        let keys = self.keys.scratch(padded(len) + LANES);
        let first = i32x16::splat(simd, keys[0]);
        let (mut low, mut high) = (first, first);
        for at in (0..len).step_by(LANES) {
            let key = first_lanes(simd, len - at).select(load(simd, keys, at), first);
            store(key, keys, at);
            (low, high) = (low.min(key), high.max(key));
        }
        self.len = len;
        self.set_range(low, high);
    }

    #[inline(always)]
    fn set_range<S: Simd>(&mut self, low: i32x16<S>, high: i32x16<S>) {
        (self.low, self.high) = (low.reduce_min(), high.reduce_max());
        self.missing = (self.low == MISSING).then_some(MISSING);
    }

    /// The lowest key of a present value, while missing ones still have their own key.
    #[simd]
    pub(super) fn lowest_present<S: Simd>(&self, simd: S) -> i32 {
        let mut low = i32x16::splat(simd, self.high);
        for keys in self.chunks() {
            let key = i32x16::load_array_ref(simd, keys);
            low = low.min(key.simd_eq(MISSING).select(low, key));
        }
        low.reduce_min()
    }

    /// Gives missing values another key. The caller updates the range.
    #[simd]
    pub(super) fn move_missing<S: Simd>(&mut self, simd: S, to: Option<i32>) {
        if let (Some(from), Some(to)) = (self.missing, to)
            && from != to
        {
            for keys in self.keys[..padded(self.len)].as_chunks_mut::<LANES>().0 {
                let key = i32x16::load_array_ref(simd, keys);
                key.simd_eq(from).select(i32x16::splat(simd, to), key).store_array(keys);
            }
            self.missing = Some(to);
        }
    }
}
