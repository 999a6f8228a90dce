//! Finding a node's best split.
//!
//! The kernels differ only in how they reach the sums beside each cut: `cuts` takes one feature at
//! a time, `tiny` does so for nodes of one vector, and `blocks` takes thirty-two packed features.
//! `contest` draws the candidates and picks a kernel, and `search` decides the node. For boosted
//! trees `histograms` does all three, on the sums that `bins` makes for many features at once.

mod bins;
mod blocks;
mod column;
mod contest;
mod cuts;
mod draw;
mod histograms;
mod keys;
mod levels;
mod penalty;
mod planes;
mod round;
mod search;
mod sparse;
mod survey;
mod tiny;

pub use bins::{BINS, Bins};
pub use histograms::{BinSearcher, Histogram};
pub use keys::Keys;
pub use levels::LevelOrders;
pub use penalty::{Penalty, Used};
pub use search::{Candidates, Searcher, Split};
pub use survey::Surveyor;

use crate::data::{Group, Packed, Ranks, SparseKeys, Table};
use crate::simd::*;

/// Tables up to this many rows are always searched exactly.
pub const EXACT_TABLE_ROWS: usize = 255;
/// So are the nodes of a table with this few rows and cells, but for cuts between neighbouring keys
/// that share one of 256 bins. A coarse screen misses the tails, which hold much of its signal.
const SMALL_TABLE: [usize; 2] = [1023, 1 << 14];

/// The keys that one tree sees.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub ranks: &'a Ranks,
    pub packed: &'a Packed,
    pub sparse: Option<&'a SparseKeys>,
    /// `None` where `ranks` holds categories already in the tree's order.
    pub orders: Option<&'a LevelOrders<'a>>,
    /// Each feature's monotonic constraint; empty if there are none.
    pub directions: &'a [i8],
    pub exact: bool,
}

impl<'a> Source<'a> {
    pub fn new(table: &'a Table, orders: &'a LevelOrders<'a>, directions: &'a [i8]) -> Self {
        Self {
            ranks: &table.ranks,
            packed: &table.packed,
            sparse: table.sparse.as_ref(),
            orders: table.has_categories.then_some(orders),
            directions,
            exact: table.n_rows() <= EXACT_TABLE_ROWS
                || table.n_rows() <= SMALL_TABLE[0]
                    && table.n_rows() * table.n_columns() <= SMALL_TABLE[1],
        }
    }

    /// A dense feature's keys for a group of rows.
    #[inline(always)]
    pub fn keys<S: Simd, const N: usize>(
        &self,
        simd: S,
        feature: usize,
        group: Group<N>,
    ) -> i32x16<S> {
        let keys = self.ranks.column(feature).keys(simd, group);
        match self.order(feature) {
            Some(order) => gather(simd, order, keys.as_slice()),
            None => keys,
        }
    }

    /// What the keys of `ranks` must be mapped through, if anything.
    #[inline(always)]
    pub fn order(&self, feature: usize) -> Option<&'a [i32]> {
        self.orders?.of(feature)
    }

    #[inline(always)]
    pub fn direction(&self, feature: usize) -> i8 {
        self.directions.get(feature).copied().unwrap_or(0)
    }
}
