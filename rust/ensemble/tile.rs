//! A tile: a band of rows, copied as floats, with only the features that a model uses. Traversals
//! read it instead of the matrix, so they need not know the matrix's type or layout.

use std::ops::Range;

use super::Ensemble;
use crate::Result;
use crate::data::Matrix;
use crate::runtime::memory::GuardedVec;
use crate::tree::Tree;

/// A tile with more rows uses each tree more often while that is in the cache, but must itself fit
/// there too.
const MAX_CELLS: usize = 1 << 17;
/// The bounds on [`Tile::max_rows`].
const ROWS: [usize; 2] = [32, 8192];

#[derive(Default)]
pub struct Tile {
    /// Row-major, with a column for each of the model's used features.
    values: Vec<f64>,
    width: usize,
    n_rows: usize,
    has_missing: bool,
    /// Where a sparse matrix left values, so that only those need clearing.
    stored: Vec<usize>,
}

impl Tile {
    pub fn max_rows(model: &Ensemble) -> usize {
        (MAX_CELLS / model.used.len().max(1)).clamp(ROWS[0], ROWS[1])
    }

    /// A tile serves one model and one matrix.
    pub fn load(&mut self, model: &Ensemble, matrix: &Matrix, rows: Range<usize>) -> Result<()> {
        self.width = model.used.len();
        self.n_rows = rows.len();
        self.stored.drain(..).for_each(|at| self.values[at] = 0.0);
        self.values.guarded_resize(rows.len() * self.width, 0.0);
        let all_finite = if let Some(lines) = matrix.compressed() {
            model.for_each_stored(lines, rows, |row, slot, value| {
                self.stored.guarded_push(row * self.width + slot);
                self.values[row * self.width + slot] = value;
            });
            self.stored.iter().all(|&at| self.values[at].is_finite())
        } else {
            matrix.read(rows, &model.used, &mut self.values, [self.width, 1]);
            self.values.iter().fold(true, |all, value| all & value.is_finite())
        };
        self.has_missing = !all_finite;
        if !all_finite {
            model.check_finite(&self.values, |at| at % self.width)?;
        }
        Ok(())
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// Row-major, by slot.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub fn has_missing(&self) -> bool {
        self.has_missing
    }

    /// `row` counts from the tile's first.
    #[inline(always)]
    pub fn value_in_slot(&self, row: usize, slot: usize) -> f64 {
        self.values[row * self.width + slot]
    }

    /// Whether every split of the tree is numeric and meets only present values here.
    pub fn is_plain_for(&self, tree: &Tree) -> bool {
        !self.has_missing && tree.level_ranks.is_empty()
    }
}
