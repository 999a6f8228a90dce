"""The fitted pieces whose scores a blend adds up, with their explanations.

Each gives `scores` with shape (rows, outputs), `shap` with shape (rows, features, outputs), and
`curves` with shape (rows, outputs, *grid).
"""

from typing import NamedTuple

import numpy as np

from leanforest import _core
from leanforest._base.runner import Runner
from leanforest._data.matrix import Matrix, matrix_columns
from leanforest.blend._design import Design, design_of
from leanforest.blend._terms import TILE_CELLS, Terms
from leanforest.inspection._explainers import Axis


class Shap(NamedTuple):
    features: np.ndarray
    values: np.ndarray
    base: np.ndarray


def _on_grid(terms: Terms, axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    """Return the terms of the axis's feature, and their values at each of its points."""
    own = np.flatnonzero(terms.features == axis.feature)
    points = np.array(axis.points, np.float64)[:, None]
    return own, terms.take(own).standardize(points.repeat(len(own), axis=1))


def _along(values: np.ndarray, place: int, n_axes: int) -> np.ndarray:
    """Turn (points, columns) into (columns, *grid), varying along one axis of the grid."""
    return np.expand_dims(values.T, [1 + other for other in range(n_axes) if other != place])


class Linear(NamedTuple):
    terms: Terms
    coefficients: np.ndarray
    intercept: np.ndarray

    def unbounded(self) -> Linear:
        far = np.full(self.terms.count, np.inf)
        return self._replace(terms=self.terms._replace(lows=-far, highs=far))

    def scores(self, matrix: Matrix, runner: Runner) -> np.ndarray:
        return design_of(matrix, self.terms, runner).times(self.coefficients) + self.intercept

    def shap(self, matrix: Matrix, runner: Runner) -> Shap:
        starts = self.terms.feature_starts()
        effects = self.terms.read(matrix, runner)[:, :, None] * self.coefficients
        values = np.add.reduceat(effects, starts, axis=1) if len(starts) else effects
        return Shap(self.terms.features[starts], values, self.intercept)

    def curves(self, matrix: Matrix, axes: list[Axis], runner: Runner) -> np.ndarray:
        others = ~np.isin(self.terms.features, [axis.feature for axis in axes])
        rest = Linear(self.terms.take(others), self.coefficients[others], self.intercept)
        curves = np.expand_dims(rest.scores(matrix, runner), list(range(-len(axes), 0)))
        for place, axis in enumerate(axes):
            own, values = _on_grid(self.terms, axis)
            curves = curves + _along(values @ self.coefficients[own], place, len(axes))
        return curves


def gaussians(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return exp(-|value - centre|²), with shape (rows, centres)."""
    exponents = values @ (2 * centres.T)
    exponents -= np.square(values).sum(axis=1)[:, None]
    exponents -= np.square(centres).sum(axis=1)
    return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)


class Kernel(NamedTuple):
    """A sum of Gaussian bumps, in the space of the terms as they are scaled here.

    A bump is a product with a factor for each feature, which makes its Shapley values exact.
    """

    terms: Terms
    centres: np.ndarray
    coefficients: np.ndarray
    intercept: np.ndarray
    # The mean of each centre's factor for each feature, over the training rows.
    mean_factors: np.ndarray

    def scores(self, matrix: Matrix, runner: Runner) -> np.ndarray:
        tiles = Design(matrix, self.terms, runner).by_rows(
            lambda _, Z: gaussians(Z, self.centres) @ self.coefficients,
            TILE_CELLS * self.terms.count // len(self.centres),
        )
        return np.vstack(list(tiles)) + self.intercept

    def factors(self, Z: np.ndarray) -> np.ndarray:
        """With shape (features, rows, centres)."""
        groups = np.split(np.arange(self.terms.count), self.terms.feature_starts()[1:])
        return np.array([gaussians(Z[:, own], self.centres[:, own]) for own in groups])

    def shap(self, matrix: Matrix, runner: Runner) -> Shap:
        """A feature that is left out takes its training values, independently of the others.

        Its value is then the integral of a polynomial along the line from the mean factors to the
        row's own, which Gauss-Legendre quadrature gives exactly.
        """
        factors, means = self.factors(self.terms.read(matrix, runner)), self.mean_factors[:, None]
        points, weights = np.polynomial.legendre.leggauss(len(means) // 2 + 1)
        rises, slopes = factors - means, np.zeros_like(factors)
        for point, weight in zip((points + 1) / 2, weights / 2, strict=True):
            between = np.maximum(means + point * rises, 1e-300)
            slopes += weight * between.prod(axis=0) / between
        values = ((slopes * rises) @ self.coefficients).swapaxes(0, 1)
        base = self.mean_factors.prod(axis=0) @ self.coefficients + self.intercept
        return Shap(np.unique(self.terms.features), values, base)

    def curves(self, matrix: Matrix, axes: list[Axis], runner: Runner) -> np.ndarray:
        others = ~np.isin(self.terms.features, [axis.feature for axis in axes])
        rest = gaussians(self.terms.take(others).read(matrix, runner), self.centres[:, others])
        on_grid = np.ones(1)
        for place, axis in enumerate(axes):
            own, values = _on_grid(self.terms, axis)
            on_grid = on_grid * _along(gaussians(values, self.centres[:, own]), place, len(axes))
        by_output = zip(self.coefficients.T, self.intercept, strict=True)
        curves = [np.tensordot(rest * each, on_grid, 1) + offset for each, offset in by_output]
        return np.stack(curves, axis=1)


class Trees(NamedTuple):
    """An ensemble that was grown on `features` alone, which are sorted."""

    ensemble: _core.Ensemble
    features: np.ndarray

    def _own(self, matrix: Matrix) -> Matrix:
        is_whole = len(self.features) == matrix.n_columns
        return matrix if is_whole else matrix_columns(matrix, self.features)

    def scores(self, matrix: Matrix, runner: Runner) -> np.ndarray:
        return self.ensemble.predict(self._own(matrix), runner.on_columns(self.features))

    def shap(self, matrix: Matrix, runner: Runner) -> Shap:
        values = np.zeros((matrix.n_rows, len(self.features), self.ensemble.n_outputs))
        runner = runner.on_columns(self.features)
        base = _core.shap_values(self.ensemble, self._own(matrix), values, runner)
        return Shap(self.features, values, base)

    def curves(self, matrix: Matrix, axes: list[Axis], runner: Runner) -> np.ndarray:
        """An axis whose feature the trees do not have keeps the length 1."""
        is_own = [axis.feature in self.features for axis in axes]
        sizes = [len(axis.points) if own else 1 for axis, own in zip(axes, is_own, strict=True)]
        own_axes = [
            axis._replace(feature=int(np.searchsorted(self.features, axis.feature)))
            for axis, own in zip(axes, is_own, strict=True)
            if own
        ]
        if not own_axes:
            return self.scores(matrix, runner).reshape(matrix.n_rows, -1, *sizes)
        shape = matrix.n_rows, self.ensemble.n_outputs, *(len(axis.points) for axis in own_axes)
        curves, runner = np.zeros(shape), runner.on_columns(self.features)
        _core.partial_dependence(self.ensemble, self._own(matrix), own_axes, 0, curves, runner)
        return curves.reshape(*shape[:2], *sizes)


Part = Linear | Kernel | Trees


class Member(NamedTuple):
    """What fitting one member gives."""

    # Each part with its factor for each output.
    parts: list[tuple[Part, np.ndarray]]
    # Scores for the rows of `BlendData.held_out`, from fits without them.
    held_out: np.ndarray
    # Whether it is a complete model by itself, whose scores need no calibration.
    is_linked: bool = False
