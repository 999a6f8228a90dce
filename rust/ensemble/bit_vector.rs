//! Bit-vector traversal of the top levels of a tree (Lucchese et al. 2015).
//!
//! Up to 63 splits are each tested on every row, with vector comparisons and no branches. The nodes
//! just below them are the *exits*, numbered from left to right, and each row has a bit for each
//! exit.
//!
//! ```text
//! for each band of 32 rows:
//!     ruled_out[row] = 0
//!     for each split:
//!         where the row goes right: ruled_out[row] |= the exits below the left child
//!     the row leaves by the lowest exit that is not ruled out
//! ```

use fearless_simd_macros::simd;

use super::{Ensemble, Tile};
use crate::runtime::memory::GuardedVec;
use crate::runtime::simd::*;
use crate::tree::{Node, Rule, Tree};

const MAX_EXITS: usize = 64;
/// The bit that stands for a missing category.
const LAST_CODE: i64 = 63;
const VECTORS: usize = 4;
const BAND: usize = 8 * VECTORS;
/// A split that fewer than one row in this many reaches is left to interleaved traversal.
const MAX_RARITY: u64 = 32;
/// The kernel needs a transposed tile, which pays with at most this many columns for each tree.
const COLUMNS_PER_TREE: usize = 8;

#[derive(Default)]
pub struct BitVectorTraversal {
    /// The tile's values by band of rows and then by slot.
    bands: Aligned<[[f64; 8]; VECTORS]>,
    /// The tile's columns, or 0 if the kernel is not used on this tile.
    width: usize,
    has_missing: bool,
    tests: Vec<Test>,
    /// By slot, one more than the largest category code in the tile; found on demand.
    n_codes: Vec<Option<u32>>,
}

/// One split of the top levels.
struct Test {
    node: Node,
    slot: usize,
    /// Its position among the top nodes. The children of test `i` are at `2 i + 1` and `2 i + 2`.
    place: usize,
    /// A bit for each exit below the left child.
    left_exits: i64,
    /// For a category, a bit for each code that goes right.
    right_codes: Option<i64>,
}

impl BitVectorTraversal {
    /// Transposes a tile, if that pays for this many trees.
    pub fn enter(&mut self, model: &Ensemble, tile: &Tile, n_trees: usize) {
        let width = model.used_features().len();
        let is_faster = tile.n_rows() >= BAND / 2 && width <= COLUMNS_PER_TREE * n_trees;
        (self.width, self.has_missing) = (if is_faster { width } else { 0 }, tile.has_missing());
        if self.width == 0 {
            return;
        }
        self.n_codes.clear();
        self.n_codes.guarded_resize(width, None);
        let bands = self.bands.scratch(tile.n_rows().div_ceil(BAND) * width);
        for (band, rows) in bands.chunks_mut(width).zip(tile.values().chunks(BAND * width)) {
            for (slot, column) in band.iter_mut().enumerate() {
                let cells = column.as_flattened_mut().iter_mut().zip(rows.chunks_exact(width));
                cells.for_each(|(to, row)| *to = row[slot]);
            }
        }
    }

    /// Sets `places` to the node at which each row leaves the top levels, and returns whether all
    /// exits are leaves.
    #[inline]
    pub fn descend(
        &mut self,
        level: Level,
        model: &Ensemble,
        tree: &Tree,
        places: &mut [u32],
    ) -> bool {
        if self.width == 0 {
            places.fill(0);
            return false;
        }
        let exits = self.list_tests(model, tree, places.len());
        if self.has_missing || !tree.level_ranks.is_empty() {
            dispatch!(level, simd => self.run_tests::<_, false>(simd, &exits, places));
        } else {
            dispatch!(level, simd => self.run_tests::<_, true>(simd, &exits, places));
        }
        2 * self.tests.len() + 1 == tree.nodes.len()
    }

    #[simd]
    fn run_tests<S: Simd, const PLAIN: bool>(
        &self,
        simd: S,
        exits: &[u32; MAX_EXITS],
        places: &mut [u32],
    ) {
        for (band, places) in self.bands.chunks(self.width).zip(places.chunks_mut(BAND)) {
            let mut ruled_out = [i64x8::splat(simd, 0); VECTORS];
            for test in &self.tests {
                for (ruled_out, values) in ruled_out.iter_mut().zip(&band[test.slot]) {
                    let values = f64x8::load_array_ref(simd, values);
                    let right = match test.right_codes {
                        Some(right_codes) if !PLAIN => is_among(values, right_codes),
                        _ => test.node.go_right::<S, PLAIN>(values),
                    };
                    *ruled_out = or_where(right, *ruled_out, test.left_exits);
                }
            }
            let mut bits = [[0; 8]; VECTORS];
            bits.iter_mut().zip(ruled_out).for_each(|(bits, own)| (!own).store_array(bits));
            for (place, open) in places.iter_mut().zip(bits.as_flattened()) {
                *place = exits[open.trailing_zeros() as usize % MAX_EXITS];
            }
        }
    }

    /// Chooses the splits level by level, and returns the exits from left to right.
    fn list_tests(&mut self, model: &Ensemble, tree: &Tree, n_rows: usize) -> [u32; MAX_EXITS] {
        // Preparing a test costs as much as a few steps of a walk, so few rows justify few tests.
        let max_rarity = MAX_RARITY.min(n_rows as u64 / 4);
        let takes_all = tree.nodes.len() < 2 * MAX_EXITS;
        let (mut members, mut place) = ([0; 2 * MAX_EXITS], 0);
        self.tests.clear();
        while place <= 2 * self.tests.len() && self.tests.len() + 1 < MAX_EXITS {
            let (at, rows) = (members[place], |at: usize| u64::from(tree.stats[at].rows));
            let node = tree.nodes[at];
            if !node.is_leaf()
                && (takes_all || rows(at) * max_rarity >= rows(0))
                && let Some(test) = self.test(tree, node, model.slot(node.feature()), place, n_rows)
            {
                let left = 2 * self.tests.len() + 1;
                (members[left], members[left + 1]) = (node.left(), node.left() + 1);
                self.tests.push(test);
            }
            place += 1;
        }
        let (mut counts, mut firsts) = ([1u8; 2 * MAX_EXITS], [0u8; 2 * MAX_EXITS]);
        for (index, test) in self.tests.iter().enumerate().rev() {
            counts[test.place] = counts[2 * index + 1] + counts[2 * index + 2];
        }
        for (index, test) in self.tests.iter_mut().enumerate() {
            let (first, n_left) = (firsts[test.place], counts[2 * index + 1]);
            (firsts[2 * index + 1], firsts[2 * index + 2]) = (first, first + n_left);
            test.left_exits = (((1u64 << n_left) - 1) << first) as i64;
        }
        // A split shares its first exit with its leftmost descendants. Those come later in
        // `members`, so the exit itself is written last.
        let mut exits = [0; MAX_EXITS];
        for (&at, first) in members[..=2 * self.tests.len()].iter().zip(firsts) {
            exits[usize::from(first)] = at as u32;
        }
        exits
    }

    /// `None` for a category with more codes than a word has bits.
    #[inline(always)]
    fn test(
        &mut self,
        tree: &Tree,
        node: Node,
        slot: usize,
        place: usize,
        n_rows: usize,
    ) -> Option<Test> {
        let mut right_codes = None;
        if let Rule::FromRank { .. } = node.rule() {
            let n_codes = *self.n_codes[slot].get_or_insert_with(|| {
                let column = self.bands[slot..].iter().step_by(self.width).flatten().flatten();
                column.take(n_rows).fold(0, |count, &code| count.max((code + 1.0) as u32))
            });
            if i64::from(n_codes) > LAST_CODE {
                return None;
            }
            let bit = |value: f64| i64::from(tree.goes_right::<false>(node, value));
            let missing = bit(f64::NAN) << LAST_CODE;
            right_codes = Some((0..n_codes).fold(missing, |bits, at| bits | bit(at.into()) << at));
        }
        Some(Test { node, slot, place, left_exits: 0, right_codes })
    }
}

/// Whether each code's bit is set. The bit is shifted into the sign.
#[inline(always)]
fn is_among<S: Simd>(codes: f64x8<S>, bits: i64) -> mask64x8<S> {
    let last = i64x8::splat(codes.simd, LAST_CODE);
    let shifts = codes.simd_ge(0.0).select(round_to_low_bits(codes) & last, last);
    (i64x8::splat(codes.simd, bits) << (last - shifts)).simd_lt(0)
}
