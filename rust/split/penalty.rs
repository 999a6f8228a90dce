//! The one gain penalty of regularized trees, and the used features, which are exempt from it.
//!
//! A feature *enters* the used set with its first split. One whose factor is always zero is
//! *barred*.

use crate::Result;
use crate::data::{BLOCK, Packed, Table};
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};
use crate::runtime::simd::*;

/// A feature outside the used set competes with `(per_feature + by_depth)` times its gain, the
/// factor being raised to the node's depth if `scale_by_depth` is set.
#[derive(Clone)]
pub struct Penalty {
    per_feature: Vec<f32>,
    /// From depth 1; the last value holds below.
    by_depth: Vec<f32>,
    scale_by_depth: bool,
    largest: f32,
    max_selected: usize,
}

impl Penalty {
    pub fn new(
        per_feature: &[f64],
        by_depth: &[f64],
        scale_by_depth: bool,
        max_selected: usize,
    ) -> Result<Self> {
        let largest = |values: &[f64]| values.iter().copied().fold(0.0, f64::max);
        ensure!(
            per_feature.iter().chain(by_depth).all(|&factor| factor >= 0.0)
                && largest(per_feature) + largest(by_depth) <= 1.0 + 1e-9,
            "gain factors must lie in [0, 1]"
        );
        let narrow = |values: &[f64]| values.iter().map(|&value| value as f32).guarded_collect();
        Ok(Self {
            per_feature: narrow(per_feature),
            by_depth: narrow(if by_depth.is_empty() { &[0.0] } else { by_depth }),
            scale_by_depth,
            largest: largest(per_feature) as f32,
            max_selected,
        })
    }

    /// The root has depth 1.
    #[inline(always)]
    pub(super) fn factors<S: Simd>(&self, simd: S, features: &[i32], depth: u32) -> f32x16<S> {
        self.at_depth(gather(simd, &self.per_feature, features), depth)
    }

    #[inline(always)]
    pub(super) fn factor<S: Simd>(&self, simd: S, feature: usize, depth: u32) -> f32 {
        self.at_depth(f32x16::splat(simd, self.per_feature[feature]), depth)[0]
    }

    /// No feature outside `used` has a larger factor than this.
    #[inline(always)]
    pub(super) fn largest_factor<S: Simd>(&self, simd: S, used: &UsedFeatures, depth: u32) -> f32 {
        let has_room = used.order.len() < self.max_selected;
        if has_room { self.at_depth(f32x16::splat(simd, self.largest), depth)[0] } else { 0.0 }
    }

    /// Whether no further feature can ever enter.
    pub fn is_closed(&self, used: &UsedFeatures) -> bool {
        let n_closed: u32 = used.closed.iter().map(|bits| bits.count_ones()).sum();
        used.order.len() >= self.max_selected || n_closed as usize == self.per_feature.len()
    }

    /// Adds the factor of the depth and, if asked, raises the sum to the depth by repeated
    /// squaring.
    #[inline(always)]
    fn at_depth<S: Simd>(&self, own: f32x16<S>, depth: u32) -> f32x16<S> {
        let mut base = (own + self.by_depth[self.by_depth.len().min(depth as usize) - 1]).min(1.0);
        if !self.scale_by_depth {
            return base;
        }
        let (mut power, mut exponent) = (f32x16::splat(own.simd, 1.0), depth);
        while exponent > 0 {
            if exponent & 1 == 1 {
                power *= base;
            }
            // Such factors admit nothing, and subnormal arithmetic is slow.
            base = base.simd_lt(1e-9).select(f32x16::splat(own.simd, 0.0), base * base);
            exponent >>= 1;
        }
        power
    }
}

/// The features that some split has used, which compete with their whole gain.
pub struct UsedFeatures {
    order: Vec<u32>,
    /// The unpacked ones, and a compact copy of the packed ones.
    pub(super) unpacked: Vec<i32>,
    pub(super) packed: Packed,
    /// Bit sets of the features that cannot enter, being used or barred: by feature, and by the
    /// lanes of the table's blocks.
    closed: Vec<u64>,
    pub(super) closed_lanes: Vec<u32>,
}

impl Clone for UsedFeatures {
    fn clone(&self) -> Self {
        Self {
            order: memory::copied(&self.order),
            unpacked: memory::copied(&self.unpacked),
            packed: self.packed.clone(),
            closed: memory::copied(&self.closed),
            closed_lanes: memory::copied(&self.closed_lanes),
        }
    }
}

impl UsedFeatures {
    pub fn new(table: &Table, penalty: &Penalty, initial: &[u32]) -> Result<Self> {
        let n_features = table.n_columns();
        ensure!(
            penalty.per_feature.len() == n_features,
            "there must be one gain factor for each feature"
        );
        let mut used = Self {
            order: Vec::new(),
            unpacked: Vec::new(),
            packed: Packed::growable(table.n_rows()),
            closed: memory::zeroed(n_features.div_ceil(64)),
            closed_lanes: memory::zeroed(table.packed.n_blocks()),
        };
        for &feature in initial {
            ensure!((feature as usize) < n_features, "there is no feature {feature} to select");
            ensure!(used.can_enter(feature as usize), "feature {feature} is selected twice");
            used.insert(table, feature as usize);
        }
        if penalty.by_depth.iter().all(|&factor| factor == 0.0) {
            let barred = (0..n_features).filter(|&feature| penalty.per_feature[feature] == 0.0);
            barred.for_each(|feature| used.close(table, feature));
        }
        Ok(used)
    }

    /// In order of entry.
    pub fn features(&self) -> &[u32] {
        &self.order
    }

    /// Whether the feature is neither used nor barred.
    #[inline(always)]
    pub fn can_enter(&self, feature: usize) -> bool {
        self.closed[feature / 64] >> (feature % 64) & 1 == 0
    }

    pub fn insert(&mut self, table: &Table, feature: usize) {
        self.order.guarded_push(feature as u32);
        self.close(table, feature);
        match table.packed_slot(feature) {
            Some(slot) => self.packed.push(&table.packed, slot),
            None => self.unpacked.guarded_push(feature as i32),
        }
    }

    fn close(&mut self, table: &Table, feature: usize) {
        self.closed[feature / 64] |= 1 << (feature % 64);
        if let Some(slot) = table.packed_slot(feature) {
            self.closed_lanes[slot / BLOCK] |= 1 << (slot % BLOCK);
        }
    }
}
