"""The public blends."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, is_classifier
from sklearn.utils import Tags

from leanforest._base.estimator import Regressor, check_fitted, check_parameters
from leanforest._base.parameters import Constraints, draw_seed, shared_constraints
from leanforest._base.training import TrainingData
from leanforest._compat import StrOptions
from leanforest._data.tasks import Classification, Regression, Task, estimator_for, fitted_task
from leanforest._io.state import commit, require
from leanforest._public import set_module
from leanforest.blend._boosted import MOST_OUTPUTS
from leanforest.blend._data import BlendData
from leanforest.blend._fit import MEMBERS, fit_blend
from leanforest.blend._links import link_for
from leanforest.blend._parts import Linear
from leanforest.blend._scorer import BlendScorer, check_parts, restored_parts, stored_parts
from leanforest.boosting._linear import term_names, term_table
from leanforest.inspection._explainers import ExplainedModel
from leanforest.inspection._methods import Explanations

_LINEAR_MEMBERS, _BOOSTED_MEMBERS = {"ridge", "lasso"}, {"lasso", "boosting"}
# No probability is smaller, so its logarithm is finite and its complement is not 1.
_LEAST_PROBABILITY = 1e-15


class Blend(Explanations, ExplainedModel):
    _task: ClassVar[type[Task]]
    _parameter_constraints: ClassVar[Constraints] = {
        "members": [list, tuple, None]
    } | shared_constraints("categorical_features", "n_jobs", "random_state")

    members: Sequence[str] | None
    categorical_features: Any
    random_state: Any
    weights_: dict[str, float]
    _parts: list[dict[str, Any]]
    _intercept: np.ndarray

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit and weigh the members. If this fails, the earlier fit stays as it was."""
        check_parameters(self)
        names = MEMBERS if self.members is None else self.members
        if not names or not all(name in MEMBERS and names.count(name) == 1 for name in names):
            raise ValueError(f"members must list some of {MEMBERS}, each once; got {names!r}.")
        listed, owner = self.categorical_features, type(self).__name__
        data = TrainingData.read(X, y, sample_weight, self._task, listed, owner)
        weights = data.weights(getattr(self, "class_weight", None))
        rows = BlendData.of(data, weights, draw_seed(self.random_state), self.n_jobs)
        if set(names) <= _BOOSTED_MEMBERS and (count := rows.targets.shape[1]) > MOST_OUTPUTS:
            raise ValueError(
                f"members {names!r} take up to {MOST_OUTPUTS} classes or outputs, but y has "
                f"{count}. Add 'ridge', 'forest' or 'kernel'."
            )
        return commit(self, _attributes(rows, data.target.task, names))

    def _explainer(self) -> BlendScorer:
        return BlendScorer(restored_parts(self._parts), self._intercept, fitted_task(self))

    def _check_state(self) -> None:
        super()._check_state()
        scorer = self._explainer()
        check_parts(scorer, self._schema.n_features)
        require(isinstance(self.weights_, dict), "weights_")
        require((scorer.task.classes is not None) == is_classifier(self), "classes_")
        if scorer.task.classes is not None:
            n_outputs = scorer.task.n_free_outputs(len(scorer.task.classes))
            require(scorer.n_outputs == n_outputs, "classes_")

    def _scores(self, X: Any) -> np.ndarray:
        matrix, runner = self._convert(X)
        return self._explainer().scores(matrix, runner)

    def _linear_model(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients, with a row for each output, and the intercepts."""
        check_fitted(self)
        if not self.weights_.keys() <= _LINEAR_MEMBERS:
            raise AttributeError("Only a blend whose members are all linear has coefficients.")
        table, intercept = term_table(self._schema), self._intercept.copy()
        coefficients = np.zeros((len(table), len(intercept)))
        for part, factors in self._explainer().parts:
            assert isinstance(part, Linear)
            terms = part.terms
            slopes = part.coefficients * factors / terms.scales[:, None]
            places = np.searchsorted(table[:, 0], terms.features) + np.maximum(terms.levels, 0)
            coefficients[places] += slopes
            intercept += part.intercept * factors - terms.means @ slopes
        return coefficients.T, intercept

    def _has_one_row(self) -> bool:
        return not is_classifier(self) and len(self._intercept) == 1

    @property
    def coef_(self) -> np.ndarray:
        coefficients = self._linear_model()[0]
        return coefficients[0] if self._has_one_row() else coefficients

    @property
    def intercept_(self) -> Any:
        intercept = self._linear_model()[1]
        return float(intercept[0]) if self._has_one_row() else intercept

    @property
    def term_names_(self) -> np.ndarray:
        check_fitted(self)
        return term_names(self._schema, term_table(self._schema))


def _attributes(data: BlendData, task: Task, names: Sequence[str]) -> dict[str, Any]:
    """Fit, and return what model files store."""
    blend = fit_blend(data, names)
    parts = blend.parts
    if set(names) <= _LINEAR_MEMBERS:  # then `coef_` must give the predictions, however far out
        parts = [(part.unbounded(), factors) for part, factors in parts if isinstance(part, Linear)]
    fitted = {"_schema": data.schema, "weights_": blend.weights}
    fitted |= {"_parts": stored_parts(parts), "_intercept": blend.intercept}
    return fitted | task.attributes()


@set_module("leanforest")
class BlendRegressor(Regressor, Blend):
    """Linear, tree and kernel models, weighted by their error on rows that they did not see.

    It needs no tuning, and takes any table that the forests take.

    Parameters
    ----------
    members : list of str or None
        Some of "ridge", "lasso", "forest", "boosting" and "kernel". None takes all.
    categorical_features, n_jobs, random_state
        As for the forests.

    Attributes
    ----------
    weights_ : dict
        Each member's share. They add up to 1, or are all 0 if the blend is a constant.
    coef_, intercept_ : ndarray, float
        Only if all members are linear. They are in the units of X and y.
    term_names_ : ndarray of str
        What each coefficient belongs to: "feature", or "feature=level".
    """

    _task = Regression

    def __init__(
        self,
        members: Sequence[str] | None = None,
        *,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._set_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def predict(self, X: Any) -> np.ndarray:
        """Return a number for each row, or a column for each output."""
        return Regression.predict(self._scores(X))


@set_module("leanforest")
class BlendClassifier(ClassifierMixin, Blend):
    """`BlendRegressor` for classes, with scikit-learn's `class_weight`.

    The members are added on the scale of the log-odds, with the weights that give the lowest
    held-out log-loss. That also calibrates the probabilities, none of which is 0.
    """

    _task = Classification
    _parameter_constraints: ClassVar[Constraints] = Blend._parameter_constraints | {  # noqa: SLF001
        "class_weight": [StrOptions({"balanced"}), dict, None]
    }

    classes_: np.ndarray

    def __init__(
        self,
        members: Sequence[str] | None = None,
        *,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._set_parameters(locals())

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of the second of two classes, or else a score for each class."""
        return Regression.predict(self._scores(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, in the order of `classes_`."""
        scores, link = self._scores(X), link_for(fitted_task(self))
        return link.all_outputs(link.means(scores)).clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class."""
        matrix, runner = self._convert(X)
        likeliest = self._explainer().likeliest(matrix, runner)
        return self.classes_[likeliest]


BLENDS: tuple[type[Blend], ...] = (BlendRegressor, BlendClassifier)


def fitted_blend(data: BlendData, task: Task, names: Sequence[str]) -> Blend:
    """Fit these members, and return the public estimator that holds the result."""
    blend = estimator_for(type(task), BLENDS).set_params(
        members=list(names),
        categorical_features=data.schema.categorical_features() or "from_dtype",
        n_jobs=data.n_jobs,
        random_state=data.seed,
    )
    return commit(blend, _attributes(data, task, names))
