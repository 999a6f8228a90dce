"""Ridge regression with an unpenalized intercept, and a penalty chosen by held-out error."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from leanforest.blend._design import ArrayDesign, Design

# As shares of the terms' summed squares. Spectra need the smallest.
_PENALTIES = np.logspace(1.5, -9, 32)
_MOST_COLUMNS = 256
_MOST_ITERATIONS, _TOLERANCE = 100, 3e-3


class Solution(NamedTuple):
    coefficients: np.ndarray
    intercept: np.ndarray
    # Each row's scores from a fit without it, and their mean loss.
    held_out: np.ndarray
    loss: float
    penalty: float


class Spectrum:
    """The principal components of a design, from the smaller of its two Gram matrices.

    Ridge regression shrinks each by itself, so all penalties cost as much as one.
    """

    def __init__(
        self, design: Design, weights: np.ndarray, row_gram: np.ndarray | None = None
    ) -> None:
        """`row_gram` is ZZ', if it is known."""
        self._design, self.weights = design, weights
        self._is_tall = row_gram is None and design.n_rows > design.n_terms
        roots = np.sqrt(weights)[:, None]
        if self._is_tall:
            gram = design.term_gram(weights)
        else:
            gram = design.row_gram() if row_gram is None else row_gram
            # The terms may have been centred on other rows.
            means = gram @ weights / weights.sum()
            gram = (
                roots * (gram - means - means[:, None] + means @ weights / weights.sum()) * roots.T
            )
        squares, vectors = np.linalg.eigh(gram)
        squares[-1] = max(squares[-1], 1e-100)
        kept = squares > 1e-12 * squares[-1]
        # Each component's weighted sum of squares.
        self.squares, self._vectors = squares[kept], vectors[:, kept]
        self._components = None
        if not self._is_tall:
            self._components = self._vectors * np.sqrt(self.squares) / roots
        elif isinstance(design, ArrayDesign):
            self._components = design.times(self._vectors)

    def by_rows[Result](self, function: Callable[[slice, np.ndarray], Result]) -> Iterable[Result]:
        """Call `function` with spans of rows and their components."""
        if self._components is not None:
            return [function(slice(None), self._components)]
        return self._design.by_rows(lambda rows, Z: function(rows, Z @ self._vectors))

    def of_terms(self, solution: Solution) -> Solution:
        """Turn the components' coefficients into those of the terms."""
        if self._is_tall:
            return solution._replace(coefficients=self._vectors @ solution.coefficients)
        duals = self._vectors @ (solution.coefficients / np.sqrt(self.squares)[:, None])
        coefficients = self._design.transposed_times(np.sqrt(self.weights)[:, None] * duals)
        return solution._replace(coefficients=coefficients)


def by_leave_one_out(spectrum: Spectrum, targets: np.ndarray) -> Solution:
    """Solve exactly for the components, at the penalty with the lowest leave-one-out error."""
    weights, squares = spectrum.weights, spectrum.squares[:, None]
    mean = np.average(targets, axis=0, weights=weights)
    centred = targets - mean
    weighted = weights[:, None] * centred
    products = np.sum(list(spectrum.by_rows(lambda rows, A: A.T @ weighted[rows])), axis=0)

    def residuals(rows: slice, A: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """With shape (rows, penalties, outputs)."""
        inverses = 1 / (squares + penalties)
        fits = A @ (inverses[:, :, None] * products[:, None]).reshape(len(squares), -1)
        leverages = weights[rows, None] * (np.square(A) @ inverses + 1 / weights.sum())
        errors = centred[rows, None] - fits.reshape(len(A), len(penalties), -1)
        return errors / np.maximum(1 - leverages, 1e-12)[:, :, None]

    penalties = _PENALTIES * squares.sum()
    step = max(1, _MOST_COLUMNS // targets.shape[1])
    batches = [penalties[at : at + step] for at in range(0, len(penalties), step)]

    def errors(rows: slice, A: np.ndarray) -> np.ndarray:
        squared = (np.square(residuals(rows, A, batch)).sum(axis=2) for batch in batches)
        return np.concatenate([weights[rows] @ each for each in squared])

    losses = np.sum(list(spectrum.by_rows(errors)), axis=0) / weights.sum()
    best = penalties[[losses.argmin()]]
    left = np.vstack(list(spectrum.by_rows(lambda rows, A: residuals(rows, A, best)[:, 0])))
    return Solution(products / (squares + best), mean, targets - left, losses.min(), best[0])


def by_conjugate_gradients(
    design: Design,
    targets: np.ndarray,
    weights: np.ndarray,
    folds: list[np.ndarray],
    penalty: float,
    gram: np.ndarray | None,
) -> Solution:
    """Solve the dual problem for all rows and without each fold, all in the same passes over Z.

    `gram` is ZZ', if it fits in memory. Rows that no fold holds out get their fitted scores.
    """

    def gram_times(values: np.ndarray) -> np.ndarray:
        return design.row_gram_times(values) if gram is None else gram @ values

    n_outputs = targets.shape[1]
    # A column for each fit and output.
    fits = np.column_stack([weights, *(weights * ~fold for fold in folds)]).repeat(
        n_outputs, axis=1
    )
    roots, y = np.sqrt(fits), np.tile(targets, len(folds) + 1)

    def centred(values: np.ndarray) -> np.ndarray:
        return values - (fits * values).sum(axis=0) / fits.sum(axis=0)

    solution, residual = np.zeros_like(y), roots * centred(y)
    direction, size = residual.copy(), np.square(residual).sum(axis=0)
    enough = _TOLERANCE**2 * size
    for _ in range(_MOST_ITERATIONS):
        if not (is_open := size > enough).any():
            break
        image = roots * centred(gram_times(roots * direction)) + penalty * direction
        step = is_open * size / np.maximum((direction * image).sum(axis=0), 1e-300)
        solution += step * direction
        residual -= step * image
        size, earlier = np.square(residual).sum(axis=0), size
        direction = residual + size / np.maximum(earlier, 1e-300) * direction

    duals = roots * solution
    fitted = gram_times(duals)
    scores = np.hsplit(y - centred(y - fitted), len(folds) + 1)
    intercept = np.average(targets - fitted[:, :n_outputs], axis=0, weights=weights)
    held_out = np.select([fold[:, None] for fold in folds], scores[1:], scores[0])
    loss = np.average(np.square(held_out - targets).sum(axis=1), weights=weights)
    return Solution(
        design.transposed_times(duals[:, :n_outputs]), intercept, held_out, loss, penalty
    )
