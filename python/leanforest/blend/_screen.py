"""Narrowing a wide table for the members that cannot take it whole.

Each fit has its own screen, to which the rows that it holds out have the weight 0.
"""

import math

import numpy as np

from leanforest import _core
from leanforest._trees.limits import Limits
from leanforest.blend._data import BlendData
from leanforest.blend._design import Design

POOL = 256
# Trees on all features, and on the pool.
_WIDE_TREES, _POOL_TREES = 24, 64
_NODE_SHARE = 1 / 60
_MOST_DRAWS, _ENOUGH_CANDIDATES = 10_000, 2000


def descending(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores, kind="stable")


def candidates(n_features: int) -> int:
    """A third of the features, but on wide tables fewer, which makes the trees more varied."""
    return min(math.ceil(n_features / 3), 3 * math.isqrt(n_features))


def table_of(data: BlendData) -> _core.Table:
    levels, n_candidates = data.schema.level_counts(), candidates(data.schema.n_features)
    return _core.Table(data.matrix, levels, n_candidates, data.seed, data.runner)


def linear_gains(data: BlendData, design: Design, fits: list[np.ndarray]) -> np.ndarray:
    """For each fit's weights, return what each feature's best term explains of the targets."""
    centred = [w[:, None] * (data.targets - w @ data.targets / w.sum()) for w in fits]
    squares = np.square(design.transposed_times(np.hstack(centred)))
    gains = np.zeros((data.schema.n_features, len(fits)))
    by_fit = squares.reshape(design.n_terms, len(fits), data.targets.shape[1]).sum(axis=2)
    np.maximum.at(gains, design.terms.features, by_fit)
    # So that rounding does not rank the copies of a column.
    return gains.T.astype(np.float32)


def _importance(
    data: BlendData, table: _core.Table, weights: np.ndarray, seed: int, n_trees: int
) -> np.ndarray:
    draws = min(int(np.count_nonzero(weights)), _MOST_DRAWS)
    sampling = _core.Sampling(seed, data.n_rows, draws, weights, False)
    n_features = data.schema.n_features
    n_candidates = min(math.ceil(n_features / 3), max(_ENOUGH_CANDIDATES, n_features // 10))
    limits = Limits(n_candidates, node_size=max(5, int(_NODE_SHARE * draws)))
    grown = _core.grow_forest(table, data.core_target, sampling, limits, n_trees, data.runner)
    return grown[0].purity("relative")


def pools(
    data: BlendData, design: Design, table: _core.Table, fits: list[np.ndarray]
) -> list[np.ndarray]:
    """Return each fit's best features by a forest and by correlation, half each, sorted."""
    found = []
    for at, (weights, gains) in enumerate(zip(fits, linear_gains(data, design, fits), strict=True)):
        importance = _importance(data, table, weights, data.seed + at, _WIDE_TREES)
        places = np.minimum(
            descending(gains).argsort(), np.lexsort((-gains, -importance)).argsort()
        )
        found.append(np.sort(descending(-places)[:POOL]))
    return found


def eliminated(data: BlendData, pool: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Return, sorted, what recursive elimination leaves of the pool."""
    while len(pool) > count:
        narrow = data.columns(pool)
        importance = _importance(narrow, table_of(narrow), weights, data.seed, _POOL_TREES)
        pool = np.sort(pool[descending(importance)[: max(count, len(pool) // 2)]])
    return pool
