"""What all boosters share: the problem that the core's driver solves, and scores as predictions."""

import warnings
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions

from leanforest._growth import count_from, draw_seed
from leanforest._learning import learn
from leanforest._limits import MAX_TREES, check_cells
from leanforest._matrix import Matrix
from leanforest._model import Model, is_array, require
from leanforest._runner import Runner, thread_count
from leanforest._schema import Schema
from leanforest._targets import (
    NO_WEIGHTS,
    Targets,
    class_targets,
    regression_targets,
    row_weights,
)

POSITIVE = Interval(Real, 0, None, closed="neither")

STEP_CONSTRAINTS: dict[str, list[Any]] = {
    "n_estimators": [count_from(1, MAX_TREES)],
    "learning_rate": [POSITIVE],
    "n_jobs": [Integral, None],
}

# Each of the core's losses, with Treelite's name for the function from a score to a prediction.
_REGRESSION_LINKS = dict.fromkeys(
    ("squared_error", "absolute_error", "huber", "quantile"), "identity"
) | {"poisson": "exponential"}
_CLASS_LINKS = {"log_loss": "sigmoid", "exponential": "sigmoid", "multinomial": "softmax"}
LINKS = _REGRESSION_LINKS | _CLASS_LINKS

# The threshold that keeps 95% of the mean's efficiency under normal errors, in their median
# absolute deviations.
_HUBER_DEVIATIONS = 1.345 / 0.6745

# A fit is reported if its training risk ends above its lowest by this share of the constant's risk.
# Subsamples and the kinks of a loss make it waver by less.
_REPORTED_RISE = 0.02

# The offset, the training and the held-out risks from step 0, and the number of steps kept.
Course: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray, int]


class Problem(NamedTuple):
    """`loss_parameter` is Huber's threshold, the quantile or the number of classes."""

    y: np.ndarray
    loss: str
    loss_parameter: float
    n_steps: int
    learning_rate: float
    # The patience and the tolerance of early stopping.
    stopping: tuple[int, float] | None = None


class Fold(NamedTuple):
    """Each row's weight in the fit, and in the held-out risk."""

    weights: np.ndarray
    held_out: np.ndarray = NO_WEIGHTS


class Training(NamedTuple):
    """Validated training data. `weights` has a value for every row."""

    X: Any
    schema: Schema
    matrix: Matrix
    targets: Targets
    weights: np.ndarray
    problem: Problem

    def strata(self) -> list[np.ndarray]:
        """Return the rows of positive weight, class by class if there are classes."""
        rows = np.flatnonzero(self.weights)
        if self.targets.classes is None:
            return [rows]
        labels = self.targets.y[rows]
        return [rows[labels == label] for label in np.unique(labels)]


class Booster(Model):
    # Whether a fit draws also when `random_state` is None.
    _always_draws: ClassVar[bool] = False

    n_estimators: int
    learning_rate: float
    loss: str
    n_estimators_: int
    offset_: np.ndarray
    train_risk_: np.ndarray
    # Unlike `loss`, it cannot change after the fit.
    _fitted_loss: str

    def _check_state(self) -> None:
        super()._check_state()
        n_classes, loss = len(vars(self).get("classes_", ())), self._fitted_loss
        require(n_classes >= 2 if is_classifier(self) else not n_classes, "classes_")
        require(loss in (_CLASS_LINKS if n_classes else _REGRESSION_LINKS), "_fitted_loss")
        require((loss == "multinomial") == (n_classes > 2), "_fitted_loss")
        require(is_array(self.offset_, "f", n_classes if n_classes > 2 else 1), "offset_")
        require(is_array(self.train_risk_, "f", None), "train_risk_")
        require(isinstance(self.n_estimators_, int), "n_estimators_")
        require(0 < self.n_estimators_ < len(self.train_risk_), "n_estimators_")

    def _set_parameters(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _targets(self, y: Any, n_rows: int) -> Targets:
        raise NotImplementedError

    def _loss(self, targets: Targets, weights: np.ndarray) -> tuple[str, float]:
        """Return the core's name for the loss, and its parameter."""
        raise NotImplementedError

    def _booster(self, data: Training) -> Any:
        """Return the encoded data with the learner's settings; it has `held_out_risks`."""
        raise NotImplementedError

    def _boost(self, data: Training, runner: Runner) -> tuple[Course, dict[str, Any]]:
        """Return the course of a fit, and the learner's own fitted attributes."""
        raise NotImplementedError

    def _scores(self, X: Any) -> np.ndarray:
        """Return the offset plus all steps, with a column for each output."""
        raise NotImplementedError

    def _steps(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what each step adds to the scores."""
        raise NotImplementedError

    def _staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        total: Any = 0.0
        for step in self._steps(X):
            total = total + step
            yield self.offset_ + total

    def _seeded(self) -> Self:
        """Return an unfitted copy whose fits draw the same, in whatever process they run."""
        copy, state = clone(self), getattr(self, "random_state", None)
        if isinstance(state, np.random.RandomState) or (state is None and self._always_draws):
            copy.set_params(random_state=draw_seed(state) % 2**32)
        return copy

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        self._validate_params()
        thread_count(self.n_jobs)
        schema, matrix = learn(X, getattr(self, "categorical_features", "from_dtype"))
        targets = self._targets(y, matrix.n_rows)
        weights = row_weights(sample_weight, targets, getattr(self, "class_weight", None))
        weights = weights if weights.size else np.ones(matrix.n_rows)
        problem = Problem(
            np.ascontiguousarray(targets.y, np.float64),
            *self._loss(targets, weights),
            self.n_estimators,
            self.learning_rate,
        )
        if problem.loss == "multinomial":
            n_classes = int(problem.loss_parameter)
            check_cells(matrix.n_rows * n_classes, "A score for each row and class")
            if self.n_estimators * n_classes > MAX_TREES:
                raise ValueError(
                    f"n_estimators times the {n_classes:,} classes exceeds {MAX_TREES:,}."
                )
        return Training(X, schema, matrix, targets, weights, problem)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take the steps. If this fails or is interrupted, the earlier fit stays as it was."""
        data = self._read(X, y, sample_weight)
        runner = Runner(self.n_jobs, data.schema, self.n_estimators, "steps")
        (offset, train_risk, held_out_risk, n_steps), fitted = self._boost(data, runner)
        _warn_if_risk_rose(train_risk[: n_steps + 1], data.problem)
        fitted |= {"_schema": data.schema, "_fitted_loss": data.problem.loss}
        fitted |= {"offset_": offset, "train_risk_": train_risk, "n_estimators_": n_steps}
        if held_out_risk.size:
            fitted["validation_risk_"] = held_out_risk
        if data.targets.classes is not None:
            fitted["classes_"] = data.targets.classes
        if data.problem.loss == "huber":
            fitted["huber_delta_"] = data.problem.loss_parameter
        return self._commit(fitted)


def _warn_if_risk_rose(risks: np.ndarray, problem: Problem) -> None:
    # The deviance is a difference of terms as large as y, and so is never exactly zero.
    rounding = 1e-12 * problem.y.mean() if problem.loss == "poisson" else 0.0
    if risks[-1] - risks.min() > _REPORTED_RISE * risks[0] + rounding:
        warnings.warn(
            f"The training risk rose from {risks.min():.4g} at step {risks.argmin()} to "
            f"{risks[-1]:.4g} at step {len(risks) - 1}. Lower learning_rate.",
            ConvergenceWarning,
            stacklevel=3,
        )


class BoostingRegressor(RegressorMixin, Booster):
    quantile: float | None
    huber_delta: float | None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = STEP_CONSTRAINTS | {
        "loss": [StrOptions(set(_REGRESSION_LINKS))],
        "quantile": [Interval(Real, 0, 1, closed="neither"), None],
        "huber_delta": [POSITIVE, None],
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    def _targets(self, y: Any, n_rows: int) -> Targets:
        targets = regression_targets(y, n_rows, type(self).__name__)
        if targets.n_outputs > 1:
            raise ValueError(
                f"{type(self).__name__} takes one output, but y has shape {targets.y.shape}. "
                "Wrap it in sklearn.multioutput.MultiOutputRegressor."
            )
        return targets

    def _loss(self, targets: Targets, weights: np.ndarray) -> tuple[str, float]:
        for name, owner in (("quantile", "quantile"), ("huber_delta", "huber")):
            if getattr(self, name) is not None and self.loss != owner:
                raise ValueError(f"{name} needs loss={owner!r}, but loss is {self.loss!r}.")
        if self.loss == "huber":
            return self.loss, float(self.huber_delta or _huber_delta(targets.y, weights))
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


class BoostingClassifier(ClassifierMixin, Booster):
    classes_: np.ndarray

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = STEP_CONSTRAINTS | {
        "loss": [StrOptions({"log_loss", "exponential"})],
        "class_weight": [StrOptions({"balanced"}), dict, None],
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.loss != "exponential"
        return tags

    def _targets(self, y: Any, n_rows: int) -> Targets:
        return class_targets(y, n_rows, type(self).__name__)

    def _loss(self, targets: Targets, weights: np.ndarray) -> tuple[str, float]:
        totals = np.bincount(targets.y, weights)
        if np.count_nonzero(totals) < 2:
            raise ValueError(
                f"{type(self).__name__} needs two or more classes, but the rows of positive "
                "weight hold only one class."
            )
        if len(totals) > 2 and self.loss == "exponential":
            raise ValueError(
                "Only binary classification is supported with loss='exponential', but y has "
                f"{len(totals)} classes. Use loss='log_loss'."
            )
        return "multinomial" if len(totals) > 2 else self.loss, len(totals)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of the second of two classes, or else a score for each class."""
        return _decisions(self._scores(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, in the order of `classes_`."""
        return softmax(_by_class(self._scores(X)), axis=1)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        return log_softmax(_by_class(self._scores(X)), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class."""
        return self._predictions(self._scores(X))

    def _predictions(self, scores: np.ndarray) -> np.ndarray:
        return self.classes_[_by_class(scores).argmax(axis=1)]

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the likeliest class after step 1, 2, and so on."""
        yield from map(self._predictions, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict_proba` after each step."""
        for scores in self._staged_scores(X):
            yield softmax(_by_class(scores), axis=1)

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `decision_function` after each step."""
        yield from map(_decisions, self._staged_scores(X))


def _decisions(scores: np.ndarray) -> np.ndarray:
    return scores[:, 0] if scores.shape[1] == 1 else scores


def _by_class(scores: np.ndarray) -> np.ndarray:
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
