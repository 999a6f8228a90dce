//! The stored form of an ensemble: a head, then each tree as one list for each field of its nodes.
//!
//! What follows from other fields, such as a split's number of rows, is not stored.

use serde::{Deserialize, Serialize};

use super::list::list;
use super::reals::Reals;
use super::{Stored, next, read, read_head, read_trees, require, write};
use crate::Result;
use crate::data::MAX_COLUMNS;
use crate::ensemble::Ensemble;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};
use crate::runtime::pages;
use crate::tree::{Entry, Node, Rule, Stats, Tree};

const SPLIT: u32 = 1;
const MISSING_RIGHT: u32 = 2;
const CATEGORICAL: u32 = 4;
/// A risk is a square, so its exponent can be twice a float's. This leaves a margin.
const MAX_RISK_EXPONENT: u32 = 4096;
/// A leaf keeps its number of entries in the bits below a node's flags.
const MAX_STORED_OUTPUTS: usize = 1 << 29;

#[derive(Serialize, Deserialize)]
struct WireHead {
    n_features: usize,
    averaged: bool,
    #[serde(deserialize_with = "list")]
    base: Vec<f64>,
}

/// Each list follows the order of the nodes, and skips those that it does not apply to.
#[derive(Serialize, Deserialize)]
struct WireTree {
    /// A split's feature times 8 plus its flags, or a leaf's number of entries times 2.
    #[serde(deserialize_with = "list")]
    tags: Vec<u32>,
    /// The pair of children that a split has, minus the pair of the split before it.
    #[serde(deserialize_with = "list")]
    child_steps: Vec<i32>,
    thresholds: Reals,
    /// `first` and `rank` of each categorical split.
    #[serde(deserialize_with = "list")]
    rank_rules: Vec<(u32, u32)>,
    #[serde(deserialize_with = "list")]
    level_ranks: Vec<u16>,
    /// Left out if the model has one output.
    #[serde(deserialize_with = "list")]
    outputs: Vec<u32>,
    values: Reals,
    leaf_weights: Reals,
    leaf_risks: Reals,
    split_risks: Reals,
    /// A split's weight XOR the sum of its children's, as bits: 0 but for rounding.
    #[serde(deserialize_with = "list")]
    weight_residues: Vec<u64>,
    /// A leaf's rows; those of a split are its children's.
    #[serde(deserialize_with = "list")]
    leaf_rows: Vec<u32>,
    risk_exponent: i32,
}

fn children_weight(stats: &[Stats], split: Node) -> u64 {
    (stats[split.left()].weight + stats[split.left() + 1].weight).to_bits()
}

/// The positions of each kind of node. A loop over both would mispredict half its branches.
fn leaves_and_splits(is_leaf: impl ExactSizeIterator<Item = bool>) -> (Vec<u32>, Vec<u32>) {
    let (n_nodes, mut n_leaves) = (is_leaf.len(), 0);
    let (mut leaves, mut splits) = (memory::zeroed(n_nodes), memory::zeroed(n_nodes));
    for (at, is_leaf) in is_leaf.enumerate() {
        (leaves[n_leaves], splits[at - n_leaves]) = (at as u32, at as u32);
        n_leaves += usize::from(is_leaf);
    }
    leaves.truncate(n_leaves);
    splits.truncate(n_nodes - n_leaves);
    (leaves, splits)
}

impl WireTree {
    fn new(tree: &Tree, n_outputs: usize) -> Self {
        let (leaves, splits) = leaves_and_splits(tree.nodes.iter().map(|node| node.is_leaf()));
        let of_stats = |nodes: &[u32], read: fn(&Stats) -> f64| {
            Reals::new(nodes.iter().map(|&at| read(&tree.stats[at as usize])).guarded_collect())
        };
        let mut tags = memory::zeroed(tree.nodes.len());
        let (mut outputs, mut values) = (Vec::new(), memory::with_capacity(leaves.len()));
        for &at in &leaves {
            let before = values.len();
            tree.for_each_entry(tree.nodes[at as usize], |entry| {
                values.guarded_push(entry.value);
                outputs.guarded_extend((n_outputs > 1).then_some(entry.output));
            });
            tags[at as usize] = 2 * (values.len() - before) as u32;
        }
        let (mut thresholds, mut rank_rules) = (memory::with_capacity(splits.len()), Vec::new());
        for &at in &splits {
            let node = tree.nodes[at as usize];
            let mut tag = (8 * node.feature() as u32) | SPLIT;
            match node.rule() {
                Rule::Above(threshold) => thresholds.push(threshold),
                Rule::FromRank { first, rank } => {
                    rank_rules.guarded_push((first, rank));
                    tag |= CATEGORICAL;
                }
            }
            tags[at as usize] = tag | (MISSING_RIGHT * u32::from(node.missing_right()));
        }
        let mut last_pair = 0;
        let child_step = |&at: &u32| {
            let pair = (tree.nodes[at as usize].left() / 2) as i32;
            pair - std::mem::replace(&mut last_pair, pair)
        };
        let residue = |&at: &u32| {
            let (node, stats) = (tree.nodes[at as usize], tree.stats[at as usize]);
            stats.weight.to_bits() ^ children_weight(&tree.stats, node)
        };
        Self {
            tags,
            child_steps: splits.iter().map(child_step).guarded_collect(),
            thresholds: Reals::new(thresholds),
            rank_rules,
            level_ranks: memory::copied(&tree.level_ranks),
            outputs,
            values: Reals::new(values),
            leaf_weights: of_stats(&leaves, |stats| stats.weight),
            leaf_risks: of_stats(&leaves, |stats| stats.risk),
            split_risks: of_stats(&splits, |stats| stats.risk),
            weight_residues: splits.iter().map(residue).guarded_collect(),
            leaf_rows: leaves.iter().map(|&at| tree.stats[at as usize].rows).guarded_collect(),
            risk_exponent: tree.risk_exponent,
        }
    }

    /// The nodes form a tree because every pair of children has one parent, which comes before it.
    fn into_tree(self, n_features: usize, n_outputs: usize) -> Result<Tree> {
        let (n_nodes, n_splits) = (self.tags.len(), self.child_steps.len());
        require!(
            n_nodes == 2 * n_splits + 1 && n_nodes <= i32::MAX as usize,
            "a tree has the wrong number of nodes"
        );
        require!(self.risk_exponent.unsigned_abs() <= MAX_RISK_EXPONENT, "a scale is out of range");
        let mut tree = Tree {
            nodes: pages::filled(Node::default(), n_nodes),
            stats: pages::filled(Stats::default(), n_nodes),
            entries: Vec::new(),
            level_ranks: self.level_ranks,
            risk_exponent: self.risk_exponent,
        };
        let (mut steps, mut rank_rules) = (self.child_steps.iter(), self.rank_rules.iter());
        let (mut outputs, mut leaf_rows) = (self.outputs.into_iter(), self.leaf_rows.into_iter());
        let mut thresholds = self.thresholds.values()?.into_iter();
        let mut values = self.values.finite_values()?.into_iter();
        let mut leaf_weights = self.leaf_weights.finite_values()?.into_iter();
        let mut leaf_risks = self.leaf_risks.finite_values()?.into_iter();
        let mut split_risks = self.split_risks.finite_values()?.into_iter();
        let (mut has_parent, mut pair, mut entries) = (memory::zeroed(n_splits), 0_i64, Vec::new());
        let (leaves, splits) = leaves_and_splits(self.tags.iter().map(|tag| tag & SPLIT == 0));
        let tagged = |&at: &u32| (at as usize, self.tags[at as usize]);
        for (at, tag) in leaves.iter().map(tagged) {
            require!(tag as usize / 2 <= n_outputs, "a leaf has too many values");
            entries.clear();
            for _ in 0..tag / 2 {
                let output = if n_outputs > 1 { next(&mut outputs)? } else { 0 };
                require!((output as usize) < n_outputs, "a leaf has an unknown output");
                entries.push(Entry { output, value: next(&mut values)? });
            }
            tree.nodes[at] = tree.leaf(&entries);
            let (weight, risk) = (next(&mut leaf_weights)?, next(&mut leaf_risks)?);
            require!(weight >= 0.0, "a weight is negative");
            tree.stats[at] = Stats { weight, risk, rows: next(&mut leaf_rows)? };
        }
        for (at, tag) in splits.iter().map(tagged) {
            pair += i64::from(*next(&mut steps)?);
            require!((0..n_splits as i64).contains(&pair), "a split has no children");
            let (feature, left) = (tag as usize / 8, 2 * pair as usize + 1);
            let is_taken = std::mem::replace(&mut has_parent[pair as usize], true);
            require!(left > at && !is_taken, "the nodes do not form a tree");
            require!(feature < n_features, "a split has an unknown feature");
            let rule = if tag & CATEGORICAL == 0 {
                Rule::Above(next(&mut thresholds)?)
            } else {
                let &(first, rank) = next(&mut rank_rules)?;
                require!((first as usize) < tree.level_ranks.len(), "a split has unknown levels");
                Rule::FromRank { first, rank }
            };
            tree.nodes[at] = Node::split(feature, rule, tag & MISSING_RIGHT != 0, left);
            tree.stats[at].risk = next(&mut split_risks)?;
        }
        let mut residues = self.weight_residues.into_iter().rev();
        for (at, node) in splits.iter().rev().map(|&at| (at as usize, tree.nodes[at as usize])) {
            let weight = f64::from_bits(next(&mut residues)? ^ children_weight(&tree.stats, node));
            require!((0.0..=f64::MAX).contains(&weight), "a weight is out of range");
            let rows =
                tree.stats[node.left()].rows.saturating_add(tree.stats[node.left() + 1].rows);
            tree.stats[at] = Stats { weight, rows, ..tree.stats[at] };
        }
        let unread = [thresholds, values, leaf_weights, leaf_risks, split_risks].map(|x| x.len());
        let more = [steps.len(), rank_rules.len(), outputs.len(), leaf_rows.len(), residues.len()];
        require!(unread == [0; 5] && more == [0; 5], "a list is too long");
        tree.entries.shrink_to_fit();
        Ok(tree)
    }
}

impl Stored for Ensemble {
    fn to_parts(&self) -> Vec<Vec<u8>> {
        let (n_features, averaged) = (self.n_features(), self.is_averaged());
        let mut parts = vec![write(&WireHead { n_features, averaged, base: self.base().to_vec() })];
        parts.guarded_extend(
            self.trees().iter().map(|tree| write(&WireTree::new(tree, self.n_outputs()))),
        );
        parts
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (WireHead { n_features, averaged, base }, parts) = read_head(bytes)?;
        require!(n_features <= MAX_COLUMNS, "it has too many features");
        require!((1..=MAX_STORED_OUTPUTS).contains(&base.len()), "it has no outputs, or too many");
        require!(base.iter().all(|score| score.is_finite()), "a base score is not finite");
        require!(!(averaged && parts.is_empty()), "a forest has no trees");
        let trees =
            read_trees(parts, |part| read::<WireTree>(part)?.into_tree(n_features, base.len()))?;
        Ok(Self::new(trees, n_features, base, averaged))
    }
}
