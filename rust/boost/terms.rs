//! The terms of a linear model, and the scores that their coefficients give to new rows.

use std::ops::Range;

use super::math::add_multiple;
use crate::data::Matrix;
use crate::ensemble::argmax_by_band;
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect};
use crate::runtime::parallel::Job;
use crate::runtime::simd::scratch;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Term {
    pub feature: u32,
    /// The category code that it indicates.
    pub level: Option<u32>,
}

impl Term {
    /// The term's value where its feature has `cell`, or an error if that is missing or infinite.
    #[inline(always)]
    pub(super) fn value(self, cell: f64) -> Result<f64> {
        let column = self.feature as usize;
        if self.accepts(cell) {
            Ok(self.value_of_accepted(cell))
        } else if self.level.is_none() && cell.is_infinite() {
            Err(Error::Infinite { column })
        } else {
            Err(Error::Missing { column })
        }
    }

    #[inline(always)]
    fn accepts(self, cell: f64) -> bool {
        if self.level.is_none() { cell.is_finite() } else { cell >= 0.0 }
    }

    #[inline(always)]
    fn value_of_accepted(self, cell: f64) -> f64 {
        self.level.map_or(cell, |level| f64::from(cell == f64::from(level)))
    }

    /// Adds the term times its coefficients to the scores of each cell's row.
    fn add_to(self, scores: &mut [f64], cells: &[f64], coefficients: &[f64]) -> Result<()> {
        // Checking first keeps the loops free of early exits, so that they are vectorized.
        if !cells.iter().fold(true, |all, &cell| all & self.accepts(cell)) {
            cells.iter().try_for_each(|&cell| self.value(cell).map(drop))?;
        }
        let values = cells.iter().map(|&cell| self.value_of_accepted(cell));
        if let &[coefficient] = coefficients {
            scores.iter_mut().zip(values).for_each(|(score, value)| *score += value * coefficient);
        } else {
            let rows = scores.chunks_mut(coefficients.len()).zip(values);
            rows.for_each(|(scores, value)| add_multiple(scores, coefficients, value));
        }
        Ok(())
    }
}

/// The terms are in the order of their features, and `coefficients` has a row for each.
pub struct LinearModel<'a> {
    terms: Vec<Term>,
    coefficients: Vec<f64>,
    intercept: Vec<f64>,
    features: Vec<u32>,
    matrix: &'a Matrix<'a>,
}

impl<'a> LinearModel<'a> {
    /// `intercept` has a value for each output. The model scores the rows of `matrix`.
    pub fn new(
        terms: Vec<Term>,
        coefficients: Vec<f64>,
        intercept: Vec<f64>,
        matrix: &'a Matrix<'a>,
    ) -> Result<Self> {
        let mut features = terms.iter().map(|term| term.feature).guarded_collect();
        features.dedup();
        ensure!(
            features.is_sorted()
                && features.iter().all(|&feature| (feature as usize) < matrix.n_columns())
                && !intercept.is_empty()
                && coefficients.len() == terms.len() * intercept.len(),
            "the model's terms do not match X"
        );
        matrix.require(features.iter().map(|&feature| feature as usize))?;
        Ok(Self { terms, coefficients, intercept, features, matrix })
    }

    /// Row-major, with a column for each output.
    pub fn scores(&self, job: &Job) -> Result<Vec<f64>> {
        let n_rows = self.matrix.n_rows();
        let mut scores = memory::zeroed(n_rows * self.intercept.len());
        let score = |tile: &mut _, rows, scores: &mut _| self.score_band(tile, rows, scores);
        job.fill_rows(&mut scores, n_rows, self.max_rows(), score)?;
        Ok(scores)
    }

    /// Each row's first largest output.
    pub fn argmax(&self, job: &Job) -> Result<Vec<i64>> {
        let score = |tile: &mut _, rows, scores: &mut _| self.score_band(tile, rows, scores);
        argmax_by_band(self.matrix.n_rows(), self.intercept.len(), self.max_rows(), job, score)
    }

    fn max_rows(&self) -> usize {
        ((1 << 16) / self.features.len().max(1)).clamp(16, 4096)
    }

    /// Fills `scores`, which is zeroed.
    fn score_band(
        &self,
        tile: &mut Vec<f64>,
        rows: Range<usize>,
        scores: &mut [f64],
    ) -> Result<()> {
        let (len, n_outputs) = (rows.len(), self.intercept.len());
        let tile = scratch(tile, len * self.features.len());
        self.matrix.read(rows, &self.features, tile, [1, len]);
        let mut coefficients = self.coefficients.chunks(n_outputs);
        for (terms, cells) in
            self.terms.chunk_by(|a, b| a.feature == b.feature).zip(tile.chunks(len))
        {
            for (term, coefficients) in terms.iter().zip(&mut coefficients) {
                term.add_to(scores, cells, coefficients)?;
            }
        }
        if let [intercept] = self.intercept[..] {
            scores.iter_mut().for_each(|score| *score += intercept);
        } else {
            scores.chunks_mut(n_outputs).for_each(|row| add_multiple(row, &self.intercept, 1.0));
        }
        Ok(())
    }
}
