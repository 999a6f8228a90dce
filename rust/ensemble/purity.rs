//! Node purity, also called impurity importance: how much each feature's splits lower the risk,
//! which is weight times impurity.
//!
//! Each tree keeps its risks in units of a power of two. Sums that must not overflow are taken in
//! the largest of those units.

use super::Ensemble;
use crate::runtime::memory::{self, GuardedCollect};

impl Ensemble {
    fn largest_risk_exponent(&self) -> i32 {
        self.trees.iter().map(|tree| tree.risk_exponent).max().unwrap_or(0)
    }

    /// For each feature, the mean over trees of the fall in risk at its splits.
    pub fn purity(&self, unit: PurityUnit) -> Vec<f64> {
        let mut purity = memory::zeroed::<f64>(self.n_features());
        let largest_exponent = self.largest_risk_exponent();
        for tree in &self.trees {
            let total: f64 = tree.splits().map(|(at, _)| tree.gain(at)).sum();
            for (at, node) in tree.splits().filter(|_| total > 0.0) {
                let gain = match unit {
                    PurityUnit::Risk => libm::scalbn(tree.gain(at), tree.risk_exponent),
                    PurityUnit::Relative => {
                        libm::scalbn(tree.gain(at), tree.risk_exponent - largest_exponent)
                    }
                    PurityUnit::ShareOfTree => tree.gain(at) / total,
                };
                purity[node.feature()] += gain / self.trees.len() as f64;
            }
        }
        purity
    }

    /// The standard error over trees of each feature's purity, in units of risk.
    pub fn purity_errors(&self) -> Vec<f64> {
        let n_trees = self.trees.len() as f64;
        let largest_exponent = self.largest_risk_exponent();
        let means = self.purity(PurityUnit::Relative);
        let [mut in_tree, mut squares] = [(); 2].map(|()| memory::zeroed::<f64>(self.n_features()));
        for tree in &self.trees {
            for (at, node) in tree.splits() {
                in_tree[node.feature()] +=
                    libm::scalbn(tree.gain(at), tree.risk_exponent - largest_exponent);
            }
            for (_, node) in tree.splits() {
                let purity: f64 = std::mem::take(&mut in_tree[node.feature()]);
                squares[node.feature()] += purity * purity / n_trees;
            }
        }
        let error = |(square, mean): (f64, f64)| {
            libm::scalbn(((square - mean * mean).max(0.0) / n_trees).sqrt(), largest_exponent)
        };
        squares.into_iter().zip(means).map(error).guarded_collect()
    }
}

#[derive(Clone, Copy)]
pub enum PurityUnit {
    /// In the units of the risk itself.
    Risk,
    /// Proportional to the risk, but finite and nonzero at any scale of the target.
    Relative,
    /// As a share of each tree's total.
    ShareOfTree,
}
