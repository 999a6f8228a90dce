"""A plain forest as tasks. Each tree follows from its index, so ranges can grow anywhere."""

from dataclasses import dataclass, fields
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from leanforest import _core
from leanforest._bagging import BaseForest, Growth
from leanforest._growth import Limits
from leanforest._matrix import Matrix
from leanforest._runner import Runner
from leanforest._schema import Schema
from leanforest._targets import Targets
from leanforest._tasks import n_workers, run_tasks

# Several ranges to a worker even out their speeds, and bound what a lost worker costs.
_RANGES_PER_WORKER = 4


@dataclass(frozen=True)
class _Forest:
    matrix: Matrix
    levels: np.ndarray
    targets: Targets
    criterion: str
    sampling: _core.Sampling
    limits: Limits
    seed: int
    n_jobs: int | None

    @property
    def runner(self) -> Runner:
        """It names no columns, since the caller has already refused any that is invalid."""
        return Runner(self.n_jobs, Schema(0))

    @cached_property
    def encoded(self) -> tuple[_core.Table, _core.Target]:
        max_features = self.limits.max_features
        table = _core.Table(self.matrix, self.levels, max_features, self.seed, self.runner)
        return table, self.targets.to_core(self.criterion)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Forest, tuple(getattr(self, field.name) for field in fields(self))


def _grow_range(forest: _Forest, trees: tuple[int, int]) -> _core.Ensemble:
    arguments = *forest.encoded, forest.sampling, forest.limits, trees[1], forest.runner
    return _core.grow_forest(*arguments, first=trees[0])[0]


def _grow(estimator: BaseForest, growth: Growth, earlier: _core.Ensemble | None) -> dict[str, Any]:
    data, first = growth.data, earlier.n_trees if earlier else 0
    forest = _Forest(
        data.matrix,
        data.schema.level_counts(),
        data.targets,
        estimator.criterion,
        growth.sampling,
        growth.limits,
        data.seed,
        estimator.n_jobs,
    )
    n_new, n_ranges = growth.n_trees - first, _RANGES_PER_WORKER * n_workers()
    ends = sorted({first + n_new * part // n_ranges for part in range(n_ranges + 1)})
    parts = run_tasks(_grow_range, forest, pairwise(ends), "ranges")
    return {"_ensemble": _core.join_forests([earlier, *parts] if earlier else parts)}


def fit_by_ranges(estimator: BaseForest, X: Any, y: Any, sample_weight: Any = None) -> BaseForest:
    estimator._check_parameters()
    return estimator._fit(estimator._read(X, y, sample_weight), partial(_grow, estimator))
