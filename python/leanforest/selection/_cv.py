"""Choosing the number of features too, with an error that the choice has not seen."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from leanforest._bagging.estimator import BaseForest
from leanforest._bagging.spec import RegularizedSpec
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
from leanforest._data.adapters import take_columns
from leanforest._io.state import commit, is_array, require
from leanforest._public import set_module
from leanforest.forest._families import fitted_estimator
from leanforest.selection._forests import refit
from leanforest.selection._ranking import Ranker
from leanforest.selection._selector import SHARED_CONSTRAINTS, BaseForestSelector, selector_spec

# Up to this many features every k is scored; beyond, each is a tenth above the last.
_EVERY_SIZE = 30


class _FoldInputs(NamedTuple):
    ranker: Ranker
    spec: RegularizedSpec
    rows: FitArguments
    scorer: Scorer
    sizes: list[int]
    most: int


def _sizes(fewest: int, most: int) -> list[int]:
    sizes = [min(fewest, most)]
    while sizes[-1] < most:
        sizes.append(min(most, sizes[-1] + 1 + (sizes[-1] >= _EVERY_SIZE) * sizes[-1] // 10))
    return sizes


def _score_fold(shared: _FoldInputs, fold: Fold) -> list[float]:
    """Return the held-out score at each size, and then that of the forest on all features."""
    spec, scorer = shared.spec, shared.scorer
    train, test = (shared.rows.take(part) for part in fold)
    data = spec.read(*train)
    ranking = shared.ranker.rank(spec, data, shared.most)[0]

    def score(size: int) -> float:
        if not size:
            return scorer(fit_baseline(spec.task, train), test)
        kept = np.sort(ranking[:size])
        return scorer(refit(spec, data, kept), test._replace(X=take_columns(test.X, kept)))

    # A budget may leave fewer features than were asked for.
    sizes = [min(size, len(ranking)) for size in shared.sizes]
    scores = {size: score(size) for size in set(sizes)}
    return [*(scores[size] for size in sizes), scorer(fitted_estimator(spec.plain(), data), test)]


def one_standard_error(scores: np.ndarray) -> int:
    """Return the first column of folds x sizes whose mean is within one error of the best."""
    means = scores.mean(axis=0)
    best = means.argmax()
    margin = standard_error(scores[:, best]) if len(scores) > 1 else 0.0
    return int(np.argmax(means >= means[best] - margin))


@set_module("leanforest")
class ForestSelectorCV(BaseForestSelector):
    """Select the fewest features whose held-out score is within one standard error of the best.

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
        As in scikit-learn; by default R², or accuracy for classes.

    Attributes
    ----------
    n_features_ : int
        The chosen k.
    cv_results_ : dict of arrays
        `n_features`, `mean_test_score`, `std_test_score`, `sem_test_score` (the standard error)
        and `split0_test_score`, ... Its best entry is optimistic, having been picked.
    cv_score_ : float
        The estimate of future performance: the mean of `cv_scores_`.
    cv_scores_ : ndarray
        Each fold's score at the k that the other folds choose.
    all_features_score_, all_features_scores_ : float, ndarray
        The same for a plain forest on all features.
    scoring_ : str
        The name of the score.
    """

    cv_results_: dict[str, np.ndarray]
    all_features_scores_: np.ndarray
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
        self.task = task
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose k, select and refit. Rows with the same label in `groups` share a fold."""
        spec, ranker, decision = selector_spec(self, X, y, groups)
        data = spec.read(X, y, sample_weight)
        most = min(self.max_features_to_select, spec.max_selected or self.max_features_to_select)
        limits = ranker.constraints(spec, data, most)
        rows, scorer = data.arguments(), Scorer.of(self.scoring, spec.task)
        folds = several_folds(5 if self.cv is None else self.cv, data.target, groups, spec.seed)
        sizes = _sizes(max(1, len(limits.always)), limits.count)
        if self.min_features_to_select > max(sizes[-1], 1):
            raise ValueError(
                f"min_features_to_select is {self.min_features_to_select}, but at most "
                f"{sizes[-1]} features can be selected."
            )
        first = int(np.searchsorted(sizes[:-1], self.min_features_to_select))

        def choose(scores: np.ndarray) -> int:
            return first + one_standard_error(scores[:, first:])

        in_folds = replace(spec, categorical_features=data.schema.categorical_features())
        shared = _FoldInputs(ranker, in_folds, rows, scorer, sizes, limits.count)
        found = np.array(run_each(_score_fold, shared, folds, "folds"))
        scores, on_all = found[:, :-1], found[:, -1]
        unseen = np.array(
            [row[choose(np.delete(scores, at, axis=0))] for at, row in enumerate(scores)]
        )
        ranking, constraints = ranker.rank(spec, data, limits.count)
        selected = ranking[: sizes[choose(scores)]]
        results = {
            "n_features": np.array(sizes),
            "mean_test_score": scores.mean(axis=0),
            "std_test_score": standard_deviation(scores),
            "sem_test_score": standard_error(scores),
        } | {f"split{at}_test_score": row for at, row in enumerate(scores)}
        fitted = {
            "cv_results_": results,
            "cv_score_": float(unseen.mean()),
            "cv_scores_": unseen,
            "all_features_score_": float(on_all.mean()),
            "all_features_scores_": on_all,
            "scoring_": scorer.name,
        }
        return commit(self, self._refitted(spec, data, selected, constraints, decision) | fitted)

    def _check_state(self) -> None:
        super()._check_state()
        n_sizes = len(self.cv_results_["n_features"])
        columns = self.cv_results_.values()
        require(all(is_array(column, "if", n_sizes) for column in columns), "cv_results_")
        require(is_array(self.all_features_scores_, "f", None), "all_features_scores_")
        require(isinstance(self.scoring_, str), "scoring_")

    def plot(self, ax: Any = None) -> Any:
        """Draw held-out error against k, beside the forest on all features; return the axes."""
        check_fitted(self)
        errors, label = as_error(self.cv_results_["mean_test_score"], self.scoring_)
        return plotting.error_against_size(
            ax,
            *(self.cv_results_["n_features"], errors, self.cv_results_["sem_test_score"]),
            chosen=self.n_features_,
            all_label=f"All {self.n_features_in_:,} features",
            error_on_all=as_error(self.all_features_scores_, self.scoring_)[0].mean(),
            title=label,
        )
