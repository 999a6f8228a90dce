"""Boosting of small trees."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from leanforest import _core
from leanforest._growth import (
    FOREST_CONSTRAINTS,
    SHARE,
    UNLIMITED,
    Limits,
    Penalty,
    count_from,
    draw_seed,
    gain_factors,
    row_count,
)
from leanforest._model import TreeModel, require
from leanforest._runner import Runner
from leanforest._support import SupportMixin
from leanforest.boosting._base import (
    LINKS,
    Booster,
    BoostingClassifier,
    BoostingRegressor,
    Course,
    Fold,
    Training,
)

_LIKE_FORESTS = ("max_depth", "min_samples_leaf", "categorical_features", "random_state")
_TREE_CONSTRAINTS: dict[str, list[Any]] = {
    "max_leaf_nodes": [count_from(2)],
    "subsample": [Interval(Real, 0, 1, closed="right")],
    "gain_factor": [SHARE, "array-like", Mapping],
    "early_stopping": ["boolean"],
    "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
    "n_iter_no_change": [count_from(1)],
    "tol": [Interval(Real, 0, 1, closed="left")],
} | {name: FOREST_CONSTRAINTS[name] for name in _LIKE_FORESTS}


class TreeBooster(SupportMixin, TreeModel, Booster):
    _always_draws = True

    max_leaf_nodes: int
    max_depth: int | None
    min_samples_leaf: float
    subsample: float
    gain_factor: Any
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    tol: float
    random_state: Any

    def _check_state(self) -> None:
        super()._check_state()
        ensemble = self._ensemble
        require(not ensemble.is_averaged and np.array_equal(ensemble.base, self.offset_), "offset_")
        require(ensemble.n_trees == self.n_estimators_ * ensemble.n_outputs, "n_estimators_")

    def _link(self) -> str:
        return LINKS[self._fitted_loss]

    def _booster(self, data: Training) -> _core.TreeBooster:
        schema, seed = data.schema, draw_seed(self.random_state)
        factors = gain_factors(self.gain_factor, schema)
        limits = Limits(
            max_features=schema.n_features,
            max_depth=self.max_depth or UNLIMITED,
            min_rows_leaf=row_count(self.min_samples_leaf, data.matrix.n_rows),
            max_leaves=self.max_leaf_nodes,
        )
        runner = Runner(self.n_jobs, schema)
        table = _core.Table(data.matrix, schema.level_counts(), schema.n_features, seed, runner)
        penalty = Penalty(factors) if (factors < 1).any() else None
        return _core.TreeBooster(table, limits, penalty, self.subsample, seed)

    def _boost(self, data: Training, runner: Runner) -> tuple[Course, dict[str, Any]]:
        problem, fold = data.problem, Fold(data.weights)
        if self.early_stopping:
            held_out = self._validation_rows(data)
            problem = problem._replace(stopping=(self.n_iter_no_change, self.tol))
            fold = Fold(data.weights * ~held_out, data.weights * held_out)
        course, ensemble, entered = self._booster(data).fit(problem, fold, runner)
        return course, {"_ensemble": ensemble} | self._selection(entered)

    def _validation_rows(self, data: Training) -> np.ndarray:
        """Return a mask of rows drawn from each class alike, leaving each at least one."""
        rng = np.random.default_rng(draw_seed(self.random_state))
        held_out = np.zeros(len(data.weights), bool)
        for rows in data.strata():
            count = min(row_count(float(self.validation_fraction), len(rows)), len(rows) - 1)
            held_out[rng.permutation(rows)[:count]] = True
        if not held_out.any():
            raise ValueError("early_stopping needs rows to hold out, but 1 sample is all there is.")
        return held_out

    def _steps(self, X: Any) -> Iterator[np.ndarray]:
        matrix, runner = self._convert(X)
        for step in range(self.n_estimators_):
            yield _core.boosting_stage(self._ensemble, step).predict(matrix, runner)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the unpenalized gain at all splits of all trees."""
        self._check_fitted()
        gains = self._ensemble.purity("relative")
        return gains / gains.sum() if gains.any() else gains


class TreeBoostingRegressor(TreeBooster, BoostingRegressor):
    """Gradient boosting of small trees that grow best first.

    Parameters
    ----------
    n_estimators : int
        The number of steps, which `risk_curve` or `early_stopping` can choose.
    learning_rate : float
        The share of each tree that is added.
    loss : {"squared_error", "absolute_error", "huber", "quantile", "poisson"}
        Under "poisson" the trees add up to the log of the mean.
    max_leaf_nodes : int
        Leaves in each tree.
    min_samples_leaf : int or float
        The fewest distinct rows in a leaf, as a number or a fraction.
    subsample : float
        The share of rows that each step draws, without replacement.
    gain_factor : float, one per feature, or a dict by feature
        In [0, 1]. A feature that no tree has used yet competes with its gain times this.
    early_stopping : bool
        Hold out `validation_fraction` of the rows, stop once `n_iter_no_change` steps in a row
        have not lowered their risk by more than the share `tol`, and keep the best step.
    max_depth : int or None
        The most splits between the root and a leaf.
    quantile, huber_delta : float or None
        As in `ComponentwiseBoostingRegressor`.
    categorical_features, n_jobs, random_state
        As for the forests.

    Attributes
    ----------
    n_estimators_ : int
        The steps kept.
    selected_features_, support_ : ndarray
        The features in order of entry, and as a mask. Prediction needs only those.
    train_risk_, validation_risk_ : ndarray
        The mean loss after 0, 1, ... steps; the second only with early stopping.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = (
        BoostingRegressor._parameter_constraints | _TREE_CONSTRAINTS
    )

    def __init__(
        self,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        loss: str = "squared_error",
        max_leaf_nodes: int = 8,
        min_samples_leaf: float = 1,
        subsample: float = 1.0,
        gain_factor: Any = 1.0,
        early_stopping: bool = False,
        *,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        tol: float = 1e-6,
        max_depth: int | None = None,
        quantile: float | None = None,
        huber_delta: float | None = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._set_parameters(locals())


class TreeBoostingClassifier(TreeBooster, BoostingClassifier):
    """Newton boosting of small trees, on the log-odds.

    It is `TreeBoostingRegressor` with `loss` "log_loss" or, for two classes, "exponential", and
    with scikit-learn's `class_weight`. With more than two classes a step grows a tree for each.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = (
        BoostingClassifier._parameter_constraints | _TREE_CONSTRAINTS
    )

    def __init__(
        self,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        loss: str = "log_loss",
        max_leaf_nodes: int = 8,
        min_samples_leaf: float = 1,
        subsample: float = 1.0,
        gain_factor: Any = 1.0,
        early_stopping: bool = False,
        *,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        tol: float = 1e-6,
        max_depth: int | None = None,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._set_parameters(locals())
