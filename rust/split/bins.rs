//! A table's keys in at most 128 bins, made once for all trees, and sums of words by bin.
//!
//! A row's bins lie side by side, so that one visit to the row serves sixteen features.

use std::ops::Range;

use crate::Result;
use crate::criterion::Word;
use crate::data::Table;
use crate::parallel::Job;

/// Bin 0 holds the missing values. Sixteen histograms of this size stay in the first-level cache.
pub const BINS: usize = 128;
const GROUP: usize = 16;
const ROWS_AHEAD: usize = 16;
const TASK_ROWS: usize = 4096;
/// Threads share a node from this many rows times features.
pub const MIN_SHARED_CELLS: usize = 100_000;

/// Deals a feature's keys evenly to its bins, or one to each if there are few.
#[derive(Clone, Copy)]
pub struct Scale {
    pub largest_key: i32,
    /// Bins for each key, times 2^32.
    density: u64,
}

impl Scale {
    pub fn new(largest_key: usize) -> Self {
        let density = ((BINS as u64 - 1) << 32) / largest_key.max(BINS - 1) as u64;
        Self { largest_key: largest_key as i32, density }
    }

    pub fn is_exact(self) -> bool {
        (self.largest_key as usize) < BINS
    }

    #[inline(always)]
    pub fn bin(self, key: usize) -> usize {
        (((key as u64 * self.density + (1 << 32)) - self.density) >> 32) as usize
    }

    /// The keys of a bin other than 0.
    pub fn keys(self, bin: usize) -> Range<i32> {
        let first = |bin: usize| (((bin as u64 - 1) << 32).div_ceil(self.density) + 1) as i32;
        first(bin)..first(bin + 1)
    }
}

pub struct Bins {
    /// For each feature that is not packed, in order.
    pub scales: Vec<Scale>,
    /// Each group of features, row by row.
    groups: Vec<Vec<[u8; GROUP]>>,
}

impl Bins {
    /// Whether the table is dense, and every level can have a bin of its own.
    pub fn can_hold(table: &Table) -> bool {
        table.sparse.is_none() && table.levels.iter().all(|&levels| (levels as usize) < BINS)
    }

    pub fn new(table: &Table, singles: &[i32], job: &Job) -> Result<Self> {
        let (n_rows, n_features) = (table.n_rows(), singles.len());
        let scales = job.map(singles, |(): &mut (), &feature| {
            let feature = feature as usize;
            let keys = table.ranks.column(feature);
            let largest = (0..n_rows).map(|row| keys.key(row)).max().unwrap_or(0);
            Ok(Scale::new(largest.max(table.levels[feature] as usize)))
        })?;
        let mut groups = vec![vec![[0; GROUP]; n_rows]; n_features.div_ceil(GROUP)];
        let tasks = groups.iter_mut().enumerate().flat_map(|(group, cells)| {
            cells.chunks_mut(TASK_ROWS).enumerate().map(move |(band, cells)| (group, band, cells))
        });
        job.map(tasks, |(): &mut (), (group, band, cells)| {
            for (lane, scale) in scales[group * GROUP..].iter().take(GROUP).enumerate() {
                let keys = table.ranks.column(singles[group * GROUP + lane] as usize);
                for (row, cells) in (band * TASK_ROWS..).zip(&mut *cells) {
                    cells[lane] = scale.bin(keys.key(row)) as u8;
                }
            }
            Ok(())
        })?;
        Ok(Self { scales, groups })
    }

    /// Sums the rows' words by feature and bin into `sums[0]`; other threads use the further ones.
    /// The passes of a row lie side by side in `words`, and so do those of a bin.
    pub fn sum(
        &self,
        rows: &[i32],
        words: &[Word],
        n_passes: usize,
        sums: &mut [Vec<Word>],
        job: &Job,
    ) -> Result<()> {
        let n_features = self.scales.len();
        let sums = if rows.len() * n_features >= MIN_SHARED_CELLS { sums } else { &mut sums[..1] };
        for sums in &mut *sums {
            // The spare histogram lets any byte be an index without a check.
            sums.resize((n_features + 1) * BINS * n_passes, 0);
            sums.fill(0);
        }
        let groups = 0..self.groups.len();
        let tasks =
            rows.chunks(TASK_ROWS).flat_map(|rows| groups.clone().map(move |at| (rows, at)));
        job.map_with(sums, tasks, |sums, (rows, group)| {
            let width = GROUP.min(n_features - group * GROUP);
            let add = if n_passes == 1 { kernel::<1>(width) } else { kernel::<2>(width) };
            add(&self.groups[group], rows, words, &mut sums[group * GROUP * BINS * n_passes..]);
            Ok(())
        })?;
        let (total, parts) = sums.split_first_mut().expect("there is a thread");
        for part in parts {
            total.iter_mut().zip(&*part).for_each(|(total, part)| *total += part);
        }
        Ok(())
    }
}

type Kernel = fn(&[[u8; GROUP]], &[i32], &[Word], &mut [Word]);

fn kernel<const PASSES: usize>(width: usize) -> Kernel {
    macro_rules! by_width {
        ($($width:literal)+) => { [$(add_rows::<$width, PASSES> as Kernel),+] };
    }
    by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)[width - 1]
}

fn add_rows<const WIDTH: usize, const PASSES: usize>(
    cells: &[[u8; GROUP]],
    rows: &[i32],
    words: &[Word],
    sums: &mut [Word],
) {
    let words = &words.as_chunks::<PASSES>().0[..cells.len()];
    let sums = &mut sums.as_chunks_mut::<PASSES>().0[..(WIDTH + 1) * BINS];
    for (at, &row) in rows.iter().enumerate() {
        if let Some(&later) = rows.get(at + ROWS_AHEAD) {
            prefetch(cells, later as usize);
            prefetch(words, later as usize);
        }
        // One load, since a load for each bin would have to pass the stores before it.
        let (bins, word) = (u128::from_le_bytes(cells[row as usize]), words[row as usize]);
        for lane in 0..WIDTH {
            let sum = &mut sums[lane * BINS + usize::from((bins >> (8 * lane)) as u8)];
            let mut new = *sum;
            for pass in 0..PASSES {
                new[pass] = new[pass].wrapping_add(word[pass]);
            }
            *sum = new;
        }
    }
}

#[inline(always)]
fn prefetch<T>(items: &[T], at: usize) {
    let _address = items.as_ptr().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bin_holds_exactly_its_keys() {
        for largest in [1, 126, 127, 128, 129, 255, 1000, 65_537] {
            let scale = Scale::new(largest);
            assert_eq!(scale.bin(0), 0);
            for key in 1..=largest {
                let bin = scale.bin(key);
                assert!(bin < BINS && scale.keys(bin).contains(&(key as i32)));
                assert!(bin == key || !scale.is_exact());
            }
        }
    }
}
