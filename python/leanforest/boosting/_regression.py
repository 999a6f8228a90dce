"""Boosting for regression: its losses, and scores as predictions."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import Tags

from leanforest._base.estimator import Regressor
from leanforest._base.parameters import POSITIVE, Constraints
from leanforest._compat import Interval, StrOptions
from leanforest._data.tasks import Regression, Target
from leanforest._io.state import is_array, require
from leanforest.boosting._base import STEP_CONSTRAINTS, Booster

_LINKS = dict.fromkeys(("squared_error", "absolute_error", "huber", "quantile"), "identity") | {
    "poisson": "exponential"
}

REGRESSOR_CONSTRAINTS: Constraints = STEP_CONSTRAINTS | {
    "loss": [StrOptions(set(_LINKS))],
    "quantile": [Interval(Real, 0, 1, closed="neither"), None],
    "huber_delta": [POSITIVE, None],
}

# The threshold that keeps 95% of the mean's efficiency under normal errors, in their median
# absolute deviations.
_HUBER_DEVIATIONS = 1.345 / 0.6745


class BoostingRegressor(Regressor, Booster):
    _task = Regression
    _links = _LINKS

    quantile: float | None
    huber_delta: float | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    def _check_state(self) -> None:
        super()._check_state()
        require("classes_" not in vars(self), "classes_")
        require(is_array(self.offset_, "f", 1), "offset_")

    def _loss(self, target: Target, weights: np.ndarray) -> tuple[str, float]:
        if target.n_outputs > 1:
            raise ValueError(
                f"{type(self).__name__} takes one output, but y has shape {target.y.shape}. "
                "Wrap it in sklearn.multioutput.MultiOutputRegressor."
            )
        for name, owner in (("quantile", "quantile"), ("huber_delta", "huber")):
            if getattr(self, name) is not None and self.loss != owner:
                raise ValueError(f"{name} needs loss={owner!r}, but loss is {self.loss!r}.")
        if self.loss == "huber":
            return self.loss, float(self.huber_delta or _huber_delta(target.y, weights))
        return self.loss, float(self.quantile or 0.5)

    def _predictions(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(scores[:, 0]) if self._fitted_loss == "poisson" else scores[:, 0]

    def predict(self, X: Any) -> np.ndarray:
        """Return the score, or its exponential under Poisson loss."""
        return self._predictions(self._scores(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the predictions after step 1, 2, and so on."""
        yield from map(self._predictions, self._staged_scores(X))


def _huber_delta(y: np.ndarray, weights: np.ndarray) -> float:
    def median(values: np.ndarray) -> float:
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

    deviations = np.abs(y - median(y))
    spread = median(deviations) or float(np.average(deviations, weights=weights)) or 1.0
    return _HUBER_DEVIATIONS * spread
