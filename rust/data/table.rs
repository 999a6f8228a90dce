//! The encoded table: every column as ranks, in the narrowest storage that holds them.
//!
//! A sparse matrix stays sparse unless dense ranks would be about as small. Otherwise threads
//! encode a few columns at a time, and columns of at most three values are then packed if
//! [`Packing`] allows it and they are at least half of all.

use std::sync::Mutex;

use super::encoder::Encoder;
use super::{MAX_LEVELS, Matrix, Packed, Packing, RankColumns, SparseRanks};
use crate::Result;
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect};
use crate::runtime::parallel::Job;
use crate::runtime::rng::{Purpose, Rng};
use crate::runtime::simd::*;

/// A table holds no values. A split's threshold is read from the matrix that it was made from.
pub struct Table {
    n_rows: usize,
    /// Each column's number of category codes, or 0 if it is numeric. A code's rank is the code
    /// plus one.
    pub levels: Vec<u32>,
    pub has_categories: bool,
    pub ranks: RankColumns,
    pub packed: Packed,
    /// If present, it holds every column.
    pub sparse: Option<SparseRanks>,
}

impl Table {
    pub fn encode(matrix: &Matrix, levels: &[u32], packing: Packing, job: &Job) -> Result<Self> {
        let (n_rows, n_columns) = (matrix.n_rows(), matrix.n_columns());
        ensure!(n_columns > 0 && levels.len() == n_columns, "levels must be given for each column");
        ensure!(levels.iter().all(|&n| n as usize <= MAX_LEVELS), "a column has too many levels");
        matrix.require(0..n_columns)?;
        let mut table = Self {
            n_rows,
            levels: memory::copied(levels),
            has_categories: levels.iter().any(|&n| n > 0),
            ranks: RankColumns::default(),
            packed: Packed::default(),
            sparse: None,
        };
        if let Some(lines) = matrix.sparse_columns()? {
            ensure!(!table.has_categories, "a sparse matrix cannot hold categories");
            // Dense ranks are faster, so they are used if they are small or take no more memory
            // than the input.
            if n_rows * n_columns > (12 * lines.values.len()).max(1 << 20) {
                table.sparse = Some(SparseRanks::encode(n_rows, lines, job)?);
                return Ok(table);
            }
        }
        table.encode_dense(matrix, packing.0.filter(|&(_, fewest)| n_columns >= fewest), job)?;
        Ok(table)
    }

    fn encode_dense(
        &mut self,
        matrix: &Matrix,
        packing: Option<(u64, usize)>,
        job: &Job,
    ) -> Result<()> {
        let (n_rows, n_columns) = (self.n_rows(), self.n_columns());
        let mut ranks = RankColumns::default();
        ranks.reset(n_columns);
        if packing.is_none() {
            ranks.reserve(n_rows);
        }
        // Neighbouring columns share cache lines in a row-major matrix, so they are read together,
        // as far as their float copies stay small beside the table.
        let width = ((1 << 16) / n_rows).max((n_columns / (8 * job.threads())).min(8)).clamp(1, 64);
        let tiles = (0..n_columns).step_by(width).map(|first| first..n_columns.min(first + width));
        let shared = Mutex::new(ranks);
        let pack = packing.is_some();
        let few_valued = job.map(tiles, |encoder: &mut Encoder, columns| {
            dispatch!(job.level(), simd => {
                encoder.encode(simd, matrix, &self.levels, columns, pack, &shared)
            })
        })?;
        self.ranks = shared.into_inner().expect("no panic while locked");

        let mut few_valued: Vec<_> = few_valued.into_iter().flatten().guarded_collect();
        // In a table with packed columns the other columns cannot use their fastest kernels, so
        // packing pays only if most columns are packed.
        let pays = |fewest| {
            Packing(packing) == Packing::ALWAYS || few_valued.len() >= (n_columns / 2).max(fewest)
        };
        if let Some((seed, _)) = packing.filter(|&(_, fewest)| pays(fewest)) {
            // Neighbouring columns are often correlated, so they are shuffled among the blocks.
            Rng::new(seed, Purpose::Blocks, 0).shuffle(&mut few_valued);
            self.packed = Packed::new(n_rows, &few_valued, job)?;
            for (slot, (column, _)) in few_valued.iter().enumerate() {
                self.ranks.set_packed(*column, slot);
            }
        } else {
            for (column, planes) in few_valued {
                let ranks: Vec<i32> = (0..n_rows).map(|row| planes.rank(row)).guarded_collect();
                self.ranks.set(column, &ranks, 3);
            }
        }
        self.ranks.trim();
        Ok(())
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    pub fn n_columns(&self) -> usize {
        self.levels.len()
    }

    /// Visits the row and rank of a column's cells. A sparse column leaves out those that are not
    /// stored, and returns their rank.
    #[inline]
    pub fn for_each_rank(
        &self,
        column: usize,
        mut visit: impl FnMut(usize, usize),
    ) -> Option<usize> {
        if let Some(sparse) = &self.sparse {
            sparse
                .column(column)
                .iter()
                .for_each(|&[row, rank]| visit(row as usize, rank as usize));
            return Some(sparse.zero_rank(column) as usize);
        }
        if let Some(slot) = self.ranks.packed_slot(column) {
            (0..self.n_rows).for_each(|row| visit(row, self.packed.rank(slot, row) as usize));
        } else {
            let ranks = self.ranks.column(column);
            (0..self.n_rows).for_each(|row| visit(row, ranks.rank(row)));
        }
        None
    }

    /// Whether `ranks` holds every column: none is sparse or packed.
    pub fn is_dense_unpacked(&self) -> bool {
        self.sparse.is_none() && self.packed.n_blocks() == 0
    }

    pub fn packed_slot(&self, column: usize) -> Option<usize> {
        self.ranks.packed_slot(column)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Cells;

    #[test]
    fn columns_of_few_values_are_packed_only_if_they_are_half_of_all() {
        for (n_few_valued, is_packed) in [(999, false), (1000, true)] {
            let cell = |at: usize| (at / 2000 % if at % 2000 < n_few_valued { 3 } else { 8 }) as u8;
            let cells: Vec<u8> = (0..8 * 2000).map(cell).collect();
            let matrix = Matrix::row_major(8, 2000, Cells::U8(&cells)).unwrap();
            let packing = Packing::for_candidates(64, 0);
            let table = Table::encode(&matrix, &[0; 2000], packing, &Job::default()).unwrap();
            assert_eq!(table.is_dense_unpacked(), !is_packed);
        }
    }
}
