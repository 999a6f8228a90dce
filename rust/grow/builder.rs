//! Collects a tree's nodes while it grows, and turns its cuts between keys into thresholds.

use super::Plan;
use crate::split::LevelOrders;
use crate::tree::{Entry, Node, Rule, Stats, Tree};

/// A split, told by the table's rows on either side of it.
pub struct Boundary {
    pub id: u32,
    pub left: u32,
    pub feature: u32,
    pub missing_right: bool,
    /// `None` where the nearest value is missing.
    pub nearest: [Option<i32>; 2],
}

#[derive(Default)]
pub struct Builder {
    /// Its vectors keep their capacity from one tree to the next.
    tree: Tree,
    boundaries: Vec<Boundary>,
}

impl Builder {
    pub fn start(&mut self, risk_exponent: i32) {
        self.tree.risk_exponent = risk_exponent;
        self.tree.entries.clear();
        self.tree.level_ranks.clear();
        self.tree.nodes.clear();
        self.tree.stats.clear();
        self.boundaries.clear();
        self.add_nodes::<1>();
    }

    /// Returns the first new node's id.
    #[inline(always)]
    pub fn add_nodes<const N: usize>(&mut self) -> usize {
        self.tree.nodes.extend([Node::default(); N]);
        self.tree.stats.extend([Stats::default(); N]);
        self.tree.nodes.len() - N
    }

    #[inline(always)]
    pub fn n_leaves(&self) -> usize {
        self.tree.nodes.len().div_ceil(2)
    }

    #[inline(always)]
    pub fn set_leaf(&mut self, id: usize, stats: Stats, entries: &[Entry]) {
        self.tree.nodes[id] = self.tree.leaf(entries);
        self.tree.stats[id] = stats;
    }

    #[inline(always)]
    pub fn set_split(&mut self, stats: Stats, boundary: Boundary) {
        self.tree.stats[boundary.id as usize] = stats;
        self.boundaries.push(boundary);
    }

    /// Thresholds are read only now, so that the cache misses in the caller's matrix overlap.
    pub fn finish(&mut self, plan: &Plan, orders: &LevelOrders) -> Tree {
        let Plan { matrix, table, .. } = plan;
        let mut first_ranks = std::collections::HashMap::new();
        for &Boundary { id, left, feature, missing_right, nearest } in &self.boundaries {
            let feature = feature as usize;
            let rule = if let Some(order) = orders.of(feature) {
                let first = *first_ranks.entry(feature).or_insert_with(|| {
                    let first = self.tree.level_ranks.len();
                    self.tree.level_ranks.extend(order[1..].iter().map(|&rank| rank as u16));
                    first as u32
                });
                let keys = table.ranks.column(feature);
                let rank_of =
                    |row: i32| order[keys.key(row as usize)] as u32;
                let rank = match nearest.map(|row| row.map(rank_of)) {
                    [Some(below), Some(above)] => (below + above) / 2 + 1,
                    [None, _] => 0,
                    [_, None] => order.len() as u32,
                };
                Rule::FromRank { first, rank }
            } else {
                Rule::Above(
                    match nearest.map(|row| row.map(|row| matrix.get(row as usize, feature))) {
                        [Some(below), Some(above)] => midpoint(below, above),
                        [None, _] => f64::NEG_INFINITY,
                        [_, None] => f64::INFINITY,
                    },
                )
            };
            self.tree.nodes[id as usize] = Node::split(feature, rule, missing_right, left as usize);
        }
        self.tree.clone()
    }
}

/// The midpoint of neighbouring floats can round up to the larger, which must stay on the right.
fn midpoint(below: f64, above: f64) -> f64 {
    let middle = below / 2.0 + above / 2.0;
    if (below..above).contains(&middle) { middle } else { below }
}
