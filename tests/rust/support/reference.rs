//! The definitions of risk and gain in plain floats, and every cut that a node could make.

use std::borrow::Cow;

use leanforest::objective::Criterion;
use leanforest::tree::{Node, Rule, Tree};

use super::Problem;
use super::ranks::Ranks;

/// More categories than this are ordered partly at random.
const MAX_ORDERED_LEVELS: u32 = 32;

/// What one tree is fitted to, for every row of the table.
#[derive(Clone)]
pub struct Sample {
    pub draws: Vec<usize>,
    weights: Vec<f64>,
    /// Row-major.
    y: Vec<f64>,
    /// Whether each node orders the categories anew, and partly at random.
    orders_by_node: bool,
}

impl Sample {
    pub fn of_forest(problem: &Problem, tree: usize) -> Self {
        let mut draws = vec![0; problem.n_rows];
        problem.sampling.for_each_draw(tree, |row| draws[row] += 1);
        let weight = |row: usize| draws[row] as f64 * problem.sampling.weight(row);
        Self {
            weights: (0..problem.n_rows).map(weight).collect(),
            draws,
            y: problem.y.clone(),
            orders_by_node: false,
        }
    }

    /// A Newton step from the scores: the negative gradient over the curvature, weighted by the
    /// curvature.
    pub fn of_booster(problem: &Problem, scores: &[f64]) -> Self {
        let newton = |(row, &score): (usize, &f64)| {
            let (mut mean, mut curvature) = (score, 1.0);
            if problem.criterion.is_for_classes() {
                mean = 1.0 / (1.0 + (-score).exp());
                curvature = mean * (1.0 - mean);
            }
            let y = problem.y[(row + 1) * problem.n_outputs - 1];
            ((y - mean) / curvature, problem.sampling.weight(row) * curvature)
        };
        let (y, weights): (Vec<f64>, Vec<f64>) = scores.iter().enumerate().map(newton).unzip();
        Self {
            draws: weights.iter().map(|&weight| usize::from(weight > 0.0)).collect(),
            weights,
            y,
            orders_by_node: true,
        }
    }
}

/// A way to divide a node that the limits on leaves allow.
#[derive(Clone, Copy)]
pub struct Cut {
    /// The nearest ranks to its left and right, or 0 on a side that has only missing values.
    pub ranks: [usize; 2],
    pub missing_right: bool,
    pub gain: f64,
    /// The mean of the last output on each side, which is what monotonic constraints apply to.
    pub means: [f64; 2],
}

/// Weighted sums over some rows.
#[derive(Clone)]
struct Sums {
    rows: usize,
    weight: f64,
    outputs: Vec<f64>,
}

/// One tree's view of a problem.
#[derive(Clone)]
pub struct Reference<'a> {
    problem: &'a Problem,
    pub sample: Sample,
    /// The rows that the tree drew.
    pub root: Vec<usize>,
    pub total_weight: f64,
    /// `None` for categories whose order cannot be known.
    pub ranks: Vec<Option<Ranks>>,
}

impl<'a> Reference<'a> {
    pub fn new(problem: &'a Problem, sample: Sample, tree: &Tree) -> Self {
        let root: Vec<usize> = (0..problem.n_rows).filter(|&row| sample.draws[row] > 0).collect();
        let total_weight = sample.weights.iter().sum();
        let mut reference = Self { problem, sample, root, total_weight, ranks: Vec::new() };
        let ranks = |column: usize| match problem.levels[column] {
            0 => Some(Ranks::of_numbers(problem, column)),
            _ if reference.sample.orders_by_node => None,
            _ => Some(Ranks::of_categories(problem, column, &reference.order(column, tree)?)),
        };
        reference.ranks = (0..problem.n_columns).map(ranks).collect();
        reference
    }

    /// The view of one node. Of its own orders, only that of its split is known.
    pub fn at_node(&self, tree: &Tree, id: usize) -> Cow<'_, Self> {
        let (mut reference, node) = (Cow::Borrowed(self), tree.nodes[id]);
        if self.sample.orders_by_node && !node.is_leaf() && self.problem.levels[node.feature()] > 0
        {
            let order = self.recorded_order(tree, node);
            let ranks = Ranks::of_categories(self.problem, node.feature(), &order);
            reference.to_mut().ranks[node.feature()] = Some(ranks);
        }
        reference
    }

    fn recorded_order(&self, tree: &Tree, split: Node) -> Vec<usize> {
        let Rule::FromRank { first, .. } = split.rule() else {
            panic!("a threshold on categories")
        };
        let n_levels = self.problem.levels[split.feature()] as usize;
        tree.level_ranks[first as usize..][..n_levels].iter().map(|&rank| rank.into()).collect()
    }

    pub fn weight(&self, rows: &[usize]) -> f64 {
        rows.iter().map(|&row| self.sample.weights[row]).sum()
    }

    pub fn mean(&self, rows: &[usize], output: usize) -> f64 {
        self.mean_of(rows, output, |y| y)
    }

    fn mean_of(&self, rows: &[usize], output: usize, term: impl Fn(f64) -> f64) -> f64 {
        let y = |row: usize| self.sample.y[row * self.problem.n_outputs + output];
        let sum: f64 = rows.iter().map(|&row| self.sample.weights[row] * term(y(row))).sum();
        sum / self.weight(rows)
    }

    /// Weight times impurity.
    pub fn risk(&self, rows: &[usize]) -> f64 {
        let Problem { criterion, n_outputs, .. } = *self.problem;
        let impurity = |output| {
            let mean = self.mean(rows, output);
            match criterion {
                Criterion::SquaredError => {
                    self.mean_of(rows, output, |y| (y - mean).powi(2)) / n_outputs as f64
                }
                Criterion::Poisson => {
                    self.mean_of(rows, output, |y| y * (y / mean).ln()) / n_outputs as f64
                }
                Criterion::Gini => mean * (1.0 - mean),
                Criterion::Entropy if mean > 0.0 => -mean * mean.log2(),
                Criterion::Entropy => 0.0,
            }
        };
        self.weight(rows) * (0..n_outputs).map(impurity).sum::<f64>()
    }

    /// Whether the limits allow a leaf of this size.
    pub fn is_large_enough(&self, n_rows: usize, weight: f64) -> bool {
        let limits = &self.problem.limits;
        n_rows >= limits.min_rows_leaf
            && weight >= limits.min_weight_fraction_leaf * self.total_weight
    }

    /// Every cut of a feature, with the missing values on either side.
    pub fn cuts(&self, rows: &[usize], feature: usize) -> Vec<Cut> {
        let Some(Ranks { of_row: rank, .. }) = &self.ranks[feature] else { return Vec::new() };
        if rows.iter().all(|&row| rank[row] == rank[rows[0]]) {
            return Vec::new();
        }
        let (mut sorted, mut cuts) = (rows.to_vec(), Vec::new());
        sorted.sort_by_key(|&row| rank[row]);
        let n_missing = sorted.partition_point(|&row| rank[row] == 0);
        let mut total = self.no_sums();
        rows.iter().for_each(|&row| self.add(&mut total, row));
        for missing_right in [false, true].into_iter().take(1 + n_missing.min(1)) {
            if missing_right {
                sorted.rotate_left(n_missing);
            }
            let (mut left, mut right) = (self.no_sums(), self.no_sums());
            for pair in sorted.windows(2) {
                self.add(&mut left, pair[0]);
                let ranks = [rank[pair[0]], rank[pair[1]]];
                (right.rows, right.weight) = (total.rows - left.rows, total.weight - left.weight);
                let sides = [&left, &right];
                if ranks[0] == ranks[1]
                    || !sides.iter().all(|side| self.is_large_enough(side.rows, side.weight))
                {
                    continue;
                }
                for (output, sum) in right.outputs.iter_mut().enumerate() {
                    *sum = total.outputs[output] - left.outputs[output];
                }
                let gain = self.purity(&left) + self.purity(&right) - self.purity(&total);
                let means = [&left, &right].map(|side| side.outputs.last().unwrap() / side.weight);
                cuts.push(Cut { ranks, missing_right, gain, means });
            }
        }
        cuts
    }

    /// A feature's best gain, or 0 if it has no cut.
    pub fn best_gain(&self, rows: &[usize], feature: usize) -> f64 {
        self.cuts(rows, feature).iter().map(|cut| cut.gain).fold(0.0, f64::max)
    }

    fn no_sums(&self) -> Sums {
        Sums { rows: 0, weight: 0.0, outputs: vec![0.0; self.problem.n_outputs] }
    }

    fn add(&self, sums: &mut Sums, row: usize) {
        let (weight, y) = (self.sample.weights[row], &self.sample.y[row * sums.outputs.len()..]);
        (sums.rows, sums.weight) = (sums.rows + 1, sums.weight + weight);
        sums.outputs.iter_mut().zip(y).for_each(|(sum, y)| *sum += weight * y);
    }

    /// The negative risk, less a sum over single rows that no cut changes.
    fn purity(&self, sums: &Sums) -> f64 {
        let Problem { criterion, n_outputs, .. } = *self.problem;
        let term = |sum: &f64| {
            let mean = sum / sums.weight;
            match criterion {
                Criterion::SquaredError => mean * mean / n_outputs as f64,
                Criterion::Gini => mean * mean,
                _ if mean <= 0.0 => 0.0,
                Criterion::Poisson => mean * mean.ln() / n_outputs as f64,
                Criterion::Entropy => mean * mean.log2(),
            }
        };
        sums.weight * sums.outputs.iter().map(term).sum::<f64>()
    }

    /// The rank of each category. A tree that splits the column records its order, which must be
    /// that of the categories' means where those define one.
    fn order(&self, column: usize, tree: &Tree) -> Option<Vec<usize>> {
        let (n_levels, means) = (self.problem.levels[column] as usize, self.level_means(column));
        let Some((_, node)) = tree.splits().find(|(_, node)| node.feature() == column) else {
            let means = means?;
            let is_tied =
                |mean: &f64| means.iter().filter(|m| (*m - mean).abs() < 1e-9).count() > 1;
            let rank = |mean: &f64| 1 + means.iter().filter(|other| *other < mean).count();
            return (!means.iter().any(is_tied)).then(|| means.iter().map(rank).collect());
        };
        let recorded = self.recorded_order(tree, node);
        if let Some(means) = means {
            let mut codes: Vec<usize> = (0..n_levels).collect();
            codes.sort_by_key(|&code| recorded[code]);
            let rises = |&a: &usize, &b: &usize| means[a] <= means[b] + 1e-9;
            assert!(codes.is_sorted_by(rises), "categories are not in the order of their means");
        }
        Some(recorded)
    }

    /// Each category's mean target, if that orders them. One not drawn has the overall mean.
    fn level_means(&self, column: usize) -> Option<Vec<f64>> {
        let (problem, last) = (self.problem, self.problem.n_outputs - 1);
        let mean = |code: u32| {
            let mut rows = self.root.clone();
            rows.retain(|&row| problem.value(row, column) == f64::from(code));
            self.mean(if rows.is_empty() { &self.root } else { &rows }, last)
        };
        let has_one_output = last <= usize::from(problem.criterion.is_for_classes());
        (has_one_output && problem.levels[column] <= MAX_ORDERED_LEVELS)
            .then(|| (0..problem.levels[column]).map(mean).collect())
    }
}
