"""The members of a blend, and the work that they share."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from leanforest import _core
from leanforest._data.matrix import matrix_rows
from leanforest._trees.limits import Limits
from leanforest.blend import _boosted, _screen
from leanforest.blend._data import BlendData
from leanforest.blend._design import Design, design_of
from leanforest.blend._kernel import fit_kernel
from leanforest.blend._parts import Kernel, Linear, Member, Trees
from leanforest.blend._ridge import solve_ridge
from leanforest.blend._terms import learn_terms
from leanforest.blend._threads import in_threads

# The kernel takes this many features for each output, within these bounds.
_KERNEL_FEATURES, _KERNEL_BOUNDS = 6, (20, 64)


class ForestSize(NamedTuple):
    n_trees: int
    most_draws: int
    # 0 leaves it to the number of features.
    n_candidates: int = 0
    # Nodes with a smaller share of the draws are not split.
    node_share: float = 0.0


class Members:
    """Each public method fits one member, or returns None if it does not suit the data."""

    def __init__(self, data: BlendData, forest: ForestSize) -> None:
        self._data, self._forest = data, forest
        self._ones = np.ones(data.targets.shape[1])
        self._can_boost = data.targets.shape[1] <= _boosted.MOST_OUTPUTS

    @cached_property
    def _table(self) -> _core.Table:
        return _screen.table_of(self._data)

    @cached_property
    def _design(self) -> Design:
        return design_of(self._data.matrix, learn_terms(self._data), self._data.runner)

    @cached_property
    def _pools(self) -> list[np.ndarray]:
        """The features for each fold, and last those for all rows."""
        fits, n_features = self._data.fit_weights(), self._data.schema.n_features
        if n_features <= _screen.POOL:
            return [np.arange(n_features)] * len(fits)
        return _screen.pools(self._data, self._design, self._table, fits)

    def ridge(self) -> Member | None:
        if not self._design.n_terms:
            return None
        solution, is_linked = solve_ridge(self._data, self._design)
        part = Linear(self._design.terms, solution.coefficients, solution.intercept)
        return Member([(part, self._ones)], solution.held_out[self._data.held_out], is_linked)

    def lasso(self) -> Member | None:
        return _boosted.boosted_terms(self._data, self._pools) if self._can_boost else None

    def boosting(self) -> Member | None:
        return _boosted.boosted_trees(self._data, self._pools) if self._can_boost else None

    def forest(self) -> Member:
        data, n_features = self._data, self._data.schema.n_features
        draws, target = min(data.n_rows, self._forest.most_draws), data.core_target
        sampling = _core.Sampling(data.seed, data.n_rows, draws, data.weights, False)
        n_candidates = min(self._forest.n_candidates, n_features) or _screen.candidates(n_features)
        node_size = max(min(5, draws // 10), int(self._forest.node_share * draws))
        limits = Limits(n_candidates, node_size=node_size)
        forest = _core.grow_forest(
            self._table, target, sampling, limits, self._forest.n_trees, data.runner
        )[0]
        outputs = _core.out_of_bag(forest, sampling, data.matrix, target, data.runner)[0]
        held_out = np.where(np.isnan(outputs), data.mean, outputs)[data.held_out]
        return Member([(Trees(forest, np.arange(n_features)), self._ones)], held_out)

    def kernel(self) -> Member | None:
        data = self._data.sampled()
        count = int(np.clip(_KERNEL_FEATURES * len(self._ones), *_KERNEL_BOUNDS))
        if data.schema.n_features <= count:
            found = fit_kernel(data)
            return found and Member([(found[0], self._ones)], found[1][data.held_out])
        # The choice of features has seen the rows, so leaving one out would not be honest.
        fits = data.fit_weights()
        chosen = [
            _screen.eliminated(data, pool, weights, count)
            for pool, weights in zip(self._pools, fits, strict=True)
        ]

        def fit(at: int) -> Kernel | None:
            narrow = data.columns(chosen[at])
            if (found := fit_kernel(narrow.rows(np.flatnonzero(fits[at])))) is None:
                return None
            terms = found[0].terms
            return found[0]._replace(terms=terms._replace(features=chosen[at][terms.features]))

        *in_folds, on_all = in_threads(fit, range(len(fits)), data.n_jobs)
        held_out = np.tile(data.mean, (data.n_rows, 1))
        for kernel, fold in zip(in_folds, data.fold_masks(), strict=True):
            if kernel is not None:
                held_out[fold] = kernel.scores(
                    matrix_rows(data.matrix, np.flatnonzero(fold)), data.runner
                )
        return on_all and Member([(on_all, self._ones)], held_out[data.held_out])
