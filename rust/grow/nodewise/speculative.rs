//! Speculative search: threads search several nodes before their turn. A result stays valid until a
//! feature enters the used set.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::Result;
use crate::grow::frontier::{OpenNode, SearchedNode};
use crate::grow::growing_tree::{Buffers, GrowingTree};
use crate::runtime::simd::*;

/// Sharing nodes among threads pays from about this many rows times candidates.
const MIN_SHARED_WORK: usize = 5_000;

/// All of the tree's threads if these nodes are worth sharing, and else one.
#[inline(always)]
pub fn useful_threads<'a>(tree: &GrowingTree, nodes: impl Iterator<Item = &'a OpenNode>) -> usize {
    let candidates = tree.context.max_features.min(tree.context.plan.table.n_columns());
    let (count, n_rows) = nodes.fold((0, 0), |sums, node| (sums.0 + 1, sums.1 + node.len as usize));
    let pays = count > 1 && n_rows * candidates >= MIN_SHARED_WORK;
    if pays { tree.buffers.searchers.len() } else { 1 }
}

/// Searches the nodes, and returns the results in order. With `stops_at_entry`, it may return only
/// the first ones: no search is started once a split would bring in a feature.
#[inline(always)]
pub fn search<'a, S: Simd>(
    simd: S,
    tree: &mut GrowingTree,
    nodes: impl Iterator<Item = &'a OpenNode> + Send,
    threads: usize,
    stops_at_entry: bool,
) -> Result<Vec<SearchedNode>> {
    let context = tree.context;
    let (Buffers { searchers, rows, .. }, used) = tree.search_parts();
    let has_entry = AtomicBool::new(false);
    // The flag is never cleared, so the nodes taken are the first ones.
    let nodes = nodes.map_while(|&node| (!has_entry.load(Relaxed)).then_some(node));
    context.plan.job.map_with(&mut searchers[..threads], nodes, |searcher, node| {
        let split = simd.vectorize(
            #[inline(always)]
            || {
                context.load(simd, searcher, rows, &node);
                let mut orders = context.node_orders();
                let features = context.unpacked.iter().map(|&feature| feature as usize);
                let orders =
                    orders.as_mut().map(|own| own.by_rows(node.rows(rows), node.seed, features));
                context.with_orders(orders).search(simd, searcher, &node, used, None)
            },
        );
        if stops_at_entry
            && split.zip(used).is_some_and(|(split, used)| used.can_enter(split.feature))
        {
            has_entry.store(true, Relaxed);
        }
        Ok(SearchedNode { node, split })
    })
}
