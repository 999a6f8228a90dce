"""Choosing the number of features too, with an error that the choice has not seen."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from leanforest._bagging.estimator import BaseForest
from leanforest._base import plotting
from leanforest._base.estimator import check_fitted
from leanforest._base.executor import run_each
from leanforest._base.folds import Fold, several_folds
from leanforest._base.parameters import Constraints, count_from
from leanforest._base.scoring import (
    Scorer,
    as_error,
    fit_baseline,
    standard_deviation,
    standard_error,
)
from leanforest._base.training import FitArguments
from leanforest._data.conversion import take_features
from leanforest._data.scale import unit_of
from leanforest._data.tasks import Target
from leanforest._io.state import commit, is_array, require
from leanforest._public import set_module
from leanforest.selection._base import SHARED_CONSTRAINTS, BaseForestSelector, Plan
from leanforest.selection._size import chosen_place, sizes_to_try, squared_errors

# These are reported, but the proper score chooses k. Accuracy would overlook a rare class.
_ONLY_REPORTED = "accuracy", "r2", "neg_root_mean_squared_error"


class _FoldInputs(NamedTuple):
    plan: Plan
    rows: FitArguments
    target: Target
    scorer: Scorer
    sizes: list[int]


def _score_fold(shared: _FoldInputs, fold: Fold) -> np.ndarray:
    """Return a row for each size, and last one for all features.

    It holds the held-out score, the mean loss, and the variance of that mean.
    """
    spec, ranker, final_model, _ = shared.plan
    train, test = (shared.rows.take(part) for part in fold)
    data = spec.read(*train)
    rankings = ranker.rank(spec, data, shared.sizes[-1])
    weights = shared.target.weights(shared.rows.sample_weight, spec.class_weight)
    weights = weights[fold.test] / unit_of(weights) if weights.size else np.ones(len(test.y))
    shares = weights / (weights.sum() or 1)

    def scores(model: BaseEstimator, X: Any) -> tuple[float, float, float]:
        losses = squared_errors(model, X, shared.target, fold.test)
        variance = np.square(shares * (losses - shares @ losses)).sum()
        return shared.scorer(model, test._replace(X=X)), shares @ losses, variance

    panels = [tuple(sorted(rankings.panel(size))) for size in shared.sizes]
    distinct = [list(panel) for panel in dict.fromkeys(panels) if panel]
    found: dict[tuple[int, ...], tuple[float, float, float]] = {}
    if () in panels:
        found[()] = scores(fit_baseline(spec.task, train), test.X)
    models = final_model.on_panels(spec, data, rankings.judge, distinct)
    for panel, model in zip(distinct, models, strict=True):
        X = take_features(data.schema, test.X, np.array(panel), spec.owner)
        found[tuple(panel)] = scores(model, X)
    on_all = final_model.on_all_features(spec, data, rankings.judge.data)
    return np.array([*map(found.get, panels), scores(on_all, test.X)])


def _mean_losses(found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `_score_fold`'s results, return each mean loss with its standard error.

    That error comes from the rows, since a handful of folds would measure it poorly.
    """
    return found[..., 1].mean(axis=0), np.sqrt(found[..., 2].sum(axis=0)) / len(found)


@set_module("leanforest")
class ForestSelectorCV(BaseForestSelector):
    """Select features for as long as they lower the held-out loss, and estimate the error.

    Guides, screening and the search run afresh inside each fold. The parameters and attributes
    of `ForestSelector` apply; only the additions follow.

    Parameters
    ----------
    max_features_to_select : int
        The largest k to try.
    min_features_to_select : int
        The smallest k to choose. `cv_results_` holds the smaller ones too.
    cv : int, splitter or list of (train, test)
        A number of folds shuffles the rows, balances classes, and keeps `groups` whole.
    scoring : str, callable or None
        What is reported, as in scikit-learn: by default R², or accuracy for classes. The squared
        error or the Brier score chooses k beside those two and RMSE; any other score does itself.

    Attributes
    ----------
    n_features_ : int
        The chosen k.
    cv_results_ : dict of arrays
        `n_features`, `mean_test_score`, `std_test_score`, `sem_test_score` (the standard error)
        and `split0_test_score`, ... `mean_test_loss` and `sem_test_loss` are those of the Brier
        score, or of the squared error over the variance of y.
        Its best entry is optimistic, having been picked.
    cv_score_ : float
        The estimate of future performance: the mean of `cv_scores_`.
    cv_scores_ : ndarray
        Each fold's score at the k that the other folds choose.
    all_features_score_, all_features_scores_ : float, ndarray
        The same for a blend on all features, or a forest if that is the final model.
    all_features_loss_ : float
        That model's counterpart of `mean_test_loss`.
    scoring_ : str
        The name of the score.
    """

    cv_results_: dict[str, np.ndarray]
    all_features_scores_: np.ndarray
    all_features_loss_: float
    scoring_: str

    _parameter_constraints: ClassVar[Constraints] = SHARED_CONSTRAINTS | {
        "max_features_to_select": [count_from(1)],
        "min_features_to_select": [count_from(1)],
        "cv": ["cv_object"],
        "scoring": [str, callable, None],
    }

    def __init__(
        self,
        estimator: BaseForest | None = None,
        max_features_to_select: int = 20,
        cv: Any = 5,
        scoring: Any = None,
        *,
        min_features_to_select: int = 1,
        costs: Any = None,
        budget: float | None = None,
        method: str = "search",
        screen: float | None = None,
        final_model: Any = "blend",
        task: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.max_features_to_select = max_features_to_select
        self.min_features_to_select = min_features_to_select
        self.cv = cv
        self.scoring = scoring
        self.costs = costs
        self.budget = budget
        self.method = method
        self.screen = screen
        self.final_model = final_model
        self.task = task
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose k, select and refit. Rows with the same label in `groups` share a fold."""
        plan = Plan.of(self, X, y, groups)
        spec, ranker = plan.spec, plan.ranker
        data = spec.read(X, y, sample_weight)
        most = min(self.max_features_to_select, spec.max_selected or self.max_features_to_select)
        limits = ranker.constraints(spec, data, most)
        rows, scorer = data.arguments(), Scorer.of(self.scoring, spec.task)
        folds = several_folds(5 if self.cv is None else self.cv, data.target, groups, spec.seed)
        sizes = sizes_to_try(max(1, len(limits.always)), limits.count)
        if self.min_features_to_select > max(sizes[-1], 1):
            raise ValueError(
                f"min_features_to_select is {self.min_features_to_select}, but at most "
                f"{sizes[-1]} features can be selected."
            )
        first = int(np.searchsorted(sizes[:-1], self.min_features_to_select))

        def choose(found: np.ndarray) -> int:
            losses, errors = _mean_losses(found[:, :-1])
            if scorer.name not in _ONLY_REPORTED:
                scores = found[:, :-1, 0]
                losses = -scores.mean(axis=0)
                errors = standard_error(scores) if len(scores) > 1 else np.zeros(len(sizes))
            return max(first, chosen_place(np.array(sizes), losses, errors))

        in_folds = replace(spec, categorical_features=data.schema.categorical_features())
        shared = _FoldInputs(plan._replace(spec=in_folds), rows, data.target, scorer, sizes)
        found = np.array(run_each(_score_fold, shared, folds, "folds"))
        scores, on_all = found[:, :-1, 0], found[:, -1, 0]
        unseen = np.array(
            [row[choose(np.delete(found, at, axis=0))] for at, row in enumerate(scores)]
        )
        rankings = ranker.rank(spec, data, limits.count)
        selected = rankings.panel(sizes[choose(found)])
        losses, errors = _mean_losses(found)
        results = {
            "n_features": np.array(sizes),
            "mean_test_score": scores.mean(axis=0),
            "std_test_score": standard_deviation(scores),
            "sem_test_score": standard_error(scores),
            "mean_test_loss": losses[:-1],
            "sem_test_loss": errors[:-1],
        } | {f"split{at}_test_score": row for at, row in enumerate(scores)}
        fitted = {
            "cv_results_": results,
            "cv_score_": float(unseen.mean()),
            "cv_scores_": unseen,
            "all_features_score_": float(on_all.mean()),
            "all_features_scores_": on_all,
            "all_features_loss_": float(losses[-1]),
            "scoring_": scorer.name,
        }
        return commit(self, self._refitted(plan, data, rankings, selected) | fitted)

    def _check_state(self) -> None:
        super()._check_state()
        n_sizes = len(self.cv_results_["n_features"])
        columns = self.cv_results_.values()
        require(all(is_array(column, "if", n_sizes) for column in columns), "cv_results_")
        require(is_array(self.all_features_scores_, "f", None), "all_features_scores_")
        require(isinstance(self.scoring_, str), "scoring_")

    def plot(self, ax: Any = None) -> Any:
        """Draw what chose k against k, beside the model on all features; return the axes."""
        check_fitted(self)
        results = self.cv_results_
        errors, label = as_error(results["mean_test_score"], self.scoring_)
        spread, on_all = (
            results["sem_test_score"],
            as_error(self.all_features_scores_, self.scoring_)[0].mean(),
        )
        if self.scoring_ == "accuracy" and "mean_test_loss" in results:
            errors, spread = results["mean_test_loss"], results["sem_test_loss"]
            on_all, label = self.all_features_loss_, "Held-out Brier score"
        return plotting.error_against_size(
            *(ax, results["n_features"], errors, spread),
            chosen=self.n_features_,
            all_label=f"All {self.n_features_in_:,} features",
            error_on_all=on_all,
            title=label,
        )
