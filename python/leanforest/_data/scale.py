"""Keeping squares within float64, although y may be as small or as large as 1e±300."""

import math
from typing import Any

import numpy as np

# Squares of numbers this far from 1 can still be weighted and summed.
_SQUARABLE = 1e120


def unit_of(*arrays: np.ndarray) -> float:
    """Return the power of two just below the largest magnitude. Dividing by it rounds nothing."""
    largest = max(float(np.abs(values).max(initial=0)) for values in arrays)
    return math.ldexp(0.5, math.frexp(largest)[1])


def squared_metric(
    name: str, power: int, y: Any, predicted: np.ndarray, sample_weight: Any = None
) -> float:
    """Return a function of `sklearn.metrics` that squares errors, and is in y's unit to `power`."""
    from sklearn import metrics  # which would double the time to import a forest

    y = np.asarray(y, np.float64)
    if power == 2:
        require_squarable(y, name)
    if sample_weight is not None:
        sample_weight = np.asarray(sample_weight, np.float64)
        sample_weight = sample_weight / unit_of(sample_weight)
    if y.ndim == 2 and y.shape == predicted.shape:  # each output has a scale of its own
        outputs = zip(y.T, predicted.T, strict=True)
        return float(np.mean([squared_metric(name, power, *e, sample_weight) for e in outputs]))
    unit = unit_of(y, predicted)
    found = getattr(metrics, name)(y / unit, predicted / unit, sample_weight=sample_weight)
    return float(found * np.float64(unit) ** power)


def require_squarable(y: np.ndarray, result: str) -> None:
    """Refuse a y for which `result`, being in y's unit squared, would vanish or overflow."""
    spread = float(np.ptp(y, axis=0).max())
    if spread and not 1 / _SQUARABLE <= spread <= _SQUARABLE:
        raise ValueError(
            f"y has a range of {spread:.3g}, so {result}, which is in y's unit squared, overflows "
            "or vanishes. Rescale y to a range between 1e-120 and 1e120."
        )
