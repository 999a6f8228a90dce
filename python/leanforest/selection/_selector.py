"""The best k features, or the best within a budget."""

from typing import Any, ClassVar, Self

from leanforest._bagging.estimator import BaseForest
from leanforest._base import plotting
from leanforest._base.parameters import Constraints, count_from
from leanforest._base.training import TrainingData
from leanforest._data.messages import warn
from leanforest._io.state import commit
from leanforest._public import set_module
from leanforest.selection._base import SHARED_CONSTRAINTS, BaseForestSelector, Plan
from leanforest.selection._search import Rankings


@set_module("leanforest")
class ForestSelector(BaseForestSelector):
    """Select the best k features, or the best within a budget, and fit a model on them.

    The selection has seen every row, so no error on these rows is honest, not even the out-of-bag
    error of `estimator_`. `ForestSelectorCV` gives one that is.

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
        First drop the columns that a `CorrelationScreen` with this threshold would. That speeds
        the search, though not its reference, and loses features that matter only in combination.
    final_model : "blend", "linear", "forest" or an estimator
        What predicts from the selection, and what the search chooses features for. "linear" is
        ridge or logistic regression. If `estimator` has `monotonic_cst`, a blend is its forest.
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
    model_ : estimator or None
        The final model, on the columns of `transform(X)`. If nothing is selected it is None, and
        `predict` gives the mean or the commonest class.
    coef_, intercept_ : ndarray, float
        Those of a linear `model_`, in the columns' own units. `term_names_` names them.
    estimator_ : RandomForestRegressor, RandomForestClassifier or None
        A plain forest on the same columns.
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
        final_model: Any = "blend",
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
        self.final_model = final_model
        self.task = task
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Select and refit. If this fails or is interrupted, the earlier fit stays as it was."""
        return commit(self, self._refitted(*choose_features(self, X, y, sample_weight)))

    def plot(self, ax: Any = None) -> Any:
        """Draw what the model loses without each selected feature, and return the axes."""
        is_stored = self._losses_without is not None
        title = "Held-out loss without the feature" if is_stored else "Importance in the forest"
        return plotting.ranking(ax, self.selected_features_, self._importances(), title)


def choose_features(
    selector: ForestSelector, X: Any, y: Any, sample_weight: Any
) -> tuple[Plan, TrainingData, Rankings, list[int]]:
    """Select as `fit` does, but neither fit a model nor look for substitutes."""
    plan, wanted = Plan.of(selector, X, y), selector.n_features_to_select
    data = plan.spec.read(X, y, sample_weight)
    rankings = plan.ranker.rank(plan.spec, data, wanted)
    selected = rankings.panel()
    if selector.budget is None and len(selected) < (wanted or 0):
        warn(
            f"n_features_to_select={wanted}, but only {len(selected)} features can be "
            "selected; all of them are."
        )
    return plan, data, rankings, selected
