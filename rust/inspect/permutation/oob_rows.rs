//! Sorts a tree's out-of-bag rows by leaf, so that the rows of every node are one range.
//!
//! ```text
//! find each row's leaf by interleaved traversal, and count the rows in each leaf
//! add the counts up the tree, and hand each node's range down to its children
//! place the rows by a counting sort
//! ```

use std::hint::select_unpredictable;

use super::Permutation;
use super::permuter::Permuter;
use crate::ensemble::walk;
use crate::forest::Sampling;
use crate::runtime::memory::GuardedVec;
use crate::runtime::simd::{Level, dispatch, scratch};
use crate::tree::{Node, Tree};

/// A split that out-of-bag rows reach: those at `start..middle` go left, and `middle..end` right.
#[derive(Clone, Copy, Default)]
pub struct ReachedSplit {
    pub node: Node,
    pub slot: u32,
    pub start: u32,
    pub middle: u32,
    pub end: u32,
}

/// An out-of-bag row.
#[derive(Clone, Copy)]
pub struct OobRow {
    /// The positions at which to read the row's own values, and those of its donor.
    pub cells: [u32; 2],
    /// The stamp, which is the group plus one, of the last group for which the row drew a donor.
    pub drawn: u32,
    /// The stamp of the last group whose permutation sent the row off its path.
    pub diverted: u32,
    /// The first output of y, or the class number.
    pub y: f64,
    /// The loss before any permutation.
    pub loss: f64,
}

impl Permuter {
    /// Sets `rows` to those of positive weight whose bit is `wanted`.
    pub(super) fn list_rows(&mut self, sampling: &Sampling, bits: &[u64], wanted: u64) {
        let mut count = 0;
        self.rows.guarded_resize(sampling.n_rows(), 0);
        for row in 0..sampling.n_rows() {
            self.rows[count] = row as u32;
            let listed = bits[row / 64] >> (row % 64) & 1 == wanted;
            count += usize::from(listed & (sampling.weight(row) > 0.0));
        }
        self.rows.truncate(count);
    }

    /// Sets `places` to the leaf of each of `rows`, and `counts` to the rows in each leaf.
    pub(super) fn find_leaves<const PLAIN: bool>(
        &mut self,
        task: &Permutation,
        tree: &Tree,
        level: Level,
        value: impl Fn(u32, usize) -> f64 + Copy,
    ) {
        let (leaves, slots) = (scratch(&mut self.places, task.matrix.n_rows()), task.model.slots());
        leaves.fill(0);
        if !tree.nodes[0].is_leaf() {
            let step = move |row: usize, at: usize| {
                let node = tree.nodes[at];
                tree.next::<PLAIN>(node, value(row as u32, slots[node.feature()] as usize))
            };
            tree.warm_up(self.rows.len());
            dispatch!(level, simd => walk(simd, &self.rows, leaves, step));
        }
        self.counts.clear();
        self.counts.guarded_resize(tree.nodes.len() + 1, 0);
        self.rows.iter().for_each(|&row| self.counts[leaves[row as usize] as usize] += 1);
    }

    /// Whether each leaf has as many rows as it held in training.
    pub(super) fn leaves_are_as_trained(&self, tree: &Tree) -> bool {
        let nodes = tree.nodes.iter().zip(&tree.stats).zip(&self.counts);
        nodes.fold(true, |all, ((node, stats), &rows)| {
            all & (!node.is_leaf() | ({ stats.rows } == rows))
        })
    }

    /// Orders `rows` by leaf and sets `oob_rows`. In `reached`, parents precede their children.
    pub(super) fn sort_into_nodes(&mut self, task: &Permutation, tree: &Tree) {
        let (counts, n_nodes) = (&mut self.counts[..], tree.nodes.len());
        for (at, node) in tree.nodes.iter().enumerate().rev() {
            let below = counts[node.left()] + counts[node.left() + 1];
            counts[at] = select_unpredictable(node.is_leaf(), counts[at], below);
        }
        // A leaf writes to spare entries, since a branch on `is_leaf` would be mispredicted half
        // the time.
        let (starts, mut n_reached) = (scratch(&mut self.starts, n_nodes + 2), 0);
        let reached = scratch(&mut self.reached, n_nodes / 2 + 1);
        starts[0] = 0;
        for (at, &node) in tree.nodes.iter().enumerate() {
            let (start, left) =
                (starts[at], select_unpredictable(node.is_leaf(), n_nodes, node.left()));
            let (middle, end) = (start + counts[node.left()], start + counts[at]);
            (starts[left], starts[left + 1]) = (start, middle);
            let slot = task.model.slot(node.feature()) as u32;
            reached[n_reached] = ReachedSplit { node, slot, start, middle, end };
            n_reached += usize::from(!node.is_leaf() & (start < end));
        }
        self.reached.truncate(n_reached);
        let sorted = scratch(&mut self.sorted, self.rows.len());
        for &row in &self.rows {
            let start = &mut starts[self.places[row as usize] as usize];
            (sorted[*start as usize], *start) = (row, *start + 1);
        }
        self.rows.copy_from_slice(sorted);
        self.oob_rows.clear();
        self.oob_rows.guarded_extend(self.rows.iter().map(|&row| {
            let leaf = tree.nodes[self.places[row as usize] as usize];
            let y = task.target.value(row as usize, 0);
            let loss = task.loss(tree, leaf, row, y, &mut self.prediction);
            OobRow { cells: [row; 2], drawn: 0, diverted: 0, y, loss }
        }));
    }
}
