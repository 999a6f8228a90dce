"""From training data to an ordered selection: the screen, the estimator's ranking, the search."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from leanforest._bagging import Training
from leanforest._guides import guide_scores
from leanforest.selection._allowance import (
    Allowance,
    checked_allowance,
    singled_out,
    without_barred,
)
from leanforest.selection._forests import for_columns, narrowed
from leanforest.selection._screen import correlations
from leanforest.selection._search import search
from leanforest.selection._trials import MOST_DRAWS, Trials

# Of a forest that only gives the search a start: its smallest nodes, as a share of the draws,
# and its trees.
_START_NODES, _START_TREES = 0.025, 32


@dataclass(frozen=True)
class Ranker:
    """The parameters of `ForestSelector` that are not the forest's."""

    costs: Any
    budget: float | None
    method: str
    screen: float | None

    def allowance(self, forest: Any, data: Training, count: int | None) -> Allowance:
        return checked_allowance(forest, data.schema, count, self.costs, self.budget)

    def rank(self, forest: Any, data: Training, count: int | None) -> tuple[list[int], Allowance]:
        """Return the best set, most useful first, and the limits with what proved barred."""
        allowance = self.allowance(forest, data, count)
        passes = ~singled_out(forest, data.schema)
        if self.screen is not None:
            arguments = data.schema, data.matrix, data.targets, data.sample_weight, forest.n_jobs
            passes &= correlations(*arguments) > self.screen
        passes[allowance.always] = True
        if passes.all():
            return self._rank_among(forest, data, allowance, count)
        kept, costs = np.flatnonzero(passes), np.full(len(passes), np.inf)
        ranking: list[int] = []
        if kept.size:
            if callable(forest.guide) or hasattr(forest.guide, "fit"):
                # The user's own guide expects the user's own table.
                forest = clone(forest).set_params(guide=guide_scores(forest, forest._growth(data)))
            forest, inner = for_columns(forest, data.schema, kept), narrowed(data, kept)
            ranking, left = self._rank_among(forest, inner, allowance.within(kept), count)
            costs[kept] = left.costs
        return kept[ranking].tolist(), replace(allowance, costs=costs)

    def _rank_among(
        self, forest: Any, data: Training, allowance: Allowance, count: int | None
    ) -> tuple[list[int], Allowance]:
        sets_count = count is None and self.budget is None
        is_start = self.method == "search" and not sets_count
        guided = (_quickened(forest, data) if is_start else clone(forest))._fit(data)
        allowance = without_barred(allowance, guided)
        if sets_count:
            allowance = replace(allowance, count=min(allowance.count, len(guided._selected)))
        # Features that the forest never used follow in the order of its guide.
        ranking = np.lexsort((-guided.gain_factors_, -guided._ensemble.purity("relative")))
        if self.method == "guided":
            return allowance.filled(allowance.always, ranking.tolist()), allowance
        is_importance = isinstance(forest.guide, str) and forest.guide == "importance"
        importance = guided.guide_scores_ if is_importance else None
        return search(Trials(forest, data), allowance, ranking, importance), allowance


def _quickened(forest: Any, data: Training) -> Any:
    """Return a copy that ranks much as `forest` does, in a fraction of the time."""
    draws = Trials(forest, data).draws
    node_size = max(forest.node_size or 1, int(_START_NODES * draws))
    quick = clone(forest).set_params(node_size=node_size, oob_score=False)
    if draws == MOST_DRAWS:
        quick.set_params(bootstrap=True, max_samples=draws)
    if quick.guide is not None:
        # The guide keeps all its trees, since the search's first cut rests on it.
        quick.guide = guide_scores(quick, quick._growth(data))
    return quick.set_params(n_estimators=min(quick.n_estimators, _START_TREES))
