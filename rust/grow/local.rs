//! A compact copy of one node's rows. In a tall table a small node's rows are a cache line or a
//! page apart in every column; in the copy its whole subtree works within the cache.

use fearless_simd_macros::simd;

use super::{Bag, Plan};
use crate::criterion::{Sample, Target};
use crate::data::Ranks;
use crate::simd::*;
use crate::split::{Keys, Source};

const MAX_CELLS: usize = 1 << 17;
const MIN_ROWS: usize = 64;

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
    /// The sizes of node that are worth copying, if any are. The copy reads every column once, so
    /// the subtree must be likely to read most of them anyway.
    pub fn worthwhile_rows(plan: &Plan) -> std::ops::Range<usize> {
        let (table, n_columns) = (plan.table, plan.table.n_columns());
        let worthwhile = (table.n_rows() * n_columns > 3 * MAX_CELLS || table.has_categories)
            && table.sparse.is_none()
            && table.packed.n_blocks() == 0
            && plan.limits.max_features >= n_columns / 8
            && plan.limits.max_depth > 12;
        if worthwhile { MIN_ROWS..(MAX_CELLS / n_columns).min(1 << 13) } else { 0..0 }
    }

    #[simd]
    pub fn copy<S: Simd>(
        &mut self,
        simd: S,
        plan: &Plan,
        source: &Source,
        target: &Target,
        bag: &Bag,
        sample: &Sample,
    ) {
        let rows = sample.rows();
        self.ranks.reset(plan.table.n_columns());
        for feature in 0..plan.table.n_columns() {
            self.keys.load(simd, source, sample, feature);
            self.ranks.set(feature, self.keys.as_slice(), self.keys.largest());
        }
        self.target.select(target, rows);
        self.bag.whole = bag.whole;
        self.bag.weights.clear();
        self.bag.weights.extend(rows.iter().map(|&row| bag.weights[row as usize]));
        self.bag.draws.clear();
        self.bag.draws.extend(rows.iter().filter_map(|&row| bag.draws.get(row as usize)));
        self.origins.clear();
        self.origins.extend(rows);
    }
}
