//! The bins of a sparse table's stored cells, listed row by row.

use super::binning::BinScale;
use crate::data::SparseRanks;
use crate::objective::FixedPair;
use crate::runtime::memory::{self, GuardedVec};

pub struct SparseBins {
    row_starts: Vec<usize>,
    /// A stored cell's bin, and the bin that holds the zeros of its feature.
    cells: Vec<[u32; 2]>,
    pub zero_bins: Vec<u32>,
}

impl SparseBins {
    /// `starts` has the first bin of each of the features.
    pub fn new(
        ranks: &SparseRanks,
        features: &[i32],
        scales: &[BinScale],
        starts: &[usize],
    ) -> Self {
        let bin =
            |place: usize, rank: i32| (starts[place] + scales[place].bin(rank as usize)) as u32;
        let (mut place_of, mut zero_bins) = (memory::filled(None, ranks.n_columns()), Vec::new());
        for (place, &feature) in features.iter().enumerate() {
            place_of[feature as usize] = Some(place);
            zero_bins.guarded_push(bin(place, ranks.zero_rank(feature as usize)));
        }
        let (mut row_starts, mut cells) = (vec![0], memory::with_capacity(ranks.n_stored()));
        for row in 0..ranks.n_rows() {
            cells.extend(ranks.row(row).iter().filter_map(|&[feature, rank]| {
                place_of[feature as usize].map(|place| [bin(place, rank), zero_bins[place]])
            }));
            row_starts.guarded_push(cells.len());
        }
        Self { row_starts, cells, zero_bins }
    }

    /// Adds every row to each feature's bin of zeros, and moves it from there for each stored cell.
    pub fn add_rows(
        &self,
        rows: &[i32],
        terms: &[FixedPair],
        n_channels: usize,
        sums: &mut [FixedPair],
    ) {
        for channel in 0..n_channels {
            let (sums, mut total) = (&mut sums[channel..], 0);
            for &row in rows {
                let (row, term) = (row as usize, terms[row as usize * n_channels + channel]);
                total += term;
                for &[bin, zero_bin] in &self.cells[self.row_starts[row]..self.row_starts[row + 1]]
                {
                    sums[bin as usize * n_channels] += term;
                    sums[zero_bin as usize * n_channels] -= term;
                }
            }
            self.zero_bins.iter().for_each(|&bin| sums[bin as usize * n_channels] += total);
        }
    }
}
