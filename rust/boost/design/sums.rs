//! The inner products of all terms with a vector over the rows, with a kernel for each storage.
//!
//! This is the one pass over the data in a step of linear boosting. Each term is summed by one
//! thread in a fixed order, so the result does not depend on the number of threads.

use std::ops::Range;

use fearless_simd::mask64x8;
use fearless_simd_macros::simd;

use super::{Design, TILE_COLUMNS, bands, ranges};
use crate::Result;
use crate::boost::math::load8;
use crate::data::{BLOCK, Matrix};
use crate::runtime::memory::{self, GuardedCollect, Room};
use crate::runtime::parallel::Job;
use crate::runtime::simd::*;

/// A cache line of each packed row.
const BLOCKS_PER_TASK: usize = 8;
const PACKED_BAND: usize = 256;
/// Threads share a product if the matrix has at least this many cells.
const MIN_SHARED_CELLS: usize = 1 << 19;

enum Task<'a> {
    Unpacked(Range<usize>),
    Blocks(Range<usize>),
    Categorical(usize, &'a [u16]),
}

/// One call of [`Design::sums`].
struct Product<'a> {
    matrix: &'a Matrix<'a>,
    vector: &'a [f64],
    centres: &'a [f64],
    squared: bool,
    /// The rows where the vector is not zero, its values there, and their sum in row order. Kernels
    /// get the sum over a column's remaining rows by subtracting from `total`. They add in the same
    /// order, so that difference is exactly zero if no rows remain.
    rows: Vec<i32>,
    values: Vec<f64>,
    total: f64,
}

impl Product<'_> {
    #[inline(always)]
    fn deviation(&self, value: f64, term: usize) -> f64 {
        let deviation = value - self.centres[term];
        if self.squared { deviation * deviation } else { deviation }
    }
}

impl Design {
    /// For each term, the sum over rows of `vector` times the term's deviation from its centre, or
    /// times the square of that. `vector` is padded with zeros. There is a tile for each thread.
    pub(in crate::boost) fn sums(
        &self,
        matrix: &Matrix,
        vector: &[f64],
        centres: &[f64],
        squared: bool,
        tiles: &mut [Vec<f64>],
        job: &Job,
    ) -> Result<Vec<f64>> {
        let mut rows = Vec::new();
        if self.unpacked.len() < self.terms.len() || matrix.compressed().is_some() {
            rows.room_for(self.n_rows)
                .extend((0..self.n_rows as i32).filter(|&row| vector[row as usize] != 0.0));
        }
        let values: Vec<f64> = rows.iter().map(|&row| vector[row as usize]).guarded_collect();
        let total = values.iter().sum();
        let product = Product { matrix, vector, centres, squared, rows, values, total };
        let tasks = ranges(self.unpacked.len(), TILE_COLUMNS)
            .map(Task::Unpacked)
            .chain(ranges(self.packed.n_blocks(), BLOCKS_PER_TASK).map(Task::Blocks))
            .chain(
                self.categorical.iter().map(|(feature, codes)| Task::Categorical(*feature, codes)),
            );
        let shared = self.n_rows * self.slot_of_feature.len() >= MIN_SHARED_CELLS;
        let tiles = if shared { tiles } else { &mut tiles[..1] };
        let parts = job.map_with(tiles, tasks, |tile, task| {
            Ok(match task {
                Task::Unpacked(places) if matrix.compressed().is_some() => {
                    self.sum_sparse(&product, places)
                }
                Task::Unpacked(places) => {
                    dispatch!(job.level(), simd => self.sum_dense(simd, &product, places, tile))
                }
                Task::Blocks(blocks) => {
                    dispatch!(job.level(), simd => self.sum_blocks(simd, &product, blocks))
                }
                Task::Categorical(feature, codes) => self.sum_levels(&product, feature, codes),
            })
        })?;
        let mut sums = memory::zeroed(self.terms.len());
        parts.into_iter().flatten().for_each(|(term, sum)| sums[term] = sum);
        Ok(sums)
    }

    /// Dense numeric columns.
    ///
    /// ```text
    /// for each band of 1024 rows, and each column:
    ///     16 lanes += (cell - centre) * vector, 16 rows at a time
    ///     sum[column] += the total of the lanes
    /// ```
    #[simd]
    fn sum_dense<S: Simd>(
        &self,
        simd: S,
        product: &Product,
        places: Range<usize>,
        tile: &mut Vec<f64>,
    ) -> Vec<(usize, f64)> {
        let features = &self.unpacked[places.clone()];
        let mut sums: Vec<_> =
            features.iter().map(|&feature| (self.first_term[feature as usize], 0.0)).collect();
        for rows in bands(self.n_rows) {
            let (mut stride, len) = (padded(self.n_rows), padded(rows.len()));
            let cells = if self.copy.is_empty() {
                stride = len;
                let tile = scratch(tile, len * features.len());
                product.matrix.read(rows.clone(), features, tile, [1, len]);
                tile
            } else {
                &self.copy[places.start * stride + rows.start..]
            };
            let vector = product.vector[rows.start..][..len].as_chunks::<LANES>().0;
            for ((term, sum), cells) in sums.iter_mut().zip(cells.chunks(stride)) {
                let (mut halves, centre) = ([f64x8::splat(simd, 0.0); 2], product.centres[*term]);
                for (cells, vector) in cells.as_chunks::<LANES>().0.iter().zip(vector) {
                    for (at, half) in [0, 8].into_iter().zip(&mut halves) {
                        let deviation = load8(simd, cells, at) - centre;
                        let weighted = deviation * load8(simd, vector, at);
                        *half += if product.squared { weighted * deviation } else { weighted };
                    }
                }
                *sum += (halves[0] + halves[1]).reduce_sum();
            }
        }
        sums
    }

    /// Sparse columns. The unstored cells are all zero, so they are added in one term.
    fn sum_sparse(&self, product: &Product, features: Range<usize>) -> Vec<(usize, f64)> {
        let lines = product.matrix.compressed().expect("the matrix is sparse");
        let sum = |term| {
            let (mut sum, mut stored) = (0.0, 0.0);
            for (row, value) in lines.line(term) {
                sum += product.vector[row] * product.deviation(value, term);
                stored += product.vector[row];
            }
            (term, sum + (product.total - stored) * product.deviation(0.0, term))
        };
        features.map(sum).collect()
    }

    /// Packed columns, each of which has three values.
    ///
    /// ```text
    /// for each row where the vector is not zero, and each block of 32 columns:
    ///     add the row's value in those of 64 lanes where its two bit planes are set
    /// for each column:
    ///     its two lanes and the total give the vector's sum at each of its three values
    ///     sum[column] = those sums times (value - centre)
    /// ```
    #[simd]
    fn sum_blocks<S: Simd>(
        &self,
        simd: S,
        product: &Product,
        blocks: Range<usize>,
    ) -> Vec<(usize, f64)> {
        let mut by_block = [[[0.0; 8]; 8]; BLOCKS_PER_TASK];
        let mut words = [0; BLOCKS_PER_TASK * PACKED_BAND];
        for (rows, values) in
            product.rows.chunks(PACKED_BAND).zip(product.values.chunks(PACKED_BAND))
        {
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
                let sum = (product.total - above_lowest) * product.deviation(values[0], term)
                    + (above_lowest - highest) * product.deviation(values[1], term)
                    + highest * product.deviation(values[2], term);
                sums.push((term, sum));
            }
        }
        sums
    }

    /// The indicators of one categorical feature, from the vector's sum at each level.
    fn sum_levels(&self, product: &Product, feature: usize, codes: &[u16]) -> Vec<(usize, f64)> {
        let terms = self.first_term[feature]..self.first_term[feature + 1];
        let mut by_code = memory::zeroed::<f64>(terms.len() + 1);
        for (&row, value) in product.rows.iter().zip(&product.values) {
            by_code[usize::from(codes[row as usize]).min(terms.len())] += value;
        }
        let sum = |(term, own): (usize, f64)| {
            (
                term,
                own * product.deviation(1.0, term)
                    + (product.total - own) * product.deviation(0.0, term),
            )
        };
        terms.zip(by_code).map(sum).guarded_collect()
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
