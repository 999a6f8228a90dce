//! A fit in progress: each row's scores, and the risks and derivatives of the loss at those scores.

use fearless_simd_macros::simd;

use super::math::{add_weighted, exp, ln, load8};
use super::quantile::quantile;
use super::{FoldWeights, Loss};
use crate::Result;
use crate::data::WEIGHT_RANGE;
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect, Room};
use crate::runtime::simd::*;

/// The threshold that keeps 95% of the mean's efficiency under normal errors, in their median
/// absolute values.
const HUBER_DEVIATIONS: f64 = 1.345 / 0.6745;

#[derive(Clone, Copy)]
pub struct Risks {
    pub training: f64,
    pub held_out: f64,
}

/// Every column is padded to `stride` with rows of no weight. Scores, gradients and Hessians hold a
/// column for each output.
pub struct State {
    /// The loss that the next step minimizes, and that of the risks. They differ only in an
    /// adapted Huber threshold.
    pub loss: Loss,
    risk_loss: Loss,
    pub n_rows: usize,
    pub stride: usize,
    pub y: Vec<f64>,
    pub weights: Vec<f64>,
    /// Empty if no row is held out.
    pub held_out: Vec<f64>,
    pub offset: Vec<f64>,
    pub scores: Vec<f64>,
    /// As of the last evaluation.
    pub training_risk: f64,
    /// As of the last evaluation.
    pub negative_gradients: Vec<f64>,
    /// Empty unless the loss has them.
    pub hessians: Vec<f64>,
    /// The total weight, and the weighted sum of the loss's constant term: training, then held out.
    totals: [(f64, f64); 2],
    /// Under a robust loss, the median of y or its quantile, which most rows may be tied with.
    tie: f64,
    /// Scratch space for absolute residuals with their weights.
    residuals: Vec<(f64, f64)>,
    level: Level,
}

impl State {
    pub(super) fn new(y: &[f64], loss: Loss, fold: FoldWeights, level: Level) -> Result<Self> {
        let (n_rows, stride) = (y.len(), padded(y.len()));
        loss.check(y)?;
        ensure!(
            fold.weights.len() == n_rows && [0, n_rows].contains(&fold.held_out.len()),
            "there must be one weight for each of the {n_rows} rows"
        );
        let usable = |&w: &f64| w == 0.0 || (WEIGHT_RANGE[0]..=WEIGHT_RANGE[1]).contains(&w);
        ensure!(
            fold.weights.iter().chain(fold.held_out).all(usable),
            "every weight must be 0 or lie between 1e-60 and 1e30"
        );
        let weighted = |weights: &[f64]| -> Vec<(f64, f64)> {
            y.iter()
                .zip(weights)
                .filter(|row| *row.1 > 0.0)
                .map(|(&y, &w)| (y, w))
                .guarded_collect()
        };
        let mut parts = [fold.weights, fold.held_out].map(weighted);
        ensure!(!parts[0].is_empty(), "no row has a positive weight");
        ensure!(fold.held_out.is_empty() || !parts[1].is_empty(), "no row is held out");
        let totals = parts.each_ref().map(|rows| {
            rows.iter()
                .fold((0.0, 0.0), |sum, &(y, w)| (sum.0 + w, sum.1 + w * loss.constant_term(y)))
        });
        let offset = loss.best_constant(&mut parts[0])?;
        let tie = if let Loss::Huber(_) = loss { quantile(&mut parts[0], 0.5) } else { offset[0] };
        let pad = |column: &[f64]| {
            memory::concat(&[column, &[0.0; LANES][..padded(column.len()) - column.len()]])
        };
        let mut scores = memory::with_capacity(offset.len() * stride);
        offset.iter().for_each(|&score| scores.extend(std::iter::repeat_n(score, stride)));
        Ok(Self {
            loss,
            risk_loss: loss,
            n_rows,
            stride,
            y: pad(y),
            weights: pad(fold.weights),
            held_out: pad(fold.held_out),
            offset,
            training_risk: f64::NAN,
            negative_gradients: memory::zeroed(scores.len()),
            hessians: memory::zeroed(if loss.has_hessian() { scores.len() } else { 0 }),
            scores,
            totals,
            tie,
            residuals: Vec::new(),
            level,
        })
    }

    pub fn has_held_out(&self) -> bool {
        !self.held_out.is_empty()
    }

    pub fn total_weight(&self) -> f64 {
        self.totals[0].0
    }

    /// Over the rows of the fit; the others may have infinite values.
    pub(super) fn weighted_sum(&self, values: impl Iterator<Item = f64>) -> f64 {
        values.zip(&self.weights).filter(|row| *row.1 > 0.0).map(|(value, w)| w * value).sum()
    }

    /// A training risk this small may be rounding alone.
    pub(super) fn rounding_of_risk(&self) -> f64 {
        let (weight, constant) = self.totals[0];
        match self.loss {
            Loss::Poisson => 1e-9 * (libm::exp(self.offset[0]) + constant.abs() / weight),
            loss if loss.has_hessian() => 1e-9,
            _ => 0.0,
        }
    }

    /// The median absolute residual. Rows tied with the best constant are left out: they may be the
    /// majority, and tell nothing of the scale of y.
    pub(super) fn typical_residual(&mut self) -> f64 {
        let rows = self.y.iter().zip(&self.scores).zip(&self.weights);
        let untied = rows.filter(|&((&y, _), &weight)| weight > 0.0 && y != self.tie);
        self.residuals.clear();
        self.residuals
            .room_for(self.stride)
            .extend(untied.map(|((y, score), &weight)| ((y - score).abs(), weight)));
        if self.residuals.is_empty() { 0.0 } else { quantile(&mut self.residuals, 0.5) }
    }

    /// The size from which a residual counts as an outlier.
    pub(super) fn outlier_threshold(&mut self) -> f64 {
        HUBER_DEVIATIONS * self.typical_residual()
    }

    /// Lowers Huber's threshold for the next step to that of the current residuals. One on the scale
    /// of y would let outliers pull harder and harder than the other rows, as the fit improves.
    pub(super) fn adapt_threshold(&mut self) {
        let Loss::Huber(largest) = self.risk_loss else { return };
        let threshold = self.outlier_threshold().clamp(largest * f64::EPSILON, largest);
        self.loss = Loss::Huber(threshold);
        for gradient in &mut self.negative_gradients {
            *gradient = gradient.clamp(-threshold, threshold);
        }
    }

    /// Brings the derivatives up to date with the scores.
    pub(super) fn evaluate(&mut self) -> Risks {
        let sums = dispatch!(self.level, simd => self.sum_losses(simd));
        let [training, held_out] = [0, 1].map(|part| match self.totals[part] {
            (0.0, _) => 0.0,
            (weight, constant) => (sums[part] + constant) / weight,
        });
        self.training_risk = training;
        Risks { training, held_out }
    }

    /// The weighted sums of the losses of the training rows and of the held-out rows.
    ///
    /// ```text
    /// for each 8 rows:
    ///     compute the loss and its derivatives, and store the derivatives
    ///     training += weight * loss, held += held-out weight * loss, in each lane
    /// return the totals of the lanes
    /// ```
    #[simd]
    fn sum_losses<S: Simd>(&mut self, simd: S) -> [f64; 2] {
        // Both branches do the same, but the first is compiled for squared loss alone, which is so
        // cheap that choosing the loss inside the loop would slow it.
        match self.risk_loss {
            Loss::Squared => self.sum_losses_of(simd, Loss::Squared),
            loss => self.sum_losses_of(simd, loss),
        }
    }

    #[inline(always)]
    fn sum_losses_of<S: Simd>(&mut self, simd: S, loss: Loss) -> [f64; 2] {
        let (y, scores, weights) = (&self.y[..], &self.scores[..], &self.weights[..]);
        let (held_out, negative_gradients) = (&self.held_out[..], &mut self.negative_gradients[..]);
        let hessians = &mut self.hessians[..];
        let (mut training, mut held) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
        for at in (0..y.len()).step_by(8) {
            let value = if let Loss::Multinomial(_) = loss {
                softmax(load8(simd, y, at), at, y.len(), scores, negative_gradients, hessians)
            } else {
                let point = loss.at(load8(simd, y, at), load8(simd, scores, at));
                point.negative_gradient.store_slice(&mut negative_gradients[at..at + 8]);
                if loss.has_hessian() {
                    point.hessian.store_slice(&mut hessians[at..at + 8]);
                }
                point.value
            };
            training = add_weighted(training, load8(simd, weights, at), value);
            if !held_out.is_empty() {
                held = add_weighted(held, load8(simd, held_out, at), value);
            }
        }
        [training.reduce_sum(), held.reduce_sum()]
    }
}

/// Stores the derivatives of the multinomial loss at eight rows, and returns its value. The largest
/// score is subtracted first, so that no exponential overflows.
///
/// ```text
/// share[class] = exp(score[class] - top) / the total of those over the classes
/// negative gradient = (1 for the row's own class) - share, Hessian = share * (1 - share)
/// loss = ln(total) + top - the score of the row's own class
/// ```
#[inline(always)]
fn softmax<S: Simd>(
    y: f64x8<S>,
    first: usize,
    stride: usize,
    scores: &[f64],
    negative_gradients: &mut [f64],
    hessians: &mut [f64],
) -> f64x8<S> {
    let simd = y.simd;
    let places = (first..scores.len()).step_by(stride).enumerate();
    let (mut top, mut own) = (load8(simd, scores, first), y);
    for (class, at) in places.clone() {
        let score = load8(simd, scores, at);
        (top, own) = (top.max(score), y.simd_eq(class as f64).select(score, own));
    }
    let mut total = f64x8::splat(simd, 0.0);
    for (_, at) in places.clone() {
        let odds = exp(load8(simd, scores, at) - top);
        odds.store_slice(&mut negative_gradients[at..at + 8]);
        total += odds;
    }
    for (class, at) in places {
        let share = load8(simd, negative_gradients, at) / total;
        let negative_gradient = y.simd_eq(class as f64).select(-share + 1.0, -share);
        negative_gradient.store_slice(&mut negative_gradients[at..at + 8]);
        (share * (-share + 1.0)).store_slice(&mut hessians[at..at + 8]);
    }
    ln(total) + (top - own)
}
