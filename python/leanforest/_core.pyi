from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, final

import numpy as np

from leanforest._base.runner import Runner
from leanforest._data.calls import Calls
from leanforest._data.matrix import Matrix
from leanforest._trees.limits import Limits, Penalty
from leanforest.boosting._base import FoldWeights, Problem

# The fields of `leanforest.boosting._base.History`.
type _History = tuple[np.ndarray, np.ndarray, np.ndarray, int]

__all__ = [
    "MAGIC",
    "VERSION",
    "Ensemble",
    "LinearBooster",
    "Quantiles",
    "Sampling",
    "Table",
    "Target",
    "TreeBooster",
    "boost_callback",
    "boosting_stage",
    "decision_path",
    "empty_calls",
    "envelope",
    "fingerprint",
    "gain_scan",
    "gain_scan_table",
    "grow_forest",
    "join_forests",
    "linear_argmax",
    "linear_scores",
    "open_envelope",
    "out_of_bag",
    "pack_calls",
    "partial_dependence",
    "permutation_losses",
    "read_bed",
    "read_columns",
    "shadow_purities",
    "shap_values",
    "simd_level",
    "take_largest_unguarded",
    "tree_arrays",
]

VERSION: str
MAGIC: bytes

def simd_level() -> Literal["avx512", "avx2", "sse4.2", "portable"]:
    """The instruction set in use: this CPU's best, within the cap that LEANFOREST_SIMD sets."""

def take_largest_unguarded() -> int:
    """For tests: the most bytes allocated at once without a guard since the last call, or 0."""

def envelope(parts: Sequence[bytes]) -> tuple[bytes, bytes]: ...
def open_envelope(bytes: bytes) -> list[tuple[int, int]]: ...
def read_columns(
    input: Matrix | Calls, out: np.ndarray, columns: Sequence[int] | None = None
) -> None:
    """Fills `out`, a contiguous 2-D array of float64 or float32, with these columns or with all.

    A category gives its codes, -1 included. A column that is in no block is an error if it is
    listed, and NaN among all. `out` must not share memory with the input.
    """

def empty_calls(n_variants: int, n_samples: int) -> np.ndarray:
    """Room for packed calls, a line for each variant."""

def pack_calls(counts: np.ndarray) -> np.ndarray:
    """Packs int8 or uint8 allele counts, a variant to a row. All but 0, 1 and 2 are missing."""

def read_bed(
    stored: np.ndarray,
    variants: np.ndarray,
    samples: np.ndarray | None,
    out: np.ndarray,
    *,
    n_samples: int,
    n_variants: int,
    by_variant: bool,
) -> None:
    """Fills `out` with packed calls, from the bytes that follow the header of a PLINK 1 .bed.

    `variants` and `samples` are uint32 positions in the file; no `samples` means all.
    """

class _Stored:
    def to_bytes(self) -> bytes: ...
    @classmethod
    def from_bytes(cls, bytes: bytes | np.ndarray) -> Self: ...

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
class Sampling(_Stored):
    """The rows of each tree. Without `draws` it takes each once; empty weights are all one."""

    def __new__(
        cls, seed: int, n_rows: int, draws: int | None, weights: np.ndarray, balanced: bool
    ) -> Sampling: ...
    def drawn_rows(self, tree: int) -> np.ndarray: ...
    @property
    def max_draws(self) -> int: ...

@final
class Quantiles(_Stored):
    """The training targets in each leaf. The trees that `earlier` covers keep theirs."""

    def __new__(
        cls,
        model: Ensemble,
        sampling: Sampling,
        input: Matrix,
        y: np.ndarray,
        earlier: Quantiles | None,
        runner: Runner,
    ) -> Quantiles: ...
    @property
    def n_bytes(self) -> int: ...
    def check(self, model: Ensemble) -> None: ...
    def predict(
        self, model: Ensemble, input: Matrix, levels: Sequence[float], runner: Runner
    ) -> np.ndarray: ...
    def out_of_bag_ranks(
        self, sampling: Sampling, first_tree: int, runner: Runner
    ) -> list[np.ndarray]:
        """Some training rows' places in their out-of-bag distributions, and their weights."""

def tree_arrays(model: Ensemble, index: int, levels: np.ndarray) -> dict[str, Any]: ...
def decision_path(model: Ensemble, input: Matrix, runner: Runner) -> tuple[np.ndarray, np.ndarray]:
    """The row starts and indices of a CSR matrix, whose columns are the nodes of all trees."""

@final
class Ensemble(_Stored):
    @property
    def base(self) -> list[float]: ...
    @property
    def is_averaged(self) -> bool: ...
    @property
    def used_features(self) -> list[int]: ...
    @property
    def node_counts(self) -> list[int]: ...
    @property
    def n_trees(self) -> int: ...
    @property
    def n_features(self) -> int: ...
    @property
    def n_outputs(self) -> int: ...
    @property
    def n_bytes(self) -> int: ...
    def purity_errors(self) -> np.ndarray: ...
    def purity(self, unit: Literal["risk", "relative", "share_of_tree"]) -> np.ndarray: ...
    def predict(self, input: Matrix, runner: Runner) -> np.ndarray: ...
    def predict_argmax(self, input: Matrix, runner: Runner) -> np.ndarray:
        """`predict(...).argmax(axis=1)`, without holding all rows' outputs."""

    def apply(self, input: Matrix, runner: Runner) -> np.ndarray: ...

@final
class LinearBooster:
    """A matrix prepared for componentwise boosting."""

    def __new__(cls, matrix: Matrix, levels: np.ndarray, runner: Runner) -> LinearBooster: ...
    def fit(
        self, problem: Problem, fold: FoldWeights, runner: Runner
    ) -> tuple[_History, np.ndarray, np.ndarray]:
        """Also each step's term, and what it added to that coefficient and to the intercept."""

    def held_out_risks(
        self, problem: Problem, folds: list[FoldWeights], runner: Runner
    ) -> np.ndarray: ...

@final
class TreeBooster:
    def __new__(
        cls, table: Table, limits: Limits, penalty: Penalty | None, subsample: float, seed: int
    ) -> TreeBooster: ...
    def fit(
        self, problem: Problem, fold: FoldWeights, runner: Runner
    ) -> tuple[_History, Ensemble, list[int]]:
        """Also the model, and its features in order of entry."""

    def held_out_risks(
        self, problem: Problem, folds: list[FoldWeights], runner: Runner
    ) -> np.ndarray: ...

# The terms, their coefficients and the intercept.
type _LinearModel = tuple[np.ndarray, np.ndarray, np.ndarray]

def linear_scores(model: _LinearModel, input: Matrix, runner: Runner) -> np.ndarray: ...
def linear_argmax(model: _LinearModel, input: Matrix, runner: Runner) -> np.ndarray: ...
def boosting_stage(model: Ensemble, step: int) -> Ensemble: ...
def boost_callback(
    problem: Problem, fold: FoldWeights, fit: Callable[[np.ndarray], np.ndarray]
) -> tuple[_History, np.ndarray]: ...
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
    first: int | None = None,
) -> tuple[Ensemble, list[int]]:
    """The forest, beginning with the trees of `earlier`, and `selected` with what entered.

    Growth starts at the tree with index `first`, by default the one after `earlier`.
    """

def join_forests(parts: Sequence[Ensemble]) -> Ensemble:
    """One forest with the trees of all parts, in order."""

def out_of_bag(
    model: Ensemble, sampling: Sampling, input: Matrix, target: Target, runner: Runner
) -> tuple[np.ndarray, np.ndarray]:
    """The predictions, and the error after each tree."""

def gain_scan_table(matrix: Matrix, levels: np.ndarray, runner: Runner) -> Table:
    """A table for gain scans, not for growing: every column of few values is packed."""

def gain_scan(
    model: Ensemble,
    input: Matrix,
    sampling: Sampling,
    table: Table,
    target: Target,
    runner: Runner,
    *,
    chosen: Sequence[int],
    min_rows: int,
    min_rows_leaf: int,
    shared: tuple[int, int] | None = None,
) -> np.ndarray:
    """One row with each column's marginal gain over `chosen`, summed over large nodes.

    With `shared`, a row for each place of `chosen` in that range: the part of that feature's
    marginal gain that each column matches.
    """

def fingerprint(model: Ensemble, input: Matrix, runner: Runner) -> int | None:
    """A hash of the columns that the model uses, unless that would slow its fit."""

def permutation_losses(
    model: Ensemble,
    sampling: Sampling,
    input: Matrix,
    target: Target,
    members: np.ndarray,
    seed: int,
    fingerprint: int | None,
    runner: Runner,
) -> tuple[np.ndarray, np.ndarray]:
    """(0 or 1 + class, group, tree) of each rise in error that is not zero, and the rises."""

def shadow_purities(
    input: Matrix,
    levels: np.ndarray,
    target: Target,
    samplings: Sequence[Sampling],
    limits: Limits,
    n_trees: int,
    runner: Runner,
) -> np.ndarray:
    """For each sampling's forest, the purity of the features and then of their shadows."""

def partial_dependence(
    model: Ensemble,
    input: Matrix,
    axes: Sequence[tuple[int, Sequence[float], bool]],
    first_output: int,
    out: np.ndarray,
    runner: Runner,
    *,
    weights: np.ndarray | None = None,
) -> None:
    """Fills `out` with each row's curves, or with their mean if there are weights, even empty."""

def shap_values(model: Ensemble, input: Matrix, out: np.ndarray, runner: Runner) -> np.ndarray:
    """Fills `out`, and returns the expected value of each output."""
