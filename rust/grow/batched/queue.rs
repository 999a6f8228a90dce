//! The small nodes that wait for a batch, by their number of rows.

use crate::objective::MAX_BATCHED_ROWS;
use crate::runtime::memory::GuardedVec;
use crate::runtime::simd::LANES;

/// The parts of an open node that a batch needs.
#[derive(Clone, Copy)]
pub struct SmallNode {
    pub id: u32,
    pub start: u32,
    pub depth: u32,
}

#[derive(Default)]
pub struct SizeQueue {
    /// List `i` has the nodes of `i + 1` rows.
    lists: Vec<Vec<SmallNode>>,
    /// A bit for each list that is not empty.
    occupied: u64,
}

impl SizeQueue {
    pub fn clear(&mut self) {
        self.lists.resize(MAX_BATCHED_ROWS, Vec::new());
        if std::mem::take(&mut self.occupied) != 0 {
            self.lists.iter_mut().for_each(Vec::clear);
        }
    }

    #[inline(always)]
    pub fn push(&mut self, len: usize, node: SmallNode) {
        self.lists[len - 1].guarded_push(node);
        self.occupied |= 1 << (len - 1);
    }

    /// The longest node, and its length. Taking the longest first fills a batch with nodes of
    /// similar length, and lets their children join the shorter ones that still wait.
    #[inline(always)]
    pub fn pop_longest(&mut self) -> Option<(usize, SmallNode)> {
        let list = self.occupied.checked_ilog2()? as usize;
        let node = self.lists[list].pop()?;
        self.occupied ^= u64::from(self.lists[list].is_empty()) << list;
        Some((list + 1, node))
    }

    /// Whether the next batch takes fewer instructions, roughly, than its nodes would alone. A
    /// batch costs the same however few lanes it fills.
    #[inline(always)]
    pub fn batch_pays(&self, n_candidates: usize) -> bool {
        let (mut lists, mut count, mut n_rows) = (self.occupied, 0, 0);
        while lists != 0 && count < LANES {
            let list = lists.ilog2() as usize;
            let taken = self.lists[list].len().min(LANES - count);
            (count, n_rows, lists) =
                (count + taken, n_rows + taken * (list + 1), lists ^ 1 << list);
        }
        let longest = (u64::BITS - self.occupied.leading_zeros()) as usize;
        let alone = 900 * count + n_candidates * (60 * count + 10 * n_rows);
        alone > longest * (250 + n_candidates * (90 + longest))
    }
}
