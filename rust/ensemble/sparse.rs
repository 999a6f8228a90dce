//! Sparse traversal: the leaves of sparse rows, found by visiting their stored cells alone.
//!
//! A node's *zero leaf* is the leaf that a row of zeros reaches from it. Most of a sparse row's
//! path is that of the zeros, so only the stored cells can change its leaf.
//!
//! ```text
//! leaf[row] = the zero leaf of the root, for all rows
//! for each split, parents first:
//!     for each stored cell of its feature:
//!         if leaf[row] is the split's zero leaf, the row passes this split, so
//!             leaf[row] = the zero leaf of the child that the cell goes to
//! ```

use std::hint::select_unpredictable;
use std::ops::Range;

use super::Ensemble;
use crate::Result;
use crate::data::{Compressed, Matrix};
use crate::runtime::memory;
use crate::runtime::simd::scratch;
use crate::tree::Tree;

pub const TILE_ROWS: usize = 8192;
/// With fewer rows, even estimating which traversal is faster would cost more than it saves.
const MIN_ROWS: usize = 64;
const TREES_SAMPLED: usize = 4;
/// The costs of visiting a split and of one step of a dense traversal, in visits to a stored cell.
const SPLIT_COST: f64 = 12.0;
const STEP_COST: f64 = 4.0;

/// The stored cells of some rows, by slot.
#[derive(Default)]
pub struct SparseTraversal {
    starts: Vec<usize>,
    rows: Vec<u32>,
    values: Vec<f64>,
    zero_leaves: Vec<u32>,
}

impl SparseTraversal {
    /// Estimates from the first trees and rows whether this beats a dense traversal.
    pub fn is_faster(model: &Ensemble, matrix: &Matrix) -> bool {
        let n_rows = matrix.n_rows().min(TILE_ROWS);
        let Some(lines) = matrix.compressed().filter(|_| n_rows >= MIN_ROWS) else { return false };
        let mut counts = memory::zeroed::<f64>(model.used_features().len());
        model.for_each_stored(lines, 0..n_rows, |_, slot, _| counts[slot] += 1.0);
        let (mut by_cells, mut by_walking) = (0.0, 0.0);
        for tree in model.trees().iter().take(TREES_SAMPLED) {
            for (at, node) in tree.splits() {
                by_cells += SPLIT_COST + counts[model.slot(node.feature())];
                by_walking += f64::from(tree.stats[at].rows) / f64::from(tree.stats[0].rows);
            }
        }
        by_cells < by_walking * STEP_COST * n_rows as f64
    }

    /// Sorts the stored cells of the rows by slot, with a counting sort.
    pub fn load(&mut self, model: &Ensemble, lines: &Compressed, rows: Range<usize>) -> Result<()> {
        // Counts go to `slot + 2`, so after summing, `slot + 1` is the slot's write position. Once
        // all cells are written, that position has become the start of the next slot.
        let starts = scratch(&mut self.starts, model.used_features().len() + 2);
        starts.fill(0);
        model.for_each_stored(lines, rows.clone(), |_, slot, _| starts[slot + 2] += 1);
        (1..starts.len()).for_each(|slot| starts[slot] += starts[slot - 1]);
        let count = starts[starts.len() - 1];
        let (own_rows, values) = (scratch(&mut self.rows, count), scratch(&mut self.values, count));
        model.for_each_stored(lines, rows, |row, slot, value| {
            let at = &mut starts[slot + 1];
            (own_rows[*at], values[*at], *at) = (row as u32, value, *at + 1);
        });
        model.check_finite(values, |at| starts.partition_point(|&start| start <= at) - 1)
    }

    /// Sets the leaf of each row.
    pub fn find(&mut self, model: &Ensemble, tree: &Tree, leaves: &mut [u32]) {
        let zero_leaves = scratch(&mut self.zero_leaves, tree.nodes.len());
        for (at, &node) in tree.nodes.iter().enumerate().rev() {
            let below = zero_leaves.get(tree.next::<false>(node, 0.0)).copied().unwrap_or(0);
            zero_leaves[at] = select_unpredictable(node.is_leaf(), at as u32, below);
        }
        leaves.fill(zero_leaves[0]);
        for (at, node) in tree.splits() {
            let slot = model.slot(node.feature());
            let (cells, here) = (self.starts[slot]..self.starts[slot + 1], zero_leaves[at]);
            for (&row, &value) in self.rows[cells.clone()].iter().zip(&self.values[cells]) {
                if leaves[row as usize] == here {
                    leaves[row as usize] = zero_leaves[tree.next::<false>(node, value)];
                }
            }
        }
    }
}
