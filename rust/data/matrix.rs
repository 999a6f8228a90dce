//! The input as the caller holds it, borrowed and read as `f64`, with NaN for a missing value.
//!
//! A dense matrix is made of parts, each of one numeric type or of packed calls, so that a data
//! frame needs no copy. A matrix for prediction may leave out columns that the model does not use.

use std::ops::Range;

use super::block::with_cells;
use super::{Calls, Cells, Compressed, DenseBlock, MAX_COLUMNS, MAX_ROWS};
use crate::Result;
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect};

/// Some columns of a dense matrix.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    Cells(DenseBlock<'a>),
    Calls(Calls<'a>),
}

impl Part<'_> {
    #[inline(always)]
    fn get(&self, row: usize, column: usize) -> f64 {
        match self {
            Self::Cells(block) => {
                with_cells!(block.cells, |cells, widen| widen(cells[block.index(row, column)]))
            }
            Self::Calls(calls) => calls.get(row, column),
        }
    }

    fn read(&self, rows: Range<usize>, columns: &[u32], out: &mut [f64], strides: [usize; 2]) {
        match self {
            Self::Cells(block) => block.read(rows, columns, out, strides),
            Self::Calls(calls) => calls.read(rows, columns, out, strides),
        }
    }
}

enum Storage<'a> {
    /// `places[column]` is a part and a position in it. Without places, one part has all columns.
    Dense {
        parts: Vec<Part<'a>>,
        places: Vec<Option<(u32, u32)>>,
    },
    Sparse(Compressed<'a>),
    /// The columns of `source`, and then the same again with row `order[i]` in place of row `i`.
    Doubled {
        source: &'a Matrix<'a>,
        order: &'a [u32],
    },
}

pub struct Matrix<'a> {
    n_rows: usize,
    n_columns: usize,
    storage: Storage<'a>,
}

impl<'a> Matrix<'a> {
    fn new(n_rows: usize, n_columns: usize, storage: Storage<'a>) -> Result<Self> {
        ensure!(
            (1..=MAX_ROWS).contains(&n_rows),
            "X has {n_rows} rows; 1 to {MAX_ROWS} can be used"
        );
        ensure!(n_columns <= MAX_COLUMNS, "X has {n_columns} columns; the limit is {MAX_COLUMNS}");
        Ok(Self { n_rows, n_columns, storage })
    }

    /// A matrix whose columns are all in one part.
    pub fn whole(n_rows: usize, n_columns: usize, part: Part<'a>) -> Result<Self> {
        Self::new(n_rows, n_columns, Storage::Dense { parts: vec![part], places: Vec::new() })
    }

    pub fn row_major(n_rows: usize, n_columns: usize, cells: Cells<'a>) -> Result<Self> {
        let block = DenseBlock { cells, origin: 0, strides: [n_columns as isize, 1] };
        Self::whole(n_rows, n_columns, Part::Cells(block))
    }

    /// Parts with the matrix position of each of their columns. Columns may be left out.
    pub fn from_parts(
        n_rows: usize,
        n_columns: usize,
        parts: &[(Part<'a>, &[i64])],
    ) -> Result<Self> {
        let mut places = memory::filled(None, n_columns);
        for (part, (_, positions)) in parts.iter().enumerate() {
            for (within, &position) in positions.iter().enumerate() {
                ensure!((position as usize) < n_columns, "there is no column {position}");
                places[position as usize] = Some((part as u32, within as u32));
            }
        }
        let parts = parts.iter().map(|part| part.0).guarded_collect();
        Self::new(n_rows, n_columns, Storage::Dense { parts, places })
    }

    pub fn sparse(n_rows: usize, n_columns: usize, lines: Compressed<'a>) -> Result<Self> {
        let (n_lines, length) =
            if lines.by_column { (n_columns, n_rows) } else { (n_rows, n_columns) };
        let in_order = |line| lines.indices[lines.span(line)].is_sorted_by(|a, b| a < b);
        ensure!(
            lines.starts.len() == n_lines + 1
                && lines.starts[0] == 0
                && lines.starts.is_sorted()
                && lines.starts[n_lines] as usize <= lines.indices.len().min(lines.values.len())
                && lines.indices.iter().all(|&index| (index as usize) < length)
                && (0..n_lines).all(in_order),
            "the sparse matrix X has inconsistent indices"
        );
        Self::new(n_rows, n_columns, Storage::Sparse(lines))
    }

    /// A view of `source` beside a copy of it whose row `i` is its row `order[i]`.
    pub fn beside_shuffled(source: &'a Matrix<'a>, order: &'a [u32]) -> Result<Self> {
        source.require(0..source.n_columns)?;
        Self::new(source.n_rows, 2 * source.n_columns, Storage::Doubled { source, order })
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    pub fn n_columns(&self) -> usize {
        self.n_columns
    }

    pub fn compressed(&self) -> Option<&Compressed<'a>> {
        match &self.storage {
            Storage::Sparse(lines) => Some(lines),
            _ => None,
        }
    }

    /// As [`Matrix::compressed`], for a fit, which cannot use a matrix that is stored by row.
    pub fn sparse_columns(&self) -> Result<Option<&Compressed<'a>>> {
        ensure!(
            self.compressed().is_none_or(|lines| lines.by_column),
            "a sparse matrix must be stored by column for fitting"
        );
        Ok(self.compressed())
    }

    /// The calls that hold a column, if any do, and its place among them.
    pub(super) fn calls(&self, column: usize) -> Option<(&Calls<'a>, usize)> {
        let Storage::Dense { parts, places } = &self.storage else { return None };
        let (part, within) = locate(places, column as u32);
        match &parts[part as usize] {
            Part::Calls(calls) => Some((calls, within as usize)),
            Part::Cells(_) => None,
        }
    }

    /// Reading a column is valid only after it has passed this check.
    pub fn require(&self, columns: impl IntoIterator<Item = usize>) -> Result<()> {
        for column in columns {
            ensure!(self.has_column(column), "X lacks column {column}");
        }
        Ok(())
    }

    /// False for a column that is in no part.
    #[inline]
    pub(super) fn has_column(&self, column: usize) -> bool {
        match &self.storage {
            Storage::Dense { places, .. } => places.is_empty() || places[column].is_some(),
            _ => true,
        }
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        match &self.storage {
            Storage::Dense { parts, places } => {
                let (part, column) = locate(places, column as u32);
                parts[part as usize].get(row, column as usize)
            }
            Storage::Sparse(lines) => lines.get(row, column),
            Storage::Doubled { source, order } => source.get_doubled(order, row, column),
        }
    }

    /// The value of each (row, column), or NaN for a row past the last.
    pub fn gather(&self, places: &[[u32; 2]], out: &mut [f64]) {
        #[inline(always)]
        fn fill(
            n_rows: usize,
            places: &[[u32; 2]],
            out: &mut [f64],
            get: impl Fn(usize, usize) -> f64,
        ) {
            for (to, &[row, column]) in out.iter_mut().zip(places) {
                let is_inside = (row as usize) < n_rows;
                *to = if is_inside { get(row as usize, column as usize) } else { f64::NAN };
            }
        }
        // The cell type is resolved outside the loop, which leaves so few instructions between
        // loads that their cache misses overlap.
        if let Storage::Dense { parts, places: columns } = &self.storage
            && let ([Part::Cells(block)], []) = (&parts[..], &columns[..])
        {
            return with_cells!(block.cells, |cells, widen| {
                fill(self.n_rows, places, out, |row, column| widen(cells[block.index(row, column)]))
            });
        }
        fill(self.n_rows, places, out, |row, column| self.get(row, column));
    }

    /// Kept apart so that `get` is not recursive, and can be inlined.
    #[inline(never)]
    fn get_doubled(&self, order: &[u32], row: usize, column: usize) -> f64 {
        match column.checked_sub(self.n_columns) {
            Some(column) => self.get(order[row] as usize, column),
            None => self.get(row, column),
        }
    }

    /// Copies cell (`rows.start + i`, `columns[j]`) to `out[i * strides[0] + j * strides[1]]`. The
    /// columns are in increasing order, and one of the strides is 1.
    pub fn read(&self, rows: Range<usize>, columns: &[u32], out: &mut [f64], strides: [usize; 2]) {
        match &self.storage {
            Storage::Dense { parts, places } if places.is_empty() => {
                parts[0].read(rows, columns, out, strides);
            }
            Storage::Dense { parts, places } => {
                let located: Vec<_> =
                    columns.iter().map(|&column| locate(places, column)).guarded_collect();
                let mut done = 0;
                for run in located.chunk_by(|a, b| a.0 == b.0) {
                    let within: Vec<u32> = run.iter().map(|place| place.1).guarded_collect();
                    let out = &mut out[done * strides[1]..];
                    parts[run[0].0 as usize].read(rows.clone(), &within, out, strides);
                    done += run.len();
                }
            }
            Storage::Sparse(lines) => lines.read(rows, columns, out, strides),
            Storage::Doubled { source, order } => {
                let (n_rows, width) = (self.n_rows, source.n_columns as u32);
                let (own, copies) = columns.split_at(columns.partition_point(|&at| at < width));
                if !own.is_empty() {
                    source.read(rows.clone(), own, out, strides);
                }
                let copied: Vec<u32> = copies.iter().map(|column| column - width).guarded_collect();
                let mut whole = memory::zeroed(n_rows * copied.len());
                source.read(0..n_rows, &copied, &mut whole, [1, n_rows]);
                for (j, column) in (own.len()..).zip(whole.chunks(n_rows)) {
                    for (i, &row) in order[rows.clone()].iter().enumerate() {
                        out[i * strides[0] + j * strides[1]] = column[row as usize];
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn locate(places: &[Option<(u32, u32)>], column: u32) -> (u32, u32) {
    places.get(column as usize).map_or((0, column), |place| place.expect("column was required"))
}
