//! The bins of a sparse table's stored cells, row by row.

use super::bins::Scale;
use crate::criterion::Word;
use crate::data::SparseKeys;

pub struct SparseBins {
    row_starts: Vec<usize>,
    /// A stored cell's bin, and the bin that holds the zeros of its feature.
    cells: Vec<[u32; 2]>,
    pub zero_bins: Vec<u32>,
}

impl SparseBins {
    /// `starts` has the first bin of each of the features.
    pub fn new(keys: &SparseKeys, features: &[i32], scales: &[Scale], starts: &[usize]) -> Self {
        let bin = |place: usize, key: i32| (starts[place] + scales[place].bin(key as usize)) as u32;
        let (mut place_of, mut zero_bins) = (vec![None; keys.n_columns()], Vec::new());
        for (place, &feature) in features.iter().enumerate() {
            place_of[feature as usize] = Some(place);
            zero_bins.push(bin(place, keys.zero_key(feature as usize)));
        }
        let (mut row_starts, mut cells) = (vec![0], Vec::new());
        for row in 0..keys.n_rows() {
            cells.extend(keys.row(row).iter().filter_map(|&[feature, key]| {
                place_of[feature as usize].map(|place| [bin(place, key), zero_bins[place]])
            }));
            row_starts.push(cells.len());
        }
        Self { row_starts, cells, zero_bins }
    }

    /// Every row counts as all zeros, and each stored cell then moves it to another bin.
    pub fn add_rows(&self, rows: &[i32], words: &[Word], n_passes: usize, sums: &mut [Word]) {
        for pass in 0..n_passes {
            let (sums, mut total) = (&mut sums[pass..], 0);
            for &row in rows {
                let (row, word) = (row as usize, words[row as usize * n_passes + pass]);
                total += word;
                for &[bin, zero_bin] in &self.cells[self.row_starts[row]..self.row_starts[row + 1]]
                {
                    sums[bin as usize * n_passes] += word;
                    sums[zero_bin as usize * n_passes] -= word;
                }
            }
            self.zero_bins.iter().for_each(|&bin| sums[bin as usize * n_passes] += total);
        }
    }
}
