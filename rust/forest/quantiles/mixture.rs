//! The distribution of one row's target, mixed from its leaves, and the search for a quantile in it.
//!
//! The small leaves are merged into one sorted list. Each large leaf is a sorted list already, and
//! is only bisected, so that the cost of a row is logarithmic in its size.
//!
//! ```text
//! each list has a window of rows that may still be the quantile
//! while a window is open:
//!     pivot = the middle target of the widest window
//!     if the share of all targets up to the pivot reaches the level:
//!         the pivot is the quantile so far, and the windows keep the targets below it
//!     else: the windows keep the targets above it
//! ```

use std::ops::Range;

use super::Quantiles;
use super::leaves::{MIN_SORTED_ROWS, SortedRows, sort_key};
use crate::Result;
use crate::runtime::memory::{self, GuardedVec};
use crate::runtime::parallel::Job;
use crate::runtime::simd::scratch;

/// Keeps rounding from moving a quantile that lies exactly on a step of the distribution.
const SLACK: f64 = 1e-12;
/// Bisecting a leaf for one level costs about as much as merging this many of its rows.
const ROWS_PER_SEARCH: usize = 32;

/// One thread's scratch space.
#[derive(Default)]
pub struct Mixture<'a> {
    /// For each tree, where its leaf's members are listed. Empty for a large leaf.
    spans: Vec<Range<usize>>,
    /// Each training row's share; all zero between predictions.
    shares: Vec<f64>,
    /// The rows with a share. Each has the sort key of its target in the high 64 bits.
    present: Vec<u128>,
    /// The small leaves together, in which each has a total weight of one.
    merged: SortedRows,
    /// The large leaves, each with the factor that gives it a total weight of one.
    large: Vec<(&'a SortedRows, f64)>,
    /// For each list, its window and the number of its rows up to the pivot.
    windows: Vec<(Range<usize>, usize)>,
}

impl<'a> Mixture<'a> {
    /// Becomes the distribution of a row with these leaves.
    pub fn gather(
        &mut self,
        kept: &'a Quantiles,
        leaf_in_tree: &[u32],
        n_levels: usize,
        job: &Job,
    ) -> Result<()> {
        let trees = kept.trees.iter().zip(leaf_in_tree);
        self.spans.clear();
        self.spans.guarded_extend(trees.clone().map(|(leaves, &leaf)| leaves.span(leaf as usize)));
        // Touching every leaf first lets the cache misses of all trees overlap.
        let firsts =
            kept.trees.iter().zip(&self.spans).map(|(own, span)| own.members()[span.start]);
        std::hint::black_box(firsts.max());
        self.large.clear();
        let min_large = MIN_SORTED_ROWS.max(ROWS_PER_SEARCH * n_levels);
        for ((leaves, &leaf), span) in trees.zip(&mut self.spans) {
            if span.len() >= min_large {
                job.check()?;
                let sorted = leaves.sorted(leaf as usize, kept);
                self.large
                    .guarded_push((sorted, sorted.weight_of_first(sorted.rows.len()).recip()));
                *span = 0..0;
            }
        }
        self.merge_small_leaves(kept);
        Ok(())
    }

    fn merge_small_leaves(&mut self, kept: &Quantiles) {
        let n_rows = kept.values.len();
        if self.shares.is_empty() {
            self.shares = memory::zeroed(n_rows);
        }
        let most = self.spans.iter().map(Range::len).sum::<usize>().min(n_rows);
        let (present, mut count) = (scratch(&mut self.present, most + 1), 0);
        let weight = |&row: &u32| kept.weights[row as usize];
        for (leaves, span) in kept.trees.iter().zip(&self.spans) {
            let members = &leaves.members()[span.clone()];
            let scale = members.iter().map(weight).sum::<f64>().recip();
            for &row in members {
                let share = &mut self.shares[row as usize];
                present[count] = row.into();
                count += usize::from(*share == 0.0);
                *share += (weight(&row) * scale).max(f64::MIN_POSITIVE);
            }
        }
        let present = &mut present[..count];
        for row in &mut *present {
            *row |= u128::from(sort_key(kept.values[*row as usize])) << 64;
        }
        present.sort_unstable();
        let (SortedRows { rows, totals }, mut total) = (&mut self.merged, 0.0);
        rows.clear();
        rows.guarded_extend(present.iter().map(|&row| row as u32));
        totals.clear();
        totals.guarded_extend(rows.iter().map(|&row| {
            total += std::mem::take(&mut self.shares[row as usize]);
            total
        }));
    }

    /// The quantile at a level.
    pub fn at(&mut self, kept: &Quantiles, level: f64) -> f64 {
        let SortedRows { rows, totals } = &self.merged;
        let total = self.merged.weight_of_first(rows.len()) + self.large.len() as f64;
        let wanted = (level - SLACK) * total;
        let row = if self.large.is_empty() {
            rows[totals[..rows.len() - 1].partition_point(|&total| total < wanted)]
        } else {
            self.search(&kept.values, wanted)
        };
        kept.values[row as usize]
    }

    /// A row with the least target up to which the weight reaches `wanted`, or else with the largest.
    fn search(&mut self, targets: &[f64], wanted: f64) -> u32 {
        let lists = || self.large.iter().copied().chain([(&self.merged, 1.0)]);
        let key = |row: u32| sort_key(targets[row as usize]);
        self.windows.clear();
        self.windows.guarded_extend(lists().map(|(list, _)| (0..list.rows.len(), 0)));
        let (mut found, mut pivot) = (None, 0);
        while let Some(((list, _), (widest, _))) =
            lists().zip(&self.windows).max_by_key(|(_, (window, _))| window.len())
            && !widest.is_empty()
        {
            pivot = list.rows[widest.start.midpoint(widest.end)];
            let (bound, mut weight) = (key(pivot), 0.0);
            for ((list, scale), (window, count)) in lists().zip(&mut self.windows) {
                let rows = &list.rows[window.clone()];
                *count = window.start + rows.partition_point(|&row| key(row) <= bound);
                weight += list.weight_of_first(*count) * scale;
            }
            if weight < wanted {
                self.windows.iter_mut().for_each(|(window, count)| window.start = *count);
                continue;
            }
            found = Some(pivot);
            for ((list, _), (window, count)) in lists().zip(&mut self.windows) {
                let rows = &list.rows[window.start..*count];
                window.end = if rows.last().is_some_and(|&row| key(row) == bound) {
                    window.start + rows.partition_point(|&row| key(row) < bound)
                } else {
                    *count
                };
            }
        }
        found.unwrap_or(pivot)
    }
}
