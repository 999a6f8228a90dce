//! Nodes that are not yet a leaf or a split, and the queue that takes the best of them first.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};

use super::rules::NodeShape;
use crate::runtime::memory::Room;
use crate::split::Split;

#[derive(Clone, Copy)]
pub struct OpenNode {
    pub id: u32,
    /// Its range in the tree's list of rows.
    pub start: u32,
    pub len: u32,
    /// The root has depth 1.
    pub depth: u32,
    /// Draws its candidates, and gives its children their seeds.
    pub seed: u64,
    /// The range that monotonic constraints leave for its values.
    pub bounds: [f64; 2],
}

impl OpenNode {
    pub fn root(len: usize, seed: u64) -> Self {
        let bounds = [f64::NEG_INFINITY, f64::INFINITY];
        Self { id: 0, start: 0, len: len as u32, depth: 1, seed, bounds }
    }

    /// Its part of the tree's list of rows.
    #[inline(always)]
    pub fn rows<'a>(&self, all: &'a [i32]) -> &'a [i32] {
        &all[self.start as usize..][..self.len as usize]
    }
}

impl NodeShape for OpenNode {
    type Answer = bool;

    #[inline(always)]
    fn rows_at_least(&self, rows: usize) -> bool {
        self.len as usize >= rows
    }

    #[inline(always)]
    fn depth_at_most(&self, depth: usize) -> bool {
        self.depth as usize <= depth
    }
}

/// A node with its best split, or with none if it will be a leaf.
#[derive(Clone, Copy)]
pub struct SearchedNode {
    pub node: OpenNode,
    pub split: Option<Split>,
}

impl Ord for SearchedNode {
    /// Leaves come first, then the larger score, then the older node.
    fn cmp(&self, other: &Self) -> Ordering {
        let score = |searched: &Self| searched.split.map_or(f64::INFINITY, |split| split.score);
        score(self).total_cmp(&score(other)).then(other.node.id.cmp(&self.node.id))
    }
}

impl PartialOrd for SearchedNode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for SearchedNode {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for SearchedNode {}

/// The open nodes of a best-first tree.
#[derive(Default)]
pub struct BestFirstQueue {
    pub unsearched: VecDeque<OpenNode>,
    pub searched: BinaryHeap<SearchedNode>,
}

impl BestFirstQueue {
    pub fn start(&mut self, root: OpenNode) {
        self.searched.clear();
        self.unsearched.clear();
        self.unsearched.push_back(root);
    }

    /// Once a feature has entered the used set, every node must be searched again.
    pub fn forget_searches(&mut self) {
        self.unsearched.room_for(self.searched.len());
        self.searched.drain().for_each(|searched| self.unsearched.push_front(searched.node));
    }

    /// Takes any node, for a tree that has all its leaves.
    #[inline(always)]
    pub fn pop_remaining(&mut self) -> Option<OpenNode> {
        self.searched.pop().map(|searched| searched.node).or_else(|| self.unsearched.pop_front())
    }
}
