"""How folds are made and run."""

import pickle
from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold
from support.selection import forest

from leanforest import (
    ComponentwiseBoostingRegressor,
    ForestSelectorCV,
    StabilitySelector,
    risk_curve,
    selection_path,
)
from leanforest._base.executor import using_executor


def test_groups_stay_whole(rng):
    groups = np.repeat(np.arange(30), 5)
    X, y = rng.random((30, 4))[groups], rng.normal(size=30)[groups]
    selector = ForestSelectorCV(forest(), 2, method="guided")
    assert selector.fit(X, y).cv_score_ > 0.9
    for cv in 3, GroupKFold(3):
        assert selector.set_params(cv=cv).fit(X, y, groups=groups).cv_score_ < 0.2
    with pytest.raises(ValueError, match="both sides"), pytest.warns(UserWarning, match="ignored"):
        selector.set_params(cv=KFold(4)).fit(X, y, groups=groups)


@pytest.mark.parametrize(
    ("cv", "message"),
    [([([0, 1], [2, 3])], "at least 2 folds"), ([([0, 1], [1, 2])] * 2, "other rows")],
)
def test_unusable_folds(two_causes, cv, message):
    with pytest.raises(ValueError, match=message):
        ForestSelectorCV(forest(), cv=cv).fit(*two_causes)


def test_groups_may_be_a_single_column(two_causes):
    selector, groups = ForestSelectorCV(forest(), 2, method="guided"), np.arange(180) % 10
    expected = selector.fit(*two_causes, groups=groups).cv_scores_
    assert np.array_equal(selector.fit(*two_causes, groups=groups[:, None]).cv_scores_, expected)


def test_a_row_without_a_group_is_refused_everywhere(two_causes):
    groups = np.where(np.arange(180) == 7, np.nan, np.arange(180) % 10)
    for call in (
        ForestSelectorCV(forest()).fit,
        StabilitySelector(forest()).fit,
        partial(risk_curve, ComponentwiseBoostingRegressor()),
        partial(risk_curve, ComponentwiseBoostingRegressor(), cv=3),
    ):
        with pytest.raises(ValueError, match="groups is missing in 1 row"):
            call(*two_causes, groups=groups)


def test_another_executor_gives_the_same_results(two_causes):
    calls = []

    def pickled_and_reversed(function, shared, items):
        calls.append(len(items))
        tasks = [pickle.dumps((function, shared, item)) for item in items]
        return [run(*arguments) for run, *arguments in map(pickle.loads, tasks[::-1])][::-1]

    def results():
        cv = ForestSelectorCV(forest(), 2, KFold(2).split(two_causes[0]), method="guided")
        return [
            cv.fit(*two_causes).cv_scores_,
            StabilitySelector(forest(), 3).fit(*two_causes).frequencies_,
            selection_path(forest(), *two_causes, "gain_factor", [0.5], 3).test_scores,
        ]

    with using_executor(pickled_and_reversed):
        elsewhere = results()
    assert all(map(np.array_equal, elsewhere, results(), strict=True))
    assert calls == [2, 3, 4]
