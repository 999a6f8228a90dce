//! A node's view of a sparse table, at a cost that follows the stored cells and not the rows.

use fearless_simd_macros::simd;

use super::column::Column;
use crate::criterion::{Sample, Word};
use crate::data::SparseKeys;
use crate::simd::*;

const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct SparseNode {
    /// Whether cells are found through `links`, not through `position_of_row`.
    by_row: bool,
    /// Stale for rows outside the node, which a look at the node's own rows reveals.
    position_of_row: Vec<i32>,
    /// For each feature a list of its cells in the node, linked through `links`.
    heads: Vec<u32>,
    links: Vec<Link>,
    present: Vec<i32>,
    /// (position in the node, key) of the cells of the feature being loaded.
    cells: Vec<(i32, i32)>,
}

#[derive(Clone, Copy, Default)]
struct Link {
    position: i32,
    key: i32,
    next: u32,
}

impl SparseNode {
    /// In a small node most features are all zero, and drawing until enough of them vary would
    /// visit nearly every column. Such a node indexes its own rows instead, and this returns true.
    pub fn enter(&mut self, sparse: &SparseKeys, sample: &Sample, n_candidates: usize) -> bool {
        let (columns, stored) = (sparse.n_columns() as f64, sparse.n_stored() as f64);
        let in_node = 1.0 + stored * sample.len() as f64 / sparse.n_rows() as f64;
        let draws = columns.min(n_candidates as f64 * (1.0 + columns / in_node));
        self.by_row = 5.0 * in_node < draws * (30.0 + stored / columns);
        if self.by_row {
            self.index_rows(sparse, sample);
        } else {
            let positions = scratch(&mut self.position_of_row, sparse.n_rows());
            sample
                .rows()
                .iter()
                .enumerate()
                .for_each(|(at, &row)| positions[row as usize] = at as i32);
        }
        self.by_row
    }

    fn index_rows(&mut self, sparse: &SparseKeys, sample: &Sample) {
        self.present.iter().for_each(|&feature| self.heads[feature as usize] = NONE);
        self.heads.resize(sparse.n_columns(), NONE);
        let n_cells: usize = sample.rows().iter().map(|&row| sparse.row(row as usize).len()).sum();
        self.present.resize(n_cells.min(sparse.n_columns()) + 1, 0);
        let links = scratch(&mut self.links, n_cells);
        let (mut n_links, mut n_present) = (0, 0);
        for (position, &row) in sample.rows().iter().enumerate().rev() {
            for &[feature, key] in sparse.row(row as usize) {
                let next = std::mem::replace(&mut self.heads[feature as usize], n_links as u32);
                links[n_links] = Link { position: position as i32, key, next };
                n_links += 1;
                self.present[n_present] = feature;
                n_present += usize::from(next == NONE);
            }
        }
        self.present.truncate(n_present);
    }

    /// The features with a stored cell in a node that indexed its rows.
    pub fn present(&self) -> &[i32] {
        &self.present
    }

    #[simd]
    pub fn load<S: Simd>(
        &mut self,
        simd: S,
        sparse: &SparseKeys,
        sample: &Sample,
        feature: usize,
        column: &mut Column,
    ) {
        self.find_cells(sparse, sample, feature);
        let Column { keys, own_words } = column;
        if self.cells.is_empty() {
            (keys.low, keys.high) = (0, 0);
            return;
        }
        let has_zeros = self.cells.len() < sample.len();
        own_words.clear();
        let mut len = 0;
        for pass in 0..sample.words.n_passes() {
            let (rows, words) = sample.words.pass(pass);
            let mut cells = &self.cells[..];
            if rows.len() < sample.len() {
                let first_at = |row: usize| cells.partition_point(|cell| (cell.0 as usize) < row);
                cells = &cells[first_at(rows.start)..first_at(rows.end)];
            }
            let added = cells.len() + usize::from(has_zeros);
            let new_words = own_words.add_pass(len..len + added);
            let new_keys = &mut scratch(&mut keys.keys, len + cells.len() + 1)[len..];
            let mut zeros: Word = sample.scorer.total(pass);
            for (index, &(position, key)) in cells.iter().enumerate() {
                (new_keys[index], new_words[index]) = (key, words[position as usize - rows.start]);
                zeros -= new_words[index];
            }
            (new_keys[cells.len()], new_words[cells.len()]) = (sparse.zero_key(feature), zeros);
            len += added;
        }
        keys.seal(simd, len);
    }

    #[inline(always)]
    fn find_cells(&mut self, sparse: &SparseKeys, sample: &Sample, feature: usize) {
        self.cells.clear();
        if self.by_row {
            let mut next = self.heads[feature];
            while next != NONE {
                let link = self.links[next as usize];
                self.cells.push((link.position, link.key));
                next = link.next;
            }
            return;
        }
        let (rows, keys) = sparse.column(feature);
        self.cells.resize(rows.len(), (0, 0));
        let (own_rows, mut count) = (sample.rows(), 0);
        for (&row, &key) in rows.iter().zip(keys) {
            let position = self.position_of_row[row as usize];
            self.cells[count] = (position, key);
            count += usize::from(own_rows[(position as usize).min(own_rows.len() - 1)] == row);
        }
        self.cells.truncate(count);
        if sample.words.pass(0).0.len() < sample.len() {
            self.cells.sort_unstable();
        }
    }
}

/// Writes the keys of a column's stored cells at the positions of their rows among `rows`, which
/// consists of increasing runs, one for each class.
pub fn scatter(rows: &[i32], stored_rows: &[i32], stored_keys: &[i32], keys: &mut [i32]) {
    let mut start = 0;
    for run in rows.chunk_by(|a, b| a < b) {
        if run.len() < stored_rows.len() {
            for (key, row) in keys[start..].iter_mut().zip(run) {
                if let Ok(at) = stored_rows.binary_search(row) {
                    *key = stored_keys[at];
                }
            }
        } else {
            for (row, &key) in stored_rows.iter().zip(stored_keys) {
                if let Ok(at) = run.binary_search(row) {
                    keys[start + at] = key;
                }
            }
        }
        start += run.len();
    }
}
