"""What plain and regularized forests have for classes."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin

from leanforest._base.parameters import Constraints
from leanforest._compat import StrOptions
from leanforest._io.state import require
from leanforest.forest._base import FOREST_CONSTRAINTS, Forest

CLASSIFIER_CONSTRAINTS: Constraints = FOREST_CONSTRAINTS | {
    "criterion": [StrOptions({"gini", "entropy", "log_loss"})],
    "class_weight": [StrOptions({"balanced", "balanced_subsample"}), dict, list, None],
}


class ForestClassifier(ClassifierMixin, Forest):
    classes_: np.ndarray
    n_classes_: int
    _parameter_constraints: ClassVar[Constraints] = CLASSIFIER_CONSTRAINTS

    def _check_state(self) -> None:
        super()._check_state()
        require(self.n_outputs_ == 1, "n_outputs_")
        require(len(self.classes_) == self.n_classes_ == self._ensemble.n_outputs, "classes_")

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the mean over trees of the leaves' class shares, in the order of `classes_`."""
        return self._scores(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        shares = self._scores(X)
        with np.errstate(divide="ignore"):
            return np.log(shares, out=shares)

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class."""
        likeliest = self._argmax(X)
        return self.classes_[likeliest]
