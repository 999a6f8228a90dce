"""Boosting for classes: its losses, and scores as probabilities."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from leanforest._base.estimator import check_fitted
from leanforest._base.parameters import Constraints
from leanforest._compat import StrOptions
from leanforest._data.size_limits import MAX_TREES, check_cells
from leanforest._data.tasks import Classification, Target
from leanforest._io.state import is_array, require
from leanforest.boosting._base import STEP_CONSTRAINTS, Booster

_LINKS = {"log_loss": "sigmoid", "exponential": "sigmoid", "multinomial": "softmax"}

CLASSIFIER_CONSTRAINTS: Constraints = STEP_CONSTRAINTS | {
    "loss": [StrOptions({"log_loss", "exponential"})],
    "class_weight": [StrOptions({"balanced"}), dict, None],
}


class BoostingClassifier(ClassifierMixin, Booster):
    _task = Classification
    _links = _LINKS

    classes_: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.loss != "exponential"
        return tags

    def _check_state(self) -> None:
        super()._check_state()
        n_classes = len(self.classes_)
        require(n_classes >= 2, "classes_")
        require((self._fitted_loss == "multinomial") == (n_classes > 2), "_fitted_loss")
        require(is_array(self.offset_, "f", n_classes if n_classes > 2 else 1), "offset_")

    def _loss(self, target: Target, weights: np.ndarray) -> tuple[str, float]:
        totals = np.bincount(target.y, weights)
        if np.count_nonzero(totals) < 2:
            raise ValueError(
                f"{type(self).__name__} needs two or more classes, but the rows of positive "
                "weight hold only one class."
            )
        if (n_classes := len(totals)) == 2:
            return self.loss, n_classes
        if self.loss == "exponential":
            raise ValueError(
                "Only binary classification is supported with loss='exponential', but y has "
                f"{n_classes} classes. Use loss='log_loss'."
            )
        check_cells(len(weights) * n_classes, "A score for each row and class")
        if self.n_estimators * n_classes > MAX_TREES:
            raise ValueError(f"n_estimators times the {n_classes:,} classes exceeds {MAX_TREES:,}.")
        return "multinomial", n_classes

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of the second of two classes, or else a score for each class."""
        return _decisions(self._scores(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, in the order of `classes_`."""
        return _softmax(_by_class(self._scores(X)))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        return log_softmax(_by_class(self._scores(X)), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class."""
        check_fitted(self)
        if len(self.classes_) == 2:
            return self._predictions(self._scores(X))
        return self.classes_[self._argmax(X)]

    def _argmax(self, X: Any) -> np.ndarray:
        """Return the position of each row's first largest score, without holding all scores."""
        raise NotImplementedError

    def _predictions(self, scores: np.ndarray) -> np.ndarray:
        if scores.shape[1] == 1:
            return self.classes_.take(scores[:, 0] > 0)
        return self.classes_[scores.argmax(axis=1)]

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the likeliest class after step 1, 2, and so on."""
        yield from map(self._predictions, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict_proba` after each step."""
        for scores in self._staged_scores(X):
            yield _softmax(_by_class(scores))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `decision_function` after each step."""
        yield from map(_decisions, self._staged_scores(X))


def _decisions(scores: np.ndarray) -> np.ndarray:
    return scores[:, 0] if scores.shape[1] == 1 else scores


def _softmax(scores: np.ndarray) -> np.ndarray:
    """In place, where scipy's would hold four such arrays."""
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


def _by_class(scores: np.ndarray) -> np.ndarray:
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
