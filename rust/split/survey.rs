//! Every feature's gain in a node, where the search only wants the winner.

use fearless_simd_macros::simd;

use super::Source;
use super::blocks::BlockKernel;
use super::column::{Column, Scanner, Task};
use super::sparse::SparseNode;
use crate::criterion::Sample;
use crate::simd::*;

/// Gains are in the sample's `gain_unit`, and zero for a feature with no allowed cut.
#[derive(Default)]
pub struct Surveyor {
    pub sample: Sample,
    scanner: Scanner,
    blocks: BlockKernel,
    sparse_node: SparseNode,
    column: Box<Column>,
}

impl Surveyor {
    /// Must follow each quantization of the sample. `n_features` will be scored.
    pub fn enter(&mut self, source: &Source, n_features: usize) {
        if let Some(sparse) = source.sparse {
            self.sparse_node.enter(sparse, &self.sample, n_features);
        }
    }

    #[simd]
    pub fn gain<S: Simd>(&mut self, simd: S, source: &Source, feature: usize) -> f32 {
        self.column.load(simd, source, &self.sample, &mut self.sparse_node, feature);
        if !self.column.keys.varies() {
            return 0.0;
        }
        let mut task = Task { source, sample: &mut self.sample, column: &mut self.column, feature };
        self.scanner.scan(simd, &mut task, f32::INFINITY, false).peak.gain.max(0.0)
    }

    /// Fills `gains` with those of the packed slots in order, and then those of `singles`.
    #[simd]
    pub fn all_gains<S: Simd>(
        &mut self,
        simd: S,
        source: &Source,
        singles: &[usize],
        gains: &mut Vec<f32>,
    ) {
        gains.clear();
        for block in 0..source.packed.n_blocks() {
            self.blocks.load(source.packed, block, &self.sample);
            let has_missing = source.packed.has_missing(block);
            for half in self.blocks.best_gains(simd, &mut self.sample, has_missing) {
                gains.extend_from_slice(half.max(0.0).as_slice());
            }
        }
        for &feature in singles {
            gains.push(self.gain(simd, source, feature));
        }
    }
}
