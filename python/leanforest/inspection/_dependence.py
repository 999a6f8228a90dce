"""Partial dependence and individual curves."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator

from leanforest._base.estimator import Model, model_inputs
from leanforest._data.adapters import adapt, feature_names
from leanforest._data.conversion import take_features
from leanforest._data.inference import infer_schema
from leanforest._data.matrix import column_values
from leanforest._data.schema import Schema
from leanforest._data.tasks import fitted_task
from leanforest._data.weights import row_weights
from leanforest._public import set_module
from leanforest.inspection._common import as_list, output_labels, result_array
from leanforest.inspection._dependence_plots import plot_dependence
from leanforest.inspection._explainers import Axis, explainer_of, has_explainer
from leanforest.inspection._grids import Grid, make_grid

MAX_GRID_POINTS = 2**22
_KINDS = ("average", "individual", "both")


@set_module("leanforest.inspection")
@dataclass(frozen=True, eq=False)
class PartialDependence(Mapping[str, Any]):
    """scikit-learn's keys, which are attributes too.

    Attributes
    ----------
    grid_values : list of ndarray
        The values of each feature.
    average : ndarray
        With shape (outputs, *grid). Two classes make one output, that of the second.
    individual : ndarray
        With shape (outputs, rows, *grid).
    outputs : ndarray
        The class or the position of each output.
    response : str
        What was computed: "prediction", "probability" or "raw score".
    """

    outputs: np.ndarray
    response: str
    _grids: list[Grid] = field(repr=False)
    _items: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_items", ()):
            raise AttributeError(f"This partial dependence has no attribute {name!r}.")
        return self._items[name]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each output and grid point, and for each row of X if curves exist."""
        keys = {"output": self.outputs} if len(self.outputs) > 1 else {}
        if "individual" in self:
            keys["row"] = np.arange(self.individual.shape[1])
        names = [*keys, *(grid.label for grid in self._grids)]
        index = pd.MultiIndex.from_product([*keys.values(), *self.grid_values], names=names)
        columns = {}
        if "average" in self:
            means = self.average
            if "individual" in self:
                means = np.broadcast_to(means[:, None], self.individual.shape)
            columns["average"] = means.ravel()
        if "individual" in self:
            columns["individual"] = self.individual.ravel()
        return pd.DataFrame(columns, index).reset_index(allow_duplicates=True)

    def plot(self, ax: Any = None, *, target: Any = None, max_curves: int = 100) -> Any:
        """Draw a line with a rug, bars for categories or a contour for a pair; return the axes.

        `target` picks a class or an output. At most `max_curves` individual curves are drawn.
        """
        fields = self._grids, self._items, self.outputs, self.response
        return plot_dependence(*fields, ax, target, max_curves)


def relabelled(found: PartialDependence, labels: list[str | int]) -> PartialDependence:
    """Return the same result under other labels for its features."""
    grids = zip(found._grids, labels, strict=True)  # noqa: SLF001
    return replace(found, _grids=[replace(grid, label=label) for grid, label in grids])


@set_module("leanforest")
def partial_dependence(
    estimator: BaseEstimator,
    X: Any,
    features: Any,
    kind: str = "average",
    grid_resolution: int = 100,
    custom_values: Mapping[str | int, Any] | None = None,
    *,
    percentiles: tuple[float, float] = (0.05, 0.95),
    sample_weight: Any = None,
) -> PartialDependence:
    """Predict for the rows of X with one or two features set to each value of a grid.

    leanforest's tree models and blends take one pass: forests and blends give predictions or
    probabilities, and boosted trees their raw score. Any other estimator goes through
    scikit-learn's brute method.

    Parameters
    ----------
    features : a name or position, or a list of one or two
    kind : "average", "individual" or "both"
        The mean over the rows, each row's own curve, or both.
    grid_resolution : int
        The most values for a numeric feature. One with fewer distinct values uses those.
    custom_values : dict or None
        Values to use instead, by feature. NaN or None stands for a missing value.
    percentiles : (float, float)
        The ends of a numeric grid.
    sample_weight : array-like or None
        The rows' weights in the average.
    """
    if not isinstance(kind, str) or kind not in _KINDS:
        raise ValueError(f"kind must be one of {_KINDS}; got {kind!r}.")
    if not isinstance(grid_resolution, Integral) or not 2 <= grid_resolution <= MAX_GRID_POINTS:
        raise ValueError(
            f"grid_resolution must be an integer from 2 to {MAX_GRID_POINTS:,}; got "
            f"{grid_resolution!r}."
        )
    if np.shape(percentiles) != (2,) or not 0 <= percentiles[0] < percentiles[1] <= 1:
        raise ValueError(f"percentiles must be two rising numbers in [0, 1]; got {percentiles!r}.")
    if kind == "individual" and sample_weight is not None:
        raise ValueError("sample_weight weighs the average, which kind='individual' leaves out.")
    if not isinstance(custom_values, Mapping | None):
        raise ValueError(f"custom_values must be a dict by feature; got {custom_values!r}.")
    request = _Request(
        as_list(features),
        kind,
        int(grid_resolution),
        percentiles,
        custom_values or {},
        sample_weight,
    )
    compute = _in_one_pass if has_explainer(estimator) else _by_scikit_learn
    return compute(estimator, X, request)


@dataclass(frozen=True)
class _Request:
    features: list[Any]
    kind: str
    resolution: int
    percentiles: tuple[float, float]
    custom_values: Mapping[str | int, Any]
    sample_weight: Any

    def resolve(self, schema: Schema) -> dict[int, Any]:
        """Return each feature's position, with its custom values or None."""
        positions = [schema.position(feature) for feature in self.features]
        if len(positions) not in (1, 2) or len(set(positions)) < len(positions):
            raise ValueError(f"features must be one feature or two distinct; got {self.features}.")
        customs = {schema.position(key): values for key, values in self.custom_values.items()}
        if stray := customs.keys() - positions:
            raise ValueError(
                f"custom_values has {schema.label(stray.pop())!r}, which is not among features."
            )
        return {position: customs.get(position) for position in positions}

    def grid(self, schema: Schema, position: int, column: np.ndarray, custom: Any) -> Grid:
        return make_grid(schema, position, column, self.resolution, self.percentiles, custom)


def _result(
    estimator: BaseEstimator, response: str, grids: list[Grid], arrays: dict[str, np.ndarray]
) -> PartialDependence:
    outputs = output_labels(estimator, len(next(iter(arrays.values()))))
    items = arrays | {"grid_values": [grid.values for grid in grids]}
    return PartialDependence(outputs, response, grids, items)


def _in_one_pass(model: Model, X: Any, request: _Request) -> PartialDependence:
    inputs, explainer, task = model_inputs(model), explainer_of(model), fitted_task(model)
    schema, needed = inputs.schema, inputs.needed
    customs = request.resolve(schema)
    if needed is not None:
        needed = np.union1d(needed, [at for at in customs if customs[at] is None]).astype(np.int64)
    matrix = inputs._replace(needed=needed).convert(X)
    runner = inputs.runner(matrix.n_rows, "rows")
    grids = []
    for at, custom in customs.items():
        column = column_values(matrix, at) if needed is None or at in needed else np.empty(0)
        grids.append(request.grid(schema, at, column, custom))

    # The core takes each axis sorted, with NaN last.
    orders = [np.argsort(grid.points, kind="stable") for grid in grids]
    axes = [
        Axis(at, grid.points[order].tolist(), grid.categorical)
        for at, grid, order in zip(customs, grids, orders, strict=True)
    ]
    # Two classes make one output, that of the second.
    shape = (task.n_free_outputs(explainer.n_outputs), *map(len, orders))
    if (size := np.prod(shape)) > MAX_GRID_POINTS:
        raise ValueError(
            f"The grid has {size:,} points over all outputs; the limit is {MAX_GRID_POINTS:,}. "
            "Lower grid_resolution, or give custom_values."
        )
    weights = row_weights(request.sample_weight, matrix.n_rows)
    if request.kind == "average":
        arrays = {"average": np.zeros(shape)}
        explainer.dependence(matrix, axes, arrays["average"], runner, weights)
    else:
        curves = result_array((matrix.n_rows, *shape), "Individual curves")
        explainer.dependence(matrix, axes, curves, runner)
        arrays = {"individual": curves.swapaxes(0, 1)}
        if request.kind == "both":
            arrays["average"] = np.average(curves, 0, weights if len(weights) else None)
    for axis, order in enumerate(orders, -len(orders)):
        if (np.diff(order) < 0).any():
            arrays = {key: array.take(np.argsort(order), axis) for key, array in arrays.items()}
    return _result(model, explainer.response, grids, arrays)


def _unpacked(estimator: BaseEstimator, X: Any, request: _Request) -> tuple[Any, _Request]:
    """Unpack only the variants that the model reads or the request names, coded as in training."""
    reader = estimator.steps[0][1] if hasattr(estimator, "steps") else estimator
    if not isinstance(reader, Model):
        return X, request
    schema, needed, owner, _ = model_inputs(reader)
    if schema.names is None:
        return np.asarray(X), request
    customs = request.resolve(schema)
    kept = np.union1d(np.arange(schema.n_features) if needed is None else needed, list(customs))
    by_name = {schema.label(at): custom for at, custom in customs.items()}
    given = {name: custom for name, custom in by_name.items() if custom is not None}
    request = replace(request, features=list(by_name), custom_values=given)
    return take_features(schema, X, kept, owner), request


def _by_scikit_learn(estimator: BaseEstimator, X: Any, request: _Request) -> PartialDependence:
    from sklearn import inspection  # which would double the time to import a forest

    if issparse(X):
        raise ValueError(
            f"scikit-learn's partial dependence, which {type(estimator).__name__} needs, does not "
            "take a sparse X."
        )
    if adapt(X).variants is not None:
        X, request = _unpacked(estimator, X, request)
    table = adapt(X)
    whole = Schema(table.shape[1], feature_names(table.labels))
    customs = request.resolve(whole)
    is_frame = table.labels is not None
    X = table.to_pandas().copy(deep=False) if is_frame else np.asarray(X)
    grids = []
    for at, custom in customs.items():
        column = X.iloc[:, at] if is_frame else pd.Series(X[:, at])
        schema, matrix = infer_schema(column.to_frame(str(whole.label(at))))
        grid = request.grid(schema, 0, column_values(matrix, 0), custom)
        grids.append(replace(grid, label=whole.label(at)))
        # scikit-learn refuses integer columns, which would round the grid.
        if column.dtype.kind in "iub" and is_frame:
            X.isetitem(at, column.astype(np.float64))
        elif column.dtype.kind in "iub":
            X = X.astype(np.float64)
    found = inspection.partial_dependence(
        estimator,
        X,
        list(customs),
        sample_weight=request.sample_weight,
        custom_values={at: grid.values for at, grid in zip(customs, grids, strict=True)},
        method="brute",
        kind=request.kind,
    )
    is_raw = hasattr(estimator, "decision_function") and not hasattr(estimator, "predict_proba")
    response = "raw score" if is_raw else fitted_task(estimator).output_name
    return _result(estimator, response, grids, {key: found[key] for key in _KINDS if key in found})
