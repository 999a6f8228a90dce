//! Path-dependent SHAP values, for a band of rows at a time.
//!
//! A leaf's Shapley values are integrals of a polynomial whose degree is below the number of
//! distinct features on its path. Each tree gets a Gauss-Legendre rule that is large enough for its
//! longest path, and `traversal` evaluates the integrals.

mod quadrature;
mod traversal;

use quadrature::Quadrature;
use traversal::{MAX_VECTORS, Traversal, WIDTH, share};

use crate::Result;
use crate::data::Matrix;
use crate::ensemble::Ensemble;
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};
use crate::runtime::parallel::Job;
use crate::runtime::simd::dispatch;
use crate::tree::Tree;

/// The prediction when no feature is known: the mean of the leaves by training weight.
pub fn expected_value(model: &Ensemble) -> Vec<f64> {
    let mut sums = vec![0.0; model.n_outputs()];
    for tree in model.trees() {
        let mut shares = memory::filled(1.0, tree.nodes.len());
        for (at, &node) in tree.nodes.iter().enumerate() {
            if node.is_leaf() {
                tree.for_each_entry(node, |entry| {
                    sums[entry.output as usize] += shares[at] * entry.value;
                });
            } else {
                for side in 0..2 {
                    shares[node.left() + side] = shares[at] * share(tree, node.left(), side);
                }
            }
        }
    }
    sums.iter().zip(model.base()).map(|(sum, base)| base + sum / model.divisor()).collect()
}

/// Fills `values`, which is zeroed and has the shape (rows, features, outputs).
pub fn shap_values(model: &Ensemble, matrix: &Matrix, values: &mut [f64], job: &Job) -> Result<()> {
    model.check(matrix)?;
    let (n_rows, used) = (matrix.n_rows(), model.used_features());
    let width = model.n_features() * model.n_outputs();
    ensure!(values.len() == n_rows * width, "the result has the wrong shape");
    let sizes = job.map(model.trees(), |counts: &mut Vec<u32>, tree| {
        counts.guarded_resize(used.len(), 0);
        Ok(Quadrature::size_for(most_features_on_a_path(model, tree, counts)))
    })?;
    let mut rules = std::collections::HashMap::new();
    for &size in &sizes {
        rules.entry(size).or_insert_with(|| Quadrature::new(size));
    }
    let rules: Vec<_> = sizes.iter().map(|size| &rules[size]).guarded_collect();
    if n_rows <= 2 * WIDTH * job.threads() {
        in_bands::<1>(model, matrix, &rules, values, job)
    } else {
        in_bands::<MAX_VECTORS>(model, matrix, &rules, values, job)
    }
}

/// Threads share out bands of `N` vectors of rows. Each band goes through all trees in order.
fn in_bands<const N: usize>(
    model: &Ensemble,
    matrix: &Matrix,
    rules: &[&Quadrature],
    values: &mut [f64],
    job: &Job,
) -> Result<()> {
    let (n_outputs, used) = (model.n_outputs(), model.used_features());
    let (width, divisor) = (model.n_features() * n_outputs, model.divisor());
    let columns: Vec<_> =
        used.iter().flat_map(|&at| (at as usize * n_outputs..).take(n_outputs)).guarded_collect();
    let bands = values.chunks_mut(N * WIDTH * width).enumerate();
    job.map(bands, |traversal: &mut Traversal<N>, (index, values)| {
        let (first, n_rows) = (index * N * WIDTH, values.len() / width);
        traversal.start(model, matrix, first..first + n_rows)?;
        for (tree, rule) in model.trees().iter().zip(rules).filter(|(_, rule)| rule.len() > 0) {
            job.check()?;
            dispatch!(job.level(), simd => traversal.add_tree(simd, model, tree, rule));
        }
        // The contributions are transposed a few columns at a time, which stay in the cache for all
        // rows.
        for (columns, contributions) in columns.chunks(32).zip(traversal.contributions.chunks(32)) {
            for (row, values) in values.chunks_mut(width).enumerate() {
                for (&column, contribution) in columns.iter().zip(contributions) {
                    values[column] = contribution.0[row / WIDTH][row % WIDTH] / divisor;
                }
            }
        }
        job.advance(n_rows);
        Ok(())
    })?;
    Ok(())
}

/// `counts` has a zero for each used feature, and is left so.
fn most_features_on_a_path(model: &Ensemble, tree: &Tree, counts: &mut [u32]) -> usize {
    let (mut distinct, mut most) = (0, 0);
    let mut stack = vec![(0, false)];
    while let Some((at, leaving)) = stack.pop() {
        let node = tree.nodes[at];
        if node.is_leaf() {
            continue;
        }
        let count = &mut counts[model.slot(node.feature())];
        if leaving {
            *count -= 1;
            distinct -= usize::from(*count == 0);
        } else {
            distinct += usize::from(*count == 0);
            *count += 1;
            most = most.max(distinct);
            stack.guarded_extend([(at, true), (node.left(), false), (node.left() + 1, false)]);
        }
    }
    most
}
