//! Bit-plane histograms: a node's sums over the planes of all packed blocks. They do for packed
//! features what sums by bin do for the others.

use std::ops::Range;

use fearless_simd_macros::simd;

use super::binning::MIN_SHARED_CELLS;
use crate::Result;
use crate::data::Packed;
use crate::objective::{ChannelSums, FixedPair, Scorer, TreeChannels};
use crate::runtime::memory::{GuardedCollect, GuardedVec};
use crate::runtime::parallel::Job;
use crate::runtime::rng::Rng;
use crate::runtime::simd::*;
use crate::split::Candidates;
use crate::split::kernels::blocks::{
    BitPlaneSums, PLANE_A, PLANE_B, PLANE_MISSING, plane_gains, sum_planes,
};

/// A task sums this many blocks, which are one cache line of a row. It takes the rows in bands,
/// whose lines then stay in the first-level cache.
const TASK_BLOCKS: usize = 8;
const BAND: usize = 256;

#[derive(Default)]
pub struct BitPlaneHistogram {
    /// By block and channel.
    sums: Vec<BitPlaneSums>,
    totals: ChannelSums,
    n_channels: usize,
}

impl BitPlaneHistogram {
    /// Sums the rows' terms over every block's planes, and returns their totals.
    pub fn sum(
        &mut self,
        packed: &Packed,
        rows: &[i32],
        tree: &TreeChannels,
        threads: usize,
        job: &Job,
    ) -> Result<ChannelSums> {
        let n_channels = tree.n_channels;
        let term =
            |channel: usize| move |&row: &i32| tree.terms[row as usize * n_channels + channel];
        let channels: Vec<Vec<FixedPair>> = (0..n_channels)
            .map(|channel| rows.iter().map(term(channel)).guarded_collect())
            .collect();
        self.totals =
            [0, 1].map(|channel| channels.get(channel).map_or(0, |terms| terms.iter().sum()));
        self.n_channels = n_channels;
        self.sums.guarded_resize(packed.n_blocks() * n_channels, BitPlaneSums::default());
        let threads =
            if 4 * rows.len() * packed.n_blocks() >= MIN_SHARED_CELLS { threads } else { 1 };
        let tasks = self.sums.chunks_mut(TASK_BLOCKS * n_channels).enumerate();
        job.map_with(&mut vec![(); threads], tasks, |(), (task, sums)| {
            let blocks = task * TASK_BLOCKS..task * TASK_BLOCKS + sums.len() / n_channels;
            dispatch!(job.level(), simd => sum_blocks(simd, packed, blocks, rows, &channels, sums));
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

    /// The feature with the best score, and its sums by rank and channel.
    ///
    /// ```text
    /// for each block: score both cuts of its 32 features, and keep the best penalized gain
    /// recover the winner's sum at each rank from its planes and the node's totals
    /// ```
    #[simd]
    pub fn best<S: Simd>(
        &self,
        simd: S,
        scorer: &mut Scorer,
        packed: &Packed,
        candidates: &Candidates,
        rng: &mut Rng,
    ) -> Option<(usize, [FixedPair; 8])> {
        let (mut best, mut best_priority) = (None, (f32::MIN_POSITIVE, false, 0));
        for block in 0..packed.n_blocks() {
            let sums = &self.sums[block * self.n_channels..][..self.n_channels];
            let halves = plane_gains(simd, scorer, sums, packed.has_missing(block));
            for (half, gains) in halves.iter().enumerate() {
                // A score is at most its gain, so other lanes cannot win.
                for lane in set_bits(gains.simd_ge(best_priority.0).to_bitmask()) {
                    let feature = packed.features(block)[half * LANES + lane] as usize;
                    let (factor, is_exempt) = candidates.penalty_factor(simd, feature);
                    let priority = (factor * gains[lane], is_exempt, rng.bits());
                    if priority > best_priority {
                        (best, best_priority) = (Some((feature, block, half, lane)), priority);
                    }
                }
            }
        }
        let (feature, block, half, lane) = best?;
        let mut cells = [0; 8];
        for channel in 0..self.n_channels {
            let [a, b, missing] = [PLANE_A, PLANE_B, PLANE_MISSING].map(|plane| {
                let [low, high] = self.sums[block * self.n_channels + channel][plane + half];
                FixedPair::from(high[lane]) << 32 | FixedPair::from(low[lane])
            });
            let by_rank =
                [missing, self.totals[channel] - a - missing, a - (b - missing), b - missing];
            for (rank, sum) in by_rank.into_iter().enumerate() {
                cells[rank * self.n_channels + channel] = sum;
            }
        }
        Some((feature, cells))
    }
}

/// Sums the rows' terms over the planes of some neighbouring blocks:
///
/// ```text
/// for each band of rows:
///     copy the rows' bits of these blocks into a compact buffer
///     for each block and channel: add the band's terms to the lanes set in each plane
/// ```
#[simd]
fn sum_blocks<S: Simd>(
    simd: S,
    packed: &Packed,
    blocks: Range<usize>,
    rows: &[i32],
    channels: &[Vec<FixedPair>],
    sums: &mut [BitPlaneSums],
) {
    sums.fill(BitPlaneSums::default());
    let mut bits = [0u64; TASK_BLOCKS * BAND];
    for (band, rows) in rows.chunks(BAND).enumerate() {
        packed.gather(blocks.clone(), rows, &mut bits);
        let planes = bytemuck::cast_slice::<_, [u16; 4]>(&bits).chunks(rows.len());
        for ((block, planes), sums) in
            blocks.clone().zip(planes).zip(sums.chunks_mut(channels.len()))
        {
            for (terms, sums) in channels.iter().zip(sums) {
                let mut part = BitPlaneSums::default();
                sum_planes(
                    simd,
                    planes,
                    &terms[band * BAND..],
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
