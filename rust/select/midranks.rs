//! Midranks, as rank statistics use them: tied values share the mean of their positions.
//!
//! A table's ranks only order the distinct values. Their midranks follow from the weight of each.

use crate::Result;
use crate::data::{ColumnRanks, ColumnReader, MISSING, Table};
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};
use crate::runtime::parallel::Job;

pub const MISSING_RANK: usize = MISSING as usize;

/// How many whole columns a thread takes at a time.
pub fn columns_per_task(table: &Table) -> usize {
    ((1 << 18) / table.n_rows()).max(1)
}

/// The weight of each of a column's ranks. `total` is the sum of the rows' weights.
pub fn rank_weights(ranks: ColumnRanks, weights: &[f64], total: f64) -> Vec<f64> {
    // Out of line, or the loop over the rows calls `add` instead of holding it.
    #[cold]
    #[inline(never)]
    fn extend_to(of_rank: &mut Vec<f64>, rank: usize) {
        of_rank.guarded_resize(rank + 1, 0.0);
    }
    let add = |of_rank: &mut Vec<f64>, rank: usize, weight: f64| {
        if rank >= of_rank.len() {
            extend_to(of_rank, rank);
        }
        of_rank[rank] += weight;
    };
    let mut of_rank = vec![0.0; 4];
    if let Some(unstored) = ranks.for_each_rank(|row, rank| add(&mut of_rank, rank, weights[row])) {
        let rest = total - of_rank.iter().sum::<f64>();
        add(&mut of_rank, unstored, rest.max(0.0));
    }
    of_rank
}

/// Each rank's midrank, less the mean of all midranks, and the weighted sum of their squares.
pub fn centred_midranks(weight_of_rank: &[f64]) -> (Vec<f64>, f64) {
    let mut below = -weight_of_rank.iter().sum::<f64>() / 2.0;
    let mut squares = 0.0;
    let midranks = weight_of_rank.iter().map(|weight| {
        let midrank = below + weight / 2.0;
        below += weight;
        squares += weight * midrank * midrank;
        midrank
    });
    (midranks.guarded_collect(), squares)
}

/// Every column's midranks among `rows`, less their mean, column after column. Missing values and
/// categories get zero. Midranks are multiples of a half, so they are exact below 2^24 rows.
pub fn midrank_columns(table: &Table, rows: &[usize], job: &Job) -> Result<Vec<f32>> {
    let (mut weights, mut places) =
        (memory::zeroed(table.n_rows()), memory::filled(None, table.n_rows()));
    for (place, &row) in (0u32..).zip(rows) {
        (weights[row], places[row]) = (1.0, Some(place));
    }
    let mut midranks = memory::zeroed(rows.len() * table.n_columns());
    let mut columns: Vec<_> = midranks.chunks_mut(rows.len().max(1)).enumerate().guarded_collect();
    columns.retain(|&(column, _)| table.levels[column] == 0);
    columns.sort_unstable_by_key(|&(column, _)| (table.packed_slot(column), column));
    job.map(columns.chunks_mut(columns_per_task(table)), |reader: &mut ColumnReader, batch| {
        for (column, out) in batch {
            let ranks = reader.column(table, *column);
            let mut of_rank = rank_weights(ranks, &weights, rows.len() as f64);
            of_rank[MISSING_RANK] = 0.0;
            let mut midrank_of = centred_midranks(&of_rank).0;
            midrank_of[MISSING_RANK] = 0.0;
            if let Some(sparse) = &table.sparse {
                out.fill(midrank_of[sparse.zero_rank(*column) as usize] as f32);
            }
            ranks.for_each_rank(|row, rank| {
                if let Some(place) = places[row] {
                    out[place as usize] = midrank_of[rank] as f32;
                }
            });
        }
        Ok(())
    })?;
    Ok(midranks)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Cells, Compressed, Matrix, Packing};

    #[test]
    fn ties_share_a_midrank_and_missing_values_and_categories_get_zero() {
        let columns = [[7.0, 1.0, 9.0, 7.0, f64::NAN], [5.0, 4.0, 3.0, 2.0, 1.0], [0.0; 5]];
        let mut cells: Vec<f64> = (0..15).map(|at| columns[at % 3][at / 3]).collect();
        cells[2] = 1.0;
        let (matrix, job) = (Matrix::row_major(5, 3, Cells::F64(&cells)).unwrap(), Job::default());
        for packing in [Packing::NONE, Packing::ALWAYS] {
            let table = Table::encode(&matrix, &[0, 0, 3], packing, &job).unwrap();
            let expected = [[0.5, -1.0, 0.5, 0.0], [1.5, 0.5, -0.5, -1.5], [0.0; 4]];
            let found = midrank_columns(&table, &[0, 1, 3, 4], &job).unwrap();
            assert_eq!(found, expected.as_flattened());
        }
    }

    #[test]
    fn unstored_zeros_are_ranked_too() {
        let (starts, indices, values) = (&[0, 3], &[0, 2, 5], &[4.0, -4.0, 8.0]);
        let lines = Compressed { by_column: true, starts, indices, values };
        let (matrix, job) = (Matrix::sparse(1 << 21, 1, lines).unwrap(), Job::default());
        let table = Table::encode(&matrix, &[0], Packing::NONE, &job).unwrap();
        assert!(table.sparse.is_some());
        assert_eq!(midrank_columns(&table, &[0, 1, 2, 3], &job).unwrap(), [1.5, 0.0, -1.5, 0.0]);
    }
}
