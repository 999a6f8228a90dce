//! Mutual information of each column with the target, from a cross table of their quantile groups.

use super::{Outcome, score_columns, sum_cells};
use crate::Result;
use crate::data::Table;
use crate::objective::Target;
use crate::runtime::memory::GuardedCollect;
use crate::runtime::parallel::Job;
use crate::select::midranks::{MISSING_RANK, rank_weights};

/// Groups of neighbouring ranks, of about equal weight.
fn quantile_groups(weight_of_rank: &[f64], n_groups: usize) -> Vec<usize> {
    let total: f64 = weight_of_rank.iter().sum();
    let few = weight_of_rank.iter().filter(|&&weight| weight > 0.0).count() <= n_groups;
    let (mut below, mut seen) = (0.0, 0);
    let groups = weight_of_rank.iter().map(|&weight| {
        let group =
            if few { seen } else { ((below + weight / 2.0) / total * n_groups as f64) as usize };
        (below, seen) = (below + weight, seen + usize::from(weight > 0.0));
        group
    });
    groups.guarded_collect()
}

/// In nats, less its bias under independence. Ordered values of `n` rows are cut into about
/// `cbrt(n)` groups, and missing values form one more.
pub fn mutual_information(
    table: &Table,
    target: &Target,
    weights: &[f64],
    job: &Job,
) -> Result<Vec<f64>> {
    let prepare = |outcome: &Outcome| {
        let total: f64 = outcome.weights.iter().sum();
        let n_groups = (libm::cbrt(total).round() as usize).clamp(3, 32);
        let own = if outcome.is_ordered { n_groups } else { outcome.weight_of_rank.len() };
        (quantile_groups(&outcome.weight_of_rank, own), n_groups, total)
    };
    score_columns(
        table,
        target,
        weights,
        job,
        prepare,
        |outcome, (outcome_groups, n_groups, total), ranks| {
            let of_rank = rank_weights(ranks, outcome.weights, *total);
            let n_groups = if table.levels[ranks.column] > 0 { of_rank.len() } else { *n_groups };
            let present =
                quantile_groups(&of_rank[1..], n_groups).into_iter().map(|group| group + 1);
            let groups: Vec<usize> = std::iter::once(MISSING_RANK).chain(present).guarded_collect();
            let (cells, width) = outcome.cross_table(ranks, [&groups, outcome_groups]);
            let (sum, n, [r, k]) =
                sum_cells(&cells, width, |cell, expected| cell * libm::log(cell / expected));
            if r * k > 0.0 { (sum - r * k / 2.0) / n } else { 0.0 }
        },
    )
}
