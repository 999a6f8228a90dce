"""The values at which partial dependence is computed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats.mstats import mquantiles

from leanforest._data.conversion import convert_column
from leanforest._data.levels import ColumnError, ColumnTypeError, Kind
from leanforest._data.schema import Schema
from leanforest._public import set_module


@set_module("leanforest.pickles")
@dataclass(frozen=True, eq=False)
class Grid:
    """One feature's values as the user knows them, and as the `points` that the core reads."""

    label: str | int
    values: np.ndarray
    points: np.ndarray
    categorical: bool
    # The percentiles of the column, for a rug.
    marks: np.ndarray


def make_grid(
    schema: Schema,
    position: int,
    column: np.ndarray,
    resolution: int,
    percentiles: tuple[float, float],
    custom: Any = None,
) -> Grid:
    """`column` is as `column_values` gives it. `custom` values replace the usual ones."""
    label, kind = schema.label(position), schema.kind(position)
    categorical = kind is Kind.CATEGORY
    if np.isinf(column).any():
        raise ValueError(f"Column {label!r} of X contains infinity.")
    if categorical:
        levels = schema.levels[position]
        present = column[(column >= 0) & (column < len(levels))]
    else:
        present = column[~np.isnan(column)]
    marks = np.empty(0)
    if len(present) and not categorical:
        marks = np.unique(np.quantile(present, np.linspace(0, 1, 101), method="nearest"))
    if custom is not None:
        values, points = _custom_points(schema, position, custom)
    elif not len(present):
        raise ValueError(
            f"Column {label!r} of X holds no known value to make a grid from. Give custom_values."
        )
    elif categorical:
        points = np.unique(present)
        values = np.fromiter((levels[int(code)] for code in points), object)
    else:
        points = _spread(present, resolution, percentiles)
        values = _shown(points, kind)
    return Grid(label, values, points, categorical, _shown(marks, kind))


def _spread(present: np.ndarray, resolution: int, percentiles: tuple[float, float]) -> np.ndarray:
    """scikit-learn's grid, except that whole numbers stay whole and a spike is no error."""
    distinct = np.unique(present)
    if len(distinct) < resolution:
        return distinct
    low, high = mquantiles(present, percentiles)
    if low >= high:
        low, high = distinct[0], distinct[-1]
    points = np.linspace(low, high, resolution)
    return np.unique(points.round()) if (distinct == distinct.round()).all() else points


def _shown(points: np.ndarray, kind: Kind) -> np.ndarray:
    if kind not in (Kind.DATETIME, Kind.DURATION):
        return points
    ticks = np.round(points * 1e6).astype(np.int64)
    return ticks.astype("M8[us]" if kind is Kind.DATETIME else "m8[us]")


def _custom_points(schema: Schema, position: int, custom: Any) -> tuple[np.ndarray, np.ndarray]:
    name = f"custom_values for {schema.label(position)!r}"
    if np.ndim(custom) != 1 or not len(custom):
        raise ValueError(f"{name} must be a list of one or more values; got {custom!r}.")
    categorical = position in schema.levels
    values = np.fromiter(custom, object) if categorical else np.asarray(custom).copy()
    try:
        points = convert_column(schema, values, position).astype(np.float64)
    except (ColumnError, ColumnTypeError) as error:
        raise ValueError(f"{name} {error}.") from None
    if np.isinf(points).any():
        raise ValueError(f"{name} contains infinity.")
    if categorical and (unknown := values[points == len(schema.levels[position])]).size:
        raise ValueError(f"{name} holds {unknown[0]!r}, which is not one of its categories.")
    if not categorical and values.dtype == object:
        values = pd.Series(values).infer_objects().to_numpy()
    return values, points
