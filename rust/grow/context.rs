//! What stays fixed while a tree grows, and the search of one node within it.

use super::builder::NO_ROW;
use super::frontier::OpenNode;
use super::rules::{NodeShape, NodeSummary, StoppingRules};
use super::{Bag, GrowthPlan};
use crate::data::BLOCK;
use crate::objective::{NodeStats, Target};
use crate::runtime::rng::Rng;
use crate::runtime::simd::*;
use crate::split::{
    Candidates, FeatureThreads, LevelOrders, NodeOrders, RankSource, Searcher, Split, UsedFeatures,
};

/// The data and the rules of one tree, or of subtrees that grow on a copy of their rows. Threads
/// share it.
#[derive(Clone, Copy)]
pub struct TreeContext<'a> {
    pub plan: &'a GrowthPlan<'a>,
    pub rules: StoppingRules,
    pub source: RankSource<'a>,
    pub target: &'a Target,
    pub bag: &'a Bag,
    /// A node draws `max_features` from these and from the packed features.
    pub unpacked: &'a [i32],
    pub max_features: usize,
    /// On a copy of some rows, the table's row for each.
    pub table_rows: Option<&'a [i32]>,
}

impl<'a> TreeContext<'a> {
    pub fn new(
        plan: &'a GrowthPlan,
        target: &'a Target,
        bag: &'a Bag,
        orders: &'a LevelOrders,
    ) -> Self {
        Self {
            plan,
            rules: StoppingRules::new(plan.limits, target, bag),
            source: RankSource::new(plan.table, orders, &plan.limits.directions),
            target,
            bag,
            unpacked: &plan.unpacked,
            max_features: plan.limits.max_features,
            table_rows: None,
        }
    }

    /// Buffers for the nodes' own orders of levels, if they have any.
    #[inline(always)]
    pub fn node_orders(&self) -> Option<NodeOrders<'a>> {
        self.source.orders.filter(|_| self.plan.orders_levels_by_node).map(NodeOrders::new)
    }

    /// The context of a node, which may have its own orders of levels.
    #[inline(always)]
    pub fn with_orders<'b>(&'b self, orders: Option<&'b LevelOrders<'b>>) -> TreeContext<'b> {
        let source = RankSource { orders: orders.or(self.source.orders), ..self.source };
        TreeContext { source, ..*self }
    }

    /// The table's row for one of this context's. [`NO_ROW`] stays as it is.
    #[inline(always)]
    pub fn table_row(&self, row: u32) -> u32 {
        match self.table_rows {
            Some(table_rows) if row != NO_ROW => table_rows[row as usize] as u32,
            _ => row,
        }
    }

    /// Summarizes a node in `searcher`. `rows` is the tree's whole list.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, searcher: &mut Searcher, rows: &[i32], node: &OpenNode) {
        let (rows, len) = (&rows[node.start as usize..], node.len as usize);
        searcher.node.load(simd, rows, len, self.target, self.bag.weights());
    }

    /// Quantizes the loaded node, unless it must be a leaf. Returns whether it did.
    #[inline(always)]
    pub fn prepare<S: Simd>(&self, simd: S, searcher: &mut Searcher, node: &OpenNode) -> bool {
        let loaded = LoadedNode { node, summary: &searcher.node, draws: &self.bag.draws };
        let may_split = self.rules.may_split(&loaded);
        if may_split {
            let limits = self.rules.leaf_limits(node.bounds);
            searcher.node.quantize(simd, self.target, self.bag.weights(), &limits);
        }
        may_split
    }

    #[inline(always)]
    pub fn candidates<'b>(&'b self, depth: u32, used: Option<&'b UsedFeatures>) -> Candidates<'b> {
        Candidates {
            unpacked: self.unpacked,
            max_features: self.max_features,
            penalty: self.plan.penalty.zip(used),
            depth,
            job: self.plan.job,
            feature_threads: None,
        }
    }

    /// Whether the node alone has enough candidates to share among threads.
    #[inline(always)]
    pub fn is_feature_parallel(&self, node: &OpenNode) -> bool {
        let table = self.plan.table;
        let features_per_draw = if table.is_dense_unpacked() { 1 } else { BLOCK };
        let n_draws = self.max_features.min(table.n_columns()) / features_per_draw;
        let is_tiny = table.is_dense_unpacked() && node.len as usize <= LANES;
        table.sparse.is_none()
            && !is_tiny
            && FeatureThreads::useful_count(node.len as usize, n_draws) > 1
    }

    /// The split of the loaded node, unless it is a leaf. It depends only on the node and `used`,
    /// so any thread may find it at any time.
    #[inline(always)]
    pub fn search<S: Simd>(
        &self,
        simd: S,
        searcher: &mut Searcher,
        node: &OpenNode,
        used: Option<&UsedFeatures>,
        feature_threads: Option<FeatureThreads>,
    ) -> Option<Split> {
        if !self.prepare(simd, searcher, node) {
            return None;
        }
        let candidates = Candidates { feature_threads, ..self.candidates(node.depth, used) };
        searcher
            .search(simd, &self.source, &candidates, Rng::from_bits(node.seed))
            .filter(|split| split.gain >= self.rules.min_gain)
    }
}

/// One summarized node, as the stopping rules see it.
struct LoadedNode<'a> {
    node: &'a OpenNode,
    summary: &'a NodeStats,
    /// As [`Bag::draws`].
    draws: &'a [u32],
}

impl NodeShape for LoadedNode<'_> {
    type Answer = bool;

    #[inline(always)]
    fn rows_at_least(&self, rows: usize) -> bool {
        self.node.rows_at_least(rows)
    }

    #[inline(always)]
    fn depth_at_most(&self, depth: usize) -> bool {
        self.node.depth_at_most(depth)
    }
}

impl NodeSummary for LoadedNode<'_> {
    #[inline(always)]
    fn draws_above(&self, draws: usize) -> bool {
        if self.draws.is_empty() {
            return self.summary.stats.weight > draws as f64;
        }
        // Every row was drawn at least once, so this many rows settle it.
        let rows = self.summary.rows().iter().take(draws.saturating_add(1));
        rows.map(|&row| self.draws[row as usize] as usize).sum::<usize>() > draws
    }

    #[inline(always)]
    fn weight_at_least(&self, weight: f64) -> bool {
        self.summary.stats.weight >= weight
    }

    #[inline(always)]
    fn is_impure(&self) -> bool {
        !self.summary.pure
    }
}
