"""What the two forest selectors share: their parameters, and what a fitted one offers."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from leanforest._bagging.estimator import BaseForest
from leanforest._bagging.spec import RegularizedSpec
from leanforest._base.estimator import Converted, check_fitted, model_inputs
from leanforest._base.parameters import SHARE, Constraints, shared_constraints
from leanforest._base.support import Selector, selection_attributes
from leanforest._base.task_guess import Decision, resolve_task
from leanforest._base.training import TrainingData
from leanforest._compat import HasMethods, Interval, StrOptions, validate_parameters
from leanforest._data.conversion import take_features
from leanforest._data.matrix import matrix_columns
from leanforest._data.tasks import TASKS, Classification, Task, declared_task, fitted_task
from leanforest._data.weights import or_ones
from leanforest._io.state import is_array, require
from leanforest._trees.model import fitted_ensemble
from leanforest.blend._estimators import Blend
from leanforest.boosting._linear import term_names, term_table
from leanforest.inspection._common import as_list
from leanforest.inspection._dependence import PartialDependence, partial_dependence, relabelled
from leanforest.inspection._shap import ShapValues, shap_values
from leanforest.selection._final_model import KINDS, FinalModel
from leanforest.selection._forests import default_forest, refit, regularized_spec, seeded_forest
from leanforest.selection._ranking import Ranker
from leanforest.selection._search import Rankings
from leanforest.selection._substitutes import find_substitutes
from leanforest.selection._trials import Trials

SHARED_CONSTRAINTS: Constraints = shared_constraints("task", "n_jobs", "random_state") | {
    "estimator": [object],  # `seeded_forest` checks it
    "costs": [Real, "array-like", Mapping, None],
    "budget": [Interval(Real, 0, None, closed="left"), None],
    "method": [StrOptions({"search", "guided"})],
    "screen": [SHARE, None],
    "final_model": [StrOptions(set(KINDS)), HasMethods(["fit", "predict"])],
}


def _known_task(selector: BaseForestSelector) -> type[Task] | None:
    """Return the task of the fit or else of the parameters, or None if it will depend on y."""
    if selector.__sklearn_is_fitted__():
        return type(fitted_task(selector))
    for estimator in (selector.estimator, selector.final_model):
        if isinstance(estimator, BaseEstimator):
            return declared_task(estimator)
    return TASKS.get(selector.task) if isinstance(selector.task, str) else None


def _has_probabilities(selector: BaseForestSelector) -> bool:
    model = selector.model_ if selector.__sklearn_is_fitted__() else selector.final_model
    if hasattr(model, "fit"):
        return hasattr(model, "predict_proba")
    return _known_task(selector) in (None, Classification)


class BaseForestSelector(Selector):
    """Ranks features, and predicts with a model on those that it keeps."""

    estimator: BaseForest | None
    costs: Any
    budget: float | None
    method: str
    screen: float | None
    # A pickle of 0.2.0 lacks these two, and predicts with the forest.
    task: str = "auto"
    final_model: Any = "forest"
    random_state: Any
    estimator_: BaseForest | None
    classes_: np.ndarray
    # None if `estimator_` predicts.
    _model: BaseEstimator | None = None
    # Whether `_model` is our own, and so codes its columns as the selector does.
    _is_blend: bool
    # In the order of selection. None in a model of 0.2.0.
    _losses_without: np.ndarray | None = None
    _mean_outputs: np.ndarray
    # Rows of (selected feature, its substitute) as positions, and the score of each.
    _substitute_pairs: np.ndarray
    _substitute_scores: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if (task := _known_task(self)) is not None:
            inner = get_tags(default_forest(task))
            tags.estimator_type, tags.target_tags = inner.estimator_type, inner.target_tags
            tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        return tags

    def _refitted(
        self, plan: Plan, data: TrainingData, rankings: Rankings, selected: list[int]
    ) -> dict[str, Any]:
        """Return the fitted attributes of a selection."""
        spec, constraints, judge = plan.spec, rankings.constraints, rankings.judge
        pairs, scores = find_substitutes(Trials(spec, data), selected, constraints.costs < np.inf)
        weights = or_ones(spec.bagging(data).weights, data.n_rows)
        fitted = selection_attributes(selected) | {
            "_schema": data.schema,
            "_mean_outputs": data.target.task.mean_outputs(data.target.y, weights),
            "_substitute_pairs": pairs,
            "_substitute_scores": scores,
            "estimator_": refit(spec, data, np.array(selected)) if selected else None,
            "_losses_without": judge.losses_without(selected),
        }
        if selected and not plan.final_model.is_forest:
            (fitted["_model"],) = plan.final_model.on_panels(spec, data, judge, [selected])
            fitted["_is_blend"] = plan.final_model.is_blend
        fitted |= data.target.task.attributes() | plan.decision.attributes()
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
        n_outputs = len(self.classes_) if is_classifier(self) else None
        require(is_array(means, "f", n_outputs) and len(means), "_mean_outputs")
        require((0 if forest is None else forest.n_features_in_) == self.n_features_, "estimator_")
        require(forest is None or fitted_ensemble(forest).n_outputs == len(means), "estimator_")
        if (model := self._model) is not None:
            require(isinstance(model, Blend) or not self._is_blend, "model_")
            require(model.n_features_in_ == self.n_features_, "model_")
            require(fitted_task(self).matches(fitted_task(model)), "model_")
        losses = self._losses_without
        require(losses is None or is_array(losses, "f", self.n_features_), "_losses_without")

    @property
    def model_(self) -> Any:
        """The fitted model behind `predict`, which reads the columns of `transform(X)`."""
        check_fitted(self)
        return self.estimator_ if self._model is None else self._model

    @property
    def coef_(self) -> np.ndarray:
        """Those of a linear `model_`, in the order of the columns of `transform(X)`."""
        return self._linear("coef_")

    @property
    def intercept_(self) -> Any:
        return self._linear("intercept_")

    @property
    def term_names_(self) -> np.ndarray:
        """What each of `coef_` belongs to. An array's columns have their training positions."""
        names = self.get_feature_names_out()
        if not hasattr(self.model_, "term_names_"):
            return names
        schema = replace(model_inputs(self.model_).schema, names=tuple(names))
        return term_names(schema, term_table(schema))

    def _linear(self, name: str) -> Any:
        if not hasattr(model := self.model_, name):
            raise AttributeError(f"{name} needs final_model='linear', and a selected feature.")
        return getattr(model, name)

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
        """In the order of selection. A model of 0.2.0 has only its forest's fall in impurity."""
        if self._losses_without is not None:
            return self._losses_without
        if self.estimator_ is None:
            return np.empty(0)
        return self.estimator_.feature_importances_[self._selected.argsort().argsort()]

    def _panel(self, X: Any) -> Any:
        """Return the selected columns of X, as `model_` reads them."""
        matrix, positions = self._convert(X)[0], np.sort(self._selected)
        if self._model is None or self._is_blend:
            return Converted(matrix_columns(matrix, positions), self.n_jobs)
        return take_features(self._schema, X, positions, type(self).__name__)

    def predict(self, X: Any) -> np.ndarray:
        """Predict from the full table, or from one with only the selected columns."""
        if self.model_ is None:
            task, n_rows = fitted_task(self), self._convert(X)[0].n_rows
            return task.decode(np.repeat(task.predict(self._mean_outputs[None]), n_rows, axis=0))
        return self.model_.predict(self._panel(X))

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, in the order of `classes_`."""
        if self.model_ is None:
            return np.tile(self._mean_outputs, (self._convert(X)[0].n_rows, 1))
        return self.model_.predict_proba(self._panel(X))

    def _explained_columns(self, X: Any) -> Any:
        if self.model_ is None:
            raise ValueError(f"{type(self).__name__} selected no features, so it has no model.")
        self._convert(X)  # refuses what `predict` would
        return take_features(self._schema, X, np.sort(self._selected), type(self).__name__)

    def shap_values(self, X: Any) -> ShapValues:
        """Those of `model_`, with a column for each selected feature in its training order."""
        found = shap_values(self.model_, self._explained_columns(X))
        return replace(found, feature_names=self._schema.labels()[self.support_])

    def partial_dependence(
        self,
        X: Any,
        features: Any,
        kind: str = "average",
        grid_resolution: int = 100,
        custom_values: Mapping[str | int, Any] | None = None,
        **options: Any,
    ) -> PartialDependence:
        """That of `model_` on selected features. Positions are those of the training table."""
        columns, kept = self._explained_columns(X), np.sort(self._selected).tolist()

        def place(feature: str | int) -> int:
            if (position := self._schema.position(feature)) not in kept:
                raise ValueError(f"Feature {feature!r} was not selected.")
            return kept.index(position)

        if isinstance(custom_values, Mapping):
            custom_values = {place(feature): values for feature, values in custom_values.items()}
        places = [place(feature) for feature in as_list(features)]
        found = partial_dependence(
            self.model_, columns, places, kind, grid_resolution, custom_values, **options
        )
        return relabelled(found, [self._schema.label(kept[at]) for at in places])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy for classes, and R² otherwise."""
        predicted = self.predict(X)
        return fitted_task(self).score(y, predicted, sample_weight)


class Plan(NamedTuple):
    """A selector's validated parameters: the forest's, its own, and the task."""

    spec: RegularizedSpec
    ranker: Ranker
    final_model: FinalModel
    decision: Decision

    @staticmethod
    def of(selector: BaseForestSelector, X: Any, y: Any, groups: Any = None) -> Plan:
        validate_parameters(selector)
        estimator, given, reason = selector.estimator, selector.final_model, "as the estimator says"
        if estimator is None:
            task = (
                None if isinstance(given, str) or selector.task != "auto" else declared_task(given)
            )
            if task is None:
                task, reason = resolve_task(
                    selector.task, X, y, n_jobs=selector.n_jobs, groups=groups
                )
            estimator = default_forest(task)
        spec = regularized_spec(seeded_forest(estimator, selector.n_jobs, selector.random_state))
        if selector.task not in ("auto", spec.task.name):
            raise ValueError(f"task is {selector.task!r}, but estimator is a {spec.owner}.")
        final = FinalModel.checked(given, spec)
        ranker = Ranker(
            selector.costs, selector.budget, selector.method, selector.screen, final.judges
        )
        return Plan(spec, ranker, final, Decision(spec.task, reason))
