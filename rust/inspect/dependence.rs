//! Exact partial dependence, from one pass of the rows through each tree.
//!
//! Predicting every row at every grid point would take a pass for each point. Instead, rows and
//! grid points go down the tree together, and a leaf adds its value to a few boxes of the grid by
//! marking their corners in a difference array.
//!
//! ```text
//! visit(node, rows, grid points):
//!     a split on a varied feature:  divide the grid points; both children get all the rows
//!     any other split:              divide the rows; both children get all the grid points
//!     a leaf:                       for its rows, add +value or -value at each box's corners
//! running sums along both axes turn the corners into predictions
//! ```

use std::ops::Range;
use std::sync::Arc;

use crate::Result;
use crate::data::Matrix;
use crate::ensemble::{Ensemble, Tile};
use crate::runtime::error::ensure;
use crate::runtime::memory::{self, GuardedCollect, GuardedVec, Room};
use crate::runtime::parallel::Job;
use crate::tree::Tree;

/// An average is divided into about this many tasks or more. Their number does not depend on the
/// threads, so neither does the sum.
const MIN_TASKS: usize = 16;

/// The grid points from `run[0]` up to `run[1]`. They are ordered, so a split divides them at one
/// place. A category or NaN is a run of its own.
type Run = [u32; 2];

/// The values that one feature takes on the grid.
pub struct Axis {
    feature: Option<usize>,
    points: Vec<f64>,
    runs: Vec<Run>,
}

impl Axis {
    /// The points are numbers in increasing order followed by any NaN, or category codes.
    pub fn new(feature: usize, points: Vec<f64>, categorical: bool) -> Result<Self> {
        let ordered = if categorical { 0 } else { points.partition_point(|x| !x.is_nan()) };
        ensure!(!points.is_empty() && points[..ordered].is_sorted(), "the grid must be sorted");
        let unordered = (ordered as u32..points.len() as u32).map(|at| [at, at + 1]);
        let runs = (ordered > 0).then_some([0, ordered as u32]).into_iter().chain(unordered);
        Ok(Self { feature: Some(feature), runs: runs.guarded_collect(), points })
    }

    /// The other axis of a grid over one feature.
    pub fn fixed() -> Self {
        Self { feature: None, points: vec![0.0], runs: vec![[0, 1]] }
    }
}

pub struct Dependence<'a> {
    pub model: &'a Ensemble,
    pub matrix: &'a Matrix<'a>,
    pub axes: [Axis; 2],
    /// The outputs to report.
    pub outputs: Range<usize>,
}

/// A node that is waiting on the stack, with the rows and grid points that reach it.
struct Visit {
    node: usize,
    rows: Range<usize>,
    /// For each axis, a part of `Scratch::runs`.
    runs: [Range<usize>; 2],
    /// The runs from here on belong to visits that come before this one.
    runs_end: usize,
}

#[derive(Default)]
struct Scratch {
    rows: Vec<u32>,
    runs: Vec<Run>,
    stack: Vec<Visit>,
}

impl Dependence<'_> {
    /// The values for one row: by output, first axis and second axis.
    pub fn width(&self) -> usize {
        self.outputs.len() * self.n_points()
    }

    fn n_points(&self) -> usize {
        self.axes[0].points.len() * self.axes[1].points.len()
    }

    /// The weighted mean over the rows. Empty weights are all one.
    pub fn average(&self, weights: &[f64], job: &Job) -> Result<Vec<f64>> {
        let (model, n_rows) = (self.model, self.matrix.n_rows());
        model.check(self.matrix)?;
        ensure!(weights.is_empty() || weights.len() == n_rows, "each row must have a weight");
        let total = if weights.is_empty() { n_rows as f64 } else { weights.iter().sum() };
        // Long tiles make few visits to each node, so a short table is divided by trees instead.
        let n_tiles = n_rows.div_ceil(Tile::max_rows(model));
        let (tile_rows, n_stripes) = (n_rows.div_ceil(n_tiles), n_tiles.min(4 * MIN_TASKS));
        let n_trees = model.trees().len().div_ceil(MIN_TASKS.div_ceil(n_stripes)).max(1);
        let tasks = (0..n_stripes)
            .flat_map(|stripe| model.trees().chunks(n_trees).map(move |trees| (stripe, trees)));
        let sum_task = |(tile, scratch): &mut (Tile, Scratch),
                        (stripe, trees): (usize, &[Arc<Tree>])| {
            let mut corners = memory::zeroed::<f64>(self.width());
            for first in (stripe * tile_rows..n_rows).step_by(n_stripes * tile_rows) {
                tile.load(model, self.matrix, first..n_rows.min(first + tile_rows))?;
                for tree in trees {
                    job.check()?;
                    self.for_each_corner(scratch, tree, tile, |rows, corner, value| {
                        let weight = if weights.is_empty() {
                            rows.len() as f64
                        } else {
                            rows.iter().map(|&row| weights[first + row as usize]).sum()
                        };
                        corners[corner] += value * (weight / total);
                    });
                }
                job.advance(tile.n_rows() * trees.len() / model.trees().len());
            }
            Ok(corners)
        };
        let (tasks, mut average): (Vec<_>, _) =
            (tasks.collect(), memory::zeroed::<f64>(self.width()));
        for batch in tasks.chunks(job.batch_size(self.width())) {
            for part in job.map(batch.iter().copied(), sum_task)? {
                average.iter_mut().zip(part).for_each(|(sum, corner)| *sum += corner);
            }
        }
        self.integrate(&mut average);
        Ok(average)
    }

    /// Fills `curves`, which is zeroed and has `width` values for each row.
    pub fn individual(&self, curves: &mut [f64], job: &Job) -> Result<()> {
        let width = self.width();
        ensure!(curves.len() == self.matrix.n_rows() * width, "the result has the wrong shape");
        self.model.check(self.matrix)?;
        let (n_rows, max_rows) = (self.matrix.n_rows(), Tile::max_rows(self.model));
        job.fill_rows(
            curves,
            n_rows,
            max_rows,
            |(tile, scratch): &mut (Tile, Scratch), rows, curves| {
                tile.load(self.model, self.matrix, rows)?;
                for tree in self.model.trees() {
                    job.check()?;
                    self.for_each_corner(scratch, tree, tile, |rows, corner, value| {
                        rows.iter().for_each(|&row| curves[row as usize * width + corner] += value);
                    });
                }
                curves.chunks_mut(width).for_each(|curve| self.integrate(curve));
                Ok(())
            },
        )
    }

    /// Calls `mark(rows, corner, value)` for the corners of every leaf's boxes.
    #[inline]
    fn for_each_corner(
        &self,
        Scratch { rows, runs, stack }: &mut Scratch,
        tree: &Tree,
        tile: &Tile,
        mut mark: impl FnMut(&[u32], usize, f64),
    ) {
        let plain = tile.is_plain_for(tree);
        rows.clear();
        rows.extend(0..tile.n_rows() as u32);
        runs.clear();
        let whole = self.axes.each_ref().map(|axis| {
            runs.room_for(axis.runs.len()).extend(&axis.runs);
            runs.len() - axis.runs.len()..runs.len()
        });
        stack.guarded_push(Visit {
            node: 0,
            rows: 0..rows.len(),
            runs: whole,
            runs_end: runs.len(),
        });
        while let Some(visit) = stack.pop() {
            runs.truncate(visit.runs_end);
            let (node, own) = (tree.nodes[visit.node], &mut rows[visit.rows.clone()]);
            if node.is_leaf() {
                let sides = visit.runs.map(|part| &runs[part]);
                tree.for_each_entry(node, |entry| {
                    self.mark_boxes(sides, entry.output as usize, |corner, sign| {
                        mark(own, corner, sign * entry.value);
                    });
                });
            } else if let Some(axis) =
                self.axes.iter().position(|axis| axis.feature == Some(node.feature()))
            {
                for side in 0..2 {
                    let start = runs.len();
                    for at in visit.runs[axis].clone() {
                        let [from, to] = runs[at];
                        let points = &self.axes[axis].points[from as usize..to as usize];
                        let n_left =
                            points.partition_point(|&x| !tree.goes_right::<false>(node, x));
                        let cut = from + n_left as u32;
                        runs.guarded_extend(
                            Some([[from, cut], [cut, to]][side]).filter(|[a, b]| a < b),
                        );
                    }
                    if runs.len() > start {
                        let mut parts = visit.runs.clone();
                        parts[axis] = start..runs.len();
                        let (node, rows) = (node.left() + side, visit.rows.clone());
                        stack.guarded_push(Visit { node, rows, runs: parts, runs_end: runs.len() });
                    }
                }
            } else {
                // A waiting visit may share these rows. It needs the same set, in any order.
                let slot = self.model.slot(node.feature());
                let value = |row| tile.value_in_slot(row, slot);
                let middle = visit.rows.start
                    + if plain {
                        partition(own, |row| tree.goes_right::<true>(node, value(row)))
                    } else {
                        partition(own, |row| tree.goes_right::<false>(node, value(row)))
                    };
                for (side, rows) in [(0, visit.rows.start..middle), (1, middle..visit.rows.end)] {
                    if !rows.is_empty() {
                        let (node, runs) = (node.left() + side, visit.runs.clone());
                        stack.guarded_push(Visit { node, rows, runs, runs_end: visit.runs_end });
                    }
                }
            }
        }
    }

    /// Calls `mark(corner, sign)` for the corners of the box of each pair of runs.
    #[inline(always)]
    fn mark_boxes(&self, sides: [&[Run]; 2], output: usize, mut mark: impl FnMut(usize, f64)) {
        if !self.outputs.contains(&output) {
            return;
        }
        let [height, width] = self.axes.each_ref().map(|axis| axis.points.len());
        let first = (output - self.outputs.start) * height * width;
        let mut mark_line = |line: usize, sign: f64| {
            for &[from, to] in sides[1] {
                mark(first + line * width + from as usize, sign);
                if (to as usize) < width {
                    mark(first + line * width + to as usize, -sign);
                }
            }
        };
        for &[from, to] in sides[0] {
            mark_line(from as usize, 1.0);
            if (to as usize) < height {
                mark_line(to as usize, -1.0);
            }
        }
    }

    /// Turns one row's corners into predictions, by running sums along both axes.
    fn integrate(&self, corners: &mut [f64]) {
        let width = self.axes[1].points.len();
        let bases = &self.model.base()[self.outputs.clone()];
        for (grid, base) in corners.chunks_mut(self.n_points()).zip(bases) {
            for line in grid.chunks_mut(width) {
                (1..width).for_each(|at| line[at] += line[at - 1]);
            }
            (width..grid.len()).for_each(|at| grid[at] += grid[at - width]);
            grid.iter_mut().for_each(|sum| *sum = base + *sum / self.model.divisor());
        }
    }
}

/// Moves the rows that go left to the front, without a branch, and returns their number.
#[inline(always)]
fn partition(rows: &mut [u32], goes_right: impl Fn(usize) -> bool) -> usize {
    let mut n_left = 0;
    for at in 0..rows.len() {
        let left = !goes_right(rows[at] as usize);
        rows.swap(at, n_left);
        n_left += usize::from(left);
    }
    n_left
}
