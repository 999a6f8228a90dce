//! Encodes some neighbouring columns of a matrix as ranks.
//!
//! The columns are copied as floats. A category's rank is then its code plus one, a column of few
//! values becomes bit planes if the table may be packed, and any other column is ranked.

use super::ranking::{Ranker, ValueRange};
use super::{BitPlanes, MISSING, Matrix, RankColumns};
use crate::runtime::error::ensure;
use crate::runtime::simd::*;
use crate::{Error, Result};
use fearless_simd_macros::simd;
use std::ops::Range;
use std::sync::Mutex;

/// One thread's scratch space.
#[derive(Default)]
pub struct Encoder {
    ranker: Ranker,
    values: Vec<f64>,
    ranks: Vec<i32>,
}

impl Encoder {
    /// Stores the columns' ranks in `shared`, but returns those that can be packed if `pack` is
    /// set.
    #[simd]
    pub fn encode<S: Simd>(
        &mut self,
        simd: S,
        matrix: &Matrix,
        levels: &[u32],
        columns: Range<usize>,
        pack: bool,
        shared: &Mutex<RankColumns>,
    ) -> Result<Vec<(usize, BitPlanes)>> {
        let calls = |column: usize| matrix.calls(column).filter(|_| pack && levels[column] == 0);
        if let Some(all) = columns.clone().map(calls).collect::<Option<Vec<_>>>() {
            let planes = all.into_iter().map(|(calls, within)| BitPlanes::of_calls(calls, within));
            return Ok(columns.zip(planes).collect());
        }
        let n_rows = matrix.n_rows();
        let stride = padded(n_rows);
        let values = scratch(&mut self.values, stride * columns.len());
        let listed: Vec<u32> = columns.clone().map(|column| column as u32).collect();
        matrix.read(0..n_rows, &listed, values, [1, stride]);
        let ranks = scratch(&mut self.ranks, stride);
        let mut few_valued = Vec::new();
        for (column, values) in columns.zip(values.chunks_mut(stride)) {
            values[n_rows..].fill(f64::NAN);
            let range = ValueRange::of(simd, values);
            if !range.is_finite() {
                return Err(Error::Infinite { column });
            }
            let levels = levels[column];
            let largest = if levels > 0 {
                ensure!(
                    range.high < f64::from(levels),
                    "column {column} has an unknown category code"
                );
                for (rank, &code) in ranks.iter_mut().zip(&*values) {
                    *rank = if code >= 0.0 { code as i32 + 1 } else { MISSING };
                }
                levels as i32
            } else if pack && let Some(planes) = BitPlanes::of(simd, values, n_rows, range) {
                few_valued.push((column, planes));
                continue;
            } else {
                self.ranker.rank(simd, values, n_rows, range, ranks)
            };
            // The lock is poisoned if another thread ran out of memory while it held it.
            let mut shared = shared.lock().map_err(|_| Error::Cancelled)?;
            shared.set(column, &ranks[..n_rows], largest);
        }
        Ok(few_valued)
    }
}
