//! Componentwise least squares without a pass over the rows in each step.
//!
//! A step needs only each term's inner product with the residuals. When a term moves, those change
//! by a multiple of that term's column of the Gram matrix, which is computed when it first moves.

use std::collections::HashMap;

use super::CentredDesign;
use crate::Result;
use crate::boost::math::add_multiple;
use crate::runtime::memory::GuardedCollect;

/// The most values that one fit keeps for terms that may be chosen again.
const MAX_CACHED: usize = 1 << 24;

pub struct LeastSquares {
    /// For each output, each term's weighted inner product with the residuals.
    pub products: Vec<Vec<f64>>,
    /// A term's column of the Gram matrix, and its centred column if those are kept.
    cache: HashMap<usize, [Vec<f64>; 2]>,
    keeps_columns: bool,
}

/// What a step does to one output.
pub struct Step<'a> {
    /// The residuals' inner product with the term scaled to unit norm, before the step.
    pub fit: f64,
    /// What is added to the term's coefficient.
    pub increment: f64,
    /// The term's centred column, or nothing unless columns are kept.
    pub column: &'a [f64],
}

impl LeastSquares {
    /// `residuals` has a padded column for each output.
    pub fn new(
        terms: &mut CentredDesign,
        residuals: &[f64],
        weights: &[f64],
        keeps_columns: bool,
    ) -> Result<Self> {
        let products = residuals.chunks(weights.len()).map(|own| terms.products(own, weights));
        Ok(Self {
            products: products.collect::<Result<_>>()?,
            cache: HashMap::new(),
            keeps_columns,
        })
    }

    /// Moves a term by `learning_rate` times its least squares coefficient, in every output.
    #[inline(always)]
    pub fn step(
        &mut self,
        terms: &mut CentredDesign,
        weights: &[f64],
        term: usize,
        learning_rate: f64,
        mut visit: impl FnMut(Step),
    ) -> Result<()> {
        let uncached;
        let [gram, column] = if let Some(cached) = self.cache.get(&term) {
            cached
        } else {
            // Centred terms are orthogonal to a constant, so any shift of this one has the same
            // products with them. The shift that makes most rows zero lets those be skipped.
            let (column, common) = terms.column(term);
            let shifted: Vec<f64> = column.iter().map(|value| value - common).guarded_collect();
            let column = if self.keeps_columns { column } else { Vec::new() };
            let entry = [terms.products(&shifted, weights)?, column];
            if (self.cache.len() + 1) * (entry[0].len() + entry[1].len()) <= MAX_CACHED {
                &*self.cache.entry(term).or_insert(entry)
            } else {
                uncached = entry;
                &uncached
            }
        };
        for products in &mut self.products {
            let fit = products[term] * terms.scales[term];
            let increment = learning_rate * fit * terms.scales[term];
            add_multiple(products, gram, -increment);
            visit(Step { fit, increment, column });
        }
        Ok(())
    }
}
