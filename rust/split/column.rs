//! One feature's best cut: both sides for its missing values, and a closer look at the winner.

use fearless_simd_macros::simd;

use super::cuts::{Kernels, Peak, Scan};
use super::sparse::SparseNode;
use super::{Keys, Source};
use crate::criterion::{NOT_ALLOWED, Sample, Words};
use crate::simd::*;

/// A key that this many of a node's first sixteen rows share is taken to be that of most rows.
const CROWD: u32 = 12;

#[derive(Clone, Copy)]
pub struct Cut {
    pub peak: Peak,
    /// The key that missing values had when the cut was scored.
    pub missing: Option<i32>,
}

/// A feature's keys in a node. Those of a sparse feature cover its stored cells and one stand-in
/// for all the zeros, and so come with words of their own.
#[derive(Default)]
pub struct Column {
    pub keys: Keys,
    pub own_words: Words,
}

impl Column {
    #[inline(always)]
    pub fn load<S: Simd>(
        &mut self,
        simd: S,
        source: &Source,
        sample: &Sample,
        sparse_node: &mut SparseNode,
        feature: usize,
    ) {
        match source.sparse {
            Some(sparse) => sparse_node.load(simd, sparse, sample, feature, self),
            None => self.keys.load(simd, source, sample, feature),
        }
    }
}

#[derive(Default)]
pub struct Scanner {
    kernels: Kernels,
    window: Window,
}

/// A feature's search in one node.
pub struct Task<'a> {
    pub source: &'a Source<'a>,
    pub sample: &'a mut Sample,
    pub column: &'a mut Column,
    pub feature: usize,
}

impl Task<'_> {
    #[inline(always)]
    fn parts(&mut self, floor: f32) -> (&mut Keys, &Words, Scan<'_>) {
        let words =
            if self.source.sparse.is_some() { &self.column.own_words } else { &self.sample.words };
        let direction = self.source.direction(self.feature);
        (&mut self.column.keys, words, Scan { scorer: &mut self.sample.scorer, direction, floor })
    }
}

impl Scanner {
    /// The best of a screen of cuts, or of all cuts if `exhaustive`. The keys must vary.
    #[inline(always)]
    pub fn scan<S: Simd>(&mut self, simd: S, task: &mut Task, floor: f32, exhaustive: bool) -> Cut {
        let exact = task.source.exact;
        let (keys, words, mut scan) = task.parts(floor);
        if keys.missing.is_some() {
            return self.scan_both_sides(simd, task, floor, exhaustive);
        }
        Cut { peak: self.peak(simd, keys, words, &mut scan, exact, exhaustive), missing: None }
    }

    #[simd]
    fn scan_both_sides<S: Simd>(
        &mut self,
        simd: S,
        task: &mut Task,
        floor: f32,
        exhaustive: bool,
    ) -> Cut {
        let exact = task.source.exact;
        let (keys, words, mut scan) = task.parts(floor);
        let (low, high) = (keys.lowest_present(simd), keys.high);
        // Far enough from the other keys to have a bin to themselves.
        let gap = if exact || high - low < LANES as i32 { 1 } else { 1 + (high - low) / 8 };
        let mut best: Option<Cut> = None;
        for missing in [low - gap, high + gap] {
            keys.move_missing(simd, Some(missing));
            (keys.low, keys.high) = (low.min(missing), high.max(missing));
            let peak = self.peak(simd, keys, words, &mut scan, exact, exhaustive);
            if best.is_none_or(|best| peak.gain > best.peak.gain) {
                best = Some(Cut { peak, missing: Some(missing) });
            }
        }
        best.expect("both sides were tried")
    }

    #[inline(always)]
    fn peak<S: Simd>(
        &mut self,
        simd: S,
        keys: &Keys,
        words: &Words,
        scan: &mut Scan,
        exact: bool,
        exhaustive: bool,
    ) -> Peak {
        if !exhaustive {
            // Mostly zeros or missing, say. Adding them one by one to the same bin would be slow.
            let first = load(simd, &keys.keys, 0);
            let crowds = |key: i32| first.simd_eq(key).to_bitmask().count_ones() >= CROWD;
            let (keys, words) = match keys.len > 3 * LANES {
                true if crowds(keys.low) => {
                    self.window.fill(simd, keys, words, keys.low + 1, keys.high + 1)
                }
                true if crowds(keys.high) => {
                    self.window.fill(simd, keys, words, keys.low, keys.high)
                }
                _ => (keys, words),
            };
            let peak = self.kernels.screen(simd, keys, words, scan, exact);
            // A narrow range of allowed cuts can slip through a screen.
            if peak.step == 0 || peak.gain > NOT_ALLOWED {
                return peak;
            }
        }
        self.kernels.exhaust(simd, keys, words, scan)
    }

    /// The best of all cuts within one step of a screen's peak.
    #[simd]
    pub fn refine<S: Simd>(&mut self, simd: S, task: &mut Task, cut: Cut) -> Cut {
        let (keys, words, mut scan) = task.parts(NOT_ALLOWED);
        keys.move_missing(simd, cut.missing);
        let (from, to) = (cut.peak.bounds[0] - cut.peak.step, cut.peak.bounds[1] + cut.peak.step);
        let (keys, words) = self.window.fill(simd, keys, words, from, to);
        Cut { peak: self.kernels.exhaust(simd, keys, words, &mut scan), ..cut }
    }
}

/// The rows with keys in a range, which have the same sums beside each cut in that range.
#[derive(Default)]
struct Window {
    keys: Keys,
    words: Words,
    positions: Vec<i32>,
}

impl Window {
    #[simd]
    fn fill<S: Simd>(
        &mut self,
        simd: S,
        keys: &Keys,
        words: &Words,
        from: i32,
        to: i32,
    ) -> (&Keys, &Words) {
        self.words.clear();
        let mut len = 0;
        for pass in 0..words.n_passes() {
            let (rows, pass_words) = words.pass(pass);
            let positions = scratch(&mut self.positions, rows.len() + LANES);
            let mut count = 0;
            for at in (0..rows.len()).step_by(LANES) {
                let key = load(simd, &keys.keys, rows.start + at);
                let inside =
                    key.simd_ge(from) & key.simd_lt(to) & first_lanes(simd, rows.len() - at);
                count = append_where(inside, lane_numbers(simd) + at as i32, positions, count);
            }
            // One row stands in for all below the range. The last pass adds a weightless one at
            // its end, for the cut that has the whole range on its left.
            let added = count + 1 + usize::from(pass + 1 == words.n_passes());
            let new_words = self.words.add_pass(len..len + added);
            let new_keys = &mut self.keys.keys.scratch(len + count + 2)[len..];
            let pass_keys = &keys.keys[rows];
            for ((key, word), &at) in
                new_keys.iter_mut().zip(&mut *new_words).zip(&positions[..count])
            {
                (*key, *word) = (pass_keys[at as usize], pass_words[at as usize]);
            }
            (new_keys[count], new_keys[count + 1]) = (from - 1, to);
            (new_words[count], new_words[count + 1]) =
                (words.sum_below(simd, pass, &keys.keys, from), 0);
            len += added;
        }
        self.keys.seal(simd, len);
        (&self.keys, &self.words)
    }
}
