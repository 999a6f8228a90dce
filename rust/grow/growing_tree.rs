//! The steps that the growth loops take on one node: load it, search it, and make it a leaf or
//! divide it.

use std::borrow::Cow;

use fearless_simd_macros::simd;

use super::builder::Builder;
use super::context::TreeContext;
use super::frontier::OpenNode;
use super::partition::partition;
use crate::runtime::memory::GuardedVec;
use crate::runtime::rng::Rng;
use crate::runtime::simd::*;
use crate::split::{FeatureThreads, Searcher, Split, UsedFeatures, missing};

/// The buffers of a growing tree, which are kept for the next.
#[derive(Default)]
pub struct Buffers {
    /// One for each thread. The first holds the loaded node.
    pub searchers: Vec<Searcher>,
    /// Each node owns a range. There is a vector of slack at the end.
    pub rows: Vec<i32>,
    spare_rows: Vec<i32>,
}

impl Buffers {
    pub fn start(&mut self, rows: impl Iterator<Item = i32>, threads: usize) {
        self.searchers.resize_with(threads, Searcher::default);
        self.rows.clear();
        self.rows.guarded_extend(rows.chain([0; LANES]));
    }
}

pub struct GrowingTree<'a, 'u> {
    pub context: &'a TreeContext<'a>,
    pub builder: &'a mut Builder,
    pub buffers: &'a mut Buffers,
    /// Under a penalty, the used features. They are copied only if one enters.
    pub used: Option<&'a mut Cow<'u, UsedFeatures>>,
}

impl<'u> GrowingTree<'_, 'u> {
    /// The same tree, for one node that has a context of its own.
    #[inline(always)]
    pub fn in_context<'b>(&'b mut self, context: &'b TreeContext<'b>) -> GrowingTree<'b, 'u> {
        let used = self.used.as_deref_mut();
        GrowingTree { context, builder: self.builder, buffers: self.buffers, used }
    }

    /// The buffers, and the used features to search with.
    #[inline(always)]
    pub fn search_parts(&mut self) -> (&mut Buffers, Option<&UsedFeatures>) {
        (self.buffers, self.used.as_deref().map(|used| &**used))
    }

    #[inline(always)]
    pub fn has_all_leaves(&self) -> bool {
        self.builder.n_leaves() >= self.context.rules.max_leaves
    }

    /// Summarizes a node and records its stats.
    #[inline(always)]
    pub fn load<S: Simd>(&mut self, simd: S, node: &OpenNode) {
        let searcher = &mut self.buffers.searchers[0];
        self.context.load(simd, searcher, &self.buffers.rows, node);
        self.builder.set_stats(node.id, &searcher.node.stats);
    }

    /// The split of the loaded node, unless it is a leaf. Threads share a large node's candidates.
    #[inline(always)]
    pub fn search<S: Simd>(&mut self, simd: S, node: &OpenNode) -> Option<Split> {
        let context = self.context;
        let (Buffers { searchers, .. }, used) = self.search_parts();
        if searchers.len() > 1 && context.is_feature_parallel(node) {
            return self.search_in_parallel(simd, *node);
        }
        context.search(simd, &mut searchers[0], node, used, None)
    }

    #[simd]
    fn search_in_parallel<S: Simd>(&mut self, simd: S, node: OpenNode) -> Option<Split> {
        let context = self.context;
        let (Buffers { searchers, rows, .. }, used) = self.search_parts();
        let prepare = |helper: &mut Searcher| {
            context.load(simd, helper, rows, &node);
            context.prepare(simd, helper, &node);
        };
        let threads = FeatureThreads { threads: searchers.len(), prepare: &prepare };
        context.search(simd, &mut searchers[0], &node, used, Some(threads))
    }

    /// Makes the loaded node a leaf.
    #[inline(always)]
    pub fn make_leaf(&mut self, node: &OpenNode) {
        let entries = self.buffers.searchers[0].node.prediction(self.context.target, node.bounds);
        self.builder.set_leaf(node.id, entries);
    }

    /// Records a split of the loaded node, partitions its rows and returns its children.
    /// `just_found` says that the first searcher still holds the ranks of the split's feature.
    #[inline(always)]
    pub fn divide<S: Simd>(
        &mut self,
        simd: S,
        node: &OpenNode,
        split: &Split,
        just_found: bool,
    ) -> [OpenNode; 2] {
        let (context, Buffers { searchers, rows, spare_rows }) = (self.context, &mut *self.buffers);
        let (loaded, ranks) = searchers[0].ranks_of(simd, &context.source, split, just_found);
        let rows = &mut rows[node.start as usize..];
        let division = partition(simd, loaded, ranks, split, rows, spare_rows);
        let (n_left, n_right) = (division.n_left as u32, node.len - division.n_left as u32);
        let went_right = split.missing.is_some_and(|rank| rank >= split.bound);
        let missing_right =
            missing::go_right(split.missing.is_some(), went_right, n_right > n_left);
        let nearest = division.nearest.map(|row| context.table_row(row));
        let id = self.builder.set_split(node.id, split.feature, missing_right, nearest);
        if context.plan.orders_levels_by_node
            && let Some(order) = context.source.order(split.feature)
        {
            self.builder.set_order(node.id, order);
        }

        // The seed itself starts the stream that drew the node's candidates.
        let (mut seeds, depth) = (Rng::from_bits(!node.seed), node.depth + 1);
        let mut left = OpenNode { id, len: n_left, depth, seed: seeds.bits(), ..*node };
        let start = node.start + n_left;
        let mut right = OpenNode { id: id + 1, start, len: n_right, seed: seeds.bits(), ..left };

        let direction = context.source.direction(split.feature);
        if direction != 0 {
            // All values below the two children must stay on their own side of the midpoint.
            let middle = self.mean(simd, &left) / 2.0 + self.mean(simd, &right) / 2.0;
            let [lowest, highest] = node.bounds;
            let middle = middle.max(lowest).min(highest);
            let (lower, upper) = ([lowest, middle], [middle, highest]);
            (left.bounds, right.bounds) =
                if direction > 0 { (lower, upper) } else { (upper, lower) };
        }
        [left, right]
    }

    /// Loads a node, and returns its prediction.
    #[inline(always)]
    fn mean<S: Simd>(&mut self, simd: S, node: &OpenNode) -> f64 {
        let searcher = &mut self.buffers.searchers[0];
        self.context.load(simd, searcher, &self.buffers.rows, node);
        searcher.node.mean(self.context.target)
    }

    /// Whether a split would bring its feature into the used set.
    #[inline(always)]
    pub fn is_new(&self, split: &Split) -> bool {
        self.used.as_ref().is_some_and(|used| used.can_enter(split.feature))
    }

    /// Adds a split's feature to the used set if it is new, and returns whether it was. Searches
    /// made before are then stale.
    #[inline(always)]
    pub fn admit(&mut self, split: &Split) -> bool {
        let is_new = self.is_new(split);
        if is_new && let Some(used) = &mut self.used {
            used.to_mut().insert(self.context.plan.table, split.feature);
        }
        is_new
    }
}
