"""What the rest of the package may ask about a kind of target."""

import math
import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning

from leanforest import _core
from leanforest._data.messages import warn
from leanforest._data.weights import row_weights


class Metric(NamedTuple):
    """An error as people report it, and scikit-learn's scorer that it follows from."""

    label: str
    scoring: str
    is_percentage: bool


class Task(ABC):
    """A kind of target: how y is read, split and scored, and what a model's outputs mean.

    An instance holds what a fitted model remembers of y, such as its classes, and no rows.
    *Outputs* are what trees give: an array with a column for each regression output or class.
    *Encoded* y is what the core reads.
    """

    name: ClassVar[str]
    # scikit-learn's tag on the estimators for this task.
    estimator_type: ClassVar[str]
    # The default objective of trees, and the node size of a selector's default forest.
    criterion: ClassVar[str]
    node_size: ClassVar[int | None]
    # scikit-learn's name for what `score` computes.
    scoring: ClassVar[str]
    reported_error: ClassVar[Metric]
    # For labels: the core's out-of-bag error, an averaged output, and a baseline's prediction.
    oob_error_name: ClassVar[str]
    output_name: ClassVar[str]
    baseline_name: ClassVar[str]

    # The labels, if outputs stand for classes.
    classes: np.ndarray | None = None

    @classmethod
    @abstractmethod
    def read(cls, y: Any, n_rows: int, owner: str) -> Target:
        """Validate and encode the user's y. `owner` names the estimator in messages."""

    @classmethod
    def of_model(cls, model: BaseEstimator) -> Self | None:
        """Invert `attributes`; None if the model does not have them."""
        return None

    def attributes(self) -> dict[str, Any]:
        """Return the fitted attributes in which a model keeps this task."""
        return {}

    def forest_attributes(self) -> dict[str, Any]:
        """Return those that a forest has, as in scikit-learn."""
        return self.attributes()

    def matches(self, other: Task) -> bool:
        """Whether encoded y means the same under both."""
        return type(self) is type(other)

    def decode(self, y: np.ndarray) -> np.ndarray:
        """Return encoded y as the user gave it."""
        return y

    def strata(self, y: np.ndarray) -> np.ndarray | None:
        """Return a number for each row that resamples should balance, or None."""
        return None

    def weights(self, y: np.ndarray, sample_weight: Any, class_weight: Any) -> np.ndarray:
        """Return each row's weight in a fit, or `NO_WEIGHTS`."""
        return row_weights(sample_weight, len(y))

    @abstractmethod
    def to_core(self, y: np.ndarray, criterion: str) -> _core.Target: ...

    @abstractmethod
    def ideal_outputs(self, y: np.ndarray) -> np.ndarray:
        """Return the outputs of a model without error."""

    def mean_outputs(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the outputs of a model without features, as one row."""
        return np.average(self.ideal_outputs(y), axis=0, weights=weights)

    def output_labels(self, n_outputs: int) -> np.ndarray:
        """Return what each column of outputs stands for."""
        return np.arange(n_outputs)

    def n_free_outputs(self, n_outputs: int) -> int:
        """Return how many of the outputs are worth looking at, since the others follow."""
        return n_outputs

    def default_candidates(self, n_features: int) -> int:
        """Return the number of features that a node usually tries."""
        return math.ceil(n_features / 3)

    @staticmethod
    @abstractmethod
    def predict(outputs: np.ndarray) -> np.ndarray:
        """Return the encoded y that the outputs predict."""

    @abstractmethod
    def prediction_columns(self, model: BaseEstimator, X: Any) -> dict[str, np.ndarray]:
        """Return a fitted model's predictions as the named columns of a table."""

    @abstractmethod
    def oob_attributes(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        """Return the fitted attributes that hold a forest's out-of-bag outputs."""

    @abstractmethod
    def score(self, y: Any, predicted: np.ndarray, sample_weight: Any = None) -> float:
        """More is better. y and the prediction are both encoded, or neither is."""

    @staticmethod
    @abstractmethod
    def baseline() -> BaseEstimator:
        """Return an unfitted estimator that ignores X."""


@dataclass(frozen=True)
class Target:
    """Validated y, encoded by its task."""

    task: Task
    y: np.ndarray

    @property
    def n_outputs(self) -> int:
        """As in scikit-learn, classes count as one."""
        return 1 if self.y.ndim == 1 else self.y.shape[1]

    @property
    def labels(self) -> np.ndarray:
        """y as the user gave it."""
        return self.task.decode(self.y)

    @property
    def strata(self) -> np.ndarray | None:
        return self.task.strata(self.y)

    def weights(self, sample_weight: Any, class_weight: Any = None) -> np.ndarray:
        return self.task.weights(self.y, sample_weight, class_weight)

    def to_core(self, criterion: str | None = None) -> _core.Target:
        return self.task.to_core(self.y, criterion or self.task.criterion)

    def checksum(self) -> int:
        """The same for equal targets, in whatever type and layout they were given."""
        # Adding zero turns -0.0 into 0.0.
        return zlib.crc32(np.ascontiguousarray(self.y + 0, self.y.dtype.newbyteorder("<")).data)


def target_array(y: Any, n_rows: int, owner: str) -> np.ndarray:
    """Return y with a value for each row, whatever its dtype."""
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
        warn(
            "A column-vector y was passed when a 1d array was expected. Use y.ravel().",
            DataConversionWarning,
        )
        return y[:, 0]
    return y
