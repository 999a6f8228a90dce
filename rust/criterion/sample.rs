//! The rows of one node: their weight, risk and prediction, and their words.

use std::f64::consts::LN_2;
use std::ops::Range;

use fearless_simd_macros::simd;

use super::gain::Layout;
use super::{Criterion, Scorer, Target, Word, Words};
use crate::data::Rows;
use crate::simd::*;
use crate::tree::{Entry, Stats};

/// Each node scales its words so that their magnitudes add up to this. That leaves room for
/// rounding in 32 bits, and for the squares of all outputs in an `f32`.
pub(super) const WORD_BUDGET: f64 = (1 << 29) as f64;

/// A tree's weight for each row: draws times sample weight.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    pub of_row: &'a [f64],
    /// Whether all are integers, which need no rounding to become words.
    pub whole: bool,
}

/// What a child must hold, and the range that monotonic constraints leave for its mean.
#[derive(Clone, Copy)]
pub struct LeafLimits {
    pub rows: usize,
    pub weight: f64,
    pub mean: [f64; 2],
}

#[derive(Default)]
pub struct Sample {
    rows: Rows,
    pub stats: Stats,
    /// Whether all rows have the same target.
    pub pure: bool,
    pub words: Words,
    pub scorer: Scorer,
    /// The risk that one unit of the scorer's gain stands for.
    pub gain_unit: f64,
    /// The node's prediction, in the target's units.
    entries: Vec<Entry>,
    weights: Aligned<[f64; 8]>,
    /// Weighted values of each output in turn, centred except for Poisson.
    values: Aligned<[f64; 8]>,
    /// The largest sum of magnitudes among the outputs' values.
    magnitude: f64,
    /// The rows of each class in `entries`.
    runs: Vec<Range<usize>>,
}

impl Sample {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.stats.rows as usize
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn rows(&self) -> &[i32] {
        self.rows.as_slice()
    }

    #[inline(always)]
    pub fn row_list(&self) -> &Rows {
        &self.rows
    }

    /// Summarizes the first `len` of `rows`, which has a vector of slack after them.
    #[simd]
    pub fn load<S: Simd>(
        &mut self,
        simd: S,
        rows: &[i32],
        len: usize,
        target: &Target,
        weights: Weights,
    ) {
        self.entries.clear();
        // The branches are alike, but each is compiled for its own case, small ones without loops.
        if len == 1 && target.columns.len() == 1 {
            self.set_rows(simd, rows, len, weights);
            self.summarize_row(rows[0] as usize, target, weights);
        } else if target.sums_by_class() {
            self.set_rows(simd, rows, len, weights);
            self.summarize_classes(target, weights);
        } else if (1..=8).contains(&len) && target.columns.len() == 1 {
            self.set_rows(simd, rows, len, weights);
            self.summarize_values(simd, target, weights, 1, 1);
        } else {
            self.set_rows(simd, rows, len, weights);
            self.summarize_values(simd, target, weights, len.div_ceil(8), target.columns.len());
        }
    }

    #[inline(always)]
    fn summarize_row(&mut self, row: usize, target: &Target, weights: Weights) {
        (self.stats.weight, self.stats.risk, self.pure) = (weights.of_row[row], 0.0, true);
        self.entries.push(if target.sums_by_class() {
            Entry { output: target.class(row) as u32, value: 1.0 }
        } else {
            Entry { output: 0, value: target.value(row, 0) }
        });
    }

    /// Takes the rows alone, which is enough to read their keys and to divide them.
    #[inline(always)]
    pub fn set_rows<S: Simd>(&mut self, simd: S, rows: &[i32], len: usize, weights: Weights) {
        self.rows.set(simd, rows, len, weights.of_row.len());
        self.stats.rows = len as u32;
    }

    #[inline(always)]
    fn summarize_values<S: Simd>(
        &mut self,
        simd: S,
        target: &Target,
        weights: Weights,
        n_chunks: usize,
        n_columns: usize,
    ) {
        let (len, rows) = (self.len(), &self.rows);
        let zero = f64x8::splat(simd, 0.0);
        let own_weights = self.weights.scratch(n_chunks);
        let mut total = zero;
        for (chunk, (rows, own)) in rows.groups().zip(&mut *own_weights).enumerate() {
            let inside = first_lanes(simd, len - 8 * chunk).widen().0;
            let weight = inside.select(rows.floats(simd, weights.of_row), zero);
            weight.store_array(own);
            total += weight;
        }
        let total = total.reduce_sum();
        let poisson = target.criterion() == Criterion::Poisson;
        let (mut risk, mut magnitude) = (0.0, 0.0);
        self.pure = true;
        let values = self.values.scratch(n_chunks * n_columns);
        for (output, y) in target.columns[..n_columns].iter().enumerate() {
            let values = &mut values[output * n_chunks..][..n_chunks];
            // Differences from one of the rows do not change when y is shifted exactly.
            let origin = y[rows.as_slice()[0] as usize];
            let mut sum = zero;
            for ((rows, value), weight) in rows.groups().zip(&mut *values).zip(&*own_weights) {
                let difference = rows.floats(simd, y) - origin;
                difference.store_array(value);
                sum += difference * f64x8::load_array_ref(simd, weight);
            }
            let offset = sum.reduce_sum() / total;
            let mean = origin + offset;
            let (mut squares, mut magnitudes) = (zero, zero);
            for (value, weight) in values.iter_mut().zip(&*own_weights) {
                let (difference, weight) =
                    (f64x8::load_array_ref(simd, value), f64x8::load_array_ref(simd, weight));
                let weighted = (difference - offset) * weight;
                squares += weighted * (difference - offset);
                magnitudes += weighted.abs();
                (if poisson { (difference + origin) * weight } else { weighted })
                    .store_array(value);
            }
            let squares = squares.reduce_sum();
            self.pure &= squares == 0.0;
            if poisson {
                risk -= if mean > 0.0 { total * mean * libm::log(mean) } else { 0.0 };
                magnitude = (total * mean).max(magnitude);
            } else {
                risk += squares;
                magnitude = magnitudes.reduce_sum().max(magnitude);
            }
            self.entries.push(Entry { output: output as u32, value: mean * target.unit });
        }
        if poisson {
            let rows = rows.as_slice().iter().map(|&row| row as usize);
            risk += rows.map(|row| weights.of_row[row] * target.y_log_y[row]).sum::<f64>();
            risk = if self.pure { 0.0 } else { risk.max(0.0) };
        }
        (self.stats.weight, self.stats.risk) = (total, risk * risk_factor(target));
        self.magnitude = magnitude;
    }

    /// The rows are in class order.
    #[inline(always)]
    fn summarize_classes(&mut self, target: &Target, weights: Weights) {
        let (len, rows, classes) = (self.len(), self.rows.as_slice(), &target.columns[0]);
        let own_weights = self.weights.scratch(len.div_ceil(8)).as_flattened_mut();
        self.runs.clear();
        let (mut end, mut total) = (0, 0.0);
        while end < len {
            let (start, class) = (end, classes[rows[end] as usize]);
            let mut weight = 0.0;
            while end < len && classes[rows[end] as usize] == class {
                own_weights[end] = weights.of_row[rows[end] as usize];
                weight += own_weights[end];
                end += 1;
            }
            self.runs.push(start..end);
            self.entries.push(Entry { output: class as u32, value: weight });
            total += weight;
        }
        self.pure = self.runs.len() == 1;
        let mut risk = 0.0;
        for entry in &mut self.entries {
            let share = entry.value / total;
            let entropy = !self.pure && target.criterion() == Criterion::Entropy && share > 0.0;
            risk += entry.value * if entropy { -libm::log2(share) } else { 1.0 - share };
            entry.value = share;
        }
        (self.stats.weight, self.stats.risk) = (total, risk);
    }

    /// The mean of the only output, or the share of the second of two classes.
    pub fn mean(&self, target: &Target) -> f64 {
        let last = self.entries[self.entries.len() - 1];
        if target.sums_by_class() && last.output == 0 { 0.0 } else { last.value }
    }

    /// The values of a leaf on these rows, with the mean kept within `bounds`. It ends the use of
    /// the sample.
    #[inline(always)]
    pub fn prediction(&mut self, target: &Target, bounds: [f64; 2]) -> &[Entry] {
        if target.n_outputs() <= 1 + usize::from(target.criterion().is_for_classes()) {
            let mean = self.mean(target).max(bounds[0]).min(bounds[1]);
            let (entries, count) = entries_of_mean(target, mean);
            self.entries.clear();
            self.entries.extend(entries);
            self.entries.truncate(count);
        }
        &self.entries
    }

    /// Prepares `words`, `scorer` and `gain_unit` for a search. The node must not be pure.
    #[simd]
    pub fn quantize<S: Simd>(
        &mut self,
        simd: S,
        target: &Target,
        weights: Weights,
        limits: &LeafLimits,
    ) {
        let (len, total) = (self.len(), self.stats.weight);
        let whole = weights.whole && total <= WORD_BUDGET;
        let weight_scale = if whole { 1.0 } else { WORD_BUDGET / total };
        // Rows are counted in the spare bits of the weights, if there are enough of them.
        let count_bits = usize::BITS - len.leading_zeros();
        let count_fits = whole && total < f64::from(1 << (31 - count_bits));
        let counted = limits.rows > 1;
        let divergence = target.criterion().is_divergence();
        let two_classes = self.runs.len() == 2 && !divergence && (!counted || count_fits);
        let layout = match () {
            () if target.sums_by_class() && !two_classes => Layout::Classes,
            () if counted && !count_fits => Layout::OutputsAndCount,
            () => Layout::Outputs,
        };
        let count_bits = if counted && layout == Layout::Outputs { count_bits } else { 0 };
        self.words.clear();
        self.scorer.totals.clear();
        (self.scorer.layout, self.scorer.count_bits) = (layout, count_bits);

        let (value_scale, mut risk_factor, centre);
        if target.sums_by_class() {
            self.quantize_classes(weight_scale);
            (value_scale, centre) = (weight_scale, 0.0);
            risk_factor = if two_classes { 2.0 } else { 1.0 };
            risk_factor /= if divergence { LN_2 } else { 1.0 };
        } else {
            value_scale = (WORD_BUDGET / self.magnitude).min(f64::MAX);
            if len <= 8 && self.entries.len() == 1 {
                self.quantize_values(simd, [weight_scale, value_scale], 1, 1);
            } else {
                self.quantize_values(
                    simd,
                    [weight_scale, value_scale],
                    len.div_ceil(8),
                    self.entries.len(),
                );
            }
            risk_factor = self::risk_factor(target);
            centre = if divergence { 0.0 } else { self.entries[0].value };
        }

        let scorer = &mut self.scorer;
        let weighed =
            if layout == Layout::Classes { &scorer.totals[..] } else { &scorer.totals[..1] };
        scorer.weight = weighed.iter().map(|&total| total as i32 >> count_bits).sum();
        (scorer.rows, scorer.min_rows) = (len as i32, limits.rows as i32);
        scorer.min_weight = 1;
        if limits.weight > 0.0 {
            // Rounded weights may fall just short of a limit that the true ones meet.
            let slack = if whole { 0.0 } else { len as f64 / 2.0 };
            scorer.min_weight = ((limits.weight * weight_scale - slack).ceil() as i32).max(1);
        }
        scorer.mean_bounds = [f32::NEG_INFINITY, f32::INFINITY];
        if limits.mean != [f64::NEG_INFINITY, f64::INFINITY] {
            let in_words =
                |bound| ((bound - centre) / target.unit * (value_scale / weight_scale)) as f32;
            scorer.mean_bounds = limits.mean.map(in_words);
        }
        scorer.divergence = divergence;
        scorer.simple = scorer.totals.len() == 1 && !divergence;
        self.gain_unit =
            risk_factor / value_scale / if divergence { 1.0 } else { value_scale * total };
    }

    #[inline(always)]
    fn quantize_values<S: Simd>(
        &mut self,
        simd: S,
        [weight_scale, value_scale]: [f64; 2],
        n_chunks: usize,
        n_columns: usize,
    ) {
        let len = self.len();
        let count_bits = self.scorer.count_bits;
        let zero = i64x8::splat(simd, 0);
        for output in 0..n_columns {
            let words = self.words.add_pass(0..len).as_chunks_mut::<8>().0;
            let values = &self.values[output * n_chunks..][..n_chunks];
            let mut total = zero;
            for ((words, value), weight) in words.iter_mut().zip(values).zip(&*self.weights) {
                let weight = f64x8::load_array_ref(simd, weight);
                let low = round_to_low_bits((weight * weight_scale).max(1.0)) & 0xffff_ffff;
                let high = round_to_low_bits(f64x8::load_array_ref(simd, value) * value_scale);
                let word = high << 32 | low << count_bits | i64::from(count_bits > 0);
                let word = weight.simd_gt(0.0).select(word, zero);
                word.store_array(words);
                total += word;
            }
            self.scorer.totals.push(total.reduce_sum());
        }
        if self.scorer.layout == Layout::OutputsAndCount {
            self.words.add_pass(0..len)[..len].fill(1);
            self.scorer.totals.push(len as Word);
        }
    }

    #[inline(always)]
    fn quantize_classes(&mut self, weight_scale: f64) {
        let (len, count_bits) = (self.len(), self.scorer.count_bits);
        let weights = &self.weights.as_flattened()[..len];
        let rounded = |weight: f64| Word::from(((weight * weight_scale + 0.5) as i32).max(1));
        if self.scorer.layout == Layout::Classes {
            for run in &self.runs {
                let words = &mut self.words.add_pass(run.clone())[..run.len()];
                let pairs = words.iter_mut().zip(&weights[run.clone()]);
                self.scorer.totals.push(pairs.fold(0, |total, (word, &weight)| {
                    *word = 1 << 32 | rounded(weight);
                    total + *word
                }));
            }
        } else {
            // With two classes left, the value is the weight in the second.
            let pairs = self.words.add_pass(0..len).iter_mut().zip(weights).enumerate();
            self.scorer.totals.push(pairs.fold(0, |total, (row, (word, &weight))| {
                let value = if row < self.runs[1].start { 0 } else { rounded(weight) };
                *word = value << 32 | rounded(weight) << count_bits | Word::from(count_bits > 0);
                total + *word
            }));
        }
    }
}

/// The values of a leaf for one output or two classes, and how many there are.
#[inline(always)]
pub fn entries_of_mean(target: &Target, mean: f64) -> ([Entry; 2], usize) {
    if !target.criterion().is_for_classes() {
        return ([Entry { output: 0, value: mean }; 2], 1);
    }
    let (first, second) =
        (Entry { output: 0, value: 1.0 - mean }, Entry { output: 1, value: mean });
    let has_first = first.value > 0.0;
    let count = usize::from(has_first) + usize::from(second.value > 0.0);
    ([std::hint::select_unpredictable(has_first, first, second), second], count)
}

/// Outputs are averaged, and Gini on two classes is twice the variance of their numbers.
#[inline(always)]
pub(super) fn risk_factor(target: &Target) -> f64 {
    match target.criterion() {
        Criterion::Gini => 2.0,
        _ if target.n_outputs() == 1 => 1.0,
        _ => 1.0 / target.n_outputs() as f64,
    }
}
