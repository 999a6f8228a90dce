//! Where each training target falls in the distribution that the other rows predict for it.
//!
//! These *ranks* would be uniform if the quantiles were right. With small leaves they pile up at
//! 0 and 1, and where the signal varies within leaves they pile up in the middle.

use std::ops::Range;

use super::Quantiles;
use super::leaves::sort_key;
use crate::Result;
use crate::forest::Sampling;
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect};
use crate::runtime::parallel::Job;
use crate::runtime::rng::{Purpose, Rng};

/// So many rows fix a level to about half a percent.
const MAX_RANKED_ROWS: usize = 10_000;
/// Trees are summed in batches of a fixed size, which gives the same bits on any number of threads.
const BATCH_TREES: usize = 16;

impl Quantiles {
    /// The rank and the weight of some rows, each from the trees that did not draw it. `trees` must
    /// be the last ones added, and have grown with `sampling`.
    pub fn out_of_bag_ranks(
        &self,
        sampling: &Sampling,
        trees: Range<usize>,
        job: &Job,
    ) -> Result<[Vec<f64>; 2]> {
        let n_rows = sampling.n_rows();
        ensure!(n_rows <= self.values.len(), "the sampling is not that of the kept rows");
        let first_row = self.values.len() - n_rows;
        let (values, weights) = (&self.values[first_row..], &self.weights[first_row..]);
        // Ties stand in random order, so that a common target, such as zero, gets uniform ranks.
        let mut rng = Rng::new(sampling.seed(), Purpose::Ties, 0);
        let keyed = (0..n_rows).filter(|&row| weights[row] > 0.0);
        let keyed = keyed.map(|row| (sort_key(values[row]), rng.bits() as u32, row as u32));
        let mut sorted = keyed.guarded_collect();
        sorted.sort_unstable();
        let stride = sorted.len().div_ceil(MAX_RANKED_ROWS).max(1);
        let ranked = || sorted.iter().step_by(stride).map(|key| key.2 as usize);

        let batches = job.map(trees.clone().step_by(BATCH_TREES), |(): &mut (), start| {
            // For each ranked row, the sum of its ranks and their number.
            let mut sums = memory::zeroed::<[f64; 2]>(ranked().len());
            let mut leaf_of = memory::zeroed::<u32>(n_rows);
            for (tree, leaves) in (start..trees.end).zip(&self.trees[start..]).take(BATCH_TREES) {
                job.check()?;
                let is_out = sampling.out_of_bag(tree);
                // For each leaf, the weight of all its rows and of those passed so far.
                let mut totals = memory::zeroed::<[f64; 2]>(leaves.n_nodes());
                for (node, [total, _]) in totals.iter_mut().enumerate() {
                    for row in leaves.of(node).iter().map(|&row| row as usize - first_row) {
                        (leaf_of[row], *total) = (node as u32, *total + weights[row]);
                    }
                }
                for (run, [sum, count]) in sorted.chunks(stride).zip(&mut sums) {
                    let row = run[0].2 as usize;
                    let [total, below] = totals[leaf_of[row] as usize];
                    if is_out[row / 64] >> (row % 64) & 1 == 1 && total > weights[row] {
                        *sum += (below / (total - weights[row])).min(1.0);
                        *count += 1.0;
                    }
                    for row in run.iter().map(|key| key.2 as usize) {
                        totals[leaf_of[row] as usize][1] += weights[row];
                    }
                }
            }
            Ok(sums)
        })?;
        let known = ranked().enumerate().filter_map(|(at, row)| {
            let [sum, count] = [0, 1].map(|part| batches.iter().map(|b| b[at][part]).sum::<f64>());
            (count > 0.0).then(|| [sum / count, weights[row]])
        });
        let known = known.guarded_collect();
        Ok([0, 1].map(|part| known.iter().map(|row| row[part]).guarded_collect()))
    }
}
