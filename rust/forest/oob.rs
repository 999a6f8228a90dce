//! Predictions of each training row by the trees that did not draw it.

use super::Sampling;
use crate::Result;
use crate::criterion::Target;
use crate::data::Matrix;
use crate::ensemble::{Ensemble, Tile, Walker};
use crate::error::ensure;
use crate::parallel::Job;

/// Errors are summed tile by tile, so tiles must not depend on the number of threads.
const MIN_TILES: usize = 16;
const MIN_TILE_ROWS: usize = 128;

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
        let (n_rows, n_outputs, trees) = (matrix.n_rows(), model.n_outputs(), model.trees());
        model.check(matrix)?;
        sampling.check(n_rows)?;
        ensure!(
            target.n_rows() == n_rows && target.n_outputs() == n_outputs,
            "y is not the training target"
        );
        let out_of_bag =
            job.map(0..trees.len(), |(): &mut (), tree| Ok(sampling.out_of_bag(tree)))?;

        let tile_rows = n_rows.div_ceil(MIN_TILES).max(MIN_TILE_ROWS).min(Tile::max_rows(model));
        let mut predictions = vec![0.0; n_rows * n_outputs];
        let tiles = predictions.chunks_mut(tile_rows * n_outputs).enumerate();
        let curves = job.map(
            tiles,
            |(tile, walker, rows): &mut (Tile, Walker, Vec<usize>), (index, sums)| {
                let (first, len) = (index * tile_rows, sums.len() / n_outputs);
                tile.load(model, matrix, first..first + len)?;
                let (mut votes, mut losses, mut weights) =
                    (vec![0.0; len], vec![0.0; len], vec![0.0; len]);
                let mut curve = Vec::with_capacity(trees.len());
                for (tree, bits) in trees.iter().zip(&out_of_bag) {
                    job.check()?;
                    rows.resize(len + 1, 0);
                    let mut count = 0;
                    for row in first..first + len {
                        rows[count] = row - first;
                        count += (bits[row / 64] >> (row % 64) & 1) as usize;
                    }
                    walker.walk(model, tree, tile, rows[..count].iter().copied(), |row, leaf| {
                        let sums = &mut sums[row * n_outputs..][..n_outputs];
                        tree.for_each_entry(tree.nodes[leaf], |entry| {
                            sums[entry.output as usize] += entry.value
                        });
                        votes[row] += 1.0;
                        weights[row] = sampling.weight(first + row);
                        if weights[row] > 0.0 {
                            losses[row] = weights[row] * target.loss(first + row, sums, votes[row]);
                        }
                    });
                    let totals = losses.iter().zip(&weights);
                    curve
                        .push(totals.fold([0.0; 2], |sum, (loss, weight)| {
                            [sum[0] + loss, sum[1] + weight]
                        }));
                }
                for (sums, votes) in sums.chunks_mut(n_outputs).zip(votes) {
                    sums.iter_mut().for_each(|sum| *sum /= votes);
                }
                Ok(curve)
            },
        )?;
        let total =
            |tree: usize, part: usize| curves.iter().map(|curve| curve[tree][part]).sum::<f64>();
        let error_curve = (0..trees.len()).map(|tree| total(tree, 0) / total(tree, 1)).collect();
        Ok(Self { predictions, error_curve })
    }
}
