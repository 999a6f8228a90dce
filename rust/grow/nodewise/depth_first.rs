//! Depth-first growth, which keeps a subtree's rows in the cache. It serves whenever the order of
//! the nodes cannot change the tree.
//!
//! Since the order is free, two kinds of node are deferred until they can be handled together:
//! small ones for a batch, and medium-sized ones of a tall table for a compact copy of their rows.

use fearless_simd_macros::simd;

use super::RowCopy;
use crate::Error;
use crate::grow::batched::BatchedGrower;
use crate::grow::frontier::OpenNode;
use crate::grow::growing_tree::{Buffers, GrowingTree};
use crate::runtime::memory::GuardedVec;
use crate::runtime::simd::*;

/// Why a tree was left unfinished.
pub enum Interruption {
    Failed(Error),
    /// A feature would enter the used set, so the order of the nodes matters after all.
    FeatureEnters,
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

#[derive(Default)]
pub struct DepthFirst {
    stack: Vec<OpenNode>,
    batched: BatchedGrower,
    max_batched_rows: usize,
    row_copy: RowCopy,
    /// Grows the subtrees on the copy.
    inner: Option<Box<(DepthFirst, Buffers)>>,
}

impl DepthFirst {
    #[simd]
    pub fn grow<S: Simd>(
        &mut self,
        simd: S,
        tree: &mut GrowingTree,
        root: OpenNode,
    ) -> Result<(), Interruption> {
        self.start(tree, &root);
        // A left child is next anyway, and skips the stack.
        let mut next = Some(root);
        loop {
            tree.context.plan.job.check()?;
            let node = match next.take().or_else(|| self.stack.pop()) {
                Some(node) if self.defer(simd, tree, node)? => continue,
                Some(node) => node,
                None => match self.grow_deferred(simd, tree)? {
                    Some(node) => node,
                    None => return Ok(()),
                },
            };
            tree.load(simd, &node);
            match tree.search(simd, &node) {
                None => tree.make_leaf(&node),
                Some(split) if tree.is_new(&split) => return Err(Interruption::FeatureEnters),
                Some(split) => {
                    let [left, right] = tree.divide(simd, &node, &split, true);
                    self.stack.guarded_push(right);
                    next = Some(left);
                }
            }
        }
    }

    fn start(&mut self, tree: &GrowingTree, root: &OpenNode) {
        let (fast_paths, target) = (&tree.context.plan.fast_paths, tree.context.target);
        self.max_batched_rows = fast_paths.max_batched_rows(target, tree.used.is_some());
        self.stack.clear();
        self.row_copy.clear();
        self.batched.start(root.seed.rotate_left(32));
    }

    /// Defers the node for a batch or for the copy if it suits one, and returns whether it did.
    #[inline(always)]
    fn defer<S: Simd>(
        &mut self,
        simd: S,
        tree: &mut GrowingTree,
        node: OpenNode,
    ) -> Result<bool, Interruption> {
        let (plan, len) = (tree.context.plan, node.len as usize);
        if len <= self.max_batched_rows {
            self.batched.defer(&node);
            return Ok(true);
        }
        let is_on_copy = tree.context.table_rows.is_some();
        if is_on_copy || !plan.fast_paths.copied_sizes.contains(&len) {
            return Ok(false);
        }
        self.row_copy.defer(node, &tree.buffers.rows);
        if self.row_copy.is_full(plan.table) {
            self.grow_on_copy(simd, tree)?;
        }
        Ok(true)
    }

    /// Grows the nodes that were deferred, until all are done or one is better split alone.
    #[inline(always)]
    fn grow_deferred<S: Simd>(
        &mut self,
        simd: S,
        tree: &mut GrowingTree,
    ) -> Result<Option<OpenNode>, Interruption> {
        if !self.row_copy.nodes().is_empty() {
            self.grow_on_copy(simd, tree)?;
        }
        Ok(self.batched.grow(simd, tree.context, &mut tree.buffers.rows, tree.builder))
    }

    /// Grows the whole subtree of each node that was deferred for the copy.
    #[inline(never)]
    fn grow_on_copy<S: Simd>(
        &mut self,
        simd: S,
        tree: &mut GrowingTree,
    ) -> Result<(), Interruption> {
        self.row_copy.fill(simd, tree.context);
        let (inner, buffers) = &mut **self.inner.get_or_insert_default();
        let (context, used) = (&self.row_copy.context(tree.context), tree.used.as_deref_mut());
        let subtree = &mut GrowingTree { context, builder: tree.builder, buffers, used };
        for node in self.row_copy.nodes() {
            subtree.buffers.start(node.start as i32..(node.start + node.len) as i32, 1);
            inner.grow(simd, subtree, OpenNode { start: 0, ..*node })?;
        }
        self.row_copy.clear();
        Ok(())
    }
}
