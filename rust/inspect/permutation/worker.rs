//! The permutations of one tree.
//!
//! A tree's out-of-bag rows are first sorted into its nodes. Permuting a group can only move the
//! rows that pass a split on it, so only those draw a donor, and only those that the donor's value
//! sends the other way are walked again, from there.

use std::hint::select_unpredictable;

use super::{MAX_CELLS, Membership, NOT_TRAINING_DATA, Permutation, Rise, by_column};
use crate::Result;
use crate::ensemble::walk;
use crate::error::ensure;
use crate::forest::Sampling;
use crate::inspect::partition;
use crate::rng::{Purpose, Rng};
use crate::simd::{Level, dispatch, scratch};
use crate::tree::{Node, Tree};

/// Up to this many used columns, each tree copies its out-of-bag rows.
const VERY_NARROW: usize = 32;

/// A split that out-of-bag rows reach: those at `start..middle` go left, and `middle..end` right.
#[derive(Clone, Copy)]
struct Reached {
    node: Node,
    slot: u32,
    start: u32,
    middle: u32,
    end: u32,
}

/// An out-of-bag row.
#[derive(Clone, Copy)]
struct Case {
    /// Where to read the row, and its donor.
    cells: [u32; 2],
    /// One more than the last group for which the row drew a donor, and left its path.
    drawn: u32,
    moved: u32,
    /// The first output of y, or the class number.
    truth: f64,
    loss: f64,
}

#[derive(Default)]
pub struct Worker {
    /// The out-of-bag rows in the order of their leaves. The next two follow it.
    rows: Vec<u32>,
    leaves: Vec<u32>,
    cases: Vec<Case>,
    cells: Vec<f64>,
    donors: Vec<u32>,
    reached: Vec<Reached>,
    /// A group in the high half, and a place in `reached` in the low.
    splits_by_group: Vec<u64>,
    /// For each slot, whether it is being permuted.
    permuted: Vec<bool>,
    /// The cases that a donor sends another way, and by case the node where it does.
    moved: Vec<u32>,
    places: Vec<u32>,
    prediction: Vec<f64>,
}

impl Permutation<'_> {
    #[inline(always)]
    fn loss(&self, tree: &Tree, leaf: Node, row: u32, truth: f64, prediction: &mut [f64]) -> f64 {
        tree.for_each_entry(leaf, |entry| prediction[entry.output as usize] = entry.value);
        // A single output needs no look at y, which is seldom in the cache.
        if let [value] = prediction
            && !self.target.criterion().is_for_classes()
        {
            return (std::mem::take(value) - truth).powi(2);
        }
        let loss = self.target.loss(row as usize, prediction, 1.0);
        tree.for_each_entry(leaf, |entry| prediction[entry.output as usize] = 0.0);
        loss
    }

    /// Adds a row's weighted amount to the total of all rows, and to that of its class.
    #[inline(always)]
    fn tally(&self, totals: &mut [f64], row: u32, case: &Case, amount: f64) {
        let amount = amount * self.sampling.weight(row as usize);
        totals[0] += amount;
        if self.target.criterion().is_for_classes() {
            totals[1 + case.truth as usize] += amount;
        }
    }
}

impl Worker {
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
            ensure!(
                self.rows_fill_leaves::<PLAIN>(task, tree, level, value),
                "{NOT_TRAINING_DATA}"
            );
        }
        self.list_rows(task.sampling, &out_of_bag, 1);
        self.prediction.resize(model.n_outputs(), 0.0);
        self.permuted.resize(membership.groups.len(), false);
        self.sort_into_nodes::<PLAIN>(task, tree, value);
        let width = model.used_features().len();
        if width > VERY_NARROW || self.rows.len() * width > MAX_CELLS {
            return Ok(self.permute::<PLAIN>(task, membership, index, level, value));
        }
        // In the order of their leaves, rows that are walked together are read together.
        let (mut copy, n_rows) = (std::mem::take(&mut self.cells), self.rows.len());
        copy.clear();
        for slot in 0..width {
            copy.extend(self.rows.iter().map(|&row| value(row, slot)));
        }
        self.cases.iter_mut().enumerate().for_each(|(at, case)| case.cells[0] = at as u32);
        let rises = self.permute::<PLAIN>(task, membership, index, level, by_column(&copy, n_rows));
        self.cells = copy;
        Ok(rises)
    }

    /// Permutes each group that the cases meet.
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
        for (&row, case) in self.rows.iter().zip(&self.cases) {
            task.tally(&mut weights, row, case, 1.0);
        }

        let mut splits_by_group = std::mem::take(&mut self.splits_by_group);
        splits_by_group.clear();
        for (at, reached) in self.reached.iter().enumerate() {
            let groups = membership.groups[reached.slot as usize].iter();
            splits_by_group.extend(groups.map(|&group| u64::from(group) << 32 | at as u64));
        }
        // Stable, so parents stay before their children; and quick where groups are few.
        splits_by_group.sort_by_key(|split| (split >> 32) as u32);

        self.donors.clear();
        self.donors.extend(self.cases.iter().map(|case| case.cells[0]));
        let mut rng = Rng::new(task.seed, Purpose::Permutation, index as u64);
        let (mut rises, mut changes) = (Vec::new(), vec![0.0; weights.len()]);
        for splits in splits_by_group.chunk_by(|a, b| a >> 32 == b >> 32) {
            let group = (splits[0] >> 32) as u32;
            let n_moved = self.divert::<PLAIN>(tree, group, splits, &mut rng, value);
            let Self { rows, cases, prediction, moved, places, permuted, .. } = self;
            let slots = &membership.slots[&group];
            slots.iter().for_each(|&slot| permuted[slot] = true);
            let (cases, is_permuted, slot_of) = (&cases[..], &permuted[..], model.slots());
            let step = move |id: usize, at: usize| {
                let (node, [own, donor]) = (tree.nodes[at], cases[id].cells);
                let slot = slot_of[node.feature()] as usize;
                let cell = select_unpredictable(is_permuted[slot], donor, own);
                tree.next::<PLAIN>(node, value(cell, slot))
            };
            dispatch!(level, simd => walk(simd, &moved[..n_moved], places, step));
            for &id in &moved[..n_moved] {
                let (row, case) = (rows[id as usize], &cases[id as usize]);
                let leaf = tree.nodes[places[id as usize] as usize];
                let loss = task.loss(tree, leaf, row, case.truth, prediction);
                task.tally(&mut changes, row, case, loss - case.loss);
            }
            slots.iter().for_each(|&slot| permuted[slot] = false);
            for (subset, change) in changes.iter_mut().enumerate().filter(|(_, c)| **c != 0.0) {
                let value = std::mem::take(change) / weights[subset];
                rises.push(Rise { tree: index as u32, group, subset: subset as u32, value });
            }
        }
        self.splits_by_group = splits_by_group;
        rises
    }

    /// Sets `rows` to those of positive weight whose bit is `wanted`.
    fn list_rows(&mut self, sampling: &Sampling, bits: &[u64], wanted: u64) {
        let mut count = 0;
        self.rows.resize(sampling.n_rows(), 0);
        for row in 0..sampling.n_rows() {
            self.rows[count] = row as u32;
            let listed = bits[row / 64] >> (row % 64) & 1 == wanted;
            count += usize::from(listed & (sampling.weight(row) > 0.0));
        }
        self.rows.truncate(count);
    }

    /// Whether each leaf gets as many of `rows` as it held in training.
    fn rows_fill_leaves<const PLAIN: bool>(
        &mut self,
        task: &Permutation,
        tree: &Tree,
        level: Level,
        value: impl Fn(u32, usize) -> f64 + Copy,
    ) -> bool {
        let mut counts = vec![0; tree.nodes.len()];
        let leaves = scratch(&mut self.places, task.matrix.n_rows());
        leaves.fill(0);
        if !tree.nodes[0].is_leaf() {
            let step = |row: usize, at: usize| {
                let node = tree.nodes[at];
                tree.next::<PLAIN>(node, value(row as u32, task.model.slot(node.feature())))
            };
            dispatch!(level, simd => walk(simd, &self.rows, leaves, step));
        }
        self.rows.iter().for_each(|&row| counts[leaves[row as usize] as usize] += 1);
        let nodes = tree.nodes.iter().zip(&tree.stats).zip(counts);
        nodes.fold(true, |all, ((node, stats), rows)| {
            all & (!node.is_leaf() | ({ stats.rows } == rows))
        })
    }

    /// Orders `rows` by leaf and sets `cases`. In `reached`, parents precede their children.
    fn sort_into_nodes<const PLAIN: bool>(
        &mut self,
        task: &Permutation,
        tree: &Tree,
        value: impl Fn(u32, usize) -> f64,
    ) {
        self.reached.clear();
        self.leaves.clear();
        let mut stack = vec![(0, 0, self.rows.len())];
        while let Some((at, start, end)) = stack.pop() {
            let (node, rows) = (tree.nodes[at], &mut self.rows[start..end]);
            if node.is_leaf() {
                self.leaves.resize(end, at as u32);
                continue;
            }
            let slot = task.model.slot(node.feature());
            let goes_right = |row| tree.goes_right::<PLAIN>(node, value(row as u32, slot));
            let middle = start + partition(rows, goes_right);
            // The left child comes off the stack first, so leaves are met in the order of `rows`.
            for (child, start, end) in
                [(node.left() + 1, middle, end), (node.left(), start, middle)]
            {
                if start < end {
                    stack.push((child, start, end));
                }
            }
            let (start, middle, end) = (start as u32, middle as u32, end as u32);
            self.reached.push(Reached { node, slot: slot as u32, start, middle, end });
        }
        self.cases.clear();
        self.cases.extend(self.rows.iter().zip(&self.leaves).map(|(&row, &leaf)| {
            let (leaf, truth) = (tree.nodes[leaf as usize], task.target.value(row as usize, 0));
            let loss = task.loss(tree, leaf, row, truth, &mut self.prediction);
            Case { cells: [row; 2], drawn: 0, moved: 0, truth, loss }
        }));
    }

    /// Lists in `moved` the rows that their donor sends another way, and returns their number.
    ///
    /// Donors come from a shuffle that stops once every row that needs one has one, which is the
    /// same in law as permuting all rows.
    #[inline(never)]
    fn divert<const PLAIN: bool>(
        &mut self,
        tree: &Tree,
        group: u32,
        splits: &[u64],
        rng: &mut Rng,
        value: impl Fn(u32, usize) -> f64,
    ) -> usize {
        let (stamp, mut donors) = (group + 1, &mut self.donors[..]);
        let (moved, mut n_moved) = (scratch(&mut self.moved, self.rows.len() + 1), 0);
        let places = scratch(&mut self.places, self.rows.len());
        for &split in splits {
            let Reached { node, slot, start, middle, end } = self.reached[split as u32 as usize];
            let cases = &mut self.cases[start as usize..end as usize];
            if cases.first().is_some_and(|case| case.drawn != stamp) {
                for case in cases.iter_mut() {
                    donors.swap(0, rng.below(donors.len()));
                    (case.cells[1], case.drawn) = (donors[0], stamp);
                    donors = &mut donors[1..];
                }
            }
            for ((id, case), place) in (start..).zip(cases).zip(&mut places[start as usize..]) {
                let right = tree.goes_right::<PLAIN>(node, value(case.cells[1], slot as usize));
                let leaves = (right != (id >= middle)) & (case.moved != stamp);
                *place =
                    select_unpredictable(leaves, node.left() as u32 + u32::from(right), *place);
                moved[n_moved] = id;
                n_moved += usize::from(leaves);
                case.moved = select_unpredictable(leaves, stamp, case.moved);
            }
        }
        n_moved
    }
}
