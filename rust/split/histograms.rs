//! The search for shallow trees in which all features compete.
//!
//! Words are made once for the tree, so a node's sums by bin are its parent's minus its sibling's,
//! and only the smaller child's rows are read. Bins only screen: a cut that is taken is first moved
//! to the best of all keys in the bins on either side of it.

use std::ops::Range;

use fearless_simd_macros::simd;

use super::bins::{BINS, Bins};
use super::{Candidates, Keys, Source, Split};
use crate::Result;
use crate::criterion::{NOT_ALLOWED, Sample, Scorer, Sums, Word};
use crate::parallel::Job;
use crate::rng::Rng;
use crate::simd::*;

/// A gain below this share of the root's risk is the rounding of words.
const NOTHING: f64 = 1e-12;

/// The sums of weights and values, and those of rows if they need a pass of their own.
type Passes = [Word; 2];

/// A node's sums by feature, bin and pass.
#[derive(Default)]
pub struct Histogram {
    sums: Vec<Word>,
    /// Set by a search whose cut has further keys beside it.
    window: Option<Window>,
}

/// The keys of the nearest bins with rows on either side of a cut, and the sums to their left.
struct Window {
    keys: [Range<i32>; 2],
    below: Passes,
}

/// One thread's scratch space for the trees that it grows.
#[derive(Default)]
pub struct BinSearcher {
    /// The passes of each row of the table, side by side.
    words: Vec<Word>,
    n_passes: usize,
    scorer: Scorer,
    /// The root's gain unit times its weight in words, which is the same in every node.
    gain_scale: f64,
    min_gain: f64,
    /// One for each thread, and those that finished nodes gave back.
    partial: Vec<Vec<Word>>,
    spare: Vec<Vec<Word>>,
    cells: Vec<Word>,
    inside: Vec<i32>,
}

impl BinSearcher {
    /// Takes over the words of a tree's quantized root, which must have a single output.
    pub fn start(&mut self, root: &Sample, n_table_rows: usize, threads: usize) {
        self.n_passes = root.words.n_passes();
        let words = scratch(&mut self.words, n_table_rows * self.n_passes);
        for pass in 0..self.n_passes {
            for (&row, &word) in root.rows().iter().zip(root.words.pass(pass).1) {
                words[row as usize * self.n_passes + pass] = word;
            }
        }
        self.scorer.clone_from(&root.scorer);
        self.gain_scale = root.gain_unit * f64::from(root.scorer.weight());
        self.min_gain = NOTHING * root.stats.risk;
        self.partial.resize(threads, Vec::new());
    }

    pub fn sum(&mut self, bins: &Bins, rows: &[i32], job: &Job) -> Result<Histogram> {
        bins.sum(rows, &self.words, self.n_passes, &mut self.partial, job)?;
        let sums = std::mem::replace(&mut self.partial[0], self.spare.pop().unwrap_or_default());
        Ok(Histogram { sums, window: None })
    }

    pub fn recycle(&mut self, histogram: Histogram) {
        self.spare.push(histogram.sums);
    }

    fn enter(&mut self, node: &Histogram) {
        let totals = total(&node.sums[..BINS * self.n_passes], self.n_passes);
        self.scorer.narrow_to(&totals[..self.n_passes]);
    }

    /// The best cut between bins. Ties go to a used feature, and are otherwise broken at random.
    #[simd]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        node: &mut Histogram,
        bins: &Bins,
        source: &Source,
        candidates: &Candidates,
        mut rng: Rng,
    ) -> Option<Split> {
        self.enter(node);
        let (n_passes, penalty) = (self.n_passes, candidates.penalty);
        let free = penalty.map_or(candidates.singles, |(_, used)| &used.singles);
        let open = candidates
            .singles
            .iter()
            .filter(|&&feature| penalty.is_some_and(|(_, used)| used.is_open(feature as usize)));
        let (mut best, mut best_rank) = (None, (0.0, false, 0));
        for (index, &feature) in free.iter().chain(open).enumerate() {
            let (feature, is_free) = (feature as usize, index < free.len());
            let factor = match penalty {
                Some((penalty, _)) if !is_free => penalty.factor(simd, feature, candidates.depth),
                _ => 1.0,
            };
            let scale = bins.scales[feature];
            let n_bins = scale.bin(scale.largest_key as usize) + 1;
            let mut cells = &node.sums[feature * BINS * n_passes..][..n_bins * n_passes];
            if let Some(order) = source.order(feature) {
                let ordered = scratch(&mut self.cells, cells.len());
                for (cell, &place) in cells.chunks(n_passes).zip(order) {
                    ordered[place as usize * n_passes..][..n_passes].copy_from_slice(cell);
                }
                cells = ordered;
            }
            // Missing values go left with bin 0, or right if the sums start without it.
            let (missing, lottery) = (total(&cells[..n_passes], n_passes), rng.bits());
            for right in [false, true].into_iter().take(1 + usize::from(missing[0] != 0)) {
                let below = missing.map(|sum| if right { -sum } else { 0 });
                let (gain, bin) = peak(simd, &mut self.scorer, cells, n_passes, below);
                let rank = (factor * gain, is_free, lottery);
                if rank.0 > 0.0 && rank > best_rank {
                    let key = if right { scale.largest_key + 1 } else { 0 };
                    let missing = (missing[0] != 0).then_some(key);
                    (best, best_rank) = (Some((feature, gain, bin, below, missing)), rank);
                }
            }
        }

        let (feature, gain, bin, below, missing) = best?;
        let (scale, unit) =
            (bins.scales[feature], self.gain_scale / f64::from(self.scorer.weight()));
        let cells = &node.sums[feature * BINS * n_passes..][..BINS * n_passes];
        let next = (bin + 1..BINS).find(|next| cells[next * n_passes] != 0);
        node.window = next.filter(|_| !scale.is_exact()).map(|next| {
            let before = total(&cells[..bin.max(1) * n_passes], n_passes);
            let left = if bin == 0 { 1..1 } else { scale.keys(bin) };
            Window {
                keys: [left, scale.keys(next)],
                below: [0, 1].map(|at| below[at] + before[at]),
            }
        });
        let bound = scale.keys(bin + 1).start.min(scale.largest_key + 1);
        let [gain, score] = [gain, best_rank.0].map(|gain| f64::from(gain) * unit);
        (gain > self.min_gain).then_some(Split { feature, bound, missing, gain, score })
    }

    /// The bound of the best cut among the keys beside the one that the node's search found.
    #[simd]
    pub fn refine<S: Simd>(
        &mut self,
        simd: S,
        node: &Histogram,
        rows: &[i32],
        keys: &Keys,
        split: &Split,
    ) -> i32 {
        let Some(Window { keys: [left, right], below }) = &node.window else { return split.bound };
        let end = right.end.min(split.missing.filter(|&key| key > 0).unwrap_or(i32::MAX));
        let inside = scratch(&mut self.inside, rows.len() + LANES);
        let mut count = 0;
        for (at, keys) in (0..).step_by(LANES).zip(keys.chunks()) {
            let key = i32x16::load_array_ref(simd, keys);
            let within =
                key.simd_ge(left.start) & key.simd_lt(end) & first_lanes(simd, rows.len() - at);
            count = append_where(within, lane_numbers(simd) + at as i32, inside, count);
        }
        // Cell 0 stays empty, for the cut before the window. No row has a key in the gap.
        let (n_passes, gap) = (self.n_passes, right.start - left.end);
        self.cells.clear();
        self.cells.resize((1 + left.len() + right.len()) * n_passes, 0);
        for &at in &inside[..count] {
            let (key, row) = (keys.as_slice()[at as usize], rows[at as usize] as usize);
            let cell = (1 + key - left.start - gap * i32::from(key >= left.end)) as usize;
            for pass in 0..n_passes {
                self.cells[cell * n_passes + pass] += self.words[row * n_passes + pass];
            }
        }
        self.enter(node);
        let bound =
            left.start + peak(simd, &mut self.scorer, &self.cells, n_passes, *below).1 as i32;
        if bound > left.end { bound + gap } else { bound }
    }
}

impl Histogram {
    /// Turns a parent's sums into those of the child's sibling.
    #[inline(always)]
    pub fn subtract(&mut self, child: &Self) {
        self.sums.iter_mut().zip(&child.sums).for_each(|(sum, part)| *sum -= part);
        self.window = None;
    }

    /// The node's split comes from another search, and needs no refining.
    pub fn forget_search(&mut self) {
        self.window = None;
    }
}

#[inline(always)]
fn total(cells: &[Word], n_passes: usize) -> Passes {
    if n_passes == 1 {
        return [cells.iter().sum(), 0];
    }
    cells.as_chunks::<2>().0.iter().fold([0, 0], |sum, cell| [sum[0] + cell[0], sum[1] + cell[1]])
}

/// The best gain among the cuts after each cell, and the first cell with that gain.
#[inline(always)]
fn peak<S: Simd>(
    simd: S,
    scorer: &mut Scorer,
    cells: &[Word],
    n_passes: usize,
    below: Passes,
) -> (f32, usize) {
    let (mut gains, mut places) = (f32x16::splat(simd, NOT_ALLOWED), i32x16::splat(simd, 0));
    let mut running = below;
    for (band, cells) in cells.chunks(BINS * n_passes).enumerate() {
        let mut left = [[0; BINS]; 2];
        if n_passes == 1 {
            for (left, cell) in left[0].iter_mut().zip(cells) {
                running[0] += cell;
                *left = running[0];
            }
        } else {
            for (at, cell) in (0..BINS).zip(cells.as_chunks::<2>().0) {
                running = [running[0] + cell[0], running[1] + cell[1]];
                [left[0][at], left[1][at]] = running;
            }
        }
        // Lanes after the last cell have an empty side, which is not allowed.
        for chunk in 0..(cells.len() >> (n_passes - 1)).div_ceil(LANES) {
            let own = scorer.gains(
                simd,
                0,
                #[inline(always)]
                |pass| Sums::from_words(simd, &left[pass].as_chunks().0[chunk]),
            );
            let better = own.simd_gt(gains);
            gains = better.select(own, gains);
            places =
                better.select(lane_numbers(simd) + (band * BINS + chunk * LANES) as i32, places);
        }
    }
    let gain = gains.reduce_max();
    (gain, gains.simd_eq(gain).select(places, i32x16::splat(simd, i32::MAX)).reduce_min() as usize)
}
