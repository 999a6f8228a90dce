//! Componentwise linear boosting: each step moves the one term that fits the gradient best.

mod centred;
mod least_squares;

use fearless_simd_macros::simd;

pub use centred::{CentredDesign, best_term};
pub use least_squares::LeastSquares;

use super::math::add_multiple;
use super::{Design, Learner, LineSearch, Loss, State};
use crate::Result;
use crate::data::Matrix;
use crate::runtime::error::ensure;
use crate::runtime::memory::GuardedVec;
use crate::runtime::parallel::Job;
use crate::runtime::simd::*;

pub struct LinearLearner<'a> {
    /// Each step's term. The intercept has the number after the last term.
    pub chosen: Vec<u32>,
    /// What each step added to that term's coefficient and to the intercept, for each output.
    pub increments: Vec<[f64; 2]>,
    terms: CentredDesign<'a>,
    /// Under squared loss: the fit, and its training risk, both updated without reading the rows.
    least_squares: Option<(LeastSquares, f64)>,
    search: LineSearch,
}

impl<'a> LinearLearner<'a> {
    pub fn new(
        design: &'a Design,
        matrix: &'a Matrix<'a>,
        state: &State,
        threads: usize,
        job: &'a Job,
    ) -> Result<Self> {
        ensure!(design.n_rows() == state.n_rows, "X and y have different numbers of rows");
        let (weights, total) = (&state.weights, state.total_weight());
        let mut terms = CentredDesign::new(design, matrix, weights, total, threads, job)?;
        let mut least_squares = None;
        if state.loss == Loss::Squared {
            let fit = LeastSquares::new(
                &mut terms,
                &state.negative_gradients,
                weights,
                state.has_held_out(),
            )?;
            least_squares = Some((fit, state.training_risk));
        }
        // The intercept competes as a term, except under squared and Poisson loss, under which the
        // residuals keep a mean of zero.
        if !matches!(state.loss, Loss::Squared | Loss::Poisson) {
            terms.scales[design.terms.len()] = 1.0 / total.sqrt();
        }
        let search = LineSearch::new(state, job.level());
        Ok(Self { chosen: Vec::new(), increments: Vec::new(), terms, least_squares, search })
    }

    /// Records that a centred term moves by `step`.
    fn record(&mut self, term: usize, step: f64) {
        let mean = self.terms.means.get(term);
        self.increments.guarded_push(mean.map_or([0.0, step], |mean| [step, -step * mean]));
    }

    /// The step under squared loss. Returns the training risk, and moves the scores only if rows
    /// are held out.
    #[simd]
    fn step_by_products<S: Simd>(
        &mut self,
        simd: S,
        state: &mut State,
        learning_rate: f64,
    ) -> Result<f64> {
        let (fit, risk) = self.least_squares.as_mut().expect("the loss is squared");
        let (terms, total, mut increment) = (&mut self.terms, state.total_weight(), 0.0);
        let term = best_term(simd, &fit.products, &terms.scales).unwrap_or(terms.intercept());
        fit.step(
            terms,
            &state.weights,
            term,
            learning_rate,
            #[inline(always)]
            |step| {
                *risk -= learning_rate * (2.0 - learning_rate) * step.fit * (step.fit / total);
                add_multiple(&mut state.scores, step.column, step.increment);
                increment = step.increment;
            },
        )?;
        let risk = if *risk < 0.0 { 0.0 } else { *risk };
        self.chosen.guarded_push(term as u32);
        self.record(term, increment);
        Ok(risk)
    }

    /// The step under any other loss, which takes a pass over the rows for each output. One term
    /// moves in all outputs.
    #[simd]
    fn step_by_rows<S: Simd>(
        &mut self,
        simd: S,
        state: &mut State,
        learning_rate: f64,
    ) -> Result<()> {
        let mut products = Vec::new();
        for negative_gradients in state.negative_gradients.chunks(state.stride) {
            products.push(self.terms.products(negative_gradients, &state.weights)?);
        }
        let term = best_term(simd, &products, &self.terms.scales).unwrap_or(self.terms.intercept());
        self.chosen.guarded_push(term as u32);
        let ((column, _), scale) = (self.terms.column(term), self.terms.scales[term]);
        if state.loss == Loss::Poisson {
            let fit = products[0][term] * scale * scale;
            self.move_with_intercept(state, term, column, fit, learning_rate);
            return Ok(());
        }
        let length = self.search.length(state, &column, products[0][term] * scale * scale);
        for (scores, products) in state.scores.chunks_mut(state.stride).zip(products) {
            let step = learning_rate * length * (products[term] * scale) * scale;
            add_multiple(scores, &column, step);
            self.record(term, step);
        }
        Ok(())
    }

    /// The step under Poisson loss. Rows with large predicted means dominate the risk, so moving a
    /// term alone would mostly shift their level. The term is therefore centred with those means
    /// as weights, and after its step the intercept makes the predictions sum to y's total again.
    fn move_with_intercept(
        &mut self,
        state: &mut State,
        term: usize,
        mut column: Vec<f64>,
        fit: f64,
        learning_rate: f64,
    ) {
        // This loss's Hessians are the predicted means.
        let moments = column.iter().zip(&state.hessians).map(|(value, mean)| value * mean);
        let total = state.weighted_sum(state.y.iter().copied());
        let centre = state.weighted_sum(moments) / total;
        column.iter_mut().for_each(|value| *value -= centre);
        let step = learning_rate * self.search.length(state, &column, fit) * fit;
        add_multiple(&mut state.scores, &column, step);
        state.evaluate();
        let lift = libm::log(total / state.weighted_sum(state.hessians.iter().copied()));
        state.scores.iter_mut().for_each(|score| *score += lift);
        let mean = self.terms.means.get(term).unwrap_or(&0.0);
        self.increments.guarded_push([step, lift - step * (mean + centre)]);
    }
}

impl Learner for LinearLearner<'_> {
    fn step(&mut self, state: &mut State, learning_rate: f64) -> Result<Option<f64>> {
        let level = self.terms.job.level();
        if self.least_squares.is_some() {
            dispatch!(level, simd => self.step_by_products(simd, state, learning_rate)).map(Some)
        } else {
            dispatch!(level, simd => self.step_by_rows(simd, state, learning_rate)).map(|()| None)
        }
    }
}
