//! The stored form of what a forest keeps beside its trees: its sampling, and the training targets
//! in each leaf for quantiles.

use serde::{Deserialize, Serialize};

use super::list::list;
use super::reals::Reals;
use super::{Stored, damaged, read, read_head, read_trees, require, write};
use crate::Result;
use crate::forest::{Leaves, Quantiles, Sampling};
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};

#[derive(Serialize, Deserialize)]
struct WireSampling {
    seed: u64,
    n_rows: usize,
    draws: Option<usize>,
    weights: Reals,
    balanced: bool,
}

impl Stored for Sampling {
    fn to_parts(&self) -> Vec<Vec<u8>> {
        vec![write(&WireSampling {
            seed: self.seed(),
            n_rows: self.n_rows(),
            draws: self.draws(),
            weights: Reals::new(memory::copied(self.weights())),
            balanced: self.is_balanced(),
        })]
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (WireSampling { seed, n_rows, draws, weights, balanced }, rest) = read_head(bytes)?;
        require!(rest.is_empty(), "a sampling has too many parts");
        Self::new(seed, n_rows, draws, &weights.values()?, balanced).map_err(damaged)
    }
}

#[derive(Serialize, Deserialize)]
struct WireTargets {
    values: Reals,
    weights: Reals,
}

#[derive(Serialize, Deserialize)]
struct WireLeaves {
    /// The number of members of each node.
    #[serde(deserialize_with = "list")]
    counts: Vec<u32>,
    #[serde(deserialize_with = "list")]
    members: Vec<u32>,
}

impl WireLeaves {
    fn into_leaves(self, weights: &[f64]) -> Result<Leaves> {
        let total: u64 = self.counts.iter().map(|&count| u64::from(count)).sum();
        require!(
            total == self.members.len() as u64 && total <= u64::from(u32::MAX),
            "the leaves have the wrong number of rows"
        );
        let counts = |&row: &u32| weights.get(row as usize).is_some_and(|&weight| weight > 0.0);
        require!(self.members.iter().all(counts), "a leaf has an unknown row");
        Ok(Leaves::new(&self.counts, self.members))
    }
}

impl Stored for Quantiles {
    fn to_parts(&self) -> Vec<Vec<u8>> {
        let [values, weights] =
            [&self.values, &self.weights].map(|own| Reals::new(memory::copied(own)));
        let mut parts = vec![write(&WireTargets { values, weights })];
        parts.guarded_extend(self.trees.iter().map(|leaves| {
            let counts =
                (0..leaves.n_nodes()).map(|node| leaves.of(node).len() as u32).guarded_collect();
            write(&WireLeaves { counts, members: memory::copied(leaves.members()) })
        }));
        parts
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (WireTargets { values, weights }, parts) = read_head(bytes)?;
        let (values, weights) = (values.finite_values()?, weights.finite_values()?);
        require!(values.len() == weights.len(), "targets and weights differ in number");
        let trees = read_trees(parts, |part| read::<WireLeaves>(part)?.into_leaves(&weights))?;
        Ok(Self { values, weights, trees })
    }
}
