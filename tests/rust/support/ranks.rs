//! A column's ranks and bins, which decide the cuts that a screen is sure to try.

use super::{Columns, Problem};

const MAX_BINS: usize = 128;
const MIN_SPARSE_BINS: usize = 8;
const STORED_CELLS_PER_BIN: usize = 8;
/// A sparse column of up to this many values may be ranked with gaps.
const SHORT_COLUMN: usize = 128;

/// Ranks start at 1. A missing value has rank 0, and is in bin 0.
#[derive(Clone)]
pub struct Ranks {
    pub of_row: Vec<usize>,
    largest: usize,
    n_bins: usize,
}

impl Ranks {
    pub fn of_numbers(problem: &Problem, column: usize) -> Self {
        let cells: Vec<f64> = (0..problem.n_rows).map(|row| problem.value(row, column)).collect();
        let (mut values, mut n_bins, mut has_gaps) = (cells.clone(), MAX_BINS, false);
        if problem.columns == Columns::Sparse {
            values.retain(|&value| value != 0.0);
            n_bins = (values.len() / STORED_CELLS_PER_BIN).clamp(MIN_SPARSE_BINS, MAX_BINS);
            values.push(0.0);
            has_gaps = ties_leave_gaps(&values);
        }
        values.retain(|value| !value.is_nan());
        values.sort_by(f64::total_cmp);
        if !has_gaps {
            values.dedup();
        }
        let rank = |cell: f64| match cell.is_nan() {
            true => 0,
            false => 1 + values.partition_point(|&value| value < cell),
        };
        let largest = values.last().map_or(0, |&value| rank(value));
        Self { of_row: cells.into_iter().map(rank).collect(), largest, n_bins }
    }

    /// `order` has the rank of each category.
    pub fn of_categories(problem: &Problem, column: usize, order: &[usize]) -> Self {
        let rank = |code: f64| if code.is_nan() { 0 } else { order[code as usize] };
        let of_row = (0..problem.n_rows).map(|row| rank(problem.value(row, column))).collect();
        Self { of_row, largest: order.len(), n_bins: order.len() + 1 }
    }

    /// The lowest rank has a bin to itself, and the others are spread evenly over the remaining
    /// bins.
    pub fn bin(&self, rank: usize) -> usize {
        if rank == 0 || self.largest < self.n_bins {
            return rank;
        }
        1 + ((rank - 1) * (self.n_bins - 2)).div_ceil(self.largest - 1)
    }
}

/// A short column is ranked by counting the smaller cells, unless it holds integers close together.
fn ties_leave_gaps(values: &[f64]) -> bool {
    let present = || values.iter().copied().filter(|value| !value.is_nan());
    let span = present().fold(0.0, f64::max) - present().fold(0.0, f64::min);
    let is_compact =
        present().all(|value| value.fract() == 0.0) && span < 4.0 * values.len() as f64;
    values.len() <= SHORT_COLUMN && !is_compact
}
