//! Which rows each tree draws. A tree's bag is recomputed from the seed and the tree's index
//! whenever it is needed, so none is stored.

use crate::Result;
use crate::data::{MAX_ROWS, WEIGHT_RANGE};
use crate::grow::Bag;
use crate::objective::Target;
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec};
use crate::runtime::rng::{Purpose, Rng};

/// Rows of positive weight are drawn with equal chances, and a draw counts with the row's weight.
/// Heavy rows are therefore out of bag as often as any.
#[derive(Clone, PartialEq)]
pub struct Sampling {
    seed: u64,
    n_rows: usize,
    /// `None` takes each row once.
    draws: Option<usize>,
    /// Empty if all are one.
    weights: Vec<f64>,
    whole_weights: bool,
    /// The rows of positive weight; empty if all are.
    eligible: Vec<u32>,
    /// Whether each tree reweights its classes to equal totals of draws.
    balanced: bool,
}

impl Sampling {
    pub fn new(
        seed: u64,
        n_rows: usize,
        draws: Option<usize>,
        weights: &[f64],
        balanced: bool,
    ) -> Result<Self> {
        ensure!(
            (1..=MAX_ROWS).contains(&n_rows),
            "X has {n_rows} rows; 1 to {MAX_ROWS} can be used"
        );
        ensure!(
            draws.is_none_or(|draws| (1..=MAX_ROWS).contains(&draws)),
            "max_samples must give between 1 and {MAX_ROWS} draws"
        );
        let count = weights.len();
        ensure!(
            count == 0 || count == n_rows,
            "X has {n_rows} rows, but sample_weight has {count}"
        );
        if let Some(weight) =
            weights.iter().find(|weight| !(0.0..=WEIGHT_RANGE[1]).contains(*weight))
        {
            return Err(crate::Error::Invalid(format!(
                "sample_weight must lie in [0, 1e30], but holds {weight:?}"
            )));
        }
        let weights: Vec<f64> = if weights.iter().all(|&weight| weight == 1.0) {
            Vec::new()
        } else {
            weights
                .iter()
                .map(|&weight| if weight < WEIGHT_RANGE[0] { 0.0 } else { weight })
                .guarded_collect()
        };
        let mut eligible = Vec::new();
        if weights.contains(&0.0) {
            eligible.guarded_extend((0..n_rows as u32).filter(|&row| weights[row as usize] > 0.0));
            ensure!(
                !eligible.is_empty(),
                "sample_weight must hold a non-zero weight, of at least 1e-60"
            );
        }
        let whole_weights = weights.iter().all(|weight| weight.fract() == 0.0);
        Ok(Self { seed, n_rows, draws, weights, whole_weights, eligible, balanced })
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    pub fn draws(&self) -> Option<usize> {
        self.draws
    }

    /// Empty if all are one.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    pub fn is_balanced(&self) -> bool {
        self.balanced
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    /// Refuses data of another length than the training data.
    pub fn check(&self, n_rows: usize) -> Result<()> {
        ensure!(
            n_rows == self.n_rows,
            "X has {n_rows} rows, but the training data has {}",
            self.n_rows
        );
        Ok(())
    }

    pub fn tree_seed(&self, tree: usize) -> u64 {
        Rng::new(self.seed, Purpose::Tree, tree as u64).bits()
    }

    #[inline]
    pub fn for_each_draw(&self, tree: usize, mut visit: impl FnMut(usize)) {
        let population = if self.eligible.is_empty() { self.n_rows } else { self.eligible.len() };
        let mut visit = |at: usize| visit(self.eligible.get(at).map_or(at, |&row| row as usize));
        let mut rng = Rng::new(self.seed, Purpose::Sample, tree as u64);
        match self.draws {
            Some(draws) => (0..draws).for_each(|_| visit(rng.below(population))),
            None => (0..population).for_each(visit),
        }
    }

    /// A bit for each row, set if the tree did not draw it.
    pub fn out_of_bag(&self, tree: usize) -> Vec<u64> {
        let mut bits = memory::filled(u64::MAX, self.n_rows.div_ceil(64));
        self.for_each_draw(tree, |row| bits[row / 64] &= !(1 << (row % 64)));
        bits
    }

    /// Makes `bag` that of a tree. `row_order` is [`Target::row_order`].
    pub fn fill(&self, bag: &mut Bag, tree: usize, target: &Target, row_order: &[i32]) {
        bag.draws.clear();
        bag.draws.guarded_resize(self.n_rows, 0);
        self.for_each_draw(tree, |row| bag.draws[row] += 1);
        bag.rows.guarded_resize(self.n_rows + 1, 0);
        let mut count = 0;
        for &row in row_order {
            bag.rows[count] = row;
            count += usize::from(bag.draws[row as usize] > 0);
        }
        bag.rows.truncate(count);
        bag.weights.clear();
        bag.weights.guarded_extend(bag.draws.iter().map(|&draws| f64::from(draws)));
        bag.whole = self.whole_weights && !self.balanced;
        if self.balanced {
            let mut totals = vec![0.0; target.n_outputs()];
            bag.weights
                .iter()
                .enumerate()
                .for_each(|(row, draws)| totals[target.class(row)] += draws);
            let present = totals.iter().filter(|&&total| total > 0.0).count();
            let each = totals.iter().sum::<f64>() / present as f64;
            for &row in &bag.rows {
                bag.weights[row as usize] *= each / totals[target.class(row as usize)];
            }
        } else if self.weights.is_empty() {
            bag.draws.clear();
        }
        bag.weights.iter_mut().zip(&self.weights).for_each(|(draws, weight)| *draws *= weight);
    }
}
