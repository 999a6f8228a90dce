"""A fitted blend at work: its scores, SHAP values and partial dependence, and its stored form."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from leanforest import _core
from leanforest._base.runner import Runner
from leanforest._data.matrix import Matrix, Sparse, matrix_rows
from leanforest._data.tasks import Task
from leanforest._data.weights import or_ones
from leanforest._io.state import is_array, require
from leanforest.blend._links import link_for
from leanforest.blend._parts import Kernel, Linear, Part, Trees
from leanforest.blend._terms import Terms
from leanforest.blend._threads import serial_blas
from leanforest.inspection._explainers import Axis

_KINDS: dict[str, Any] = {"linear": Linear, "kernel": Kernel, "trees": Trees}
# Rows are taken in batches of about this many numbers.
_BATCH_CELLS = 1 << 21
# A kernel's SHAP values need about this many numbers for each row.
_KERNEL_CELLS = 1 << 13


class BlendScorer(NamedTuple):
    """The scores are `intercept` plus each part's times its factor for each output."""

    parts: list[tuple[Part, np.ndarray]]
    intercept: np.ndarray
    task: Task

    @property
    def n_outputs(self) -> int:
        return len(self.intercept)

    @property
    def response(self) -> str:
        return self.task.output_name

    @serial_blas
    def scores(self, matrix: Matrix, runner: Runner) -> np.ndarray:
        scores = np.tile(self.intercept, (matrix.n_rows, 1))
        for part, factors in self.parts:
            scores += factors * part.scores(matrix, runner)
        return scores

    def likeliest(self, matrix: Matrix, runner: Runner) -> np.ndarray:
        """Return the position of each row's likeliest class, without holding all scores."""
        scores = (self.scores(batch, runner) for _, batch in _batches(matrix, 8 * self.n_outputs))
        if self.task.classes is not None and len(self.task.classes) == 2:
            return np.concatenate([each[:, 0] > 0 for each in scores]).astype(np.intp)
        return np.concatenate([each.argmax(axis=1) for each in scores])

    @serial_blas
    def shap_values(self, matrix: Matrix, out: np.ndarray, runner: Runner) -> np.ndarray:
        for rows, batch in _batches(matrix, max(out[0].size, _KERNEL_CELLS)):
            base = self.intercept.copy()
            for part, factors in self.parts:
                found = part.shap(batch, runner)
                out[rows, found.features] += factors * found.values
                base += factors * found.base
        return base

    @serial_blas
    def dependence(
        self,
        matrix: Matrix,
        axes: list[Axis],
        out: np.ndarray,
        runner: Runner,
        weights: np.ndarray | None = None,
    ) -> None:
        shape, link = (self.n_outputs, *(len(axis.points) for axis in axes)), link_for(self.task)
        by_output = (-1,) + (1,) * len(axes)
        shares = None if weights is None else or_ones(weights, matrix.n_rows)
        for rows, batch in _batches(matrix, math.prod(shape)):
            curves = np.zeros((batch.n_rows, *shape)) + self.intercept.reshape(by_output)
            for part, factors in self.parts:
                curves += factors.reshape(by_output) * part.curves(batch, axes, runner)
            if shares is None:
                out[rows] = link.means(curves)
            else:
                out += np.tensordot(shares[rows] / shares.sum(), link.means(curves), 1)


def _batches(matrix: Matrix, cells_per_row: int) -> Iterator[tuple[slice, Matrix]]:
    matrix, step = (
        matrix.by_rows() if isinstance(matrix, Sparse) else matrix,
        max(1, _BATCH_CELLS // cells_per_row),
    )
    for start in range(0, matrix.n_rows, step):
        yield slice(start, start + step), matrix_rows(matrix, slice(start, start + step))


def stored_parts(parts: list[tuple[Part, np.ndarray]]) -> list[dict[str, Any]]:
    """Return plain data, which model files and pickles hold under these names."""
    stored = []
    for part, factors in parts:
        fields = {"kind": type(part).__name__.lower(), "factors": factors} | part._asdict()
        stored.append(fields | ({} if isinstance(part, Trees) else {"terms": part.terms._asdict()}))
    return stored


def restored_parts(stored: list[dict[str, Any]]) -> list[tuple[Part, np.ndarray]]:
    parts = []
    for fields in map(dict, stored):
        kind, factors = _KINDS[fields.pop("kind")], fields.pop("factors")
        if "terms" in fields:
            fields["terms"] = Terms(**fields["terms"])
        parts.append((kind(**fields), factors))
    return parts


def check_parts(scorer: BlendScorer, n_features: int) -> None:
    """Raise unless the parts of a loaded blend fit each other and its table."""

    def holds(values: Any, *shape: int | None) -> bool:
        return is_array(values, "f", *shape) and values.dtype == np.float64

    require(holds(scorer.intercept, None) and scorer.n_outputs, "_intercept")
    for part, factors in scorer.parts:
        features = part.features if isinstance(part, Trees) else part.terms.features
        require(holds(factors, scorer.n_outputs) and is_array(features, "i", None), "_parts")
        gaps = np.diff(features, prepend=-1, append=n_features)
        require(gaps.min() >= isinstance(part, Trees) and gaps[0] and gaps[-1], "_parts")
        if isinstance(part, Trees):
            require(isinstance(part.ensemble, _core.Ensemble), "_parts")
            require(part.ensemble.n_features == len(features), "_parts")
            require(part.ensemble.n_outputs in (1, scorer.n_outputs), "_parts")
            continue
        n_inputs = count = part.terms.count
        require(is_array(part.terms.levels, "i", count), "_parts")
        require(all(holds(values, count) for values in part.terms[2:]), "_parts")
        if isinstance(part, Kernel):
            require(holds(part.centres, None, count) and part.centres.size, "_parts")
            n_inputs = len(part.centres)
            require(holds(part.mean_factors, len(np.unique(features)), n_inputs), "_parts")
        require(
            holds(part.intercept, None) and len(part.intercept) in (1, scorer.n_outputs), "_parts"
        )
        require(holds(part.coefficients, n_inputs, len(part.intercept)), "_parts")
