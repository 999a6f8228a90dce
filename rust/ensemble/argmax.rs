//! The likeliest class of each row, without a score for every row and class at once.

use std::hint::select_unpredictable;
use std::ops::Range;

use crate::Result;
use crate::runtime::memory::{self, GuardedVec};
use crate::runtime::parallel::Job;

/// The most scores that a thread holds.
const MAX_BAND_CELLS: usize = 1 << 19;

/// The position of each row's first largest score. `score` fills the zeroed, row-major scores of a
/// band of up to `max_rows` rows.
pub fn argmax_by_band<W: Default + Send>(
    n_rows: usize,
    n_outputs: usize,
    max_rows: usize,
    job: &Job,
    score: impl Fn(&mut W, Range<usize>, &mut [f64]) -> Result<()> + Sync,
) -> Result<Vec<i64>> {
    let (mut out, band) = (memory::zeroed(n_rows), (MAX_BAND_CELLS / n_outputs).clamp(1, max_rows));
    job.fill_rows(&mut out, n_rows, band, |(space, scores): &mut (W, Vec<f64>), rows, out| {
        scores.clear();
        scores.guarded_resize(rows.len() * n_outputs, 0.0);
        score(space, rows, scores)?;
        out.iter_mut().zip(scores.chunks_exact(n_outputs)).for_each(|(to, row)| *to = argmax(row));
        Ok(())
    })?;
    Ok(out)
}

fn argmax(scores: &[f64]) -> i64 {
    let (mut best, mut top) = (0, scores[0]);
    for (at, &score) in (0..).zip(scores) {
        best = select_unpredictable(score > top, at, best);
        top = if score > top { score } else { top };
    }
    best
}
