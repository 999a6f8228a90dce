//! Vectors of a fixed width on every CPU, so that every instruction set gives the same bits, and
//! the few operations that `fearless_simd` lacks.

use std::ops::{Deref, DerefMut};

use aligned_vec::{AVec, ConstAlign};
use bytemuck::Zeroable;
pub use fearless_simd::prelude::*;
pub use fearless_simd::{Level, dispatch, f32x16, f64x8, i32x16, i64x8, mask32x16, mask64x8};

use super::memory::{self, GuardedVec};

pub const LANES: usize = 16;
/// Adding this to a float rounds it to an integer, which then stands in the lowest bits of the sum.
pub const ROUNDER: f64 = (3u64 << 51) as f64;

/// `count` rounded up to whole vectors.
#[inline(always)]
pub fn padded(count: usize) -> usize {
    count.next_multiple_of(LANES)
}

/// Grows a scratch buffer if needed and returns its first `len` items, with stale contents.
#[inline(always)]
pub fn scratch<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    #[cold]
    fn grow<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) {
        buffer.guarded_resize(len, T::default());
    }
    if buffer.len() < len {
        grow(buffer, len);
    }
    &mut buffer[..len]
}

/// A scratch buffer that starts on a cache line, since a vector that straddles two costs double.
pub struct Aligned<T>(AVec<T, ConstAlign<64>>);

impl<T: Copy + Zeroable> Aligned<T> {
    /// As [`scratch`].
    #[inline(always)]
    pub fn scratch(&mut self, len: usize) -> &mut [T] {
        if self.0.len() < len {
            self.grow(len);
        }
        &mut self.0[..len]
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        let more = len - self.0.len();
        memory::guard::<T, _>(len, || self.0.try_reserve(more).ok());
        self.0.resize(len, T::zeroed());
    }
}

impl<T> Default for Aligned<T> {
    fn default() -> Self {
        Self(AVec::new(64))
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

#[inline(always)]
pub fn lane_numbers<S: Simd>(simd: S) -> i32x16<S> {
    i32x16::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
}

/// True in the first `count` lanes; `count` may exceed the width.
#[inline(always)]
pub fn first_lanes<S: Simd>(simd: S, count: usize) -> mask32x16<S> {
    lane_numbers(simd).simd_lt(count as i32)
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, items: &[i32], at: usize) -> i32x16<S> {
    i32x16::from_slice(simd, &items[at..at + LANES])
}

#[inline(always)]
pub fn store<S: Simd>(vector: i32x16<S>, items: &mut [i32], at: usize) {
    vector.store_slice(&mut items[at..at + LANES]);
}

/// Stores the chosen lanes side by side at `at`, and returns the position after them. A whole
/// vector is written, so there must be room for one.
#[inline(always)]
pub fn append_where<S: Simd>(
    chosen: mask32x16<S>,
    vector: i32x16<S>,
    items: &mut [i32],
    at: usize,
) -> usize {
    if has_mask_registers(vector.simd) {
        store(vector.compress(chosen), items, at);
        return at + chosen.to_bitmask().count_ones() as usize;
    }
    // Without AVX-512 a whole vector is compressed byte by byte, which is slow. Each half is
    // compressed by one shuffle from a lookup table.
    let (items, mut count) = (&mut items[at..at + LANES], 0);
    let (halves, masks) = (vector.split(), chosen.to_vector().split());
    for (half, chosen) in [(halves.0, masks.0), (halves.1, masks.1)] {
        let chosen = chosen.simd_lt(0);
        half.compress(chosen).store_slice(&mut items[count..count + LANES / 2]);
        count += (chosen.to_bitmask() as u8).count_ones() as usize;
    }
    at + count
}

/// True under AVX-512. Without mask registers, a blend costs more than a bitwise `and`.
#[inline(always)]
fn has_mask_registers<S: Simd>(_simd: S) -> bool {
    #[cfg(target_arch = "x86_64")]
    return _simd.level().as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Adds `term` in the chosen lanes.
#[inline(always)]
pub fn add_where<S: Simd>(chosen: mask32x16<S>, sum: i32x16<S>, term: i32) -> i32x16<S> {
    if has_mask_registers(sum.simd) {
        return chosen.select(sum + term, sum);
    }
    sum + (chosen.to_vector() & term)
}

/// Sets the bits of `more` in the chosen lanes.
#[inline(always)]
pub fn or_where<S: Simd>(chosen: mask64x8<S>, bits: i64x8<S>, more: i64) -> i64x8<S> {
    if has_mask_registers(bits.simd) {
        return chosen.select(bits | more, bits);
    }
    bits | (chosen.to_vector() & more)
}

/// `values[index]` for each lane.
#[inline(always)]
pub fn gather<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], indices: &[i32]) -> V {
    let indices = &indices[..V::LEN];
    V::from_fn(
        simd,
        #[inline(always)]
        |lane| values[indices[lane] as u32 as usize],
    )
}

/// Rounds to the nearest integer, which must fit in 32 bits and lands in the low half of each lane.
#[inline(always)]
pub fn round_to_low_bits<S: Simd>(values: f64x8<S>) -> i64x8<S> {
    (values + ROUNDER).bitcast()
}

#[inline(always)]
pub fn low_bytes<S: Simd>(vector: i32x16<S>) -> [u8; LANES] {
    let (low, high) = vector.cast_unsigned().split();
    let (low, high) = low.narrow(high).split();
    low.narrow(high).to_array()
}

/// The positions of the set bits of a mask of lanes, from the lowest.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize % LANES);
        bits &= bits.wrapping_sub(1);
        lane
    })
}

/// Starts loading an item into the cache. The position may be out of bounds.
#[inline(always)]
pub fn prefetch<T>(items: &[T], at: usize) {
    let _address = items.as_ptr().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
}
