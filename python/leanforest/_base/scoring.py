"""Scoring models on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring

from leanforest._base.training import FitArguments
from leanforest._data.scale import squared_metric, unit_of
from leanforest._data.tasks import Regression, Task

# scikit-learn's scorers that square errors: the metric, and the power of y's unit in it.
_SQUARING = {
    "r2": ("r2_score", 0),
    "explained_variance": ("explained_variance_score", 0),
    "neg_root_mean_squared_error": ("root_mean_squared_error", 1),
    "neg_mean_squared_error": ("mean_squared_error", 2),
}


@dataclass(frozen=True)
class Scorer:
    """One of scikit-learn's scorers or the user's own, of which more is better, with its name."""

    function: Callable[..., float]
    name: str

    @staticmethod
    def of(scoring: Any, task: type[Task]) -> Scorer:
        scoring = task.scoring if scoring is None else scoring
        if not (isinstance(scoring, str) or callable(scoring)):
            raise ValueError(f"scoring must be a name, a callable or None; got {scoring!r}.")
        if task is Regression and isinstance(scoring, str) and scoring in _SQUARING:
            return Scorer(partial(_squared_score, scoring), scoring)
        function = check_scoring(task.baseline(), scoring)
        return Scorer(function, scoring if isinstance(scoring, str) else "score")

    def __call__(self, model: BaseEstimator, test: FitArguments) -> float:
        score = float(self.function(model, test.X, test.y, **test.weighting))
        if np.isnan(score):
            raise ValueError(
                f"scoring ({self.name}) is undefined on a fold of {len(test.y)} rows. Use larger "
                "folds or another scoring."
            )
        return score


def _squared_score(
    scoring: str, model: BaseEstimator, X: Any, y: np.ndarray, sample_weight: Any = None
) -> float:
    sign = -1 if scoring.startswith("neg_") else 1
    return sign * squared_metric(*_SQUARING[scoring], y, model.predict(X), sample_weight)


def fit_baseline(task: type[Task], train: FitArguments) -> BaseEstimator:
    """Return the fitted model that uses no feature."""
    return task.baseline().fit(train.X, train.y, **train.weighting)


def standard_deviation(scores: np.ndarray, ddof: int = 0) -> np.ndarray:
    """Over the first axis, at any scale."""
    unit = unit_of(scores)
    return (scores / unit).std(axis=0, ddof=ddof) * unit


def standard_error(scores: np.ndarray) -> np.ndarray:
    """Of the mean over the first axis."""
    return standard_deviation(scores, ddof=1) / np.sqrt(len(scores))


def as_error(scores: Any, scoring: str) -> tuple[np.ndarray, str]:
    """Return scores as errors where they have such a form, and the label of their axis."""
    scores = np.asarray(scores)
    if scoring in ("r2", "accuracy"):
        return 1 - scores, f"Held-out error (1 − {'R²' if scoring == 'r2' else scoring})"
    if scoring.startswith("neg_"):
        return -scores, f"Held-out {scoring[4:].replace('_', ' ')}"
    return scores, f"Held-out {scoring.replace('_', ' ')}"
