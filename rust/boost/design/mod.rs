//! The terms of a linear model on a training matrix, each kept in the form that is fastest to sum.
//!
//! A numeric feature is one term, and a categorical one has an indicator for each level. (These are
//! terms of a model formula, not the fixed-point terms of the split search.) Columns are never
//! centred in memory, so sparse and packed ones stay small and folds share them.

mod sums;

use std::ops::Range;

use super::Term;
use crate::data::{BLOCK, Matrix, Packed, Packing, Table};
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};
use crate::runtime::parallel::Job;
use crate::runtime::simd::*;
use crate::{Error, Result};

/// Numeric columns are copied up to this many cells, and otherwise read a tile at a time.
const MAX_COPIED_CELLS: usize = 1 << 23;
const TILE_ROWS: usize = 1024;
const TILE_COLUMNS: usize = 32;
/// Tables at least this wide have their columns of up to three values packed.
const MIN_PACKED_COLUMNS: usize = 512;

/// The design matrix, as terms and fast copies of their columns. Its methods must be given the
/// matrix that it was made from.
pub struct Design {
    n_rows: usize,
    pub terms: Vec<Term>,
    /// Each feature's first term, and then the number of terms.
    first_term: Vec<usize>,
    /// The numeric features that are not packed, and their padded columns if those are copied.
    unpacked: Vec<u32>,
    copy: Vec<f64>,
    packed: Packed,
    /// The feature in each packed slot, with the value of each of its three ranks.
    slots: Vec<(usize, [f64; 3])>,
    slot_of_feature: Vec<Option<u32>>,
    /// Each categorical feature with its rows' codes.
    categorical: Vec<(usize, Vec<u16>)>,
}

impl Design {
    /// `levels` counts each column's category codes as a [`Table`] does. The last stands for levels
    /// that training never saw, and gets no term.
    pub fn new(matrix: &Matrix, levels: &[u32], job: &Job) -> Result<Self> {
        let (n_rows, n_features) = (matrix.n_rows(), matrix.n_columns());
        ensure!(levels.len() == n_features, "levels must be given for each column");
        matrix.require(0..n_features)?;
        let mut design = Self {
            n_rows,
            terms: Vec::new(),
            first_term: vec![0],
            unpacked: Vec::new(),
            copy: Vec::new(),
            packed: Packed::default(),
            slots: Vec::new(),
            slot_of_feature: memory::filled(None, n_features),
            categorical: Vec::new(),
        };
        if matrix.sparse_columns()?.is_none() && n_features >= MIN_PACKED_COLUMNS {
            let table = Table::encode(matrix, levels, Packing::for_candidates(n_features, 0), job)?;
            design.pack(matrix, table)?;
        }
        for (feature, &n_codes) in (0..).zip(levels) {
            if n_codes > 0 {
                design.terms.guarded_extend(
                    (0..n_codes - 1).map(|code| Term { feature, level: Some(code) }),
                );
                let mut codes = memory::zeroed(n_rows);
                matrix.read(0..n_rows, &[feature], &mut codes, [1, n_rows]);
                let known =
                    |&code: &f64| Term { feature, level: Some(0) }.value(code).map(|_| code as u16);
                design.categorical.guarded_push((
                    feature as usize,
                    codes.iter().map(known).guarded_try_collect()?,
                ));
            } else {
                design.terms.guarded_push(Term { feature, level: None });
                if design.slot_of_feature[feature as usize].is_none() {
                    design.unpacked.guarded_push(feature);
                }
            }
            design.first_term.guarded_push(design.terms.len());
        }
        design.check_unpacked(matrix, job)?;
        let stride = padded(n_rows);
        if matrix.compressed().is_none() && stride * design.unpacked.len() <= MAX_COPIED_CELLS {
            design.copy = memory::zeroed(stride * design.unpacked.len());
            matrix.read(0..n_rows, &design.unpacked, &mut design.copy, [1, stride]);
        }
        Ok(design)
    }

    /// Takes over the table's packed columns, and looks up the value behind each of their ranks.
    fn pack(&mut self, matrix: &Matrix, table: Table) -> Result<()> {
        for feature in 0..table.n_columns() {
            let Some(slot) = table.packed_slot(feature) else { continue };
            let ranks = || (0..self.n_rows).map(|row| table.packed.rank(slot, row));
            if table.packed.has_missing(slot / BLOCK) && ranks().any(|rank| rank == 0) {
                return Err(Error::Missing { column: feature });
            }
            // A rank that no row has gets no weight, so any value serves.
            let row_with = |rank| ranks().position(|own| own == rank).unwrap_or(0);
            self.slots.guarded_resize(self.slots.len().max(slot + 1), (0, [0.0; 3]));
            self.slots[slot] = (feature, [1, 2, 3].map(|rank| matrix.get(row_with(rank), feature)));
            self.slot_of_feature[feature] = Some(slot as u32);
        }
        self.packed = table.packed;
        Ok(())
    }

    /// Refuses missing and infinite values.
    fn check_unpacked(&self, matrix: &Matrix, job: &Job) -> Result<()> {
        let check = |feature, cell| Term { feature, level: None }.value(cell).map(drop);
        job.map(self.unpacked.chunks(TILE_COLUMNS), |tile: &mut Vec<f64>, features| {
            if let Some(lines) = matrix.compressed() {
                return features.iter().try_for_each(|&feature| {
                    lines.line(feature as usize).try_for_each(|(_, cell)| check(feature, cell))
                });
            }
            let tile = scratch(tile, TILE_ROWS * features.len());
            for rows in bands(self.n_rows) {
                matrix.read(rows.clone(), features, tile, [1, TILE_ROWS]);
                for (&feature, cells) in features.iter().zip(tile.chunks(TILE_ROWS)) {
                    cells[..rows.len()].iter().try_for_each(|&cell| check(feature, cell))?;
                }
            }
            Ok(())
        })?;
        Ok(())
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// Writes a term's value in each row. Returns a value that many rows share, if one is known.
    pub(super) fn column(&self, matrix: &Matrix, term: usize, out: &mut [f64]) -> Option<f64> {
        let (Term { feature, level }, out) = (self.terms[term], &mut out[..self.n_rows]);
        if let Some(slot) = self.slot_of_feature[feature as usize] {
            let (values, mut counts) = (self.slots[slot as usize].1, [0; 3]);
            for (row, value) in out.iter_mut().enumerate() {
                let index = self.packed.rank(slot as usize, row) as usize - 1;
                *value = values[index];
                counts[index] += 1;
            }
            return (0..3).max_by_key(|&index| counts[index]).map(|index| values[index]);
        }
        match self.unpacked.binary_search(&feature) {
            Ok(at) if !self.copy.is_empty() => {
                out.copy_from_slice(&self.copy[at * padded(self.n_rows)..][..self.n_rows]);
            }
            _ => matrix.read(0..self.n_rows, &[feature], out, [1, self.n_rows]),
        }
        let level = f64::from(level?);
        out.iter_mut().for_each(|value| *value = f64::from(*value == level));
        Some(0.0)
    }

    /// Each term's value in one row.
    pub(super) fn row(&self, matrix: &Matrix, row: usize) -> Result<Vec<f64>> {
        self.terms
            .iter()
            .map(|term| term.value(matrix.get(row, term.feature as usize)))
            .guarded_try_collect()
    }
}

fn ranges(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(step).map(move |first| first..len.min(first + step))
}

fn bands(n_rows: usize) -> impl Iterator<Item = Range<usize>> {
    ranges(n_rows, TILE_ROWS)
}
