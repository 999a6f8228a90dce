//! Growth level by level, which defines the order in which a regularized tree brings in features.

use std::collections::VecDeque;

use fearless_simd_macros::simd;

use super::speculative;
use crate::Result;
use crate::grow::frontier::{OpenNode, SearchedNode};
use crate::grow::growing_tree::GrowingTree;
use crate::runtime::memory::Room;
use crate::runtime::simd::*;

/// Bounds the cost of estimating the work in the upcoming nodes, which is paid again whenever a
/// feature enters.
const MAX_SPECULATIVE_NODES: usize = 512;

/// The open nodes in order: first those that were searched before their turn, then the others.
#[derive(Default)]
pub struct ByLevel {
    searched: VecDeque<SearchedNode>,
    unsearched: VecDeque<OpenNode>,
}

impl ByLevel {
    #[simd]
    pub fn grow<S: Simd>(&mut self, simd: S, tree: &mut GrowingTree, root: OpenNode) -> Result<()> {
        self.searched.clear();
        self.unsearched.clear();
        self.unsearched.push_back(root);
        loop {
            tree.context.plan.job.check()?;
            if self.searched.is_empty() && tree.buffers.searchers.len() > 1 {
                self.speculate(simd, tree)?;
            }
            let earlier = self.searched.pop_front();
            let node = earlier.map(|searched| searched.node);
            let Some(node) = node.or_else(|| self.unsearched.pop_front()) else { return Ok(()) };
            tree.load(simd, &node);
            let split = match earlier {
                Some(searched) => searched.split,
                None => tree.search(simd, &node),
            };
            let Some(split) = split else {
                tree.make_leaf(&node);
                continue;
            };
            let [left, right] = tree.divide(simd, &node, &split, earlier.is_none());
            self.unsearched.room_for(2).push_back(left);
            self.unsearched.push_back(right);
            if tree.admit(&split) {
                self.unsearched.room_for(self.searched.len());
                let stale = self.searched.drain(..).rev();
                stale.for_each(|searched| self.unsearched.push_front(searched.node));
            }
        }
    }

    /// Has the threads search the next nodes, up to one that is large enough to share by itself.
    #[inline(never)]
    fn speculate<S: Simd>(&mut self, simd: S, tree: &mut GrowingTree) -> Result<()> {
        let context = tree.context;
        let upcoming = self.unsearched.iter().take(MAX_SPECULATIVE_NODES);
        let upcoming = upcoming.take_while(|node| !context.is_feature_parallel(node));
        let threads = speculative::useful_threads(tree, upcoming.clone());
        if threads > 1 {
            let searched = speculative::search(simd, tree, upcoming, threads, true)?;
            self.unsearched.drain(..searched.len());
            self.searched.extend(searched);
        }
        Ok(())
    }
}
