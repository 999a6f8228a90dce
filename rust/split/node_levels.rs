//! Boosted trees order a categorical feature's levels again in every node.
//!
//! They fit residuals, whose means by level are soon zero over all rows. What is left is how the
//! levels interact with other features, and that shows only below a split on those. A node may
//! have few rows for each level, so its order always comes from the posterior of their means.

use super::LevelOrders;
use super::levels::{LevelSums, draw_posterior_means, rank_by_scores};
use crate::objective::Target;
use crate::runtime::memory::{self, GuardedVec};
use crate::runtime::rng::{Purpose, Rng};

/// A feature with more levels than this keeps the tree's order, in a node with fewer rows for each
/// than the second. There a sort would cost much and tell little.
const MANY_LEVELS: usize = 256;
const MIN_ROWS_PER_LEVEL: usize = 4;

/// One node's orders at a time, in buffers that serve the next node too.
pub struct NodeOrders<'a> {
    of_tree: &'a LevelOrders<'a>,
    orders: LevelOrders<'a>,
    levels: Vec<LevelSums>,
    deviations: Vec<f64>,
    sorted: Vec<usize>,
}

impl<'a> NodeOrders<'a> {
    pub fn new(of_tree: &'a LevelOrders<'a>) -> Self {
        let orders = of_tree.unordered();
        Self { of_tree, orders, levels: Vec::new(), deviations: Vec::new(), sorted: Vec::new() }
    }

    /// Orders the categorical ones among `features`, from the node's rows.
    pub fn by_rows(
        &mut self,
        rows: &[i32],
        seed: u64,
        features: impl Iterator<Item = usize>,
    ) -> &LevelOrders<'a> {
        let LevelOrders { table, target, weights, .. } = self.orders;
        let y = target.only_column().expect("boosted trees have one output");
        self.by_sums(
            &Moments::of(target, weights, rows),
            rows.len(),
            seed,
            features,
            |feature, levels| {
                let ranks = table.ranks.column(feature);
                for row in rows.iter().map(|&row| row as usize) {
                    let level = &mut levels[ranks.rank(row)];
                    level.weight += weights[row];
                    level.sum += weights[row] * y[row];
                }
            },
        )
    }

    /// The same, where `fill` sets the weight and the sum of each of a feature's ranks.
    pub fn by_sums(
        &mut self,
        moments: &Moments,
        n_rows: usize,
        seed: u64,
        features: impl Iterator<Item = usize>,
        mut fill: impl FnMut(usize, &mut [LevelSums]),
    ) -> &LevelOrders<'a> {
        let Self { of_tree, orders, levels, deviations, sorted } = self;
        let (table, row_weight) = (orders.table, moments.row_weight());
        for feature in features.filter(|&feature| table.levels[feature] > 0) {
            let n_levels = table.levels[feature] as usize;
            if n_levels > MANY_LEVELS && n_rows < n_levels * MIN_ROWS_PER_LEVEL {
                *orders.order_mut(feature) =
                    memory::copied(of_tree.of(feature).expect("it has levels"));
                continue;
            }
            let mut rng = Rng::new(seed, Purpose::Levels, feature as u64);
            levels.clear();
            levels.guarded_resize(n_levels + 1, LevelSums::default());
            fill(feature, levels);
            LevelSums::deviations(levels, deviations);
            levels.iter_mut().for_each(|level| level.squared_weights = level.weight * row_weight);
            draw_posterior_means(levels, moments.0[0][2], deviations, &mut rng);
            rank_by_scores(deviations, &mut rng, sorted, orders.order_mut(feature));
        }
        orders
    }
}

/// A node's sums of 1, y and y², by weight and then by squared weight. They tell how far chance
/// moves a level's mean.
#[derive(Clone, Copy, Default)]
pub struct Moments([[f64; 3]; 2]);

impl Moments {
    pub fn of(target: &Target, weights: &[f64], rows: &[i32]) -> Self {
        let y = target.only_column().expect("boosted trees have one output");
        let mut sums = [[0.0; 2]; 3];
        for row in rows.iter().map(|&row| row as usize) {
            let mut terms = [weights[row], weights[row] * weights[row]];
            for sum in &mut sums {
                *sum = [sum[0] + terms[0], sum[1] + terms[1]];
                terms = terms.map(|term| term * y[row]);
            }
        }
        Self([0, 1].map(|power| sums.map(|sum| sum[power])))
    }

    pub fn subtract(&mut self, part: &Self) {
        let parts = part.0.as_flattened();
        self.0.as_flattened_mut().iter_mut().zip(parts).for_each(|(sum, part)| *sum -= part);
    }

    /// The weight of a typical row, where rows count by their share of the node's risk.
    fn row_weight(&self) -> f64 {
        let mean = self.0[0][1] / self.0[0][0];
        let [once, twice] =
            self.0.map(|[weight, sum, squares]| squares - mean * (2.0 * sum - mean * weight));
        twice / once
    }
}
