"""Splitting rows, and scoring on those held out. Nothing fitted ever sees a held-out row."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import check_scoring
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)

from leanforest._bagging import Training
from leanforest._resampling import check_fold
from leanforest._subsets import table_rows
from leanforest._targets import row_weights

Fold = tuple[np.ndarray, np.ndarray]


class Rows(NamedTuple):
    """The arguments of `fit`."""

    X: Any
    y: np.ndarray
    sample_weight: np.ndarray | None

    @staticmethod
    def of(data: Training) -> "Rows":
        weights = row_weights(data.sample_weight, data.targets)
        return Rows(data.X, data.targets.labels, weights if weights.size else None)

    def take(self, rows: np.ndarray) -> "Rows":
        weights = None if self.sample_weight is None else self.sample_weight[rows]
        return Rows(table_rows(self.X, rows), self.y[rows], weights)

    @property
    def weighting(self) -> dict[str, np.ndarray]:
        return {} if self.sample_weight is None else {"sample_weight": self.sample_weight}


def make_folds(cv: Any, rows: Rows, groups: Any, forest: Any) -> list[Fold]:
    """A number of folds shuffles the rows, balances classes and keeps groups whole."""
    if isinstance(cv, Integral):
        if is_classifier(forest):
            kind = StratifiedKFold if groups is None else StratifiedGroupKFold
        else:
            kind = KFold if groups is None else GroupKFold
        cv = kind(cv, shuffle=True, random_state=forest.random_state)
    positions = np.arange(len(rows.y))
    splits = check_cv(cv).split(positions[:, None], rows.y, groups)
    folds = [(positions[train], positions[test]) for train, test in splits]
    if len(folds) < 2:
        raise ValueError(f"cv must give at least 2 folds, but gives {len(folds)}.")
    for train, test in folds:
        check_fold(train, test, groups)
    return folds


@dataclass(frozen=True)
class Judge:
    """A scorer, of which more is better, with its name."""

    scorer: Any
    name: str

    @staticmethod
    def of(scoring: Any, forest: Any) -> "Judge":
        if scoring is None:
            scoring = "accuracy" if is_classifier(forest) else "r2"
        if not (isinstance(scoring, str) or callable(scoring)):
            raise ValueError(f"scoring must be a name, a callable or None; got {scoring!r}.")
        return Judge(
            check_scoring(forest, scoring), scoring if isinstance(scoring, str) else "score"
        )

    def __call__(self, model: Any, test: Rows) -> float:
        score = float(self.scorer(model, test.X, test.y, **test.weighting))
        if np.isnan(score):
            raise ValueError(
                f"scoring ({self.name}) is undefined on a fold of {len(test.y)} rows. Use larger "
                "folds or another scoring."
            )
        return score


def featureless(forest: Any, train: Rows) -> Any:
    """Return the fitted model that stands for an empty selection."""
    dummy = DummyClassifier() if is_classifier(forest) else DummyRegressor()
    return dummy.fit(train.X, train.y, **train.weighting)


def standard_error(scores: np.ndarray) -> np.ndarray:
    """Of the mean over the first axis."""
    return scores.std(axis=0, ddof=1) / np.sqrt(len(scores))


def as_error(scores: Any, scoring: str) -> tuple[np.ndarray, str]:
    """Return scores as errors where they have such a form, and the label of their axis."""
    scores = np.asarray(scores)
    if scoring in ("r2", "accuracy"):
        return 1 - scores, f"Held-out error (1 − {'R²' if scoring == 'r2' else scoring})"
    if scoring.startswith("neg_"):
        return -scores, f"Held-out {scoring[4:].replace('_', ' ')}"
    return scores, f"Held-out {scoring.replace('_', ' ')}"
