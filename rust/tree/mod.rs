//! A fitted tree: flat nodes, and the one rule that sends a value left or right.

mod prune;

use crate::runtime::memory::{self, Room};
use crate::runtime::simd::*;

/// A split or a leaf, in sixteen bytes. Children are adjacent, and come after their parent.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct Node {
    /// A threshold or a leaf's value as float bits, or two `u32`s if `INDIRECT` is set.
    payload: u64,
    /// Two flags in the top bits. The rest is a split's feature, or a leaf's output or, if
    /// `INDIRECT` is set, its number of entries.
    tag: u32,
    /// The left child. It is 0 in a leaf, since the root is nobody's child.
    left: u32,
}

const MISSING_RIGHT: u32 = 1 << 31;
/// A split on a category, or a leaf with its values in `Tree::entries`.
const INDIRECT: u32 = 1 << 30;

/// Which present values go right.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Rule {
    /// Those above the threshold, which may be infinite to set missing values apart.
    Above(f64),
    /// The categories with `tree.level_ranks[first + code] >= rank`.
    FromRank { first: u32, rank: u32 },
}

/// What a leaf adds to one output. Outputs without an entry get nothing.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Entry {
    pub output: u32,
    pub value: f64,
}

impl Node {
    #[inline(always)]
    pub fn split(feature: usize, rule: Rule, missing_right: bool, left: usize) -> Self {
        let (payload, flag) = match rule {
            Rule::Above(threshold) => (threshold.to_bits(), 0),
            Rule::FromRank { first, rank } => (u64::from(first) << 32 | u64::from(rank), INDIRECT),
        };
        let missing = if missing_right { MISSING_RIGHT } else { 0 };
        Self { payload, tag: feature as u32 | flag | missing, left: left as u32 }
    }

    #[inline(always)]
    pub fn is_leaf(self) -> bool {
        self.left == 0
    }

    /// The right child is the next node.
    #[inline(always)]
    pub fn left(self) -> usize {
        self.left as usize
    }

    #[inline(always)]
    pub fn feature(self) -> usize {
        (self.tag & !(MISSING_RIGHT | INDIRECT)) as usize
    }

    #[inline(always)]
    pub fn missing_right(self) -> bool {
        self.tag & MISSING_RIGHT != 0
    }

    /// [`Tree::goes_right`] for a vector of values at a numeric split.
    #[inline(always)]
    pub fn go_right<S: Simd, const PLAIN: bool>(self, values: f64x8<S>) -> mask64x8<S> {
        let above = values.simd_gt(f64::from_bits(self.payload));
        if PLAIN || !self.missing_right() { above } else { above | values.is_nan() }
    }

    #[inline(always)]
    pub fn rule(self) -> Rule {
        if self.tag & INDIRECT == 0 {
            Rule::Above(f64::from_bits(self.payload))
        } else {
            Rule::FromRank { first: (self.payload >> 32) as u32, rank: self.payload as u32 }
        }
    }
}

/// A summary of the training rows in a node.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
#[repr(C, packed(4))]
pub struct Stats {
    /// Draws times sample weights.
    pub weight: f64,
    /// Weight times impurity, in units of `2^risk_exponent`.
    pub risk: f64,
    /// Distinct rows.
    pub rows: u32,
}

/// Node 0 is the root, and `stats` has an item for each node.
#[derive(Clone, Default, PartialEq, Debug)]
pub struct Tree {
    pub nodes: Vec<Node>,
    pub stats: Vec<Stats>,
    /// The values of the leaves that have more than one.
    pub entries: Vec<Entry>,
    /// For each categorical feature in use, the rank of each of its codes in this tree's order.
    pub level_ranks: Vec<u16>,
    /// Keeps squared errors finite for targets near the ends of the float range.
    pub risk_exponent: i32,
}

impl Tree {
    /// The one left-or-right rule. NaN is missing, and so is a negative category code. `PLAIN`
    /// promises a numeric split and a present value, so that the tests for the other cases are left
    /// out.
    #[inline(always)]
    pub fn goes_right<const PLAIN: bool>(&self, node: Node, value: f64) -> bool {
        if PLAIN {
            return value > f64::from_bits(node.payload);
        }
        match node.rule() {
            Rule::Above(threshold) => (value > threshold) | (value.is_nan() & node.missing_right()),
            Rule::FromRank { first, rank } if value >= 0.0 => {
                let own = self.level_ranks.get(first as usize + value as u32 as usize);
                own.is_some_and(|&own| u32::from(own) >= rank)
            }
            Rule::FromRank { .. } => node.missing_right(),
        }
    }

    /// The child that a value goes to; 0 or 1 in a leaf.
    #[inline(always)]
    pub fn next<const PLAIN: bool>(&self, node: Node, value: f64) -> usize {
        node.left() + usize::from(self.goes_right::<PLAIN>(node, value))
    }

    /// A leaf for this tree, to be placed among its nodes.
    #[inline(always)]
    pub fn leaf(&mut self, entries: &[Entry]) -> Node {
        if let [entry] = entries {
            return Node { payload: entry.value.to_bits(), tag: entry.output, left: 0 };
        }
        let first = self.entries.len() as u64;
        self.entries.room_for(entries.len()).extend_from_slice(entries);
        Node { payload: first, tag: entries.len() as u32 | INDIRECT, left: 0 }
    }

    #[inline(always)]
    pub fn for_each_entry(&self, leaf: Node, mut visit: impl FnMut(Entry)) {
        if leaf.tag & INDIRECT == 0 {
            visit(Entry { output: leaf.tag, value: f64::from_bits(leaf.payload) });
        } else {
            self.entries[leaf.payload as usize..][..leaf.feature()].iter().copied().for_each(visit);
        }
    }

    /// Adds a leaf's values to the sum of each output.
    #[inline(always)]
    pub fn add_leaf(&self, leaf: usize, sums: &mut [f64]) {
        self.for_each_entry(self.nodes[leaf], |entry| sums[entry.output as usize] += entry.value);
    }

    /// Reads the nodes into the cache in order, if this many walks would miss on most of them.
    pub fn warm_up(&self, n_walks: usize) {
        if 8 * n_walks >= self.nodes.len() {
            std::hint::black_box(self.nodes.iter().step_by(4).fold(0, |all, node| all ^ node.left));
        }
    }

    /// Each split with its position.
    pub fn splits(&self) -> impl DoubleEndedIterator<Item = (usize, Node)> {
        self.nodes.iter().copied().enumerate().filter(|(_, node)| !node.is_leaf())
    }

    /// The unpenalized fall in risk at a split, in units of `2^risk_exponent`.
    pub fn gain(&self, at: usize) -> f64 {
        let left = self.nodes[at].left();
        (self.stats[at].risk - self.stats[left].risk - self.stats[left + 1].risk).max(0.0)
    }

    /// Row-major values of all nodes. A split has the weighted mean of its children.
    pub fn node_values(&self, n_outputs: usize) -> Vec<f64> {
        let mut values = memory::zeroed::<f64>(self.nodes.len() * n_outputs);
        for (at, &node) in self.nodes.iter().enumerate().rev() {
            if node.is_leaf() {
                self.for_each_entry(node, |entry| {
                    values[at * n_outputs + entry.output as usize] = entry.value;
                });
                continue;
            }
            let (left, right) = (node.left(), node.left() + 1);
            let share =
                self.stats[right].weight / (self.stats[left].weight + self.stats[right].weight);
            for output in 0..n_outputs {
                let [from, to] = [left, right].map(|child| values[child * n_outputs + output]);
                values[at * n_outputs + output] = from + share * (to - from);
            }
        }
        values
    }

    pub fn n_bytes(&self) -> usize {
        size_of_val(&self.nodes[..])
            + size_of_val(&self.stats[..])
            + size_of_val(&self.entries[..])
            + size_of_val(&self.level_ranks[..])
    }
}
