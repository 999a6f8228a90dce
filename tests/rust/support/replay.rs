//! Holds a grown tree to the reference.
//!
//! Ties are broken at random, so the reference cannot grow the same tree. It follows the given one
//! instead, node by node in the defining order, and checks that each choice was at least as good as
//! every cut that the grower promises to try.

use std::collections::VecDeque;

use leanforest::tree::{Node, Rule, Tree};

use super::promises::{MEAN_PRECISION, Promises, Search, Waiting, refined_gain};
use super::{Problem, Reached, Reference, Sample};

/// The share of a node's risk within which `f32` gains cannot be told apart.
const PRECISION: f64 = 2e-5;
/// A risk this small is the rounding of the reference's own sums.
const NO_RISK: f64 = 1e-12;

/// The state that carries over from one tree of a model to the next.
pub struct Replay<'a> {
    problem: &'a Problem,
    promises: Promises<'a>,
    reached: Reached,
}

impl<'a> Replay<'a> {
    pub fn new(problem: &'a Problem, search: Search) -> Self {
        let promises = Promises { problem, search, used: Vec::new() };
        Self { problem, promises, reached: Reached::default() }
    }

    /// `selected` is the model's own record of its features, if it keeps one.
    pub fn finish(self, selected: &[u32]) -> Reached {
        if self.problem.penalty.is_some() || !selected.is_empty() {
            assert_eq!(self.promises.used, selected);
        }
        self.reached
    }

    /// Leaves must hold `learning_rate` times their means.
    pub fn check(&mut self, tree: &Tree, sample: Sample, learning_rate: f64) {
        let of_tree = &Reference::new(self.problem, sample, tree);
        let max_leaves = self.problem.limits.max_leaves;
        let n_leaves = 1 + tree.splits().count();
        assert!(n_leaves <= max_leaves.unwrap_or(usize::MAX), "the tree has too many leaves");
        let is_full = Some(n_leaves) == max_leaves;
        // Children are numbered in the order in which their parents were split. The leaves of a
        // full tree waited to the end, and all others were found to have no split at once.
        let best_first_turn = |waiting: &Waiting| match tree.nodes[waiting.id] {
            node if node.is_leaf() && is_full => usize::MAX,
            node => node.left(),
        };
        let unbounded = [f64::NEG_INFINITY, f64::INFINITY];
        let root = self.waiting(of_tree, tree, 0, of_tree.root.clone(), 1, unbounded);
        let mut frontier = VecDeque::from([root]);
        while let Some(waiting) = frontier.pop_front() {
            let (node, reference) = (tree.nodes[waiting.id], &*of_tree.at_node(tree, waiting.id));
            if node.is_leaf() {
                self.check_values(reference, tree, &waiting, learning_rate);
                assert!(
                    is_full || self.promises.has_no_split(reference, &waiting),
                    "a split was missed"
                );
                continue;
            }
            let goes_right = |&row: &usize| {
                tree.goes_right::<false>(node, self.problem.value(row, node.feature()))
            };
            let (right, left) = waiting.rows.iter().copied().partition(goes_right);
            let sides = [left, right];
            self.check_rule(node, tree, &sides);
            let score = self.check_choice(reference, &waiting, node.feature(), &sides);
            for other in frontier.iter().filter(|_| max_leaves.is_some()) {
                self.check_precedence(reference, score + waiting.tolerance, other);
            }
            if !self.promises.used.contains(&(node.feature() as u32)) {
                self.promises.used.push(node.feature() as u32);
            }
            let bounds = self.child_bounds(reference, &waiting, node.feature(), &sides);
            for (side, rows) in sides.into_iter().enumerate() {
                let (id, depth) = (node.left() + side, waiting.depth + 1);
                frontier.push_back(self.waiting(of_tree, tree, id, rows, depth, bounds[side]));
            }
            if max_leaves.is_some() {
                frontier.make_contiguous().sort_by_key(best_first_turn);
            }
        }
    }

    /// Checks a node's statistics, and lists its cuts.
    fn waiting(
        &self,
        reference: &Reference,
        tree: &Tree,
        id: usize,
        rows: Vec<usize>,
        depth: usize,
        bounds: [f64; 2],
    ) -> Waiting {
        let reference = &*reference.at_node(tree, id);
        let (stats, risk, weight) =
            (tree.stats[id], reference.risk(&rows), reference.weight(&rows));
        assert_eq!({ stats.rows } as usize, rows.len());
        assert!((stats.weight - weight).abs() < 1e-9, "a node has the wrong weight");
        assert!((stats.risk - risk).abs() < 1e-8, "a node has the wrong risk");
        let limits = &self.problem.limits;
        let may_split = risk > NO_RISK
            && depth <= limits.max_depth
            && rows.len() >= limits.min_rows_split
            && rows.iter().map(|&row| reference.sample.draws[row]).sum::<usize>()
                > limits.node_size;
        let features = (0..self.problem.n_columns).filter(|_| may_split);
        let features =
            features.map(|at| self.promises.feature_cuts(reference, &rows, bounds, at)).collect();
        let tolerance = PRECISION * risk + NO_RISK;
        Waiting { id, rows, depth, bounds, may_split, tolerance, features }
    }

    /// Best first, a node that is left waiting must not score more than the one that was split.
    fn check_precedence(&self, reference: &Reference, score: f64, other: &Waiting) {
        let promised = self.promises.promised(other);
        assert!(
            promised <= score.max(self.promises.min_gain(reference)) + other.tolerance,
            "a node with score {score} was split before one with {promised}"
        );
    }

    fn check_values(&self, reference: &Reference, tree: &Tree, leaf: &Waiting, learning_rate: f64) {
        let n_outputs = self.problem.n_outputs;
        let mut expected: Vec<f64> =
            (0..n_outputs).map(|at| reference.mean(&leaf.rows, at)).collect();
        let mean = expected[n_outputs - 1];
        let shift = mean.max(leaf.bounds[0]).min(leaf.bounds[1]) - mean;
        expected[n_outputs - 1] += shift;
        if n_outputs == 2 {
            expected[0] -= shift;
        }
        let mut values = vec![0.0; n_outputs];
        tree.add_leaf(leaf.id, &mut values);
        for (value, mean) in values.into_iter().zip(expected) {
            assert!((value - learning_rate * mean).abs() < 1e-12, "a leaf has the wrong value");
        }
    }

    /// Checks where a split puts its threshold, and where it sends missing values.
    fn check_rule(&mut self, node: Node, tree: &Tree, sides: &[Vec<usize>; 2]) {
        let value = |&row: &usize| self.problem.value(row, node.feature());
        let missing_right = tree.goes_right::<false>(node, f64::NAN);
        if sides.iter().flatten().any(|row| value(row).is_nan()) {
            self.reached.seen_missing[usize::from(missing_right)] += 1;
        } else {
            let is_larger = sides[1].len() > sides[0].len();
            assert_eq!(missing_right, is_larger, "unseen missing values must follow the majority");
            self.reached.unseen_missing[usize::from(missing_right)] += 1;
        }
        if let Rule::Above(threshold) = node.rule() {
            // A side of missing values alone makes the midpoint infinite.
            let below = sides[0].iter().map(value).fold(f64::NEG_INFINITY, f64::max);
            let above = sides[1].iter().map(value).fold(f64::INFINITY, f64::min);
            assert_eq!(threshold, below / 2.0 + above / 2.0, "a threshold is not the midpoint");
        }
    }

    /// Checks that a split is allowed and good enough, and returns its score.
    fn check_choice(
        &mut self,
        reference: &Reference,
        node: &Waiting,
        feature: usize,
        sides: &[Vec<usize>; 2],
    ) -> f64 {
        let Self { promises, reached, .. } = self;
        assert!(node.may_split, "a node was split that must be a leaf");
        let fits =
            |side: &Vec<usize>| reference.is_large_enough(side.len(), reference.weight(side));
        assert!(sides.iter().all(fits), "a child is too small");
        let (own, tolerance, n_rows) = (&node.features[feature], node.tolerance, node.rows.len());
        let gain =
            reference.risk(&node.rows) - reference.risk(&sides[0]) - reference.risk(&sides[1]);
        assert!(gain >= promises.min_gain(reference) - tolerance, "a split gains too little");
        if promises.direction(feature) == 0.0 {
            assert!(gain <= own.best + tolerance, "the reference overlooked a cut");
        }
        let (score, promised) =
            (promises.score(feature, node.depth, gain), promises.promised(node));
        assert!(
            score >= promised - tolerance,
            "{score} was chosen over {promised} on {n_rows} rows"
        );

        if promises.is_new(feature) {
            let best_used =
                promises.best_score(node, |at| !promises.is_new(at), |feature| feature.best);
            assert!(score > best_used.max(0.0), "a feature entered without beating the used ones");
            assert!(gain >= own.best - tolerance, "a feature entered with less than its best cut");
            reached.entries += 1;
        } else if promises.is_decided_in_bins(node) {
            assert!(own.best_border >= promised - tolerance, "another feature has a better border");
            let refined = refined_gain(reference, feature, own, tolerance);
            assert!(gain >= refined - tolerance, "{gain} was not refined to {refined}");
            reached.refined += usize::from(gain > own.best_border + tolerance);
        } else if own.is_exact && promises.search != Search::Histograms {
            assert!(gain >= own.best - tolerance, "the chosen feature has a better cut");
            reached.exact_above_32_rows += usize::from((33..=64).contains(&n_rows));
        }
        reached.splits += 1;
        score
    }

    /// Checks a constrained split. The midpoint of its children's means then separates their values.
    fn child_bounds(
        &self,
        reference: &Reference,
        node: &Waiting,
        feature: usize,
        sides: &[Vec<usize>; 2],
    ) -> [[f64; 2]; 2] {
        let [low, high] = node.bounds;
        let means = sides.each_ref().map(|rows| reference.mean(rows, self.problem.n_outputs - 1));
        let is_allowed = self.promises.is_monotonic(feature, means, node.bounds, -MEAN_PRECISION);
        assert!(is_allowed, "a split breaks its monotonic constraint");
        let middle = (means[0] / 2.0 + means[1] / 2.0).max(low).min(high);
        match self.promises.direction(feature) {
            0.0 => [node.bounds; 2],
            1.0 => [[low, middle], [middle, high]],
            _ => [[middle, high], [low, middle]],
        }
    }
}
