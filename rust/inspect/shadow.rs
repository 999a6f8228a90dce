//! A forest grown on the features beside their shadows: the same columns with the rows shuffled.
//!
//! A shadow has its feature's distribution but no relation to the target. Its node purity is
//! therefore the bias in the feature's own, which the caller subtracts.

use crate::Result;
use crate::data::{Compressed, Matrix, Packing, Table};
use crate::ensemble::{Ensemble, PurityUnit};
use crate::forest::{Forest, Sampling};
use crate::grow::{GrowthPlan, Limits};
use crate::objective::Target;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};
use crate::runtime::parallel::Job;
use crate::runtime::rng::{Purpose, Rng};

/// The node purity of each feature, and then of each shadow. `levels` and `limits` are those of
/// the features alone, and the sampling's seed decides the shuffle.
pub fn shadow_purities(
    matrix: &Matrix,
    levels: &[u32],
    target: &Target,
    sampling: &Sampling,
    limits: &Limits,
    n_trees: usize,
    job: &Job,
) -> Result<Vec<f64>> {
    let mut order: Vec<u32> = (0..matrix.n_rows() as u32).guarded_collect();
    Rng::new(sampling.seed(), Purpose::Shadows, 0).shuffle(&mut order);
    let stored = matrix.compressed().map(|lines| beside_shuffled(lines, &order));
    let doubled = match &stored {
        Some((starts, indices, values)) => {
            let lines = Compressed { by_column: true, starts, indices, values };
            Matrix::sparse(matrix.n_rows(), starts.len() - 1, lines)?
        }
        None => Matrix::beside_shuffled(matrix, &order)?,
    };
    let limits = Limits {
        max_features: limits.max_features.saturating_mul(2),
        directions: memory::concat(&[&limits.directions; 2]),
        ..*limits
    };
    let packing = Packing::for_candidates(limits.max_features, sampling.seed());
    let table = Table::encode(&doubled, &memory::concat(&[levels; 2]), packing, job)?;
    let plan = GrowthPlan::new(&doubled, &table, target, &limits, None, job)?;
    let (trees, _) = Forest { plan: &plan, target, sampling }.grow(0..n_trees, &[])?;
    let base = vec![0.0; target.n_outputs()];
    Ok(Ensemble::new(trees, doubled.n_columns(), base, true).purity(PurityUnit::Risk))
}

/// The parts of a matrix stored by column, with each column once more and row `i` at `order[i]`.
fn beside_shuffled(columns: &Compressed, order: &[u32]) -> (Vec<i64>, Vec<i32>, Vec<f64>) {
    let (mut starts, mut cells) = (vec![0], Vec::new());
    for shuffled in [false, true] {
        for column in 0..columns.starts.len() - 1 {
            let first = cells.len();
            let place = |row: usize| if shuffled { order[row] as i32 } else { row as i32 };
            cells.guarded_extend(columns.line(column).map(|(row, value)| (place(row), value)));
            cells[first..].sort_unstable_by_key(|cell| cell.0);
            starts.guarded_push(cells.len() as i64);
        }
    }
    let indices = cells.iter().map(|cell| cell.0).guarded_collect();
    (starts, indices, cells.iter().map(|cell| cell.1).guarded_collect())
}
