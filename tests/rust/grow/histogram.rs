//! The grower of boosted trees, which searches sums by bin and gets a node's sums by subtracting
//! its sibling's from its parent's.

use std::ops::Range;

use leanforest::grow::Limits;

use crate::support::{Columns, Problem, Reached, Search, check_booster};

/// Checks plain and penalized boosters, and that their splits were of every kind.
fn check(seeds: Range<u64>, n_rows: Range<usize>, columns: Columns) {
    let mut reached = Reached::default();
    for seed in seeds {
        let problem = Problem::for_boosting(seed, n_rows.clone(), columns);
        reached += check_booster(&problem, 2, Search::Histograms);
        reached += check_booster(&problem.penalized(), 2, Search::Histograms);
    }
    assert!(reached.refined > 0 && reached.entries > 0, "{reached:?}");
    assert!(reached.covers_missing_values(), "{reached:?}");
}

#[test]
fn dense_columns_are_split_at_the_best_border_and_refined() {
    check(0..60, 256..2000, Columns::Mixed);
}

#[test]
fn more_than_sixteen_columns_are_summed_in_groups() {
    check(0..8, 256..1000, Columns::Wide);
}

#[test]
fn categories_are_split_at_the_best_cut_in_the_node_s_order() {
    check(0..30, 256..1500, Columns::Categorical);
}

#[test]
fn packed_columns_are_summed_in_bit_planes() {
    check(0..8, 256..600, Columns::Genotypes);
}

#[test]
fn sparse_columns_are_binned_by_their_stored_cells() {
    check(0..8, 300..2500, Columns::Sparse);
}

#[test]
fn large_nodes_are_summed_in_parts() {
    for (columns, n_rows) in
        [(Columns::Wide, 18_000), (Columns::Genotypes, 4200), (Columns::Sparse, 5000)]
    {
        let mut problem = Problem::for_boosting(1, n_rows..n_rows + 1, columns);
        // The first splits are so clear that part of the rows would find them too.
        problem.limits = Limits { max_leaves: Some(8), min_rows_leaf: 2, ..Limits::default() };
        assert_eq!(check_booster(&problem, 1, Search::Histograms).splits, 7);
    }
}
