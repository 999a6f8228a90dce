"""The members' weights, from their held-out scores.

The weights are not negative, and are drawn toward a prior that counts for as much as a few dozen
rows. So the prior decides when rows are few, and the held-out error when they are many.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, nnls

from leanforest.blend._links import Link, Softmax

_PRIOR_ROWS = 30
# Each class is taken to have this many more rows, with the other classes' labels. So classes that
# the held-out rows separate perfectly still get finite log-odds.
_DOUBT = 0.3


class Stack(NamedTuple):
    """The blend's scores are `intercept` plus each member's times its factor."""

    factors: np.ndarray
    intercept: np.ndarray
    # The factors on a scale that all members share, with a sum of 1 unless all are 0.
    shares: np.ndarray


def stack(
    scores: np.ndarray, targets: np.ndarray, weights: np.ndarray, link: Link, prior: np.ndarray
) -> Stack:
    """`scores` has the shape (members, rows, outputs), and `prior` a sum of 1."""
    if not isinstance(link, Softmax):
        factors = _least_squares(scores, targets, weights, prior)
        return Stack(factors, np.zeros(targets.shape[1]), factors / (factors.sum() or 1))
    means = np.average(scores, axis=1, weights=weights)
    scores, targets = scores - means[:, None], _doubted(targets, weights, link)
    spreads = np.maximum(scores.std(axis=(1, 2)), 1e-9)
    # Some members give probabilities and some log-odds, so each is first calibrated alone.
    alone = [
        _logistic(each[None] / spread, targets, weights, link, np.ones(1), 0)
        for each, spread in zip(scores, spreads, strict=True)
    ]
    slopes = np.array([found[0][0] for found in alone]) / spreads
    shares, intercept = np.ones(1), alone[0][1]
    if len(scores) > 1:
        shares, intercept = _logistic(
            scores * slopes[:, None, None], targets, weights, link, prior, _PRIOR_ROWS
        )
    shares = shares * (slopes > 0)
    return Stack(shares * slopes, intercept - shares * slopes @ means, shares / (shares.sum() or 1))


def _least_squares(
    scores: np.ndarray, targets: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """The targets have a mean of 0, so there is no intercept."""
    roots = np.sqrt(weights)[:, None]
    columns, y = (scores * roots).reshape(len(scores), -1).T, (targets * roots).ravel()
    noise = np.square(columns - y[:, None]).mean(axis=0).min()
    pull = np.sqrt(_PRIOR_ROWS * noise)
    return nnls(np.vstack([columns, pull * np.eye(len(prior))]), np.r_[y, pull * prior])[0]


def _doubted(targets: np.ndarray, weights: np.ndarray, link: Link) -> np.ndarray:
    every = link.all_outputs(targets)
    counts = weights @ every
    doubts = every * (_DOUBT / (counts + 2 * _DOUBT))
    moved = (doubts.sum(axis=1, keepdims=True) - doubts) / (every.shape[1] - 1)
    return (every - doubts + moved)[:, -targets.shape[1] :]


def _logistic(
    scores: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    link: Softmax,
    prior: np.ndarray,
    pull: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the factors and the intercept with the lowest penalized cross-entropy."""
    columns, count, total = scores.reshape(len(scores), -1), len(scores), weights.sum()

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        factors, intercept = parameters[:count], parameters[count:]
        blended = (factors @ columns).reshape(targets.shape) + intercept
        errors, offsets = weights[:, None] * (link.means(blended) - targets), factors - prior
        loss = weights @ link.losses(blended, targets) + pull / 2 * offsets @ offsets
        gradient = np.concatenate([columns @ errors.ravel() + pull * offsets, errors.sum(axis=0)])
        return loss / total, gradient / total

    start = np.r_[prior, link.scores(weights @ targets / total)]
    bounds = [(0, None)] * count + [(None, None)] * targets.shape[1]
    options = {"ftol": 1e-12, "gtol": 1e-7}
    found = minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x
    return found[:count], found[count:]
