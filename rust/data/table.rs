//! The encoded table: every column as keys, in the narrowest storage that holds them.

use std::ops::Range;
use std::sync::Mutex;

use fearless_simd_macros::simd;

use super::rank::{Extent, Ranker};
use super::{MAX_LEVELS, MISSING, Matrix, Packed, Planes, SparseKeys};
use crate::error::ensure;
use crate::parallel::Job;
use crate::rng::{Purpose, Rng};
use crate::simd::*;
use crate::{Error, Result};

/// Packed columns are drawn as candidates a block at a time, which is only as good as drawing them
/// one by one when there are many blocks and a node draws several.
const MIN_PACKED_COLUMNS: usize = 512;
const MIN_PACKED_CANDIDATES: usize = 64;

/// Whether columns of few values are packed into blocks, and the seed that deals them to blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Packing(Option<u64>);

impl Packing {
    pub const NONE: Self = Self(None);

    pub fn for_candidates(max_features: usize, seed: u64) -> Self {
        Self((max_features >= MIN_PACKED_CANDIDATES).then_some(seed))
    }
}

/// Where a column's keys are: a byte offset or a packed slot, above a few bits of description.
#[derive(Clone, Copy, Default)]
pub struct Place(u64);

impl Place {
    /// log2 of the bytes in a key.
    pub const WIDTH: u64 = 0b11;
    /// The column cannot be read by a plain gather at a 32-bit offset.
    pub const IRREGULAR: u64 = 0b100;
    const PACKED: u64 = 0b1000;
    pub const FLAGS: u64 = 0b1111;

    fn packed(slot: usize) -> Self {
        Self((slot as u64) << 4 | Self::PACKED | Self::IRREGULAR)
    }

    #[inline(always)]
    pub fn packed_slot(self) -> Option<usize> {
        (self.0 & Self::PACKED != 0).then_some(self.0 as usize >> 4)
    }

    #[inline(always)]
    pub fn width(self) -> u32 {
        (self.0 & Self::WIDTH) as u32
    }

    #[inline(always)]
    fn mask(self) -> i32 {
        (u32::MAX >> (32 - (8 << self.width()))) as i32
    }

    #[inline(always)]
    pub fn offset(self) -> usize {
        (self.0 & !Self::FLAGS) as usize
    }
}

/// Columns of keys, one after another, each one, two or four bytes wide.
#[derive(Default)]
pub struct Ranks {
    bytes: Vec<u8>,
    places: Vec<u64>,
}

impl Ranks {
    pub fn reset(&mut self, n_columns: usize) {
        self.bytes.clear();
        self.places.resize(n_columns, 0);
    }

    #[inline(always)]
    pub fn set(&mut self, column: usize, keys: &[i32], largest: i32) {
        let offset = self.bytes.len();
        let width = u32::from(largest > 0xff) + u32::from(largest > 0xffff);
        // A gather reads four bytes at the last key, and offsets leave room for the flags.
        let end = offset + ((keys.len() << width) + 4).next_multiple_of(16);
        self.bytes.resize(end, 0);
        let bytes = &mut self.bytes[offset..];
        match width {
            0 => bytes.iter_mut().zip(keys).for_each(|(to, &key)| *to = key as u8),
            1 => (bytes.as_chunks_mut().0.iter_mut().zip(keys))
                .for_each(|(to, &key)| *to = (key as u16).to_le_bytes()),
            _ => (bytes.as_chunks_mut().0.iter_mut().zip(keys))
                .for_each(|(to, &key)| *to = key.to_le_bytes()),
        }
        let irregular = if end > i32::MAX as usize { Place::IRREGULAR } else { 0 };
        self.places[column] = offset as u64 | u64::from(width) | irregular;
    }

    #[inline(always)]
    pub fn place(&self, column: usize) -> Place {
        Place(self.places[column])
    }

    /// The low halves of several columns' places.
    #[inline(always)]
    pub fn places<S: Simd>(&self, columns: i32x16<S>) -> i32x16<S> {
        gather(bytemuck::cast_slice(&self.places), columns << 3)
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline(always)]
    pub fn key(&self, place: Place, row: usize) -> i32 {
        let bytes = &self.bytes[place.offset() + (row << place.width())..];
        i32::from_le_bytes(*bytes.first_chunk().expect("columns are padded")) & place.mask()
    }

    /// The keys of several rows in one unpacked column.
    #[inline(always)]
    pub fn keys<S: Simd>(&self, place: Place, rows: i32x16<S>) -> i32x16<S> {
        gather(&self.bytes[place.offset()..], rows << place.width()) & place.mask()
    }
}

/// Holds no values: thresholds are read from the matrix that it was made from.
pub struct Table {
    n_rows: usize,
    /// For each column the number of category codes, or 0 if it is numeric. A code's key is one more.
    pub levels: Vec<u32>,
    pub has_categories: bool,
    pub ranks: Ranks,
    pub packed: Packed,
    /// If present, it holds every column.
    pub sparse: Option<SparseKeys>,
}

impl Table {
    pub fn encode(matrix: &Matrix, levels: &[u32], packing: Packing, job: &Job) -> Result<Self> {
        let (n_rows, n_columns) = (matrix.n_rows(), matrix.n_columns());
        ensure!(n_columns > 0 && levels.len() == n_columns, "levels must be given for each column");
        ensure!(levels.iter().all(|&n| n as usize <= MAX_LEVELS), "a column has too many levels");
        matrix.require(0..n_columns)?;
        let mut table = Self {
            n_rows,
            levels: levels.to_vec(),
            has_categories: levels.iter().any(|&n| n > 0),
            ranks: Ranks::default(),
            packed: Packed::default(),
            sparse: None,
        };
        if let Some(lines) = matrix.compressed() {
            ensure!(lines.by_column, "a sparse matrix must be stored by column for fitting");
            ensure!(!table.has_categories, "a sparse matrix cannot hold categories");
            // A byte a cell is faster, and is used when it is small or no larger than the input.
            if n_rows * n_columns > (12 * lines.values.len()).max(1 << 20) {
                table.sparse = Some(SparseKeys::encode(n_rows, lines, job)?);
                return Ok(table);
            }
        }
        table.encode_dense(matrix, packing.0.filter(|_| n_columns >= MIN_PACKED_COLUMNS), job)?;
        Ok(table)
    }

    fn encode_dense(
        &mut self,
        matrix: &Matrix,
        packing_seed: Option<u64>,
        job: &Job,
    ) -> Result<()> {
        let (n_rows, n_columns) = (self.n_rows(), self.n_columns());
        let mut ranks = Ranks::default();
        ranks.reset(n_columns);
        if packing_seed.is_none() {
            // Untouched pages cost nothing, and the vector then never moves. If the system will not
            // promise so much, the vector grows as needed.
            let widest = if n_rows > 0xffff { 4 } else { 2 };
            ranks.bytes.try_reserve_exact(n_columns * (widest * n_rows + 20)).ok();
        }
        // Neighbouring columns share cache lines in a row-major matrix, so they are read together,
        // as far as their float copies stay small beside the table.
        let width = ((1 << 15) / n_rows).max((n_columns / (8 * job.threads())).min(8)).clamp(1, 64);
        let tiles = (0..n_columns).step_by(width).map(|first| first..n_columns.min(first + width));
        let shared = Mutex::new(ranks);
        let few_valued = job.map(tiles, |encoder: &mut Encoder, columns| {
            let pack = packing_seed.is_some();
            dispatch!(job.level(), simd => encoder.encode(simd, matrix, &self.levels, columns, pack, &shared))
        })?;
        self.ranks = shared.into_inner().expect("no panic while locked");

        let mut few_valued: Vec<_> = few_valued.into_iter().flatten().collect();
        if let Some(seed) = packing_seed.filter(|_| few_valued.len() >= MIN_PACKED_COLUMNS) {
            // Neighbours are often correlated, and should not be drawn together.
            Rng::new(seed, Purpose::Blocks, 0).shuffle(&mut few_valued);
            self.packed = Packed::new(n_rows, &few_valued, job)?;
            for (slot, (column, _)) in few_valued.iter().enumerate() {
                self.ranks.places[*column] = Place::packed(slot).0;
            }
        } else {
            for (column, planes) in few_valued {
                let keys: Vec<i32> = (0..n_rows).map(|row| planes.key(row)).collect();
                self.ranks.set(column, &keys, 3);
            }
        }
        for column in (0..n_columns).filter(|&column| self.levels[column] > 0) {
            self.ranks.places[column] |= Place::IRREGULAR;
        }
        // Keeps a gather valid when every column is packed.
        self.ranks.bytes.extend([0; 4]);
        Ok(())
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    pub fn n_columns(&self) -> usize {
        self.levels.len()
    }

    /// Visits the row and key of a column's cells. A sparse column leaves out those that are not
    /// stored, and returns their key.
    #[inline]
    pub fn for_each_key(
        &self,
        column: usize,
        mut visit: impl FnMut(usize, usize),
    ) -> Option<usize> {
        if let Some(sparse) = &self.sparse {
            let (rows, keys) = sparse.column(column);
            rows.iter().zip(keys).for_each(|(&row, &key)| visit(row as usize, key as usize));
            return Some(sparse.zero_key(column) as usize);
        }
        let place = self.ranks.place(column);
        match place.packed_slot() {
            Some(slot) => {
                (0..self.n_rows).for_each(|row| visit(row, self.packed.key(slot, row) as usize))
            }
            None => {
                (0..self.n_rows).for_each(|row| visit(row, self.ranks.key(place, row) as usize))
            }
        }
        None
    }

    pub fn packed_slot(&self, column: usize) -> Option<usize> {
        self.ranks.places.get(column).and_then(|&place| Place(place).packed_slot())
    }
}

#[derive(Default)]
struct Encoder {
    ranker: Ranker,
    values: Vec<f64>,
    keys: Vec<i32>,
}

impl Encoder {
    /// Stores the columns' keys in `ranks`, but returns those that can be packed if `pack` is set.
    #[simd]
    fn encode<S: Simd>(
        &mut self,
        simd: S,
        matrix: &Matrix,
        levels: &[u32],
        columns: Range<usize>,
        pack: bool,
        ranks: &Mutex<Ranks>,
    ) -> Result<Vec<(usize, Planes)>> {
        let n_rows = matrix.n_rows();
        let stride = padded(n_rows);
        let values = scratch(&mut self.values, stride * columns.len());
        let listed: Vec<u32> = columns.clone().map(|column| column as u32).collect();
        matrix.read(0..n_rows, &listed, values, [1, stride]);
        let keys = scratch(&mut self.keys, stride);
        let mut few_valued = Vec::new();
        for (column, values) in columns.zip(values.chunks_mut(stride)) {
            values[n_rows..].fill(f64::NAN);
            let extent = Extent::of(simd, values);
            if !extent.is_finite() {
                return Err(Error::Infinite { column });
            }
            let levels = levels[column];
            let largest = if levels > 0 {
                ensure!(
                    extent.high < f64::from(levels),
                    "column {column} has an unknown category code"
                );
                for (key, &code) in keys.iter_mut().zip(&*values) {
                    *key = if code >= 0.0 { code as i32 + 1 } else { MISSING };
                }
                levels as i32
            } else if pack && let Some(planes) = Planes::of(simd, values, n_rows, extent) {
                few_valued.push((column, planes));
                continue;
            } else {
                self.ranker.rank(simd, values, n_rows, extent, keys)
            };
            ranks.lock().expect("no panic while locked").set(column, &keys[..n_rows], largest);
        }
        Ok(few_valued)
    }
}
