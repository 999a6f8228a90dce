//! Midranks, as rank statistics use them: tied values share the mean of their positions.
//!
//! A table's ranks only order the distinct values. Their midranks follow from the weight of each.

use crate::data::{ColumnRanks, MISSING, Table};
use crate::runtime::memory::{GuardedCollect, GuardedVec};

pub const MISSING_RANK: usize = MISSING as usize;

/// How many whole columns a thread takes at a time.
pub fn columns_per_task(table: &Table) -> usize {
    ((1 << 18) / table.n_rows()).max(1)
}

/// The weight of each of a column's ranks. `total` is the sum of the rows' weights.
pub fn rank_weights(ranks: ColumnRanks, weights: &[f64], total: f64) -> Vec<f64> {
    // Out of line, or the loop over the rows calls `add` instead of holding it.
    #[cold]
    #[inline(never)]
    fn extend_to(of_rank: &mut Vec<f64>, rank: usize) {
        of_rank.guarded_resize(rank + 1, 0.0);
    }
    let add = |of_rank: &mut Vec<f64>, rank: usize, weight: f64| {
        if rank >= of_rank.len() {
            extend_to(of_rank, rank);
        }
        of_rank[rank] += weight;
    };
    let mut of_rank = vec![0.0; 4];
    if let Some(unstored) = ranks.for_each_rank(|row, rank| add(&mut of_rank, rank, weights[row])) {
        let rest = total - of_rank.iter().sum::<f64>();
        add(&mut of_rank, unstored, rest.max(0.0));
    }
    of_rank
}

/// Each rank's midrank, less the mean of all midranks, and the weighted sum of their squares.
pub fn centred_midranks(weight_of_rank: &[f64]) -> (Vec<f64>, f64) {
    let mut below = -weight_of_rank.iter().sum::<f64>() / 2.0;
    let mut squares = 0.0;
    let midranks = weight_of_rank.iter().map(|weight| {
        let midrank = below + weight / 2.0;
        below += weight;
        squares += weight * midrank * midrank;
        midrank
    });
    (midranks.guarded_collect(), squares)
}
