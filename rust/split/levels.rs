//! Each tree of a forest puts a categorical feature's levels in the order of their mean target, and
//! then splits it like a number.
//!
//! At the root that finds the best subset of levels for one output or two classes. Ordering again
//! in every node would fit noise once levels have few rows left, and ordering once for the forest
//! would let out-of-bag rows into the trees.

use std::sync::OnceLock;

use crate::data::{MISSING, Table};
use crate::objective::Target;
use crate::runtime::memory;
use crate::runtime::memory::GuardedVec;
use crate::runtime::rng::{Purpose, Rng};

/// Power iterations toward the first principal component of the levels' mean outputs.
const ITERATIONS: usize = 6;
/// With more levels than this, besides "missing" and "other", an order by observed means would
/// overfit.
const MAX_TRUSTED_LEVELS: usize = 32;

pub struct LevelOrders<'a> {
    pub(super) table: &'a Table,
    pub(super) target: &'a Target,
    /// The rows that the tree drew, and a weight for every row of the table.
    rows: &'a [i32],
    pub(super) weights: &'a [f64],
    seed: u64,
    /// Made on first use; empty if no feature is categorical.
    orders: Vec<OnceLock<Vec<i32>>>,
}

impl<'a> LevelOrders<'a> {
    pub fn new(
        table: &'a Table,
        target: &'a Target,
        rows: &'a [i32],
        weights: &'a [f64],
        seed: u64,
    ) -> Self {
        let count = if table.has_categories { table.n_columns() } else { 0 };
        Self { table, target, rows, weights, seed, orders: memory::filled(OnceLock::new(), count) }
    }

    /// For a categorical feature, the tree's rank for each of the table's ranks.
    #[inline(always)]
    pub fn of(&self, feature: usize) -> Option<&[i32]> {
        let order = self.orders.get(feature).filter(|_| self.table.levels[feature] > 0)?;
        Some(order.get_or_init(|| self.order(feature)))
    }

    /// A copy without the orders made so far.
    pub(super) fn unordered(&self) -> Self {
        Self::new(self.table, self.target, self.rows, self.weights, self.seed)
    }

    /// A categorical feature's order, to be replaced.
    pub(super) fn order_mut(&mut self, feature: usize) -> &mut Vec<i32> {
        self.orders[feature].get_or_init(Vec::new);
        self.orders[feature].get_mut().expect("it was just set")
    }

    #[inline(never)]
    fn order(&self, feature: usize) -> Vec<i32> {
        let (mut rng, mut order) = (Rng::new(self.seed, Purpose::Levels, feature as u64), vec![]);
        rank_by_scores(&self.scores(feature, &mut rng), &mut rng, &mut Vec::new(), &mut order);
        order
    }

    /// Each level's mean target less the overall mean, or zero for a level not drawn. Several
    /// outputs or classes are first projected onto their principal component.
    fn scores(&self, feature: usize, rng: &mut Rng) -> Vec<f64> {
        let (target, ranks) = (self.target, self.table.ranks.column(feature));
        let drawn = || self.rows.iter().map(|&row| (row as usize, ranks.rank(row as usize)));
        let origin = drawn().next().expect("a tree has rows").0;

        let n_outputs = target.n_outputs();
        let mut axis: Vec<f64> = (0..n_outputs).map(|_| rng.unit() - 0.5).collect();
        let mut remaining = if target.only_column().is_some() { 1 } else { ITERATIONS };
        loop {
            let mut levels =
                memory::filled(LevelSums::default(), self.table.levels[feature] as usize + 1);
            if let Some(y) = target.only_column() {
                drawn().for_each(|(row, rank)| {
                    levels[rank].add(self.weights[row], y[row] - y[origin])
                });
            } else {
                for (row, rank) in drawn() {
                    let mut along = 0.0;
                    target.for_each_output(row, origin, |output, value| {
                        along += value * axis[output]
                    });
                    levels[rank].add(self.weights[row], along);
                }
            }
            let mut scores = Vec::new();
            LevelSums::deviations(&levels, &mut scores);
            remaining -= 1;
            if remaining == 0 {
                if levels.len() > MAX_TRUSTED_LEVELS + 2 {
                    let squares = levels.iter().map(|level| level.squares).sum();
                    draw_posterior_means(&levels, squares, &mut scores, rng);
                }
                return scores;
            }
            axis.fill(0.0);
            for (row, rank) in drawn() {
                target.for_each_output(row, origin, |output, value| {
                    axis[output] += self.weights[row] * value * scores[rank];
                });
            }
            let largest = axis.iter().fold(f64::MIN_POSITIVE, |largest, a| a.abs().max(largest));
            axis.iter_mut().for_each(|component| *component /= largest);
        }
    }
}

/// Sets `order` to each rank's place among the scores, with ties in random order. Missing values
/// keep their rank. `sorted` is scratch space.
pub(super) fn rank_by_scores(
    scores: &[f64],
    rng: &mut Rng,
    sorted: &mut Vec<usize>,
    order: &mut Vec<i32>,
) {
    sorted.clear();
    sorted.guarded_extend(1..scores.len());
    rng.shuffle(sorted);
    sorted.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
    order.guarded_resize(scores.len(), MISSING);
    sorted.iter().enumerate().for_each(|(position, &rank)| order[rank] = position as i32 + 1);
}

/// Weighted sums over one level's rows.
#[derive(Clone, Copy, Default)]
pub struct LevelSums {
    pub weight: f64,
    pub(super) squared_weights: f64,
    pub sum: f64,
    squares: f64,
}

impl LevelSums {
    /// Each level's mean less the overall mean, or zero for a level without rows.
    pub(super) fn deviations(levels: &[Self], deviations: &mut Vec<f64>) {
        let total = |part: fn(&Self) -> f64| levels.iter().map(part).sum::<f64>();
        let mean = total(|level| level.sum) / total(|level| level.weight);
        deviations.clear();
        deviations.guarded_extend(
            levels.iter().map(|level| {
                if level.weight > 0.0 { level.sum / level.weight - mean } else { 0.0 }
            }),
        );
    }

    fn add(&mut self, weight: f64, value: f64) {
        self.weight += weight;
        self.squared_weights += weight * weight;
        self.sum += weight * value;
        self.squares += weight * value * value;
    }
}

/// Replaces the levels' deviations by a draw from their posterior under a random-effects model.
/// Means of a few rows are mostly noise, and an order by them would promise a gain that new rows do
/// not keep. A draw follows them only as far as the levels differ by more than chance.
/// `squares` is the sum of all levels' squares.
pub(super) fn draw_posterior_means(
    levels: &[LevelSums],
    squares: f64,
    deviations: &mut [f64],
    rng: &mut Rng,
) {
    let drawn = || levels.iter().zip(&*deviations).filter(|(level, _)| level.weight > 0.0);
    let total = |part: fn(&LevelSums, f64) -> f64| {
        drawn().map(|(level, &deviation)| part(level, deviation)).sum::<f64>()
    };
    let (weight, repeats) =
        (total(|level, _| level.weight), total(|level, _| level.squared_weights / level.weight));
    let within = (squares - total(|level, _| level.sum * (level.sum / level.weight))).max(0.0)
        / (weight - repeats).max(0.0);
    let by_chance = within * (repeats - total(|level, _| level.squared_weights) / weight);
    let spread = total(|level, deviation| level.weight * deviation * deviation);
    // NaN, when no level has two rows, becomes zero as well.
    let between = ((spread - by_chance)
        / (weight - total(|level, _| level.weight * level.weight) / weight))
        .max(0.0);
    for (level, deviation) in levels.iter().zip(deviations) {
        let noise = within * level.squared_weights / (level.weight * level.weight);
        let trust = (between / (between + noise)).clamp(0.0, 1.0);
        let standard = (rng.unit() + rng.unit() + rng.unit() - 1.5) * 2.0;
        // Ties are ordered at random, so untrusted levels need no noise.
        *deviation = if trust > 0.0 {
            trust * *deviation + (between * (1.0 - trust)).sqrt() * standard
        } else {
            0.0
        };
    }
}
