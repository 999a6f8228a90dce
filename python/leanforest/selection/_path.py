"""What a regularized forest selects, and how well it predicts, as its penalty varies."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from leanforest._bagging.estimator import BaseForest, check_forest
from leanforest._base import plotting
from leanforest._base.executor import run_each
from leanforest._base.folds import Fold, several_folds
from leanforest._base.scoring import Scorer, as_error, standard_error
from leanforest._base.task_guess import decide_task
from leanforest._base.training import FitArguments
from leanforest._public import set_module
from leanforest.selection._forests import default_forest, regularized_spec, seeded_forest


@set_module("leanforest")
@dataclass(frozen=True)
class SelectionPath:
    """The result of `selection_path`, with an entry or a row for each of `values`.

    `selected_features` and `supports` come from fits on all rows. `test_scores` and
    `fold_sizes` have a column for each fold.
    """

    param: str
    values: list[Any]
    selected_features: list[np.ndarray]
    supports: np.ndarray
    test_scores: np.ndarray
    fold_sizes: np.ndarray
    scoring: str

    @property
    def n_selected(self) -> np.ndarray:
        return self.supports.sum(axis=1)

    @property
    def mean_test_score(self) -> np.ndarray:
        return self.test_scores.mean(axis=1)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each value."""
        return pd.DataFrame(
            {
                self.param: self.values,
                "n_selected": self.n_selected,
                "mean_test_score": self.mean_test_score,
                "sem_test_score": standard_error(self.test_scores.T),
                "selected_features": [features.tolist() for features in self.selected_features],
            }
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw held-out error against the parameter, with the number selected at each point."""
        ax = plotting.axes(ax)
        errors, label = as_error(self.mean_test_score, self.scoring)
        spread = standard_error(self.test_scores.T)
        if all(isinstance(value, Real) and not isinstance(value, bool) for value in self.values):
            places = np.array(self.values, float)
        else:
            places = np.arange(len(self.values))
            ax.set_xticks(places, [plotting.text(value, 14) for value in self.values])
        order = places.argsort()
        ax.errorbar(places[order], errors[order], spread[order], fmt="o-", color=plotting.MAIN)
        style = {"textcoords": "offset points", "ha": "center", "color": plotting.ACCENT}
        for place, top, count in zip(places, errors + spread, self.n_selected, strict=True):
            ax.annotate(f"{count:,}", (place, top), (0, 4), **style)
        ax.margins(y=0.12)
        ax.set_title("Features selected", loc="right", fontsize="small", color=plotting.ACCENT)
        ax.set(xlabel=self.param, ylabel=label)
        return ax


class _PathInputs(NamedTuple):
    forests: list[BaseForest]
    rows: FitArguments
    scorer: Scorer
    folds: list[Fold]


class _Outcome(NamedTuple):
    selected_features: np.ndarray
    support: np.ndarray
    score: float


def _fit_one(shared: _PathInputs, item: tuple[int, int | None]) -> _Outcome:
    """Fit one forest on one fold, or on all rows, where it has no score."""
    forest, fold, score = clone(shared.forests[item[0]]), item[1], np.nan
    if fold is None:
        forest.fit(*shared.rows)
    else:
        train, test = (shared.rows.take(part) for part in shared.folds[fold])
        score = shared.scorer(forest.fit(*train), test)
    return _Outcome(forest.selected_features_, forest.support_, score)


@set_module("leanforest")
def selection_path(
    estimator: BaseForest | None,
    X: Any,
    y: Any,
    param: str,
    values: Iterable[Any],
    cv: Any = 5,
    *,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
) -> SelectionPath:
    """Fit a regularized forest for each of `values` of `param`, on all rows and in each fold.

    All values share the folds and the seed. `cv`, `scoring` and `groups` are as in
    `ForestSelectorCV`; threads and the seed are the estimator's.
    """
    if estimator is None:
        remedy = "Set estimator to a RegularizedForestRegressor or a RegularizedForestClassifier."
        estimator = default_forest(decide_task(X, y, remedy, groups=groups).task)
    forest, values = seeded_forest(estimator), deepcopy(list(values))
    if not values:
        raise ValueError("values must hold at least one value.")
    forests = [clone(forest).set_params(**{param: value}) for value in values]
    for each in forests:
        check_forest(each)
    spec = regularized_spec(forest)
    if param == "guide_strength" and spec.guide is None:
        raise ValueError("guide_strength has no role when guide=None.")
    data = spec.read(X, y, sample_weight)
    if param != "categorical_features":
        for each in forests:
            each.set_params(categorical_features=data.schema.categorical_features())
    rows, scorer = data.arguments(), Scorer.of(scoring, spec.task)
    folds = several_folds(cv, data.target, groups, spec.seed)
    items = [(at, fold) for at in range(len(values)) for fold in (None, *range(len(folds)))]
    found = run_each(_fit_one, _PathInputs(forests, rows, scorer, folds), items)

    shape = len(values), 1 + len(folds)
    on_all_rows = found[:: shape[1]]
    return SelectionPath(
        param,
        values,
        [each.selected_features for each in on_all_rows],
        np.array([each.support for each in on_all_rows]),
        np.reshape([each.score for each in found], shape)[:, 1:],
        np.reshape([len(each.selected_features) for each in found], shape)[:, 1:],
        scorer.name,
    )
