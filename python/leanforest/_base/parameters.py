"""Constraints and readers for the parameters that several estimators have."""

import math
import sys
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state

from leanforest._compat import Interval, RealNotInt, StrOptions
from leanforest._data.schema import Schema
from leanforest._data.size_limits import MAX_TREES
from leanforest._data.tasks import TASKS

UNLIMITED = sys.maxsize

# One number for all features, a number for each, or numbers by name or position.
PerFeature = float | Sequence[float] | np.ndarray | Mapping[str | int, float]
# Names, positions or a mask.
Features = Sequence[str | int] | np.ndarray


def count_from(lowest: int, highest: int = UNLIMITED) -> Interval:
    """The constraint on an integer parameter."""
    return Interval(Integral, lowest, highest, closed="both")


SHARE = Interval(Real, 0, 1, closed="both")
POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")

Constraints = dict[str, list[Any]]

_SHARED: Constraints = {
    "n_estimators": [count_from(1, MAX_TREES)],
    "max_depth": [count_from(1), None],
    "min_samples_leaf": [count_from(1), Interval(RealNotInt, 0, 1, closed="neither")],
    "gain_factor": [SHARE, "array-like", Mapping],
    "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
    "task": [StrOptions({"auto", *TASKS})],
    "n_jobs": [Integral, None],
    "random_state": ["random_state"],
}


def shared_constraints(*names: str) -> Constraints:
    """Return the constraints on parameters that mean the same in every estimator."""
    return {name: _SHARED[name] for name in names}


def draw_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))


def seeded_copy(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """Return an unfitted copy of any estimator, with this seed wherever it has none."""
    unset = [name for name, value in estimator.get_params().items() if value is None]
    seeds = {name: seed % 2**32 for name in unset if name.endswith("random_state")}
    return clone(estimator).set_params(**seeds)


def per_feature(values: Any, schema: Schema, name: str, default: float) -> np.ndarray:
    """Spread a number, one value per feature, or a mapping by feature over all features."""
    spread = np.full(schema.n_features, default, np.float64)
    if hasattr(values, "keys") and all(isinstance(key, str) for key in values.keys()):  # noqa: SIM118
        values = dict(values)  # a pandas Series goes by its names
    try:
        if isinstance(values, Mapping):
            spread[[schema.position(feature) for feature in values]] = list(values.values())
        elif np.shape(values) in ((), spread.shape):
            spread[:] = values
        else:
            raise ValueError(f"It has shape {np.shape(values)}, but X has {len(spread)} features.")
    except (TypeError, ValueError) as error:
        raise ValueError(f"Invalid {name}. {error}") from None
    return spread


def row_count(value: Any, n_rows: int) -> int:
    """Resolve a number or a fraction of rows."""
    return min(int(value), n_rows + 1) if isinstance(value, Integral) else math.ceil(value * n_rows)
