//! Permutation importance in one tree.
//!
//! Under a permutation, each row takes the group's values from another row, its *donor*. Only rows
//! that pass a split on the group can change leaf, so the others are never touched.
//!
//! ```text
//! sort the out-of-bag rows into the nodes, and note each row's loss
//! for each group:
//!     for each split on the group, parents first:
//!         each of its rows draws a donor, unless it has one
//!         a row is diverted at the first split where the donor's value goes the other way
//!     walk the diverted rows on to their new leaves, by interleaved traversal
//!     the rise in error is the weighted mean change of the loss
//! ```

use std::hint::select_unpredictable;

use super::oob_rows::{OobRow, ReachedSplit};
use super::{MAX_CELLS, Membership, NOT_TRAINING_DATA, Permutation, Rise, by_column};
use crate::Result;
use crate::ensemble::walk;
use crate::runtime::error::ensure;
use crate::runtime::memory::{GuardedVec, Room};
use crate::runtime::rng::{Purpose, Rng};
use crate::runtime::simd::{Level, dispatch, scratch};
use crate::tree::{Node, Tree};

/// Up to this many used columns, each tree copies its out-of-bag rows.
const MAX_COPIED_COLUMNS: usize = 32;
/// The rows of several groups are walked together, until there are this many.
const BATCH: usize = 1024;

/// An out-of-bag row that its donor for a group sends off its path.
#[derive(Clone, Copy, Default)]
struct DivertedRow {
    oob_row: u32,
    cells: [u32; 2],
    /// One more than the group.
    stamp: u32,
}

/// One thread's scratch space.
#[derive(Default)]
pub struct Permuter {
    /// The out-of-bag rows in the order of their leaves. `oob_rows` has the same order.
    pub(super) rows: Vec<u32>,
    pub(super) oob_rows: Vec<OobRow>,
    /// Each node's number of rows, and its first.
    pub(super) counts: Vec<u32>,
    pub(super) starts: Vec<u32>,
    cells: Vec<f64>,
    donors: Vec<u32>,
    pub(super) reached: Vec<ReachedSplit>,
    /// A group in the high half, and a place in `reached` in the low.
    splits_by_group: Vec<u64>,
    /// For each slot, the stamp of the group in this batch that permutes it.
    permuted_by: Vec<u32>,
    diverted: Vec<DivertedRow>,
    /// The node at which each walk starts, and afterwards its leaf.
    pub(super) places: Vec<u32>,
    /// The numbers from zero, as the ids of the walks.
    ids: Vec<u32>,
    pub(super) sorted: Vec<u32>,
    pub(super) prediction: Vec<f64>,
}

impl Permutation<'_> {
    #[inline(always)]
    pub(super) fn loss(
        &self,
        tree: &Tree,
        leaf: Node,
        row: u32,
        y: f64,
        prediction: &mut [f64],
    ) -> f64 {
        tree.for_each_entry(leaf, |entry| prediction[entry.output as usize] = entry.value);
        // A single output uses the row's copy of y, since the target is seldom in the cache.
        if let [value] = prediction
            && self.target.capabilities().squared_loss
        {
            return (std::mem::take(value) - y).powi(2);
        }
        let loss = self.target.loss(row as usize, prediction, 1.0);
        tree.for_each_entry(leaf, |entry| prediction[entry.output as usize] = 0.0);
        loss
    }

    /// Adds a row's weighted amount to the total of all rows, and to that of its class.
    #[inline(always)]
    fn accumulate(&self, totals: &mut [f64], row: u32, oob_row: &OobRow, amount: f64) {
        let amount = amount * self.sampling.weight(row as usize);
        totals[0] += amount;
        if self.target.has_classes() {
            totals[1 + oob_row.y as usize] += amount;
        }
    }
}

impl Permuter {
    /// The rises in error of the tree at `index`. `value` reads a cell by row and slot.
    pub(super) fn measure<const PLAIN: bool>(
        &mut self,
        task: &Permutation,
        membership: &Membership,
        index: usize,
        level: Level,
        value: impl Fn(u32, usize) -> f64 + Copy,
    ) -> Result<Vec<Rise>> {
        let (model, tree) = (task.model, &*task.model.trees()[index]);
        let out_of_bag = task.sampling.out_of_bag(index);
        if task.fingerprint.is_none() {
            self.list_rows(task.sampling, &out_of_bag, 0);
            self.find_leaves::<PLAIN>(task, tree, level, value);
            ensure!(self.leaves_are_as_trained(tree), "{NOT_TRAINING_DATA}");
        }
        self.list_rows(task.sampling, &out_of_bag, 1);
        self.prediction.resize(model.n_outputs(), 0.0);
        self.permuted_by.guarded_resize(membership.groups.len(), 0);
        self.find_leaves::<PLAIN>(task, tree, level, value);
        self.sort_into_nodes(task, tree);
        let width = model.used_features().len();
        if width > MAX_COPIED_COLUMNS || self.rows.len() * width > MAX_CELLS {
            return Ok(self.permute::<PLAIN>(task, membership, index, level, value));
        }
        // In the order of their leaves, rows that are walked together are read together.
        let (mut copy, n_rows) = (std::mem::take(&mut self.cells), self.rows.len());
        copy.clear();
        for slot in 0..width {
            copy.guarded_extend(self.rows.iter().map(|&row| value(row, slot)));
        }
        self.oob_rows.iter_mut().enumerate().for_each(|(at, oob_row)| oob_row.cells[0] = at as u32);
        let rises = self.permute::<PLAIN>(task, membership, index, level, by_column(&copy, n_rows));
        self.cells = copy;
        Ok(rises)
    }

    /// Permutes each group that has a split which out-of-bag rows reach.
    fn permute<const PLAIN: bool>(
        &mut self,
        task: &Permutation,
        membership: &Membership,
        index: usize,
        level: Level,
        value: impl Fn(u32, usize) -> f64 + Copy,
    ) -> Vec<Rise> {
        let (model, tree) = (task.model, &*task.model.trees()[index]);
        let mut weights = vec![0.0; 1 + model.n_outputs()];
        for (&row, oob_row) in self.rows.iter().zip(&self.oob_rows) {
            task.accumulate(&mut weights, row, oob_row, 1.0);
        }

        let mut splits_by_group = std::mem::take(&mut self.splits_by_group);
        splits_by_group.clear();
        for (at, reached) in self.reached.iter().enumerate() {
            let groups = membership.groups[reached.slot as usize].iter();
            splits_by_group.guarded_extend(groups.map(|&group| u64::from(group) << 32 | at as u64));
        }
        // Within a group, parents stay before their children.
        splits_by_group.sort_unstable();

        self.donors.clear();
        self.donors.guarded_extend(self.oob_rows.iter().map(|oob_row| oob_row.cells[0]));
        let mut rng = Rng::new(task.seed, Purpose::Permutation, index as u64);
        let (mut rises, mut changes) = (Vec::new(), vec![0.0; weights.len()]);
        let group_of = |splits: &[u64]| (splits[0] >> 32) as u32;
        let mut groups = splits_by_group.chunk_by(|a, b| a >> 32 == b >> 32).peekable();
        let mut marked: Vec<usize> = Vec::new();
        while groups.peek().is_some() {
            let mut n_diverted = 0;
            while let Some(splits) = groups.peek().filter(|_| n_diverted < BATCH) {
                let (group, slots) =
                    (group_of(splits), &membership.slots[group_of(splits) as usize]);
                // Groups that overlap cannot share a batch.
                if slots.iter().any(|&slot| self.permuted_by[slot] != 0) {
                    break;
                }
                slots.iter().for_each(|&slot| self.permuted_by[slot] = group + 1);
                marked.room_for(slots.len()).extend(slots);
                n_diverted = self.divert::<PLAIN>(tree, group, splits, n_diverted, &mut rng, value);
                groups.next();
            }
            let Self { rows, oob_rows, prediction, diverted, places, ids, permuted_by, .. } = self;
            let (diverted, stamps, slots) =
                (&diverted[..n_diverted], &permuted_by[..], model.slots());
            let step = move |id: usize, at: usize| {
                let (node, DivertedRow { cells: [own, donor], stamp, .. }) =
                    (tree.nodes[at], diverted[id]);
                let slot = slots[node.feature()] as usize;
                let cell = select_unpredictable(stamps[slot] == stamp, donor, own);
                tree.next::<PLAIN>(node, value(cell, slot))
            };
            ids.guarded_extend(ids.len() as u32..n_diverted as u32);
            dispatch!(level, simd => walk(simd, &ids[..n_diverted], places, step));
            marked.drain(..).for_each(|slot| permuted_by[slot] = 0);

            let mut leaves = places.iter();
            for of_group in diverted.chunk_by(|a, b| a.stamp == b.stamp) {
                for (diverted, &leaf) in of_group.iter().zip(&mut leaves) {
                    let (row, oob_row) =
                        (rows[diverted.oob_row as usize], &oob_rows[diverted.oob_row as usize]);
                    let leaf = tree.nodes[leaf as usize];
                    let loss = task.loss(tree, leaf, row, oob_row.y, prediction);
                    task.accumulate(&mut changes, row, oob_row, loss - oob_row.loss);
                }
                let (tree, group) = (index as u32, of_group[0].stamp - 1);
                for (subset, change) in changes.iter_mut().enumerate().filter(|(_, c)| **c != 0.0) {
                    let value = std::mem::take(change) / weights[subset];
                    rises.guarded_push(Rise { tree, group, subset: subset as u32, value });
                }
            }
        }
        self.splits_by_group = splits_by_group;
        rises
    }

    /// Appends to the first `n_diverted` of `diverted` the rows that their donor sends off their
    /// path, and returns the new number.
    ///
    /// Donors come from a Fisher-Yates shuffle that stops once every row that needs one has one.
    /// That has the same distribution as permuting all rows.
    #[inline(never)]
    fn divert<const PLAIN: bool>(
        &mut self,
        tree: &Tree,
        group: u32,
        splits: &[u64],
        mut n_diverted: usize,
        rng: &mut Rng,
        value: impl Fn(u32, usize) -> f64,
    ) -> usize {
        let (stamp, mut donors) = (group + 1, &mut self.donors[..]);
        let room = n_diverted + self.rows.len() + 1;
        let (diverted, places) =
            (scratch(&mut self.diverted, room), scratch(&mut self.places, room));
        for &split in splits {
            let ReachedSplit { node, slot, start, middle, end } =
                self.reached[split as u32 as usize];
            let oob_rows = &mut self.oob_rows[start as usize..end as usize];
            if oob_rows.first().is_some_and(|oob_row| oob_row.drawn != stamp) {
                for oob_row in oob_rows.iter_mut() {
                    donors.swap(0, rng.below(donors.len()));
                    (oob_row.cells[1], oob_row.drawn) = (donors[0], stamp);
                    donors = &mut donors[1..];
                }
            }
            for (id, oob_row) in (start..).zip(oob_rows) {
                let right = tree.goes_right::<PLAIN>(node, value(oob_row.cells[1], slot as usize));
                let is_diverted = (right != (id >= middle)) & (oob_row.diverted != stamp);
                diverted[n_diverted] = DivertedRow { oob_row: id, cells: oob_row.cells, stamp };
                places[n_diverted] = node.left() as u32 + u32::from(right);
                n_diverted += usize::from(is_diverted);
                oob_row.diverted = select_unpredictable(is_diverted, stamp, oob_row.diverted);
            }
        }
        n_diverted
    }
}
