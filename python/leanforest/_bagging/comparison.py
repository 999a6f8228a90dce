"""Finding the best of several forests, by rows that had no part in what predicts them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from leanforest._bagging.estimator import BaseForest, forest_spec
from leanforest._bagging.fit import fit_forest, oob_score
from leanforest._base.folds import make_folds
from leanforest._base.training import FitArguments, TrainingData
from leanforest._data.weights import or_ones
from leanforest._io.state import commit

_N_FOLDS = 5

# A candidate that sets one of these reads the table differently, and so cannot share it.
_READING_PARAMETERS = {"categorical_features", "random_state"}


class Candidate(NamedTuple):
    """An unfitted forest with `oob_score`, and the names of the parameters that the grid set."""

    forest: BaseForest
    varied: set[str]


class Comparison(NamedTuple):
    best: BaseForest
    best_index: int
    # Each candidate's score and error.
    scores: list[tuple[float, float]]


def best_out_of_bag(candidates: list[Candidate], rows: FitArguments, seed: int) -> Comparison:
    scores, best, best_index = [], None, 0
    for index, forest in enumerate(_fit_each(candidates, rows, seed)):
        score = float(forest.oob_score_)
        scores.append((score, forest.oob_error_curve_[-1]))
        if not np.isnan(score) and (best is None or score > best.oob_score_):
            best, best_index = forest, index
    if best is None:
        raise _no_score(rows)
    return Comparison(best, best_index, scores)


def best_in_folds(candidates: list[Candidate], rows: FitArguments, seed: int) -> Comparison:
    """Each fold repeats the guide and the selection. Predictions are pooled, as out of bag."""
    spec = forest_spec(candidates[0].forest, seed)
    data = spec.read(*rows)
    target, checked = data.target, data.arguments()
    most_folds = data.n_rows if target.strata is None else np.bincount(target.strata).max()
    if most_folds < 2:
        raise _no_score(rows)
    predicted = np.empty((len(candidates), *target.y.shape), target.y.dtype)
    classes = target.task.classes
    for fold in make_folds(min(_N_FOLDS, most_folds), target, None, seed):
        train, test = map(checked.take, fold)
        for index, forest in enumerate(_fit_each(candidates, train, seed, oob_score=False)):
            labels = forest.predict(test.X)
            predicted[index, fold.test] = (
                labels if classes is None else classes.searchsorted(labels)
            )
    every_row = np.ones(data.n_rows, bool)
    scores = [
        (float(oob_score(spec, data, each, every_row)), _error(data, each)) for each in predicted
    ]
    if np.isnan(ranked := [score for score, _ in scores]).all():
        raise _no_score(rows)
    best_index = int(np.nanargmax(ranked))
    return Comparison(next(_fit_each([candidates[best_index]], rows, seed)), best_index, scores)


def _fit_each(
    candidates: list[Candidate], rows: FitArguments, seed: int, **settings: bool
) -> Iterator[BaseForest]:
    """Yield fitted copies, which share the seed and one encoding of the table where they can."""
    data = None
    for candidate in candidates:
        forest = clone(candidate.forest).set_params(**settings)
        if candidate.varied & _READING_PARAMETERS:
            yield forest.fit(*rows)
        else:
            spec = forest_spec(forest, seed)
            data = data or spec.read(*rows)
            yield commit(forest, fit_forest(spec, data).attributes())


def _error(data: TrainingData, predicted: np.ndarray) -> float:
    """Return the mean squared error or the misclassification rate."""
    y, weights = data.target.y, or_ones(data.weights(), data.n_rows)
    losses = (predicted - y) ** 2 if data.target.task.classes is None else predicted != y
    return float(np.average(losses, 0, weights).mean())


def _no_score(rows: FitArguments) -> ValueError:
    return ValueError(
        f"No candidate has an out-of-bag score with n_samples={len(rows.y)}. Use more rows or "
        "more trees."
    )
