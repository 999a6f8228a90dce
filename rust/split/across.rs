//! The kernel for tiny nodes, with one feature in each lane.

use fearless_simd_macros::simd;

use crate::criterion::{NOT_ALLOWED, Sample, Sums};
use crate::data::{MISSING, Place, Ranks};
use crate::simd::*;

/// Whether this kernel beats taking the candidates one at a time. It pays for all sixteen lanes,
/// and its work grows with the square of the rows.
#[inline(always)]
pub fn suits(n_rows: usize, n_candidates: usize) -> bool {
    n_rows <= LANES && n_rows <= n_candidates + 1
}

pub struct Outcome<S: Simd> {
    pub gains: f32x16<S>,
    /// Bit sets of the lanes that are not constant, and of those that could not be read here.
    pub varying: u32,
    pub irregular: u32,
}

/// The exact best gain of each of the first `count` features.
#[simd]
pub fn best_gains<S: Simd>(
    simd: S,
    ranks: &Ranks,
    sample: &mut Sample,
    features: i32x16<S>,
    count: usize,
) -> Outcome<S> {
    let zero = i32x16::splat(simd, 0);
    let places = ranks.places(features);
    let regular = (places & Place::IRREGULAR as i32).simd_eq(0);
    let offsets = regular.select(places & !(Place::FLAGS as i32), zero);
    let widths = places & Place::WIDTH as i32;
    let unused_bits = i32x16::splat(simd, 32) - (i32x16::splat(simd, 8) << widths);
    let masks = (u32x16::splat(simd, u32::MAX) >> unused_bits.cast_unsigned()).cast_signed();

    let mut keys = [zero; LANES];
    let keys = &mut keys[..sample.len()];
    let (mut low, mut high) = (i32x16::splat(simd, i32::MAX), zero);
    for (key, &row) in keys.iter_mut().zip(sample.rows()) {
        *key = gather(ranks.bytes(), offsets + (i32x16::splat(simd, row) << widths)) & masks;
        (low, high) = (low.min(*key), high.max(*key));
    }
    let drawn = first_lanes(simd, count);
    let varying = low.simd_lt(high) & regular & drawn;
    let mut gains = best_over_rows(simd, keys, sample);
    if (low.simd_eq(MISSING) & varying).any_true() {
        for key in keys.iter_mut() {
            *key = key.simd_eq(MISSING).select(high + 1, *key);
        }
        gains = gains.max(best_over_rows(simd, keys, sample));
    }
    Outcome {
        gains,
        varying: varying.to_bitmask() as u32,
        irregular: (drawn & !regular).to_bitmask() as u32,
    }
}

#[inline(always)]
fn best_over_rows<S: Simd>(simd: S, keys: &[i32x16<S>], sample: &mut Sample) -> f32x16<S> {
    let mut best = f32x16::splat(simd, NOT_ALLOWED);
    for &bounds in keys {
        best = best.max(sample.scorer.gains(
            simd,
            0,
            #[inline(always)]
            |pass| {
                let (rows, words) = sample.words.pass(pass);
                let mut sums = Sums::zero(simd);
                for (&key, word) in keys[rows].iter().zip(words) {
                    sums.add_where(bounds.simd_gt(key), word);
                }
                sums
            },
        ));
    }
    best
}
