from collections.abc import Sequence
from typing import Literal, final

import numpy as np

from leanforest._growth import Limits, Penalty
from leanforest._matrix import Matrix
from leanforest._runner import Runner

VERSION: str

@final
class Table:
    """A matrix encoded for growing trees. `max_features` and `seed` decide its packing."""

    def __new__(
        cls, matrix: Matrix, levels: np.ndarray, max_features: int, seed: int, runner: Runner
    ) -> Table: ...
    @property
    def matrix(self) -> Matrix: ...
    @staticmethod
    def packs(max_features: int) -> bool:
        """Values of `max_features` with the same answer give the same table."""

    def association(
        self, measure: str, target: Target, weights: np.ndarray, runner: Runner
    ) -> np.ndarray:
        """Each column's "correlation" or "mutual_information"; empty weights are all one."""

@final
class Target:
    @staticmethod
    def values(y: np.ndarray, criterion: str) -> Target: ...
    @staticmethod
    def classes(labels: np.ndarray, n_classes: int, criterion: str) -> Target: ...

@final
class Sampling:
    """The rows of each tree. Without `draws` it takes each once; empty weights are all one."""

    def __new__(
        cls, seed: int, n_rows: int, draws: int | None, weights: np.ndarray, balanced: bool
    ) -> Sampling: ...
    def drawn_rows(self, tree: int) -> np.ndarray: ...

@final
class Ensemble:
    @property
    def n_trees(self) -> int: ...
    @property
    def n_features(self) -> int: ...
    @property
    def n_outputs(self) -> int: ...
    @property
    def n_bytes(self) -> int: ...
    def purity(self, unit: Literal["risk", "relative", "share_of_tree"]) -> np.ndarray: ...
    def predict(self, input: Matrix, runner: Runner) -> np.ndarray: ...
    def apply(self, input: Matrix, runner: Runner) -> np.ndarray: ...

def grow_forest(
    table: Table,
    target: Target,
    sampling: Sampling,
    limits: Limits,
    n_trees: int,
    runner: Runner,
    *,
    penalty: Penalty | None = None,
    selected: Sequence[int] = ...,
    earlier: Ensemble | None = None,
) -> tuple[Ensemble, list[int]]:
    """The forest, beginning with the trees of `earlier`, and `selected` with what entered."""

def out_of_bag(
    model: Ensemble, sampling: Sampling, input: Matrix, target: Target, runner: Runner
) -> tuple[np.ndarray, np.ndarray]:
    """The predictions, and the error after each tree."""
