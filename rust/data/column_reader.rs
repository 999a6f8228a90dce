//! Reading the ranks of whole columns, one column after another, whatever their storage.

use super::{BLOCK, Table, packed};
use crate::runtime::memory::GuardedVec;

/// Keeps a compact copy of the packed block that it read last. In a wide table a block's rows lie
/// on different pages, and each of its 32 columns would otherwise pay for those cache misses.
#[derive(Default)]
pub struct ColumnReader {
    block: Option<usize>,
    words: Vec<u64>,
    ranks: Vec<u8>,
}

impl ColumnReader {
    /// A reader serves one table, and is fastest if columns come in the order of their packed
    /// slots.
    pub fn column<'a>(&'a mut self, table: &'a Table, column: usize) -> ColumnRanks<'a> {
        self.ranks.clear();
        if let Some(slot) = table.packed_slot(column) {
            let block = slot / BLOCK;
            if self.block.replace(block) != Some(block) {
                self.words.clear();
                self.words
                    .guarded_extend((0..table.n_rows()).map(|row| table.packed.word(block, row)));
            }
            self.ranks.guarded_extend(
                self.words.iter().map(|&word| packed::rank(word, slot % BLOCK) as u8),
            );
        }
        ColumnRanks { table, column, unpacked: &self.ranks }
    }
}

#[derive(Clone, Copy)]
pub struct ColumnRanks<'a> {
    table: &'a Table,
    pub column: usize,
    unpacked: &'a [u8],
}

impl ColumnRanks<'_> {
    /// As [`Table::for_each_rank`].
    #[inline]
    pub fn for_each_rank(self, mut visit: impl FnMut(usize, usize)) -> Option<usize> {
        if self.unpacked.is_empty() {
            return self.table.for_each_rank(self.column, visit);
        }
        self.unpacked.iter().enumerate().for_each(|(row, &rank)| visit(row, rank.into()));
        None
    }
}
