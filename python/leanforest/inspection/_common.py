"""What the explanations share."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from leanforest._bagging.estimator import BaseForest
from leanforest._data.size_limits import check_cells
from leanforest._data.tasks import fitted_task


def require_forest(forest: object, function: str) -> BaseForest:
    if not isinstance(forest, BaseForest):
        raise TypeError(
            f"{function} needs one of leanforest's forests, but got {type(forest).__name__}."
        )
    return forest


def output_labels(model: BaseEstimator, n_outputs: int) -> np.ndarray:
    """Return a copy, so that renaming a result's outputs leaves the model's classes alone."""
    return fitted_task(model).output_labels(n_outputs).copy()


def result_array(shape: tuple[int, ...], what: str) -> np.ndarray:
    """Return zeros for the core to fill, unless there would be too many."""
    check_cells(math.prod(shape), f"{what} for this many rows at once")
    return np.zeros(shape)


def as_list(features: Any) -> list[Any]:
    """Return one feature, or several, as a list."""
    is_single = isinstance(features, str) or not isinstance(features, Iterable)
    return [features] if is_single else list(features)
