"""Held-out error. Whatever is scored was chosen and fitted without the rows that score it."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from leanforest._base.folds import OptionNames, several_folds
from leanforest._base.scoring import Scorer, as_error, fit_baseline, standard_error
from leanforest._base.training import FitArguments
from leanforest._data.messages import count
from leanforest.cli._data import Dataset

log = logging.getLogger(__name__)

Trainer = Callable[[FitArguments], BaseEstimator]


class Evaluation:
    """One set of folds, and the error in each of them for every model that was added."""

    def __init__(self, data: Dataset, n_folds: int, seed: int) -> None:
        if n_folds == 1:
            raise ValueError("--folds must be 0, or at least 2.")
        target = data.task.read(data.y, len(data.y), f"--task {data.task.name}")
        names = OptionNames("--folds", repr(data.target_name), "--groups")
        self._folds = several_folds(n_folds, target, data.groups, seed, names)
        self.metric = data.task.reported_error
        self.errors: dict[str, np.ndarray] = {}
        self._data = data

    def on_all_features(self, model: str) -> str:
        return f"{model} on all {count(self._data.X.shape[1], 'feature')}"

    def as_error(self, scores: Any) -> np.ndarray:
        return as_error(scores, self.metric.scoring)[0]

    def add_scores(self, label: str, scores: Any) -> None:
        self.errors[label] = self.as_error(scores)

    def add_model(self, label: str, train: Trainer) -> None:
        log.info("Measuring in %d folds: %s.", len(self._folds), label.lower())
        self._add(label, train, self._data.X)

    def add_baseline(self) -> None:
        task, no_features = self._data.task, np.zeros((len(self._data.y), 1))
        label = f"No features: the {task.baseline_name}"
        self._add(label, partial(fit_baseline, task), no_features)

    def _add(self, label: str, train: Trainer, X: Any) -> None:
        rows = FitArguments(X, self._data.y)
        scorer = Scorer.of(self.metric.scoring, self._data.task)
        scores = [
            scorer(train(rows.take(each.train)), rows.take(each.test)) for each in self._folds
        ]
        self.add_scores(label, scores)

    def summary(self) -> list[tuple[str, str, str]]:
        """Return each model's label, mean error and standard error, as text."""
        form = "{:.1%}".format if self.metric.is_percentage else _rounder(self.errors)
        return [
            (label, form(errors.mean()), form(standard_error(errors)))
            for label, errors in self.errors.items()
        ]


def _rounder(errors: dict[str, np.ndarray]) -> Callable[[Any], str]:
    """One number of decimals for all, which leaves the largest error four digits."""
    largest = max(each.mean() for each in errors.values())
    decimals = 3 - int(np.floor(np.log10(largest))) if largest > 0 else 0
    return f"{{:,.{max(decimals, 0)}f}}".format if -9 < decimals < 9 else "{:.3e}".format
