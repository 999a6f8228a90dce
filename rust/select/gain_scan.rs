//! The gain scan: what each feature would add to a chosen set, summed over the nodes of a forest.
//!
//! A regularized forest admits a feature that wins in one node, however small. Here every feature
//! is scored in every large node of a grown forest, and only the totals count.
//!
//! ```text
//! for each tree, and each large node that its bag reaches:
//!     best, second = the two largest gains among the chosen features
//!     marginal gain:  total[feature] += max(gain[feature] - best, 0)
//!                     total[the best feature] += best - second
//!     shared gain:    total[the best feature][feature] += clamp(gain, second, best) - second
//! ```

use std::ops::Range;

use fearless_simd_macros::simd;

use crate::Result;
use crate::data::{BLOCK, Matrix, Table};
use crate::ensemble::Ensemble;
use crate::forest::Sampling;
use crate::grow::Bag;
use crate::objective::{LeafLimits, Target, Weights};
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};
use crate::runtime::parallel::Job;
use crate::runtime::simd::*;
use crate::split::{GainScanner, LevelOrders, RankSource};

/// What is summed over the nodes, for each feature of the table.
#[derive(Clone)]
pub enum Statistic {
    /// Its gain above that of the best chosen feature other than itself.
    MarginalGain,
    /// For each chosen feature at these positions in `chosen`, a row of totals: how much of the
    /// chosen feature's marginal gain this feature would recover as its replacement.
    SharedGain(Range<usize>),
}

/// The trees only define the nodes. They may have grown on other columns and another target.
pub struct GainScan<'a> {
    pub model: &'a Ensemble,
    /// The columns that the trees grew on.
    pub matrix: &'a Matrix<'a>,
    pub sampling: &'a Sampling,
    pub table: &'a Table,
    pub target: &'a Target,
    pub chosen: &'a [usize],
    /// Nodes below the root count if they hold this many distinct rows.
    pub min_rows: usize,
    pub min_rows_leaf: usize,
    pub statistic: Statistic,
}

/// What all trees share.
struct SharedInputs {
    /// `matrix`, row-major.
    values: Vec<f64>,
    row_order: Vec<i32>,
    unpacked: Vec<usize>,
    /// Where `GainScanner::all_gains` puts each feature, among `width` places.
    places: Vec<usize>,
    width: usize,
}

#[derive(Default)]
struct Worker {
    scanner: GainScanner,
    bag: Bag,
    gains: Vec<f32>,
}

impl GainScan<'_> {
    /// Row-major totals, each tree's as shares of the risk at its root, averaged over the trees.
    pub fn run(&self, job: &Job) -> Result<Vec<f64>> {
        self.check()?;
        let inputs = self.shared_inputs();
        let n_trees = self.model.trees().len();
        let mut totals = memory::zeroed::<f64>(self.n_totals() * inputs.width);
        let mut workers: Vec<Worker> = (0..job.threads()).map(|_| Worker::default()).collect();
        let batch_size = job.batch_size(totals.len());
        for first in (0..n_trees).step_by(batch_size) {
            let trees = first..n_trees.min(first + batch_size);
            let found = job.map_with(&mut workers, trees, |worker, tree| {
                dispatch!(job.level(), simd => self.scan_tree(simd, &inputs, worker, tree, job))
            })?;
            for sums in found {
                totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += f64::from(sum));
            }
        }
        let by_feature = totals
            .chunks(inputs.width)
            .flat_map(|row| inputs.places.iter().map(|&place| row[place] / n_trees as f64));
        Ok(by_feature.guarded_collect())
    }

    pub fn n_totals(&self) -> usize {
        match &self.statistic {
            Statistic::MarginalGain => 1,
            Statistic::SharedGain(places) => places.len(),
        }
    }

    fn check(&self) -> Result<()> {
        self.model.check(self.matrix)?;
        self.matrix.require(0..self.matrix.n_columns())?;
        for n_rows in [self.matrix.n_rows(), self.table.n_rows(), self.target.n_rows()] {
            self.sampling.check(n_rows)?;
        }
        ensure!(
            self.chosen.iter().all(|&feature| feature < self.table.n_columns()),
            "a chosen feature is not in the table"
        );
        ensure!(
            !self.sampling.is_balanced() || self.target.has_classes(),
            "only classes can be balanced"
        );
        Ok(())
    }

    fn shared_inputs(&self) -> SharedInputs {
        let (n_rows, n_columns) = (self.matrix.n_rows(), self.matrix.n_columns());
        let mut values = memory::zeroed(n_rows * n_columns);
        let columns: Vec<u32> = (0..n_columns as u32).guarded_collect();
        self.matrix.read(0..n_rows, &columns, &mut values, [n_columns, 1]);
        let n_slots = self.table.packed.n_blocks() * BLOCK;
        let mut unpacked = Vec::new();
        let places = (0..self.table.n_columns()).map(|feature| {
            self.table.packed_slot(feature).unwrap_or_else(|| {
                unpacked.guarded_push(feature);
                n_slots + unpacked.len() - 1
            })
        });
        let places = places.guarded_collect();
        let row_order = self.target.row_order();
        SharedInputs { values, row_order, width: n_slots + unpacked.len(), unpacked, places }
    }

    /// One tree's totals, as shares of the risk at its root.
    #[simd]
    fn scan_tree<S: Simd>(
        &self,
        simd: S,
        inputs: &SharedInputs,
        worker: &mut Worker,
        index: usize,
        job: &Job,
    ) -> Result<Vec<f32>> {
        let (tree, n_columns) = (&self.model.trees()[index], self.matrix.n_columns());
        let Worker { scanner, bag, gains } = worker;
        self.sampling.fill(bag, index, self.target, &inputs.row_order);
        let seed = self.sampling.tree_seed(index);
        let orders = LevelOrders::new(self.table, self.target, &bag.rows, &bag.weights, seed);
        let source = RankSource::new(self.table, &orders, &[]);
        let weights = Weights { of_row: &bag.weights, whole: bag.whole };
        let mean = [f64::NEG_INFINITY, f64::INFINITY];
        let leaf = LeafLimits { rows: self.min_rows_leaf, weight: 0.0, mean };

        let mut sums = memory::zeroed::<f32>(self.n_totals() * inputs.width);
        let mut root_risk = None;
        let mut waiting = vec![(0, memory::copied(&bag.rows))];
        while let Some((at, mut rows)) = waiting.pop() {
            job.check()?;
            let (node, len) = (tree.nodes[at], rows.len());
            if !node.is_leaf() {
                let mut children = [(node.left(), Vec::new()), (node.left() + 1, Vec::new())];
                for &row in &rows {
                    let value = inputs.values[row as usize * n_columns + node.feature()];
                    children[usize::from(tree.goes_right::<false>(node, value))]
                        .1
                        .guarded_push(row);
                }
                let min_rows = self.min_rows.max(2);
                waiting.extend(children.into_iter().filter(|child| child.1.len() >= min_rows));
            }
            rows.guarded_extend([0; LANES]);
            scanner.node.load(simd, &rows, len, self.target, weights);
            if scanner.node.pure || len < self.min_rows_leaf.saturating_mul(2) {
                continue;
            }
            scanner.node.quantize(simd, self.target, weights, &leaf);
            scanner.enter(&source, inputs.width);
            let risk = *root_risk.get_or_insert(scanner.node.stats.risk);
            let unit = if risk > 0.0 { (scanner.node.gain_unit / risk) as f32 } else { 0.0 };

            let (mut winner, mut best, mut second) = (None, 0.0, 0.0);
            for (place, &feature) in self.chosen.iter().enumerate() {
                let gain = scanner.gain(simd, &source, feature);
                if gain > best {
                    (winner, best, second) = (Some(place), gain, best);
                } else {
                    second = gain.max(second);
                }
            }
            // Each feature earns the part of its gain that lies between these bounds.
            let (row, low, high) = match (&self.statistic, winner) {
                (Statistic::MarginalGain, _) => (0, best, f32::INFINITY),
                (Statistic::SharedGain(places), Some(place)) if places.contains(&place) => {
                    (place - places.start, second, best)
                }
                (Statistic::SharedGain(_), _) => continue,
            };
            scanner.all_gains(simd, &source, &inputs.unpacked, gains);
            for (sum, gain) in sums[row * inputs.width..].iter_mut().zip(&*gains) {
                *sum += (gain.max(low).min(high) - low) * unit;
            }
            if let (Statistic::MarginalGain, Some(place)) = (&self.statistic, winner) {
                sums[inputs.places[self.chosen[place]]] += (best - second) * unit;
            }
        }
        Ok(sums)
    }
}
