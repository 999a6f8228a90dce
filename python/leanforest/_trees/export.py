"""The trees in other forms: a data frame, a Treelite model and scikit-learn's trees."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leanforest import _core
from leanforest._compat import sklearn_tree
from leanforest._data.matrix import Matrix
from leanforest._data.schema import Schema
from leanforest._data.size_limits import check_cells
from leanforest._data.tasks import Task

# What scikit-learn writes for the feature and the threshold of a leaf.
_UNDEFINED = -2
_COLUMNS = (
    *("tree", "node", "depth", "left", "right", "feature", "threshold", "right_levels"),
    *("other_goes", "missing_goes", "rows", "weight", "impurity", "gain"),
)


class TreeArrays(NamedTuple):
    """One tree, by node. A leaf has -1 for `left` and `feature`; the right child is `left + 1`."""

    left: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray  # NaN unless the node splits a number
    right_codes: dict[int, np.ndarray]  # for each node that splits a category
    missing_right: np.ndarray
    depth: np.ndarray
    rows: np.ndarray
    weight: np.ndarray
    impurity: np.ndarray
    gain: np.ndarray
    values: np.ndarray  # a column for each output

    @property
    def right(self) -> np.ndarray:
        return np.where(self.left < 0, -1, self.left + 1)


def _trees(ensemble: _core.Ensemble, schema: Schema, what: str) -> Iterator[TreeArrays]:
    levels, counts = schema.level_counts(), ensemble.node_counts
    n_cells = sum(counts) * ensemble.n_outputs
    most_levels = int(levels[ensemble.used_features].max(initial=0))
    for index, n_nodes in enumerate(counts):
        # Until a tree is spelled out, any of its splits may list every level.
        check_cells(n_cells + n_nodes // 2 * most_levels, what)
        tree = TreeArrays(**_core.tree_arrays(ensemble, index, levels))
        n_cells += sum(map(len, tree.right_codes.values()))
        yield tree


def to_frame(ensemble: _core.Ensemble, schema: Schema, outputs: list[str]) -> pd.DataFrame:
    """`outputs` names the columns of values."""
    labels = np.full(schema.n_features + 1, None)  # a leaf's -1 finds the last
    labels[ensemble.used_features] = [schema.label(used) for used in ensemble.used_features]
    frames = []
    for index, tree in enumerate(_trees(ensemble, schema, "trees_to_frame()")):
        n_nodes, is_leaf = len(tree.left), tree.left < 0
        right_levels, other_goes = np.full((2, n_nodes), None)
        for node, codes in tree.right_codes.items():
            known = schema.levels.get(tree.feature[node], ())
            right_levels[node] = tuple(known[code] for code in codes.tolist() if code < len(known))
            other_goes[node] = "right" if len(right_levels[node]) < len(codes) else "left"
        sides = np.array(["left", "right", None])
        columns = {
            "tree": index,
            "node": np.arange(n_nodes),
            "depth": tree.depth,
            "left": tree.left,
            "right": tree.right,
            "feature": pd.Series(labels[tree.feature], dtype=object),
            "threshold": tree.threshold,
            "right_levels": right_levels,
            "other_goes": pd.Series(other_goes, dtype=object),
            "missing_goes": pd.Series(
                sides[np.where(is_leaf, 2, tree.missing_right)], dtype=object
            ),
            "rows": tree.rows,
            "weight": tree.weight,
            "impurity": tree.impurity,
            "gain": tree.gain,
        }
        frames.append(pd.DataFrame(columns | dict(zip(outputs, tree.values.T, strict=True))))
    if not frames:
        return pd.DataFrame(columns=[*_COLUMNS, *outputs])
    return pd.concat(frames, ignore_index=True)


def to_numbers(matrix: Matrix, schema: Schema) -> np.ndarray:
    """Return a converted table as one array, with NaN for a missing value or an absent column."""
    numbers = np.empty((matrix.n_rows, matrix.n_columns))
    _core.read_columns(matrix, numbers)
    for position in schema.levels:
        numbers[numbers[:, position] < 0, position] = np.nan
    return numbers


def _output_shape(ensemble: _core.Ensemble, task: Task) -> tuple[int, int]:
    """Return the number of targets, and of classes in each, as other libraries count them."""
    return (ensemble.n_outputs, 1) if task.classes is None else (1, ensemble.n_outputs)


def to_treelite(ensemble: _core.Ensemble, schema: Schema, task: Task, link: str) -> Any:
    try:
        from treelite import model_builder
    except ImportError as error:
        raise ImportError("to_treelite needs: pip install treelite") from error

    n_trees, (n_targets, n_classes) = ensemble.n_trees, _output_shape(ensemble, task)
    kind = "kRegressor" if task.classes is None else "kMultiClf" if n_classes > 1 else "kBinaryClf"
    builder = model_builder.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=model_builder.Metadata(
            num_feature=schema.n_features,
            task_type=kind,
            average_tree_output=ensemble.is_averaged,
            num_target=n_targets,
            num_class=[n_classes] * n_targets,
            leaf_vector_shape=(n_targets, n_classes),
        ),
        # -1 says that a tree adds to every target, or to every class.
        tree_annotation=model_builder.TreeAnnotation(
            num_tree=n_trees,
            target_id=[-1 if n_targets > 1 else 0] * n_trees,
            class_id=[-1 if n_classes > 1 else 0] * n_trees,
        ),
        postprocessor=model_builder.PostProcessorFunc(
            "identity_multiclass" if link == "identity" and n_classes > 1 else link
        ),
        base_scores=ensemble.base,
        attributes={"leanforest_schema": schema.to_json()},
    )
    for tree in _trees(ensemble, schema, "to_treelite()"):
        _build_tree(builder, tree)
    return builder.commit()


def _build_tree(builder: Any, tree: TreeArrays) -> None:
    values = tree.values if tree.values.shape[1] > 1 else tree.values[:, 0]
    columns = tree.left, tree.feature, tree.threshold, tree.missing_right, tree.rows, tree.weight
    builder.start_tree()
    for node, row in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
        left, feature, threshold, missing_right, rows, weight = row
        sides = {
            "default_left": not missing_right,
            "left_child_key": left,
            "right_child_key": left + 1,
        }
        builder.start_node(node)
        if left < 0:
            builder.leaf(values[node].tolist())
        elif node in tree.right_codes:
            codes = tree.right_codes[node].tolist()
            builder.categorical_test(
                feature, category_list=codes, category_list_right_child=True, **sides
            )
        else:
            builder.numerical_test(feature, threshold, opname="<=", **sides)
        builder.data_count(rows)
        builder.sum_hess(weight)
        builder.end_node()
    builder.end_tree()


def sklearn_trees(ensemble: _core.Ensemble, schema: Schema, task: Task) -> list[Any]:
    """Return what scikit-learn keeps in `tree_`, with our numbering of the nodes.

    It casts X to float32 but compares with a float64 threshold, so ours needs no rounding.
    """
    for feature in ensemble.used_features:
        if feature in schema.levels:
            # Not a ValueError, so that `hasattr` gives an answer.
            raise AttributeError(
                f"estimators_ is not available, since the trees split the categories of column "
                f"{schema.label(feature)!r}, which scikit-learn's trees cannot express. Use "
                "trees_to_frame() or to_treelite()."
            )
    built = []
    for tree in _trees(ensemble, schema, "estimators_"):
        is_leaf = tree.left < 0
        fields = {
            "left_child": tree.left,
            "right_child": tree.right,
            "feature": np.where(is_leaf, _UNDEFINED, tree.feature),
            "threshold": np.where(is_leaf, _UNDEFINED, tree.threshold),
            "impurity": tree.impurity,
            "n_node_samples": tree.rows,
            "weighted_n_node_samples": tree.weight,
            "missing_go_to_left": ~(tree.missing_right | is_leaf),
        }
        values = tree.values.reshape(len(is_leaf), *_output_shape(ensemble, task))
        built.append(sklearn_tree(schema.n_features, int(tree.depth.max()), fields, values))
    return built
