//! Tree boosting with Newton steps.
//!
//! Each step grows a regression tree on the negative gradient divided by the Hessian, with the
//! Hessian as weight, so a leaf's mean is its Newton step. Losses without a Hessian grow on the
//! negative gradient, and the robust ones then set each leaf to the minimizer of the loss on its
//! rows, within a [`StepLimit`].

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd_macros::simd;

use super::outliers::StepLimit;
use super::{Learner, State, TrainingHistory};
use crate::Result;
use crate::ensemble::Ensemble;
use crate::grow::{Bag, Grower, GrowthPlan};
use crate::objective::Target;
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};
use crate::runtime::rng::{Purpose, Rng};
use crate::runtime::simd::*;
use crate::split::UsedFeatures;
use crate::tree::{Entry, Tree};

/// Floors for the Hessian: as a share of the gradient, and absolute. They keep targets finite and
/// weights positive where a row is predicted with certainty.
const MIN_HESSIAN: [f64; 2] = [1e-6, 1e-40];
/// Rows outside the bag go down the tree this many at a time, while their cells are in the cache.
const BAND: usize = 512;

pub struct TreeSettings<'a> {
    /// Made by [`GrowthPlan::for_boosting`].
    pub plan: &'a GrowthPlan<'a>,
    /// The share of the rows that each step draws, without replacement.
    pub subsample: f64,
    pub seed: u64,
}

pub struct TreeLearner<'a> {
    settings: &'a TreeSettings<'a>,
    threads: usize,
    trees: Vec<Arc<Tree>>,
    used: Option<Cow<'a, UsedFeatures>>,
    grower: Grower,
    bag: Bag,
    /// The rows of positive weight.
    eligible: Vec<i32>,
    /// The rows outside the bag whose scores matter. The first `n_held_out` never enter it.
    outside: Vec<i32>,
    n_held_out: usize,
    target: Target,
    /// Scratch space for Newton's targets, and for a leaf's residuals with their weights.
    targets: Vec<f64>,
    residuals: Vec<(f64, f64)>,
    /// Under a robust loss, from the first step on.
    step_limit: Option<StepLimit>,
}

impl<'a> TreeLearner<'a> {
    pub fn new(settings: &'a TreeSettings<'a>, state: &State, threads: usize) -> Result<Self> {
        let (plan, n_rows) = (settings.plan, state.n_rows);
        ensure!(plan.table.n_rows() == n_rows, "X and y have different numbers of rows");
        let used =
            plan.penalty.map(|penalty| UsedFeatures::new(plan.table, penalty, &[])).transpose()?;
        let weights = memory::copied(&state.weights[..n_rows]);
        let [eligible, mut outside] = [true, false].map(|is_eligible| {
            (0..n_rows as i32)
                .filter(|&row| (weights[row as usize] > 0.0) == is_eligible)
                .guarded_collect()
        });
        outside.retain(|&row| state.held_out.get(row as usize).is_some_and(|&held| held > 0.0));
        let whole = !state.loss.has_hessian() && weights.iter().all(|weight| weight.fract() == 0.0);
        Ok(Self {
            settings,
            threads,
            trees: Vec::new(),
            used: used.map(Cow::Owned),
            grower: Grower::default(),
            bag: Bag { rows: memory::copied(&eligible), weights, whole, ..Bag::default() },
            eligible,
            n_held_out: outside.len(),
            outside,
            target: Target::default(),
            targets: memory::zeroed(n_rows),
            residuals: Vec::new(),
            step_limit: None,
        })
    }

    /// The model of the steps that are kept, and its features in order of entry.
    pub fn finish(mut self, history: &TrainingHistory) -> (Ensemble, Vec<u32>) {
        let n_features = self.settings.plan.table.n_columns();
        self.trees.truncate(history.n_steps * history.offset.len());
        let (mut is_new, mut entered) = (memory::filled(true, n_features), Vec::new());
        for tree in &self.trees {
            // Children are numbered in the order in which their parents were split.
            let mut splits: Vec<_> = tree.splits().map(|(_, node)| node).guarded_collect();
            splits.sort_unstable_by_key(|node| node.left());
            let features = splits.iter().map(|node| node.feature() as u32);
            entered.guarded_extend(
                features.filter(|&feature| std::mem::take(&mut is_new[feature as usize])),
            );
        }
        (Ensemble::new(self.trees, n_features, history.offset.clone(), false), entered)
    }

    /// Draws the bag without replacement, by selection sampling, which leaves the rows in order.
    fn draw(&mut self, state: &State) {
        let mut rng = Rng::new(self.settings.seed, Purpose::Sample, self.trees.len() as u64);
        let (count, Bag { rows, weights, .. }) = (self.eligible.len(), &mut self.bag);
        let wanted = ((self.settings.subsample * count as f64) as usize).max(1);
        rows.guarded_resize(wanted + 1, 0);
        self.outside.guarded_resize(self.n_held_out + count - wanted + 1, 0);
        let mut drawn = 0;
        for (seen, &row) in self.eligible.iter().enumerate() {
            (rows[drawn], self.outside[self.n_held_out + seen - drawn]) = (row, row);
            let is_drawn = rng.below(count - seen) < wanted - drawn;
            weights[row as usize] = state.weights[row as usize] * f64::from(is_drawn);
            drawn += usize::from(is_drawn);
        }
        rows.pop();
        self.outside.pop();
    }

    /// Sets the target of one output's tree, and the bag's weights.
    #[simd]
    fn set_target<S: Simd>(&mut self, _simd: S, state: &State, column: Range<usize>) -> Result<()> {
        let mut targets = &state.negative_gradients[column.clone()];
        if state.loss.has_hessian() {
            let rows = targets.iter().zip(&state.hessians[column]).zip(&state.weights);
            let outputs = self.targets.iter_mut().zip(&mut self.bag.weights);
            for (((negative_gradient, hessian), weight), (target, in_bag)) in rows.zip(outputs) {
                let hessian =
                    hessian.max(negative_gradient.abs() * MIN_HESSIAN[0]).max(MIN_HESSIAN[1]);
                *target = negative_gradient / hessian;
                *in_bag = if *in_bag > 0.0 { weight * hessian } else { 0.0 };
            }
            targets = &self.targets;
        }
        self.target.set_values(targets)
    }

    /// Replaces the mean target in each leaf of the tree just grown by its step times the learning
    /// rate, and adds that to the scores of the leaf's rows.
    fn set_leaves(
        &mut self,
        tree: &mut Tree,
        state: &mut State,
        output: usize,
        learning_rate: f64,
    ) {
        let total_weight = state.total_weight();
        let mut starts = memory::zeroed(tree.nodes.len());
        // All steps are found before any is taken, since a limit looks at the rows of other leaves.
        let mut leaves = Vec::new();
        for at in 0..tree.nodes.len() {
            let node = tree.nodes[at];
            if !node.is_leaf() {
                starts[node.left()] = starts[at];
                starts[node.left() + 1] = starts[at] + tree.stats[node.left()].rows as usize;
                continue;
            }
            let rows = &self.grower.rows()[starts[at]..][..tree.stats[at].rows as usize];
            let step = if let Some(limit) = &self.step_limit {
                let residual = |row: usize| (state.y[row] - state.scores[row], state.weights[row]);
                self.residuals.clear();
                self.residuals.guarded_extend(rows.iter().map(|&row| residual(row as usize)));
                limit.apply(state.loss.minimizer(&mut self.residuals), state, rows, &self.bag.rows)
            } else {
                state.loss.leaf_step(leaf_value(tree, at), tree.stats[at].weight / total_weight)
            };
            let value = learning_rate * step;
            tree.nodes[at] = tree.leaf(&[Entry { output: output as u32, value }]);
            leaves.guarded_push((rows, value));
        }
        let scores = &mut state.scores[output * state.stride..][..state.n_rows];
        for (rows, value) in leaves {
            rows.iter().for_each(|&row| scores[row as usize] += value);
        }
    }

    /// Adds the tree to the scores of the rows outside the bag.
    fn update_outside_bag(&self, tree: &Tree, scores: &mut [f64]) {
        let matrix = self.settings.plan.matrix;
        let mut spans = memory::filled(0..0, tree.nodes.len());
        let (mut rows, mut right) = ([0; BAND], [0; BAND]);
        for band in self.outside.chunks(BAND) {
            rows[..band.len()].copy_from_slice(band);
            spans[0] = 0..band.len();
            for (at, &node) in tree.nodes.iter().enumerate() {
                let span = spans[at].clone();
                if node.is_leaf() {
                    let value = leaf_value(tree, at);
                    rows[span].iter().for_each(|&row| scores[row as usize] += value);
                    continue;
                }
                let mut n_right = 0;
                for index in span.clone() {
                    let row = rows[index];
                    (rows[index - n_right], right[n_right]) = (row, row);
                    let value = matrix.get(row as usize, node.feature());
                    n_right += usize::from(tree.goes_right::<false>(node, value));
                }
                let middle = span.end - n_right;
                rows[middle..span.end].copy_from_slice(&right[..n_right]);
                (spans[node.left()], spans[node.left() + 1]) =
                    (span.start..middle, middle..span.end);
            }
        }
    }
}

impl Learner for TreeLearner<'_> {
    fn step(&mut self, state: &mut State, learning_rate: f64) -> Result<Option<f64>> {
        let &TreeSettings { plan, subsample, seed } = self.settings;
        if state.loss.is_robust() && self.step_limit.is_none() {
            let (n_rows, n_features) = (self.eligible.len(), plan.table.n_columns());
            self.step_limit = Some(StepLimit::new(state, n_rows, n_features));
        }
        if subsample < 1.0 {
            self.draw(state);
        }
        for output in 0..state.loss.n_outputs() {
            let column = output * state.stride..output * state.stride + state.n_rows;
            dispatch!(plan.job.level(), simd => self.set_target(simd, state, column.clone()))?;
            let seed = Rng::new(seed, Purpose::Tree, self.trees.len() as u64).bits();
            let used = self.used.as_mut();
            let mut tree =
                self.grower.grow(plan, &self.target, &self.bag, seed, used, self.threads)?;
            self.set_leaves(&mut tree, state, output, learning_rate);
            self.update_outside_bag(&tree, &mut state.scores[column]);
            self.trees.guarded_push(Arc::new(tree));
        }
        Ok(None)
    }
}

fn leaf_value(tree: &Tree, at: usize) -> f64 {
    let mut value = 0.0;
    tree.for_each_entry(tree.nodes[at], |entry| value = entry.value);
    value
}
