"""Choosing the number of features from held-out losses."""

from typing import Any

import numpy as np
from scipy.optimize import nnls
from sklearn.base import BaseEstimator

from leanforest._data.scale import unit_of
from leanforest._data.tasks import Target

# Up to this many features every k is scored; beyond, each is a tenth above the last.
_EVERY_SIZE = 30
_POWERS = np.array([0.25, 0.5, 1, 2, 3, 5])
_FREE_SIZES = 6
_FLOOR = 0.01
# In standard errors: what the first feature must gain, and how much more each further one. The rise
# keeps a straight decline from giving either the smallest k or the largest.
_PRICE, _RISE = 0.15, 1 / 60
# The most that all the features left out may gain.
_MOST_LOST = 2.0


def sizes_to_try(fewest: int, most: int) -> list[int]:
    sizes = [min(fewest, most)]
    while sizes[-1] < most:
        sizes.append(min(most, sizes[-1] + 1 + (sizes[-1] >= _EVERY_SIZE) * sizes[-1] // 10))
    return sizes


def squared_errors(model: BaseEstimator, X: Any, target: Target, rows: np.ndarray) -> np.ndarray:
    """Return the loss of each of `target`'s rows that X holds. It is a proper score.

    For classes it is the Brier score, and for numbers the squared error over the variance of y.
    """
    task = target.task
    if task.classes is None:
        y = task.ideal_outputs(target.y)
        units = np.array([unit_of(column) for column in y.T])
        errors = np.reshape(model.predict(X), (len(rows), -1)) / units - y[rows] / units
        variances = (y / units).var(axis=0)
        return (errors**2 / np.where(variances > 0, variances, 1)).mean(axis=1)
    errors = -task.ideal_outputs(target.y[rows]).astype(np.float64)
    if hasattr(model, "predict_proba"):  # of the classes that its training rows had
        errors[:, np.searchsorted(task.classes, model.classes_)] += model.predict_proba(X)
    else:
        errors += model.predict(X)[:, None] == task.classes
    return (errors[:, -task.n_free_outputs(errors.shape[1]) :] ** 2).sum(axis=1)


def smoothed(sizes: np.ndarray, losses: np.ndarray) -> np.ndarray:
    """Return a falling curve near the losses: a sum of powers of k, with elbows.

    Its dips depend on the folds, and must not decide. So past the first few sizes it may bend only
    once, where that halves its distance.
    """
    unit, k = unit_of(losses), np.maximum(sizes, 1).astype(np.float64)
    # Noise grows with the loss.
    weights = 1 / (losses / unit - min(losses.min() / unit, 0) * 2 + _FLOOR)

    hinges = np.maximum(k - k[:, None], 0)

    def fit(*columns: np.ndarray) -> tuple[np.ndarray, float]:
        basis = np.column_stack(
            [*columns, hinges[:, :_FREE_SIZES], k[:, None] ** -_POWERS, k**0, -(k**0)]
        )
        factors, residual = nnls(basis * weights[:, None], losses / unit * weights, maxiter=1000)
        return basis @ factors * unit, residual**2

    plain, squares = fit()
    bent, fewer = min(map(fit, hinges.T), key=lambda each: each[1])
    return bent if fewer < squares / 2 else plain


def chosen_place(sizes: np.ndarray, losses: np.ndarray, errors: np.ndarray) -> int:
    """Return the place of the k to choose, given each size's loss and its standard error."""
    curve, error = smoothed(sizes, losses), np.median(errors[losses <= np.median(losses)])
    # Differences that rounding makes are none.
    error = max(error, 1e-9 * unit_of(losses))
    worth_it = np.argmin(curve + error * sizes * (_PRICE + _RISE * sizes / 2))
    return int(max(worth_it, np.argmax(curve <= curve[-1] + _MOST_LOST * error)))
