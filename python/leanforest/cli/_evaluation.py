"""Held-out error. Whatever is scored was chosen and fitted without the rows that score it."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from leanforest.cli._data import Dataset, take_rows
from leanforest.cli._words import count

log = logging.getLogger(__name__)


class Evaluation:
    """One set of folds, and the error in each of them for every model that was added."""

    def __init__(self, data: Dataset, n_folds: int, seed: int) -> None:
        most = np.unique(data.y, return_counts=True)[1].max() if data.has_classes else len(data.y)
        if n_folds == 1:
            raise ValueError("--folds must be 0, or at least 2.")
        if n_folds > most:
            subject = f"The largest class of {data.target!r}" if data.has_classes else "The data"
            raise ValueError(
                f"{subject} has {count(int(most), 'row')}, too few for --folds {n_folds}."
            )
        if data.groups is None:
            splitter = StratifiedKFold if data.has_classes else KFold
        elif n_folds > (n_groups := int(data.groups.max()) + 1):
            raise ValueError(
                f"--groups gives {count(n_groups, 'group')}, too few for --folds {n_folds}."
            )
        else:
            splitter = StratifiedGroupKFold if data.has_classes else GroupKFold
        self.splitter = splitter(n_folds, shuffle=True, random_state=seed)
        self.scoring = "accuracy" if data.has_classes else "neg_root_mean_squared_error"
        self.measure = "Error rate" if data.has_classes else "RMSE"
        self.on_all_features = f"Forest on all {count(data.X.shape[1], 'feature')}"
        self.errors: dict[str, np.ndarray] = {}
        self._data = data

    def as_error(self, scores: Any) -> np.ndarray:
        return float(self._data.has_classes) - np.asarray(scores)

    def add_scores(self, label: str, scores: Any) -> None:
        self.errors[label] = self.as_error(scores)

    def add_model(self, label: str, train: Callable[[Any, np.ndarray], Any]) -> None:
        log.info("Measuring in %d folds: %s.", self.splitter.n_splits, label.lower())
        self._add(label, train, self._data.X)

    def add_baseline(self) -> None:
        classes = self._data.has_classes
        label = f"No features: the {'commonest class' if classes else 'mean'}"
        dummy = DummyClassifier() if classes else DummyRegressor()
        self._add(label, dummy.fit, np.zeros((len(self._data.y), 1)))

    def _add(self, label: str, train: Callable[[Any, np.ndarray], Any], X: Any) -> None:
        y, scorer = self._data.y, get_scorer(self.scoring)
        scores = [
            scorer(train(take_rows(X, seen), y[seen]), take_rows(X, unseen), y[unseen])
            for seen, unseen in self.splitter.split(y, y, self._data.groups)
        ]
        self.add_scores(label, scores)

    def summary(self) -> list[tuple[str, str, str]]:
        """Return each model's label, mean error and standard error, as text."""
        form = "{:.1%}".format if self._data.has_classes else _rounder(self.errors)
        return [
            (label, form(errors.mean()), form(errors.std(ddof=1) / np.sqrt(len(errors))))
            for label, errors in self.errors.items()
        ]


def _rounder(errors: dict[str, np.ndarray]) -> Callable[[float], str]:
    """One number of decimals for all, which leaves the largest error four digits."""
    largest = max(each.mean() for each in errors.values())
    decimals = 3 - int(np.floor(np.log10(largest))) if largest > 0 else 0
    return f"{{:,.{max(decimals, 0)}f}}".format if -9 < decimals < 9 else "{:.3e}".format
