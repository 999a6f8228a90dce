//! Ranks for the stored cells of a sparse matrix, reachable by column and by row.
//!
//! Each column is ranked together with one zero, whose rank then stands for all its unstored cells.

use super::Compressed;
use super::ranking::{Ranker, ValueRange};
use crate::runtime::memory::{self, GuardedCollect, GuardedVec, Room};
use crate::runtime::parallel::Job;
use crate::runtime::simd::*;
use crate::{Error, Result};

pub struct SparseRanks {
    /// Each column's first entry and its rank of zero, side by side to share a cache line.
    heads: Vec<(usize, i32)>,
    /// (row, rank), column after column.
    column_entries: Vec<[i32; 2]>,
    row_starts: Vec<usize>,
    /// (column, rank), row after row.
    row_entries: Vec<[i32; 2]>,
}

#[derive(Default)]
struct Scratch {
    ranker: Ranker,
    values: Vec<f64>,
    ranks: Vec<i32>,
}

impl SparseRanks {
    pub(super) fn encode(n_rows: usize, columns: &Compressed, job: &Job) -> Result<Self> {
        const COLUMNS_PER_TASK: usize = 256;
        let n_columns = columns.starts.len() - 1;
        let mut zero_ranks = memory::zeroed(n_columns);
        let tasks = zero_ranks.chunks_mut(COLUMNS_PER_TASK).enumerate();
        let parts = job.map(tasks, |work: &mut Scratch, (task, zero_ranks)| {
            let mut stored_ranks = Vec::new();
            for (column, zero_rank) in (task * COLUMNS_PER_TASK..).zip(zero_ranks) {
                let stored = &columns.values[columns.span(column)];
                work.values.clear();
                work.values.room_for(padded(1 + stored.len())).push(0.0);
                work.values.extend(stored);
                let len = work.values.len();
                work.values.resize(padded(len), f64::NAN);
                let ranks = scratch(&mut work.ranks, padded(len));
                let range = dispatch!(job.level(), simd => ValueRange::of(simd, &work.values));
                if !range.is_finite() {
                    return Err(Error::Infinite { column });
                }
                dispatch!(job.level(), simd => {
                    work.ranker.rank(simd, &work.values, len, range, ranks)
                });
                *zero_rank = ranks[0];
                stored_ranks.room_for(len - 1).extend(&ranks[1..len]);
            }
            Ok(stored_ranks)
        })?;
        let ranks: Vec<i32> = memory::concat(&parts);
        drop(parts);

        let mut row_starts = memory::zeroed::<usize>(n_rows + 1);
        columns.indices[..ranks.len()].iter().for_each(|&row| row_starts[row as usize + 1] += 1);
        (0..n_rows).for_each(|row| row_starts[row + 1] += row_starts[row]);
        let mut next = memory::copied(&row_starts);
        let mut row_entries = memory::zeroed(ranks.len());
        for column in 0..n_columns {
            for at in columns.span(column) {
                let row = columns.indices[at] as usize;
                row_entries[next[row]] = [column as i32, ranks[at]];
                next[row] += 1;
            }
        }
        zero_ranks.guarded_push(0);
        let heads =
            columns.starts.iter().map(|&start| start as usize).zip(zero_ranks).guarded_collect();
        let column_entries =
            columns.indices.iter().zip(ranks).map(|(&row, rank)| [row, rank]).guarded_collect();
        Ok(Self { heads, column_entries, row_starts, row_entries })
    }

    pub fn n_rows(&self) -> usize {
        self.row_starts.len() - 1
    }

    pub fn n_columns(&self) -> usize {
        self.heads.len() - 1
    }

    pub fn n_stored(&self) -> usize {
        self.column_entries.len()
    }

    /// The rank of the cells that are not stored.
    #[inline(always)]
    pub fn zero_rank(&self, column: usize) -> i32 {
        self.heads[column].1
    }

    /// The row and rank of each of a column's stored cells.
    #[inline(always)]
    pub fn column(&self, column: usize) -> &[[i32; 2]] {
        &self.column_entries[self.heads[column].0..self.heads[column + 1].0]
    }

    /// The column and rank of each of a row's stored cells.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[[i32; 2]] {
        &self.row_entries[self.row_starts[row]..self.row_starts[row + 1]]
    }
}
