//! Copying whole columns of a matrix into a plain array.

use std::ops::Range;

use super::Matrix;
use crate::Result;
use crate::runtime::error::ensure;
use crate::runtime::memory::GuardedCollect;
use crate::runtime::simd::scratch;

/// Cells pass through a tile of about this many floats, which stays in the cache.
const TILE_CELLS: usize = 1 << 16;
/// A tile of rows spans at least a cache line of a column-major source.
const MIN_TILE_ROWS: usize = 8;

impl Matrix<'_> {
    /// The caller's positions as columns, unless one is out of range or was left out.
    pub fn checked_columns(&self, positions: &[i64]) -> Result<Vec<u32>> {
        let n_columns = self.n_columns();
        for position in positions {
            let exists = (0..n_columns as i64).contains(position);
            ensure!(exists, "there is no column {position} among {n_columns}");
        }
        self.require(positions.iter().map(|&position| position as usize))?;
        Ok(positions.iter().map(|&position| position as u32).guarded_collect())
    }

    /// Fills `out` with one or more columns, in any order, as a column-major or a row-major array.
    /// A column that was left out of the matrix is all NaN.
    pub fn export<T>(
        &self,
        columns: &[u32],
        by_column: bool,
        out: &mut [T],
        convert: impl Fn(f64) -> T,
    ) {
        let (n_rows, width) = (self.n_rows(), columns.len());
        let (length, fewest) = if by_column { (n_rows, 1) } else { (width, MIN_TILE_ROWS) };
        let (step, mut tile) = ((TILE_CELLS / length).max(fewest), Vec::new());
        for (first, out) in (0..).step_by(step).zip(out.chunks_mut(step * length)) {
            let (lines, tile) = (first..first + out.len() / length, scratch(&mut tile, out.len()));
            if by_column {
                self.read_any(0..n_rows, &columns[lines], tile, [1, n_rows]);
            } else {
                self.read_any(lines, columns, tile, [width, 1]);
            }
            out.iter_mut().zip(tile).for_each(|(to, value)| *to = convert(*value));
        }
    }

    /// As [`Matrix::read`], but columns may be in any order, and may have been left out.
    fn read_any(&self, rows: Range<usize>, columns: &[u32], out: &mut [f64], strides: [usize; 2]) {
        let (has, mut done) = (|column: u32| self.has_column(column as usize), 0);
        for run in columns.chunk_by(|&a, &b| a < b && has(a) && has(b)) {
            let out = &mut out[done * strides[1]..];
            if has(run[0]) {
                self.read(rows.clone(), run, out, strides);
            } else {
                (0..rows.len()).for_each(|row| out[row * strides[0]] = f64::NAN);
            }
            done += run.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Cells, DenseBlock, Part};

    #[test]
    fn columns_come_in_the_order_asked_for_in_both_layouts() {
        const N_ROWS: usize = 40_000;
        let cells: Vec<u32> = (0..3 * N_ROWS as u32).collect();
        let block =
            Part::Cells(DenseBlock { cells: Cells::U32(&cells), origin: 0, strides: [3, 1] });
        let matrix = Matrix::from_parts(N_ROWS, 4, &[(block, &[3, 0, 1])]).unwrap();
        let (columns, within) = ([1, 2, 3, 0, 0], [Some(2), None, Some(0), Some(1), Some(1)]);
        for (by_column, strides) in [(true, [1, N_ROWS]), (false, [5, 1])] {
            let mut out = vec![None; 5 * N_ROWS];
            matrix.export(&columns, by_column, &mut out, |x| (!x.is_nan()).then_some(x as usize));
            for (row, at) in (0..N_ROWS).flat_map(|row| (0..5).map(move |at| (row, at))) {
                let expected = within[at].map(|column| 3 * row + column);
                assert_eq!(out[row * strides[0] + at * strides[1]], expected);
            }
        }
        assert_eq!(matrix.checked_columns(&[3, 0]).unwrap(), [3, 0]);
        assert!([-1, 2, 4].iter().all(|&column| matrix.checked_columns(&[column]).is_err()));
    }
}
