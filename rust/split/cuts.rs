//! Kernels that score the cuts of one feature. A cut is a bound: rows with a lower key go left.

use fearless_simd_macros::simd;

use super::Keys;
use crate::criterion::{NOT_ALLOWED, Scorer, Sums, Word, Words};
use crate::simd::*;

/// Up to this many rows, comparing every pair of keys is fastest.
const PAIRS_ROWS: usize = 32;
/// The same, where the alternative has to be exact too.
const EXACT_PAIRS_ROWS: usize = 64;
/// Up to this many rows for each pass, sixteen evenly spaced cuts are tried.
const GRID_ROWS: usize = 96;
const MIN_BINS: usize = 32;
const MAX_BINS: usize = 256;

/// The best of the cuts that were tried.
#[derive(Clone, Copy)]
pub struct Peak {
    pub gain: f32,
    /// The lowest and the highest bound with that gain. Only set if the gain exceeds the floor.
    pub bounds: [i32; 2],
    /// The distance between the cuts that were tried, or 0 if none was left out.
    pub step: i32,
}

/// What the kernels need besides keys and words.
pub struct Scan<'a> {
    pub scorer: &'a mut Scorer,
    pub direction: i8,
    /// The caller has no use for the position of a gain this small.
    pub floor: f32,
}

/// The best gain so far in each lane.
struct Peaks<S: Simd> {
    gains: f32x16<S>,
    bounds: i32x16<S>,
}

impl<S: Simd> Peaks<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { gains: f32x16::splat(simd, NOT_ALLOWED), bounds: i32x16::splat(simd, 0) }
    }

    #[inline(always)]
    fn offer(&mut self, gains: f32x16<S>, bounds: i32x16<S>) {
        let better = gains.simd_gt(self.gains);
        self.gains = better.select(gains, self.gains);
        self.bounds = better.select(bounds, self.bounds);
    }

    #[inline(always)]
    fn finish(self, floor: f32, step: i32) -> Peak {
        let (simd, gain) = (self.gains.simd, self.gains.reduce_max());
        let mut bounds = [0; 2];
        if gain > floor {
            let best = self.gains.simd_eq(gain);
            bounds[0] = best.select(self.bounds, i32x16::splat(simd, i32::MAX)).reduce_min();
            bounds[1] = best.select(self.bounds, i32x16::splat(simd, i32::MIN)).reduce_max();
        }
        Peak { gain, bounds, step: if step > 1 { step } else { 0 } }
    }
}

#[derive(Default)]
pub struct Kernels {
    bin_of_row: Vec<[u8; LANES]>,
    /// One histogram for each pass.
    histograms: Vec<Histogram>,
    events: Vec<Event>,
    running: Vec<Word>,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Histogram([Word; MAX_BINS]);

impl Default for Histogram {
    fn default() -> Self {
        Self([0; MAX_BINS])
    }
}

#[derive(Clone, Copy)]
struct Event {
    key: i32,
    pass: u32,
    word: Word,
}

impl Kernels {
    /// Tries every cut where that is cheap or `exact` asks for it, and otherwise cuts spread evenly
    /// over the node's own range of keys. The choice depends on the data alone, never on the CPU.
    #[inline(always)]
    pub fn screen<S: Simd>(
        &mut self,
        simd: S,
        keys: &Keys,
        words: &Words,
        scan: &mut Scan,
        exact: bool,
    ) -> Peak {
        let span = (keys.high - keys.low) as usize;
        if keys.len <= LANES {
            pairs(simd, keys, words, scan)
        } else if span <= LANES {
            grid(simd, keys, words, scan)
        } else if keys.len <= if exact { EXACT_PAIRS_ROWS } else { PAIRS_ROWS } {
            pairs(simd, keys, words, scan)
        } else if exact {
            self.histogram(simd, keys, words, scan, MAX_BINS)
        } else {
            // Scoring a bin costs about as much as adding a few rows, once for each pass.
            let rows_per_pass = keys.len / words.n_passes().div_ceil(2);
            if rows_per_pass <= GRID_ROWS {
                return grid(simd, keys, words, scan);
            }
            let bins = (rows_per_pass / 6).next_power_of_two().clamp(MIN_BINS, MAX_BINS);
            self.histogram(simd, keys, words, scan, bins)
        }
    }

    /// Tries every cut.
    #[simd]
    pub fn exhaust<S: Simd>(
        &mut self,
        simd: S,
        keys: &Keys,
        words: &Words,
        scan: &mut Scan,
    ) -> Peak {
        if keys.len <= EXACT_PAIRS_ROWS {
            pairs(simd, keys, words, scan)
        } else if ((keys.high - keys.low) as usize) < MAX_BINS {
            self.histogram(simd, keys, words, scan, MAX_BINS)
        } else {
            self.sorted(simd, keys, words, scan)
        }
    }

    #[simd]
    fn histogram<S: Simd>(
        &mut self,
        simd: S,
        keys: &Keys,
        words: &Words,
        scan: &mut Scan,
        bins: usize,
    ) -> Peak {
        let span = (keys.high - keys.low) as u32;
        let shift = (u32::BITS - span.leading_zeros()).saturating_sub(bins.ilog2());
        // The last bin lies to the right of every cut.
        let n_cuts = padded((span >> shift) as usize);
        let bin_of_row = scratch(&mut self.bin_of_row, keys.chunks().len());
        for (bins, chunk) in bin_of_row.iter_mut().zip(keys.chunks()) {
            *bins = low_bytes((i32x16::load_array_ref(simd, chunk) - keys.low) >> shift);
        }
        let histograms = scratch(&mut self.histograms, words.n_passes());
        for (pass, Histogram(histogram)) in histograms.iter_mut().enumerate() {
            for bins in histogram[..n_cuts].as_chunks_mut::<8>().0 {
                i64x8::splat(simd, 0).store_array(bins);
            }
            let (rows, words) = words.pass(pass);
            for (&bin, &word) in bin_of_row.as_flattened()[rows].iter().zip(words) {
                let sum = &mut histogram[bin as usize];
                *sum = sum.wrapping_add(word);
            }
            let mut running = 0;
            for sum in &mut histogram[..n_cuts] {
                running += *sum;
                *sum = running;
            }
        }
        let mut peaks = Peaks::new(simd);
        for first in (0..n_cuts).step_by(LANES) {
            let gains = scan.scorer.gains(
                simd,
                scan.direction,
                #[inline(always)]
                |pass| Sums::from_words(simd, &histograms[pass].0.as_chunks().0[first / LANES]),
            );
            peaks.offer(gains, ((lane_numbers(simd) + (first as i32 + 1)) << shift) + keys.low);
        }
        peaks.finish(scan.floor, 1 << shift)
    }

    #[simd]
    fn sorted<S: Simd>(&mut self, simd: S, keys: &Keys, words: &Words, scan: &mut Scan) -> Peak {
        self.events.clear();
        for pass in 0..words.n_passes() {
            let (rows, words) = words.pass(pass);
            let pairs = keys.keys[rows].iter().zip(words);
            self.events.extend(pairs.map(|(&key, &word)| Event { key, pass: pass as u32, word }));
        }
        self.events.sort_unstable_by_key(|event| event.key);
        let running = scratch(&mut self.running, words.n_passes());
        running.fill(0);
        let left = scratch(&mut self.histograms, words.n_passes());
        let mut ties = self.events.chunk_by(|a, b| a.key == b.key).peekable();
        let mut peaks = Peaks::new(simd);
        while ties.peek().is_some() {
            let mut bounds = [0; LANES];
            for (lane, bound) in bounds.iter_mut().enumerate() {
                let tie = ties.next().unwrap_or_default();
                // Lanes after the last key get an empty side, which is not allowed.
                let in_use = Word::from(!tie.is_empty());
                left.iter_mut().zip(&*running).for_each(|(left, sum)| left.0[lane] = sum * in_use);
                for event in tie {
                    running[event.pass as usize] += event.word;
                    *bound = event.key;
                }
            }
            let gains = scan.scorer.gains(
                simd,
                scan.direction,
                #[inline(always)]
                |pass| Sums::from_words(simd, &left[pass].0.as_chunks().0[0]),
            );
            peaks.offer(gains, i32x16::load_array(simd, bounds));
        }
        peaks.finish(scan.floor, 0)
    }
}

#[inline(always)]
fn gains_at<S: Simd>(bounds: i32x16<S>, keys: &Keys, words: &Words, scan: &mut Scan) -> f32x16<S> {
    scan.scorer.gains(
        bounds.simd,
        scan.direction,
        #[inline(always)]
        |pass| words.sums_below(pass, &keys.keys, bounds),
    )
}

/// Every row's own key is a bound, so there is no sort and no branch on the data.
#[inline(always)]
fn pairs<S: Simd>(simd: S, keys: &Keys, words: &Words, scan: &mut Scan) -> Peak {
    let mut peaks = Peaks::new(simd);
    for chunk in keys.chunks() {
        let bounds = i32x16::load_array_ref(simd, chunk);
        peaks.offer(gains_at(bounds, keys, words, scan), bounds);
    }
    peaks.finish(scan.floor, 0)
}

#[inline(always)]
fn grid<S: Simd>(simd: S, keys: &Keys, words: &Words, scan: &mut Scan) -> Peak {
    let step = (keys.high - keys.low) / (LANES as i32 + 1) + 1;
    let bounds = (lane_numbers(simd) + 1) * step + keys.low;
    Peaks { gains: gains_at(bounds, keys, words, scan), bounds }.finish(scan.floor, step)
}
