"""The search for the best set: a pool, several starts, exchanges, and an order."""

import math
from contextlib import closing
from operator import attrgetter

import numpy as np

from leanforest import _core
from leanforest._tasks import Progress
from leanforest.selection._allowance import Allowance
from leanforest.selection._linear import stagewise_order
from leanforest.selection._starts import (
    RESIDUAL_NODES,
    SURPLUS_NODES,
    batch_size,
    descending,
    eliminate,
    pooled_starts,
)
from leanforest.selection._trials import Trial, Trials

_POOL_PER_FEATURE, _SMALLEST_POOL = 10, 60
# Trees for a survey, for a first comparison of sets, and for the one that decides.
_FEW_TREES, _SOME_TREES, _MANY_TREES = 32, 48, 160
_DECIDING_STREAM = 1 << 19
# Exchanges stop after this many rounds, or this many in a row without a gain.
_EXCHANGE_ROUNDS, _PATIENCE = 12, 3
# The lead, in standard errors, that an exchange needs.
_EXCHANGE_MARGIN = 1.5
# Scales the lead that a start needs over the linear one.
_CAUTION = 0.6

_error = attrgetter("error")


def search(
    trials: Trials, allowance: Allowance, guided: np.ndarray, importance: np.ndarray | None
) -> list[int]:
    """Return the best set found, most useful first.

    `guided` ranks all features as the regularized forest does, and `importance` is a plain
    forest's, if one has grown already.
    """
    n_open = np.count_nonzero(allowance.affordable(allowance.always))
    if not n_open:
        return allowance.always
    by_estimator = allowance.filled(allowance.always, guided)
    if len(by_estimator) == len(allowance.always) + n_open:
        return _finished(trials, by_estimator, allowance)
    with closing(Progress(4, "stages", trials.forest.verbose > 0)) as progress:
        rankings = [_survivors(trials, allowance, way, importance) for way in allowance.worths()]
        pool = np.unique(np.concatenate([by_estimator, *rankings]))
        trials, worths = trials.within(pool), [way[pool] for way in allowance.worths()]
        allowance, table = allowance.within(pool), trials.table()
        progress.report(1)

        starts, steady = [np.searchsorted(pool, by_estimator).tolist()], []
        for worth, survivors in zip(worths, rankings, strict=True):
            ranking = _eliminated(trials, allowance, worth, np.searchsorted(pool, survivors))
            starts.append(allowance.filled(allowance.always, ranking))
            starts += pooled_starts(trials, table, allowance, worth, ranking)
            steady.append(allowance.filled(stagewise_order(trials, allowance, worth), ranking))
        progress.report(2)

        # Out-of-bag rows had a say in every start. The more columns there were to choose from,
        # the more of a flexible start's lead over the linear one is luck.
        luck = _CAUTION * math.sqrt(2 * math.log(max(1, n_open / allowance.count)))
        best, linear = (_best(trials, sets) for sets in (starts, steady))
        best = _exchanged(best, table, allowance) if best.beats(linear, luck) else linear
        progress.report(3)
        return pool[_finished(trials, best.features, allowance)].tolist()


def _finished(trials: Trials, features: list[int], allowance: Allowance) -> list[int]:
    order = _ordered(trials, features, allowance.always)
    if allowance.budget is None:
        return order
    return _without_idle(trials, order, len(allowance.always))


def _survivors(
    trials: Trials, allowance: Allowance, worth: np.ndarray, importance: np.ndarray | None
) -> np.ndarray:
    """Return the features that survive recursive elimination down to the size of the pool."""
    size = max(_SMALLEST_POOL, _POOL_PER_FEATURE * allowance.count)

    def next_size(count: int) -> int:
        return count // 4 if count > 16 * size else count // 2

    ranking = np.flatnonzero(allowance.affordable(allowance.always))
    # The order of columns must not settle ties.
    ranking = np.random.RandomState(trials.data.seed).permutation(ranking)
    if importance is not None:
        ranking = ranking[descending((importance * worth)[ranking])]
        ranking = ranking[: max(size, next_size(len(ranking)))]
    return eliminate(trials, ranking, allowance.always, worth, size, next_size)[:size]


def _eliminated(
    trials: Trials, allowance: Allowance, worth: np.ndarray, ranking: np.ndarray
) -> np.ndarray:
    """Carry the elimination on to the end, and return a ranking of the whole pool."""
    size = len(allowance.filled(allowance.always, ranking)) - len(allowance.always)

    def next_size(count: int) -> int:
        return count // 2 if count > 4 * size else count * 3 // 4

    ranking = eliminate(trials, ranking, allowance.always, worth, size, next_size)
    return np.concatenate([ranking, np.setdiff1d(np.arange(len(worth)), ranking)])


def _judged(trials: Trials, features: list[int], candidates: int = 0) -> Trial:
    return trials.grow(sorted(features), _MANY_TREES, _DECIDING_STREAM, candidates=candidates)


def _best(trials: Trials, sets: list[list[int]]) -> Trial:
    distinct = dict.fromkeys(tuple(sorted(features)) for features in sets)
    return min((_judged(trials, list(features)) for features in distinct), key=_error)


def _weakest_first(trials: Trials, features: list[int], kept: list[int], stream: int) -> list[int]:
    """Rank those of `features` that are not `kept` by their surplus over the others."""
    min_rows = trials.rows_for(SURPLUS_NODES)
    trial = trials.grow(features, _FEW_TREES, stream, min_rows)
    surplus = trial.surplus(trials.table(features), range(len(features)), min_rows)
    return [features[at] for at in descending(-surplus) if features[at] not in kept]


def _exchanged(best: Trial, table: _core.Table, allowance: Allowance) -> Trial:
    """Try the most promising outsiders in place of the features that they make least needed."""
    trials = best.trials
    untried, failures = allowance.affordable(allowance.always), 0
    for stream in range(_EXCHANGE_ROUNDS):
        untried[best.features] = False
        surveyed = trials.grow(best.features, _FEW_TREES, stream)
        promises = (
            surveyed.surplus(table, best.features, trials.rows_for(SURPLUS_NODES * 1.5)),
            surveyed.gain_on(surveyed.residuals, table, trials.rows_for(RESIDUAL_NODES)),
        )
        rivals = []
        for promise in promises:
            if not untried.any():
                break
            newcomer = int(np.where(untried, promise, -1).argmax())
            untried[newcomer] = False
            kept = [*allowance.always, newcomer]
            weakest = _weakest_first(trials, [*best.features, newcomer], kept, stream)
            for leaving in weakest[:2]:
                staying = [feature for feature in reversed(weakest) if feature != leaving]
                rivals.append(trials.grow(allowance.filled(kept, staying), _SOME_TREES, stream))
        if not rivals:
            break
        rival = _judged(trials, min(rivals, key=_error).features)
        if rival.beats(best, _EXCHANGE_MARGIN):
            best, failures = rival, 0
        elif (failures := failures + 1) == _PATIENCE:
            break
    return best


def _ordered(trials: Trials, features: list[int], always: list[int]) -> list[int]:
    """Drop the least missed feature again and again, so that each head is a good set too."""
    left = [feature for feature in features if feature not in always]
    dropped: list[int] = []
    while len(left) > 1:
        weakest = _weakest_first(trials, always + left, always, len(left))
        leaving = weakest[: batch_size(len(left) - 10)]
        if len(leaving) == 1:

            def error_without(feature: int) -> float:
                rest = always + [other for other in left if other != feature]  # noqa: B023
                return trials.grow(rest, _FEW_TREES, len(rest)).error

            leaving = [min(weakest[:3], key=error_without)]
        left, dropped = [feature for feature in left if feature not in leaving], dropped + leaving
    return always + left + dropped[::-1]


def _without_idle(trials: Trials, order: list[int], n_always: int) -> list[int]:
    """Return the head of `order` with the lowest error."""
    sizes = [len(order)]
    while sizes[-1] > max(1, n_always):
        sizes.append(max(n_always, sizes[-1] - batch_size(sizes[-1])))
    # An idle feature would help if it raised the number of candidates.
    candidates = trials.candidates(len(order))
    heads = (order[:size] for size in reversed(sizes))
    return min(heads, key=lambda head: _judged(trials, head, candidates).error)
