//! The best-first loop over histograms.

use std::iter::once;

use fearless_simd_macros::simd;

use super::binning::BinnedTable;
use super::splitting::HistogramSearcher;
use super::sums::{Histograms, Summands};
use crate::Result;
use crate::data::Table;
use crate::grow::frontier::{BestFirstQueue, OpenNode, SearchedNode};
use crate::grow::growing_tree::{Buffers, GrowingTree};
use crate::runtime::memory::{self, Room};
use crate::runtime::rng::Rng;
use crate::runtime::simd::*;
use crate::split::{LevelOrders, NodeOrders, Split};
use crate::tree::{Entry, Tree};

/// Records the stats of leaves only; [`sum_up_stats`] adds those of the splits.
#[derive(Default)]
pub struct HistogramGrower {
    queue: BestFirstQueue,
    histograms: Histograms,
    searcher: HistogramSearcher,
}

impl HistogramGrower {
    #[simd]
    pub fn grow<S: Simd>(
        &mut self,
        simd: S,
        tree: &mut GrowingTree,
        bins: &BinnedTable,
        root: OpenNode,
    ) -> Result<()> {
        self.start(simd, tree, bins, root)?;
        let mut node_orders = tree.context.node_orders();
        while !tree.has_all_leaves() {
            tree.context.plan.job.check()?;
            while let Some(node) = self.queue.unsearched.pop_front() {
                let split = self.search(simd, tree, bins, &node, node_orders.as_mut())?;
                self.queue.searched.room_for(1).push(SearchedNode { node, split });
            }
            let Some(SearchedNode { node, split }) = self.queue.searched.pop() else { break };
            let Some(split) = split else {
                self.make_leaf(tree, &node);
                continue;
            };
            let orders = node_orders.as_mut().map(|own| {
                self.order_levels(own, tree.context.plan.table, bins, &node, once(split.feature))
            });
            let context = tree.context;
            let context = context.with_orders(orders);
            let tree = &mut tree.in_context(&context);
            let split = self.refine(simd, tree, &node, split);
            let children = tree.divide(simd, &node, &split, true);
            self.histograms.divide(&node, children);
            self.queue.unsearched.room_for(2).extend(children);
            if tree.admit(&split) {
                self.queue.forget_searches();
            }
        }
        while let Some(node) = self.queue.pop_remaining() {
            self.make_leaf(tree, &node);
        }
        // A cancelled search ends early, and its result must not be kept.
        tree.context.plan.job.check()
    }

    /// Makes the tree's terms and sums its root.
    #[inline(always)]
    fn start<S: Simd>(
        &mut self,
        simd: S,
        tree: &GrowingTree,
        bins: &BinnedTable,
        root: OpenNode,
    ) -> Result<()> {
        let (context, channels) = (tree.context, &mut self.searcher.channels);
        let (weights, min_rows) = (context.bag.weights(), context.rules.min_rows_leaf);
        channels.quantize(simd, context.target, weights, root.len as usize, min_rows);
        self.queue.start(root);
        let summands = Summands { context, bins, channels, rows: &tree.buffers.rows };
        self.histograms.start(&summands, &root, tree.buffers.searchers.len())
    }

    /// The node's best cut between bins, unless it is a leaf.
    #[simd]
    fn search<S: Simd>(
        &mut self,
        simd: S,
        tree: &mut GrowingTree,
        bins: &BinnedTable,
        node: &OpenNode,
        node_orders: Option<&mut NodeOrders>,
    ) -> Result<Option<Split>> {
        let context = tree.context;
        // Of the other rules, `FastPaths` has excluded all but purity, which shows as no gain.
        if !context.rules.shape_may_split(node) {
            return Ok(None);
        }
        let (channels, rows) = (&self.searcher.channels, &tree.buffers.rows);
        self.histograms.update(&Summands { context, bins, channels, rows })?;
        let features = bins.features.iter().map(|&feature| feature as usize);
        let orders = node_orders
            .map(|own| self.order_levels(own, tree.context.plan.table, bins, node, features));
        let context = context.with_orders(orders);
        let (Buffers { searchers, rows, .. }, used) = tree.search_parts();
        let histogram = self.histograms.of(node);
        let (candidates, rng) = (context.candidates(node.depth, used), Rng::from_bits(node.seed));
        let split = self.searcher.search(simd, histogram, bins, &context.source, &candidates, rng);
        // In two cases the rows are searched instead. If the bins show no cut, one may still lie
        // inside a bin, or be lost in the rounding that an outlier forces. And a feature enters on
        // exact gains only, or a duplicate of a used one could win just by luckier bins.
        if split.is_none_or(|split| used.is_some_and(|used| used.can_enter(split.feature))) {
            histogram.window = None;
            context.load(simd, &mut searchers[0], rows, node);
            return Ok(context.search(simd, &mut searchers[0], node, used, None));
        }
        Ok(split.filter(|split| split.gain >= context.rules.min_gain))
    }

    /// Orders the levels of some features by their sums in the node's histogram.
    fn order_levels<'o, 'a>(
        &mut self,
        orders: &'o mut NodeOrders<'a>,
        table: &Table,
        bins: &BinnedTable,
        node: &OpenNode,
        features: impl Iterator<Item = usize>,
    ) -> &'o LevelOrders<'a> {
        let (histogram, channels) = (self.histograms.of(node), &self.searcher.channels);
        orders.by_sums(
            &histogram.moments,
            node.len as usize,
            node.seed,
            features,
            |feature, levels| {
                let place = bins.place(table, feature);
                let cells = bins.of(place, &histogram.sums, channels.n_channels);
                for (level, &sum) in
                    levels.iter_mut().zip(cells.iter().step_by(channels.n_channels))
                {
                    (level.weight, level.sum) = channels.unscaled(sum);
                }
            },
        )
    }

    /// Moves a cut to the best rank near it. That leaves the node's rows and the feature's ranks in
    /// the first searcher, ready to be divided.
    #[simd]
    fn refine<S: Simd>(
        &mut self,
        simd: S,
        tree: &mut GrowingTree,
        node: &OpenNode,
        split: Split,
    ) -> Split {
        let (context, searcher) = (tree.context, &mut tree.buffers.searchers[0]);
        let rows = &tree.buffers.rows[node.start as usize..];
        searcher.node.set_rows(simd, rows, node.len as usize, context.bag.weights());
        let (loaded, ranks) = searcher.ranks_of(simd, &context.source, &split, false);
        let histogram = self.histograms.of(node);
        Split {
            bound: self.searcher.refine(simd, histogram, loaded.rows(), ranks, &split),
            ..split
        }
    }

    fn make_leaf(&self, tree: &mut GrowingTree, node: &OpenNode) {
        let (context, rows) = (tree.context, node.rows(&tree.buffers.rows));
        let (stats, value) =
            self.searcher.channels.summarize(context.target, context.bag.weights(), rows);
        tree.builder.set_stats(node.id, &stats);
        tree.builder.set_leaf(node.id, &[Entry { output: 0, value }]);
    }
}

/// Gives each split the stats of its children together, so that only leaves need read their
/// targets.
pub fn sum_up_stats(tree: &mut Tree) {
    let mut means = memory::zeroed::<f64>(tree.nodes.len());
    for (at, &node) in tree.nodes.iter().enumerate().rev() {
        if node.is_leaf() {
            tree.for_each_entry(node, |entry| means[at] = entry.value);
            continue;
        }
        let (left, right) = (tree.stats[node.left()], tree.stats[node.left() + 1]);
        let share = right.weight / (left.weight + right.weight);
        let difference = means[node.left() + 1] - means[node.left()];
        means[at] = means[node.left()] + share * difference;
        let difference = libm::scalbn(difference, -tree.risk_exponent / 2);
        let stats = &mut tree.stats[at];
        (stats.weight, stats.rows) = (left.weight + right.weight, left.rows + right.rows);
        stats.risk = left.risk + right.risk + left.weight * share * difference * difference;
    }
}
