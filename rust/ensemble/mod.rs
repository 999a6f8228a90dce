//! Trees and a base score: what prediction, explanation and storage see of any tree model.

mod route;
mod tile;
mod walk;

use std::sync::Arc;

pub use route::{Route, Traveller};
pub use tile::Tile;
pub use walk::Walker;

use crate::Result;
use crate::data::Matrix;
use crate::error::ensure;
use crate::parallel::Job;
use crate::tree::Tree;

/// Predicts `base + (the sum of the trees' leaves) / divisor`.
pub struct Ensemble {
    trees: Vec<Arc<Tree>>,
    base: Vec<f64>,
    averaged: bool,
    /// The features that some split uses, in increasing order, and each feature's place among them.
    used: Vec<u32>,
    slot_of_feature: Vec<u32>,
}

impl Ensemble {
    /// `base` has a value for each output. A forest averages its trees; boosting adds them.
    pub fn new(trees: Vec<Arc<Tree>>, n_features: usize, base: Vec<f64>, averaged: bool) -> Self {
        let mut is_used = vec![false; n_features + 1];
        for node in trees.iter().flat_map(|tree| &tree.nodes) {
            // Leaves mark a spare place, since a branch here would be mispredicted half the time.
            is_used[if node.is_leaf() { n_features } else { node.feature() }] = true;
        }
        let used: Vec<u32> =
            (0..n_features as u32).filter(|&feature| is_used[feature as usize]).collect();
        let mut slot_of_feature = vec![0; n_features];
        used.iter()
            .enumerate()
            .for_each(|(slot, &feature)| slot_of_feature[feature as usize] = slot as u32);
        Self { trees, base, averaged, used, slot_of_feature }
    }

    pub fn trees(&self) -> &[Arc<Tree>] {
        &self.trees
    }

    pub fn n_features(&self) -> usize {
        self.slot_of_feature.len()
    }

    pub fn n_outputs(&self) -> usize {
        self.base.len()
    }

    pub fn base(&self) -> &[f64] {
        &self.base
    }

    pub fn is_averaged(&self) -> bool {
        self.averaged
    }

    pub fn divisor(&self) -> f64 {
        if self.averaged { self.trees.len() as f64 } else { 1.0 }
    }

    pub fn used_features(&self) -> &[u32] {
        &self.used
    }

    /// A used feature's place in [`Ensemble::used_features`].
    #[inline(always)]
    pub fn slot(&self, feature: usize) -> usize {
        self.slot_of_feature[feature] as usize
    }

    pub fn n_bytes(&self) -> usize {
        self.trees.iter().map(|tree| tree.n_bytes()).sum::<usize>()
            + size_of_val(&self.slot_of_feature[..])
    }

    /// Refuses a matrix that the trees cannot be walked on.
    pub fn check(&self, matrix: &Matrix) -> Result<()> {
        let (given, wanted) = (matrix.n_columns(), self.n_features());
        ensure!(given == wanted, "X has {given} features, but the model has {wanted}");
        matrix.require(self.used.iter().map(|&feature| feature as usize))
    }

    /// Calls `work` on each tile of rows, with that tile's part of `out`, which is row-major.
    pub fn for_each_tile<T: Send, W: Default + Send>(
        &self,
        matrix: &Matrix,
        out: &mut [T],
        job: &Job,
        work: impl Fn(&mut W, &Tile, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        self.check(matrix)?;
        let width = out.len() / matrix.n_rows();
        let rows = Tile::max_rows(self).min(matrix.n_rows().div_ceil(job.threads()));
        let parts = out.chunks_mut(rows * width.max(1)).enumerate();
        job.map(parts, |(tile, scratch): &mut (Tile, W), (index, out)| {
            tile.load(self, matrix, index * rows..index * rows + out.len() / width)?;
            work(scratch, tile, out)?;
            job.advance(tile.n_rows());
            Ok(())
        })?;
        Ok(())
    }

    /// Row-major, with a column for each output.
    pub fn predict(&self, matrix: &Matrix, job: &Job) -> Result<Vec<f64>> {
        let n_outputs = self.n_outputs();
        let mut predictions = vec![0.0; matrix.n_rows() * n_outputs];
        self.for_each_tile(matrix, &mut predictions, job, |walker: &mut Walker, tile, sums| {
            for tree in &self.trees {
                job.check()?;
                walker.walk(self, tree, tile, 0..tile.n_rows(), |row, leaf| {
                    let sums = &mut sums[row * n_outputs..];
                    tree.for_each_entry(tree.nodes[leaf], |entry| {
                        sums[entry.output as usize] += entry.value
                    });
                });
            }
            for (sum, base) in sums.iter_mut().zip(self.base.iter().cycle()) {
                *sum = base + *sum / self.divisor();
            }
            Ok(())
        })?;
        Ok(predictions)
    }

    /// Each row's leaf in each tree, row-major.
    pub fn apply(&self, matrix: &Matrix, job: &Job) -> Result<Vec<i64>> {
        let n_trees = self.trees.len();
        let mut leaves = vec![0; matrix.n_rows() * n_trees];
        self.for_each_tile(matrix, &mut leaves, job, |walker: &mut Walker, tile, leaves| {
            for (index, tree) in self.trees.iter().enumerate() {
                job.check()?;
                walker.walk(self, tree, tile, 0..tile.n_rows(), |row, leaf| {
                    leaves[row * n_trees + index] = leaf as i64;
                });
            }
            Ok(())
        })?;
        Ok(leaves)
    }

    /// For each feature, the mean over trees of the fall in risk at its splits.
    pub fn purity(&self, unit: PurityUnit) -> Vec<f64> {
        let mut purity = vec![0.0; self.n_features()];
        let largest_exponent = self.trees.iter().map(|tree| tree.risk_exponent).max().unwrap_or(0);
        for tree in &self.trees {
            let total: f64 = tree.splits().map(|(at, _)| tree.gain(at)).sum();
            for (at, node) in tree.splits().filter(|_| total > 0.0) {
                let gain = match unit {
                    PurityUnit::Risk => libm::scalbn(tree.gain(at), tree.risk_exponent),
                    PurityUnit::Relative => {
                        libm::scalbn(tree.gain(at), tree.risk_exponent - largest_exponent)
                    }
                    PurityUnit::ShareOfTree => tree.gain(at) / total,
                };
                purity[node.feature()] += gain / self.trees.len() as f64;
            }
        }
        purity
    }

    /// The standard error over trees of each feature's purity, in units of risk.
    pub fn purity_errors(&self) -> Vec<f64> {
        let n_trees = self.trees.len() as f64;
        let largest_exponent = self.trees.iter().map(|tree| tree.risk_exponent).max().unwrap_or(0);
        let means = self.purity(PurityUnit::Relative);
        let [mut in_tree, mut squares] = [(); 2].map(|()| vec![0.0; self.n_features()]);
        for tree in &self.trees {
            for (at, node) in tree.splits() {
                in_tree[node.feature()] +=
                    libm::scalbn(tree.gain(at), tree.risk_exponent - largest_exponent);
            }
            for (_, node) in tree.splits() {
                let purity: f64 = std::mem::take(&mut in_tree[node.feature()]);
                squares[node.feature()] += purity * purity / n_trees;
            }
        }
        let error = |(square, mean): (f64, f64)| {
            libm::scalbn(((square - mean * mean).max(0.0) / n_trees).sqrt(), largest_exponent)
        };
        squares.into_iter().zip(means).map(error).collect()
    }
}

#[derive(Clone, Copy)]
pub enum PurityUnit {
    Risk,
    /// Proportional to the risk, but finite and nonzero at any scale of the target.
    Relative,
    ShareOfTree,
}
