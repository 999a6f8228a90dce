//! Every feature's gain in a node, for feature selection. The split search reports only the best
//! feature's.

use fearless_simd_macros::simd;

use super::RankSource;
use super::column::{Column, CutFinder, FeatureSearch};
use super::kernels::blocks::BlockKernel;
use super::sparse::SparseNode;
use crate::objective::NodeStats;
use crate::runtime::memory::{GuardedVec, Room};
use crate::runtime::simd::*;

/// Gains are in the node's `gain_unit`, and zero for a feature with no allowed cut.
#[derive(Default)]
pub struct GainScanner {
    pub node: NodeStats,
    cut_finder: CutFinder,
    blocks: BlockKernel,
    sparse_node: SparseNode,
    column: Box<Column>,
}

impl GainScanner {
    /// Prepares to score about `n_features` in the node. It must be called each time the node has
    /// been quantized.
    pub fn enter(&mut self, source: &RankSource, n_features: usize) {
        if let Some(sparse) = source.sparse {
            self.sparse_node.enter(sparse, &self.node, n_features);
        }
    }

    #[simd]
    pub fn gain<S: Simd>(&mut self, simd: S, source: &RankSource, feature: usize) -> f32 {
        self.column.load(simd, source, &self.node, &mut self.sparse_node, feature);
        if !self.column.ranks.varies() {
            return 0.0;
        }
        let mut search =
            FeatureSearch { source, node: &mut self.node, column: &mut self.column, feature };
        self.cut_finder.scan(simd, &mut search, f32::INFINITY, false).peak.gain.max(0.0)
    }

    /// Fills `gains` with those of the packed slots in order, and then those of `unpacked`.
    #[simd]
    pub fn all_gains<S: Simd>(
        &mut self,
        simd: S,
        source: &RankSource,
        unpacked: &[usize],
        gains: &mut Vec<f32>,
    ) {
        gains.clear();
        for block in 0..source.packed.n_blocks() {
            self.blocks.load(source.packed, block, &self.node);
            let has_missing = source.packed.has_missing(block);
            for half in self.blocks.best_gains(simd, &mut self.node, has_missing) {
                gains.room_for(LANES).extend_from_slice(half.max(0.0).as_slice());
            }
        }
        for &feature in unpacked {
            gains.guarded_push(self.gain(simd, source, feature));
        }
    }
}
