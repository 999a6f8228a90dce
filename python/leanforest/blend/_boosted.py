"""The boosted members: small trees, and single terms, whose path is close to the lasso's."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leanforest import _core
from leanforest._data.matrix import Dense, matrix_rows
from leanforest._trees.limits import Limits
from leanforest.blend._data import MOST_HELD_OUT, BlendData
from leanforest.blend._parts import Linear, Member, Part, Trees
from leanforest.blend._terms import learn_terms
from leanforest.blend._threads import in_threads
from leanforest.boosting._base import FoldWeights, Problem

# Each output is boosted apart, so more would cost too much.
MOST_OUTPUTS = 10
_FEW_ROWS = 300
_RATE, _SUBSAMPLE = 0.1, 0.7
_TOLERANCE = 1e-3
# Only as many folds as hold out this many rows, and at least two, choose the steps.
_ENOUGH_HELD_OUT = 200

# Fits, and returns the best number of steps with the model.
_Learner = Callable[[Problem, FoldWeights], tuple[int, Part]]


class _Steps(NamedTuple):
    loss: str
    most: int
    patience: int


def boosted_trees(data: BlendData, pools: list[np.ndarray]) -> Member:
    """`pools` has the features for each fold, and last those for all rows."""
    tier = int(np.searchsorted([_FEW_ROWS, MOST_HELD_OUT], data.n_rows))
    n_leaves, most_steps = (3, 8, 24)[tier], (100, 500, 1000)[tier]
    # A subsample that lacks a row of great weight could raise the loss without bound.
    subsample = _SUBSAMPLE if data.weights.max() <= 100 * data.weights.min() else 1.0

    def learner(data: BlendData, pool: np.ndarray) -> _Learner:
        narrow, runner = data.columns(pool), data.runner
        table = _core.Table(
            narrow.matrix, narrow.schema.level_counts(), len(pool), data.seed, runner
        )
        limits = Limits(
            len(pool), min_rows_leaf=min(10, 1 + data.n_rows // 12), max_leaves=n_leaves
        )
        booster = _core.TreeBooster(table, limits, None, subsample, data.seed)

        def fit(problem: Problem, fold: FoldWeights) -> tuple[int, Part]:
            history, ensemble, _ = booster.fit(problem, fold, data.runner)
            return history[-1], Trees(ensemble, pool)

        return fit

    loss = "squared_error" if data.link.is_identity else "log_loss"
    return _boost(data, pools, learner, _Steps(loss, most_steps, 20))


def boosted_terms(data: BlendData, pools: list[np.ndarray]) -> Member:
    def learner(data: BlendData, pool: np.ndarray) -> _Learner:
        narrow = data.columns(pool)
        terms = learn_terms(narrow)
        Z = terms.read(narrow.matrix, data.runner) if terms.count else np.zeros((data.n_rows, 1))
        terms, levels = (
            terms._replace(features=pool[terms.features]),
            np.zeros(Z.shape[1], np.uint32),
        )
        booster = _core.LinearBooster(Dense(len(Z), len(levels), [(Z, None)]), levels, data.runner)

        def fit(problem: Problem, fold: FoldWeights) -> tuple[int, Part]:
            history, chosen, steps = booster.fit(problem, fold, data.runner)
            slopes, shifts = steps.reshape(-1, 2).T
            coefficients = np.bincount(chosen, slopes, terms.count)[: terms.count]
            moved = np.flatnonzero(coefficients)
            model = Linear(
                terms.take(moved), coefficients[moved, None] * 1.0, history[0] + shifts.sum()
            )
            return history[-1], model

        return fit

    # For classes too: least squares predicted as well as the log-loss here, and stops sooner.
    return _boost(data.sampled(), pools, learner, _Steps("squared_error", 1000, 100))


def _boost(
    data: BlendData,
    pools: list[np.ndarray],
    make_learner: Callable[[BlendData, np.ndarray], _Learner],
    steps: _Steps,
) -> Member:
    """Take the mean number of steps at which the folds stop, so that no fold picks its own."""
    # Small fits share the threads out among them. A large one uses all, and answers Ctrl-C.
    n_jobs = data.n_jobs if data.n_rows <= MOST_HELD_OUT else 1
    if all(pool is pools[0] for pool in pools):
        learners = [make_learner(data, pools[0])] * len(pools)
    else:
        learners = list(in_threads(lambda pool: make_learner(data, pool), pools, n_jobs))
    folds, trained = data.fold_masks(), data.fit_weights()

    n_stopped = min(len(folds), max(2, math.ceil(_ENOUGH_HELD_OUT / folds[0].sum())))

    def boost_output(y: np.ndarray) -> list[Part]:
        stopped = Problem(y, steps.loss, 2, steps.most, _RATE, (steps.patience, _TOLERANCE))

        def stop(at: int) -> int:
            return learners[at](stopped, FoldWeights(trained[at], data.weights * folds[at]))[0]

        stops = list(in_threads(stop, range(n_stopped), n_jobs))
        problem = stopped._replace(n_steps=round(sum(stops) / len(stops)), stopping=None)
        fits = range(len(trained))
        return list(
            in_threads(lambda at: learners[at](problem, FoldWeights(trained[at]))[1], fits, n_jobs)
        )

    models = [boost_output(np.ascontiguousarray(y)) for y in data.targets.T]
    held_out = np.zeros(data.targets.shape)
    for at, fold in enumerate(folds):
        rows = matrix_rows(data.matrix, np.flatnonzero(fold))
        held_out[fold] = np.hstack([each[at].scores(rows, data.runner) for each in models])
    parts = [(each[-1], unit) for each, unit in zip(models, np.eye(len(models)), strict=True)]
    return Member(parts, held_out[data.held_out])
