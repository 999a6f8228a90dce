"""A specification resolved for its training data, ready for the core."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leanforest import _core
from leanforest._bagging.spec import ForestSpec
from leanforest._base.runner import Runner
from leanforest._base.training import TrainingData
from leanforest._trees.limits import Limits, Penalty


@dataclass(frozen=True)
class Growth:
    spec: ForestSpec
    data: TrainingData
    table: _core.Table
    target: _core.Target
    weights: np.ndarray
    sampling: _core.Sampling
    limits: Limits
    runner: Runner

    @staticmethod
    def of(spec: ForestSpec, data: TrainingData, n_earlier: int = 0) -> Growth:
        """`n_earlier` trees have grown already, and do not count in the progress bar."""
        bagging = spec.bagging(data)
        sampling, limits = bagging.sampling(spec.seed), spec.limits(data)
        target = data.target.to_core(spec.criterion)
        table = data.table(limits.max_features, spec.seed, spec.n_jobs)
        n_new = spec.n_estimators - n_earlier
        runner = Runner(spec.n_jobs, data.schema, n_new, "trees", spec.verbose > 0)
        return Growth(spec, data, table, target, bagging.weights, sampling, limits, runner)

    def plain_trees(self, earlier: _core.Ensemble | None = None) -> _core.Ensemble:
        return self.trees(earlier)[0]

    def trees(
        self,
        earlier: _core.Ensemble | None,
        penalty: Penalty | None = None,
        selected: Sequence[int] = (),
    ) -> tuple[_core.Ensemble, list[int]]:
        """Return the forest, and `selected` followed by the features that entered."""
        return _core.grow_forest(
            *(self.table, self.target, self.sampling, self.limits),
            self.spec.n_estimators,
            self.runner,
            penalty=penalty,
            selected=selected,
            earlier=earlier,
        )
