//! Puts each feature's ranks into at most 128 bins, once for all trees, and sums rows' terms by
//! bin.
//!
//! A row's bins lie side by side, so that one visit to the row serves sixteen features. A
//! *wide* feature has more levels than that many bins. It keeps one for each, and is summed from
//! its ranks.

use std::ops::Range;

use super::sparse_binning::SparseBins;
use crate::Result;
use crate::data::Table;
use crate::objective::FixedPair;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};
use crate::runtime::parallel::Job;
use crate::runtime::simd::prefetch;
use crate::split::EXACT_TABLE_ROWS;

/// The numbers of rows for which a table is binned. A shorter table is searched exactly. In a
/// longer one, rounding the targets once for a whole tree would be too coarse.
const BINNED_ROWS: Range<usize> = EXACT_TABLE_ROWS + 1..1 << 25;
/// With fewer rows in the mean leaf, scoring bins costs more than reading rows.
const MIN_ROWS_PER_LEAF: usize = 16;
/// Bounds the bins in the histograms of one tree's leaves.
const MAX_TREE_BINS: usize = 1 << 24;

/// Bin 0 holds the missing values. Sixteen histograms of this size stay in the first-level cache.
pub const BINS: usize = 128;
/// Every node clears and scans all bins, so a sparse feature gets one for this many stored cells.
const STORED_PER_BIN: usize = 8;
const MIN_BINS: usize = 8;
/// The features whose bins are stored together.
const GROUP: usize = 16;
const PREFETCH_DISTANCE: usize = 16;
const TASK_ROWS: usize = 4096;
/// Threads share the summing of a node if its rows times features reach this.
pub const MIN_SHARED_CELLS: usize = 300_000;

/// Spreads a feature's ranks evenly over its bins, or gives each its own if there are few. The
/// lowest rank has a bin to itself, since it often stands for the zeros of most rows.
#[derive(Clone, Copy)]
pub struct BinScale {
    pub largest_rank: i32,
    /// Bins for each rank, times 2^32.
    density: u64,
}

impl BinScale {
    pub fn new(largest_rank: usize, max_bins: usize) -> Self {
        let density = ((max_bins as u64 - 2) << 32) / (largest_rank.max(max_bins - 1) - 1) as u64;
        Self { largest_rank: largest_rank as i32, density }
    }

    pub fn is_exact(self) -> bool {
        self.density == 1 << 32
    }

    #[inline(always)]
    pub fn bin(self, rank: usize) -> usize {
        let above_lowest = (rank.saturating_sub(1) as u64 * self.density).div_ceil(1 << 32);
        above_lowest as usize + usize::from(rank > 0)
    }

    #[inline(always)]
    pub fn n_bins(self) -> usize {
        self.bin(self.largest_rank as usize) + 1
    }

    /// The ranks of a bin other than 0.
    pub fn ranks(self, bin: usize) -> Range<i32> {
        let end = |bin: usize| (((bin as u64 - 1) << 32) / self.density + 2) as i32;
        if bin == 1 { 1..2 } else { end(bin - 1)..end(bin) }
    }
}

pub struct BinnedTable {
    /// The features that are not packed, except sparse ones with too few stored cells to fill a
    /// leaf. The wide ones come last.
    pub features: Vec<i32>,
    n_narrow: usize,
    pub scales: Vec<BinScale>,
    /// Each feature's first bin, and then the number of all bins.
    starts: Vec<usize>,
    cells: StoredBins,
}

enum StoredBins {
    /// Each group of features, row by row. Every feature has room for all of [`BINS`].
    Dense(Vec<Vec<[u8; GROUP]>>),
    Sparse(SparseBins),
}

impl BinnedTable {
    /// The most bins that trees of this many leaves can afford, or `None` if the table does not
    /// suit histograms at all.
    pub fn bin_budget(table: &Table, n_leaves: usize) -> Option<usize> {
        let n_rows = table.n_rows();
        let suits = BINNED_ROWS.contains(&n_rows) && n_rows / n_leaves >= MIN_ROWS_PER_LEAF;
        // Three sums are set aside for every column, which is what it needs if it is packed.
        suits.then(|| (MAX_TREE_BINS / n_leaves).checked_sub(3 * table.n_columns()))?
    }

    /// `None` if there would be more than `max_bins`.
    pub fn new(
        table: &Table,
        unpacked: &[i32],
        min_rows: usize,
        max_bins: usize,
        job: &Job,
    ) -> Result<Option<Self>> {
        let mut features = memory::copied(unpacked);
        if let Some(sparse) = &table.sparse {
            features.retain(|&feature| sparse.column(feature as usize).len() >= min_rows);
        }
        features.sort_unstable_by_key(|&feature| (is_wide(table, feature), feature));
        let n_narrow = features.partition_point(|&feature| !is_wide(table, feature));
        let scales = job.map(&features, |(): &mut (), &feature| {
            let mut largest = table.levels[feature as usize] as usize;
            if is_wide(table, feature) {
                return Ok(BinScale::new(largest, largest + 1));
            }
            let of_zero =
                table.for_each_rank(feature as usize, |_, rank| largest = largest.max(rank));
            let max_bins = table.sparse.as_ref().map_or(BINS, |sparse| {
                (sparse.column(feature as usize).len() / STORED_PER_BIN).clamp(MIN_BINS, BINS)
            });
            Ok(BinScale::new(largest.max(of_zero.unwrap_or(0)), max_bins))
        })?;
        let mut starts = vec![0];
        for (place, scale) in scales.iter().enumerate() {
            starts.guarded_push(
                starts[place] + scale.n_bins().max(if table.sparse.is_some() { 0 } else { BINS }),
            );
        }
        if starts[features.len()] > max_bins || features.is_empty() && table.packed.n_blocks() == 0
        {
            return Ok(None);
        }
        let cells = match &table.sparse {
            Some(ranks) => StoredBins::Sparse(SparseBins::new(ranks, &features, &scales, &starts)),
            None => StoredBins::Dense(dense_groups(
                table,
                &features[..n_narrow],
                &scales[..n_narrow],
                job,
            )?),
        };
        Ok(Some(Self { features, n_narrow, scales, starts, cells }))
    }

    /// The position of a feature that is not packed, in a dense table.
    pub fn place(&self, table: &Table, feature: usize) -> usize {
        let key = |&feature: &i32| (is_wide(table, feature), feature);
        self.features.binary_search_by_key(&key(&(feature as i32)), key).expect("it is binned")
    }

    /// The part of a node's sums that belongs to the feature at this position.
    #[inline(always)]
    pub fn of<'a>(
        &self,
        place: usize,
        sums: &'a [FixedPair],
        n_channels: usize,
    ) -> &'a [FixedPair] {
        &sums[self.starts[place] * n_channels..][..self.scales[place].n_bins() * n_channels]
    }

    /// Where a sparse feature's zeros are among all bins.
    #[inline(always)]
    pub fn zero_bin(&self, place: usize) -> Option<usize> {
        let StoredBins::Sparse(sparse) = &self.cells else { return None };
        Some(sparse.zero_bins[place] as usize)
    }

    /// Sums the rows' terms by feature and bin into `sums[0]`; other threads use the further ones.
    /// The channels of a row lie side by side in `terms`, and so do those of a bin.
    pub fn sum(
        &self,
        table: &Table,
        rows: &[i32],
        terms: &[FixedPair],
        n_channels: usize,
        sums: &mut [Vec<FixedPair>],
        job: &Job,
    ) -> Result<()> {
        let n_features = self.features.len();
        let is_shared = rows.len() * n_features >= MIN_SHARED_CELLS
            && (rows.len() > TASK_ROWS || matches!(self.cells, StoredBins::Dense(_)));
        let sums = if is_shared { sums } else { &mut sums[..1] };
        for sums in &mut *sums {
            // With one spare histogram at the end, any byte is a valid index and needs no check.
            sums.guarded_resize((self.starts[n_features] + BINS) * n_channels, 0);
            sums.fill(0);
        }
        match &self.cells {
            StoredBins::Dense(groups) => {
                let bands = rows.chunks(TASK_ROWS);
                let n_parts = groups.len() + n_features - self.n_narrow;
                let tasks = bands.flat_map(|rows| (0..n_parts).map(move |at| (rows, at)));
                job.map_with(sums, tasks, |sums, (rows, group)| {
                    if let Some(wide) = group.checked_sub(groups.len()) {
                        self.add_wide(table, self.n_narrow + wide, rows, terms, n_channels, sums);
                        return Ok(());
                    }
                    let width = GROUP.min(self.n_narrow - group * GROUP);
                    let add = if n_channels == 1 { kernel::<1>(width) } else { kernel::<2>(width) };
                    add(
                        &groups[group],
                        rows,
                        terms,
                        &mut sums[group * GROUP * BINS * n_channels..],
                    );
                    Ok(())
                })?
            }
            StoredBins::Sparse(cells) => {
                job.map_with(sums, rows.chunks(TASK_ROWS), |sums, rows| {
                    cells.add_rows(rows, terms, n_channels, sums);
                    Ok(())
                })?
            }
        };
        let (total, parts) = sums.split_first_mut().expect("there is a thread");
        for part in parts {
            total.iter_mut().zip(&*part).for_each(|(total, part)| *total += part);
        }
        Ok(())
    }

    fn add_wide(
        &self,
        table: &Table,
        place: usize,
        rows: &[i32],
        terms: &[FixedPair],
        n_channels: usize,
        sums: &mut [FixedPair],
    ) {
        let ranks = table.ranks.column(self.features[place] as usize);
        let sums = &mut sums[self.starts[place] * n_channels..];
        for channel in 0..n_channels {
            for row in rows.iter().map(|&row| row as usize) {
                sums[ranks.rank(row) * n_channels + channel] += terms[row * n_channels + channel];
            }
        }
    }
}

fn is_wide(table: &Table, feature: i32) -> bool {
    table.levels[feature as usize] as usize >= BINS
}

fn dense_groups(
    table: &Table,
    features: &[i32],
    scales: &[BinScale],
    job: &Job,
) -> Result<Vec<Vec<[u8; GROUP]>>> {
    let mut groups: Vec<Vec<[u8; GROUP]>> =
        features.chunks(GROUP).map(|_| memory::zeroed(table.n_rows())).guarded_collect();
    let tasks = groups.iter_mut().enumerate().flat_map(|(group, cells)| {
        cells.chunks_mut(TASK_ROWS).enumerate().map(move |(band, cells)| (group, band, cells))
    });
    job.map(tasks, |(): &mut (), (group, band, cells)| {
        for (lane, scale) in scales[group * GROUP..].iter().take(GROUP).enumerate() {
            let ranks = table.ranks.column(features[group * GROUP + lane] as usize);
            for (row, cells) in (band * TASK_ROWS..).zip(&mut *cells) {
                cells[lane] = scale.bin(ranks.rank(row)) as u8;
            }
        }
        Ok(())
    })?;
    Ok(groups)
}

type Kernel = fn(&[[u8; GROUP]], &[i32], &[FixedPair], &mut [FixedPair]);

fn kernel<const CHANNELS: usize>(width: usize) -> Kernel {
    macro_rules! by_width {
        ($($width:literal)+) => { [$(add_rows::<$width, CHANNELS> as Kernel),+] };
    }
    by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)[width - 1]
}

/// For a group of `WIDTH` features:
///
/// ```text
/// for each row, and each feature: histogram[feature][the row's bin] += the row's terms
/// ```
fn add_rows<const WIDTH: usize, const CHANNELS: usize>(
    cells: &[[u8; GROUP]],
    rows: &[i32],
    terms: &[FixedPair],
    sums: &mut [FixedPair],
) {
    let terms = &terms.as_chunks::<CHANNELS>().0[..cells.len()];
    let sums = &mut sums.as_chunks_mut::<CHANNELS>().0[..(WIDTH + 1) * BINS];
    for (at, &row) in rows.iter().enumerate() {
        if let Some(&later) = rows.get(at + PREFETCH_DISTANCE) {
            prefetch(cells, later as usize);
            prefetch(terms, later as usize);
        }
        // One load for all bins. Separate loads would each have to be checked against the stores
        // before.
        let (bins, term) = (u128::from_le_bytes(cells[row as usize]), terms[row as usize]);
        for lane in 0..WIDTH {
            let sum = &mut sums[lane * BINS + usize::from((bins >> (8 * lane)) as u8)];
            let mut new = *sum;
            for channel in 0..CHANNELS {
                new[channel] = new[channel].wrapping_add(term[channel]);
            }
            *sum = new;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bin_holds_exactly_its_ranks() {
        for largest in [1, 126, 127, 128, 129, 255, 1000, 65_537] {
            let scale = BinScale::new(largest, BINS);
            assert_eq!(scale.bin(0), 0);
            for rank in 1..=largest {
                let bin = scale.bin(rank);
                assert!(bin < BINS && scale.ranks(bin).contains(&(rank as i32)));
                assert!(bin == rank || !scale.is_exact());
            }
        }
    }
}
