//! Rank correlation of each column with the target, and its counterparts for unordered values.

use super::{Outcome, score_columns, sum_cells};
use crate::Result;
use crate::data::Table;
use crate::objective::Target;
use crate::runtime::memory::{self, GuardedCollect};
use crate::runtime::parallel::Job;
use crate::select::midranks::{MISSING_RANK, centred_midranks, rank_weights};

/// In [0, 1], over the rows where the column is present: the absolute Spearman correlation if both
/// sides are ordered, the correlation ratio of one's ranks if the other is not, and Cramér's V if
/// neither is. The last two are corrected for the number of levels.
pub fn correlation(table: &Table, target: &Target, weights: &[f64], job: &Job) -> Result<Vec<f64>> {
    let prepare = |outcome: &Outcome| {
        (centred_midranks(&outcome.weight_of_rank), outcome.weights.iter().sum::<f64>())
    };
    let scores = score_columns(
        table,
        target,
        weights,
        job,
        prepare,
        |outcome, (all_midranks, total), ranks| {
            let is_category = table.levels[ranks.column] > 0;
            let mut of_rank = rank_weights(ranks, outcome.weights, *total);
            let has_missing = std::mem::take(&mut of_rank[MISSING_RANK]) > 0.0;
            if is_category && !outcome.is_ordered {
                let identity = |len: usize| (0..len).guarded_collect();
                let groups = [identity(of_rank.len()), identity(outcome.weight_of_rank.len())];
                let (cells, width) = outcome.cross_table(ranks, [&groups[0], &groups[1]]);
                let (sum, n, [r, k]) =
                    sum_cells(&cells[width..], width, |cell, expected| cell * cell / expected);
                let free = |count: f64| count - count * count / (n - 1.0);
                let freedom = free(r).min(free(k));
                return if freedom > 0.0 {
                    ((sum / n - 1.0 - r * k / (n - 1.0)) / freedom).sqrt()
                } else {
                    0.0
                };
            }
            let mut of_outcome = Vec::new();
            if has_missing || !outcome.is_ordered {
                of_outcome = memory::copied(&outcome.weight_of_rank);
                ranks.for_each_rank(|row, rank| {
                    of_outcome[outcome.ranks[row]] -=
                        if rank == MISSING_RANK { outcome.weights[row] } else { 0.0 };
                });
            }
            let present_midranks = has_missing.then(|| centred_midranks(&of_outcome));
            let (outcome_midranks, outcome_squares) =
                present_midranks.as_ref().unwrap_or(all_midranks);
            let (midranks, squares) = centred_midranks(&of_rank);
            if !outcome.is_ordered {
                // Midranks are measured from that of zero, so that unstored cells add nothing and
                // need no visit.
                let origin = table
                    .sparse
                    .as_ref()
                    .map_or(0.0, |sparse| midranks[sparse.zero_rank(ranks.column) as usize]);
                let mut sums: Vec<f64> = of_outcome.iter().map(|weight| weight * origin).collect();
                ranks.for_each_rank(|row, rank| {
                    let weight = if rank == MISSING_RANK { 0.0 } else { outcome.weights[row] };
                    sums[outcome.ranks[row]] += weight * (midranks[rank] - origin);
                });
                return correlation_ratio(of_outcome.into_iter().zip(sums), squares);
            }
            let mut sums = memory::zeroed::<f64>(of_rank.len());
            let unstored = ranks.for_each_rank(|row, rank| {
                sums[rank] += outcome.weights[row] * outcome_midranks[outcome.ranks[row]];
            });
            sums[MISSING_RANK] = 0.0;
            if let Some(rank) = unstored {
                // Centred midranks sum to zero, which gives the sum over the unstored cells.
                sums[rank] -= sums.iter().sum::<f64>();
            }
            if is_category {
                return correlation_ratio(of_rank.into_iter().zip(sums), *outcome_squares);
            }
            let varies = of_rank.iter().filter(|&&weight| weight > 0.0).count() > 1
                && *outcome_squares > 1e-9;
            let products: f64 = midranks.iter().zip(sums).map(|(midrank, sum)| midrank * sum).sum();
            if varies { products.abs() / (squares * outcome_squares).sqrt() } else { 0.0 }
        },
    )?;
    Ok(scores.into_iter().map(|score| score.min(1.0)).guarded_collect())
}

/// The correlation ratio of groups given as (weight, weighted sum of ranks), less what so many
/// groups would reach by chance.
fn correlation_ratio(groups: impl Iterator<Item = (f64, f64)>, squares: f64) -> f64 {
    let (mut between, mut count, mut total) = (0.0, 0.0, 0.0);
    for (weight, sum) in groups.filter(|group| group.0 > 0.0) {
        (between, count, total) = (between + sum * sum / weight, count + 1.0, total + weight);
    }
    if total > count {
        (1.0 - (1.0 - between / squares) * (total - 1.0) / (total - count)).sqrt()
    } else {
        0.0
    }
}
