//! Reading whole columns of a table, one after another.

use super::{BLOCK, Table, packed};

/// Keeps a compact copy of the last packed block. In a wide table each of its rows lies on another
/// page, which its columns would otherwise all pay for, in every pass.
#[derive(Default)]
pub struct Scan {
    block: Option<usize>,
    words: Vec<u64>,
    keys: Vec<u8>,
}

impl Scan {
    /// A scan serves one table, and is fastest in the order of the packed slots.
    pub fn column<'a>(&'a mut self, table: &'a Table, column: usize) -> Scanned<'a> {
        self.keys.clear();
        if let Some(slot) = table.packed_slot(column) {
            let block = slot / BLOCK;
            if self.block.replace(block) != Some(block) {
                self.words.clear();
                self.words.extend((0..table.n_rows()).map(|row| table.packed.word(block, row)));
            }
            self.keys.extend(self.words.iter().map(|&word| packed::key(word, slot % BLOCK) as u8));
        }
        Scanned { table, column, unpacked: &self.keys }
    }
}

#[derive(Clone, Copy)]
pub struct Scanned<'a> {
    table: &'a Table,
    pub column: usize,
    unpacked: &'a [u8],
}

impl Scanned<'_> {
    /// As [`Table::for_each_key`].
    #[inline]
    pub fn for_each_key(self, mut visit: impl FnMut(usize, usize)) -> Option<usize> {
        if self.unpacked.is_empty() {
            return self.table.for_each_key(self.column, visit);
        }
        self.unpacked.iter().enumerate().for_each(|(row, &key)| visit(row, key.into()));
        None
    }
}
