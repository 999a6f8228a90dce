//! Columns of at most three values, packed into blocks of 32 features at two bits a cell.
//!
//! One word holds a row of a block, so one load gives a split kernel that row's value in 32
//! features. [`BitPlanes`] describes the two bits.

use super::bit_planes::{BitPlanes, RANK_OF_BITS};
use crate::Result;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};
use crate::runtime::parallel::Job;

/// Features in a block. One `u64` holds a row of a block: plane a in its low half, and plane b in
/// its high half.
pub const BLOCK: usize = 32;

/// Blocks of features. Slot `s` is lane `s % BLOCK` of block `s / BLOCK`.
#[derive(Default)]
pub struct Packed {
    words: Vec<u64>,
    row_stride: usize,
    block_stride: usize,
    features: Vec<i32>,
    n_slots: usize,
    has_missing: Vec<bool>,
}

impl Clone for Packed {
    fn clone(&self) -> Self {
        let (words, features) = (memory::copied(&self.words), memory::copied(&self.features));
        Self { words, features, has_missing: memory::copied(&self.has_missing), ..*self }
    }
}

impl Packed {
    /// Packs the columns in the order given. The blocks of a row are contiguous, so that a small
    /// node's rows stay in the cache for its whole subtree.
    ///
    /// ```text
    /// for each 64 rows, and each block of 32 columns:
    ///     square = the 32 words of plane a, then the 32 words of plane b
    ///     transpose its 64 x 64 bits, so that word i is row i of the block
    /// ```
    pub(super) fn new(n_rows: usize, columns: &[(usize, BitPlanes)], job: &Job) -> Result<Self> {
        // Each row takes an odd number of cache lines, so that rows do not compete for the same
        // cache sets.
        let row_stride = (columns.len().div_ceil(BLOCK * 8) | 1) * 8;
        let mut words = memory::zeroed(n_rows * row_stride);
        job.map(words.chunks_mut(64 * row_stride).enumerate(), |(): &mut (), (band, rows)| {
            for (block, columns) in columns.chunks(BLOCK).enumerate() {
                let mut square = [0; 64];
                for (lane, (_, planes)) in columns.iter().enumerate() {
                    [square[lane], square[BLOCK + lane]] = planes.words[band];
                }
                transpose(&mut square);
                rows.chunks_mut(row_stride).zip(square).for_each(|(row, word)| row[block] = word);
            }
            Ok(())
        })?;
        let mut features: Vec<i32> = columns.iter().map(|column| column.0 as i32).guarded_collect();
        features.guarded_resize(columns.len().next_multiple_of(BLOCK), 0);
        let has_missing = columns
            .chunks(BLOCK)
            .map(|block| block.iter().any(|column| column.1.has_missing))
            .guarded_collect();
        Ok(Self {
            words,
            row_stride,
            block_stride: 1,
            features,
            n_slots: columns.len(),
            has_missing,
        })
    }

    /// Empty blocks that grow through [`Packed::push`].
    pub fn growable(n_rows: usize) -> Self {
        Self { row_stride: 1, block_stride: n_rows, ..Self::default() }
    }

    /// Appends a copy of one slot of `source`.
    pub fn push(&mut self, source: &Self, slot: usize) {
        let (block, lane) = (self.n_slots / BLOCK, self.n_slots % BLOCK);
        self.words.guarded_resize((block + 1) * self.block_stride, 0);
        self.features.guarded_resize((block + 1) * BLOCK, 0);
        self.has_missing.guarded_resize(block + 1, false);
        for (row, word) in self.words[block * self.block_stride..].iter_mut().enumerate() {
            *word |= (source.word(slot / BLOCK, row) >> (slot % BLOCK) & (1 << BLOCK | 1)) << lane;
        }
        self.features[self.n_slots] = source.features[slot];
        self.has_missing[block] |= source.has_missing[slot / BLOCK];
        self.n_slots += 1;
    }

    pub fn n_blocks(&self) -> usize {
        self.has_missing.len()
    }

    /// Spare lanes of the last block are constant, and name feature 0.
    #[inline(always)]
    pub fn features(&self, block: usize) -> &[i32; BLOCK] {
        &self.features.as_chunks().0[block]
    }

    #[inline(always)]
    pub fn has_missing(&self, block: usize) -> bool {
        self.has_missing[block]
    }

    #[inline(always)]
    pub fn word(&self, block: usize, row: usize) -> u64 {
        self.words[row * self.row_stride + block * self.block_stride]
    }

    /// Copies the words of some rows in neighbouring blocks to `out`, block after block. The source
    /// is read row by row, so that each cache line is loaded once.
    #[inline(always)]
    pub fn gather(&self, blocks: std::ops::Range<usize>, rows: &[i32], out: &mut [u64]) {
        assert!(self.block_stride == 1, "rows are contiguous");
        for (at, &row) in rows.iter().enumerate() {
            let line = &self.words[row as usize * self.row_stride..][blocks.clone()];
            for (block, &word) in line.iter().enumerate() {
                out[block * rows.len() + at] = word;
            }
        }
    }

    #[inline(always)]
    pub fn rank(&self, slot: usize, row: usize) -> i32 {
        rank(self.word(slot / BLOCK, row), slot % BLOCK)
    }
}

/// One lane's rank in a row of a block.
#[inline(always)]
pub(super) fn rank(word: u64, lane: usize) -> i32 {
    let bits = word >> lane;
    RANK_OF_BITS[(bits & 1 | bits >> (BLOCK - 1) & 2) as usize]
}

/// Transposes 64 x 64 bits by swapping ever smaller off-diagonal quarters.
fn transpose(square: &mut [u64; 64]) {
    let mut low_halves = u64::from(u32::MAX);
    for width in [32, 16, 8, 4, 2, 1] {
        for pair in square.chunks_exact_mut(2 * width) {
            let (upper, lower) = pair.split_at_mut(width);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let swapped = (*upper >> width ^ *lower) & low_halves;
                *upper ^= swapped << width;
                *lower ^= swapped;
            }
        }
        low_halves ^= low_halves << (width / 2);
    }
}
