//! Walking many rows down one tree.
//!
//! All rows take one step before any takes the next. Their loads then overlap, and the only branch
//! that depends on the data is the end of a round.

use super::{Ensemble, Tile};
use crate::simd::scratch;
use crate::tree::Tree;

#[derive(Default)]
pub struct Walker {
    /// (row, node) of the rows still on their way, and of those that have arrived.
    walking: Vec<[u32; 2]>,
    arrived: Vec<[u32; 2]>,
}

impl Walker {
    /// Calls `visit(row, leaf)` for each of the given rows of the tile, in no particular order.
    #[inline]
    pub fn walk(
        &mut self,
        model: &Ensemble,
        tree: &Tree,
        tile: &Tile,
        rows: impl Iterator<Item = usize>,
        mut visit: impl FnMut(usize, usize),
    ) {
        self.walking.clear();
        self.walking.extend(rows.map(|row| [row as u32, 0]));
        let arrived = if tree.nodes[0].is_leaf() {
            &self.walking
        } else if tile.has_missing() || !tree.level_ranks.is_empty() {
            self.descend::<false>(model, tree, tile)
        } else {
            self.descend::<true>(model, tree, tile)
        };
        arrived.iter().for_each(|&[row, leaf]| visit(row as usize, leaf as usize));
    }

    fn descend<const PLAIN: bool>(
        &mut self,
        model: &Ensemble,
        tree: &Tree,
        tile: &Tile,
    ) -> &[[u32; 2]] {
        let (walking, nodes) = (&mut self.walking[..], &tree.nodes[..]);
        let arrived = scratch(&mut self.arrived, walking.len());
        let (mut n_walking, mut n_arrived) = (walking.len(), 0);
        while n_walking > 0 {
            let mut kept = 0;
            for index in 0..n_walking {
                let [row, at] = walking[index];
                let node = nodes[at as usize];
                let value = tile.value(model, row as usize, node.feature());
                let next = node.left() + usize::from(tree.goes_right::<PLAIN>(node, value));
                (walking[kept], arrived[n_arrived]) = ([row, next as u32], [row, next as u32]);
                let is_leaf = nodes[next].is_leaf();
                kept += usize::from(!is_leaf);
                n_arrived += usize::from(is_leaf);
            }
            n_walking = kept;
        }
        arrived
    }
}
