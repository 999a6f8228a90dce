//! Best-first growth, for a tree with a limit on its leaves: the split with the highest score among
//! all open nodes is made next.

use std::iter::once;

use fearless_simd_macros::simd;

use super::speculative;
use crate::Result;
use crate::grow::frontier::{BestFirstQueue, OpenNode, SearchedNode};
use crate::grow::growing_tree::GrowingTree;
use crate::runtime::memory::Room;
use crate::runtime::simd::*;

#[derive(Default)]
pub struct BestFirst {
    queue: BestFirstQueue,
}

impl BestFirst {
    #[simd]
    pub fn grow<S: Simd>(&mut self, simd: S, tree: &mut GrowingTree, root: OpenNode) -> Result<()> {
        let (queue, job) = (&mut self.queue, tree.context.plan.job);
        let mut node_orders = tree.context.node_orders();
        queue.start(root);
        while !tree.has_all_leaves() {
            job.check()?;
            if !queue.unsearched.is_empty() {
                let threads = speculative::useful_threads(tree, queue.unsearched.iter());
                let found =
                    speculative::search(simd, tree, queue.unsearched.iter(), threads, false)?;
                queue.unsearched.clear();
                found.into_iter().for_each(|searched| queue.searched.room_for(1).push(searched));
            }
            let Some(SearchedNode { node, split }) = queue.searched.pop() else { break };
            tree.load(simd, &node);
            let Some(split) = split else {
                tree.make_leaf(&node);
                continue;
            };
            let (rows, feature) = (node.rows(&tree.buffers.rows), once(split.feature));
            let orders = node_orders.as_mut().map(|own| own.by_rows(rows, node.seed, feature));
            let context = tree.context;
            let context = context.with_orders(orders);
            let children = tree.in_context(&context).divide(simd, &node, &split, false);
            queue.unsearched.room_for(2).extend(children);
            if tree.admit(&split) {
                queue.forget_searches();
            }
        }
        while let Some(node) = queue.pop_remaining() {
            tree.load(simd, &node);
            tree.make_leaf(&node);
        }
        // A cancelled search ends early, and its result must not be kept.
        job.check()
    }
}
