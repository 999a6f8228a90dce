//! The growth loop.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd_macros::simd;

use super::abreast::SmallNodes;
use super::binned::{Binned, sum_up_stats};
use super::builder::{Builder, NO_ROW};
use super::context::Context;
use super::frontier::{Frontier, Order, Pending, Searched};
use super::local::Local;
use super::partition::partition;
use super::{Bag, Plan};
use crate::Result;
use crate::criterion::{ABREAST_ROWS, Samples, Target};
use crate::rng::Rng;
use crate::simd::*;
use crate::split::{LevelOrders, Searcher, Source, Split, Team, Used};
use crate::tree::Tree;

/// Sharing a batch of nodes among threads pays from about this many rows times candidates.
const MIN_SHARED_WORK: usize = 5_000;
/// Bounds the cost of sizing up a batch, which is paid again after every entering feature.
const MAX_BATCH: usize = 512;

/// One thread's scratch space for growing trees.
#[derive(Default)]
pub struct Grower {
    workspace: Workspace,
    builder: Builder,
}

#[derive(Default)]
struct Workspace {
    /// The first does all the work, unless nodes are shared among threads.
    searchers: Vec<Searcher>,
    frontier: Frontier,
    /// Each node owns a range. There is a vector of slack at the end.
    rows: Vec<i32>,
    spare_rows: Vec<i32>,
    binned: Binned,
    small: SmallNodes,
    /// Subtrees grow on a copy of their rows, in a workspace of their own.
    local: Local,
    inner: Option<Box<Workspace>>,
}

impl Grower {
    /// After a tree has grown best first, its bag with each node's rows side by side, those of a
    /// left child before those of the right.
    pub fn rows(&self) -> &[i32] {
        &self.workspace.rows
    }

    /// Grows a tree, adding the features that it brings in to `used`, which a penalty requires.
    /// With `threads` above one, the nodes of a regularized tree are searched in parallel.
    pub fn grow(
        &mut self,
        plan: &Plan,
        target: &Target,
        bag: &Bag,
        seed: u64,
        mut used: Option<&mut Cow<Used>>,
        threads: usize,
    ) -> Result<Tree> {
        let limits = plan.limits;
        let is_final = plan.table.is_plain() && limits.max_leaves.is_none();
        let final_features = (plan.penalty.zip(used.as_deref()).filter(|_| is_final))
            .and_then(|(penalty, used)| penalty.final_features(used))
            .map(<[i32]>::to_vec);
        // Once no feature can enter, the tree is a plain one on all of the used features.
        used = used.filter(|_| final_features.is_none());
        let is_plain = used.is_none() && limits.max_leaves.is_none();
        let per_weight = limits.min_weight_fraction_leaf + limits.min_decrease > 0.0;
        let total_weight = if per_weight { bag.weights.iter().sum() } else { 0.0 };
        let orders = LevelOrders::new(plan.table, target, &bag.weights, seed);
        let abreast = is_plain
            && Samples::suit(target)
            && plan.table.is_plain()
            && limits.directions.is_empty()
            && limits.min_weight_fraction_leaf == 0.0;
        let mut context = Context {
            plan,
            source: Source::new(plan.table, &orders, &limits.directions),
            target,
            bag,
            origins: None,
            singles: final_features.as_deref().unwrap_or(&plan.singles),
            max_features: if final_features.is_some() { usize::MAX } else { limits.max_features },
            copied_sizes: Local::worthwhile_rows(plan),
            max_rows_abreast: if abreast { ABREAST_ROWS } else { 0 },
            min_rows_split: limits.min_rows_split.max(2 * limits.min_rows_leaf).max(2),
            min_weight_leaf: limits.min_weight_fraction_leaf * total_weight,
            min_gain: libm::scalbn(limits.min_decrease, -target.risk_exponent()) * total_weight,
        };
        let root = Pending::root(bag.rows.len(), seed);
        let before = used.as_deref().filter(|_| limits.ccp_alpha > 0.0).cloned();
        let orders_to_try: &[Order] = match limits.max_leaves {
            Some(_) => &[Order::BestFirst],
            None if is_plain => &[Order::DepthFirst],
            // Order matters only to a tree that brings in a feature, which few do.
            None if !context.copied_sizes.is_empty() => &[Order::DepthFirst, Order::ByLevel],
            None => &[Order::ByLevel],
        };
        let Self { workspace, builder } = self;
        for &order in orders_to_try {
            let is_depth_first = order == Order::DepthFirst;
            context.copied_sizes = if is_depth_first { context.copied_sizes } else { 0..0 };
            builder.start(target.risk_exponent());
            let rows = bag.rows.iter().copied();
            workspace.start(order, root, rows, if is_depth_first { 1 } else { threads });
            let used = used.as_deref_mut();
            if dispatch!(plan.job.level(), simd => workspace.run(simd, &context, builder, used))? {
                break;
            }
        }

        let mut tree = builder.finish(plan, &orders);
        if plan.bins.is_some() {
            sum_up_stats(&mut tree);
        }
        if limits.ccp_alpha > 0.0 {
            tree = tree.pruned(limits.ccp_alpha);
        }
        if let (Some(used), Some(mut kept)) = (used, before) {
            for &feature in &used.features()[kept.features().len()..] {
                if tree.splits().any(|(_, node)| node.feature() == feature as usize) {
                    kept.to_mut().insert(plan.table, feature as usize);
                }
            }
            *used = kept;
        }
        Ok(tree)
    }
}

impl Workspace {
    fn start(
        &mut self,
        order: Order,
        root: Pending,
        rows: impl Iterator<Item = i32>,
        threads: usize,
    ) {
        self.searchers.resize_with(threads, Searcher::default);
        self.frontier.start(order, root);
        self.binned.start(threads);
        self.local.clear();
        self.small.start(root.seed.rotate_left(32));
        self.rows.clear();
        self.rows.extend(rows.chain([0; LANES]));
    }

    /// Returns false if it gave up, because a feature would enter in depth-first order.
    #[simd]
    fn run<S: Simd>(
        &mut self,
        simd: S,
        context: &Context,
        builder: &mut Builder,
        mut used: Option<&mut Cow<Used>>,
    ) -> Result<bool> {
        let max_leaves = context.plan.limits.max_leaves.unwrap_or(usize::MAX);
        let looks_ahead = self.frontier.order == Order::BestFirst || self.searchers.len() > 1;
        // Depth first, a left child is next without a round trip through the frontier.
        let mut next = None;
        loop {
            context.plan.job.check()?;
            let is_full = builder.n_leaves() >= max_leaves;
            let known = used.as_deref().map(|used| &**used);
            let mut searched = None;
            if looks_ahead {
                if !is_full {
                    self.search_ahead(simd, context, known)?;
                }
                searched = self.frontier.next_searched();
            }
            let node = searched.map(|searched| searched.node).or(next.take());
            let node = match node.or_else(|| self.frontier.next_waiting()) {
                Some(node) if node.len as usize <= context.max_rows_abreast => {
                    self.small.set_aside(&node);
                    continue;
                }
                Some(node) if context.copied_sizes.contains(&(node.len as usize)) => {
                    let is_full = self.local.add(context.plan, node, &self.rows);
                    if is_full && !self.grow_on_copy(simd, context, builder, used.as_deref_mut())? {
                        return Ok(false);
                    }
                    continue;
                }
                Some(node) => node,
                None if !self.local.nodes.is_empty() => {
                    if !self.grow_on_copy(simd, context, builder, used.as_deref_mut())? {
                        return Ok(false);
                    }
                    continue;
                }
                None => match self.small.grow(simd, context, &mut self.rows, builder) {
                    Some(node) => node,
                    None => return Ok(true),
                },
            };
            let threads = self.searchers.len();
            let searcher = &mut self.searchers[0];
            let is_binned = context.plan.bins.is_some();
            let split = if is_binned {
                let Some(split) = searched.and_then(|searched| searched.split).filter(|_| !is_full)
                else {
                    self.binned.set_leaf(context, &self.rows, &node, builder);
                    continue;
                };
                self.binned.refine(simd, context, searcher, &self.rows, &node, split)
            } else {
                context.load(simd, searcher, &self.rows, &node);
                builder.set_stats(node.id, &searcher.sample.stats);
                let split = match searched {
                    _ if is_full => None,
                    Some(searched) => searched.split,
                    None => {
                        let prepare = |helper: &mut Searcher| {
                            context.load(simd, helper, &self.rows, &node);
                            context.prepare(simd, helper, &node);
                        };
                        let team = (threads > 1 && context.takes_a_team(&node))
                            .then_some(Team { threads, prepare: &prepare });
                        context.search(simd, searcher, &node, known, team)
                    }
                };
                let Some(split) = split else {
                    let values = searcher.sample.prediction(context.target, node.bounds);
                    builder.set_leaf(node.id, values);
                    continue;
                };
                split
            };

            let has_keys = is_binned || searched.is_none();
            let [left, right] = self.divide(simd, context, builder, &node, &split, has_keys);
            if is_binned {
                self.binned.divide(&node, [left, right]);
            }
            if self.frontier.order == Order::DepthFirst {
                next = Some(left);
            } else {
                self.frontier.waiting.push_back(left);
            }
            self.frontier.waiting.push_back(right);
            if let Some(used) = used.as_deref_mut().filter(|used| used.is_open(split.feature)) {
                if self.frontier.order == Order::DepthFirst {
                    return Ok(false);
                }
                used.to_mut().insert(context.plan.table, split.feature);
                self.frontier.forget_searches();
            }
        }
    }

    /// Searches waiting nodes before their turn: all of them to find the best, or else as many as
    /// the threads get through before one brings in a feature, which makes later searches stale.
    #[simd]
    fn search_ahead<S: Simd>(
        &mut self,
        simd: S,
        context: &Context,
        used: Option<&Used>,
    ) -> Result<()> {
        let Self { searchers, frontier, rows, binned, .. } = self;
        if context.plan.bins.is_some() {
            while let Some(node) = frontier.next_waiting() {
                let split = binned.search(simd, context, &mut searchers[0], rows, &node, used)?;
                frontier.push_searched(Searched { node, split });
            }
            return Ok(());
        }
        let in_turn = frontier.order != Order::BestFirst;
        if in_turn && frontier.has_searched_in_turn() {
            return Ok(());
        }
        let batch = frontier.waiting.iter().take(if in_turn { MAX_BATCH } else { usize::MAX });
        let batch = batch.take_while(|node| !(in_turn && context.takes_a_team(node)));
        let candidates = context.max_features.min(context.plan.table.n_columns());
        let (count, n_rows) =
            batch.clone().fold((0, 0), |sums, node| (sums.0 + 1, sums.1 + node.len as usize));
        let shared = searchers.len() > 1 && count > 1 && n_rows * candidates >= MIN_SHARED_WORK;
        if count == 0 || !shared && in_turn {
            return Ok(());
        }
        let searchers = if shared { &mut searchers[..] } else { &mut searchers[..1] };
        let entering = AtomicBool::new(false);
        // The flag is never cleared, so the nodes taken are the first ones.
        let batch = batch.map_while(|&node| (!entering.load(Relaxed)).then_some(node));
        let searched = context.plan.job.map_with(searchers, batch, |searcher, node| {
            let split = simd.vectorize(
                #[inline(always)]
                || {
                    context.load(simd, searcher, rows, &node);
                    context.search(simd, searcher, &node, used, None)
                },
            );
            if in_turn && split.zip(used).is_some_and(|(split, used)| used.is_open(split.feature)) {
                entering.store(true, Relaxed);
            }
            Ok(Searched { node, split })
        })?;
        frontier.waiting.drain(..searched.len());
        searched.into_iter().for_each(|searched| frontier.push_searched(searched));
        Ok(())
    }

    /// Records a split of the loaded node and returns its children.
    #[inline(always)]
    fn divide<S: Simd>(
        &mut self,
        simd: S,
        context: &Context,
        builder: &mut Builder,
        node: &Pending,
        split: &Split,
        just_found: bool,
    ) -> [Pending; 2] {
        let (sample, keys) = self.searchers[0].keys_of(simd, &context.source, split, just_found);
        let division = partition(
            simd,
            sample,
            keys,
            split,
            &mut self.rows[node.start as usize..],
            &mut self.spare_rows,
        );
        let (n_left, n_right) = (division.n_left as u32, node.len - division.n_left as u32);
        // Missing values that training never saw here follow the majority.
        let missing_right = split.missing.map_or(n_right > n_left, |key| key >= split.bound);
        let nearest =
            division.nearest.map(|row| row.map_or(NO_ROW, |row| context.table_row(row) as u32));
        let left = builder.set_split(node.id, split.feature, missing_right, nearest);

        // The node's own stream drew its candidates.
        let mut seeds = Rng::from_bits(!node.seed);
        let depth = node.depth + 1;
        let mut children = [
            Pending { id: left, len: n_left, depth, seed: seeds.bits(), ..*node },
            Pending {
                id: left + 1,
                start: node.start + n_left,
                len: n_right,
                depth,
                seed: seeds.bits(),
                ..*node
            },
        ];
        let direction = context.source.direction(split.feature);
        if direction != 0 {
            let mut middle = 0.0;
            for child in &children {
                context.load(simd, &mut self.searchers[0], &self.rows, child);
                middle += self.searchers[0].sample.mean(context.target) / 2.0;
            }
            let middle = middle.max(node.bounds[0]).min(node.bounds[1]);
            let lower = usize::from(direction < 0);
            (children[lower].bounds[1], children[1 - lower].bounds[0]) = (middle, middle);
        }
        children
    }

    #[inline(never)]
    fn grow_on_copy<S: Simd>(
        &mut self,
        simd: S,
        context: &Context,
        builder: &mut Builder,
        mut used: Option<&mut Cow<Used>>,
    ) -> Result<bool> {
        self.local.copy(simd, context);
        let (local, inner) = (&self.local, self.inner.get_or_insert_default());
        let context = Context {
            source: Source { ranks: &local.ranks, orders: None, ..context.source },
            target: &local.target,
            bag: &local.bag,
            origins: Some(&local.rows),
            copied_sizes: 0..0,
            ..context.clone()
        };
        for node in &local.nodes {
            let rows = node.start as i32..(node.start + node.len) as i32;
            inner.start(Order::DepthFirst, Pending { start: 0, ..*node }, rows, 1);
            if !inner.run(simd, &context, builder, used.as_deref_mut())? {
                return Ok(false);
            }
        }
        self.local.clear();
        Ok(true)
    }
}
