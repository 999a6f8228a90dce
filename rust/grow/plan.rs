//! What the trees of an ensemble have in common.

use super::Limits;
use super::fast_paths::FastPaths;
use super::histogram::BinnedTable;
use crate::Result;
use crate::data::{Matrix, Table};
use crate::objective::Target;
use crate::runtime::error::ensure;
use crate::runtime::memory::GuardedCollect;
use crate::runtime::parallel::Job;
use crate::split::{Penalty, UsedFeatures};

/// The features and the checked settings that many trees grow on.
pub struct GrowthPlan<'a> {
    /// The matrix that the table was encoded from.
    pub matrix: &'a Matrix<'a>,
    pub table: &'a Table,
    pub limits: &'a Limits,
    pub penalty: Option<&'a Penalty>,
    pub job: &'a Job,
    /// The features that are not packed.
    pub(super) unpacked: Vec<i32>,
    pub(super) fast_paths: FastPaths,
    /// Whether every node puts the levels of categories in an order of its own.
    pub(super) orders_levels_by_node: bool,
    /// Present if the trees grow on histograms.
    pub(super) bins: Option<BinnedTable>,
}

impl<'a> GrowthPlan<'a> {
    pub fn new(
        matrix: &'a Matrix<'a>,
        table: &'a Table,
        target: &Target,
        limits: &'a Limits,
        penalty: Option<&'a Penalty>,
        job: &'a Job,
    ) -> Result<Self> {
        let (n_rows, n_features) = (table.n_rows(), table.n_columns());
        ensure!(target.n_rows() == n_rows, "X has {n_rows} rows, but y has {}", target.n_rows());
        ensure!(limits.max_features > 0, "max_features must be at least 1");
        if !limits.directions.is_empty() {
            ensure!(
                limits.directions.len() == n_features,
                "monotonic_cst must have a value for each feature"
            );
            ensure!(
                target.capabilities().single_mean,
                "monotonic_cst needs a single output or two classes"
            );
        }
        let unpacked = (0..n_features).filter(|&feature| table.packed_slot(feature).is_none());
        Ok(Self {
            matrix,
            table,
            limits,
            penalty,
            job,
            unpacked: unpacked.map(|feature| feature as i32).guarded_collect(),
            fast_paths: FastPaths::new(limits, table),
            orders_levels_by_node: false,
            bins: None,
        })
    }

    /// Prepares for boosted trees, whose targets must be least squares with a mean near zero. They
    /// then order levels in every node, and grow on histograms if that is faster.
    pub fn for_boosting(mut self) -> Result<Self> {
        let Self { table, limits, job, .. } = self;
        ensure!(
            self.fast_paths.allows_histograms,
            "boosted trees grow best first on all features, without constraints or pruning"
        );
        self.orders_levels_by_node = table.has_categories;
        let leaves = limits.max_leaves.unwrap_or(1);
        if let Some(max_bins) = BinnedTable::bin_budget(table, leaves) {
            self.bins =
                BinnedTable::new(table, &self.unpacked, limits.min_rows_leaf, max_bins, job)?;
        }
        Ok(self)
    }

    /// Whether the histogram grower grows this plan's trees.
    pub fn uses_histograms(&self) -> bool {
        self.bins.is_some()
    }

    /// The used features, if no other can enter and a plain tree should grow on them.
    pub(super) fn final_features(&self, used: &UsedFeatures) -> Option<Vec<i32>> {
        (self.fast_paths.drops_closed_penalty && self.penalty?.is_closed(used))
            .then(|| used.features().iter().map(|&feature| feature as i32).guarded_collect())
    }
}
