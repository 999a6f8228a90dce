//! Trees and a base score: what prediction, explanation and storage see of any tree model.
//!
//! Only the features that some split uses are ever read. A feature's *slot* is its position among
//! those, and has nothing to do with a table's packed slots. [`LeafFinder`] sends rows down the
//! trees, and predictions add up the leaves in tree order, so that they do not depend on the number
//! of threads.

mod argmax;
mod bit_vector;
mod finder;
mod interleaved;
mod paths;
mod purity;
mod sparse;
mod tile;

use std::ops::Range;
use std::sync::Arc;

pub use argmax::argmax_by_band;
pub use finder::{FinderSpace, LeafFinder};
pub use interleaved::walk;
pub use purity::PurityUnit;
pub use tile::Tile;

use crate::data::{Compressed, Matrix};
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect};
use crate::runtime::parallel::Job;
use crate::tree::Tree;
use crate::{Error, Result};

/// Predicts `base + (the sum of the trees' leaves) / divisor`.
pub struct Ensemble {
    trees: Vec<Arc<Tree>>,
    base: Vec<f64>,
    averaged: bool,
    n_features: usize,
    /// The features that some split uses, in increasing order, and each feature's place among them.
    used: Vec<u32>,
    slot_of_feature: Vec<u32>,
}

impl Ensemble {
    /// `base` has a value for each output. A forest averages its trees; boosting adds them.
    pub fn new(trees: Vec<Arc<Tree>>, n_features: usize, base: Vec<f64>, averaged: bool) -> Self {
        let mut is_used = memory::zeroed::<bool>(n_features + 1);
        for tree in &trees {
            for node in &tree.nodes {
                // A leaf marks a spare last entry, since a branch on `is_leaf` would be
                // mispredicted half the time.
                is_used[if node.is_leaf() { n_features } else { node.feature() }] = true;
            }
            if n_features <= tree.nodes.len() && !is_used[..n_features].contains(&false) {
                break;
            }
        }
        let used: Vec<u32> =
            (0..n_features as u32).filter(|&feature| is_used[feature as usize]).guarded_collect();
        // Traversals also look up the slot of a leaf's feature field, to avoid a branch. That field
        // is at most the number of outputs.
        let mut slot_of_feature = memory::zeroed(n_features.max(base.len() + 1));
        used.iter()
            .enumerate()
            .for_each(|(slot, &feature)| slot_of_feature[feature as usize] = slot as u32);
        Self { trees, base, averaged, n_features, used, slot_of_feature }
    }

    pub fn trees(&self) -> &[Arc<Tree>] {
        &self.trees
    }

    pub fn n_features(&self) -> usize {
        self.n_features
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

    /// [`Ensemble::slot`] for every feature. The feature field of a leaf is a valid index too.
    #[inline(always)]
    pub fn slots(&self) -> &[u32] {
        &self.slot_of_feature
    }

    pub fn n_bytes(&self) -> usize {
        self.trees.iter().map(|tree| tree.n_bytes()).sum::<usize>()
            + size_of_val(&self.slot_of_feature[..])
    }

    /// Refuses a matrix of another width, or one that lacks a used feature.
    pub fn check(&self, matrix: &Matrix) -> Result<()> {
        let (given, wanted) = (matrix.n_columns(), self.n_features());
        ensure!(given == wanted, "X has {given} features, but the model has {wanted}");
        matrix.require(self.used.iter().map(|&feature| feature as usize))
    }

    /// Refuses an infinite value among cells of the used features. `slot` turns a position in
    /// `cells` into its feature's slot.
    pub fn check_finite(&self, cells: &[f64], slot: impl FnOnce(usize) -> usize) -> Result<()> {
        match cells.iter().position(|value| value.is_infinite()) {
            Some(at) => Err(Error::Infinite { column: self.used[slot(at)] as usize }),
            None => Ok(()),
        }
    }

    /// Visits the row, the slot and the value of the stored cells of the used features.
    fn for_each_stored(
        &self,
        lines: &Compressed,
        rows: Range<usize>,
        visit: impl FnMut(usize, usize, f64),
    ) {
        let slot = |feature: usize| {
            let slot = self.slot(feature);
            (self.used.get(slot) == Some(&(feature as u32))).then_some(slot)
        };
        lines.for_each_stored(rows, &self.used, slot, visit);
    }

    /// Row-major, with a column for each output.
    pub fn predict(&self, matrix: &Matrix, job: &Job) -> Result<Vec<f64>> {
        let finder = LeafFinder::new(self, matrix, job)?;
        let mut out = memory::zeroed(matrix.n_rows() * self.n_outputs());
        job.fill_rows(&mut out, matrix.n_rows(), finder.max_rows(), |space, rows, sums| {
            self.predict_band(&finder, space, rows, sums)
        })?;
        Ok(out)
    }

    /// Each row's first largest output. Only a band of rows has its outputs at a time.
    pub fn predict_argmax(&self, matrix: &Matrix, job: &Job) -> Result<Vec<i64>> {
        let finder = LeafFinder::new(self, matrix, job)?;
        let predict =
            |space: &mut _, rows, sums: &mut _| self.predict_band(&finder, space, rows, sums);
        argmax_by_band(matrix.n_rows(), self.n_outputs(), finder.max_rows(), job, predict)
    }

    /// Fills `sums`, which is zeroed.
    fn predict_band(
        &self,
        finder: &LeafFinder,
        space: &mut FinderSpace,
        rows: Range<usize>,
        sums: &mut [f64],
    ) -> Result<()> {
        let n_outputs = self.n_outputs();
        finder.for_all_rows(space, 0..self.trees.len(), rows, |tree, leaves| {
            let tree: &Tree = &self.trees[tree];
            for (sums, &leaf) in sums.chunks_exact_mut(n_outputs).zip(leaves) {
                tree.add_leaf(leaf as usize, sums);
            }
        })?;
        for (sum, base) in sums.iter_mut().zip(self.base.iter().cycle()) {
            *sum = base + *sum / self.divisor();
        }
        Ok(())
    }

    /// Each row's leaf in each tree, row-major.
    pub fn apply(&self, matrix: &Matrix, job: &Job) -> Result<Vec<i64>> {
        let finder = LeafFinder::new(self, matrix, job)?;
        let mut out = memory::zeroed(matrix.n_rows() * self.trees.len());
        job.fill_rows(&mut out, matrix.n_rows(), finder.max_rows(), |space, rows, out| {
            finder.fill_by_row(space, rows, out)
        })?;
        Ok(out)
    }
}
