//! Minimal cost-complexity pruning.

use super::{Entry, Node, Tree};
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};

impl Tree {
    /// The smallest subtree that minimizes its leaves' risk, per unit of weight, plus `alpha` for
    /// each leaf. That is the tree which weakest-link pruning gives, found here in one sweep
    /// upward.
    pub fn pruned(&self, alpha: f64) -> Self {
        let leaf_cost = libm::scalbn(alpha, -self.risk_exponent) * self.stats[0].weight;
        let mut cost: Vec<f64> =
            self.stats.iter().map(|stats| stats.risk + leaf_cost).guarded_collect();
        let mut stays_split = memory::zeroed(self.nodes.len());
        for (at, node) in self.splits().rev() {
            let below = cost[node.left()] + cost[node.left() + 1];
            stays_split[at] = below < cost[at];
            cost[at] = cost[at].min(below);
        }

        let mut pruned = Self {
            level_ranks: memory::copied(&self.level_ranks),
            risk_exponent: self.risk_exponent,
            ..Self::default()
        };
        let mut kept = vec![0];
        while let Some(&at) = kept.get(pruned.nodes.len()) {
            let node = if stays_split[at] {
                let split = self.nodes[at];
                kept.guarded_extend([split.left(), split.left() + 1]);
                Node { left: kept.len() as u32 - 2, ..split }
            } else {
                pruned.leaf(&self.merged_entries(at))
            };
            pruned.nodes.guarded_push(node);
            pruned.stats.guarded_push(self.stats[at]);
        }
        pruned
    }

    /// The weighted mean of the leaves below a node.
    fn merged_entries(&self, top: usize) -> Vec<Entry> {
        let (mut entries, mut pending) = (Vec::new(), vec![top]);
        while let Some(at) = pending.pop() {
            let node = self.nodes[at];
            if node.is_leaf() {
                let share = self.stats[at].weight / self.stats[top].weight;
                self.for_each_entry(node, |entry| {
                    entries.guarded_push(Entry { value: entry.value * share, ..entry })
                });
            } else {
                pending.guarded_extend([node.left(), node.left() + 1]);
            }
        }
        // An output's values are added in the order in which they were found.
        let mut entries = entries.into_iter().enumerate().guarded_collect();
        entries.sort_unstable_by_key(|&(found, entry): &(usize, Entry)| (entry.output, found));
        let total = |run: &[(usize, Entry)]| Entry {
            value: run.iter().map(|(_, entry)| entry.value).sum(),
            ..run[0].1
        };
        entries.chunk_by(|a, b| a.1.output == b.1.output).map(total).collect()
    }
}
