//! A compact copy of one node's rows. In a tall table a small node's rows are a cache line or a
//! page apart in every column; in the copy its whole subtree works within the cache.

use std::ops::Range;

use fearless_simd_macros::simd;

use super::context::Context;
use super::{Bag, Plan};
use crate::criterion::{ABREAST_ROWS, Sample, Target};
use crate::data::Ranks;
use crate::simd::*;
use crate::split::Keys;

const MAX_CELLS: usize = 1 << 17;
const MIN_ROWS: usize = 2 * ABREAST_ROWS;
/// A copy is made once a node has at most one row in this many.
const THINNING: usize = 32;

#[derive(Default)]
pub struct Local {
    pub ranks: Ranks,
    pub target: Target,
    pub bag: Bag,
    /// The table's row for each of the copy's.
    pub origins: Vec<i32>,
    keys: Keys,
}

impl Local {
    /// The sizes of node that are worth copying from `n_rows` rows, if any are. The copy reads
    /// every column once, so the subtree must be likely to read most of them anyway.
    pub fn worthwhile_rows(plan: &Plan, n_rows: usize) -> Range<usize> {
        let (table, n_columns) = (plan.table, plan.table.n_columns());
        let worthwhile = n_rows * n_columns > MAX_CELLS
            && table.is_plain()
            && plan.limits.max_features >= n_columns / 8
            && plan.limits.max_depth > 12;
        if worthwhile { MIN_ROWS..(n_rows / THINNING).min(MAX_CELLS / n_columns) } else { 0..0 }
    }

    #[simd]
    pub fn copy<S: Simd>(&mut self, simd: S, from: &Context, sample: &Sample) {
        let (rows, n_columns) = (sample.rows(), from.plan.table.n_columns());
        self.ranks.reset(n_columns);
        for feature in 0..n_columns {
            self.keys.load(simd, &from.source, sample, feature);
            self.ranks.set(feature, self.keys.as_slice(), self.keys.largest());
        }
        self.target.select(from.target, rows);
        self.bag.whole = from.bag.whole;
        self.bag.weights.clear();
        self.bag.weights.extend(rows.iter().map(|&row| from.bag.weights[row as usize]));
        self.bag.draws.clear();
        if !from.bag.draws.is_empty() {
            self.bag.draws.extend(rows.iter().map(|&row| from.bag.draws[row as usize]));
        }
        self.origins.clear();
        self.origins.extend(rows.iter().map(|&row| from.table_row(row)));
    }
}
