//! The terms of a linear model, and their inner products with a vector over the rows.
//!
//! A numeric feature is one term, and a categorical one has an indicator for each level. Columns
//! are never centred in memory, so sparse and packed ones stay small and folds share them.

use std::ops::Range;

use fearless_simd::mask64x8;
use fearless_simd_macros::simd;

use super::state::eight;
use crate::data::{BLOCK, Matrix, Packed, Packing, Table};
use crate::error::ensure;
use crate::parallel::Job;
use crate::simd::*;
use crate::{Error, Result};

/// Numeric columns are copied up to this many cells, and otherwise read a tile at a time.
const MAX_COPIED_CELLS: usize = 1 << 23;
const TILE_ROWS: usize = 1024;
const TILE_COLUMNS: usize = 32;
/// A cache line of each packed row.
const BLOCKS_PER_TASK: usize = 8;
const PACKED_BAND: usize = 256;
const MIN_PACKED_COLUMNS: usize = 512;
/// Threads share a product from this many cells.
const MIN_SHARED_CELLS: usize = 1 << 19;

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
        match self.level {
            None if cell.is_finite() => Ok(cell),
            Some(level) if cell >= 0.0 => Ok(f64::from(cell == f64::from(level))),
            None if cell.is_infinite() => Err(Error::Infinite { column }),
            _ => Err(Error::Missing { column }),
        }
    }
}

/// What is known of a matrix's columns. Its methods must be given that same matrix.
pub struct Design {
    n_rows: usize,
    pub terms: Vec<Term>,
    /// Each feature's first term, and then the number of terms.
    first_term: Vec<usize>,
    /// The numeric features that are not packed, and their padded columns if those are copied.
    plain: Vec<u32>,
    copy: Vec<f64>,
    packed: Packed,
    /// The feature in each packed slot, with the value of each of its three keys.
    slots: Vec<(usize, [f64; 3])>,
    slot_of_feature: Vec<Option<u32>>,
    /// Each categorical feature with its rows' codes.
    coded: Vec<(usize, Vec<u16>)>,
}

enum Task<'a> {
    Plain(Range<usize>),
    Blocks(Range<usize>),
    Coded(usize, &'a [u16]),
}

/// One call of [`Design::sums`].
struct Pass<'a> {
    matrix: &'a Matrix<'a>,
    vector: &'a [f64],
    centres: &'a [f64],
    squared: bool,
    /// The rows where the vector is not zero, its values there, and their sum in order. A column
    /// that is constant on those rows gives the same sum, so exactly zero is left for other values.
    rows: Vec<i32>,
    values: Vec<f64>,
    total: f64,
}

impl Pass<'_> {
    #[inline(always)]
    fn deviation(&self, value: f64, term: usize) -> f64 {
        let deviation = value - self.centres[term];
        if self.squared { deviation * deviation } else { deviation }
    }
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
            plain: Vec::new(),
            copy: Vec::new(),
            packed: Packed::default(),
            slots: Vec::new(),
            slot_of_feature: vec![None; n_features],
            coded: Vec::new(),
        };
        if let Some(lines) = matrix.compressed() {
            ensure!(lines.by_column, "a sparse matrix must be stored by column for fitting");
        } else if n_features >= MIN_PACKED_COLUMNS {
            let table = Table::encode(matrix, levels, Packing::for_candidates(n_features, 0), job)?;
            design.pack(matrix, table)?;
        }
        for (feature, &n_codes) in (0..).zip(levels) {
            if n_codes > 0 {
                design
                    .terms
                    .extend((0..n_codes - 1).map(|code| Term { feature, level: Some(code) }));
                let mut codes = vec![0.0; n_rows];
                matrix.read(0..n_rows, &[feature], &mut codes, [1, n_rows]);
                let known =
                    |&code: &f64| Term { feature, level: Some(0) }.value(code).map(|_| code as u16);
                design
                    .coded
                    .push((feature as usize, codes.iter().map(known).collect::<Result<_>>()?));
            } else {
                design.terms.push(Term { feature, level: None });
                if design.slot_of_feature[feature as usize].is_none() {
                    design.plain.push(feature);
                }
            }
            design.first_term.push(design.terms.len());
        }
        design.check_plain(matrix, job)?;
        let stride = padded(n_rows);
        if matrix.compressed().is_none() && stride * design.plain.len() <= MAX_COPIED_CELLS {
            design.copy = vec![0.0; stride * design.plain.len()];
            matrix.read(0..n_rows, &design.plain, &mut design.copy, [1, stride]);
        }
        Ok(design)
    }

    fn pack(&mut self, matrix: &Matrix, table: Table) -> Result<()> {
        for feature in 0..table.n_columns() {
            let Some(slot) = table.packed_slot(feature) else { continue };
            let keys = || (0..self.n_rows).map(|row| table.packed.key(slot, row));
            if table.packed.has_missing(slot / BLOCK) && keys().any(|key| key == 0) {
                return Err(Error::Missing { column: feature });
            }
            // A key that no row has gets no weight, so any value serves.
            let row_with = |key| keys().position(|own| own == key).unwrap_or(0);
            self.slots.resize(self.slots.len().max(slot + 1), (0, [0.0; 3]));
            self.slots[slot] = (feature, [1, 2, 3].map(|key| matrix.get(row_with(key), feature)));
            self.slot_of_feature[feature] = Some(slot as u32);
        }
        self.packed = table.packed;
        Ok(())
    }

    fn check_plain(&self, matrix: &Matrix, job: &Job) -> Result<()> {
        let check = |feature, cell| Term { feature, level: None }.value(cell).map(drop);
        job.map(self.plain.chunks(TILE_COLUMNS), |tile: &mut Vec<f64>, features| {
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

    /// Writes a term's value in each row, and returns a value that many rows share, if it knows one.
    pub(super) fn column(&self, matrix: &Matrix, term: usize, out: &mut [f64]) -> Option<f64> {
        let (Term { feature, level }, out) = (self.terms[term], &mut out[..self.n_rows]);
        if let Some(slot) = self.slot_of_feature[feature as usize] {
            let (values, mut counts) = (self.slots[slot as usize].1, [0; 3]);
            for (row, value) in out.iter_mut().enumerate() {
                let index = self.packed.key(slot as usize, row) as usize - 1;
                *value = values[index];
                counts[index] += 1;
            }
            return (0..3).max_by_key(|&index| counts[index]).map(|index| values[index]);
        }
        match self.plain.binary_search(&feature) {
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
        self.terms.iter().map(|term| term.value(matrix.get(row, term.feature as usize))).collect()
    }

    /// For each term, the sum over rows of `vector` times the term's deviation from its centre, or
    /// times the square of that. `vector` is padded with zeros. There is a tile for each thread.
    pub(super) fn sums(
        &self,
        matrix: &Matrix,
        vector: &[f64],
        centres: &[f64],
        squared: bool,
        tiles: &mut [Vec<f64>],
        job: &Job,
    ) -> Result<Vec<f64>> {
        let mut rows = Vec::new();
        if self.plain.len() < self.terms.len() || matrix.compressed().is_some() {
            rows.extend((0..self.n_rows as i32).filter(|&row| vector[row as usize] != 0.0));
        }
        let values: Vec<f64> = rows.iter().map(|&row| vector[row as usize]).collect();
        let total = values.iter().sum();
        let pass = Pass { matrix, vector, centres, squared, rows, values, total };
        let tasks = ranges(self.plain.len(), TILE_COLUMNS)
            .map(Task::Plain)
            .chain(ranges(self.packed.n_blocks(), BLOCKS_PER_TASK).map(Task::Blocks))
            .chain(self.coded.iter().map(|(feature, codes)| Task::Coded(*feature, codes)));
        let shared = self.n_rows * self.slot_of_feature.len() >= MIN_SHARED_CELLS;
        let tiles = if shared { tiles } else { &mut tiles[..1] };
        let parts = job.map_with(tiles, tasks, |tile, task| {
            Ok(match task {
                Task::Plain(places) if matrix.compressed().is_some() => {
                    self.sum_sparse(&pass, places)
                }
                Task::Plain(places) => {
                    dispatch!(job.level(), simd => self.sum_dense(simd, &pass, places, tile))
                }
                Task::Blocks(blocks) => {
                    dispatch!(job.level(), simd => self.sum_blocks(simd, &pass, blocks))
                }
                Task::Coded(feature, codes) => self.sum_levels(&pass, feature, codes),
            })
        })?;
        let mut sums = vec![0.0; self.terms.len()];
        parts.into_iter().flatten().for_each(|(term, sum)| sums[term] = sum);
        Ok(sums)
    }

    #[simd]
    fn sum_dense<S: Simd>(
        &self,
        simd: S,
        pass: &Pass,
        places: Range<usize>,
        tile: &mut Vec<f64>,
    ) -> Vec<(usize, f64)> {
        let features = &self.plain[places.clone()];
        let mut sums: Vec<_> =
            features.iter().map(|&feature| (self.first_term[feature as usize], 0.0)).collect();
        for rows in bands(self.n_rows) {
            let (mut stride, len) = (padded(self.n_rows), padded(rows.len()));
            let cells = if self.copy.is_empty() {
                stride = len;
                let tile = scratch(tile, len * features.len());
                pass.matrix.read(rows.clone(), features, tile, [1, len]);
                tile
            } else {
                &self.copy[places.start * stride + rows.start..]
            };
            let vector = pass.vector[rows.start..][..len].as_chunks::<LANES>().0;
            for ((term, sum), cells) in sums.iter_mut().zip(cells.chunks(stride)) {
                let (mut halves, centre) = ([f64x8::splat(simd, 0.0); 2], pass.centres[*term]);
                for (cells, vector) in cells.as_chunks::<LANES>().0.iter().zip(vector) {
                    for (at, half) in [0, 8].into_iter().zip(&mut halves) {
                        let deviation = eight(simd, cells, at) - centre;
                        let product = deviation * eight(simd, vector, at);
                        *half += if pass.squared { product * deviation } else { product };
                    }
                }
                *sum += (halves[0] + halves[1]).reduce_sum();
            }
        }
        sums
    }

    fn sum_sparse(&self, pass: &Pass, features: Range<usize>) -> Vec<(usize, f64)> {
        let lines = pass.matrix.compressed().expect("the matrix is sparse");
        let sum = |term| {
            let (mut sum, mut stored) = (0.0, 0.0);
            for (row, value) in lines.line(term) {
                sum += pass.vector[row] * pass.deviation(value, term);
                stored += pass.vector[row];
            }
            (term, sum + (pass.total - stored) * pass.deviation(0.0, term))
        };
        features.map(sum).collect()
    }

    #[simd]
    fn sum_blocks<S: Simd>(&self, simd: S, pass: &Pass, blocks: Range<usize>) -> Vec<(usize, f64)> {
        let mut by_block = [[[0.0; 8]; 8]; BLOCKS_PER_TASK];
        let mut words = [0; BLOCKS_PER_TASK * PACKED_BAND];
        for (rows, values) in pass.rows.chunks(PACKED_BAND).zip(pass.values.chunks(PACKED_BAND)) {
            self.packed.gather(blocks.clone(), rows, &mut words);
            for (lanes, words) in by_block[..blocks.len()].iter_mut().zip(words.chunks(rows.len()))
            {
                add_planes(simd, bytemuck::cast_slice(words), values, lanes);
            }
        }
        let mut sums = Vec::with_capacity(blocks.len() * BLOCK);
        for (block, lanes) in blocks.zip(&by_block) {
            let (above_lowest, highest) = lanes.as_flattened().split_at(BLOCK);
            let slots = self.slots[block * BLOCK..].iter().zip(above_lowest).zip(highest);
            for ((&(feature, values), above_lowest), highest) in slots {
                let term = self.first_term[feature];
                let sum = (pass.total - above_lowest) * pass.deviation(values[0], term)
                    + (above_lowest - highest) * pass.deviation(values[1], term)
                    + highest * pass.deviation(values[2], term);
                sums.push((term, sum));
            }
        }
        sums
    }

    fn sum_levels(&self, pass: &Pass, feature: usize, codes: &[u16]) -> Vec<(usize, f64)> {
        let terms = self.first_term[feature]..self.first_term[feature + 1];
        let mut by_code = vec![0.0; terms.len() + 1];
        for (&row, value) in pass.rows.iter().zip(&pass.values) {
            by_code[usize::from(codes[row as usize]).min(terms.len())] += value;
        }
        let sum = |(term, own): (usize, f64)| {
            (term, own * pass.deviation(1.0, term) + (pass.total - own) * pass.deviation(0.0, term))
        };
        terms.zip(by_code).map(sum).collect()
    }
}

/// Adds each row's value in the lanes where its planes have a bit.
#[inline(always)]
fn add_planes<S: Simd>(simd: S, planes: &[[u8; 8]], values: &[f64], lanes: &mut [[f64; 8]; 8]) {
    let mut sums = [f64x8::splat(simd, 0.0); 8];
    for part in 0..8 {
        sums[part] = f64x8::load_array_ref(simd, &lanes[part]);
    }
    for (planes, &value) in planes.iter().zip(values) {
        for part in 0..8 {
            let chosen = mask64x8::from_bitmask(simd, planes[part].into());
            sums[part] = chosen.select(sums[part] + value, sums[part]);
        }
    }
    for part in 0..8 {
        sums[part].store_array(&mut lanes[part]);
    }
}

fn ranges(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(step).map(move |first| first..len.min(first + step))
}

fn bands(n_rows: usize) -> impl Iterator<Item = Range<usize>> {
    ranges(n_rows, TILE_ROWS)
}
