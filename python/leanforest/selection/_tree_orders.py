"""Two orders of features that forests find: by backward elimination and by forward selection.

They see curves and interactions, which a linear search misses.
"""

import numpy as np

from leanforest.blend._screen import descending
from leanforest.selection._constraints import SelectionConstraints
from leanforest.selection._trials import Trials

_POOL_PER_FEATURE, _SMALLEST_POOL = 10, 60
_ELIMINATION_TREES, _SCAN_TREES = 100, 32
# Splits on sparse columns peel off few rows each, and leave long chains of nearly equal nodes.
_POOL_DEPTH = 16
# The smallest nodes that count, as shares of a tree's draws.
_ELIMINATION_NODES, _MARGINAL_NODES, _RESIDUAL_NODES = 1 / 60, 0.025, 0.1
# Predictions are shrunk by this factor, so that their residuals keep a little of y itself.
_SHRINKAGE = 0.8


def tree_orders(
    trials: Trials,
    constraints: SelectionConstraints,
    cost_weights: np.ndarray,
    importance: np.ndarray | None,
) -> list[list[int]]:
    """`importance` is that of a plain forest on all features, if one has grown already."""
    ranking = _survivors(trials, constraints, cost_weights, importance)
    pool = np.union1d(ranking, constraints.always).astype(np.int64)
    within = trials.within(pool), constraints.within(pool), cost_weights[pool]
    ranking = np.searchsorted(pool, ranking)
    return [pool[search(*within, ranking)].tolist() for search in (_backward, _forward)]


def _survivors(
    trials: Trials,
    constraints: SelectionConstraints,
    cost_weights: np.ndarray,
    importance: np.ndarray | None,
) -> np.ndarray:
    """Return the pool that recursive elimination leaves, best first."""
    size, always = max(_SMALLEST_POOL, _POOL_PER_FEATURE * constraints.count), constraints.always
    # The order of columns must not settle ties.
    kept = np.random.RandomState(trials.spec.seed).permutation(
        np.flatnonzero(constraints.affordable(always))
    )
    scores = None if importance is None else importance[kept]
    while len(kept) > size:
        if scores is None:
            node_size = int(trials.draws * _ELIMINATION_NODES) + 1
            trial = trials.grow([*always, *kept], _ELIMINATION_TREES, len(kept), node_size)
            scores = trial.importance[len(always) :]
        n_left = max(size, len(kept) // (4 if len(kept) > 16 * size else 2))
        kept, scores = kept[descending(scores * cost_weights[kept])[:n_left]], None
    return kept


def _backward(
    trials: Trials, constraints: SelectionConstraints, cost_weights: np.ndarray, ranking: np.ndarray
) -> list[int]:
    """Drop the features that gain least over the others, ever fewer at a time."""
    always, min_rows, ranking = constraints.always, trials.rows_for(_MARGINAL_NODES), ranking.copy()
    count, wanted = len(ranking), constraints.count - len(constraints.always)
    while count > 1:
        kept = ranking[:count]
        features = [*always, *kept]
        trial = trials.grow(features, _SCAN_TREES, count, min_rows, max_depth=_POOL_DEPTH)
        gains = trial.marginal_gains(trials.table(features), range(len(features)), min_rows)
        ranking[:count] = kept[descending(gains[len(always) :] * cost_weights[kept])]
        count -= max(1, (count - wanted) // 4, count // (2 if count > 4 * wanted else 10))
    return constraints.filled(always, ranking)


def _forward(
    trials: Trials, constraints: SelectionConstraints, cost_weights: np.ndarray, ranking: np.ndarray
) -> list[int]:
    """Add the feature that gains most on the out-of-bag residuals of a forest on those chosen."""
    small, large = trials.rows_for(_MARGINAL_NODES), trials.rows_for(_RESIDUAL_NODES)
    table, chosen = trials.table(), list(constraints.always)
    while constraints.affordable(chosen).any():
        if chosen:
            trial = trials.grow(chosen, _SCAN_TREES, len(chosen), small)
            left = _SHRINKAGE * trial.residuals + (1 - _SHRINKAGE) * trials.outputs
            gains = trial.gain_on(left, table, large)
        else:
            # The nodes of a forest on the whole pool reveal features that act only together.
            trial = trials.grow(ranking, _SCAN_TREES, 0, small, max_depth=_POOL_DEPTH)
            gains = trial.marginal_gains(table, chosen, large)
        best_first = ranking[descending((gains * cost_weights)[ranking])]
        # One at a time up to 20 features, and then in tenths, which bounds the steps.
        chosen = constraints.filled(chosen, best_first, max(1, len(chosen) // 10))
    return chosen
