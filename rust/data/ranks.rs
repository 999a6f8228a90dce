//! Columns of ranks, one after another in one buffer. Each takes one, two or four bytes a cell, by
//! its largest rank.

use super::Group;
use crate::runtime::memory::{self, GuardedVec, Room};
use crate::runtime::simd::*;

/// Where a column's ranks are: a byte offset with log2 of their width, or a packed slot.
#[derive(Clone, Copy, Default)]
struct Place(usize);

const TAG_BITS: u32 = 2;
const PACKED: usize = 3;
/// Ranks are prefetched in tables of at least this many columns.
const WIDE: usize = 1024;
const MAX_PREFETCHED: usize = 64;
/// With less unused room a buffer stays whole, so that the allocator reuses it for the next table.
const MAX_UNUSED_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct RankColumns {
    bytes: Vec<u8>,
    places: Vec<Place>,
    n_rows: usize,
}

/// One unpacked column. Ranks of any width are read alike, as four bytes and a mask, since a branch
/// on the width of a random candidate would be mispredicted.
#[derive(Clone, Copy)]
pub struct RankColumn<'a> {
    /// From the column's first rank to the end of the table.
    bytes: &'a [u8],
    /// log2 of the bytes in a rank.
    pub width: u32,
}

impl RankColumn<'_> {
    /// The same column. Given a constant, this lets the compiler specialize on the width.
    #[inline(always)]
    pub fn of_width(self, width: u32) -> Self {
        debug_assert_eq!(width, self.width);
        Self { width, ..self }
    }

    #[inline(always)]
    pub fn ranks<S: Simd, const N: usize>(self, simd: S, rows: Group<N>) -> i32x16<S> {
        rows.read::<S, i32x16<S>>(simd, self.bytes, self.width) & self.mask()
    }

    #[inline(always)]
    pub fn rank(self, row: usize) -> usize {
        let bytes = self.bytes[row << self.width..].first_chunk().expect("columns are padded");
        (i32::from_le_bytes(*bytes) & self.mask()) as usize
    }

    #[inline(always)]
    fn mask(self) -> i32 {
        (u32::MAX >> (32 - (8 << self.width))) as i32
    }
}

impl RankColumns {
    pub fn reset(&mut self, n_columns: usize) {
        self.bytes.clear();
        self.places.guarded_resize(n_columns, Place::default());
    }

    /// Reserves room for the widest ranks, so that the buffer never moves. Pages that stay
    /// untouched cost no memory. If the reservation fails, the buffer grows as needed.
    pub(super) fn reserve(&mut self, n_rows: usize) {
        let widest = if n_rows > 0xffff { 4 } else { 2 };
        let most = self.places.len() * (widest * n_rows + 4);
        memory::fallibly(|| self.bytes.try_reserve_exact(most)).ok();
        // A node reads scattered ranks, and with small pages most reads would also miss the TLB.
        crate::runtime::pages::ask_for_huge(&mut self.bytes);
    }

    /// Gives back much unused room, which counts against a limit on the address space.
    pub(super) fn trim(&mut self) {
        if self.bytes.capacity() - self.bytes.len() > MAX_UNUSED_BYTES {
            self.bytes.shrink_to_fit();
        }
    }

    #[inline(always)]
    pub fn set(&mut self, column: usize, ranks: &[i32], largest: i32) {
        let offset = self.bytes.len();
        self.n_rows = ranks.len();
        let width = usize::from(largest > 0xff) + usize::from(largest > 0xffff);
        self.bytes.room_for((ranks.len() << width) + 4);
        match width {
            0 => self.bytes.extend(ranks.iter().map(|&rank| rank as u8)),
            1 => self.bytes.extend(ranks.iter().flat_map(|&rank| (rank as u16).to_le_bytes())),
            _ => self.bytes.extend_from_slice(bytemuck::cast_slice(ranks)),
        }
        // Padding, since every rank is read as four bytes, the last one too.
        self.bytes.extend([0; 4]);
        self.places[column] = Place(offset << TAG_BITS | width);
    }

    pub(super) fn set_packed(&mut self, column: usize, slot: usize) {
        self.places[column] = Place(slot << TAG_BITS | PACKED);
    }

    /// A packed column's slot. `None` for any other column, and for all of a sparse table's.
    #[inline(always)]
    pub fn packed_slot(&self, column: usize) -> Option<usize> {
        let place = self.places.get(column).filter(|place| place.0 & PACKED == PACKED)?;
        Some(place.0 >> TAG_BITS)
    }

    /// Prefetches the ranks of a few rows, or a whole short column. Only a wide table gains: its
    /// candidates are seldom in the cache, and too short for the hardware's prefetcher.
    #[inline(always)]
    pub fn prefetch(&self, column: usize, rows: &[i32]) {
        if self.places.len() < WIDE {
            return;
        }
        let Place(place) = self.places[column];
        let (first, width) = (place >> TAG_BITS, place & PACKED);
        let n_lines = (self.n_rows << width) / 64 + 2;
        if n_lines <= rows.len().min(MAX_PREFETCHED) {
            (0..n_lines).for_each(|line| prefetch(&self.bytes, first + 64 * line));
        } else if rows.len() <= MAX_PREFETCHED {
            rows.iter().for_each(|&row| prefetch(&self.bytes, first + ((row as usize) << width)));
        }
    }

    /// The column must not be packed.
    #[inline(always)]
    pub fn column(&self, column: usize) -> RankColumn<'_> {
        let Place(place) = self.places[column];
        let bytes = &self.bytes[place >> TAG_BITS..];
        RankColumn { bytes, width: (place & PACKED) as u32 }
    }
}
