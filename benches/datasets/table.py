"""A table's entry in the catalogue, and the data that it loads to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.utils import resample

XY = tuple[Any, np.ndarray]
QUICK_ROWS, QUICK_COLUMNS = 300, 600


@dataclass(frozen=True)
class Dataset:
    """A table that is split, with the settings that every forest gets on it."""

    X_train: Any
    X_test: Any
    y_train: np.ndarray
    y_test: np.ndarray
    classification: bool
    trees: int
    candidates: int
    node_size: int
    sklearn_node_size: bool
    gain_factor: float | None = None

    def error(self, predicted: np.ndarray) -> float:
        """Misclassification rate or mean squared error on the test rows."""
        if self.classification:
            return float(np.mean(predicted != self.y_test))
        return float(np.mean((predicted - self.y_test) ** 2))

    def error_of(self, model: Any) -> float:
        return self.error(model.predict(self.X_test))

    def fit(self, model: Any) -> Any:
        return model.fit(self.X_train, self.y_train)

    def head(self, rows: int) -> Dataset:
        return replace(self, X_train=self.X_train[:rows], y_train=self.y_train[:rows])

    def miniature(self) -> Dataset:
        """A fit on it runs the same code in no time, for warming up."""
        return replace(self.head(min(200, len(self.y_train) // 2)), trees=1)


@dataclass(frozen=True)
class Table:
    # Returns X and y, given the path of `file` if there is one. None if the operation needs none.
    source: Callable[..., XY] | None
    trees: int = 100
    # Whether leanforest was designed or tuned with an eye on this table.
    tuned: bool = False
    classification: bool = False
    # How leanforest is given X. "polars" and "plink" convert what the source returns.
    interface: str = "as is"
    file: str | None = None
    train_size: int | float = 0.75
    # These two default to R's values for the task.
    candidates: int | None = None
    # A node is split only if it holds more draws than this, so 1 grows full trees.
    node_size: int | None = None
    # Count distinct rows instead, as scikit-learn does, so that our trees are as large as its.
    sklearn_node_size: bool = False
    # Tree boosting's steps, learning rate and leaves.
    boosting: tuple[int, float, int] = (100, 0.1, 16)
    # Selection's number of features and of folds, and the random splits that judge its quality.
    k: int = 5
    folds: int = 3
    splits: int = 5

    def is_available(self, folder: str | None) -> bool:
        return self.file is None or (folder is not None and Path(folder, self.file).exists())

    def load(self, folder: str | None, quick: bool = False) -> XY:
        X, y = self.source(Path(folder, self.file)) if self.file else self.source()
        if quick:
            X, y = resample(X, y, replace=False, n_samples=min(len(y), QUICK_ROWS), random_state=0)
            X = X.iloc[:, :QUICK_COLUMNS] if hasattr(X, "iloc") else X[:, :QUICK_COLUMNS]
        return X, y

    def shrunk(self) -> Table:
        """Settings that take no time, for the rows that `load(quick=True)` keeps."""
        return replace(self, trees=5, train_size=0.75, boosting=(5, 0.1, 4), k=2, splits=1)

    def split(self, X: Any, y: np.ndarray) -> Dataset:
        """The split never varies."""
        parts = train_test_split(X, y, train_size=self.train_size, random_state=0)
        columns = X.shape[1]
        candidates, node_size = (isqrt(columns), 1) if self.classification else (columns // 3, 5)
        sizes = self.candidates or candidates, self.node_size or node_size
        return Dataset(*parts, self.classification, self.trees, *sizes, self.sklearn_node_size)
