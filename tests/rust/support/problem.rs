//! Random training sets with every kind of column, target, weight and limit.

use std::ops::Range;

use leanforest::forest::Sampling;
use leanforest::grow::Limits;
use leanforest::objective::Criterion;
use leanforest::runtime::rng::{Purpose, Rng};
use leanforest::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Columns {
    /// Two to ten numeric columns, with few or many values.
    Mixed,
    /// The same kinds, in more columns than one vector has lanes.
    Wide,
    /// As `Mixed`, but every other column is categorical.
    Categorical,
    /// Enough columns of three values to be packed, with a few others among them.
    Genotypes,
    /// Large and empty enough to stay sparse.
    Sparse,
}

/// The penalty of a regularized model.
#[derive(Clone)]
pub struct GainFactors {
    pub per_feature: Vec<f64>,
    /// Whether a factor is raised to the node's depth.
    pub by_depth: bool,
    pub max_selected: usize,
}

#[derive(Clone)]
pub struct Problem {
    pub seed: u64,
    pub n_rows: usize,
    pub n_columns: usize,
    pub columns: Columns,
    /// Each column's number of categories, or 0 if it is numeric.
    pub levels: Vec<u32>,
    /// Row-major. A column has either no missing values or a fifth.
    pub x: Vec<f64>,
    /// Row-major; one-hot for classes.
    pub y: Vec<f64>,
    pub n_outputs: usize,
    pub criterion: Criterion,
    pub sampling: Sampling,
    pub limits: Limits,
    pub penalty: Option<GainFactors>,
}

impl Problem {
    /// A problem with any criterion and number of outputs.
    pub fn random(seed: u64, n_rows: Range<usize>, columns: Columns) -> Self {
        let rng = &mut Rng::new(seed, Purpose::Sample, 1);
        let criteria =
            [Criterion::SquaredError, Criterion::Poisson, Criterion::Gini, Criterion::Entropy];
        let criterion = pick(rng, criteria);
        let n_outputs =
            pick(rng, if criterion.is_for_classes() { [2, 2, 3, 7] } else { [1, 1, 1, 3] });
        Self::with_target(seed, n_rows, columns, criterion, n_outputs)
    }

    /// The squared error of one output, or Gini on two classes.
    pub fn one_output(seed: u64, n_rows: Range<usize>, columns: Columns) -> Self {
        let targets = [(Criterion::SquaredError, 1), (Criterion::Gini, 2)];
        let (criterion, n_outputs) = pick(&mut Rng::new(seed, Purpose::Sample, 1), targets);
        Self::with_target(seed, n_rows, columns, criterion, n_outputs)
    }

    /// One output or two classes, with the limits that boosted trees accept.
    pub fn for_boosting(seed: u64, n_rows: Range<usize>, columns: Columns) -> Self {
        let problem = Self::one_output(seed, n_rows, columns);
        let rng = &mut Rng::new(seed, Purpose::Sample, 2);
        let limits = Limits {
            max_leaves: Some(pick(rng, [2, 9, 16, 40]).min(problem.n_rows / 16).max(2)),
            min_rows_leaf: pick(rng, [1, 1, 3, 20]),
            node_size: 0,
            min_weight_fraction_leaf: 0.0,
            ..problem.limits.clone()
        };
        Self { limits, ..problem }
    }

    fn with_target(
        seed: u64,
        n_rows: Range<usize>,
        columns: Columns,
        criterion: Criterion,
        n_outputs: usize,
    ) -> Self {
        let rng = &mut Rng::new(seed, Purpose::Sample, 0);
        let n_rows = n_rows.start + rng.below(n_rows.len());
        // Shown only if the test fails, and the last such line then names the case.
        println!("seed {seed}: {n_rows} rows, {columns:?}, {criterion:?} on {n_outputs} outputs");
        let (x, levels) = random_columns(rng, n_rows, columns);
        let mut y = vec![0.0; n_rows * n_outputs];
        for (x, y) in x.chunks(levels.len()).zip(y.chunks_mut(n_outputs)) {
            let signal = f64::from(x[0] > 0.2) + f64::from(x[1] > 0.0);
            if criterion.is_for_classes() {
                y[(signal as usize + rng.below(2) * rng.below(n_outputs)) % n_outputs] = 1.0;
            } else {
                y.fill_with(|| signal + 2.0 * rng.unit());
            }
        }
        let weights: Vec<f64> = match rng.below(4) {
            0 => (0..n_rows).map(|row| if row == 0 { 1.0 } else { rng.below(4) as f64 }).collect(),
            1 => (0..n_rows).map(|_| 0.1 + rng.unit()).collect(),
            _ => Vec::new(),
        };
        let draws = pick(rng, [None, Some(n_rows), Some(n_rows)]);
        let limits = Limits {
            min_rows_split: pick(rng, [2, 2, 2, 9]),
            min_rows_leaf: pick(rng, [1, 1, 3]),
            node_size: pick(rng, [0, 0, 5]),
            max_depth: pick(rng, [usize::MAX, usize::MAX, 4]),
            min_weight_fraction_leaf: pick(rng, [0.0, 0.0, 0.0, 0.0437]),
            min_decrease: pick(rng, [0.0, 0.0, 0.0, 0.713 / n_rows as f64]),
            ..Limits::default()
        };
        Self {
            seed,
            n_rows,
            n_columns: levels.len(),
            columns,
            levels,
            x,
            y,
            n_outputs,
            criterion,
            sampling: Sampling::new(seed, n_rows, draws, &weights, false).unwrap(),
            limits,
            penalty: None,
        }
    }

    pub fn penalized(self) -> Self {
        let rng = &mut Rng::new(self.seed, Purpose::Sample, 3);
        let factors = [0.0, 0.3, 0.6, 0.8, 0.9, 1.0];
        let penalty = GainFactors {
            per_feature: (0..self.n_columns).map(|_| pick(rng, factors)).collect(),
            by_depth: pick(rng, [true, false, false]),
            max_selected: pick(rng, [usize::MAX, usize::MAX, usize::MAX, 3]),
        };
        println!("  with a penalty");
        Self { penalty: Some(penalty), ..self }
    }

    /// Drops the limits that would end a tree before its nodes are small.
    pub fn deep(mut self) -> Self {
        self.limits.max_depth = usize::MAX;
        (self.limits.min_weight_fraction_leaf, self.limits.min_decrease) = (0.0, 0.0);
        self
    }

    pub fn value(&self, row: usize, column: usize) -> f64 {
        self.x[row * self.n_columns + column]
    }

    /// The leaf that a row reaches, one step at a time.
    pub fn leaf(&self, tree: &Tree, row: usize) -> usize {
        let mut at = 0;
        while !tree.nodes[at].is_leaf() {
            let node = tree.nodes[at];
            at = tree.next::<false>(node, self.value(row, node.feature()));
        }
        at
    }
}

fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.below(N)]
}

/// The cells, row-major, and each column's number of categories.
fn random_columns(rng: &mut Rng, n_rows: usize, columns: Columns) -> (Vec<f64>, Vec<u32>) {
    let n_columns = match columns {
        Columns::Mixed | Columns::Categorical => 2 + rng.below(9),
        Columns::Wide => 17 + rng.below(32),
        Columns::Genotypes => 600,
        Columns::Sparse => (1 << 20) / n_rows + 1,
    };
    let (mut x, mut levels) = (vec![0.0; n_rows * n_columns], vec![0; n_columns]);
    for column in 0..n_columns {
        if columns == Columns::Categorical && column % 2 == 0 {
            levels[column] = pick(rng, [2, 5, 12, 32, 100, 130, 300]);
        }
        let (kind, missing) = (rng.below(6), pick(rng, [0.0, 0.0, 0.0, 0.2]));
        let stored = if column < 9 { 0.5 } else { 0.004 };
        for row in 0..n_rows {
            let u = rng.unit();
            let value = match (columns, kind) {
                _ if levels[column] > 0 => (u * u * f64::from(levels[column])).floor(),
                (Columns::Genotypes, _) if column % 200 > 0 => (u * 3.0).floor(),
                (Columns::Sparse, _) if rng.unit() > stored => continue,
                (_, 0) => (u * 4.0).floor() - 1.0,
                (_, 1) => (u * 40.0).floor(),
                (_, 2) => (u * 200.0 - 170.0).floor().max(0.0),
                // The most values that each get a bin of their own.
                (_, 3) => (u * 127.0).floor() - 50.0,
                _ => u - 0.3,
            };
            x[row * n_columns + column] = if rng.unit() < missing { f64::NAN } else { value };
        }
    }
    (x, levels)
}
