//! A compact copy of some nodes' rows.
//!
//! In a tall table, the rows of a small node lie a cache line or a page apart in every column. On a
//! copy, its whole subtree works within the cache. Many nodes are copied together, so that each
//! line of the table is fetched for several of them.

use std::ops::Range;

use fearless_simd_macros::simd;

use crate::data::{RankColumns, Table};
use crate::grow::Bag;
use crate::grow::context::TreeContext;
use crate::grow::frontier::OpenNode;
use crate::objective::{MAX_BATCHED_ROWS, NodeStats, Target};
use crate::runtime::memory::{GuardedVec, Room};
use crate::runtime::simd::*;
use crate::split::{NodeRanks, RankSource};

/// The most cells in a copied node. A table with no more than these fits the cache as it is.
const MAX_NODE_CELLS: usize = 1 << 17;
/// A copy is made once its nodes have this many cells.
const COPY_CELLS: usize = 1 << 20;
const MIN_ROWS: usize = 2 * MAX_BATCHED_ROWS;
/// A node is copied only if it has less than one row in this many.
const MIN_TABLE_TO_NODE: usize = 8;

#[derive(Default)]
pub struct RowCopy {
    /// The nodes, with their ranges in the copy.
    nodes: Vec<OpenNode>,
    /// The table's row for each row of the copy.
    table_rows: Vec<i32>,
    ranks: RankColumns,
    target: Target,
    bag: Bag,
    /// Scratch space for reading the table.
    all_rows: NodeStats,
    column: NodeRanks,
}

impl RowCopy {
    /// The numbers of rows for which a node is worth copying.
    pub fn worthwhile_sizes(table: &Table) -> Range<usize> {
        let (n_rows, n_columns) = (table.n_rows(), table.n_columns());
        if n_rows * n_columns <= MAX_NODE_CELLS {
            return 0..0;
        }
        MIN_ROWS..(n_rows / MIN_TABLE_TO_NODE).min(MAX_NODE_CELLS / n_columns)
    }

    pub fn nodes(&self) -> &[OpenNode] {
        &self.nodes
    }

    pub fn clear(&mut self) {
        self.nodes.clear();
        self.table_rows.clear();
    }

    /// Adds a node. `rows` is the tree's whole list.
    pub fn defer(&mut self, node: OpenNode, rows: &[i32]) {
        self.nodes.guarded_push(OpenNode { start: self.table_rows.len() as u32, ..node });
        self.table_rows.room_for(node.len as usize + LANES).extend(node.rows(rows));
    }

    pub fn is_full(&self, table: &Table) -> bool {
        self.table_rows.len() * table.n_columns() >= COPY_CELLS
    }

    /// Copies the ranks, targets and weights of the nodes' rows.
    #[simd]
    pub fn fill<S: Simd>(&mut self, simd: S, from: &TreeContext) {
        let (len, n_columns) = (self.table_rows.len(), from.plan.table.n_columns());
        self.table_rows.extend([0; LANES]);
        self.all_rows.set_rows(simd, &self.table_rows, len, from.bag.weights());
        self.ranks.reset(n_columns);
        for feature in 0..n_columns {
            self.column.load(simd, &from.source, &self.all_rows, feature);
            self.ranks.set(feature, self.column.as_slice(), self.column.largest());
        }
        let rows = self.all_rows.rows();
        self.target.select(from.target, rows);
        self.bag.whole = from.bag.whole;
        self.bag.weights.clear();
        self.bag.weights.guarded_extend(rows.iter().map(|&row| from.bag.weights[row as usize]));
        self.bag.draws.clear();
        if !from.bag.draws.is_empty() {
            self.bag.draws.guarded_extend(rows.iter().map(|&row| from.bag.draws[row as usize]));
        }
    }

    /// The context that the copy was filled from, with the copy in place of the table.
    pub fn context<'a>(&'a self, from: &TreeContext<'a>) -> TreeContext<'a> {
        TreeContext {
            source: RankSource { ranks: &self.ranks, orders: None, ..from.source },
            target: &self.target,
            bag: &self.bag,
            table_rows: Some(&self.table_rows),
            ..*from
        }
    }
}
