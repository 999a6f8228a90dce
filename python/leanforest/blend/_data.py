"""What a blend learns from: columns, targets, weights and folds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leanforest import _core
from leanforest._base.folds import dealt_parts
from leanforest._base.runner import Runner
from leanforest._base.training import TrainingData
from leanforest._data.matrix import Matrix, Positions, matrix_columns, matrix_rows
from leanforest._data.scale import unit_of
from leanforest._data.schema import Schema
from leanforest._data.size_limits import check_cells
from leanforest._data.weights import or_ones
from leanforest.blend._links import Link, link_for

N_FOLDS = 5
# Up to this many rows all are held out in turn. Beyond, two folds weigh the members well enough.
MOST_HELD_OUT = 10_000
# The size of `sampled`, past which a model of a few hundred parameters gains little.
_SAMPLED_ROWS = 32_000
# As a share of the largest. Lighter rows would vanish in the rounding of a sum of squares.
_LEAST_WEIGHT = 1e-8
# Values of `folds` for rows that are never held out: those within `sampled`, and the rest.
_ONLY_TRAINED, _NOT_SAMPLED = -1, -2


@dataclass(frozen=True, eq=False)
class BlendData:
    """Rows of positive weight.

    `targets` has a column for each free output. It holds probabilities for classes, and otherwise
    y less `origin`, over `unit`. The weights have a mean of 1.
    """

    matrix: Matrix
    schema: Schema
    targets: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    link: Link
    origin: np.ndarray
    unit: np.ndarray
    seed: int
    n_jobs: int | None

    @staticmethod
    def of(data: TrainingData, weights: np.ndarray, seed: int, n_jobs: int | None) -> BlendData:
        task, y, matrix = data.target.task, data.target.y, data.matrix
        weights = or_ones(weights, data.n_rows)
        weights = weights / weights.max()
        weights[weights < _LEAST_WEIGHT] = 0
        if len(rows := np.flatnonzero(weights)) < len(weights):
            matrix, y, weights = matrix_rows(matrix, rows), y[rows], weights[rows]
        weights = weights / weights.mean()
        check_cells(
            len(y) * task.ideal_outputs(y[:1]).size, "A blend's score for each row and class"
        )
        outputs, link = task.ideal_outputs(y), link_for(task)
        targets = outputs[:, -task.n_free_outputs(outputs.shape[1]) :].astype(np.float64)
        origin, unit = np.zeros(targets.shape[1]), np.ones(targets.shape[1])
        if link.is_identity:
            origin, unit = _mean_and_deviation(targets, weights)
            targets = targets / unit - origin / unit
        n_parts = max(N_FOLDS, -(-N_FOLDS * len(y) // _SAMPLED_ROWS))
        parts = dealt_parts(y.reshape(len(y), -1)[:, 0], n_parts, seed)
        n_held_out = N_FOLDS if len(y) <= MOST_HELD_OUT else 2
        folds = np.select(
            [parts < n_held_out, parts < N_FOLDS], [parts, _ONLY_TRAINED], _NOT_SAMPLED
        )
        fields = targets, weights, folds, link, origin, unit, seed, n_jobs
        return BlendData(matrix, data.schema, *fields)

    @property
    def n_rows(self) -> int:
        return self.matrix.n_rows

    @property
    def runner(self) -> Runner:
        return Runner(self.n_jobs, self.schema)

    @cached_property
    def held_out(self) -> np.ndarray:
        """The rows for which each member gives scores that they took no part in."""
        return np.flatnonzero(self.folds >= 0)

    @cached_property
    def core_target(self) -> _core.Target:
        n_outputs = self.targets.shape[1]
        if not self.link.is_identity and n_outputs > 2 and (self.targets.max(axis=1) == 1).all():
            # The same splits, at a cost that does not grow with the classes.
            labels = self.targets.argmax(axis=1).astype(np.uint32)
            return _core.Target.classes(labels, n_outputs, "gini")
        return _core.Target.values(self.targets, "squared_error")

    @cached_property
    def mean(self) -> np.ndarray:
        return np.average(self.targets, axis=0, weights=self.weights)

    def null_scores(self) -> np.ndarray:
        """Return the scores of a model without features."""
        return self.link.scores(self.mean)

    def fold_masks(self) -> list[np.ndarray]:
        """Return a mask of the rows that each fold holds out."""
        return [self.folds == fold for fold in np.unique(self.folds[self.held_out])]

    def fit_weights(self) -> list[np.ndarray]:
        """Return the weights of the fit without each fold, and last those of the fit on all."""
        return [*(self.weights * ~fold for fold in self.fold_masks()), self.weights]

    def error(self, held_out_means: np.ndarray) -> float:
        """Return the mean squared error, or the Brier score, of predictions for `held_out`."""
        losses = ((held_out_means - self.targets[self.held_out]) ** 2).sum(axis=1)
        return float(np.average(losses, weights=self.weights[self.held_out]))

    def columns(self, positions: Positions) -> BlendData:
        if np.array_equal(positions, np.arange(self.schema.n_features)):
            return self
        schema = self.schema.select(np.asarray(positions).tolist())
        return replace(self, matrix=matrix_columns(self.matrix, positions), schema=schema)

    def rows(self, rows: np.ndarray) -> BlendData:
        """`rows` are sorted."""
        if len(rows) == self.n_rows:
            return self
        return replace(
            self,
            matrix=matrix_rows(self.matrix, rows),
            targets=self.targets[rows],
            weights=self.weights[rows] / self.weights[rows].mean(),
            folds=self.folds[rows],
        )

    def sampled(self) -> BlendData:
        """Return a bounded number of rows, among them all of `held_out`."""
        return self.rows(np.flatnonzero(self.folds != _NOT_SAMPLED))


def _mean_and_deviation(y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At any scale. A constant column has its own value as the mean, and a deviation of 1."""
    units = np.array([unit_of(column) for column in y.T])
    shifted = y / units - y[0] / units
    mean = np.average(shifted, axis=0, weights=weights)
    deviation = np.sqrt(np.average((shifted - mean) ** 2, axis=0, weights=weights))
    return (mean + y[0] / units) * units, np.where(deviation > 0, deviation * units, 1)
