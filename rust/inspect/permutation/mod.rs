//! Out-of-bag permutation importance: how much each tree's error on its out-of-bag rows rises when
//! a group of features is permuted among those rows.
//!
//! Threads share out the trees. `permuter` has the algorithm for one tree.

mod oob_rows;
mod permuter;

use permuter::Permuter;

use super::fingerprint;
use crate::Result;
use crate::data::Matrix;
use crate::ensemble::Ensemble;
use crate::forest::Sampling;
use crate::objective::Target;
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};
use crate::runtime::parallel::Job;

/// The used columns are copied as floats up to `MAX_CELLS` cells if they are this few, and
/// otherwise up to `SMALL_CELLS`. Beyond that they are read in place.
const FEW_COLUMNS: usize = 64;
const SMALL_CELLS: usize = 1 << 20;
const MAX_CELLS: usize = 1 << 25;

const NOT_TRAINING_DATA: &str = "X is not the training data. Pass the same rows in the same order.";

/// How much permuting a group raised one tree's error. Rises of zero are left out.
pub struct Rise {
    pub tree: u32,
    pub group: u32,
    /// 0 for all rows, and `1 + class` for the rows of one class.
    pub subset: u32,
    pub value: f64,
}

pub struct Permutation<'a> {
    pub model: &'a Ensemble,
    pub sampling: &'a Sampling,
    pub matrix: &'a Matrix<'a>,
    pub target: &'a Target,
    /// (feature, group), sorted. A feature may be in several groups, or in none.
    pub members: &'a [[u32; 2]],
    pub seed: u64,
    /// The [`fingerprint()`] of the training data, if there is one.
    pub fingerprint: Option<u64>,
}

/// The groups of each slot, and the slots of each group.
struct Membership {
    groups: Vec<Vec<u32>>,
    slots: Vec<Vec<usize>>,
}

impl Permutation<'_> {
    /// In tree order. Fails unless the matrix is the training data.
    pub fn rises(&self, job: &Job) -> Result<Vec<Rise>> {
        let (model, matrix, n_rows) = (self.model, self.matrix, self.matrix.n_rows());
        model.check(matrix)?;
        self.sampling.check(n_rows)?;
        ensure!(
            self.target.n_rows() == n_rows && self.target.n_outputs() == model.n_outputs(),
            "y is not the training target"
        );
        ensure!(
            self.sampling.draws().is_some(),
            "a forest fitted with bootstrap=False has no out-of-bag rows"
        );
        ensure!(
            self.fingerprint.is_none() || self.fingerprint == fingerprint(model, matrix, job)?,
            "{NOT_TRAINING_DATA}"
        );
        let used = model.used_features();
        if used.is_empty() {
            Ok(Vec::new())
        } else if n_rows * used.len()
            <= if used.len() <= FEW_COLUMNS { MAX_CELLS } else { SMALL_CELLS }
        {
            let mut cells = memory::zeroed::<f64>(n_rows * used.len());
            matrix.read(0..n_rows, used, &mut cells, [1, n_rows]);
            let has_missing = cells.iter().fold(false, |any, cell| any | cell.is_nan());
            self.rises_with(job, has_missing, by_column(&cells, n_rows))
        } else {
            let value = |row: u32, slot: usize| matrix.get(row as usize, used[slot] as usize);
            self.rises_with(job, true, value)
        }
    }

    fn rises_with(
        &self,
        job: &Job,
        has_missing: bool,
        value: impl Fn(u32, usize) -> f64 + Copy + Sync,
    ) -> Result<Vec<Rise>> {
        let n_groups = self.members.iter().map(|pair| pair[1] as usize + 1).max().unwrap_or(0);
        let mut membership =
            Membership { groups: Vec::new(), slots: memory::filled(Vec::new(), n_groups) };
        for (slot, &feature) in self.model.used_features().iter().enumerate() {
            let later = &self.members[self.members.partition_point(|member| member[0] < feature)..];
            let groups = later.iter().take_while(|member| member[0] == feature).map(|pair| pair[1]);
            groups.clone().for_each(|group| membership.slots[group as usize].guarded_push(slot));
            membership.groups.guarded_push(groups.guarded_collect());
        }
        let rises = job.map(0..self.model.trees().len(), |permuter: &mut Permuter, index| {
            let rises = if has_missing || !self.model.trees()[index].level_ranks.is_empty() {
                permuter.measure::<false>(self, &membership, index, job.level(), value)
            } else {
                permuter.measure::<true>(self, &membership, index, job.level(), value)
            };
            job.advance(1);
            rises
        })?;
        Ok(rises.into_iter().flatten().guarded_collect())
    }
}

/// Reads a cell by row and slot. A permutation reads scattered rows of one column, which stays in
/// the cache if it is contiguous.
fn by_column(cells: &[f64], n_rows: usize) -> impl Fn(u32, usize) -> f64 + Copy + Sync {
    move |row, slot| cells[slot * n_rows + row as usize]
}
