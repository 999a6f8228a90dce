//! A node's view of a sparse table, at a cost proportional to the stored cells and not to the rows.
//!
//! A large node filters a feature's column for its own rows. A small one first lists its rows'
//! cells by feature. Either way, all the zeros of a feature become one row with the sum of their
//! terms.

use fearless_simd_macros::simd;

use super::column::Column;
use crate::data::SparseRanks;
use crate::objective::{FixedPair, NodeStats};
use crate::runtime::memory::{GuardedVec, Room};
use crate::runtime::simd::*;

const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct SparseNode {
    /// Whether cells are found through `links`, not through `position_of_row`.
    by_row: bool,
    members: Vec<i32>,
    is_member: Vec<bool>,
    position_of_row: Vec<i32>,
    /// For each feature a list of its cells in the node, linked through `links`.
    heads: Vec<u32>,
    links: Vec<Link>,
    present: Vec<i32>,
    /// (position in the node, rank) of the cells of the feature being loaded.
    cells: Vec<[i32; 2]>,
}

#[derive(Clone, Copy, Default)]
struct Link {
    position: i32,
    rank: i32,
    next: u32,
}

impl SparseNode {
    /// Starts on a node. In a small one most features are all zero, and drawing until enough of
    /// them vary would visit nearly every column. Such a node indexes its own rows instead, and
    /// draws only from the features that are present; this then returns true.
    pub fn enter(&mut self, sparse: &SparseRanks, node: &NodeStats, n_candidates: usize) -> bool {
        let (columns, stored) = (sparse.n_columns() as f64, sparse.n_stored() as f64);
        let in_node = 1.0 + stored * node.len() as f64 / sparse.n_rows() as f64;
        let draws = columns.min(n_candidates as f64 * (1.0 + columns / in_node));
        self.by_row = 8.0 * in_node < draws * (60.0 + 2.0 * stored / columns);
        if self.by_row {
            self.index_rows(sparse, node);
        } else {
            let is_member = scratch(&mut self.is_member, sparse.n_rows());
            self.members.drain(..).for_each(|row| is_member[row as usize] = false);
            self.members.room_for(node.len()).extend(node.rows());
            let positions = scratch(&mut self.position_of_row, sparse.n_rows());
            for (at, &row) in self.members.iter().enumerate() {
                (is_member[row as usize], positions[row as usize]) = (true, at as i32);
            }
        }
        self.by_row
    }

    fn index_rows(&mut self, sparse: &SparseRanks, node: &NodeStats) {
        self.present.iter().for_each(|&feature| self.heads[feature as usize] = NONE);
        self.heads.guarded_resize(sparse.n_columns(), NONE);
        let n_cells: usize = node.rows().iter().map(|&row| sparse.row(row as usize).len()).sum();
        self.present.guarded_resize(n_cells.min(sparse.n_columns()) + 1, 0);
        let links = scratch(&mut self.links, n_cells);
        let (mut n_links, mut n_present) = (0, 0);
        for (position, &row) in node.rows().iter().enumerate().rev() {
            for &[feature, rank] in sparse.row(row as usize) {
                let next = std::mem::replace(&mut self.heads[feature as usize], n_links as u32);
                links[n_links] = Link { position: position as i32, rank, next };
                n_links += 1;
                self.present[n_present] = feature;
                n_present += usize::from(next == NONE);
            }
        }
        self.present.truncate(n_present);
    }

    /// Brings the start of each feature's cells into the cache.
    #[inline(always)]
    pub fn prefetch(&self, sparse: &SparseRanks, features: &[usize]) {
        let touch = |&feature: &usize| {
            if self.by_row {
                let first = self.links.get(self.heads[feature] as usize);
                return sparse.zero_rank(feature) ^ first.map_or(0, |link| link.rank);
            }
            let cells = sparse.column(feature);
            let row = |at: usize| {
                cells.get(at.min(cells.len().saturating_sub(1))).map_or(0, |cell| cell[0])
            };
            row(0) ^ row(8) ^ row(16)
        };
        std::hint::black_box(features.iter().map(touch).fold(0, |all, bits| all ^ bits));
    }

    /// The features with a stored cell in a node that indexed its rows.
    pub fn present(&self) -> &[i32] {
        &self.present
    }

    /// Fills `column` with a feature's stored cells, and in each channel one row for its zeros.
    #[simd]
    pub fn load<S: Simd>(
        &mut self,
        simd: S,
        sparse: &SparseRanks,
        node: &NodeStats,
        feature: usize,
        column: &mut Column,
    ) {
        let n_cells = self.find_cells(sparse, node, feature);
        let Column { ranks, own_channels } = column;
        if n_cells == 0 {
            (ranks.low, ranks.high) = (0, 0);
            return;
        }
        let has_zeros = n_cells < node.len();
        own_channels.clear();
        let mut len = 0;
        for channel in 0..node.channels.n_channels() {
            let (rows, terms) = node.channels.channel(channel);
            let mut cells = &self.cells[..n_cells];
            if rows.len() < node.len() {
                let first_at = |row: usize| cells.partition_point(|cell| (cell[0] as usize) < row);
                cells = &cells[first_at(rows.start)..first_at(rows.end)];
            }
            let added = cells.len() + usize::from(has_zeros);
            let new_terms = own_channels.add_channel(len..len + added);
            let new_ranks = &mut ranks.ranks.scratch(len + cells.len() + 1)[len..];
            let mut zeros: FixedPair = node.scorer.total(channel);
            for (index, &[position, rank]) in cells.iter().enumerate() {
                (new_ranks[index], new_terms[index]) =
                    (rank, terms[position as usize - rows.start]);
                zeros -= new_terms[index];
            }
            (new_ranks[cells.len()], new_terms[cells.len()]) = (sparse.zero_rank(feature), zeros);
            len += added;
        }
        ranks.finish(simd, len);
    }

    /// Fills the start of `self.cells`, in the order of the node's rows, and returns their number.
    #[inline(always)]
    fn find_cells(&mut self, sparse: &SparseRanks, node: &NodeStats, feature: usize) -> usize {
        let (cells, mut count) = (scratch(&mut self.cells, node.len() + 1), 0);
        if self.by_row {
            let mut next = self.heads[feature];
            while next != NONE {
                let link = self.links[next as usize];
                (cells[count], next) = ([link.position, link.rank], link.next);
                count += 1;
            }
            return count;
        }
        for &cell in sparse.column(feature) {
            cells[count] = cell;
            count += usize::from(self.is_member[cell[0] as usize]);
        }
        cells[..count].iter_mut().for_each(|cell| cell[0] = self.position_of_row[cell[0] as usize]);
        if node.channels.channel(0).0.len() < node.len() {
            cells[..count].sort_unstable();
        }
        count
    }
}

/// Writes the ranks of a column's stored cells at the positions of their rows among `rows`, which
/// is searched in increasing runs, such as one for each class.
pub fn scatter(rows: &[i32], stored: &[[i32; 2]], ranks: &mut [i32]) {
    let mut start = 0;
    for run in rows.chunk_by(|a, b| a < b) {
        if run.len() < stored.len() {
            for (rank, row) in ranks[start..].iter_mut().zip(run) {
                if let Ok(at) = stored.binary_search_by_key(row, |cell| cell[0]) {
                    *rank = stored[at][1];
                }
            }
        } else {
            for [row, rank] in stored {
                if let Ok(at) = run.binary_search(row) {
                    ranks[start + at] = *rank;
                }
            }
        }
        start += run.len();
    }
}
