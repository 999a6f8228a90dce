"""Path-dependent SHAP values."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from leanforest._base import plotting
from leanforest._base.estimator import Model, model_inputs
from leanforest._data.calls import Calls
from leanforest._data.matrix import Block, Matrix, Sparse, column_values
from leanforest._data.schema import Schema
from leanforest._public import set_module
from leanforest._trees.export import to_numbers
from leanforest.inspection._common import output_labels, result_array
from leanforest.inspection._explainers import explainer_of, has_explainer

_MAX_POINTS = 2000
_SWARM_BINS = 100


@set_module("leanforest.inspection")
@dataclass(frozen=True, eq=False)
class ShapValues:
    """Each feature's share in each prediction: `base_values + values.sum(axis=1)` gives it back.

    Attributes
    ----------
    values : ndarray
        With shape (rows, features), or (rows, features, outputs) if there are several.
    base_values : ndarray
        The mean output in training, repeated for each row: (rows,) or (rows, outputs).
    feature_names : ndarray
        The features' names or positions.
    outputs : ndarray
        The class or the position of each output.
    """

    values: np.ndarray
    base_values: np.ndarray
    feature_names: np.ndarray
    outputs: np.ndarray
    _schema: Schema = field(repr=False)
    _matrix: Matrix = field(repr=False)
    _needed: np.ndarray | None = field(repr=False)

    def _output(self, target: Any) -> tuple[np.ndarray, Any]:
        """Return one output's values and its label. Of two, the second is the default."""
        if target is None and len(self.outputs) > 2:
            raise ValueError(f"Choose one of the outputs {self.outputs.tolist()} with target.")
        at = -1 if target is None else plotting.target_position(self.outputs, target)
        return np.atleast_3d(self.values)[:, :, at], self.outputs[at]

    def _shades(self, position: int, rows: np.ndarray) -> np.ndarray:
        """Return the rows' ranks in a column as shares, or NaN where they have no order."""
        is_read = self._needed is None or position in self._needed
        if not is_read or position in self._schema.levels:
            return np.full(len(rows), np.nan)
        column = column_values(self._matrix, position)[rows]
        count = max(np.count_nonzero(~np.isnan(column)), 1)
        return (rankdata(column, nan_policy="omit") - 0.5) / count

    def to_frame(self) -> pd.DataFrame:
        """Return the values with a column for each feature, or each feature and output."""
        columns = pd.Index(self.feature_names)
        if self.values.ndim == 3:
            columns = pd.MultiIndex.from_product(
                [columns, self.outputs], names=["feature", "output"]
            )
        return pd.DataFrame(self.values.reshape(len(self.values), -1), columns=columns)

    def to_shap(self) -> Any:
        """Return a `shap.Explanation`, for the plots of the shap package, which it imports."""
        import shap

        data = to_numbers(self._matrix, self._schema)
        if self._needed is not None:
            data[:, np.isin(np.arange(data.shape[1]), self._needed, invert=True)] = np.nan
        shown = data.astype(object) if self._schema.levels else None
        for at, levels in self._schema.levels.items():
            codes = np.nan_to_num(data[:, at], nan=-1).astype(int)
            np.asarray(shown)[:, at] = np.array([*levels, "(other)", None], object)[codes]
        return shap.Explanation(
            self.values,
            self.base_values,
            data,
            shown,
            feature_names=list(self._schema.names or (f"x{at}" for at in self.feature_names)),
            output_names=list(map(str, self.outputs)) if self.values.ndim == 3 else None,
        )

    def plot(self, ax: Any = None, *, top_n: int | None = 15, target: Any = None) -> Any:
        """Draw a point for each row and leading feature, coloured by the feature's rank.

        Categories and missing values are grey. `target` picks a class or an output; without it,
        more than two are summarized as bars. Returns the axes.
        """
        if target is None and len(self.outputs) > 2:
            sizes = np.abs(self.values).mean(axis=0).sum(axis=1)
            title = "Mean |SHAP value|, summed over outputs"
            return plotting.ranking(ax, self.feature_names, sizes, title, None, top_n)
        from matplotlib import colormaps

        values, output = self._output(target)
        shown = plotting.largest(np.abs(values).mean(axis=0), top_n)
        ax = plotting.axes(ax, 6.5, 1.2 * plotting.height_for(len(shown)))
        rows = plotting.spaced_rows(len(values), _MAX_POINTS)
        colors = colormaps["plasma"].with_extremes(bad=plotting.MUTED)
        style = {"s": 7, "linewidths": 0, "plotnonfinite": True, "rasterized": True}
        ax.axvline(0, color=plotting.INK, linewidth=0.6, zorder=0.9)
        for line, at in enumerate(shown):
            x, shades = values[rows, at], self._shades(at, rows)
            dots = ax.scatter(x, line + _swarm(x), c=shades, cmap=colors, vmin=0, vmax=1, **style)
        labels = [plotting.feature_text(name) for name in self.feature_names[shown]]
        plotting.label_rows(ax, labels, len(self.feature_names))
        suffix = f" for {plotting.text(output)}" if len(self.outputs) > 1 else ""
        ax.set_xlabel(f"SHAP value{suffix}")
        bar = ax.figure.colorbar(dots, ax=ax, aspect=40)
        bar.set_ticks([0, 1], labels=["Low", "High"])
        bar.set_label("Feature value", labelpad=-12)
        bar.outline.set_visible(False)
        return ax


def _swarm(values: np.ndarray) -> np.ndarray:
    """Return offsets that stack points of about the same value on both sides of their line."""
    bins = ((values - values.min()) / (np.ptp(values) or 1) * _SWARM_BINS).astype(int)
    places = pd.Series(bins).groupby(bins).cumcount().to_numpy()
    layers = (places + 1) // 2 * (-1.0) ** places
    return 0.4 * layers / max(np.abs(layers).max(), 5)


@set_module("leanforest")
def shap_values(model: Model, X: Any) -> ShapValues:
    """Return the exact Shapley values of each prediction, by the path-dependent rule.

    A feature that is left out follows both sides of a split, in proportion to their training
    weight. Forests are explained on their prediction or their probabilities, and boosted trees on
    their raw score. A blend adds up its members' values, on the log-odds for classes.
    """
    if not has_explainer(model):
        raise TypeError(
            "shap_values needs one of leanforest's tree models or blends, but got "
            f"{type(model).__name__}. A selector of those has a shap_values method."
        )
    inputs, explainer = model_inputs(model), explainer_of(model)
    schema, matrix = inputs.schema, inputs.convert(X)
    runner = inputs.runner(matrix.n_rows, "rows")
    count = explainer.n_outputs
    values = result_array((matrix.n_rows, schema.n_features, count), "SHAP values")
    base = np.tile(explainer.shap_values(matrix, values, runner), (matrix.n_rows, 1))
    if count == 1:
        values, base = values[:, :, 0], base[:, 0]
    outputs, shown = output_labels(model, count), _own_copy(matrix, inputs.needed)
    return ShapValues(values, base, schema.labels(), outputs, schema, shown, inputs.needed)


def _own_copy(matrix: Matrix, needed: np.ndarray | None) -> Matrix:
    """Copy what plots will read later, when the caller may have changed X. Calls cannot change."""
    if isinstance(matrix, Sparse):
        return deepcopy(matrix)
    blocks: list[Block] = []
    for values, positions in matrix.blocks:
        if positions is None and needed is not None:
            values, positions = values[:, needed], needed
        blocks.append((values if isinstance(values, Calls) else values.copy("K"), positions))
    return matrix._replace(blocks=blocks)
