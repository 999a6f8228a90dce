"""What all boosters share: the problem that the core solves, and the fit around it."""

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from leanforest._base.estimator import Model, check_parameters
from leanforest._base.parameters import (
    POSITIVE,
    Constraints,
    count_from,
    draw_seed,
    shared_constraints,
)
from leanforest._base.runner import Runner
from leanforest._base.training import TrainingData
from leanforest._data.messages import warn
from leanforest._data.scale import require_squarable
from leanforest._data.size_limits import MAX_TREES
from leanforest._data.tasks import Target, Task
from leanforest._data.weights import NO_WEIGHTS, or_ones
from leanforest._io.state import commit, is_array, require

STEP_CONSTRAINTS: Constraints = shared_constraints("n_jobs") | {
    "n_estimators": [count_from(0, MAX_TREES)],
    "learning_rate": [POSITIVE],
}

# A fit is reported if its training risk ends above its lowest by this share of the constant's risk.
# Subsamples and the kinks of a loss make it waver by less.
_REPORTED_RISE = 0.02


class Problem(NamedTuple):
    """`loss_parameter` is Huber's threshold, the quantile or the number of classes."""

    y: np.ndarray
    loss: str
    loss_parameter: float
    n_steps: int
    learning_rate: float
    # The patience and the tolerance of early stopping.
    stopping: tuple[int, float] | None = None
    # Whether Huber's threshold shrinks with the residuals, from `loss_parameter`.
    adapts_threshold: bool = False


class FoldWeights(NamedTuple):
    """Each row's weight in the fit, and in the held-out risk."""

    train: np.ndarray
    held_out: np.ndarray = NO_WEIGHTS


class History(NamedTuple):
    """What happened in a fit. The risks begin at step 0."""

    offset: np.ndarray
    train_risk: np.ndarray
    held_out_risk: np.ndarray
    n_steps_kept: int


class Setup(NamedTuple):
    """A booster's parameters resolved for its data. `weights` has a value for every row."""

    data: TrainingData
    weights: np.ndarray
    problem: Problem


class Learner(Protocol):
    """The encoded data with the settings of a base learner."""

    def held_out_risks(
        self, problem: Problem, folds: list[FoldWeights], runner: Runner
    ) -> np.ndarray:
        """Return a row for each fold, with its risk after 0, 1, ... steps."""


class Booster(Model):
    """A public booster joins a subclass for its task with one for its kind of base learner."""

    _task: ClassVar[type[Task]]
    # The task's losses, each with its inverse link function as Treelite names it.
    _links: ClassVar[dict[str, str]]
    # Whether a fit draws also when `random_state` is None.
    _always_draws: ClassVar[bool] = False

    n_estimators: int
    learning_rate: float
    loss: str
    n_estimators_: int
    offset_: np.ndarray
    train_risk_: np.ndarray
    validation_risk_: np.ndarray
    # Unlike `loss`, it cannot change after the fit.
    _fitted_loss: str

    def _loss(self, target: Target, weights: np.ndarray) -> tuple[str, float]:
        """Return the core's name for the loss, and its parameter."""
        raise NotImplementedError

    def _learner(self, setup: Setup) -> Learner:
        raise NotImplementedError

    def _boost(self, setup: Setup, runner: Runner) -> tuple[History, dict[str, Any]]:
        """Return the history of a fit, and the learner's own fitted attributes."""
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

    def _check_state(self) -> None:
        super()._check_state()
        require(self._fitted_loss in self._links, "_fitted_loss")
        require(is_array(self.train_risk_, "f", None), "train_risk_")
        require(isinstance(self.n_estimators_, int), "n_estimators_")
        require(0 <= self.n_estimators_ < len(self.train_risk_), "n_estimators_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take the steps. If this fails or is interrupted, the earlier fit stays as it was."""
        setup = set_up(self, X, y, sample_weight)
        data, problem = setup.data, setup.problem
        runner = Runner(self.n_jobs, data.schema, self.n_estimators, "steps")
        history, fitted = self._boost(setup, runner)
        _warn_if_risk_rose(history.train_risk[: history.n_steps_kept + 1], problem)
        fitted |= {"_schema": data.schema, "_fitted_loss": problem.loss, "offset_": history.offset}
        fitted |= {"train_risk_": history.train_risk, "n_estimators_": history.n_steps_kept}
        if history.held_out_risk.size:
            fitted["validation_risk_"] = history.held_out_risk
        fitted |= data.target.task.attributes()
        if problem.loss == "huber":
            fitted["huber_delta_"] = problem.loss_parameter
        return commit(self, fitted)


def set_up(booster: Booster, X: Any, y: Any, sample_weight: Any) -> Setup:
    check_parameters(booster)
    listed, owner = getattr(booster, "categorical_features", "from_dtype"), type(booster).__name__
    data = TrainingData.read(X, y, sample_weight, booster._task, listed, owner)
    weights = or_ones(data.weights(getattr(booster, "class_weight", None)), data.n_rows)
    problem = Problem(
        np.ascontiguousarray(data.target.y, np.float64),
        *booster._loss(data.target, weights),
        booster.n_estimators,
        booster.learning_rate,
        adapts_threshold=booster.loss == "huber" and not getattr(booster, "huber_delta", None),
    )
    if problem.loss in ("squared_error", "huber"):
        require_squarable(problem.y, "the loss")
    return Setup(data, weights, problem)


def make_learner(booster: Booster, setup: Setup) -> Learner:
    return booster._learner(setup)


def seeded[AnyBooster: Booster](booster: AnyBooster) -> AnyBooster:
    """Return an unfitted copy whose fits draw the same, in whatever process they run."""
    copy, state = clone(booster), getattr(booster, "random_state", None)
    if isinstance(state, np.random.RandomState) or (state is None and booster._always_draws):
        copy.set_params(random_state=draw_seed(state) % 2**32)
    return copy


def _warn_if_risk_rose(risks: np.ndarray, problem: Problem) -> None:
    # The deviance is a difference of terms as large as y, and so is never exactly zero.
    rounding = 1e-12 * problem.y.mean() if problem.loss == "poisson" else 0.0
    if risks[-1] - risks.min() > _REPORTED_RISE * risks[0] + rounding:
        warn(
            f"The training risk rose from {risks.min():.4g} at step {risks.argmin()} to "
            f"{risks[-1]:.4g} at step {len(risks) - 1}. Lower learning_rate.",
            ConvergenceWarning,
        )
