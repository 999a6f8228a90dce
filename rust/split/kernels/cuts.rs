//! The kernels that score the cuts of one feature, with one cut in each of sixteen lanes.
//!
//! A *screen* tries cuts that are spread over the node's range of ranks, by `grid` or `histogram`;
//! `spacing` says where. Every cut is tried by `all_pairs` in a small node, by `histogram` if each rank gets a bin, and
//! otherwise by `sorted`.

use fearless_simd_macros::simd;

use super::spacing::{Binning, EvenBins, LogitBins, grid_bounds};
use crate::objective::{Channels, FixedPair, NOT_ALLOWED, Scorer, Sums};
use crate::runtime::memory::GuardedVec;
use crate::runtime::simd::*;
use crate::split::NodeRanks;

/// Up to this many rows, comparing every pair of ranks is fastest.
const PAIRS_ROWS: usize = 32;
/// The same limit where a coarse screen is not an option: in a small table, or when every cut must
/// be tried.
const EXACT_PAIRS_ROWS: usize = 64;
/// Up to this many rows for every two channels, sixteen cuts are tried.
const GRID_ROWS: usize = 96;
const MIN_BINS: usize = 32;
const MAX_BINS: usize = 256;

/// The best of the cuts that were tried.
#[derive(Clone, Copy)]
pub struct Peak {
    pub gain: f32,
    /// The lowest bound with that gain. Like `window`, it is only set if the gain exceeds the floor.
    pub bound: i32,
    /// If some cuts were left out, the nearest bounds on either side that were tried and are worse.
    pub window: Option<[i32; 2]>,
}

impl Peak {
    /// The best of all cuts.
    #[inline(always)]
    pub fn exact(gain: f32, bound: i32) -> Self {
        Self { gain, bound, window: None }
    }
}

/// What the kernels need besides ranks and channels.
pub struct Scoring<'a> {
    pub scorer: &'a mut Scorer,
    pub direction: i8,
    /// A best gain that does not exceed this cannot win, so its bounds are not looked up.
    pub floor: f32,
}

/// The best gain so far in each lane, and the place of its cut: a bound, a lane or a bin.
struct Peaks<S: Simd> {
    gains: f32x16<S>,
    places: i32x16<S>,
}

impl<S: Simd> Peaks<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { gains: f32x16::splat(simd, NOT_ALLOWED), places: i32x16::splat(simd, 0) }
    }

    #[inline(always)]
    fn offer(&mut self, gains: f32x16<S>, places: i32x16<S>) {
        let better = gains.simd_gt(self.gains);
        self.gains = better.select(gains, self.gains);
        self.places = better.select(places, self.places);
    }

    /// `locate` gives the bound and the window, from the first and the last place with the best
    /// gain. Mark it `#[inline(always)]`.
    #[inline(always)]
    fn finish(self, floor: f32, is_exact: bool, locate: impl FnOnce(i32, i32) -> [i32; 3]) -> Peak {
        let (simd, gain) = (self.gains.simd, self.gains.reduce_max());
        let [mut from, mut bound, mut to] = [0; 3];
        if gain > floor {
            let best = self.gains.simd_eq(gain);
            let first = best.select(self.places, i32x16::splat(simd, i32::MAX)).reduce_min();
            let last = best.select(self.places, i32x16::splat(simd, i32::MIN)).reduce_max();
            [from, bound, to] = locate(first, last);
        }
        Peak { gain, bound, window: (!is_exact).then_some([from, to]) }
    }

    /// For places that are the bounds of all cuts.
    #[inline(always)]
    fn finish_exact(self, floor: f32) -> Peak {
        self.finish(floor, true, |bound, _| [bound; 3])
    }
}

#[derive(Default)]
pub struct CutKernels {
    bin_of_row: Vec<[u8; LANES]>,
    /// One histogram for each channel.
    histograms: Vec<Histogram>,
    ranked_terms: Vec<RankedTerm>,
    running: Vec<FixedPair>,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Histogram([FixedPair; MAX_BINS]);

impl Default for Histogram {
    fn default() -> Self {
        Self([0; MAX_BINS])
    }
}

#[derive(Clone, Copy)]
struct RankedTerm {
    rank: i32,
    channel: u32,
    term: FixedPair,
}

impl CutKernels {
    /// Tries every cut where that is cheap, and otherwise cuts spread over the node's own range of
    /// ranks. `finest` asks for the most bins, whatever the node's size. The choice depends on the
    /// data alone, never on the CPU.
    #[inline(always)]
    pub fn screen<S: Simd>(
        &mut self,
        simd: S,
        ranks: &NodeRanks,
        channels: &Channels,
        scoring: &mut Scoring,
        finest: bool,
    ) -> Peak {
        let span = (ranks.high - ranks.low) as usize;
        if ranks.len <= LANES {
            all_pairs(simd, ranks, channels, scoring)
        } else if span <= LANES {
            grid(simd, ranks, channels, scoring)
        } else if ranks.len <= if finest { EXACT_PAIRS_ROWS } else { PAIRS_ROWS } {
            all_pairs(simd, ranks, channels, scoring)
        } else if finest {
            self.histogram(simd, ranks, channels, scoring, EvenBins::new(ranks, MAX_BINS))
        } else {
            // Scoring a bin costs about as much as adding a few rows, once for each channel.
            let rows_per_two_channels = ranks.len / channels.n_channels().div_ceil(2);
            if rows_per_two_channels <= GRID_ROWS {
                return grid(simd, ranks, channels, scoring);
            }
            let bins = (rows_per_two_channels / 6).next_power_of_two().clamp(MIN_BINS, MAX_BINS);
            if span < bins {
                self.histogram(simd, ranks, channels, scoring, EvenBins::new(ranks, bins))
            } else {
                self.histogram(simd, ranks, channels, scoring, LogitBins::new(ranks, bins))
            }
        }
    }

    /// Narrows down the cuts in a screen's window. Tries them all, unless that needs a sort.
    #[simd]
    pub fn narrow<S: Simd>(
        &mut self,
        simd: S,
        ranks: &NodeRanks,
        channels: &Channels,
        scoring: &mut Scoring,
    ) -> Peak {
        if ranks.len <= EXACT_PAIRS_ROWS {
            return all_pairs(simd, ranks, channels, scoring);
        }
        let bins = if ((ranks.high - ranks.low) as usize) < MAX_BINS {
            MAX_BINS
        } else {
            (ranks.len / 4).next_power_of_two().clamp(MIN_BINS, MAX_BINS)
        };
        self.histogram(simd, ranks, channels, scoring, EvenBins::new(ranks, bins))
    }

    /// Tries every cut.
    #[simd]
    pub fn try_every_cut<S: Simd>(
        &mut self,
        simd: S,
        ranks: &NodeRanks,
        channels: &Channels,
        scoring: &mut Scoring,
    ) -> Peak {
        if ranks.len <= EXACT_PAIRS_ROWS || ((ranks.high - ranks.low) as usize) < MAX_BINS {
            self.narrow(simd, ranks, channels, scoring)
        } else {
            self.sorted(simd, ranks, channels, scoring)
        }
    }

    /// Tries the cuts between bins:
    ///
    /// ```text
    /// for each row: histogram[the bin of its rank] += its term
    /// replace the histogram by its running sum, which is the left side of each cut
    /// score the cuts, sixteen at a time
    /// ```
    #[simd]
    fn histogram<S: Simd>(
        &mut self,
        simd: S,
        ranks: &NodeRanks,
        channels: &Channels,
        scoring: &mut Scoring,
        binning: impl Binning,
    ) -> Peak {
        // The last bin lies to the right of every cut.
        let n_cuts = padded(binning.bins(i32x16::splat(simd, ranks.high))[0] as usize);
        let bin_of_row = scratch(&mut self.bin_of_row, ranks.chunks().len());
        for (bins, chunk) in bin_of_row.iter_mut().zip(ranks.chunks()) {
            *bins = low_bytes(binning.bins(i32x16::load_array_ref(simd, chunk)));
        }
        let histograms = scratch(&mut self.histograms, channels.n_channels());
        for (channel, Histogram(histogram)) in histograms.iter_mut().enumerate() {
            for bins in histogram[..n_cuts].as_chunks_mut::<8>().0 {
                i64x8::splat(simd, 0).store_array(bins);
            }
            let (rows, terms) = channels.channel(channel);
            for (&bin, &term) in bin_of_row.as_flattened()[rows].iter().zip(terms) {
                let sum = &mut histogram[bin as usize];
                *sum = sum.wrapping_add(term);
            }
            let mut running = 0;
            for sum in &mut histogram[..n_cuts] {
                running += *sum;
                *sum = running;
            }
        }
        let mut peaks = Peaks::new(simd);
        for first in (0..n_cuts).step_by(LANES) {
            let gains = scoring.scorer.gains(
                simd,
                scoring.direction,
                #[inline(always)]
                |channel| {
                    Sums::from_pairs(simd, &histograms[channel].0.as_chunks().0[first / LANES])
                },
            );
            peaks.offer(gains, lane_numbers(simd) + (first as i32 + 1));
        }
        peaks.finish(
            scoring.floor,
            binning.is_exact(),
            #[inline(always)]
            |first, last| {
                let before = lane_numbers(simd) + (first - 1);
                let bins = first_lanes(simd, 2).select(before, i32x16::splat(simd, last + 1));
                let starts = binning.starts(bins);
                [starts[0], starts[1], starts[2]]
            },
        )
    }

    /// Tries every cut, by sorting:
    ///
    /// ```text
    /// sort the terms of all channels by rank
    /// for each distinct rank: note the running sums as a cut's left side, then add its terms
    /// score the cuts, sixteen at a time
    /// ```
    #[simd]
    fn sorted<S: Simd>(
        &mut self,
        simd: S,
        ranks: &NodeRanks,
        channels: &Channels,
        scoring: &mut Scoring,
    ) -> Peak {
        self.ranked_terms.clear();
        for channel in 0..channels.n_channels() {
            let (rows, terms) = channels.channel(channel);
            let pairs = ranks.ranks[rows].iter().zip(terms);
            self.ranked_terms.guarded_extend(pairs.map(|(&rank, &term)| RankedTerm {
                rank,
                channel: channel as u32,
                term,
            }));
        }
        self.ranked_terms.sort_unstable_by_key(|ranked| ranked.rank);
        let running = scratch(&mut self.running, channels.n_channels());
        running.fill(0);
        let left = scratch(&mut self.histograms, channels.n_channels());
        let mut ties = self.ranked_terms.chunk_by(|a, b| a.rank == b.rank).peekable();
        let mut peaks = Peaks::new(simd);
        while ties.peek().is_some() {
            let mut bounds = [0; LANES];
            for (lane, bound) in bounds.iter_mut().enumerate() {
                let tie = ties.next().unwrap_or_default();
                // Lanes after the last rank get an empty side, which is not allowed.
                let in_use = FixedPair::from(!tie.is_empty());
                left.iter_mut().zip(&*running).for_each(|(left, sum)| left.0[lane] = sum * in_use);
                for ranked in tie {
                    running[ranked.channel as usize] += ranked.term;
                    *bound = ranked.rank;
                }
            }
            let gains = scoring.scorer.gains(
                simd,
                scoring.direction,
                #[inline(always)]
                |channel| Sums::from_pairs(simd, &left[channel].0.as_chunks().0[0]),
            );
            peaks.offer(gains, i32x16::load_array(simd, bounds));
        }
        peaks.finish_exact(scoring.floor)
    }
}

#[inline(always)]
fn gains_at<S: Simd>(
    bounds: i32x16<S>,
    ranks: &NodeRanks,
    channels: &Channels,
    scoring: &mut Scoring,
) -> f32x16<S> {
    scoring.scorer.gains(
        bounds.simd,
        scoring.direction,
        #[inline(always)]
        |channel| channels.sums_below(channel, &ranks.ranks, bounds),
    )
}

/// Tries every cut in quadratic time, but with no sort and no branch on the data:
///
/// ```text
/// for each sixteen rows, with their ranks as the bounds:
///     for each row: add its term to the lanes whose bound exceeds its rank
///     score the sixteen cuts
/// ```
#[inline(always)]
fn all_pairs<S: Simd>(
    simd: S,
    ranks: &NodeRanks,
    channels: &Channels,
    scoring: &mut Scoring,
) -> Peak {
    let mut peaks = Peaks::new(simd);
    for chunk in ranks.chunks() {
        let bounds = i32x16::load_array_ref(simd, chunk);
        peaks.offer(gains_at(bounds, ranks, channels, scoring), bounds);
    }
    peaks.finish_exact(scoring.floor)
}

/// As [`all_pairs`], for just sixteen bounds.
#[inline(always)]
fn grid<S: Simd>(simd: S, ranks: &NodeRanks, channels: &Channels, scoring: &mut Scoring) -> Peak {
    let bounds = grid_bounds(simd, ranks);
    let gains = gains_at(bounds, ranks, channels, scoring);
    Peaks { gains, places: lane_numbers(simd) }.finish(
        scoring.floor,
        ranks.high - ranks.low <= LANES as i32,
        #[inline(always)]
        |first, last| [first - 1, first, last + 1].map(|lane| bounds[lane.clamp(0, 15) as usize]),
    )
}
