"""Kernel ridge regression on a few features, which learns how far each one matters."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from leanforest.blend._data import BlendData
from leanforest.blend._design import ArrayDesign
from leanforest.blend._least_squares import Solution, Spectrum, by_leave_one_out
from leanforest.blend._parts import Kernel, gaussians
from leanforest.blend._terms import learn_terms

_MOST_LEVELS = 12
_FEWEST_CENTRES, _MOST_CENTRES, _TARGETS_PER_CENTRE = 64, 256, 8
# The summed variance of the scaled terms: of the first fit, and of those that compete with it.
_FIRST_SPREAD, _SPREADS = 0.5, (0.1, 0.5, 2.0)
# What the scales are chosen on, and the rows that SHAP averages over.
_TUNING_ROWS, _TUNING_CENTRES, _MOST_AVERAGED = 1500, 128, 128


class _Fit(NamedTuple):
    stretch: np.ndarray
    solution: Solution


def fit_kernel(data: BlendData) -> tuple[Kernel, np.ndarray] | None:
    """Return the model and each row's leave-one-out scores, or None if no column varies.

    The centres are drawn from a normal distribution like the rows', so the model holds no row.
    """
    terms, rng = learn_terms(data, _MOST_LEVELS), np.random.default_rng(data.seed)
    if not terms.count:
        return None
    Z = terms.read(data.matrix, data.runner)
    variances = data.weights @ np.square(Z) / data.n_rows
    n_centres = np.clip(data.targets.size // _TARGETS_PER_CENTRE, _FEWEST_CENTRES, _MOST_CENTRES)
    mixed = Z[rng.permutation(len(Z))[: 4 * _MOST_CENTRES]]
    centres = rng.normal(size=(n_centres, len(mixed))) @ mixed / np.sqrt(len(mixed))

    tuned = np.sort(rng.permutation(len(Z))[:_TUNING_ROWS])
    few, Z_few, some = data.rows(tuned), Z[tuned], centres[:_TUNING_CENTRES]

    def fit(relevance: np.ndarray, spread: float) -> _Fit:
        stretch = np.sqrt(spread * relevance / (relevance @ variances))
        return _Fit(stretch, _solve(few, Z_few * stretch, some * stretch))

    first = fit(np.ones(terms.count), _FIRST_SPREAD)
    slopes = _slopes(Z_few * first.stretch, some * first.stretch, first.solution.coefficients)
    relevance = (slopes / (slopes.max() or 1)) + 1e-6
    fits = [first, *(fit(relevance, spread) for spread in _SPREADS)]
    stretch, solution = min(fits, key=lambda each: each.solution.loss)
    if few is not data or len(some) < len(centres):
        solution = _solve(data, Z * stretch, centres * stretch)
    terms = terms._replace(scales=terms.scales / stretch)
    kernel = Kernel(terms, centres * stretch, solution.coefficients, solution.intercept, centres)
    mean_factors = kernel.factors(mixed[:_MOST_AVERAGED] * stretch).mean(axis=1)
    return kernel._replace(mean_factors=mean_factors), solution.held_out


def _solve(data: BlendData, Z: np.ndarray, centres: np.ndarray) -> Solution:
    """Nyström's method: ridge regression on the bumps, whitened so that it penalizes roughness."""
    identity = np.eye(len(centres))
    root = np.linalg.cholesky(gaussians(centres, centres) + 1e-8 * identity)
    whitening = solve_triangular(root, identity, lower=True, check_finite=False).T
    bumps = gaussians(Z, centres)
    means = data.weights @ bumps / data.weights.sum()
    bumps -= means
    spectrum = Spectrum(ArrayDesign(bumps @ whitening), data.weights)
    found = spectrum.of_terms(by_leave_one_out(spectrum, data.targets))
    coefficients = whitening @ found.coefficients
    return found._replace(
        coefficients=coefficients, intercept=found.intercept - means @ coefficients
    )


def _slopes(Z: np.ndarray, centres: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return the root mean square of the model's derivative by each term."""
    bumps = gaussians(Z, centres)
    derivatives = (
        bumps @ (each[:, None] * centres) - (bumps @ each)[:, None] * Z for each in coefficients.T
    )
    return np.sqrt(np.sum([np.square(each).mean(axis=0) for each in derivatives], axis=0))
