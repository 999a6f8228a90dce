"""Boosting of any scikit-learn regressor."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from joblib import Parallel, delayed
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter

from leanforest import _core
from leanforest._base.parameters import Constraints, draw_seed
from leanforest._base.runner import Progress, Runner
from leanforest._compat import HasMethods
from leanforest._data.adapters import take_rows
from leanforest._data.conversion import has_named_columns, take_features
from leanforest._data.size_limits import MAX_ROWS
from leanforest._io.state import is_array, require
from leanforest._public import set_module
from leanforest.boosting._base import FoldWeights, History, Problem, Setup
from leanforest.boosting._regression import REGRESSOR_CONSTRAINTS, BoostingRegressor


def _indexable(X: Any) -> Any:
    if issparse(X):
        return X.tocsr()
    return X if hasattr(X, "shape") or isinstance(X, list) else np.asarray(X)


def _base_learner(estimator: BaseEstimator | None) -> BaseEstimator:
    return DecisionTreeRegressor(max_depth=3) if estimator is None else estimator


def _fit_tree_in_any_units(
    tree: DecisionTreeRegressor, X: Any, target: np.ndarray, options: dict[str, Any]
) -> None:
    """scikit-learn's tree splits no node of variance below 2e-16, so it gets a target near 1."""
    unit = np.ldexp(1.0, np.frexp(np.abs(target).max())[1])  # a power of two divides exactly
    tree.fit(X, target / unit, **options)
    tree.tree_.value[:] *= unit
    tree.tree_.impurity[:] *= unit * unit


@dataclass(frozen=True)
class ScikitLearnBooster:
    estimator: BaseEstimator | None
    X: Any
    # None leaves the base learner's own random states alone.
    seed: int | None

    def fit(
        self, problem: Problem, fold: FoldWeights, on_step: Callable[[BaseEstimator], None]
    ) -> tuple[History, np.ndarray]:
        """Call `on_step` with each fitted learner. Also return the multiple of each to add."""
        rows, options = self._rows_and_options(fold.train)
        is_whole = np.array_equal(rows, np.arange(len(fold.train)))
        X_fit = self.X if is_whole else take_rows(self.X, rows)
        rng = np.random.default_rng(self.seed)
        prototype = _base_learner(self.estimator)
        names = [] if self.seed is None else sorted(prototype.get_params())
        seeded = [name for name in names if name.rpartition("__")[2] == "random_state"]

        def fit_step(gradient: np.ndarray) -> np.ndarray:
            learner = clone(prototype)
            learner.set_params(**{name: int(rng.integers(2**31)) for name in seeded})
            if self.estimator is None:
                _fit_tree_in_any_units(learner, X_fit, gradient[rows], options)
            else:
                learner.fit(X_fit, gradient[rows], **options)
            on_step(learner)
            return np.asarray(learner.predict(self.X), np.float64).reshape(len(gradient))

        history, multiples = _core.boost_callback(problem, fold, fit_step)
        return History(*history), multiples

    def _rows_and_options(self, weights: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        rows = np.flatnonzero(weights)
        weights = weights[rows]
        if (weights == 1).all():
            return rows, {}
        if has_fit_parameter(_base_learner(self.estimator), "sample_weight"):
            return rows, {"sample_weight": weights}
        if (weights % 1).any() or weights.sum() > min(100 * len(rows), MAX_ROWS):
            raise ValueError(
                f"{type(self.estimator).__name__}.fit takes no sample_weight, so rows are repeated "
                "instead, and the weights must be whole numbers with a mean of at most 100."
            )
        return np.repeat(rows, weights.astype(np.int64)), {}

    def _held_out_risk(self, problem: Problem, fold: FoldWeights) -> np.ndarray:
        return self.fit(problem, fold, lambda learner: None)[0].held_out_risk

    def held_out_risks(
        self, problem: Problem, folds: list[FoldWeights], runner: Runner
    ) -> np.ndarray:
        parallel = Parallel(runner.threads(), prefer="threads", return_as="generator")
        risks = []
        with runner:
            for risk in parallel(delayed(self._held_out_risk)(problem, fold) for fold in folds):
                risks.append(risk)
                runner.report(len(risks) * problem.n_steps)
        return np.array(risks)


@set_module("leanforest")
class StagewiseBoostingRegressor(BoostingRegressor):
    """Forward stagewise boosting of any scikit-learn regressor.

    `save` refuses a base learner from another library; pickle stores it.

    Parameters
    ----------
    estimator : regressor or None
        Cloned and fitted to the negative gradient at each step. It gets X as it is given. None is
        scikit-learn's regression tree of depth 3.
    n_estimators, learning_rate, loss, quantile, huber_delta
        As in `ComponentwiseBoostingRegressor`.
    n_jobs : int or None
        Threads for the folds of `risk_curve`. The steps of one fit follow each other.
    random_state : int, RandomState or None
        Unless it is None, each clone's `random_state` parameters are drawn from it.

    Attributes
    ----------
    estimators_ : list
        Each step's fitted learner.
    train_risk_ : ndarray
        The mean training loss after 0, 1, ... steps.
    """

    estimator: BaseEstimator | None
    random_state: Any
    estimators_: list[BaseEstimator]
    # The multiple of each learner that is added, or one number for all.
    _fitted_rate: np.ndarray | float

    _parameter_constraints: ClassVar[Constraints] = REGRESSOR_CONSTRAINTS | {
        "estimator": [HasMethods(["fit", "predict"]), None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        *,
        loss: str = "squared_error",
        quantile: float | None = None,
        huber_delta: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._set_parameters(locals())

    def _check_state(self) -> None:
        super()._check_state()
        rate = self._fitted_rate
        require(isinstance(rate, float) or is_array(rate, "f", self.n_estimators_), "_fitted_rate")
        require(len(self.estimators_) == self.n_estimators_, "estimators_")
        require(all(map(is_regressor, self.estimators_)), "estimators_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        accepted = get_tags(_base_learner(self.estimator)).input_tags
        tags.input_tags.allow_nan, tags.input_tags.sparse = accepted.allow_nan, accepted.sparse
        return tags

    def _learner(self, setup: Setup) -> ScikitLearnBooster:
        if is_classifier(_base_learner(self.estimator)):
            raise ValueError(f"estimator must be a regressor, but is {self.estimator!r}.")
        seed = None if self.random_state is None else draw_seed(self.random_state)
        X = _indexable(setup.data.X)
        # A learner may keep its X, as nearest neighbours do, and the caller may then change it.
        return ScikitLearnBooster(
            self.estimator, X if self.estimator is None else deepcopy(X), seed
        )

    def _boost(self, setup: Setup, runner: Runner) -> tuple[History, dict[str, Any]]:
        learners, progress = [], Progress(self.n_estimators, "steps")

        def keep(learner: BaseEstimator) -> None:
            learners.append(learner)
            progress.report(len(learners))

        with progress:
            history, rates = self._learner(setup).fit(
                setup.problem, FoldWeights(setup.weights), keep
            )
        return history, {"estimators_": learners, "_fitted_rate": rates}

    def _steps(self, X: Any) -> Iterator[np.ndarray]:
        return self._learners_steps(X, self._convert(X)[0].n_rows)

    def _learners_steps(self, X: Any, n_rows: int) -> Iterator[np.ndarray]:
        X = _indexable(X)
        if has_named_columns(self._schema, X):
            X = take_features(self._schema, X, np.arange(self.n_features_in_), type(self).__name__)
        rates = np.broadcast_to(self._fitted_rate, self.n_estimators_)
        for learner, rate in zip(self.estimators_, rates, strict=True):
            yield rate * np.asarray(learner.predict(X), np.float64).reshape(n_rows, 1)

    def _scores(self, X: Any) -> np.ndarray:
        n_rows = self._convert(X)[0].n_rows
        return self.offset_ + sum(self._learners_steps(X, n_rows), np.zeros((n_rows, 1)))
