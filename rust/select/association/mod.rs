//! How strongly each column, taken alone, is associated with the target.
//!
//! All measures depend on ranks only, so they read a [`Table`]. This file holds what they share:
//! the target as ranks, cross tables, and the loop over columns and outputs.

mod correlation;
mod mutual_information;

pub use correlation::correlation;
pub use mutual_information::mutual_information;

use super::midranks::columns_per_task;
use crate::Result;
use crate::data::{ColumnRanks, ColumnReader, Table};
use crate::objective::Target;
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};
use crate::runtime::parallel::Job;

/// One output of the target as ranks: its classes, or the ranks of its distinct values.
struct Outcome<'a> {
    ranks: Vec<usize>,
    weights: &'a [f64],
    weight_of_rank: Vec<f64>,
    is_ordered: bool,
}

impl<'a> Outcome<'a> {
    fn new(target: &Target, output: usize, weights: &'a [f64]) -> Self {
        let value = |row: usize| target.value(row, output);
        let mut rows: Vec<usize> = (0..weights.len()).guarded_collect();
        rows.sort_unstable_by(|&a, &b| value(a).total_cmp(&value(b)).then(a.cmp(&b)));
        let (mut ranks, mut weight_of_rank) = (memory::zeroed(rows.len()), Vec::new());
        for tie in rows.chunk_by(|&a, &b| value(a) == value(b)) {
            tie.iter().for_each(|&row| ranks[row] = weight_of_rank.len());
            weight_of_rank.guarded_push(tie.iter().map(|&row| weights[row]).sum());
        }
        let is_ordered = !target.has_classes() || weight_of_rank.len() <= 2;
        Self { ranks, weights, weight_of_rank, is_ordered }
    }

    /// The weight in each pair of a column's group and an outcome's group, row-major, and the
    /// number of the latter. `groups` gives the group of each rank, for the column and for the
    /// outcome.
    fn cross_table(&self, ranks: ColumnRanks, groups: [&[usize]; 2]) -> (Vec<f64>, usize) {
        let [height, width] = groups.map(|groups| groups.iter().max().map_or(0, |last| last + 1));
        let mut cells = memory::zeroed::<f64>(height * width);
        let unstored = ranks.for_each_rank(|row, rank| {
            cells[groups[0][rank] * width + groups[1][self.ranks[row]]] += self.weights[row];
        });
        if let Some(rank) = unstored {
            let mut rest: Vec<f64> =
                column_totals(&cells, width).iter().map(|stored| -stored).collect();
            self.weight_of_rank
                .iter()
                .zip(groups[1])
                .for_each(|(weight, &group)| rest[group] += weight);
            let zeros = &mut cells[groups[0][rank] * width..];
            zeros.iter_mut().zip(rest).for_each(|(cell, rest)| *cell += rest.max(0.0));
        }
        (cells, width)
    }
}

fn column_totals(cells: &[f64], width: usize) -> Vec<f64> {
    (0..width).map(|column| cells.iter().skip(column).step_by(width).sum()).collect()
}

/// Sums `term(observed, expected)` over a cross table's cells. Also returns its total weight and
/// its numbers of rows and columns in use, less one.
fn sum_cells(cells: &[f64], width: usize, term: impl Fn(f64, f64) -> f64) -> (f64, f64, [f64; 2]) {
    let columns = column_totals(cells, width);
    let total: f64 = columns.iter().sum();
    let (mut sum, mut n_rows) = (0.0, 0.0);
    for row in cells.chunks(width) {
        let share = row.iter().sum::<f64>() / total;
        n_rows += f64::from(share > 0.0);
        let occupied = row.iter().zip(&columns).filter(|(cell, _)| **cell > 0.0);
        sum += occupied.map(|(&cell, column)| term(cell, share * column)).sum::<f64>();
    }
    let n_columns = columns.iter().filter(|&&column| column > 0.0).count() as f64;
    (sum, total, [n_rows - 1.0, n_columns - 1.0])
}

/// Scores each column against each output, and keeps the largest; NaN counts as zero. Weights are
/// scaled to a mean of one over the rows that have any, so that they count rows.
fn score_columns<S: Sync>(
    table: &Table,
    target: &Target,
    weights: &[f64],
    job: &Job,
    prepare: impl Fn(&Outcome) -> S,
    score: impl Fn(&Outcome, &S, ColumnRanks) -> f64 + Sync,
) -> Result<Vec<f64>> {
    let n_rows = table.n_rows();
    ensure!(target.n_rows() == n_rows, "X has {n_rows} rows, but y has {}", target.n_rows());
    ensure!(weights.is_empty() || weights.len() == n_rows, "there must be a weight for each row");
    let mean =
        weights.iter().sum::<f64>() / weights.iter().filter(|&&weight| weight > 0.0).count() as f64;
    let weights: Vec<f64> = (0..n_rows)
        .map(|row| weights.get(row).map_or(1.0, |weight| weight / mean))
        .guarded_collect();
    // Packed columns share cache lines with their neighbours in a block.
    let mut slots = (0..table.n_columns()).map(|at| (table.packed_slot(at), at)).guarded_collect();
    slots.sort_unstable();
    let columns = slots.into_iter().map(|(_, column)| column).guarded_collect();
    let mut scores = memory::zeroed(columns.len());
    for output in 0..if target.has_classes() { 1 } else { target.n_outputs() } {
        let outcome = Outcome::new(target, output, &weights);
        let prepared = prepare(&outcome);
        let batches = columns.chunks(columns_per_task(table));
        let found = job.map(batches, |reader: &mut ColumnReader, batch| {
            Ok(batch
                .iter()
                .map(|&column| score(&outcome, &prepared, reader.column(table, column)))
                .guarded_collect())
        })?;
        columns
            .iter()
            .zip(found.into_iter().flatten())
            .for_each(|(&column, score)| scores[column] = score.max(scores[column]));
    }
    Ok(scores)
}
