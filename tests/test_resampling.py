"""Cross-validated selection, stability and paths: nothing learns from held-out rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from leanforest import (
    CorrelationScreen,
    ForestSelector,
    ForestSelectorCV,
    RandomForestRegressor,
    StabilitySelector,
    selection_path,
)
from leanforest import RegularizedForestClassifier as Classifier
from leanforest import RegularizedForestRegressor as Regressor
from leanforest._tasks import using_executor
from leanforest.selection._cv import one_standard_error


@pytest.fixture
def data(rng):
    X = pd.DataFrame(rng.random((180, 8))).add_prefix("x")
    return X, (3 * X["x2"] + 2 * X["x5"] + rng.normal(0, 0.2, 180)).to_numpy()


def forest(**params):
    return Regressor(20, random_state=0, **params)


def test_the_one_standard_error_rule():
    # The best mean is 0.8, with a standard error of 0.1.
    assert one_standard_error(np.array([[0.6, 0.69, 0.71, 0.7], [0.6, 0.69, 0.71, 0.9]])) == 2


def test_a_smallest_k_limits_the_choice_but_not_the_curve(data):
    selector = ForestSelectorCV(forest(), 4, KFold(3), min_features_to_select=4).fit(*data)
    assert selector.n_features_ == 4 and list(selector.cv_results_["n_features"]) == [1, 2, 3, 4]
    assert selector.cv_score_ == pytest.approx(selector.cv_results_["mean_test_score"][-1])
    with pytest.raises(ValueError, match="min_features_to_select is 5, but at most 4"):
        selector.set_params(min_features_to_select=5).fit(*data)


def test_k_and_the_scores(data):
    X, y = data
    selector = ForestSelectorCV(forest(), 4, KFold(3)).fit(X, y)
    assert list(selector.selected_features_) == ["x2", "x5"] and selector.n_features_ == 2
    results = selector.cv_results_
    assert list(results["n_features"]) == [1, 2, 3, 4]
    scores = np.array([results[f"split{fold}_test_score"] for fold in range(3)])
    unseen = [scores[at, one_standard_error(np.delete(scores, at, 0))] for at in range(3)]
    assert selector.cv_score_ == pytest.approx(np.mean(unseen))
    at_most = cross_val_score(ForestSelector(forest(), 4), X, y, cv=KFold(3))
    assert scores[:, -1] == pytest.approx(at_most)
    plain = RandomForestRegressor(20, max_features=forest().max_features, random_state=0)
    assert selector.all_features_scores_ == pytest.approx(cross_val_score(plain, X, y, cv=KFold(3)))
    curve, on_all, _ = selector.plot().lines
    assert curve.get_ydata() == pytest.approx(1 - scores.mean(axis=0))
    assert on_all.get_ydata()[0] == pytest.approx(1 - selector.all_features_score_)


@pytest.mark.parametrize("screen", [None, 0.25])
def test_pure_noise_scores_as_chance(rng, screen):
    X, y = rng.normal(size=(80, 3000)), np.arange(80) % 2
    selector = ForestSelectorCV(Classifier(30), 5, screen=screen, random_state=0).fit(X, y)
    assert 0.33 < selector.cv_score_ < 0.67
    assert selector.score(X, y) > 0.95


def test_guides_see_training_rows_only(data):
    seen = []

    def guide(X, y):
        seen.append(set(X.index))
        return np.ones(X.shape[1])

    ForestSelectorCV(forest(guide=guide), 2, KFold(3), method="guided").fit(*data)
    assert seen == [*(set(train) for train, _ in KFold(3).split(data[0])), set(range(180))]


def test_groups_stay_whole(rng):
    groups = np.repeat(np.arange(30), 5)
    X, y = rng.random((30, 4))[groups], rng.normal(size=30)[groups]
    selector = ForestSelectorCV(forest(), 2, method="guided")
    assert selector.fit(X, y).cv_score_ > 0.9
    for cv in 3, GroupKFold(3):
        assert selector.set_params(cv=cv).fit(X, y, groups=groups).cv_score_ < 0.2
    with pytest.raises(ValueError, match="both sides"), pytest.warns(UserWarning, match="ignored"):
        selector.set_params(cv=KFold(4)).fit(X, y, groups=groups)


def test_scoring_with_weights_and_an_empty_selection(data, rng):
    X, y = data
    weights, scoring = rng.random(180), "neg_mean_absolute_error"
    selector = ForestSelectorCV(forest(), 1, KFold(2), scoring, screen=0.99).fit(X, y, weights)
    mean = np.full(90, np.average(y[90:], weights=weights[90:]))
    expected = mean_absolute_error(y[:90], mean, sample_weight=weights[:90])
    assert selector.n_features_ == 0 and selector.cv_scores_[0] == pytest.approx(-expected)
    assert selector.plot().get_ylabel() == "Held-out mean absolute error"


@pytest.mark.parametrize(
    ("cv", "message"),
    [([([0, 1], [2, 3])], "at least 2 folds"), ([([0, 1], [1, 2])] * 2, "other rows")],
)
def test_unusable_folds(data, cv, message):
    with pytest.raises(ValueError, match=message):
        ForestSelectorCV(forest(), cv=cv).fit(*data)


@pytest.mark.parametrize(
    "inner",
    [
        ForestSelector(forest(), 3, method="guided"),
        SelectKBest(f_regression, k=3),
        make_pipeline(CorrelationScreen(0.02), SelectKBest(f_regression, k=3)),
    ],
    ids=["ours", "foreign", "pipeline"],
)
def test_stability(data, inner):
    selector = StabilitySelector(inner, 10, 0.95, random_state=0).fit(*data)
    assert list(selector.selected_features_) == ["x2", "x5"]
    assert selector.frequencies_.sum() == pytest.approx(3)
    assert np.count_nonzero(selector.frequencies_) > 3
    assert selector.to_frame()["selected"].tolist() == [True] * 2 + [False] * 6
    assert selector.plot().patches[0].get_width() == 1


def test_skipping_the_refit_changes_no_vote(data, rng):
    class Refitting(ForestSelector):
        pass

    weights = rng.random(180)
    quick, whole = (
        StabilitySelector(make_pipeline(CorrelationScreen(0.02), kind(forest(), 3)), 3)
        .fit(*data, weights)
        .frequencies_
        for kind in (ForestSelector, Refitting)
    )
    assert np.array_equal(quick, whole)


def test_resamples_keep_classes_and_groups(data):
    X, y = data[0], np.arange(180) < 4
    seen = []

    def guide(X, y):
        seen.append((X.index.to_numpy(), y.sum()))
        return np.ones(8)

    selector = StabilitySelector(Classifier(1, guide=guide), 5, random_state=0).fit(X, y)
    assert [(len(set(rows)), rare) for rows, rare in seen] == [(90, 2)] * 5
    selector.fit(X, y, groups=np.arange(180) // 10)
    assert all(set(np.bincount(rows // 10)) == {0, 10} for rows, _ in seen[5:])


def test_resamples_take_the_task_of_the_whole(rng):
    # On its own, half of these rows would hold too many values to pass for classes.
    X, y = rng.normal(size=(80, 2)), np.arange(80) % 20
    X[:, 1] += 50 * np.abs(y - 9.5)
    selector = StabilitySelector(CorrelationScreen(0.95), 5, random_state=0).fit(X, y)
    assert list(selector.frequencies_) == [0, 1]


def test_a_path_is_a_fit_and_a_cross_validation_for_each_value(data):
    X, y = data
    path = selection_path(forest(), X, y, "guide_strength", [0.1, 0.99], KFold(3))
    for at, value in enumerate(path.values):
        model = forest(guide_strength=value)
        assert path.test_scores[at] == pytest.approx(cross_val_score(model, X, y, cv=KFold(3)))
        assert list(path.selected_features[at]) == list(model.fit(X, y).selected_features_)
    assert path.n_selected[0] > path.n_selected[1]
    assert path.to_frame()["guide_strength"].tolist() == [0.1, 0.99]
    assert [text.get_text() for text in path.plot().texts] == list(map(str, path.n_selected))
    with pytest.raises(ValueError, match="Invalid parameter 'strength'"):
        selection_path(forest(), X, y, "strength", [0.1])


def test_another_executor_gives_the_same_results(data):
    calls = []

    def pickled_and_reversed(function, shared, items):
        calls.append(len(items))
        tasks = [pickle.dumps((function, shared, item)) for item in items]
        return [run(*arguments) for run, *arguments in map(pickle.loads, tasks[::-1])][::-1]

    def results():
        cv = ForestSelectorCV(forest(), 2, KFold(2).split(data[0]), method="guided")
        return [
            cv.fit(*data).cv_scores_,
            StabilitySelector(forest(), 3).fit(*data).frequencies_,
            selection_path(forest(), *data, "gain_factor", [0.5], 3).test_scores,
        ]

    with using_executor(pickled_and_reversed):
        elsewhere = results()
    assert all(map(np.array_equal, elsewhere, results()))
    assert calls == [2, 3, 4]
