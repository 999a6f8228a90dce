//! The design as one fit sees it: every term centred on its weighted mean and scaled to unit norm.
//!
//! Only the means and the scales are stored. Regressing a vector on one term then takes a single
//! inner product, and the term with the largest scaled product is the one that fits it best.

use crate::Result;
use crate::boost::Design;
use crate::boost::math::load8;
use crate::data::Matrix;
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};
use crate::runtime::parallel::Job;
use crate::runtime::simd::*;

/// Vectors over the terms hold the intercept after the last term, and are padded with zeros.
/// Vectors over the rows are padded too, with rows of no weight.
pub struct CentredDesign<'a> {
    design: &'a Design,
    matrix: &'a Matrix<'a>,
    pub job: &'a Job,
    pub means: Vec<f64>,
    /// One over each centred term's weighted norm; zero for a constant term and for the intercept.
    pub scales: Vec<f64>,
    /// Scratch space for each thread.
    tiles: Vec<Vec<f64>>,
}

impl<'a> CentredDesign<'a> {
    /// `total` is the sum of the weights.
    pub fn new(
        design: &'a Design,
        matrix: &'a Matrix<'a>,
        weights: &[f64],
        total: f64,
        threads: usize,
        job: &'a Job,
    ) -> Result<Self> {
        // Means are measured from one of the rows, so that a constant term has exactly no variance.
        let first = weights.iter().position(|&weight| weight > 0.0).unwrap_or(0);
        let (means, tiles) = (design.row(matrix, first)?, vec![Vec::new(); threads]);
        let mut terms = Self { design, matrix, job, means, scales: Vec::new(), tiles };
        let shifts = terms.sums(weights, false)?;
        terms.means.iter_mut().zip(&shifts).for_each(|(mean, shift)| *mean += shift / total);
        let squares = terms.sums(weights, true)?;
        for ((term, square), &shift) in design.terms.iter().zip(&squares).zip(&shifts) {
            let column = term.feature;
            ensure!(square.is_finite(), "the squares of column {column} overflow; rescale it");
            ensure!(
                square.is_normal() || shift == 0.0,
                "the squares of column {column} underflow; rescale it"
            );
        }
        let scale = |&square: &f64| if square > 0.0 { 1.0 / square.sqrt() } else { 0.0 };
        terms.scales = squares.iter().map(scale).guarded_collect();
        Ok(terms)
    }

    /// The intercept's number as a term.
    pub fn intercept(&self) -> usize {
        self.means.len()
    }

    /// As [`Design::sums`], with a zero for the intercept and then padding.
    fn sums(&mut self, vector: &[f64], squared: bool) -> Result<Vec<f64>> {
        let Self { design, matrix, job, means, tiles, .. } = self;
        let mut sums = design.sums(matrix, vector, means, squared, tiles, job)?;
        sums.guarded_resize(padded(sums.len() + 1), 0.0);
        Ok(sums)
    }

    /// The weighted inner product of every term with a column.
    pub fn products(&mut self, column: &[f64], weights: &[f64]) -> Result<Vec<f64>> {
        let weigh =
            |(value, &weight): (&f64, &f64)| if weight > 0.0 { weight * value } else { 0.0 };
        let weighted: Vec<f64> = column.iter().zip(weights).map(weigh).guarded_collect();
        let mut products = self.sums(&weighted, false)?;
        products[self.intercept()] = weighted.iter().sum();
        Ok(products)
    }

    /// A term's centred column, and a value that many rows have in it, or else zero.
    pub fn column(&self, term: usize) -> (Vec<f64>, f64) {
        let mut column = memory::filled(1.0, padded(self.design.n_rows()));
        let Some(mean) = self.means.get(term) else { return (column, 0.0) };
        let common = self.design.column(self.matrix, term, &mut column);
        column.iter_mut().for_each(|value| *value -= mean);
        (column, common.map_or(0.0, |common| common - mean))
    }
}

/// The term that lowers the squares most, summed over the outputs, or `None` if none lowers them.
/// `products` holds each output's inner products with the terms.
///
/// ```text
/// fit[term] = scales[term] * the Euclidean norm of products[output][term] over the outputs
/// top       = the largest fit, found 8 terms at a time
/// return the first term whose fit is within rounding of top
/// ```
///
/// Rounding is ignored so that a copy of a column in other units never displaces it.
#[inline(always)]
pub fn best_term<S: Simd>(simd: S, products: &[Vec<f64>], scales: &[f64]) -> Option<usize> {
    let norm = |term: usize| products.iter().map(|of| of[term] * of[term]).sum::<f64>().sqrt();
    let norms: Vec<f64>;
    let products = if let [only] = products {
        only
    } else {
        norms = (0..scales.len()).map(norm).guarded_collect();
        &norms
    };
    let mut top = f64x8::splat(simd, 0.0);
    for at in (0..scales.len()).step_by(8) {
        top = top.max((load8(simd, products, at) * load8(simd, scales, at)).abs());
    }
    let floor = top.reduce_max() * (1.0 - 1e-11);
    for at in (0..scales.len()).step_by(8) {
        let fits = (load8(simd, products, at) * load8(simd, scales, at)).abs();
        let lanes = fits.simd_gt(floor).to_bitmask();
        if lanes != 0 {
            return Some(at + lanes.trailing_zeros() as usize);
        }
    }
    None
}
