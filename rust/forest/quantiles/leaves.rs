//! The training rows in each leaf of a tree, and those of a large leaf in the order of their targets.

use std::ops::Range;
use std::sync::OnceLock;

use super::Quantiles;
use crate::runtime::memory::{self, GuardedCollect};

/// A leaf with fewer rows is never sorted.
pub const MIN_SORTED_ROWS: usize = 64;

/// The training rows of positive weight, grouped by their node in one tree.
pub struct Leaves {
    starts: Vec<u32>,
    members: Vec<u32>,
    /// The large leaves, by node. Each is sorted when a prediction first needs it.
    large: Vec<(usize, OnceLock<SortedRows>)>,
}

/// A distribution: rows in the order of their targets, with the running total of their weights.
#[derive(Default)]
pub struct SortedRows {
    pub rows: Vec<u32>,
    /// Empty if all weights are equal.
    pub totals: Vec<f64>,
}

/// A target as an integer that sorts in the same order.
#[inline(always)]
pub fn sort_key(target: f64) -> u64 {
    let bits = target.to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

impl Leaves {
    /// `counts` has each node's number of members.
    pub fn new(counts: &[u32], members: Vec<u32>) -> Self {
        let mut starts = memory::zeroed::<u32>(counts.len() + 1);
        counts.iter().enumerate().for_each(|(node, count)| starts[node + 1] = starts[node] + count);
        let large = (0..counts.len()).filter(|&node| counts[node] as usize >= MIN_SORTED_ROWS);
        Self { starts, members, large: large.map(|node| (node, OnceLock::new())).guarded_collect() }
    }

    /// A counting sort of `rows` by leaf. They are kept as counted from `first_row`.
    pub(super) fn grouped(
        n_nodes: usize,
        leaf_of: &[u32],
        rows: impl Iterator<Item = usize> + Clone,
        first_row: usize,
    ) -> Self {
        let mut counts = memory::zeroed::<u32>(n_nodes);
        rows.clone().for_each(|row| counts[leaf_of[row] as usize] += 1);
        let mut leaves = Self::new(&counts, memory::zeroed(rows.clone().count()));
        let mut free = memory::copied(&leaves.starts);
        for row in rows {
            let place = &mut free[leaf_of[row] as usize];
            leaves.members[*place as usize] = (first_row + row) as u32;
            *place += 1;
        }
        leaves
    }

    pub fn n_nodes(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn members(&self) -> &[u32] {
        &self.members
    }

    pub fn of(&self, node: usize) -> &[u32] {
        &self.members[self.span(node)]
    }

    pub(super) fn span(&self, node: usize) -> Range<usize> {
        self.starts[node] as usize..self.starts[node + 1] as usize
    }

    /// The leaf must have at least [`MIN_SORTED_ROWS`].
    pub(super) fn sorted(&self, node: usize, kept: &Quantiles) -> &SortedRows {
        let place = self.large.partition_point(|large| large.0 < node);
        self.large[place].1.get_or_init(|| SortedRows::new(self.of(node), kept))
    }
}

impl SortedRows {
    fn new(members: &[u32], kept: &Quantiles) -> Self {
        let keyed = members.iter().map(|&row| (sort_key(kept.values[row as usize]), row));
        let mut keyed = keyed.guarded_collect();
        keyed.sort_unstable_by_key(|&(key, _)| key);
        let weight = |row: u32| kept.weights[row as usize];
        let ties = || keyed.chunk_by(|a, b| a.0 == b.0);
        // One row can stand for all that are tied with it, at three times the bytes of a bare row.
        let are_equal = members.iter().all(|&row| weight(row) == weight(members[0]));
        if are_equal && 3 * ties().count() > members.len() {
            return Self {
                rows: keyed.iter().map(|&(_, row)| row).guarded_collect(),
                totals: vec![],
            };
        }
        let (n_ties, mut total) = (ties().count(), 0.0);
        let (mut rows, mut totals) = (memory::with_capacity(n_ties), memory::with_capacity(n_ties));
        for tie in ties() {
            total +=
                if are_equal { tie.len() as f64 } else { tie.iter().map(|at| weight(at.1)).sum() };
            rows.push(tie[0].1);
            totals.push(total);
        }
        Self { rows, totals }
    }

    /// The weight of the first `count` rows.
    #[inline(always)]
    pub fn weight_of_first(&self, count: usize) -> f64 {
        self.totals.get(count.wrapping_sub(1)).copied().unwrap_or(count as f64)
    }
}
