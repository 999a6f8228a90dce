//! What the objectives share whose leaves predict the weighted mean of each output.

use super::quantize::{LabelKind, Labels};
use super::{Capabilities, NodeStats, Target, Weights};
use crate::runtime::memory::GuardedCollect;
use crate::runtime::simd::*;
use crate::tree::Entry;

/// A target of the columns of row-major `y`, whose risks are averaged. A risk grows with the scale
/// of y to the power `degree`.
pub fn target(y: &[f64], n_outputs: usize, degree: i32) -> Target {
    // Squares must neither overflow nor vanish. Scaling by a power of two changes no split.
    let largest = y.iter().fold(0.0, |largest, value| value.abs().max(largest));
    let magnitude = libm::frexp(largest).1;
    let exponent = magnitude - magnitude.clamp(-100, 300);
    let scale = libm::scalbn(1.0, -exponent);
    let column =
        |output| y.iter().skip(output).step_by(n_outputs).map(|y| y * scale).guarded_collect();
    let is_single = n_outputs == 1;
    Target {
        capabilities: Capabilities {
            single_mean: is_single,
            least_squares: false,
            squared_loss: is_single,
        },
        n_outputs,
        columns: (0..n_outputs).map(column).collect(),
        unit: libm::scalbn(1.0, exponent),
        risk_factor: 1.0 / n_outputs as f64,
        risk_exponent: degree * exponent,
        ..Target::default()
    }
}

/// One output's weighted sums over a node.
pub struct Moments {
    pub weight: f64,
    pub mean: f64,
    /// Of the squared and of the absolute deviations from the mean.
    pub squares: f64,
    pub deviations: f64,
}

/// What one output adds to a node's risk, and the sum of its absolute labels.
pub struct OutputRisk {
    pub risk: f64,
    pub magnitude: f64,
}

/// Summarizes and labels a node in one go, but leaves its risk to the caller, and returns the sum
/// of the outputs' risks. A row's label is its value, less the node's mean if `CENTRED`.
#[inline(always)]
pub fn summarize<S: Simd, const CENTRED: bool>(
    simd: S,
    node: &mut NodeStats,
    target: &Target,
    weights: Weights,
    risk_of: impl Fn(Moments) -> OutputRisk,
) -> f64 {
    // Most nodes are small. Given constant sizes, their case compiles without loops.
    let shape = match (node.len(), target.columns.len()) {
        (1, 1) => {
            let row = node.rows()[0] as usize;
            let entry = Entry { output: 0, value: target.value(row, 0) };
            node.summarize_row(weights.of_row[row], entry);
            return 0.0;
        }
        (2..=8, 1) => {
            return summarize_chunks::<S, CENTRED>(simd, node, target, weights, [1, 1], risk_of);
        }
        (len, n_columns) => [len.div_ceil(8), n_columns],
    };
    summarize_chunks::<S, CENTRED>(simd, node, target, weights, shape, risk_of)
}

/// Works on chunks of eight rows:
///
/// ```text
/// for each output:
///     mean = y[first row] + sum(weight * (y - y[first row])) / sum(weight)
///     squares = sum(weight * (y - mean)^2)
///     label of a row = weight * (y - mean), or weight * y
/// ```
#[inline(always)]
fn summarize_chunks<S: Simd, const CENTRED: bool>(
    simd: S,
    node: &mut NodeStats,
    target: &Target,
    weights: Weights,
    [n_chunks, n_columns]: [usize; 2],
    risk_of: impl Fn(Moments) -> OutputRisk,
) -> f64 {
    let (len, rows) = (node.len(), &node.rows);
    let zero = f64x8::splat(simd, 0.0);
    let own_weights = node.weights.scratch(n_chunks);
    let mut total = zero;
    for (chunk, (rows, own)) in rows.groups().zip(&mut *own_weights).enumerate() {
        let inside = first_lanes(simd, len - 8 * chunk).widen().0;
        let weight = inside.select(rows.floats(simd, weights.of_row), zero);
        weight.store_array(own);
        total += weight;
    }
    let total = total.reduce_sum();
    let (mut risk, mut magnitude) = (0.0, 0.0);
    node.pure = true;
    let values = node.values.scratch(n_chunks * n_columns);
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
        let (mut squares, mut deviations) = (zero, zero);
        for (value, weight) in values.iter_mut().zip(&*own_weights) {
            let (difference, weight) =
                (f64x8::load_array_ref(simd, value), f64x8::load_array_ref(simd, weight));
            let centred = (difference - offset) * weight;
            squares += centred * (difference - offset);
            deviations += centred.abs();
            (if CENTRED { centred } else { (difference + origin) * weight }).store_array(value);
        }
        let (mean, squares) = (origin + offset, squares.reduce_sum());
        let deviations = deviations.reduce_sum();
        let own = risk_of(Moments { weight: total, mean, squares, deviations });
        (risk, magnitude) = (risk + own.risk, own.magnitude.max(magnitude));
        node.pure &= squares == 0.0;
        node.entries.push(Entry { output: output as u32, value: mean * target.unit });
    }
    (node.stats.weight, node.magnitude) = (total, magnitude);
    risk
}

/// Describes the labels that [`summarize`] left, whose values count from `origin`.
#[inline(always)]
pub fn labels(node: &NodeStats, weights: Weights, origin: f64) -> Labels {
    let kind = LabelKind::Values { n_outputs: node.entries.len(), origin };
    Labels { kind, weight: node.stats.weight, whole: weights.whole, risk: node.stats.risk }
}

/// The mean over the outputs of a row's squared error.
#[inline]
pub fn squared_loss(target: &Target, row: usize, sums: &[f64], divisor: f64) -> f64 {
    let errors =
        sums.iter().enumerate().map(|(output, sum)| sum / divisor - target.value(row, output));
    errors.map(|error| error * error).sum::<f64>() / target.n_outputs as f64
}
