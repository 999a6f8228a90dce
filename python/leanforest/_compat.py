"""Every use of another library's private API, so that an upgrade can break this file only."""

import sys
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator
    from sklearn.utils._param_validation import HasMethods, Interval, RealNotInt, StrOptions

__all__ = [
    "HasMethods",
    "Interval",
    "RealNotInt",
    "StrOptions",
    "dask_worker_threads",
    "is_read_by_sklearn_selector",
    "pandas_blocks",
    "pandas_column",
    "sklearn_tree",
    "transform_output",
    "validate_parameters",
]

# Attributes in which scikit-learn keeps an estimator's settings.
SKLEARN_SETTINGS = ("_sklearn", "_metadata")


def __getattr__(name: str) -> Any:
    """Load the constraints on first use, so that reading a file does not wait for scikit-learn."""
    if name not in __all__:
        raise AttributeError(name)
    from sklearn.utils import _param_validation

    return getattr(_param_validation, name)


def validate_parameters(estimator: BaseEstimator) -> None:
    """Check the parameters against the class's `_parameter_constraints`."""
    estimator._validate_params()


def transform_output(estimator: BaseEstimator) -> str | None:
    """Return what `set_output(transform=...)` was last given."""
    return getattr(estimator, "_sklearn_output_config", {}).get("transform")


def is_read_by_sklearn_selector() -> bool:
    """Whether `SelectFromModel` or `RFE` is reading the property that calls this.

    They take any `coef_` to have an entry for each feature, and no tag can tell them otherwise.
    """
    return sys._getframe(2).f_globals.get("__name__", "").startswith("sklearn.feature_selection.")


def sklearn_tree(
    n_features: int, max_depth: int, fields: dict[str, np.ndarray], values: np.ndarray
) -> Any:
    """Build a `tree_` from its nodes' fields, and values of shape (nodes, outputs, classes)."""
    from sklearn.tree._tree import NODE_DTYPE, Tree

    n_nodes, n_outputs, n_classes = values.shape
    nodes = np.zeros(n_nodes, NODE_DTYPE)
    for name, column in fields.items():
        nodes[name] = column
    nodes["split_kind"] = np.where(nodes["left_child"] < 0, -1, 0)
    # Each feature's number of categories is -1, since all are numeric here.
    n_categories = np.full(n_features, -1, np.intp)
    tree = Tree(n_features, np.full(n_outputs, n_classes, np.intp), n_outputs, n_categories)
    tree.__setstate__(
        {"max_depth": max_depth, "node_count": n_nodes, "nodes": nodes, "values": values}
    )
    return tree


def pandas_blocks(frame: pd.DataFrame) -> list[tuple[Any, np.ndarray]]:
    """Return arrays with a row for each of some columns (or 1-D for one), and their positions.

    pandas' own blocks cost neither a copy nor a step per column. The public API gives the same
    values more slowly, and serves a pandas that has no such blocks.
    """
    try:
        return [(block.values, block.mgr_locs.as_array) for block in frame._mgr.blocks]
    except AttributeError:
        by_dtype: dict[np.dtype, list[int]] = {}
        blocks = []
        for position, dtype in enumerate(frame.dtypes):
            if isinstance(dtype, np.dtype):
                by_dtype.setdefault(dtype, []).append(position)
            else:
                blocks.append((pandas_column(frame, position), np.array([position])))
        return blocks + [
            (frame.iloc[:, at].to_numpy(dtype).T, np.array(at)) for dtype, at in by_dtype.items()
        ]


def pandas_column(frame: pd.DataFrame, position: int) -> Any:
    """Return a column as a numpy or an extension array, if possible without making a Series."""
    try:
        return frame._mgr.iget_values(position)
    except AttributeError:
        series = frame.iloc[:, position]
        return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def dask_worker_threads() -> int:
    """Return the number of threads of the Dask worker that runs this code."""
    from distributed import get_worker

    return get_worker().state.nthreads
