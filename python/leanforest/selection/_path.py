"""What a regularized forest selects, and how well it predicts, as its penalty varies."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from leanforest import _plotting
from leanforest._tasks import run_tasks
from leanforest.selection._folds import Fold, Judge, Rows, as_error, make_folds, standard_error
from leanforest.selection._forests import resolved_forest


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
        ax = _plotting.axes(ax)
        errors, label = as_error(self.mean_test_score, self.scoring)
        spread = standard_error(self.test_scores.T)
        if all(isinstance(value, Real) and not isinstance(value, bool) for value in self.values):
            places = np.array(self.values, float)
        else:
            places = np.arange(len(self.values))
            ax.set_xticks(places, [_plotting.text(value, 14) for value in self.values])
        order = places.argsort()
        ax.errorbar(places[order], errors[order], spread[order], fmt="o-", color=_plotting.MAIN)
        style = {"textcoords": "offset points", "ha": "center", "color": _plotting.ACCENT}
        for place, top, count in zip(places, errors + spread, self.n_selected, strict=True):
            ax.annotate(f"{count:,}", (place, top), (0, 4), **style)
        ax.margins(y=0.12)
        ax.set_title("Features selected", loc="right", fontsize="small", color=_plotting.ACCENT)
        ax.set(xlabel=self.param, ylabel=label)
        return ax


class _Study(NamedTuple):
    forests: list[Any]
    rows: Rows
    judge: Judge
    folds: list[Fold]


def _fit_one(study: _Study, item: tuple[int, int | None]) -> tuple[np.ndarray, float]:
    """Return the selected positions and the score of one forest on one fold, or on all rows."""
    forest, fold = clone(study.forests[item[0]]), item[1]
    if fold is None:
        return forest.fit(*study.rows)._selected, np.nan
    train, test = (study.rows.take(part) for part in study.folds[fold])
    return forest.fit(*train)._selected, study.judge(forest, test)


def selection_path(
    estimator: Any,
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
    forest, values = resolved_forest(estimator, y), list(values)
    if not values:
        raise ValueError("values must hold at least one value.")
    forests = [clone(forest).set_params(**{param: value}) for value in values]
    for each in forests:
        each._check_parameters()
    if param == "guide_strength" and forest.guide is None:
        raise ValueError("guide_strength has no role when guide=None.")
    data = forest._read(X, y, sample_weight)
    rows, judge = Rows.of(data), Judge.of(scoring, forest)
    folds = make_folds(cv, rows, groups, forest)
    items = [(at, fold) for at in range(len(values)) for fold in (None, *range(len(folds)))]
    found = run_tasks(_fit_one, _Study(forests, rows, judge, folds), items)

    shape = len(values), 1 + len(folds)
    on_all_rows = [selected for selected, _ in found[:: shape[1]]]
    names = None if data.schema.names is None else np.array(data.schema.names, dtype=object)
    return SelectionPath(
        param,
        values,
        [selected if names is None else names[selected] for selected in on_all_rows],
        np.array([np.isin(np.arange(data.schema.n_features), each) for each in on_all_rows]),
        np.reshape([score for _, score in found], shape)[:, 1:],
        np.reshape([len(selected) for selected, _ in found], shape)[:, 1:],
        judge.name,
    )
