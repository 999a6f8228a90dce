//! Predictions of each training row by the trees that did not draw it.

use super::Sampling;
use crate::Result;
use crate::data::Matrix;
use crate::ensemble::{Ensemble, FinderSpace, LeafFinder};
use crate::objective::Target;
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect};
use crate::runtime::parallel::Job;
use crate::tree::Tree;

/// Losses are summed within tiles of rows. For the same bits on any number of threads, the tiles
/// must not depend on that number.
const MIN_TILES: usize = 16;
const MIN_TILE_ROWS: usize = 128;
/// Each batch of trees reads the matrix anew.
const MIN_BATCH_TREES: usize = 128;

pub struct OutOfBag {
    /// Row-major; NaN for a row that every tree drew.
    pub predictions: Vec<f64>,
    /// The weighted mean loss after each tree, over the rows that have a prediction by then.
    pub error_curve: Vec<f64>,
}

impl OutOfBag {
    pub fn compute(
        model: &Ensemble,
        sampling: &Sampling,
        matrix: &Matrix,
        target: &Target,
        job: &Job,
    ) -> Result<Self> {
        let (n_rows, n_outputs, n_trees) =
            (matrix.n_rows(), model.n_outputs(), model.trees().len());
        let finder = LeafFinder::new(model, matrix, job)?;
        sampling.check(n_rows)?;
        ensure!(
            target.n_rows() == n_rows && target.n_outputs() == n_outputs,
            "y is not the training target"
        );
        let tile_rows = n_rows.div_ceil(MIN_TILES).max(MIN_TILE_ROWS).min(finder.max_rows());
        let mut predictions = memory::zeroed(n_rows * n_outputs);
        let tiles = (0..).step_by(tile_rows).zip(predictions.chunks_mut(tile_rows * n_outputs));
        let mut tiles =
            tiles.map(|(first, sums)| TileVotes::new(first, sums, n_outputs)).guarded_collect();
        let mut error_curve = memory::with_capacity(n_trees);
        // Trees go in batches, since each needs a bit for every row and a loss for every tile.
        let batch_size = job.batch_size(n_rows / 64 + 2 * tiles.len()).max(MIN_BATCH_TREES);
        for start in (0..n_trees).step_by(batch_size) {
            let batch = start..n_trees.min(start + batch_size);
            let bits = job.map(batch.clone(), |(): &mut (), tree| Ok(sampling.out_of_bag(tree)))?;
            let curves = job.map(&mut tiles, |space: &mut FinderSpace, tile| {
                let (first, len) = (tile.first, tile.votes.len());
                let is_out = |tree: usize, row: usize| {
                    bits[tree - start][(first + row) / 64] >> ((first + row) % 64) & 1 == 1
                };
                let (mut rows, mut curve) =
                    (memory::zeroed(len + 1), memory::with_capacity(batch.len()));
                let add_tree = |tree: usize, leaves: &[u32]| {
                    let mut count = 0;
                    for row in 0..len {
                        rows[count] = row;
                        count += usize::from(is_out(tree, row));
                    }
                    tile.add(&model.trees()[tree], &rows[..count], leaves, sampling, target);
                    curve.push(sum_of_pairs(&tile.losses));
                };
                finder.for_wanted_rows(
                    space,
                    batch.clone(),
                    first..first + len,
                    is_out,
                    add_tree,
                )?;
                Ok(curve)
            })?;
            let total =
                |at: usize, part: usize| curves.iter().map(|curve| curve[at][part]).sum::<f64>();
            error_curve.extend((0..batch.len()).map(|at| total(at, 0) / total(at, 1)));
        }
        job.map(tiles, |(): &mut (), tile| {
            for (sums, votes) in tile.sums.chunks_mut(n_outputs).zip(tile.votes) {
                sums.iter_mut().for_each(|sum| *sum /= votes);
            }
            Ok(())
        })?;
        Ok(Self { predictions, error_curve })
    }
}

/// What the trees so far say of the rows from `first` on.
struct TileVotes<'a> {
    first: usize,
    sums: &'a mut [f64],
    votes: Vec<f64>,
    /// Each row's weighted loss and its weight, once it has a prediction.
    losses: Vec<[f64; 2]>,
}

impl<'a> TileVotes<'a> {
    fn new(first: usize, sums: &'a mut [f64], n_outputs: usize) -> Self {
        let len = sums.len() / n_outputs;
        Self {
            first,
            sums,
            votes: memory::zeroed(len),
            losses: memory::zeroed(len.next_multiple_of(4)),
        }
    }

    #[inline(always)]
    fn add(
        &mut self,
        tree: &Tree,
        rows: &[usize],
        leaves: &[u32],
        sampling: &Sampling,
        target: &Target,
    ) {
        let (first, n_outputs) = (self.first, target.n_outputs());
        let (sums, votes, losses) = (&mut *self.sums, &mut self.votes[..], &mut self.losses[..]);
        for &row in rows {
            let sums = &mut sums[row * n_outputs..][..n_outputs];
            tree.add_leaf(leaves[row] as usize, sums);
            votes[row] += 1.0;
            let weight = sampling.weight(first + row);
            if weight > 0.0 {
                losses[row] = [weight * target.loss(first + row, sums, votes[row]), weight];
            }
        }
    }
}

/// The sum of the first items and of the second. Each has four running sums, so that an addition
/// need not wait for the one before.
fn sum_of_pairs(pairs: &[[f64; 2]]) -> [f64; 2] {
    let mut sums = [0.0; 8];
    for four in pairs.as_flattened().as_chunks::<8>().0 {
        sums.iter_mut().zip(four).for_each(|(sum, term)| *sum += term);
    }
    [0, 1].map(|half| sums[half..].iter().step_by(2).sum())
}
