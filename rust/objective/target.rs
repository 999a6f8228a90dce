//! The validated target of a fit, and what the rest of the crate may ask of it.

use super::{Criterion, Objective, with_objective};
use crate::Result;
use crate::runtime::error::ensure;
use crate::runtime::memory::{GuardedCollect, GuardedVec};
use crate::tree::Entry;

/// The most classes, or regression outputs.
pub const MAX_OUTPUTS: usize = 4096;

/// Which options and fast paths a target supports. An objective that claims none still works.
#[derive(Clone, Copy, Default)]
pub struct Capabilities {
    /// A node predicts the mean of the only column: one output, or the share of the second of two
    /// classes. Monotonic constraints bound that mean.
    pub single_mean: bool,
    /// The risk is also a multiple of that column's squared error. Batched nodes and histograms
    /// compute it by themselves, without asking the objective.
    pub least_squares: bool,
    /// [`Target::loss`] is the squared difference between the only output and [`Target::value`].
    pub squared_loss: bool,
}

#[derive(Default)]
pub struct Target {
    pub(super) criterion: Criterion,
    pub(super) capabilities: Capabilities,
    pub(super) n_outputs: usize,
    /// Each output in units of `unit`, or the one column of class numbers. Categories are ordered
    /// by these, and features are correlated with them.
    pub(super) columns: Vec<Vec<f64>>,
    /// Further values of each row, which only the objective reads.
    pub(super) auxiliary: Vec<Vec<f64>>,
    pub(super) unit: f64,
    /// The risk that one unit of the objective's gain formula stands for.
    pub(super) risk_factor: f64,
    pub(super) risk_exponent: i32,
}

impl Target {
    /// `values` is row-major.
    pub fn values(values: &[f64], n_columns: usize, criterion: Criterion) -> Result<Self> {
        ensure!(!criterion.is_for_classes(), "{criterion:?} is not a criterion for regression");
        ensure!(
            (1..=MAX_OUTPUTS).contains(&n_columns),
            "y has {n_columns} outputs; the limit is {MAX_OUTPUTS}"
        );
        ensure!(
            values.iter().all(|value| value.abs() <= 1e300),
            "y holds NaN, infinity or a value beyond 1e300"
        );
        Self::new(values, n_columns, criterion)
    }

    pub fn classes(labels: &[u32], n_classes: usize, criterion: Criterion) -> Result<Self> {
        ensure!(criterion.is_for_classes(), "{criterion:?} is not a criterion for classes");
        ensure!(n_classes <= MAX_OUTPUTS, "y has {n_classes} classes; the limit is {MAX_OUTPUTS}");
        ensure!(
            labels.iter().all(|&label| (label as usize) < n_classes),
            "y holds an unknown class"
        );
        let numbers: Vec<f64> = labels.iter().map(|&label| label.into()).guarded_collect();
        Self::new(&numbers, n_classes, criterion)
    }

    fn new(y: &[f64], width: usize, criterion: Criterion) -> Result<Self> {
        Ok(Self { criterion, ..with_objective!(criterion, O => O::target(y, width))? })
    }

    /// Becomes a copy of the given rows of `source`, reusing its own buffers.
    pub fn select(&mut self, source: &Self, rows: &[i32]) {
        let copy = |own: &mut Vec<Vec<f64>>, columns: &[Vec<f64>]| {
            let mut own = std::mem::take(own);
            own.resize(columns.len(), Vec::new());
            for (to, from) in own.iter_mut().zip(columns) {
                to.clear();
                to.guarded_extend(rows.iter().map(|&row| from[row as usize]));
            }
            own
        };
        let columns = copy(&mut self.columns, &source.columns);
        let auxiliary = copy(&mut self.auxiliary, &source.auxiliary);
        *self = Self { columns, auxiliary, ..*source };
    }

    #[inline(always)]
    pub fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    /// Whether each row has a class, and the outputs are the classes' shares.
    #[inline(always)]
    pub fn has_classes(&self) -> bool {
        self.criterion.is_for_classes()
    }

    pub fn n_rows(&self) -> usize {
        self.columns[0].len()
    }

    /// The number of values that a leaf predicts.
    pub fn n_outputs(&self) -> usize {
        self.n_outputs
    }

    /// The values of a single output, or the class numbers of up to two classes.
    #[inline(always)]
    pub fn only_column(&self) -> Option<&[f64]> {
        (self.n_outputs <= 1 + usize::from(self.has_classes())).then(|| &self.columns[0][..])
    }

    /// Risks computed from this target are in units of two to this power.
    pub fn risk_exponent(&self) -> i32 {
        self.risk_exponent
    }

    /// All rows, in the order in which a tree's root must list those that it drew.
    pub fn row_order(&self) -> Vec<i32> {
        let mut rows: Vec<i32> = (0..self.n_rows() as i32).guarded_collect();
        with_objective!(self.criterion, O => O::sort_rows(self, &mut rows));
        rows
    }

    #[inline(always)]
    pub fn class(&self, row: usize) -> usize {
        self.columns[0][row] as usize
    }

    #[inline(always)]
    pub fn value(&self, row: usize, output: usize) -> f64 {
        self.columns[output][row] * self.unit
    }

    /// Visits a row's outputs as differences from those of row `origin`, or its class with a one.
    #[inline(always)]
    pub fn for_each_output(&self, row: usize, origin: usize, mut visit: impl FnMut(usize, f64)) {
        if self.has_classes() {
            return visit(self.class(row), 1.0);
        }
        self.columns.iter().enumerate().for_each(|(output, y)| visit(output, y[row] - y[origin]));
    }

    /// A row's loss when the outputs are predicted as `sums / divisor`.
    #[inline]
    pub fn loss(&self, row: usize, sums: &[f64], divisor: f64) -> f64 {
        with_objective!(self.criterion, O => O::loss(self, row, sums, divisor))
    }

    /// The entries of a leaf that predicts a single mean, and how many of the two are in use. A
    /// class with no share gets no entry.
    #[inline(always)]
    pub fn leaf_of_mean(&self, mean: f64) -> ([Entry; 2], usize) {
        if !self.has_classes() {
            return ([Entry { output: 0, value: mean }; 2], 1);
        }
        let (first, second) =
            (Entry { output: 0, value: 1.0 - mean }, Entry { output: 1, value: mean });
        let has_first = first.value > 0.0;
        let count = usize::from(has_first) + usize::from(second.value > 0.0);
        ([std::hint::select_unpredictable(has_first, first, second), second], count)
    }
}
