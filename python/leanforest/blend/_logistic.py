"""Ridge-penalized logistic regression, for two classes or more."""

from itertools import combinations_with_replacement

import numpy as np
from scipy.optimize import minimize

from leanforest.blend._least_squares import Solution, Spectrum
from leanforest.blend._links import Softmax

# As shares of the terms' summed squares, from the strongest down.
_PENALTIES = 5.0 ** -np.arange(-1, 12)
# The path ends where the held-out loss is this much above its lowest.
_CLEARLY_WORSE = 1.03
# The intercepts of many classes can all shift together, and that of an absent class is infinite.
_INTERCEPT_PENALTY = 1e-6
# Convergence is quadratic, so a step that gains this little log-likelihood is the last.
_LAST_DECREMENT = 1e-2
# Of one row's loss in one class's score, once most rows are fitted well.
_USUAL_CURVATURE = 0.003
_MOST_STEPS, _MOST_HALVINGS = 50, 30


class _Logistic:
    def __init__(self, spectrum: Spectrum, targets: np.ndarray, link: Softmax) -> None:
        components = np.vstack(list(spectrum.by_rows(lambda _, A: A)))
        self.X = np.asfortranarray(np.column_stack([np.ones(len(targets)), components]))
        self.targets, self.weights, self.link = targets, spectrum.weights, link

    def loss(self, scores: np.ndarray) -> float:
        return self.weights @ self.link.losses(scores, self.targets)

    def _derivatives(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the first and second derivatives of each row's loss by its scores."""
        means = self.link.means(self.X @ coefficients)
        weighted = self.weights[:, None] * means
        second = weighted[:, :, None] * (np.eye(means.shape[1]) - means[:, None])
        return weighted - self.weights[:, None] * self.targets, second

    def _hessian(self, second: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """With the coefficients ordered by output, and then by column."""
        width, n_outputs = self.X.shape[1], second.shape[1]
        blocks = np.empty((n_outputs, width, n_outputs, width))
        for a, b in combinations_with_replacement(range(n_outputs), 2):
            blocks[a, :, b] = blocks[b, :, a] = (self.X.T * second[:, a, b]) @ self.X
        return blocks.reshape(n_outputs * width, -1) + np.diag(np.tile(penalties, n_outputs))

    def solve(self, penalty: float, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From a start, return the best coefficients and each row's leave-one-out scores."""
        penalties = np.r_[_INTERCEPT_PENALTY, np.full(self.X.shape[1] - 1, penalty)]

        def objective(tried: np.ndarray) -> float:
            return self.loss(self.X @ tried) + (penalties @ tried**2).sum() / 2

        value = objective(coefficients)
        for _ in range(_MOST_STEPS):
            first, second = self._derivatives(coefficients)
            hessian = self._hessian(second, penalties)
            gradient = (self.X.T @ first + penalties[:, None] * coefficients).T
            step = np.linalg.solve(hessian, gradient.ravel()).reshape(gradient.shape)
            if (step * gradient).sum() < _LAST_DECREMENT:
                coefficients = coefficients - step.T
                break
            for _ in range(_MOST_HALVINGS):
                if (lower := objective(coefficients - step.T)) < value:
                    break
                step /= 2
            coefficients, value = coefficients - step.T, lower
        return coefficients, self._left_out(coefficients, second, hessian)

    def _left_out(
        self, coefficients: np.ndarray, second: np.ndarray, hessian: np.ndarray
    ) -> np.ndarray:
        """Approximate each fit without a row by one Newton step from the fit with it."""
        width, n_outputs = coefficients.shape
        inverse = np.linalg.inv(hessian).reshape(n_outputs, width, n_outputs, width)
        spread = np.empty_like(second)
        for a, b in combinations_with_replacement(range(n_outputs), 2):
            spread[:, a, b] = spread[:, b, a] = (self.X @ inverse[a, :, b] * self.X).sum(axis=1)
        scores, first = self.X @ coefficients, self._derivatives(coefficients)[0]
        if n_outputs == 1:
            return scores + spread[:, 0] * first / np.maximum(1 - (second * spread)[:, 0], 1e-12)
        shifts = np.linalg.solve(np.eye(n_outputs) - second @ spread, first[:, :, None])
        return scores + (spread @ shifts)[:, :, 0]


def logistic_regression(spectrum: Spectrum, targets: np.ndarray, link: Softmax) -> Solution:
    """Fit the components by Newton's method, at the penalty with the lowest leave-one-out loss."""
    model, best = _Logistic(spectrum, targets, link), None
    coefficients = np.zeros((model.X.shape[1], targets.shape[1]))
    shares = np.average(targets, axis=0, weights=model.weights)
    coefficients[0] = link.scores(shares)
    for penalty in _PENALTIES * spectrum.squares.sum():
        coefficients, held_out = model.solve(penalty, coefficients)
        loss = model.loss(held_out) / model.weights.sum()
        if best is None or loss < best.loss:
            best = Solution(coefficients[1:], coefficients[0], held_out, loss, penalty)
        elif not loss < _CLEARLY_WORSE * best.loss:
            break
    assert best is not None
    return best


def logistic_in_folds(
    spectrum: Spectrum, targets: np.ndarray, link: Softmax, folds: list[np.ndarray]
) -> Solution:
    """The same by L-BFGS, for too many coefficients. The first fold chooses the penalty."""
    model = _Logistic(spectrum, targets, link)
    X, squares = model.X, np.r_[model.weights.sum(), spectrum.squares]

    def solve(penalty: float, weights: np.ndarray, start: np.ndarray) -> np.ndarray:
        penalties = np.r_[_INTERCEPT_PENALTY, np.full(len(spectrum.squares), penalty)][:, None]
        # In these units the loss curves about equally in all directions.
        units = 1 / np.sqrt(squares[:, None] * _USUAL_CURVATURE + penalties)

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            tried = scaled.reshape(start.shape) * units
            scores = X @ tried
            value = weights @ link.losses(scores, targets) + (penalties * tried**2).sum() / 2
            gradient = X.T @ (weights[:, None] * (link.means(scores) - targets)) + penalties * tried
            return value, (gradient * units).ravel()

        options = {"ftol": 1e-4, "maxiter": 100}
        found = minimize(
            objective, (start / units).ravel(), jac=True, method="L-BFGS-B", options=options
        )
        return found.x.reshape(start.shape) * units

    tried = np.zeros((X.shape[1], targets.shape[1]))
    lowest, best, start = np.inf, 0.0, tried
    for penalty in _PENALTIES[2:] * spectrum.squares.sum():
        tried = solve(penalty, model.weights * ~folds[0], tried)
        loss = (model.weights * folds[0]) @ link.losses(X @ tried, targets)
        if loss < lowest:
            lowest, best, start = loss, penalty, tried
        elif not loss < _CLEARLY_WORSE * lowest:
            break
    coefficients = solve(best, model.weights, start)
    held_out = X @ coefficients
    for fold in folds:
        # From zero, since any other start has seen these rows.
        held_out[fold] = X[fold] @ solve(best, model.weights * ~fold, 0 * start)
    loss = model.loss(held_out) / model.weights.sum()
    return Solution(coefficients[1:], coefficients[0], held_out, loss, best)
