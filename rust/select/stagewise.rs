//! Forward stagewise regression on ranks: the order in which features enter is close to the
//! lasso's, and is the steadiest ranking when rows are few.
//!
//! It is componentwise linear boosting under squared loss on the columns' midranks. The caller
//! decides which features may enter, so that no selection constraint is known here.

use super::midranks::midrank_columns;
use crate::Result;
use crate::boost::{CentredDesign, Design, LeastSquares, best_term};
use crate::data::{Cells, DenseBlock, Matrix, Part, Table};
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect};
use crate::runtime::parallel::Job;
use crate::runtime::simd::*;

pub struct Stagewise<'a> {
    /// Missing values take the middle rank. Categories have no ranks, so they never enter.
    pub table: &'a Table,
    /// Row-major, with a column for each output or class.
    pub outputs: &'a [f64],
    /// Rows of weight zero are left out, of the ranks too.
    pub weights: &'a [f64],
    /// The features that count as entered from the start.
    pub entered: &'a [usize],
    pub n_steps: usize,
    pub learning_rate: f64,
}

impl Stagewise<'_> {
    /// The features in their order of entry.
    ///
    /// `cost_weights` is given the features that have entered, at the start and after each entry.
    /// It returns a factor for each feature's gain. Zero bars a feature, and all zeros end the fit.
    pub fn order(
        &self,
        job: &Job,
        mut cost_weights: impl FnMut(&[usize]) -> Result<Vec<f64>>,
    ) -> Result<Vec<usize>> {
        self.check()?;
        let (n_rows, n_columns) = (self.table.n_rows(), self.table.n_columns());
        let rows: Vec<usize> = (0..n_rows).filter(|&row| self.weights[row] > 0.0).guarded_collect();
        let ranks = midrank_columns(self.table, &rows, job)?;
        let strides = [1, rows.len() as isize];
        let block = DenseBlock { cells: Cells::F32(&ranks), origin: 0, strides };
        let matrix = Matrix::whole(rows.len(), n_columns, Part::Cells(block))?;
        let design = Design::new(&matrix, &memory::zeroed(n_columns), job)?;

        let weights = padded_columns(self.weights, n_rows, &rows);
        let total = weights.iter().sum();
        let mut terms = CentredDesign::new(&design, &matrix, &weights, total, job.threads(), job)?;
        let residuals = padded_columns(self.outputs, n_rows, &rows);
        let mut fit = LeastSquares::new(&mut terms, &residuals, &weights, false)?;

        let mut entered = self.entered.to_vec();
        let mut scales = weighted_scales(&terms, &cost_weights(&entered)?)?;
        for _ in 0..self.n_steps {
            job.check()?;
            let best = dispatch!(job.level(), simd => best_term(simd, &fit.products, &scales));
            let Some(feature) = best else { break };
            if !entered.contains(&feature) {
                entered.push(feature);
                scales = weighted_scales(&terms, &cost_weights(&entered)?)?;
            }
            fit.step(&mut terms, &weights, feature, self.learning_rate, |_| {})?;
        }
        Ok(entered)
    }

    fn check(&self) -> Result<()> {
        let n_rows = self.table.n_rows();
        ensure!(
            !self.outputs.is_empty()
                && self.outputs.len().is_multiple_of(n_rows)
                && self.weights.len() == n_rows,
            "there must be outputs and a weight for each of the {n_rows} rows"
        );
        ensure!(self.outputs.iter().all(|value| value.is_finite()), "an output is not finite");
        ensure!(
            are_factors(self.weights) && self.weights.iter().any(|&weight| weight > 0.0),
            "weights must be finite and at least 0, and not all 0"
        );
        ensure!(
            self.entered.iter().all(|&feature| feature < self.table.n_columns()),
            "an entered feature is not in the table"
        );
        ensure!(
            self.learning_rate > 0.0 && self.learning_rate <= 1.0,
            "learning_rate must be above 0 and at most 1"
        );
        Ok(())
    }
}

fn are_factors(values: &[f64]) -> bool {
    values.iter().all(|value| (0.0..f64::INFINITY).contains(value))
}

/// Some rows of a row-major array, as columns that are padded with zeros.
fn padded_columns(values: &[f64], n_rows: usize, rows: &[usize]) -> Vec<f64> {
    let (width, stride) = (values.len() / n_rows, padded(rows.len()));
    let mut columns = memory::zeroed(width * stride);
    for (at, column) in columns.chunks_mut(stride).enumerate() {
        column.iter_mut().zip(rows).for_each(|(to, row)| *to = values[row * width + at]);
    }
    columns
}

/// A gain is the square of a scaled product, so a scale takes the root of its cost weight.
fn weighted_scales(terms: &CentredDesign, cost_weights: &[f64]) -> Result<Vec<f64>> {
    ensure!(
        cost_weights.len() == terms.means.len() && are_factors(cost_weights),
        "every feature needs a finite cost weight of at least 0"
    );
    let mut scales = memory::copied(&terms.scales);
    scales.iter_mut().zip(cost_weights).for_each(|(scale, weight)| *scale *= weight.sqrt());
    Ok(scales)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Packing;
    use crate::runtime::rng::{Purpose, Rng};

    const N_ROWS: usize = 300;
    const WIDTH: usize = 6;

    /// The first output is made of columns 4 and 1, and the second of column 2. Column 1 is seen
    /// through an increasing function that a linear model on the values would miss.
    fn order(
        n_outputs: usize,
        entered: &[usize],
        cost_weights: impl Fn(&[usize]) -> [f64; WIDTH],
    ) -> Result<Vec<usize>> {
        let mut rng = Rng::new(0, Purpose::Sample, 0);
        let mut cells: Vec<f64> = (0..N_ROWS * WIDTH).map(|_| rng.unit()).collect();
        let mut outputs = Vec::new();
        for row in cells.chunks_mut(WIDTH) {
            outputs.extend(&[4.0 * row[4] + row[1], 2.0 * row[2]][..n_outputs]);
            row[1] = libm::exp(600.0 * row[1]);
        }
        let (matrix, job) = (Matrix::row_major(N_ROWS, WIDTH, Cells::F64(&cells))?, Job::default());
        let table = &Table::encode(&matrix, &[0; WIDTH], Packing::NONE, &job)?;
        let (outputs, weights) = (&outputs[..], &[1.0; N_ROWS]);
        Stagewise { table, outputs, weights, entered, n_steps: 200, learning_rate: 0.1 }
            .order(&job, |entered| Ok(cost_weights(entered).to_vec()))
    }

    fn up_to(count: usize, weights: [f64; WIDTH]) -> impl Fn(&[usize]) -> [f64; WIDTH] {
        move |entered| if entered.len() < count { weights } else { [0.0; WIDTH] }
    }

    #[test]
    fn features_enter_by_their_effect_on_all_outputs() {
        assert_eq!(order(1, &[], up_to(2, [1.0; WIDTH])).unwrap(), [4, 1]);
        assert_eq!(order(2, &[], up_to(3, [1.0; WIDTH])).unwrap(), [4, 2, 1]);
        assert_eq!(order(1, &[1], up_to(2, [1.0; WIDTH])).unwrap(), [1, 4]);
    }

    #[test]
    fn cost_weights_reorder_and_bar_features() {
        assert_eq!(order(1, &[], up_to(2, [0.0, 1.0, 0.0, 0.0, 0.01, 0.0])).unwrap(), [1, 4]);
        assert_eq!(order(1, &[], |_| [0.0, 1.0, 0.0, 0.0, 0.0, 0.0]).unwrap(), [1]);
    }

    #[test]
    fn wrong_arguments_are_errors() {
        assert!(order(0, &[], |_| [1.0; WIDTH]).is_err());
        assert!(order(1, &[WIDTH], |_| [1.0; WIDTH]).is_err());
        assert!(order(1, &[], |_| [f64::NAN; WIDTH]).is_err());
    }
}
