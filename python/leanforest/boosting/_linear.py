"""Componentwise linear boosting."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import Tags

from leanforest import _core
from leanforest._base.estimator import check_fitted
from leanforest._base.parameters import Constraints, shared_constraints
from leanforest._base.plotting import target_position
from leanforest._base.runner import Runner
from leanforest._base.support import SupportMixin, selection_attributes
from leanforest._compat import is_read_by_sklearn_selector
from leanforest._data.schema import Schema
from leanforest._data.size_limits import check_cells
from leanforest._io.state import is_array, require
from leanforest._public import set_module
from leanforest.boosting._base import Booster, FoldWeights, History, Setup
from leanforest.boosting._classification import CLASSIFIER_CONSTRAINTS, BoostingClassifier
from leanforest.boosting._plots import plot_coef_path
from leanforest.boosting._regression import REGRESSOR_CONSTRAINTS, BoostingRegressor

_INPUT_CONSTRAINTS = shared_constraints("categorical_features")


def term_table(schema: Schema) -> np.ndarray:
    """Return a row of (feature, level) for each term. A numeric feature has the level -1."""
    n_codes = schema.level_counts().astype(np.int64)
    counts = np.where(n_codes > 0, n_codes - 1, 1)
    features = np.repeat(np.arange(schema.n_features), counts)
    levels = np.arange(len(features)) - (counts.cumsum() - counts)[features]
    return np.column_stack([features, np.where(n_codes[features] > 0, levels, -1)])


def term_names(schema: Schema, terms: np.ndarray) -> np.ndarray:
    features, levels = terms.T
    names = np.array(
        [schema.names[at] if schema.names else f"x{at}" for at in features.tolist()], object
    )
    for at in np.flatnonzero(levels >= 0):
        names[at] += f"={schema.levels[features[at]][levels[at]]!s}"
    return names


def _intercept_path(offset: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return offset + np.pad(steps.cumsum(axis=0), ((1, 0), (0, 0)))


class ComponentwiseBooster(SupportMixin, Booster):
    # Each step's term, or -1 for the intercept.
    chosen_terms_: np.ndarray
    # What each step added to that term's coefficient and to the intercept: (steps, outputs).
    _coef_steps: np.ndarray
    _intercept_steps: np.ndarray
    # The terms that some step chose, as rows of (feature, level), with their coefficients.
    _terms: np.ndarray
    _coefficients: np.ndarray
    _intercept: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    def _check_state(self) -> None:
        super()._check_state()
        n_steps, n_outputs, chosen = self.n_estimators_, len(self.offset_), self.chosen_terms_
        terms = term_table(self._schema)
        require(is_array(chosen, "i", n_steps), "chosen_terms_")
        require(((chosen >= -1) & (chosen < len(terms))).all(), "chosen_terms_")
        require(len(self.train_risk_) == n_steps + 1, "train_risk_")
        require(is_array(self._terms, "i", None, 2), "_terms")
        require(np.array_equal(self._terms, terms[self._moved_terms()]), "_terms")
        require(np.isin(self._terms[:, 0], self._selected).all(), "_selected")
        shapes = {
            "_coef_steps": (n_steps, n_outputs),
            "_intercept_steps": (n_steps, n_outputs),
            "_coefficients": (len(self._terms), n_outputs),
            "_intercept": (n_outputs,),
        }
        for name, shape in shapes.items():
            values = getattr(self, name)
            require(is_array(values, "f", *shape) and values.dtype == np.float64, name)

    def _learner(self, setup: Setup) -> _core.LinearBooster:
        runner = Runner(self.n_jobs, setup.data.schema)
        return _core.LinearBooster(setup.data.matrix, setup.data.schema.level_counts(), runner)

    def _boost(self, setup: Setup, runner: Runner) -> tuple[History, dict[str, Any]]:
        history, chosen, increments = self._learner(setup).fit(
            setup.problem, FoldWeights(setup.weights), runner
        )
        terms = term_table(setup.data.schema)
        steps = increments.reshape(len(chosen), len(history[0]), 2)
        moved = chosen < len(terms)
        kept, places = np.unique(chosen[moved], return_inverse=True)
        coefficients = np.zeros((len(kept), steps.shape[1]))
        np.add.at(coefficients, places, steps[moved, :, 0])
        fitted = {
            "chosen_terms_": np.where(moved, chosen.astype(np.int64), -1),
            "_coef_steps": steps[..., 0].copy(),
            "_intercept_steps": steps[..., 1].copy(),
            "_terms": terms[kept],
            "_coefficients": coefficients,
            "_intercept": _intercept_path(history[0], steps[..., 1])[-1].copy(),
        }
        entered = list(dict.fromkeys(terms[chosen[moved], 0].tolist()))
        return History(*history), fitted | selection_attributes(entered)

    def _scores(self, X: Any) -> np.ndarray:
        matrix, runner = self._convert(X)
        model = self._terms, self._coefficients, self._intercept
        return _core.linear_scores(model, matrix, runner)

    def _argmax(self, X: Any) -> np.ndarray:
        matrix, runner = self._convert(X)
        model = self._terms, self._coefficients, self._intercept
        return _core.linear_argmax(model, matrix, runner)

    def _steps(self, X: Any) -> Iterator[np.ndarray]:
        matrix, runner = self._convert(X)
        terms = term_table(self._schema)
        for step, term in enumerate(self.chosen_terms_):
            own, increment = terms[term : term + 1], self._coef_steps[step : step + 1]
            if term < 0:
                own, increment = own[:0], increment[:0]
            yield _core.linear_scores((own, increment, self._intercept_steps[step]), matrix, runner)

    def transform(self, X: Any) -> Any:
        """Return the selected columns in their training order; a frame stays a frame."""
        self._argmax(X)  # refuses missing values
        return super().transform(X)

    def _moved_terms(self) -> np.ndarray:
        check_fitted(self)
        return np.unique(self.chosen_terms_[self.chosen_terms_ >= 0])

    def _moved_paths(self) -> np.ndarray:
        """Return the paths of `_moved_terms`, with shape (steps + 1, outputs, terms)."""
        moved, steps = self._moved_terms(), np.flatnonzero(self.chosen_terms_ >= 0)
        paths = np.zeros((self.n_estimators_ + 1, len(self.offset_), len(moved)))
        places = np.searchsorted(moved, self.chosen_terms_[steps])
        paths[steps + 1, :, places] = self._coef_steps[steps]
        return paths.cumsum(axis=0)

    def _over_all_terms(self, values: np.ndarray) -> np.ndarray:
        """Spread the last axis from the moved terms to all; a regressor drops its output axis."""
        spread = np.zeros((*values.shape[:-1], len(term_table(self._schema))))
        spread[..., self._moved_terms()] = values
        return spread if is_classifier(self) else spread[..., 0, :]

    @property
    def coef_(self) -> np.ndarray:
        check_fitted(self)
        if self._schema.levels and is_read_by_sklearn_selector():
            # Without `coef_` they turn to `feature_importances_`.
            raise AttributeError(
                "coef_ has an entry for each level of a categorical feature, so it cannot rank "
                "features. Use importance_getter='auto' or 'feature_importances_'."
            )
        return self._over_all_terms(self._coefficients.T)

    @property
    def coef_path_(self) -> np.ndarray:
        check_fitted(self)
        check_cells((self.n_estimators_ + 1) * self.coef_.size, "coef_path_")
        return self._over_all_terms(self._moved_paths())

    @property
    def intercept_(self) -> Any:
        check_fitted(self)
        return self._intercept.copy() if is_classifier(self) else float(self._intercept[0])

    @property
    def intercept_path_(self) -> np.ndarray:
        check_fitted(self)
        path = _intercept_path(self.offset_, self._intercept_steps)
        return path if is_classifier(self) else path[:, 0]

    @property
    def term_names_(self) -> np.ndarray:
        check_fitted(self)
        return term_names(self._schema, term_table(self._schema))

    def _falls(self, owners: np.ndarray, count: int) -> np.ndarray:
        """Sum the falls in risk by owner, given one for each step that chose a term."""
        falls = -np.diff(self.train_risk_)[self.chosen_terms_ >= 0]
        return np.maximum(np.bincount(owners, falls, count), 0.0)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the fall in training risk at the steps that chose a feature."""
        check_fitted(self)
        features = term_table(self._schema)[self.chosen_terms_[self.chosen_terms_ >= 0], 0]
        falls = self._falls(features, self.n_features_in_)
        return falls / falls.sum() if falls.any() else falls

    def plot_coef_path(self, ax: Any = None, *, top_n: int | None = 10, target: Any = None) -> Any:
        """Draw the coefficients against the step, and name the `top_n` most important terms.

        With more than two classes, `target` is the class whose coefficients are drawn.
        """
        paths, output = self._moved_paths(), 0
        if paths.shape[1] > 1:
            output = target_position(vars(self)["classes_"], target)
        elif target is not None:
            raise ValueError("target is only for a model of more than two classes.")
        names = term_names(self._schema, self._terms)
        falls = self._falls(self.chosen_terms_[self.chosen_terms_ >= 0], 0)[self._moved_terms()]
        return plot_coef_path(paths[:, output], names, falls, top_n, ax)


@set_module("leanforest")
class ComponentwiseBoostingRegressor(ComponentwiseBooster, BoostingRegressor):
    """A sparse linear model, built by moving one coefficient a little at each step.

    Each step takes the centred term whose weighted least-squares line fits the negative gradient
    best. A numeric feature is one term, and a categorical one has a term for each level.

    Parameters
    ----------
    n_estimators : int
        The number of steps, which `risk_curve` can choose. Zero leaves the best constant.
    learning_rate : float
        The share of a full step that is taken. Under squared loss a full step adds the fitted line,
        and under the others the multiple of it that lowers the risk most.
    loss : {"squared_error", "absolute_error", "huber", "quantile", "poisson"}
        Under "poisson" the coefficients are those of the log of the mean.
    quantile : float or None
        The level for `loss="quantile"`; None is the median.
    huber_delta : float or None
        The residual at which `loss="huber"` turns linear; None is 1.345 robust standard
        deviations of each step's residuals.
    categorical_features : "from_dtype", names, positions, a mask or None
        As for the forests.
    n_jobs : int or None
        Threads; None uses every available core. Results never depend on it.

    Attributes
    ----------
    coef_, intercept_ : ndarray, float
        In the units of X and y, with a coefficient for each term. The intercept holds the offset.
    coef_path_, intercept_path_ : ndarray
        The same after 0, 1, ... steps, along the first axis.
    term_names_ : ndarray of str
        "feature", or "feature=level".
    chosen_terms_ : ndarray of int
        Each step's term, or -1 for the intercept.
    selected_features_, support_ : ndarray
        The features in order of entry, and as a mask. Prediction needs only those.
    train_risk_ : ndarray
        The mean training loss after 0, 1, ... steps.
    """

    _parameter_constraints: ClassVar[Constraints] = REGRESSOR_CONSTRAINTS | _INPUT_CONSTRAINTS

    def __init__(
        self,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        huber_delta: float | None = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._set_parameters(locals())


@set_module("leanforest")
class ComponentwiseBoostingClassifier(ComponentwiseBooster, BoostingClassifier):
    """A sparse linear model of the log-odds, built by moving one term a little at each step.

    It is `ComponentwiseBoostingRegressor` with `loss` "log_loss" or, for two classes,
    "exponential", and with scikit-learn's `class_weight`. `coef_` has one row for two classes
    and otherwise a row for each. The gradient of the log-odds is small, hence the larger default
    `learning_rate`.
    """

    _parameter_constraints: ClassVar[Constraints] = CLASSIFIER_CONSTRAINTS | _INPUT_CONSTRAINTS

    def __init__(
        self,
        n_estimators: int = 100,
        learning_rate: float = 0.5,
        loss: str = "log_loss",
        *,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._set_parameters(locals())
