"""From training data to panels of any size: the screen, the forest's ranking, the search."""

from dataclasses import dataclass, replace

import numpy as np

from leanforest._bagging.growth import Growth
from leanforest._bagging.guides import guide_scores
from leanforest._bagging.regularization import grow_regularized
from leanforest._bagging.spec import RegularizedSpec
from leanforest._base.parameters import PerFeature
from leanforest._base.training import TrainingData
from leanforest.blend._data import BlendData
from leanforest.selection._constraints import (
    SelectionConstraints,
    checked_constraints,
    explicitly_barred,
    without_barred,
)
from leanforest.selection._judge import Judge
from leanforest.selection._search import Rankings, search
from leanforest.selection._trials import MOST_DRAWS, Trials

# Of a forest that only gives the search one more order: its smallest nodes, as a share of the
# draws, and its trees.
_INITIAL_NODES, _INITIAL_TREES = 0.025, 32


@dataclass(frozen=True)
class Ranker:
    """The parameters of `ForestSelector` that are not the forest's."""

    costs: PerFeature | None
    budget: float | None
    method: str
    screen: float | None
    # The blend's members that stand for the final model while sets are judged.
    members: tuple[str, ...]

    def constraints(
        self, spec: RegularizedSpec, data: TrainingData, count: int | None
    ) -> SelectionConstraints:
        return checked_constraints(spec, data.schema, count, self.costs, self.budget)

    def rank(self, spec: RegularizedSpec, data: TrainingData, count: int | None) -> Rankings:
        constraints = self.constraints(spec, data, count)
        passes = ~explicitly_barred(spec, data.schema)
        n_open = int(np.count_nonzero(passes & constraints.affordable(constraints.always)))
        passes[constraints.always] = True
        # A screen has seen y, so a reference on what passes it would reproduce the noise.
        kept = allowed = np.flatnonzero(passes)
        if self.screen is not None:
            passes &= data.correlations(spec.n_jobs) > self.screen
            kept = np.union1d(np.flatnonzero(passes), constraints.always).astype(np.int64)
        rows = BlendData.of(data, data.weights(spec.class_weight), spec.seed, spec.n_jobs)
        judge = Judge(rows, self.members, allowed, n_open, len(constraints.always))
        order, constraints, importance = self._by_forest(spec, data, constraints, count, kept)
        by_forest = Rankings([order], constraints, judge)
        if self.method == "search" and constraints.affordable(constraints.always).any():
            return search(spec, data, by_forest, importance)
        return by_forest

    def _by_forest(
        self,
        spec: RegularizedSpec,
        data: TrainingData,
        constraints: SelectionConstraints,
        count: int | None,
        kept: np.ndarray,
    ) -> tuple[list[int], SelectionConstraints, np.ndarray | None]:
        """Grow the estimator on the columns that are kept.

        Return its order, the constraints that follow from it, and any plain forest's importance.
        """
        schema = data.schema
        factors, purity, importance = np.zeros((3, schema.n_features))
        barred, n_selected = np.ones(schema.n_features, bool), 0
        forest_sets_count = count is None and self.budget is None
        if kept.size:
            if len(kept) < schema.n_features:
                if callable(spec.guide) or hasattr(spec.guide, "fit"):
                    spec = _with_guide_scores(spec, data)  # it expects the user's table
                spec, data = spec.for_columns(schema, kept), data.take_columns(kept)
            grown = (
                _cheaper(spec, data) if self.method == "search" and not forest_sets_count else spec
            )
            ensemble, guided = grow_regularized(grown, Growth.of(grown, data))
            factors[kept], purity[kept] = guided.gain_factors, ensemble.purity("relative")
            has_depth_factors = spec.unguided_factors(data.schema)[1].any()
            barred[kept], n_selected = (
                (factors[kept] == 0) & ~has_depth_factors,
                len(guided.selected),
            )
            if isinstance(spec.guide, str) and spec.guide == "importance":
                importance[kept] = guided.guide_scores
        constraints = without_barred(constraints, barred)
        if forest_sets_count:
            constraints = replace(constraints, count=min(constraints.count, n_selected))
        # Features that the forest never used follow in the order of its guide.
        order = constraints.filled(constraints.always, np.lexsort((-factors, -purity)).tolist())
        return order, constraints, importance if importance.any() else None


def _with_guide_scores(spec: RegularizedSpec, data: TrainingData) -> RegularizedSpec:
    return replace(spec, guide=guide_scores(spec, Growth.of(spec, data)))


def _cheaper(spec: RegularizedSpec, data: TrainingData) -> RegularizedSpec:
    """Return a forest that ranks much as this one does, in a fraction of the time."""
    draws = Trials(spec, data).draws
    spec = replace(spec, node_size=max(spec.node_size or 1, int(_INITIAL_NODES * draws)))
    if draws == MOST_DRAWS:
        spec = replace(spec, bootstrap=True, max_samples=draws)
    if spec.guide is not None:
        # The guide keeps all its trees, since the search's first elimination rests on it.
        spec = _with_guide_scores(spec, data)
    return replace(spec, n_estimators=min(spec.n_estimators, _INITIAL_TREES))
