"""Whether y holds classes, where no estimator says so."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

_MOST_INTEGER_CLASSES = 30
# Counts thin out: their largest value is at least this much rarer than their commonest.
_THIN_TAIL = 10


def holds_classes(y: Any, remedy: str) -> bool:
    """Guess the task: text, booleans, two whole values, or a few integers that repeat.

    No rule tells counts from unbalanced labels, so such a y gets a warning that ends in `remedy`.
    """
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return True
    values = np.asarray(y)
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
        return False
    values = pd.Series(values.ravel()).infer_objects()
    if values.dtype.kind not in "iuf":
        return values.dtype.kind not in "cmM"
    distinct, repeats = np.unique(values, return_counts=True)
    if values.dtype.kind == "f":
        return len(distinct) == 2 and bool((distinct == distinct.round()).all())
    if len(distinct) > min(_MOST_INTEGER_CLASSES, max(2, len(values) // 3)):
        return False
    if len(distinct) > 2 and repeats[-1] * _THIN_TAIL <= repeats.max():
        warnings.warn(
            f"y is taken for {len(distinct)} unordered classes, but its integers thin out as "
            f"counts do. {remedy}",
            stacklevel=3,
        )
    return True
