//! A node's sums over the planes of all packed blocks, which are to packed features what
//! histograms are to the others.

use std::ops::Range;

use fearless_simd_macros::simd;

use super::Candidates;
use super::bins::MIN_SHARED_CELLS;
use super::blocks::{PlaneSums, plane_gains, sum_planes};
use crate::Result;
use crate::criterion::{Passes, Scorer, TreeWords, Word};
use crate::data::Packed;
use crate::parallel::Job;
use crate::rng::Rng;
use crate::simd::*;

/// A task's words, one cache line from each row of a band, stay in the first-level cache.
const TASK_BLOCKS: usize = 8;
const BAND: usize = 256;

#[derive(Default)]
pub struct PlaneHistogram {
    /// By block and pass.
    sums: Vec<PlaneSums>,
    totals: Passes,
    n_passes: usize,
}

impl PlaneHistogram {
    /// Returns the sums over all the rows.
    pub fn sum(
        &mut self,
        packed: &Packed,
        rows: &[i32],
        words: &TreeWords,
        threads: usize,
        job: &Job,
    ) -> Result<Passes> {
        let n_passes = words.n_passes;
        let word = |pass: usize| move |&row: &i32| words.words[row as usize * n_passes + pass];
        let passes: Vec<Vec<Word>> =
            (0..n_passes).map(|pass| rows.iter().map(word(pass)).collect()).collect();
        self.totals = [0, 1].map(|pass| passes.get(pass).map_or(0, |words| words.iter().sum()));
        self.n_passes = n_passes;
        self.sums.resize(packed.n_blocks() * n_passes, PlaneSums::default());
        let threads =
            if 4 * rows.len() * packed.n_blocks() >= MIN_SHARED_CELLS { threads } else { 1 };
        let tasks = self.sums.chunks_mut(TASK_BLOCKS * n_passes).enumerate();
        job.map_with(&mut vec![(); threads], tasks, |(), (task, sums)| {
            let blocks = task * TASK_BLOCKS..task * TASK_BLOCKS + sums.len() / n_passes;
            dispatch!(job.level(), simd => sum_blocks(simd, packed, blocks, rows, &passes, sums));
            Ok(())
        })?;
        Ok(self.totals)
    }

    #[inline(always)]
    pub fn subtract(&mut self, child: &Self) {
        let parts: &[i32] = bytemuck::cast_slice(&child.sums);
        for (sum, part) in bytemuck::cast_slice_mut::<_, i32>(&mut self.sums).iter_mut().zip(parts)
        {
            *sum -= part;
        }
        self.totals = [self.totals[0] - child.totals[0], self.totals[1] - child.totals[1]];
    }

    /// The feature with the best score, and its sums by key and pass.
    #[simd]
    pub fn best<S: Simd>(
        &self,
        simd: S,
        scorer: &mut Scorer,
        packed: &Packed,
        candidates: &Candidates,
        rng: &mut Rng,
    ) -> Option<(usize, [Word; 8])> {
        let (mut best, mut best_rank) = (None, (f32::MIN_POSITIVE, false, 0));
        for block in 0..packed.n_blocks() {
            let sums = &self.sums[block * self.n_passes..][..self.n_passes];
            let halves = plane_gains(simd, scorer, sums, packed.has_missing(block));
            for (half, gains) in halves.iter().enumerate() {
                // No score exceeds its gain.
                for lane in set_bits(gains.simd_ge(best_rank.0).to_bitmask()) {
                    let feature = packed.features(block)[half * LANES + lane] as usize;
                    let (factor, is_free) = candidates.standing(simd, feature);
                    let rank = (factor * gains[lane], is_free, rng.bits());
                    if rank > best_rank {
                        (best, best_rank) = (Some((feature, block, half, lane)), rank);
                    }
                }
            }
        }
        let (feature, block, half, lane) = best?;
        let mut cells = [0; 8];
        for pass in 0..self.n_passes {
            let [a, b, missing] = [0, 2, 4].map(|plane| {
                let [low, high] = self.sums[block * self.n_passes + pass][plane + half];
                Word::from(high[lane]) << 32 | Word::from(low[lane])
            });
            let by_key = [missing, self.totals[pass] - a - missing, a - (b - missing), b - missing];
            for (key, sum) in by_key.into_iter().enumerate() {
                cells[key * self.n_passes + pass] = sum;
            }
        }
        Some((feature, cells))
    }
}

#[simd]
fn sum_blocks<S: Simd>(
    simd: S,
    packed: &Packed,
    blocks: Range<usize>,
    rows: &[i32],
    passes: &[Vec<Word>],
    sums: &mut [PlaneSums],
) {
    sums.fill(PlaneSums::default());
    let mut bits = [0u64; TASK_BLOCKS * BAND];
    for (band, rows) in rows.chunks(BAND).enumerate() {
        packed.gather(blocks.clone(), rows, &mut bits);
        let planes = bytemuck::cast_slice::<_, [u16; 4]>(&bits).chunks(rows.len());
        for ((block, planes), sums) in blocks.clone().zip(planes).zip(sums.chunks_mut(passes.len()))
        {
            for (words, sums) in passes.iter().zip(sums) {
                let mut part = PlaneSums::default();
                sum_planes(
                    simd,
                    planes,
                    &words[band * BAND..],
                    packed.has_missing(block),
                    &mut part,
                );
                let parts = part.as_flattened().as_flattened();
                for (sum, part) in sums.as_flattened_mut().as_flattened_mut().iter_mut().zip(parts)
                {
                    *sum += part;
                }
            }
        }
    }
}
