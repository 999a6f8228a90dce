"""Unordered classes as the target."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.class_weight import compute_class_weight

from leanforest import _core
from leanforest._data.size_limits import MAX_CLASSES
from leanforest._data.tasks.base import Metric, Target, Task, target_array
from leanforest._data.weights import or_ones, usable_weights

# Past this many classes, a target in which few rows share a value is a measurement or an id.
_MANY_CLASSES = 200


class Classification(Task):
    """Encoded y holds each row's position in the sorted `classes`."""

    name = "classification"
    estimator_type = "classifier"
    criterion = "gini"
    node_size = None
    scoring = "accuracy"
    reported_error = Metric("Error rate", "accuracy", is_percentage=True)
    oob_error_name = "misclassification rate"
    output_name = "probability"
    baseline_name = "commonest class"

    classes: np.ndarray

    def __init__(self, classes: np.ndarray) -> None:
        self.classes = classes

    @classmethod
    def read(cls, y: Any, n_rows: int, owner: str) -> Target:
        y = target_array(y, n_rows, owner)
        if y.ndim == 2:
            raise ValueError(
                f"{owner} does not support multi-output classification, and y has shape {y.shape}. "
                "Wrap it in sklearn.multioutput.MultiOutputClassifier."
            )
        try:
            classes, numbers = np.unique(y, return_inverse=True)
        except TypeError:
            raise ValueError("Unknown label type: y mixes labels of different types.") from None
        if classes.dtype == object and not isinstance(classes[0], str):
            # Numbers held as objects come back as numbers, which scikit-learn's metrics need.
            classes = np.array(classes.tolist())
        if classes.dtype.kind in "fc":
            if not np.isfinite(classes).all():
                raise ValueError("Input y contains infinity.")
            if (fractional := classes[classes != classes.real.round()]).size:
                raise ValueError(
                    f"Unknown label type: continuous. y holds {fractional[0]}, and {owner} needs "
                    "classes. Use a regressor."
                )
        count = len(classes)
        if count > MAX_CLASSES or (count > _MANY_CLASSES and 2 * count > n_rows):
            raise ValueError(
                f"y has {count:,} distinct values in {n_rows:,} rows, which looks continuous. "
                f"Use a regressor. {owner} takes up to {MAX_CLASSES:,} classes, and more than "
                f"{_MANY_CLASSES} only with two rows for each on average."
            )
        return Target(cls(classes), numbers.astype(np.uint32))

    @classmethod
    def of_model(cls, model: BaseEstimator) -> Self | None:
        classes = getattr(model, "classes_", None)
        return cls(classes) if isinstance(classes, np.ndarray) else None

    def attributes(self) -> dict[str, Any]:
        return {"classes_": self.classes}

    def forest_attributes(self) -> dict[str, Any]:
        return self.attributes() | {"n_classes_": len(self.classes)}

    def matches(self, other: Task) -> bool:
        return isinstance(other, Classification) and np.array_equal(self.classes, other.classes)

    def decode(self, y: np.ndarray) -> np.ndarray:
        return self.classes[y]

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y

    def weights(self, y: np.ndarray, sample_weight: Any, class_weight: Any) -> np.ndarray:
        weights = super().weights(y, sample_weight, None)
        if class_weight is None:
            return weights
        weights = or_ones(weights, len(y))
        return usable_weights(weights * self._class_weights(class_weight, y, weights)[y])

    def _class_weights(self, class_weight: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if isinstance(class_weight, str):
            totals = np.bincount(y, weights)
            share = totals.sum() / np.count_nonzero(totals)
            return np.divide(share, totals, out=np.zeros(len(totals)), where=totals > 0)
        if isinstance(class_weight, list):
            if len(class_weight) != 1:
                raise ValueError("class_weight must be one dict, since y has one output.")
            (class_weight,) = class_weight
        found = compute_class_weight(class_weight, classes=self.classes, y=self.decode(y))
        if not (np.isfinite(found) & (found >= 0)).all():
            raise ValueError(f"class_weight must be finite and not negative; got {class_weight}.")
        return found

    def to_core(self, y: np.ndarray, criterion: str) -> _core.Target:
        return _core.Target.classes(y, len(self.classes), criterion)

    def ideal_outputs(self, y: np.ndarray) -> np.ndarray:
        return y[:, None] == np.arange(len(self.classes))

    def mean_outputs(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(y, weights, len(self.classes)) / weights.sum()

    def output_labels(self, n_outputs: int) -> np.ndarray:
        """A single output for two classes is that of the second."""
        return self.classes[-n_outputs:]

    def n_free_outputs(self, n_outputs: int) -> int:
        return 1 if n_outputs == 2 else n_outputs

    def default_candidates(self, n_features: int) -> int:
        return math.isqrt(n_features)

    @staticmethod
    def predict(outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1)

    def prediction_columns(self, model: BaseEstimator, X: Any) -> dict[str, np.ndarray]:
        shares, names = model.predict_proba(X), (f"probability_{each}" for each in self.classes)
        likeliest = self.decode(self.predict(shares))
        return {"prediction": likeliest} | dict(zip(names, shares.T, strict=True))

    def oob_attributes(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        return {"oob_decision_function_": outputs}

    def score(self, y: Any, predicted: np.ndarray, sample_weight: Any = None) -> float:
        from sklearn.metrics import accuracy_score

        return accuracy_score(y, predicted, sample_weight=sample_weight)

    @staticmethod
    def baseline() -> BaseEstimator:
        from sklearn.dummy import DummyClassifier

        return DummyClassifier()
