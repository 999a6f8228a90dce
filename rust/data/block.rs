//! Dense columns of one numeric type, with any strides, and their conversion to floats.
//!
//! Copying a rectangle of cells picks the loop order that reads and writes contiguous memory. If
//! source and destination have opposite layouts, it transposes a band of rows at a time.

use crate::runtime::memory;
use std::ops::Range;

/// The memory of a block, in its own type.
#[derive(Clone, Copy)]
pub enum Cells<'a> {
    F64(&'a [f64]),
    F32(&'a [f32]),
    I8(&'a [i8]),
    U8(&'a [u8]),
    I16(&'a [i16]),
    U16(&'a [u16]),
    I32(&'a [i32]),
    U32(&'a [u32]),
    I64(&'a [i64]),
}

/// Evaluates the body once for each cell type, with `$widen` turning a cell into an `f64`.
macro_rules! with_cells {
    ($cells:expr, |$slice:ident, $widen:ident| $body:expr) => {
        with_cells!($cells, $slice, $widen, $body, F64 f64, F32 f32, I8 i8, U8 u8, I16 i16,
            U16 u16, I32 i32, U32 u32, I64 i64)
    };
    ($cells:expr, $slice:ident, $widen:ident, $body:expr, $($variant:ident $cell:ty),+) => {
        match $cells {
            $(Cells::$variant($slice) => {
                let $widen = |cell: $cell| cell as f64;
                $body
            })+
        }
    };
}
pub(super) use with_cells;

/// Cell (row, column) is `cells[origin + row * strides[0] + column * strides[1]]`.
#[derive(Clone, Copy)]
pub struct DenseBlock<'a> {
    pub cells: Cells<'a>,
    pub origin: usize,
    pub strides: [isize; 2],
}

impl DenseBlock<'_> {
    #[inline(always)]
    pub(super) fn index(&self, row: usize, column: usize) -> usize {
        let offset = row as isize * self.strides[0] + column as isize * self.strides[1];
        self.origin.wrapping_add_signed(offset)
    }

    /// Copies cell (`rows.start + i`, `columns[j]`) to `out[i * strides[0] + j * strides[1]]`.
    pub(super) fn read(
        &self,
        rows: Range<usize>,
        columns: &[u32],
        out: &mut [f64],
        strides: [usize; 2],
    ) {
        const BAND: usize = 64;
        const FEW_COLUMNS: usize = 8;
        let adjacent = self.strides[1] == 1
            && !columns.is_empty()
            && columns.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        with_cells!(self.cells, |cells, widen| {
            if self.strides[0] == 1 && strides[0] == 1 {
                for (j, &column) in columns.iter().enumerate() {
                    let line = &cells[self.index(rows.start, column as usize)..][..rows.len()];
                    out[j * strides[1]..]
                        .iter_mut()
                        .zip(line)
                        .for_each(|(to, &from)| *to = widen(from));
                }
            } else if strides[1] == 1 && adjacent {
                for (i, row) in rows.enumerate() {
                    let line = &cells[self.index(row, columns[0] as usize)..][..columns.len()];
                    let out = &mut out[i * strides[0]..];
                    out.iter_mut().zip(line).for_each(|(to, &from)| *to = widen(from));
                }
            } else if strides[1] == 1 && self.strides[0] != 1 {
                for (i, row) in rows.enumerate() {
                    for (to, &column) in out[i * strides[0]..].iter_mut().zip(columns) {
                        *to = widen(cells[self.index(row, column as usize)]);
                    }
                }
            } else if columns.len() <= FEW_COLUMNS {
                for (i, row) in rows.enumerate() {
                    for (j, &column) in columns.iter().enumerate() {
                        out[i * strides[0] + j * strides[1]] =
                            widen(cells[self.index(row, column as usize)]);
                    }
                }
            } else {
                // A band is first copied row by row, so that its cache misses overlap, and is then
                // transposed within the cache.
                let mut band = memory::with_capacity(BAND.min(rows.len()) * columns.len());
                for first in (0..rows.len()).step_by(BAND) {
                    band.clear();
                    for row in rows.clone().skip(first).take(BAND) {
                        if adjacent {
                            band.extend_from_slice(
                                &cells[self.index(row, columns[0] as usize)..][..columns.len()],
                            );
                        } else {
                            band.extend(
                                columns
                                    .iter()
                                    .map(|&column| cells[self.index(row, column as usize)]),
                            );
                        }
                    }
                    for j in 0..columns.len() {
                        let out = &mut out[first * strides[0] + j * strides[1]..];
                        let line = band.chunks_exact(columns.len()).map(|row| widen(row[j]));
                        if strides[0] == 1 {
                            out.iter_mut().zip(line).for_each(|(to, value)| *to = value);
                        } else {
                            out.iter_mut()
                                .step_by(strides[0])
                                .zip(line)
                                .for_each(|(to, value)| *to = value);
                        }
                    }
                }
            }
        })
    }
}
