//! A borrowed sparse matrix.

use std::ops::Range;

/// CSC or CSR storage, with each line's indices in increasing order.
#[derive(Clone, Copy)]
pub struct Compressed<'a> {
    pub by_column: bool,
    pub starts: &'a [i64],
    pub indices: &'a [i32],
    pub values: &'a [f64],
}

impl<'a> Compressed<'a> {
    pub fn span(&self, line: usize) -> Range<usize> {
        self.starts[line] as usize..self.starts[line + 1] as usize
    }

    pub fn line(&self, line: usize) -> impl Iterator<Item = (usize, f64)> + 'a {
        let (indices, values) = (&self.indices[self.span(line)], &self.values[self.span(line)]);
        indices.iter().zip(values).map(|(&index, &value)| (index as usize, value))
    }

    /// Visits the stored cells among the given rows and columns, by their positions in those.
    /// `position` finds a column among them.
    #[inline]
    pub fn for_each_stored(
        &self,
        rows: Range<usize>,
        columns: &[u32],
        position: impl Fn(usize) -> Option<usize>,
        mut visit: impl FnMut(usize, usize, f64),
    ) {
        if self.by_column {
            for (j, &column) in columns.iter().enumerate() {
                let indices = &self.indices[self.span(column as usize)];
                let skipped = indices.partition_point(|&row| (row as usize) < rows.start);
                let entries = self.line(column as usize).skip(skipped);
                for (row, value) in entries.take_while(|&(row, _)| row < rows.end) {
                    visit(row - rows.start, j, value);
                }
            }
        } else {
            for (i, row) in rows.enumerate() {
                for (column, value) in self.line(row) {
                    if let Some(j) = position(column) {
                        visit(i, j, value);
                    }
                }
            }
        }
    }

    pub(super) fn get(&self, row: usize, column: usize) -> f64 {
        let (line, index) = if self.by_column { (column, row) } else { (row, column) };
        let span = self.span(line);
        let found = self.indices[span.clone()].binary_search(&(index as i32));
        found.map_or(0.0, |at| self.values[span.start + at])
    }
}
