//! Hands a problem to the core.

use std::sync::Arc;

use leanforest::Result;
use leanforest::boost::{self, FoldWeights, Loss, TreeLearner, TreeSettings};
use leanforest::data::{Cells, Compressed, Matrix, Packing, Table};
use leanforest::forest::Forest;
use leanforest::grow::GrowthPlan;
use leanforest::objective::{Criterion, Target};
use leanforest::runtime::parallel::Job;
use leanforest::split::Penalty;
use leanforest::tree::Tree;

use super::{Columns, Problem};

pub const LEARNING_RATE: f64 = 0.25;

#[derive(PartialEq)]
pub struct GrownForest {
    pub trees: Vec<Arc<Tree>>,
    /// The features in order of entry; empty without a penalty.
    pub selected: Vec<u32>,
}

#[derive(PartialEq)]
pub struct Booster {
    pub trees: Vec<Arc<Tree>>,
    /// The features in order of entry.
    pub selected: Vec<u32>,
    /// The score before the first tree.
    pub offset: f64,
    pub used_histograms: bool,
}

impl Problem {
    pub fn grow(&self, n_trees: usize, job: &Job) -> GrownForest {
        let target = &self.target();
        let (trees, selected) = self.with_plan(target, job, |plan| {
            Forest { plan: &plan, target, sampling: &self.sampling }.grow(0..n_trees, &[])
        });
        GrownForest { trees, selected }
    }

    /// Boosts the squared error of one output, or the logistic loss of two classes.
    pub fn boost(&self, n_steps: usize, job: &Job) -> Booster {
        let y: Vec<f64> = self.y.chunks(self.n_outputs).map(|y| y[self.n_outputs - 1]).collect();
        let weights: Vec<f64> = (0..self.n_rows).map(|row| self.sampling.weight(row)).collect();
        let loss = if self.criterion.is_for_classes() { Loss::Logistic } else { Loss::Squared };
        let problem = boost::Problem {
            y: &y,
            loss,
            n_steps,
            learning_rate: LEARNING_RATE,
            stopping: None,
            adapts_threshold: false,
        };
        self.with_plan(&Target::values(&y, 1, Criterion::SquaredError).unwrap(), job, |plan| {
            let plan = plan.for_boosting()?;
            let settings = TreeSettings { plan: &plan, subsample: 1.0, seed: self.seed };
            let fold = FoldWeights { weights: &weights, held_out: &[] };
            let (learner, history) = problem
                .run(fold, job, |state| TreeLearner::new(&settings, state, job.threads()))?;
            let (model, selected) = learner.finish(&history);
            let (trees, offset) = (model.trees().to_vec(), model.base()[0]);
            Ok(Booster { trees, selected, offset, used_histograms: plan.uses_histograms() })
        })
    }

    pub fn target(&self) -> Target {
        if !self.criterion.is_for_classes() {
            return Target::values(&self.y, self.n_outputs, self.criterion).unwrap();
        }
        let class = |y: &[f64]| y.iter().position(|&one| one == 1.0).unwrap() as u32;
        let labels: Vec<u32> = self.y.chunks(self.n_outputs).map(class).collect();
        Target::classes(&labels, self.n_outputs, self.criterion).unwrap()
    }

    /// Runs `work` on the job's threads, with the cells as a dense or a sparse matrix.
    pub fn with_matrix<T: Send>(
        &self,
        job: &Job,
        work: impl FnOnce(&Matrix) -> Result<T> + Send,
    ) -> T {
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        let matrix = if self.columns == Columns::Sparse {
            for column in 0..self.n_columns {
                for row in (0..self.n_rows).filter(|&row| self.value(row, column) != 0.0) {
                    indices.push(row as i32);
                    values.push(self.value(row, column));
                }
                starts.push(values.len() as i64);
            }
            let lines =
                Compressed { by_column: true, starts: &starts, indices: &indices, values: &values };
            Matrix::sparse(self.n_rows, self.n_columns, lines)
        } else {
            Matrix::row_major(self.n_rows, self.n_columns, Cells::F64(&self.x))
        };
        job.run(|| work(&matrix?), |_| true).unwrap()
    }

    /// Fails unless the table has the encoding that the kind of columns is meant to test.
    pub fn encode(&self, matrix: &Matrix, job: &Job) -> Result<Table> {
        let packing = Packing::for_candidates(self.limits.max_features, 0);
        let table = Table::encode(matrix, &self.levels, packing, job)?;
        assert_eq!(table.packed.n_blocks() > 0, self.columns == Columns::Genotypes);
        assert_eq!(table.sparse.is_some(), self.columns == Columns::Sparse);
        Ok(table)
    }

    fn with_plan<T: Send>(
        &self,
        target: &Target,
        job: &Job,
        work: impl FnOnce(GrowthPlan) -> Result<T> + Send,
    ) -> T {
        let penalty = self.penalty.as_ref().map(|factors| {
            Penalty::new(&factors.per_feature, &[], factors.by_depth, factors.max_selected).unwrap()
        });
        self.with_matrix(job, |matrix| {
            let table = self.encode(matrix, job)?;
            work(GrowthPlan::new(matrix, &table, target, &self.limits, penalty.as_ref(), job)?)
        })
    }
}
