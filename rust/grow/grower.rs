//! The growth loop.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd_macros::simd;

use super::builder::{Boundary, Builder};
use super::frontier::{Frontier, Order, Pending, Searched};
use super::local::Local;
use super::partition::partition;
use super::{Bag, Plan};
use crate::Result;
use crate::criterion::{LeafLimits, Target};
use crate::rng::{Purpose, Rng};
use crate::simd::*;
use crate::split::{Candidates, LevelOrders, Searcher, Source, Split, Used};
use crate::tree::Tree;

/// Sharing a batch of nodes among threads pays from about this many rows times candidates.
const MIN_SHARED_WORK: usize = 20_000;

/// One thread's scratch space for growing trees.
#[derive(Default)]
pub struct Grower {
    workspace: Workspace,
    builder: Builder,
    local: Option<Box<(Local, Workspace)>>,
}

#[derive(Default)]
struct Workspace {
    /// The first does all the work, unless nodes are shared among threads.
    searchers: Vec<Searcher>,
    frontier: Frontier,
    /// Each node owns a range. There is a vector of slack at the end.
    rows: Vec<i32>,
    spare_rows: Vec<i32>,
}

/// What stays fixed while a tree, or a subtree on copied rows, grows.
#[derive(Clone)]
struct Context<'a> {
    plan: &'a Plan<'a>,
    source: Source<'a>,
    target: &'a Target,
    bag: &'a Bag,
    /// The table's row for each row of a copy.
    origins: Option<&'a [i32]>,
    copied_sizes: Range<usize>,
    min_rows_split: usize,
    min_weight_leaf: f64,
    min_gain: f64,
}

impl Grower {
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
        let order = match (limits.max_leaves, plan.penalty) {
            (Some(_), _) => Order::BestFirst,
            (None, Some(_)) => Order::ByLevel,
            (None, None) => Order::DepthFirst,
        };
        let per_weight = limits.min_weight_fraction_leaf + limits.min_decrease > 0.0;
        let total_weight = if per_weight { bag.weights.iter().sum() } else { 0.0 };
        let orders = LevelOrders::new(plan.table, target, &bag.weights, seed);
        let context = Context {
            plan,
            source: Source::new(plan.table, &orders, &limits.directions),
            target,
            bag,
            origins: None,
            copied_sizes: if order == Order::DepthFirst {
                Local::worthwhile_rows(plan)
            } else {
                0..0
            },
            min_rows_split: limits.min_rows_split.max(2 * limits.min_rows_leaf).max(2),
            min_weight_leaf: limits.min_weight_fraction_leaf * total_weight,
            min_gain: libm::scalbn(limits.min_decrease, -target.risk_exponent()) * total_weight,
        };
        let bounds = [f64::NEG_INFINITY, f64::INFINITY];
        let root = Pending { id: 0, start: 0, len: bag.rows.len(), depth: 1, seed, bounds };
        let before = used.as_deref().filter(|_| limits.ccp_alpha > 0.0).cloned();
        self.builder.start(target.risk_exponent());
        self.workspace.start(order, root, bag.rows.iter().copied(), threads);
        let Self { workspace, builder, local } = self;
        dispatch!(plan.job.level(), simd => workspace.run(simd, &context, builder, used.as_deref_mut(), local))?;

        let mut tree = builder.finish(plan, &orders);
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
        self.rows.clear();
        self.rows.extend(rows.chain([0; LANES]));
    }

    #[simd]
    fn run<S: Simd>(
        &mut self,
        simd: S,
        context: &Context,
        builder: &mut Builder,
        mut used: Option<&mut Cow<Used>>,
        local: &mut Option<Box<(Local, Workspace)>>,
    ) -> Result<()> {
        let max_leaves = context.plan.limits.max_leaves.unwrap_or(usize::MAX);
        let mut calm = 0;
        loop {
            context.plan.job.check()?;
            let is_full = builder.n_leaves() >= max_leaves;
            let known = used.as_deref().map(|used| &**used);
            if !is_full && (self.frontier.order == Order::BestFirst || self.searchers.len() > 1) {
                self.search_ahead(simd, context, known, calm)?;
            }
            let searcher = &mut self.searchers[0];
            let (node, split, just_found) =
                if let Some(Searched { node, split }) = self.frontier.next_searched() {
                    context.load(simd, searcher, &self.rows, &node);
                    (node, split.filter(|_| !is_full), false)
                } else if let Some(node) = self.frontier.next_waiting() {
                    context.load(simd, searcher, &self.rows, &node);
                    if context.copied_sizes.contains(&node.len) {
                        grow_on_copy(
                            simd,
                            context,
                            searcher,
                            node,
                            builder,
                            local.get_or_insert_default(),
                        )?;
                        continue;
                    }
                    (
                        node,
                        if is_full { None } else { context.search(simd, searcher, &node, known) },
                        true,
                    )
                } else {
                    return Ok(());
                };

            let Some(split) = split else {
                let stats = searcher.sample.stats;
                builder.set_leaf(
                    node.id,
                    stats,
                    searcher.sample.prediction(context.target, node.bounds),
                );
                continue;
            };
            self.divide(simd, context, builder, &node, &split, just_found);
            calm += 1;
            if let Some(used) = used.as_deref_mut().filter(|used| used.is_open(split.feature)) {
                used.to_mut().insert(context.plan.table, split.feature);
                self.frontier.forget_searches();
                calm = 0;
            }
        }
    }

    /// Searches waiting nodes before their turn: all of them to find the best, or else a batch for
    /// the threads to share. An entering feature wastes the batch, so its size follows `calm`, the
    /// number of splits since one last did.
    #[simd]
    fn search_ahead<S: Simd>(
        &mut self,
        simd: S,
        context: &Context,
        used: Option<&Used>,
        calm: usize,
    ) -> Result<()> {
        let Self { searchers, frontier, rows, .. } = self;
        let mut count = frontier.waiting.len();
        if frontier.order != Order::BestFirst {
            count = if frontier.has_searched_in_turn() {
                0
            } else {
                count.min(4 * searchers.len() + calm)
            };
        }
        let candidates = context.plan.limits.max_features.min(context.plan.table.n_columns());
        let n_rows: usize = frontier.waiting.range(..count).map(|node| node.len).sum();
        let shared = searchers.len() > 1 && count > 1 && n_rows * candidates >= MIN_SHARED_WORK;
        if count == 0 || !shared && frontier.order != Order::BestFirst {
            return Ok(());
        }
        let searchers = if shared { &mut searchers[..] } else { &mut searchers[..1] };
        let batch = context.plan.job.map_with(
            searchers,
            frontier.waiting.drain(..count),
            |searcher, node| {
                Ok(simd.vectorize(
                    #[inline(always)]
                    || {
                        context.load(simd, searcher, rows, &node);
                        Searched { node, split: context.search(simd, searcher, &node, used) }
                    },
                ))
            },
        )?;
        batch.into_iter().for_each(|searched| frontier.push_searched(searched));
        Ok(())
    }

    /// Records a split of the loaded node and queues its children.
    #[inline(always)]
    fn divide<S: Simd>(
        &mut self,
        simd: S,
        context: &Context,
        builder: &mut Builder,
        node: &Pending,
        split: &Split,
        just_found: bool,
    ) {
        let (sample, keys) = self.searchers[0].keys_of(simd, &context.source, split, just_found);
        let division = partition(
            simd,
            sample,
            keys,
            split,
            &mut self.rows[node.start..],
            &mut self.spare_rows,
        );
        let (n_left, n_right) = (division.n_left, node.len - division.n_left);
        let left = builder.add_nodes::<2>();
        let in_table = |row: i32| context.origins.map_or(row, |origins| origins[row as usize]);
        let boundary = Boundary {
            id: node.id as u32,
            left: left as u32,
            feature: split.feature as u32,
            // Missing values that training never saw here follow the majority.
            missing_right: split.missing.map_or(n_right > n_left, |key| key >= split.bound),
            nearest: division.nearest.map(|row| row.map(in_table)),
        };
        builder.set_split(sample.stats, boundary);

        let mut seeds = Rng::new(node.seed, Purpose::Tree, 0);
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
        self.frontier.waiting.push_back(children[0]);
        self.frontier.waiting.push_back(children[1]);
    }
}

#[inline(never)]
fn grow_on_copy<S: Simd>(
    simd: S,
    context: &Context,
    searcher: &Searcher,
    node: Pending,
    builder: &mut Builder,
    (local, workspace): &mut (Local, Workspace),
) -> Result<()> {
    local.copy(simd, context.plan, &context.source, context.target, context.bag, &searcher.sample);
    let context = Context {
        source: Source { ranks: &local.ranks, orders: None, ..context.source },
        target: &local.target,
        bag: &local.bag,
        origins: Some(&local.origins),
        copied_sizes: 0..0,
        ..context.clone()
    };
    workspace.start(Order::DepthFirst, Pending { start: 0, ..node }, 0..node.len as i32, 1);
    workspace.run(simd, &context, builder, None, &mut None)
}

impl Context<'_> {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, searcher: &mut Searcher, rows: &[i32], node: &Pending) {
        searcher.sample.load(simd, &rows[node.start..], node.len, self.target, self.bag.weights());
    }

    /// The split of the loaded node, unless it is a leaf. It depends only on the node and `used`.
    #[inline(always)]
    fn search<S: Simd>(
        &self,
        simd: S,
        searcher: &mut Searcher,
        node: &Pending,
        used: Option<&Used>,
    ) -> Option<Split> {
        let (limits, sample) = (self.plan.limits, &mut searcher.sample);
        let mut draws = sample.stats.weight;
        if !self.bag.draws.is_empty() {
            let some_rows = sample.rows().iter().take(limits.node_size.saturating_add(1));
            draws = some_rows.map(|&row| f64::from(self.bag.draws[row as usize])).sum();
        }
        if sample.pure
            || node.len < self.min_rows_split
            || draws <= limits.node_size as f64
            || node.depth as usize > limits.max_depth
            || sample.stats.weight < 2.0 * self.min_weight_leaf
        {
            return None;
        }
        let leaf = LeafLimits {
            rows: limits.min_rows_leaf,
            weight: self.min_weight_leaf,
            mean: node.bounds,
        };
        sample.quantize(simd, self.target, self.bag.weights(), &leaf);
        let candidates = Candidates {
            singles: &self.plan.singles,
            max_features: limits.max_features,
            penalty: self.plan.penalty.zip(used),
            depth: node.depth,
            job: self.plan.job,
        };
        let rng = Rng::new(node.seed, Purpose::Node, 0);
        searcher
            .search(simd, &self.source, &candidates, rng)
            .filter(|split| split.gain >= self.min_gain)
    }
}
