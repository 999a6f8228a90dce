//! Each tree puts a categorical feature's levels in the order of their mean target, and then splits
//! it like a number.
//!
//! At the root that finds the best subset of levels for one output or two classes. Ordering again
//! in every node would fit noise once levels have few rows left, and ordering once for the forest
//! would let out-of-bag rows into the trees.

use std::sync::OnceLock;

use crate::criterion::Target;
use crate::data::{MISSING, Table};
use crate::rng::{Purpose, Rng};

/// Power iterations toward the first principal component of the levels' mean outputs.
const ITERATIONS: usize = 6;

pub struct LevelOrders<'a> {
    table: &'a Table,
    target: &'a Target,
    /// Zero for rows that the tree did not draw.
    weights: &'a [f64],
    seed: u64,
    /// Made on first use; empty if no feature is categorical.
    orders: Vec<OnceLock<Vec<i32>>>,
}

impl<'a> LevelOrders<'a> {
    pub fn new(table: &'a Table, target: &'a Target, weights: &'a [f64], seed: u64) -> Self {
        let count = if table.has_categories { table.n_columns() } else { 0 };
        Self { table, target, weights, seed, orders: vec![OnceLock::new(); count] }
    }

    /// For a categorical feature, the tree's key for each of the table's keys.
    #[inline(always)]
    pub fn of(&self, feature: usize) -> Option<&[i32]> {
        let order = self.orders.get(feature).filter(|_| self.table.levels[feature] > 0)?;
        Some(order.get_or_init(|| self.order(feature)))
    }

    #[inline(never)]
    fn order(&self, feature: usize) -> Vec<i32> {
        let mut rng = Rng::new(self.seed, Purpose::Levels, feature as u64);
        let scores = self.scores(feature, &mut rng);
        let mut keys: Vec<usize> = (1..scores.len()).collect();
        rng.shuffle(&mut keys);
        keys.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        let mut order = vec![MISSING; scores.len()];
        keys.iter().enumerate().for_each(|(rank, &key)| order[key] = rank as i32 + 1);
        order
    }

    /// Each key's mean deviation from the overall mean, which is zero for a level not drawn.
    fn scores(&self, feature: usize, rng: &mut Rng) -> Vec<f64> {
        let (target, ranks) = (self.target, &self.table.ranks);
        let keys = ranks.column(feature);
        let mut drawn = vec![(0, 0); self.weights.len() + 1];
        let mut count = 0;
        for (row, &weight) in self.weights.iter().enumerate() {
            drawn[count] = (row as u32, keys.key(row) as u32);
            count += usize::from(weight > 0.0);
        }
        let drawn = || drawn[..count].iter().map(|&(row, key)| (row as usize, key as usize));
        let origin = drawn().next().expect("a tree has rows").0;
        let mut weights = vec![0.0; self.table.levels[feature] as usize + 1];
        drawn().for_each(|(row, key)| weights[key] += self.weights[row]);
        let total: f64 = weights.iter().sum();

        let n_outputs = target.n_outputs();
        let one_axis = n_outputs <= 1 + usize::from(target.criterion().is_for_classes());
        let mut axis: Vec<f64> = (0..n_outputs)
            .map(|output| if one_axis { (output + 1) as f64 } else { rng.unit() - 0.5 })
            .collect();
        let mut scores = vec![0.0; weights.len()];
        for remaining in (0..if one_axis { 1 } else { ITERATIONS }).rev() {
            scores.fill(0.0);
            for (row, key) in drawn() {
                target.for_each_output(row, origin, |output, value| {
                    scores[key] += self.weights[row] * value * axis[output];
                });
            }
            let mean = scores.iter().sum::<f64>() / total;
            for (score, &weight) in scores.iter_mut().zip(&weights) {
                *score = if weight > 0.0 { *score / weight - mean } else { 0.0 };
            }
            if remaining > 0 {
                axis.fill(0.0);
                for (row, key) in drawn() {
                    target.for_each_output(row, origin, |output, value| {
                        axis[output] += self.weights[row] * value * scores[key];
                    });
                }
                let largest =
                    axis.iter().fold(f64::MIN_POSITIVE, |largest, a| a.abs().max(largest));
                axis.iter_mut().for_each(|component| *component /= largest);
            }
        }
        scores
    }
}
