"""Validation of y and of the weights of its rows."""

import warnings
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight

from leanforest import _core
from leanforest._limits import MAX_CLASSES

# The core's way of saying that every weight is one.
NO_WEIGHTS = np.empty(0)

# Past this many classes, a target in which few rows share a value is a measurement or an id.
_MANY_CLASSES = 200


@dataclass(frozen=True)
class Targets:
    """`y` holds floats, with a column per output if there are several, or class numbers."""

    y: np.ndarray
    classes: np.ndarray | None = None

    @property
    def n_outputs(self) -> int:
        return 1 if self.y.ndim == 1 else self.y.shape[1]

    @property
    def labels(self) -> np.ndarray:
        """y as the user gave it."""
        return self.y if self.classes is None else self.classes[self.y]

    def checksum(self) -> int:
        """The same for equal targets, in whatever type and layout they were given."""
        # Adding zero turns -0.0 into 0.0.
        return zlib.crc32(np.ascontiguousarray(self.y + 0, self.y.dtype.newbyteorder("<")).data)

    def to_core(self, criterion: str) -> _core.Target:
        if self.classes is None:
            return _core.Target.values(self.y.reshape(len(self.y), -1), criterion)
        return _core.Target.classes(self.y, len(self.classes), criterion)


def _as_array(y: Any, n_rows: int, owner: str) -> np.ndarray:
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    if issparse(y):
        raise ValueError("y must be dense; a sparse y is not supported.")
    masked = np.ma.getmask(y) if np.ma.isMaskedArray(y) else False
    # Text mixed with NaN in a list would otherwise become the text "nan".
    absent = pd.isna(np.asarray(y, dtype=object if isinstance(y, list | tuple) else None))
    y = np.asarray(y)
    if y.ndim not in (1, 2) or 0 in y.shape[1:]:
        raise ValueError(f"y must have one or two dimensions, but has shape {y.shape}.")
    if len(y) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} rows in X, {len(y)} in y."
        )
    if (absent := absent | masked).any():
        row = np.argwhere(absent)[0, 0]
        raise ValueError(f"Input y contains NaN, first in row {row}. Drop rows without a target.")
    if y.ndim == 2 and y.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Use y.ravel().",
            DataConversionWarning,
            stacklevel=5,
        )
        return y[:, 0]
    return y


def regression_targets(y: Any, n_rows: int, owner: str) -> Targets:
    y = _as_array(y, n_rows, owner)
    if y.dtype.kind in "cmM":
        raise ValueError(f"y must hold real numbers, but has dtype {y.dtype}.")
    try:
        values = y.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must hold numbers for {owner}: {error}.") from None
    if not np.isfinite(values).all():
        raise ValueError("Input y contains infinity or NaN.")
    return Targets(values)


def class_targets(y: Any, n_rows: int, owner: str) -> Targets:
    y = _as_array(y, n_rows, owner)
    if y.ndim == 2:
        raise ValueError(
            f"{owner} does not support multi-output classification, and y has shape {y.shape}. "
            "Wrap it in sklearn.multioutput.MultiOutputClassifier."
        )
    try:
        classes, numbers = np.unique(y, return_inverse=True)
    except TypeError:
        raise ValueError("Unknown label type: y mixes labels of different types.") from None
    if classes.dtype == object and not isinstance(classes[0], str):
        # Numbers held as objects come back as numbers, which scikit-learn's metrics need.
        classes = np.array(classes.tolist())
    if classes.dtype.kind in "fc":
        if not np.isfinite(classes).all():
            raise ValueError("Input y contains infinity.")
        if (fractional := classes[classes != classes.real.round()]).size:
            raise ValueError(
                f"Unknown label type: continuous. y holds {fractional[0]}, and {owner} needs "
                "classes. Use a regressor."
            )
    count = len(classes)
    if count > MAX_CLASSES or (count > _MANY_CLASSES and 2 * count > n_rows):
        raise ValueError(
            f"y has {count:,} distinct values in {n_rows:,} rows, which looks continuous. Use a "
            f"regressor. {owner} takes up to {MAX_CLASSES:,} classes, and more than "
            f"{_MANY_CLASSES} only with two rows for each on average."
        )
    return Targets(numbers.astype(np.uint32), classes)


def row_weights(sample_weight: Any, targets: Targets, class_weight: Any = None) -> np.ndarray:
    """Return sample weights times class weights, or `NO_WEIGHTS`."""
    if sample_weight is None and class_weight is None:
        return NO_WEIGHTS
    weights = np.ones(len(targets.y))
    if np.isscalar(sample_weight):
        sample_weight = np.full(len(weights), sample_weight)
    if sample_weight is not None:
        given = check_array(
            sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
        )
        if given.shape != weights.shape:
            raise ValueError(
                f"sample_weight has shape {given.shape}, but y has {len(weights)} rows."
            )
        if (given < 0).any():
            raise ValueError(f"sample_weight must not be negative, but holds {given.min()}.")
        weights *= given
    if class_weight is not None and weights.any():
        weights *= _class_weights(class_weight, targets, weights)[targets.y]
    if not weights.any():
        raise ValueError("Every weight is zero; at least one row must have a non-zero weight.")
    return weights


def _class_weights(class_weight: Any, targets: Targets, weights: np.ndarray) -> np.ndarray:
    if isinstance(class_weight, str):
        totals = np.bincount(targets.y, weights)
        share = totals.sum() / np.count_nonzero(totals)
        return np.divide(share, totals, out=np.zeros(len(totals)), where=totals > 0)
    if isinstance(class_weight, list):
        if len(class_weight) != 1:
            raise ValueError("class_weight must be one dict, since y has one output.")
        (class_weight,) = class_weight
    found = compute_class_weight(class_weight, classes=targets.classes, y=targets.labels)
    if not (np.isfinite(found) & (found >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative; got {class_weight}.")
    return found
