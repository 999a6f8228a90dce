//! Decision paths: the nodes that each row passes, traced back from its leaves.

use super::Ensemble;
use crate::Result;
use crate::data::Matrix;
use crate::runtime::memory::{self, GuardedVec};
use crate::runtime::parallel::Job;
use crate::tree::Tree;

impl Ensemble {
    /// The row starts and indices of a CSR matrix, whose columns are the nodes of all trees.
    pub fn decision_paths(&self, matrix: &Matrix, job: &Job) -> Result<(Vec<i64>, Vec<i64>)> {
        let (trees, leaves) = (self.trees(), self.apply(matrix, job)?);
        let parents = job.map(trees, |(): &mut (), tree| Ok(parents(tree)))?;
        let (mut starts, mut indices) = (memory::with_capacity(matrix.n_rows() + 1), Vec::new());
        starts.push(0);
        for row in 0..matrix.n_rows() {
            job.check()?;
            let mut first_node = 0;
            for (parents, &leaf) in parents.iter().zip(&leaves[row * trees.len()..]) {
                let up = |&at: &i64| (at > 0).then(|| i64::from(parents[at as usize]));
                let start = indices.len();
                indices.guarded_extend(
                    std::iter::successors(Some(leaf), up).map(|at| first_node + at),
                );
                indices[start..].reverse();
                first_node += parents.len() as i64;
            }
            starts.push(indices.len() as i64);
        }
        indices.shrink_to_fit();
        Ok((starts, indices))
    }
}

fn parents(tree: &Tree) -> Vec<u32> {
    let mut parents = memory::zeroed(tree.nodes.len());
    tree.splits().for_each(|(at, node)| parents[node.left()..][..2].fill(at as u32));
    parents
}
