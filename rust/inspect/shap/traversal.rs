//! The SHAP values of one band of rows in one tree, by a depth-first traversal.
//!
//! On the way to a node, let `z` be the share of the training weight that followed a feature's
//! splits, and let `o` be 1 if the row follows them all, and otherwise 0. Each feature has the
//! factor `f(t) = z (1 - t) + o t`. A leaf of value `v` gives feature `i` the integral over [0, 1]
//! of `v (o - z) / f_i(t)` times the product of all factors.
//!
//! ```text
//! visit(node, product), with a vector lane for each row and a value for each quadrature point:
//!     in a leaf, return value * product
//!     for each child:
//!         update z and o of the split's feature
//!         sum = visit(child, product * the new factor / the old factor)
//!         contribution[feature] += the integral of sum * (the change in (o - z) / f)
//!     return the two sums added together
//! ```
//!
//! If a feature is split on again, its changes add up to its last `(o - z) / f`. Nothing is divided
//! by less than `t`, which keeps deep trees stable. The recursion uses an explicit stack.

use std::ops::Range;

use fearless_simd::mask64x8;
use fearless_simd_macros::simd;

use super::Quadrature;
use crate::Result;
use crate::data::Matrix;
use crate::ensemble::Ensemble;
use crate::runtime::memory::GuardedVec;
use crate::runtime::simd::*;
use crate::tree::{Entry, Rule, Tree};

/// A band is `N` vectors of rows, at most `MAX_VECTORS`, since a set of its rows is a `u64`.
pub const MAX_VECTORS: usize = 8;
pub const WIDTH: usize = 8;

/// A value for each row of a band.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Band<const N: usize>(pub [[f64; WIDTH]; N]);

impl<const N: usize> Default for Band<N> {
    fn default() -> Self {
        Self([[0.0; WIDTH]; N])
    }
}

/// One feature's `z`, and the rows for which its `o` is 1.
#[derive(Clone, Copy)]
struct PathFeature {
    share: f64,
    rows: u64,
}

/// A split on the current path.
#[derive(Clone, Copy)]
struct PathSplit {
    slot: usize,
    left: usize,
    right_rows: u64,
    /// The feature's state above this split.
    before: PathFeature,
    /// The buffer with the product of the factors above this split.
    product: usize,
    /// The child being visited, and where each child's sums begin in `Traversal::sums`.
    side: usize,
    first_sums: [usize; 2],
}

/// At eight quadrature points, an edge's ratio of the new factor to the old, and its weighted
/// change in `(o - z) / f`. Each is given for rows that follow the edge, and for rows that first
/// fail to follow the feature's splits here.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct EdgeTerms {
    ratios: [[f64; WIDTH]; 2],
    contributions: [[f64; WIDTH]; 2],
}

/// Reusable buffers, each with a band for each quadrature point. A buffer is known by its offset.
#[derive(Default)]
struct BufferPool<const N: usize> {
    bands: Vec<Band<N>>,
    free: Vec<usize>,
    size: usize,
    end: usize,
}

impl<const N: usize> BufferPool<N> {
    #[inline(always)]
    fn take(&mut self) -> usize {
        if let Some(buffer) = self.free.pop() {
            return buffer;
        }
        self.end += self.size;
        scratch(&mut self.bands, self.end);
        self.end - self.size
    }

    #[inline(always)]
    fn pair(&mut self, a: usize, b: usize) -> [&mut [Band<N>]; 2] {
        let (low, high) = self.bands.split_at_mut(a.max(b));
        let (low, high) = (&mut low[a.min(b)..][..self.size], &mut high[..self.size]);
        if a < b { [low, high] } else { [high, low] }
    }
}

#[derive(Default)]
pub struct Traversal<const N: usize> {
    /// By slot and row.
    cells: Vec<f64>,
    has_missing: bool,
    /// By slot and output.
    pub contributions: Vec<Band<N>>,
    followed: Vec<PathFeature>,
    path: Vec<PathSplit>,
    /// The terms of each edge of the path in turn.
    edge_terms: Vec<EdgeTerms>,
    /// (output, buffer) for the sums of finished subtrees. A subtree has buffers only for the
    /// outputs that its leaves hold.
    sums: Vec<(usize, usize)>,
    buffers: BufferPool<N>,
    entries: Vec<Entry>,
}

#[expect(clippy::needless_range_loop, reason = "indexed loops over a band are unrolled whole")]
impl<const N: usize> Traversal<N> {
    /// Reads a band of rows, and clears the contributions.
    pub fn start(&mut self, model: &Ensemble, matrix: &Matrix, rows: Range<usize>) -> Result<()> {
        let used = model.used_features();
        self.contributions.clear();
        self.contributions.guarded_resize(used.len() * model.n_outputs(), Band::default());
        self.followed.guarded_resize(used.len(), PathFeature { share: 1.0, rows: u64::MAX });
        self.cells.guarded_resize(used.len() * N * WIDTH, 0.0);
        if !used.is_empty() {
            matrix.read(rows, used, &mut self.cells, [1, N * WIDTH]);
        }
        self.has_missing = !self.cells.iter().fold(true, |all, value| all & value.is_finite());
        if self.has_missing {
            model.check_finite(&self.cells, |at| at / (N * WIDTH))?;
        }
        Ok(())
    }

    /// Adds one tree's contributions, by the traversal in this module's header.
    #[simd]
    pub fn add_tree<S: Simd>(&mut self, simd: S, model: &Ensemble, tree: &Tree, rule: &Quadrature) {
        self.sums.clear();
        self.buffers.free.clear();
        (self.buffers.size, self.buffers.end) = (rule.len(), 0);
        let ones = self.buffers.take();
        self.buffers.bands[..rule.len()].fill(Band([[1.0; WIDTH]; N]));
        self.push_split(model, tree, 0, ones);
        while let Some(split) = self.path.last() {
            let (child, before) = (split.left + split.side, split.before.share);
            let share = share(tree, split.left, split.side);
            let taking = if split.side == 0 { !split.right_rows } else { split.right_rows };
            self.followed[split.slot] =
                PathFeature { share: before * share, rows: split.before.rows & taking };
            self.set_edge_terms(simd, rule, before, before * share);
            if !tree.nodes[child].is_leaf() {
                let product = self.descend(simd, share, 1.0);
                self.push_split(model, tree, child, product);
                continue;
            }
            self.entries.clear();
            tree.for_each_entry(tree.nodes[child], |entry| self.entries.push(entry));
            for at in 0..self.entries.len() {
                let buffer = self.descend(simd, share, self.entries[at].value);
                self.sums.guarded_push((self.entries[at].output as usize, buffer));
            }
            self.ascend(simd, model.n_outputs());
        }
    }

    /// Adds a split to the path, with the set of rows that go right at it.
    #[inline(always)]
    fn push_split(&mut self, model: &Ensemble, tree: &Tree, at: usize, product: usize) {
        let node = tree.nodes[at];
        let slot = model.slot(node.feature());
        let (cells, mut right_rows) = (&self.cells[slot * N * WIDTH..][..N * WIDTH], 0);
        if !self.has_missing && matches!(node.rule(), Rule::Above(_)) {
            for row in 0..N * WIDTH {
                right_rows |= u64::from(tree.goes_right::<true>(node, cells[row])) << row;
            }
        } else {
            for row in 0..N * WIDTH {
                right_rows |= u64::from(tree.goes_right::<false>(node, cells[row])) << row;
            }
        }
        let (before, first_sums) = (self.followed[slot], [self.sums.len(); 2]);
        let left = node.left();
        self.path.guarded_push(PathSplit {
            slot,
            left,
            right_rows,
            before,
            product,
            side: 0,
            first_sums,
        });
    }

    /// Where the terms of the path's last edge begin.
    #[inline(always)]
    fn first_edge_term(&self) -> usize {
        (self.path.len() - 1) * self.buffers.size.div_ceil(WIDTH)
    }

    /// Computes the [`EdgeTerms`] of the path's last edge, across which its feature's `z` goes from
    /// `before` to `after`.
    #[inline(always)]
    fn set_edge_terms<S: Simd>(&mut self, simd: S, rule: &Quadrature, before: f64, after: f64) {
        let (first, count) = (self.first_edge_term(), rule.points.len());
        let edge_terms = &mut scratch(&mut self.edge_terms, first + count)[first..];
        for at in 0..count {
            let t = f64x8::load_array_ref(simd, &rule.points[at]);
            let weight = f64x8::load_array_ref(simd, &rule.weights[at]);
            let rest = f64x8::splat(simd, 1.0) - t;
            let (old, new) = (rest * before + t, rest * after + t);
            let inverse = f64x8::splat(simd, 1.0) / (old * new * rest);
            let per_old = inverse * new * rest;
            (new * per_old).store_array(&mut edge_terms[at].ratios[0]);
            (rest * after * per_old).store_array(&mut edge_terms[at].ratios[1]);
            (weight * rest * inverse * (before - after))
                .store_array(&mut edge_terms[at].contributions[0]);
            (-weight * new * inverse).store_array(&mut edge_terms[at].contributions[1]);
        }
    }

    /// A new buffer: `scale` times the product of the factors below the path's last edge.
    #[inline(always)]
    fn descend<S: Simd>(&mut self, simd: S, share: f64, scale: f64) -> usize {
        let (buffer, split) = (self.buffers.take(), &self.path[self.path.len() - 1]);
        let edge_terms = &self.edge_terms[self.first_edge_term()..];
        let [from, to] = self.buffers.pair(split.product, buffer);
        let (followed_above, following) = (split.before.rows, self.followed[split.slot].rows);
        let parted_above = f64x8::splat(simd, share * scale);
        for point in 0..from.len() {
            let ratios = &edge_terms[point / WIDTH].ratios;
            let follows = f64x8::splat(simd, ratios[0][point % WIDTH] * scale);
            let parts = f64x8::splat(simd, ratios[1][point % WIDTH] * scale);
            let (from, to) = (&from[point].0, &mut to[point].0);
            for vector in 0..N {
                let parted = mask(simd, followed_above, vector).select(parts, parted_above);
                let ratio = mask(simd, following, vector).select(follows, parted);
                (f64x8::load_array_ref(simd, &from[vector]) * ratio).store_array(&mut to[vector]);
            }
        }
        buffer
    }

    /// Adds the contributions of the edges above a finished leaf, up to the first edge whose
    /// sibling is still to be visited.
    #[inline(always)]
    fn ascend<S: Simd>(&mut self, simd: S, n_outputs: usize) {
        let zero = f64x8::splat(simd, 0.0);
        while let Some(&split) = self.path.last() {
            let edge_terms = &self.edge_terms[self.first_edge_term()..];
            let following = self.followed[split.slot].rows;
            for &(output, buffer) in &self.sums[split.first_sums[split.side]..] {
                let (sums, mut contributions) =
                    (&self.buffers.bands[buffer..][..self.buffers.size], [zero; N]);
                for point in 0..sums.len() {
                    let rates = &edge_terms[point / WIDTH].contributions;
                    let follows = f64x8::splat(simd, rates[0][point % WIDTH]);
                    let parts = f64x8::splat(simd, rates[1][point % WIDTH]);
                    for vector in 0..N {
                        let rate = mask(simd, following, vector).select(follows, parts);
                        contributions[vector] +=
                            f64x8::load_array_ref(simd, &sums[point].0[vector]) * rate;
                    }
                }
                let totals = &mut self.contributions[split.slot * n_outputs + output].0;
                for vector in 0..N {
                    let contribution =
                        mask(simd, split.before.rows, vector).select(contributions[vector], zero);
                    add_to(&mut totals[vector], contribution);
                }
            }
            if split.side == 0 {
                let depth = self.path.len() - 1;
                (self.path[depth].side, self.path[depth].first_sums[1]) = (1, self.sums.len());
                return;
            }
            self.merge(simd, split.first_sums);
            self.followed[split.slot] = split.before;
            self.buffers.free.guarded_push(split.product);
            self.path.pop();
        }
    }

    /// Adds the right child's sums to the left's.
    #[inline(always)]
    fn merge<S: Simd>(&mut self, simd: S, [left, right]: [usize; 2]) {
        for at in (right..self.sums.len()).rev() {
            let (output, buffer) = self.sums[at];
            if let Some(&(_, kept)) = self.sums[left..right].iter().find(|sum| sum.0 == output) {
                let [from, to] = self.buffers.pair(buffer, kept);
                for point in 0..from.len() {
                    for vector in 0..N {
                        let term = f64x8::load_array_ref(simd, &from[point].0[vector]);
                        add_to(&mut to[point].0[vector], term);
                    }
                }
                self.buffers.free.guarded_push(buffer);
                self.sums.swap_remove(at);
            }
        }
    }
}

#[inline(always)]
fn add_to<S: Simd>(total: &mut [f64; WIDTH], term: f64x8<S>) {
    (f64x8::load_array_ref(term.simd, total) + term).store_array(total);
}

#[inline(always)]
fn mask<S: Simd>(simd: S, rows: u64, vector: usize) -> mask64x8<S> {
    mask64x8::from_bitmask(simd, rows >> (vector * WIDTH) & 0xff)
}

/// A child's share of its parent's training weight.
#[inline(always)]
pub fn share(tree: &Tree, left: usize, side: usize) -> f64 {
    tree.stats[left + side].weight / (tree.stats[left].weight + tree.stats[left + 1].weight)
}
