"""The arguments of `fit`, as the user gave them and once they are validated."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from leanforest import _core
from leanforest._base.runner import Runner
from leanforest._data.adapters import take_rows
from leanforest._data.inference import infer_schema
from leanforest._data.matrix import Matrix, matrix_columns
from leanforest._data.schema import Schema
from leanforest._data.tasks import Target, Task


class FitArguments(NamedTuple):
    """What any library's estimator can be fitted on or scored on."""

    X: Any
    y: np.ndarray
    sample_weight: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> FitArguments:
        weights = None if self.sample_weight is None else self.sample_weight[rows]
        return FitArguments(take_rows(self.X, rows), self.y[rows], weights)

    @property
    def weighting(self) -> dict[str, np.ndarray]:
        """The keywords that pass the weights, for callees that may not take any."""
        return {} if self.sample_weight is None else {"sample_weight": self.sample_weight}


@dataclass(frozen=True)
class TrainingData:
    """Validated training data, which several fits can share so that it is encoded once."""

    X: Any
    schema: Schema
    matrix: Matrix
    target: Target
    sample_weight: Any
    _tables: dict[tuple[bool, int], _core.Table] = field(default_factory=dict)

    @staticmethod
    def read(
        X: Any, y: Any, sample_weight: Any, task: type[Task], categorical_features: Any, owner: str
    ) -> TrainingData:
        schema, matrix = infer_schema(X, categorical_features)
        return TrainingData(X, schema, matrix, task.read(y, matrix.n_rows, owner), sample_weight)

    @property
    def n_rows(self) -> int:
        return self.matrix.n_rows

    def weights(self, class_weight: Any = None) -> np.ndarray:
        """Return sample weights times class weights, or `NO_WEIGHTS`."""
        return self.target.weights(self.sample_weight, class_weight)

    def arguments(self) -> FitArguments:
        weights = self.weights()
        return FitArguments(self.X, self.target.labels, weights if weights.size else None)

    def table(self, max_features: int, seed: int, n_jobs: int | None) -> _core.Table:
        """Return the columns as ranks, packed to suit trees with this many candidates."""
        if (key := (_core.Table.packs(max_features), seed)) not in self._tables:
            levels, runner = self.schema.level_counts(), Runner(n_jobs, self.schema)
            self._tables[key] = _core.Table(self.matrix, levels, max_features, seed, runner)
        return self._tables[key]

    def scan_table(self, n_jobs: int | None) -> _core.Table:
        """Return the columns as ranks, packed to suit passes over all of them."""
        runner = Runner(n_jobs, self.schema)
        return _core.gain_scan_table(self.matrix, self.schema.level_counts(), runner)

    def correlations(self, n_jobs: int | None, table: _core.Table | None = None) -> np.ndarray:
        """Return each column's score, as `CorrelationScreen` defines it."""
        target, runner = self.target.to_core(), Runner(n_jobs, self.schema)
        table = table or self.scan_table(n_jobs)
        return table.association("correlation", target, self.weights(), runner)

    def take_columns(self, positions: np.ndarray) -> TrainingData:
        """Return these columns alone, without the user's own X."""
        schema = self.schema.select(positions.tolist())
        matrix = matrix_columns(self.matrix, positions)
        return TrainingData(None, schema, matrix, self.target, self.sample_weight)
