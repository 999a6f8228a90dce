//! Quantile regression forests: the training targets in a row's leaves form its distribution.
//!
//! Each tree contributes the same total weight, which it divides by sample weight among all
//! training rows in the leaf. Rows that it did not draw count too: the splits were not fitted to
//! them, so intervals cover better.

mod calibration;
mod leaves;
mod mixture;

use std::sync::Arc;

pub use leaves::Leaves;
use mixture::Mixture;

use super::Sampling;
use crate::Result;
use crate::data::Matrix;
use crate::ensemble::{Ensemble, FinderSpace, LeafFinder};
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec, Room};
use crate::runtime::parallel::Job;

/// Bounds the table of each row's leaf in each tree that a thread holds.
const MAX_LEAF_CELLS: usize = 1 << 20;

/// What a forest keeps of its training data to predict quantiles.
#[derive(Default)]
pub struct Quantiles {
    /// The targets and weights of the training rows; a warm start on other rows appends its own.
    pub values: Vec<f64>,
    pub weights: Vec<f64>,
    pub trees: Vec<Arc<Leaves>>,
}

impl Clone for Quantiles {
    fn clone(&self) -> Self {
        let [values, weights] = [&self.values, &self.weights].map(|own| memory::copied(own));
        Self { values, weights, trees: memory::copied(&self.trees) }
    }
}

impl Quantiles {
    /// Adds the model's further trees, which grew with `sampling` on `matrix` and `y`.
    pub fn extend(
        &mut self,
        model: &Ensemble,
        sampling: &Sampling,
        matrix: &Matrix,
        y: &[f64],
        job: &Job,
    ) -> Result<()> {
        let n_rows = matrix.n_rows();
        let finder = LeafFinder::new(model, matrix, job)?;
        sampling.check(n_rows)?;
        ensure!(y.len() == n_rows, "y is not the training target");
        let weights: Vec<f64> = (0..n_rows).map(|row| sampling.weight(row)).guarded_collect();
        if !(self.values.ends_with(y) && self.weights.ends_with(&weights)) {
            self.values.room_for(n_rows).extend(y);
            self.weights.guarded_extend(weights);
        }
        ensure!(self.values.len() <= u32::MAX as usize, "quantiles=True has kept too many rows");
        let (first_row, step) = (self.values.len() - n_rows, finder.max_rows());

        // Trees go in batches, each of which reads the matrix once.
        let new = self.trees.len()..model.trees().len();
        let batch = new.len().div_ceil(job.threads()).clamp(1, 16);
        let batches = job.map(new.clone().step_by(batch), |space: &mut FinderSpace, start| {
            let trees = start..new.end.min(start + batch);
            let mut leaf_of: Vec<Vec<u32>> =
                trees.clone().map(|_| memory::with_capacity(n_rows)).collect();
            for first in (0..n_rows).step_by(step) {
                let rows = first..n_rows.min(first + step);
                finder.for_all_rows(space, trees.clone(), rows, |tree, leaves| {
                    leaf_of[tree - start].extend_from_slice(leaves);
                })?;
            }
            let leaves = model.trees()[trees].iter().zip(&leaf_of).map(|(tree, leaf_of)| {
                let rows = (0..n_rows).filter(|&row| sampling.weight(row) > 0.0);
                Arc::new(Leaves::grouped(tree.nodes.len(), leaf_of, rows, first_row))
            });
            Ok(leaves.collect::<Vec<_>>())
        })?;
        self.trees.guarded_extend(batches.into_iter().flatten());
        Ok(())
    }

    /// Refuses a model whose leaves are not the ones recorded here.
    pub fn check(&self, model: &Ensemble) -> Result<()> {
        let fits = self.trees.len() == model.trees().len()
            && self.trees.iter().zip(model.trees()).all(|(leaves, tree)| {
                let mut nodes = tree.nodes.iter().enumerate();
                leaves.n_nodes() == tree.nodes.len()
                    && nodes.all(|(at, node)| node.is_leaf() != leaves.of(at).is_empty())
            });
        ensure!(fits, "the rows kept for quantiles do not match the trees");
        Ok(())
    }

    /// For each row and level, the least training target whose cumulative share reaches the level.
    /// The model must have passed [`Quantiles::check`].
    pub fn predict(
        &self,
        model: &Ensemble,
        matrix: &Matrix,
        levels: &[f64],
        job: &Job,
    ) -> Result<Vec<f64>> {
        let n_trees = self.trees.len();
        ensure!(n_trees > 0 && !levels.is_empty(), "quantiles need a tree and a level");
        let finder = LeafFinder::new(model, matrix, job)?;
        let band = (MAX_LEAF_CELLS / n_trees).clamp(1, finder.max_rows());
        type Scratch<'a> = (FinderSpace, Vec<u32>, Mixture<'a>);
        let mut quantiles = memory::zeroed(matrix.n_rows() * levels.len());
        job.fill_rows(&mut quantiles, matrix.n_rows(), band, |own: &mut Scratch, rows, out| {
            let (space, leaves, mixture) = own;
            leaves.guarded_resize(rows.len() * n_trees, 0);
            finder.fill_by_row(space, rows, leaves)?;
            for (leaves, out) in leaves.chunks(n_trees).zip(out.chunks_mut(levels.len())) {
                job.check()?;
                mixture.gather(self, leaves, levels.len(), job)?;
                out.iter_mut().zip(levels).for_each(|(to, &level)| *to = mixture.at(self, level));
            }
            Ok(())
        })?;
        Ok(quantiles)
    }

    pub fn n_bytes(&self) -> usize {
        let of_tree = |leaves: &Arc<Leaves>| 4 * (leaves.n_nodes() + 1 + leaves.members().len());
        16 * self.values.len() + self.trees.iter().map(of_tree).sum::<usize>()
    }
}
