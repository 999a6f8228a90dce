//! Collects a tree's nodes while it grows, and turns its cuts between ranks into thresholds.

use std::collections::HashMap;

use super::GrowthPlan;
use crate::runtime::memory::GuardedVec;
use crate::runtime::pages;
use crate::split::LevelOrders;
use crate::tree::{Entry, Node, Rule, Stats, Tree};

/// Stands for the row beside a cut when the nearest value there is missing.
pub const NO_ROW: u32 = u32::MAX;

/// Thresholds are read this many at a time, so that the cache misses in the matrix overlap.
const BATCH: usize = 64;

#[derive(Default)]
pub struct Builder {
    tree: Tree,
    /// The splits. Until `finish`, the rule of each holds the rows on either side of its cut.
    splits: Vec<u32>,
    /// For a split with its own order of levels, where that starts among the tree's.
    own_orders: HashMap<u32, u32>,
}

impl Builder {
    pub fn start(&mut self, risk_exponent: i32) {
        // A tree is about as large as the last. Reserving that much spares moving its nodes later.
        let expected = self.splits.len() * 9 / 4 + 16;
        let (nodes, stats) = (pages::mapped(expected), pages::mapped(expected));
        self.tree = Tree { nodes, stats, risk_exponent, ..Tree::default() };
        self.splits.clear();
        self.own_orders.clear();
        self.add_nodes::<1>();
    }

    /// Returns the first new node's id.
    #[inline(always)]
    pub fn add_nodes<const N: usize>(&mut self) -> u32 {
        self.tree.nodes.guarded_extend([Node::default(); N]);
        self.tree.stats.guarded_extend([Stats::default(); N]);
        (self.tree.nodes.len() - N) as u32
    }

    #[inline(always)]
    pub fn n_leaves(&self) -> usize {
        self.splits.len() + 1
    }

    #[inline(always)]
    pub fn set_stats(&mut self, id: u32, stats: &Stats) {
        // Copied field by field, as they were just written. One wide load would stall on those
        // stores.
        let own = &mut self.tree.stats[id as usize];
        (own.rows, own.risk) = (stats.rows, std::hint::black_box(stats.risk));
        own.weight = stats.weight;
    }

    #[inline(always)]
    pub fn set_leaf(&mut self, id: u32, entries: &[Entry]) {
        self.tree.nodes[id as usize] = self.tree.leaf(entries);
    }

    /// `nearest` has the table's rows on either side of the cut. Returns the id of the new left
    /// child.
    #[inline(always)]
    pub fn set_split(
        &mut self,
        id: u32,
        feature: usize,
        missing_right: bool,
        nearest: [u32; 2],
    ) -> u32 {
        let left = self.add_nodes::<2>();
        let rows = Rule::FromRank { first: nearest[0], rank: nearest[1] };
        self.tree.nodes[id as usize] = Node::split(feature, rows, missing_right, left as usize);
        self.splits.guarded_push(id);
        left
    }

    /// Gives a split its own order of levels, in place of the tree's.
    pub fn set_order(&mut self, id: u32, order: &[i32]) {
        self.own_orders.insert(id, store_order(&mut self.tree.level_ranks, order));
    }

    /// Reads the values of the rows beside each cut, and puts its threshold midway between them.
    pub fn finish(&mut self, plan: &GrowthPlan, orders: &LevelOrders) -> Tree {
        let mut tree = std::mem::take(&mut self.tree);
        let mut first_ranks = HashMap::new();
        for ids in self.splits.chunks(BATCH) {
            let (mut cells, mut values) = ([[[0; 2]; 2]; BATCH], [[0.0; 2]; BATCH]);
            for (cells, &id) in cells.iter_mut().zip(ids) {
                let node = tree.nodes[id as usize];
                let Rule::FromRank { first, rank } = node.rule() else {
                    unreachable!("see `set_split`")
                };
                *cells = [first, rank].map(|row| [row, node.feature() as u32]);
            }
            plan.matrix.gather(cells[..ids.len()].as_flattened(), values.as_flattened_mut());
            for (&[below, above], &id) in values.iter().zip(ids) {
                let node = &mut tree.nodes[id as usize];
                let (feature, table) = (node.feature(), plan.table);
                let n_levels = if table.has_categories { table.levels[feature] } else { 0 };
                let rule = if n_levels == 0 {
                    Rule::Above(threshold(below, above))
                } else {
                    let first = *self.own_orders.get(&id).unwrap_or_else(|| {
                        first_ranks.entry(feature).or_insert_with(|| {
                            let order = orders.of(feature).expect("it has levels");
                            store_order(&mut tree.level_ranks, order)
                        })
                    });
                    let ranks = &tree.level_ranks[first as usize..];
                    let rank =
                        |code: f64| if code.is_nan() { code } else { ranks[code as usize].into() };
                    let lowest_right = threshold(rank(below), rank(above)).floor() + 1.0;
                    Rule::FromRank { first, rank: lowest_right.min(f64::from(n_levels + 1)) as u32 }
                };
                *node = Node::split(node.feature(), rule, node.missing_right(), node.left());
            }
        }
        tree.nodes.shrink_to_fit();
        tree.stats.shrink_to_fit();
        tree.entries.shrink_to_fit();
        tree
    }
}

/// Appends an order's ranks by category code, and returns where they start.
fn store_order(level_ranks: &mut Vec<u16>, order: &[i32]) -> u32 {
    let first = level_ranks.len();
    level_ranks.guarded_extend(order[1..].iter().map(|&rank| rank as u16));
    first as u32
}

/// NaN on one side asks for a threshold that sets missing values apart.
fn threshold(below: f64, above: f64) -> f64 {
    let middle = below / 2.0 + above / 2.0;
    match () {
        () if (below..above).contains(&middle) => middle,
        () if below.is_nan() => f64::NEG_INFINITY,
        () if above.is_nan() => f64::INFINITY,
        // The midpoint of neighbouring floats can round up to the larger, which must stay right.
        () => below,
    }
}
