"""The best k features, or the best within a budget."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from leanforest._bagging.estimator import BaseForest
from leanforest._bagging.spec import RegularizedSpec
from leanforest._base import plotting
from leanforest._base.estimator import check_fitted, model_inputs
from leanforest._base.parameters import SHARE, Constraints, count_from, shared_constraints
from leanforest._base.runner import Runner
from leanforest._base.support import Selector, selection_attributes
from leanforest._base.task_guess import Decision, resolve_task
from leanforest._base.training import TrainingData
from leanforest._compat import Interval, StrOptions, validate_parameters
from leanforest._data.matrix import Matrix, matrix_columns
from leanforest._data.messages import warn
from leanforest._data.tasks import TASKS, fitted_task
from leanforest._data.weights import or_ones
from leanforest._io.state import commit, is_array, require
from leanforest._public import set_module
from leanforest._trees.model import fitted_ensemble
from leanforest.selection._constraints import SelectionConstraints
from leanforest.selection._forests import default_forest, refit, regularized_spec, seeded_forest
from leanforest.selection._ranking import Ranker
from leanforest.selection._substitutes import find_substitutes
from leanforest.selection._trials import Trials

SHARED_CONSTRAINTS: Constraints = shared_constraints("task", "n_jobs", "random_state") | {
    "estimator": [object],  # `seeded_forest` checks it
    "costs": [Real, "array-like", Mapping, None],
    "budget": [Interval(Real, 0, None, closed="left"), None],
    "method": [StrOptions({"search", "guided"})],
    "screen": [SHARE, None],
}


def _known_forest(selector: "BaseForestSelector") -> BaseForest | None:
    """Return the forest that the parameters give, or None if it depends on y."""
    if selector.estimator is None and isinstance(selector.task, str) and selector.task in TASKS:
        return default_forest(TASKS[selector.task])
    return selector.estimator


def _has_classes(selector: "BaseForestSelector") -> bool:
    if selector.__sklearn_is_fitted__():
        return "classes_" in vars(selector)
    return (forest := _known_forest(selector)) is None or is_classifier(forest)


class BaseForestSelector(Selector):
    """Ranks features, and predicts with a plain forest on those that it keeps."""

    estimator: BaseForest | None
    costs: Any
    budget: float | None
    method: str
    screen: float | None
    task: str = "auto"  # which a pickle may lack
    random_state: Any
    estimator_: BaseForest | None
    classes_: np.ndarray
    _mean_outputs: np.ndarray
    # Rows of (selected feature, its substitute) as positions, and the score of each.
    _substitute_pairs: np.ndarray
    _substitute_scores: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if (forest := _known_forest(self)) is not None:
            inner = get_tags(forest)
            tags.estimator_type, tags.target_tags = inner.estimator_type, inner.target_tags
            tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        return tags

    def _refitted(
        self,
        spec: RegularizedSpec,
        data: TrainingData,
        selected: list[int],
        constraints: SelectionConstraints,
        decision: Decision,
    ) -> dict[str, Any]:
        """Return the fitted attributes of a selection."""
        pairs, scores = find_substitutes(Trials(spec, data), selected, constraints.costs < np.inf)
        weights = or_ones(spec.bagging(data).weights, data.n_rows)
        fitted = selection_attributes(selected) | {
            "_schema": data.schema,
            "_mean_outputs": data.target.task.mean_outputs(data.target.y, weights),
            "_substitute_pairs": pairs,
            "_substitute_scores": scores,
            "estimator_": refit(spec, data, np.array(selected)) if selected else None,
        }
        fitted |= data.target.task.attributes() | decision.attributes()
        if self.budget is not None:
            fitted["cost_"] = float(constraints.costs[selected].sum())
        return fitted

    def _check_state(self) -> None:
        super()._check_state()
        pairs, forest, means = self._substitute_pairs, self.estimator_, self._mean_outputs
        require(is_array(pairs, "i", None, 2), "_substitute_pairs")
        in_range = ((pairs >= 0) & (pairs < self.n_features_in_)).all()
        require(in_range and np.isin(pairs[:, 0], self._selected).all(), "_substitute_pairs")
        require(is_array(self._substitute_scores, "f", len(pairs)), "_substitute_scores")
        n_outputs = len(self.classes_) if _has_classes(self) else None
        require(is_array(means, "f", n_outputs) and len(means), "_mean_outputs")
        require((0 if forest is None else forest.n_features_in_) == self.n_features_, "estimator_")
        require(forest is None or fitted_ensemble(forest).n_outputs == len(means), "estimator_")

    @property
    def n_features_(self) -> int:
        """The number of selected features."""
        check_fitted(self)
        return len(self._selected)

    @property
    def substitutes_(self) -> dict[Any, dict[Any, float]]:
        """For each selected feature, its possible stand-ins with their scores, best first."""
        check_fitted(self)
        label = self._schema.label
        found: dict[Any, dict[Any, float]] = {label(feature): {} for feature in self._selected}
        for pair, score in zip(self._substitute_pairs, self._substitute_scores, strict=True):
            found[label(pair[0])][label(pair[1])] = float(score)
        return found

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each selected feature, in order, with its best substitute."""
        rows = [
            (feature, importance, *next(iter(others.items()), (None, np.nan)))
            for (feature, others), importance in zip(
                self.substitutes_.items(), self._importances(), strict=True
            )
        ]
        columns = ["feature", "importance", "substitute", "substitute_score"]
        numbers = {"importance": float, "substitute_score": float}
        return pd.DataFrame(rows, columns=columns, dtype=object).astype(numbers)

    def _importances(self) -> np.ndarray:
        """Return the refitted forest's importances, in the order of selection."""
        if self.estimator_ is None:
            return np.empty(0)
        return self.estimator_.feature_importances_[self._selected.argsort().argsort()]

    def _selected_columns(self, X: Any) -> tuple[Matrix, Runner]:
        """Return them as `estimator_` reads them."""
        matrix, runner = self._convert(X)
        if self.estimator_ is not None:
            n_jobs = self.estimator_.n_jobs if self.n_jobs is None else self.n_jobs
            runner = Runner(n_jobs, model_inputs(self.estimator_).schema, matrix.n_rows, "rows")
        return matrix_columns(matrix, np.sort(self._selected)), runner

    def predict(self, X: Any) -> np.ndarray:
        """Predict from the full table, or from one with only the selected columns."""
        (matrix, runner), task = self._selected_columns(X), fitted_task(self)
        if self.estimator_ is None:
            found = np.repeat(task.predict(self._mean_outputs[None]), matrix.n_rows, axis=0)
        elif task.classes is None:
            found = task.predict(fitted_ensemble(self.estimator_).predict(matrix, runner))
        else:
            found = fitted_ensemble(self.estimator_).predict_argmax(matrix, runner)
        return task.decode(found)

    @available_if(_has_classes)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, in the order of `classes_`."""
        matrix, runner = self._selected_columns(X)
        if self.estimator_ is None:
            return np.tile(self._mean_outputs, (matrix.n_rows, 1))
        return fitted_ensemble(self.estimator_).predict(matrix, runner)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy for classes, and R² otherwise."""
        predicted = self.predict(X)
        return fitted_task(self).score(y, predicted, sample_weight)


def selector_spec(
    selector: BaseForestSelector, X: Any, y: Any, groups: Any = None
) -> tuple[RegularizedSpec, Ranker, Decision]:
    """Validate the parameters, and return the forest's, the selector's own and the task."""
    validate_parameters(selector)
    estimator, reason = selector.estimator, "as the estimator says"
    if estimator is None:
        task, reason = resolve_task(selector.task, X, y, n_jobs=selector.n_jobs, groups=groups)
        estimator = default_forest(task)
    spec = regularized_spec(seeded_forest(estimator, selector.n_jobs, selector.random_state))
    if selector.task not in ("auto", spec.task.name):
        raise ValueError(f"task is {selector.task!r}, but estimator is a {spec.owner}.")
    ranker = Ranker(selector.costs, selector.budget, selector.method, selector.screen)
    return spec, ranker, Decision(spec.task, reason)


@set_module("leanforest")
class ForestSelector(BaseForestSelector):
    """Select the best k features, or the best within a budget, and refit a forest on them.

    The selection has seen every row, so the out-of-bag error of `estimator_` is optimistic.
    `ForestSelectorCV` gives an honest one.

    Parameters
    ----------
    estimator : RegularizedForestRegressor, RegularizedForestClassifier or None
        Sets the task, the forests' settings, `always_selected` and the features that a gain
        factor of zero bars. None takes a default forest for `task`.
    n_features_to_select : int or None
        How many, `always_selected` included; with a budget, at most how many. None leaves it to
        the budget, or else takes as many as `estimator` selects.
    costs : one number per feature, a dict by feature, or None
        What it costs to measure each feature.
    budget : float or None
        The most that the selection may cost. It is not spent on features that do not help.
    method : "search" or "guided"
        "guided" is the published recipe: the most important features of `estimator`.
    screen : float or None
        First drop the columns that a `CorrelationScreen` with this threshold would. That saves
        time on very wide tables, but loses features that matter only in combination.
    task : "auto", "regression" or "classification"
        Without an estimator, "auto" takes text, booleans and up to three whole numbers for
        classes, and more whole numbers unless the features or their frequencies show an order.
    n_jobs, random_state
        Where they are None, those of `estimator` apply.

    Attributes
    ----------
    selected_features_ : ndarray
        Names, or positions for an array: `always_selected`, then the most useful first.
    support_ : ndarray of bool
        True for each selected feature.
    substitutes_ : dict
        `substitutes_[feature][other]` is the share of what `feature` adds to the rest of the
        selection that `other` would add too. An exact copy scores 1.
    estimator_ : RandomForestRegressor, RandomForestClassifier or None
        A plain forest on the columns of `transform(X)`. If nothing is selected it is None, and
        `predict` gives the mean or the commonest class.
    cost_ : float
        The cost of the selection, if there is a budget.
    task_, task_reason_ : str
        "regression" or "classification", and why y was taken for it.
    """

    _parameter_constraints: ClassVar[Constraints] = SHARED_CONSTRAINTS | {
        "n_features_to_select": [count_from(0), None],
    }

    def __init__(
        self,
        estimator: BaseForest | None = None,
        n_features_to_select: int | None = None,
        costs: Any = None,
        budget: float | None = None,
        *,
        method: str = "search",
        screen: float | None = None,
        task: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_features_to_select = n_features_to_select
        self.costs = costs
        self.budget = budget
        self.method = method
        self.screen = screen
        self.task = task
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Select and refit. If this fails or is interrupted, the earlier fit stays as it was."""
        return commit(self, self._refitted(*choose_features(self, X, y, sample_weight)))

    def plot(self, ax: Any = None) -> Any:
        """Draw the selected features' importance in the refitted forest, and return the axes."""
        return plotting.ranking(
            ax, self.selected_features_, self._importances(), "Importance in the refitted forest"
        )


def choose_features(
    selector: ForestSelector, X: Any, y: Any, sample_weight: Any
) -> tuple[RegularizedSpec, TrainingData, list[int], SelectionConstraints, Decision]:
    """Select as `fit` does, but neither refit nor look for substitutes."""
    (spec, ranker, decision), wanted = selector_spec(selector, X, y), selector.n_features_to_select
    data = spec.read(X, y, sample_weight)
    selected, constraints = ranker.rank(spec, data, wanted)
    if selector.budget is None and len(selected) < (wanted or 0):
        warn(
            f"n_features_to_select={wanted}, but only {len(selected)} features can be "
            "selected; all of them are."
        )
    return spec, data, selected, constraints, decision
