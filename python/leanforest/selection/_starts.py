"""Recursive elimination, and the greedy ways to fill a selection from a pool."""

from collections.abc import Callable

import numpy as np

from leanforest import _core
from leanforest.selection._allowance import Allowance
from leanforest.selection._trials import Trials

_ELIMINATION_TREES = 100
_SURVEY_TREES = 32
# Splits on sparse columns peel off few rows each, and leave long chains of nearly equal nodes.
_POOL_DEPTH = 16
# The smallest nodes that count, as shares of a tree's draws.
_ELIMINATION_NODES = 1 / 60
SURPLUS_NODES = 0.025
RESIDUAL_NODES = 0.1
# Residuals of a prediction shrunk by this much keep some weight on what goes with y itself.
_SHRINKAGE = 0.8


def descending(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores, kind="stable")


def batch_size(count: int) -> int:
    """Features come and go one at a time up to 20, then in tenths, which bounds the steps."""
    return max(1, count // 10)


def eliminate(
    trials: Trials,
    ranking: np.ndarray,
    always: list[int],
    worth: np.ndarray,
    size: int,
    next_size: Callable[[int], int],
) -> np.ndarray:
    """Rerank ever shorter heads of `ranking` by a forest on them, down to `size` features."""
    ranking, count = ranking.copy(), len(ranking)
    while count > size:
        head = ranking[:count]
        node_size = int(trials.draws * _ELIMINATION_NODES) + 1
        importance = trials.grow([*always, *head], _ELIMINATION_TREES, count, node_size).importance
        ranking[:count] = head[descending(importance[len(always) :] * worth[head])]
        count = min(count - 1, next_size(count))
    return ranking


def _greedy(
    allowance: Allowance, ranking: np.ndarray, scores: Callable[[list[int]], np.ndarray]
) -> list[int]:
    """Ties, such as those at a score of zero, go by `ranking`."""
    chosen = list(allowance.always)
    while allowance.affordable(chosen).any():
        best_first = ranking[descending(scores(chosen)[ranking])]
        chosen = allowance.filled(chosen, best_first, batch_size(len(chosen)))
    return chosen


def pooled_starts(
    trials: Trials, table: _core.Table, allowance: Allowance, worth: np.ndarray, ranking: np.ndarray
) -> list[list[int]]:
    """Return the sets that grow by pooled surplus, and by gain on out-of-bag residuals."""
    small, large = trials.rows_for(SURPLUS_NODES), trials.rows_for(RESIDUAL_NODES)
    # Its nodes reveal interactions among features of which none is chosen yet.
    on_pool = trials.grow(np.arange(len(worth)), _SURVEY_TREES, 0, small, max_depth=_POOL_DEPTH)

    def surplus(chosen: list[int]) -> np.ndarray:
        return on_pool.surplus(table, chosen, small) * worth

    def residual_gain(chosen: list[int]) -> np.ndarray:
        if not chosen:
            return on_pool.surplus(table, chosen, large) * worth
        trial = trials.grow(chosen, _SURVEY_TREES, len(chosen), small)
        left = _SHRINKAGE * trial.residuals + (1 - _SHRINKAGE) * trials.outputs
        return trial.gain_on(left, table, large) * worth

    return [_greedy(allowance, ranking, scores) for scores in (surplus, residual_gain)]
