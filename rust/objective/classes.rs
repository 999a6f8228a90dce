//! What the objectives share whose leaves predict the share of each class.

use super::quantize::{LabelKind, Labels};
use super::{Capabilities, NodeStats, Target, Weights};
use crate::runtime::memory;
use crate::tree::Entry;

pub fn target(numbers: &[f64], n_classes: usize, risk_factor: f64) -> Target {
    Target {
        capabilities: Capabilities { single_mean: n_classes <= 2, ..Capabilities::default() },
        n_outputs: n_classes,
        columns: vec![memory::copied(numbers)],
        unit: 1.0,
        risk_factor,
        ..Target::default()
    }
}

/// With the rows of a class side by side, each class's channel need cover only its own rows.
pub fn sort_rows(target: &Target, rows: &mut [i32]) {
    let mut starts = vec![0; target.n_outputs + 1];
    rows.iter().for_each(|&row| starts[target.class(row as usize) + 1] += 1);
    (1..starts.len()).for_each(|class| starts[class] += starts[class - 1]);
    for row in memory::copied(rows) {
        let start = &mut starts[target.class(row as usize)];
        (rows[*start], *start) = (row, *start + 1);
    }
}

/// Summarizes and labels a node whose rows are sorted by class. `impurity` gives the risk for each
/// unit of a class's weight, from its share; it must be zero for a share of one.
#[inline(always)]
pub fn summarize(
    node: &mut NodeStats,
    target: &Target,
    weights: Weights,
    impurity: impl Fn(f64) -> f64,
) {
    let (len, rows, classes) = (node.len(), node.rows.as_slice(), &target.columns[0]);
    if let &[row] = rows {
        let entry = Entry { output: target.class(row as usize) as u32, value: 1.0 };
        return node.summarize_row(weights.of_row[row as usize], entry);
    }
    let own_weights = node.weights.scratch(len.div_ceil(8)).as_flattened_mut();
    node.class_runs.clear();
    let (mut end, mut total) = (0, 0.0);
    while end < len {
        let (start, class) = (end, classes[rows[end] as usize]);
        let mut weight = 0.0;
        while end < len && classes[rows[end] as usize] == class {
            own_weights[end] = weights.of_row[rows[end] as usize];
            weight += own_weights[end];
            end += 1;
        }
        node.class_runs.push(start..end);
        node.entries.push(Entry { output: class as u32, value: weight });
        total += weight;
    }
    node.pure = node.class_runs.len() == 1;
    let mut risk = 0.0;
    for entry in &mut node.entries {
        let share = entry.value / total;
        risk += entry.value * impurity(share);
        entry.value = share;
    }
    (node.stats.weight, node.stats.risk) = (total, risk);
}

/// Describes the labels that [`summarize`] left.
#[inline(always)]
pub fn labels(node: &NodeStats, weights: Weights) -> Labels {
    let (weight, risk) = (node.stats.weight, node.stats.risk);
    Labels { kind: LabelKind::Classes, weight, whole: weights.whole, risk }
}

/// 1 if the class with the most votes is wrong, and else 0. A tie goes to the first class.
#[inline]
pub fn misclassification(target: &Target, row: usize, votes: &[f64]) -> f64 {
    let (class, own) = (target.class(row), votes[target.class(row)]);
    let wrong = votes[..class].iter().any(|&other| other >= own)
        || votes[class..].iter().any(|&other| other > own);
    f64::from(wrong)
}
