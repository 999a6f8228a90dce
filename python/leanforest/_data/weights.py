"""The weights of rows."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from leanforest._data.scale import unit_of

# The core's way of saying that every weight is one.
NO_WEIGHTS = np.empty(0)
# The smallest that the core takes.
_LEAST_WEIGHT = 1e-60


def row_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Return a checked copy of `sample_weight`, or `NO_WEIGHTS` for None."""
    if sample_weight is None:
        return NO_WEIGHTS
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but y has {n_rows} rows.")
    if (weights < 0).any():
        raise ValueError(f"sample_weight must not be negative, but holds {weights.min()}.")
    return usable_weights(weights)


def usable_weights(weights: np.ndarray) -> np.ndarray:
    """Scale tiny weights up, since only their ratios matter. What is still tiny is negligible."""
    if not weights.any():
        raise ValueError("Every weight is zero; at least one row must have a non-zero weight.")
    if weights.min(where=weights > 0, initial=1) >= _LEAST_WEIGHT:
        return weights
    weights = weights / min(unit_of(weights), 1)
    return np.where(weights < _LEAST_WEIGHT, 0, weights)


def or_ones(weights: np.ndarray, n_rows: int) -> np.ndarray:
    """Spell out `NO_WEIGHTS`."""
    return weights if weights.size else np.ones(n_rows)
