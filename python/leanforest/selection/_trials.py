"""Small trial forests on sets of columns, and what their nodes say about the other columns.

A *gain scan* scores every column in each large node of a trial forest, without splitting on it.
"""

import math
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leanforest import _core
from leanforest._bagging.spec import ForestSpec
from leanforest._base.parameters import UNLIMITED
from leanforest._base.runner import Runner
from leanforest._base.training import TrainingData
from leanforest._data.matrix import Matrix, Positions, matrix_columns

# R's default for regression. Out-of-bag errors of fuller trees mostly measure their overfitting.
_NODE_SIZE = 5
# With many rows, smaller nodes than this share of the draws cost much and change no choice.
_NODE_SHARE = 0.006
# A trial tree draws no more rows than this, which ranks features well enough.
MOST_DRAWS = 10_000
_FEWEST_SCANNED_ROWS = 10


class Trials:
    """Grows forests on any columns of the data, within the limits of the user's forest.

    Their number of trees, candidates and bootstrap are the search's own, so that a selection
    depends little on how the final forest is tuned.
    """

    def __init__(self, spec: ForestSpec, data: TrainingData) -> None:
        self.spec, self.data = spec, data
        self.runner = Runner(spec.n_jobs, data.schema)
        self.target = data.target.to_core(spec.criterion)
        bagging, n_rows = spec.bagging(data), data.n_rows
        weights = bagging.weights
        # Each row's expected share of a tree's weight.
        self.row_shares = weights / weights.sum() if weights.size else np.full(n_rows, 1 / n_rows)
        if bagging.is_balanced:
            totals = np.bincount(data.target.y, self.row_shares > 0)
            self.row_shares = self.row_shares / np.maximum(totals, 1)[data.target.y]
            self.row_shares /= self.row_shares.sum()
        n_eligible = int(np.count_nonzero(self.row_shares))
        self.draws = min(bagging.draws or n_eligible, n_eligible, MOST_DRAWS)
        self._bagging = bagging._replace(draws=self.draws)
        # With capped draws a row is out of bag more often, so fewer trees predict it as well.
        self._tree_share = math.exp(MOST_DRAWS / n_eligible - 1) if n_eligible > MOST_DRAWS else 1
        limits = spec.limits(data)
        smallest = max(min(_NODE_SIZE, self.draws // 10), int(_NODE_SHARE * self.draws))
        self.limits = limits._replace(node_size=max(limits.node_size, smallest))
        self.levels = data.schema.level_counts()

    def within(self, pool: np.ndarray) -> Trials:
        """Return the same on these columns alone, numbered from 0."""
        narrow = copy(self)
        narrow.data, narrow.levels = self.data.take_columns(pool), self.levels[pool]
        narrow.limits = self.limits._replace(directions=self._directions(pool))
        return narrow

    def _directions(self, features: Positions) -> tuple[int, ...]:
        signs = self.limits.directions
        return tuple(signs[feature] for feature in features) if signs else ()

    def rows_for(self, share: float) -> int:
        """Return the size of a node that holds this share of a tree's draws."""
        return max(_FEWEST_SCANNED_ROWS, int(share * self.draws))

    def centred(self, outputs: np.ndarray) -> np.ndarray:
        """Return outputs less the mean of y, in a unit that keeps their squares finite."""
        return (outputs - self._centre) / self._unit

    @cached_property
    def _raw_outputs(self) -> np.ndarray:
        return self.data.target.task.ideal_outputs(self.data.target.y)

    @cached_property
    def _centre(self) -> np.ndarray:
        return (self.row_shares[:, None] * self._raw_outputs).sum(axis=0)

    @cached_property
    def _unit(self) -> float:
        return np.abs(self._raw_outputs - self._centre)[self.row_shares > 0].max() or 1.0

    @cached_property
    def outputs(self) -> np.ndarray:
        """y, centred, with a column for each output or class; zero in rows without weight."""
        return self.centred(np.where(self.row_shares[:, None] > 0, self._raw_outputs, self._centre))

    def table(self, features: Positions | None = None) -> _core.Table:
        """Return these columns, or all, encoded for gain scans."""
        if features is None:
            return self.data.scan_table(self.spec.n_jobs)
        matrix = matrix_columns(self.data.matrix, features)
        return _core.gain_scan_table(matrix, self.levels[features], self.runner)

    def candidates(self, n_features: int, is_shallow: bool = False) -> int:
        usual = self.data.target.task.default_candidates(n_features)
        # With few nodes, each needs more candidates for every feature to have its chances.
        return min(math.ceil(n_features / 3), usual * (3 if is_shallow else 1))

    def grow(
        self,
        features: Positions,
        n_trees: int,
        seed_offset: int,
        node_size: int = 0,
        candidates: int = 0,
        max_depth: int = UNLIMITED,
    ) -> Trial:
        """Trials of the same `seed_offset` draw the same rows, which steadies their comparison."""
        candidates = candidates or self.candidates(len(features), node_size > 0)
        seed = (self.spec.seed << 20) + seed_offset + 1
        matrix = matrix_columns(self.data.matrix, features)
        table = _core.Table(matrix, self.levels[features], candidates, seed, self.runner)
        sampling = self._bagging.sampling(seed)
        limits = self.limits._replace(
            max_features=candidates,
            node_size=max(self.limits.node_size, node_size),
            max_depth=min(self.limits.max_depth, max_depth),
            directions=self._directions(features),
        )
        n_trees = math.ceil(n_trees * self._tree_share)
        model = _core.grow_forest(table, self.target, sampling, limits, n_trees, self.runner)[0]
        return Trial(self, [int(feature) for feature in features], matrix, seed, sampling, model)


@dataclass
class Trial:
    """A trial forest on `features`, whose columns alone `matrix` holds."""

    trials: Trials
    features: list[int]
    matrix: Matrix
    seed: int
    sampling: _core.Sampling
    model: _core.Ensemble

    @property
    def importance(self) -> np.ndarray:
        return self.model.purity("relative")

    @cached_property
    def residuals(self) -> np.ndarray:
        """Out of bag. A row that every tree drew is predicted by the mean."""
        trials = self.trials
        arguments = self.model, self.sampling, self.matrix, trials.target, trials.runner
        predicted = np.nan_to_num(trials.centred(_core.out_of_bag(*arguments)[0]))
        return trials.outputs - predicted

    def marginal_gains(self, table: _core.Table, chosen: Positions, min_rows: int) -> np.ndarray:
        """Return each column's gain above the best other chosen one, summed over large nodes."""
        return self._scan(table, self.trials.target, self.sampling, chosen, min_rows)[0]

    def shared_gains(
        self, table: _core.Table, chosen: Positions, min_rows: int, part: range
    ) -> np.ndarray:
        """For each chosen feature in `part`, return each column's share of its marginal gain."""
        places = part.start, part.stop
        return self._scan(table, self.trials.target, self.sampling, chosen, min_rows, places)

    def gain_on(self, outputs: np.ndarray, table: _core.Table, min_rows: int) -> np.ndarray:
        """Return each column's gain on other outputs, such as residuals, over large nodes."""
        trials = self.trials
        outputs = outputs[:, : trials.data.target.task.n_free_outputs(outputs.shape[1])]
        weights = trials.row_shares / trials.row_shares.max()
        sampling = _core.Sampling(self.seed, len(weights), trials.draws, weights, False)
        target = _core.Target.values(outputs, "squared_error")
        return self._scan(table, target, sampling, [], min_rows)[0]

    def _scan(
        self,
        table: _core.Table,
        target: _core.Target,
        sampling: _core.Sampling,
        chosen: Positions,
        min_rows: int,
        shared: tuple[int, int] | None = None,
    ) -> np.ndarray:
        return _core.gain_scan(
            *(self.model, self.matrix, sampling, table, target, self.trials.runner),
            chosen=list(chosen),
            min_rows=min_rows,
            min_rows_leaf=self.trials.limits.min_rows_leaf,
            shared=shared,
        )
