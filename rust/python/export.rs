//! Trees as plain arrays, and the paths that rows take through them.

use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::ensemble::PyEnsemble;
use super::input::Input;
use super::runner::execute;
use crate::runtime::memory::{self, GuardedCollect};
use crate::tree::{Node, Rule, Stats, Tree};

fn column<T, U: numpy::Element>(items: &[T], read: impl FnMut(&T) -> U) -> Vec<U> {
    items.iter().map(read).guarded_collect()
}

/// The fields of the package's `TreeArrays`. `levels` has each feature's number of codes.
#[pyfunction]
pub fn tree_arrays<'py>(
    py: Python<'py>,
    model: &PyEnsemble,
    index: usize,
    levels: PyReadonlyArray1<u32>,
) -> PyResult<Bound<'py, PyDict>> {
    let tree = model.0.trees().get(index).ok_or_else(|| PyIndexError::new_err("no such tree"))?;
    let levels = levels.as_slice()?;
    memory::catch(|| fields_of(py, tree, levels, model.0.n_outputs()))?
}

fn fields_of<'py>(
    py: Python<'py>,
    tree: &Tree,
    levels: &[u32],
    n_outputs: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let nodes = &tree.nodes[..];
    let of_split = |read: fn(Node) -> usize| {
        column(nodes, |&node| if node.is_leaf() { -1 } else { read(node) as i64 }).into_pyarray(py)
    };
    let of_stats = |read: &dyn Fn(&Stats) -> f64| column(&tree.stats, read).into_pyarray(py);
    let threshold = |node: &Node| match node.rule() {
        Rule::Above(threshold) if !node.is_leaf() => threshold,
        _ => f64::NAN,
    };
    let mut depth = memory::zeroed::<i64>(nodes.len());
    let right_codes = PyDict::new(py);
    for (at, node) in tree.splits() {
        let below = depth[at] + 1;
        depth[node.left()..][..2].fill(below);
        if let Rule::FromRank { .. } = node.rule() {
            let codes = 0..levels.get(node.feature()).copied().unwrap_or(0);
            let right = codes.filter(|&code| tree.goes_right::<false>(node, code.into()));
            right_codes.set_item(at, right.guarded_collect().into_pyarray(py))?;
        }
    }
    let impurity = |stats: &Stats| libm::scalbn(stats.risk / stats.weight, tree.risk_exponent);
    let gain = |at: usize| {
        if nodes[at].is_leaf() { f64::NAN } else { libm::scalbn(tree.gain(at), tree.risk_exponent) }
    };
    let values = tree.node_values(n_outputs).into_pyarray(py).reshape([nodes.len(), n_outputs])?;

    let fields = PyDict::new(py);
    fields.set_item("left", of_split(Node::left))?;
    fields.set_item("feature", of_split(Node::feature))?;
    fields.set_item("threshold", column(nodes, threshold).into_pyarray(py))?;
    fields.set_item("right_codes", right_codes)?;
    fields.set_item("missing_right", column(nodes, |n| n.missing_right()).into_pyarray(py))?;
    fields.set_item("depth", depth.into_pyarray(py))?;
    fields.set_item("rows", column(&tree.stats, |stats| i64::from(stats.rows)).into_pyarray(py))?;
    fields.set_item("weight", of_stats(&|stats| stats.weight))?;
    fields.set_item("impurity", of_stats(&impurity))?;
    fields.set_item("gain", (0..nodes.len()).map(gain).guarded_collect().into_pyarray(py))?;
    fields.set_item("values", values)?;
    Ok(fields)
}

type Indices<'py> = Bound<'py, PyArray1<i64>>;

/// The row starts and indices of a CSR matrix, whose columns are the nodes of all trees.
#[pyfunction]
pub fn decision_path<'py>(
    model: &PyEnsemble,
    input: Input,
    runner: &Bound<'py, PyAny>,
) -> PyResult<(Indices<'py>, Indices<'py>)> {
    let matrix = input.matrix()?;
    let (starts, indices) =
        execute(runner, model.traversal_cost(&matrix), |job| model.0.decision_paths(&matrix, job))?;
    Ok((starts.into_pyarray(runner.py()), indices.into_pyarray(runner.py())))
}
