"""ForestSelectorCV: its choice of k, and that nothing learns from held-out rows."""

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import KFold, cross_val_score
from support.selection import carriers, forest

from leanforest import (
    BlendRegressor,
    ForestSelector,
    ForestSelectorCV,
)
from leanforest import RegularizedForestClassifier as Classifier
from leanforest.selection._size import chosen_place

SIZES = np.arange(1, 21)


@pytest.mark.parametrize("elbow", [1, 2, 5, 9, 16])
def test_an_elbow_is_found_through_noise(rng, elbow):
    curve = 0.2 + 0.8 * np.maximum(elbow - SIZES, 0) / elbow + 0.001 * SIZES
    measured = curve * rng.normal(1, 0.03, (20, 20))
    assert {SIZES[chosen_place(SIZES, each, np.full(20, 0.02))] for each in measured} == {elbow}


def test_the_dips_of_a_slow_decline_do_not_decide(rng):
    measured = 0.7 + 0.3 / np.sqrt(SIZES) + rng.normal(0, 0.008, (20, 20))
    assert np.std([chosen_place(SIZES, each, np.full(20, 0.04)) for each in measured]) < 1


def test_many_small_gains_add_up():
    sizes = np.arange(1, 61)
    assert sizes[chosen_place(sizes, 1 - 0.00101 * sizes, np.full(60, 0.01))] == 41


def test_one_true_predictor_is_seldom_padded():
    selector = ForestSelectorCV(None, 4, random_state=0)
    found = [list(selector.fit(*carriers(seed)).selected_features_) for seed in range(5)]
    assert {names[0] for names in found} == {"flag"} and found.count(["flag"]) >= 4


def test_a_rare_class_gets_the_features_that_accuracy_would_overlook(rng):
    y = rng.random(1200) < 0.06
    X = rng.normal(size=(1200, 8)) + 0.9 * y[:, None] * (np.arange(8) < 3)
    selector = ForestSelectorCV(None, 5, 3, random_state=0).fit(X, y)
    assert sorted(selector.selected_features_) == [0, 1, 2]
    assert (
        selector.scoring_ == "accuracy" and selector.plot().get_ylabel() == "Held-out Brier score"
    )


def test_the_loss_is_the_brier_score(two_causes):
    X, y = two_causes[0], np.digitize(two_causes[1], [2, 3])
    selector = ForestSelectorCV(Classifier(10), 2, KFold(2), "neg_brier_score").fit(X, y)
    results = selector.cv_results_
    assert results["mean_test_loss"] == pytest.approx(-results["mean_test_score"])
    assert selector.all_features_loss_ == pytest.approx(-selector.all_features_score_)


def test_another_score_chooses_k_itself(two_causes):
    def by_size(model, X, y):
        return min(X.shape[1], 4)

    assert ForestSelectorCV(forest(), 6, 2, by_size).fit(*two_causes).n_features_ == 4


def test_a_smallest_k_limits_the_choice_but_not_the_curve(two_causes):
    selector = ForestSelectorCV(forest(), 4, KFold(3), min_features_to_select=4).fit(*two_causes)
    assert selector.n_features_ == 4 and list(selector.cv_results_["n_features"]) == [1, 2, 3, 4]
    assert selector.cv_score_ == pytest.approx(selector.cv_results_["mean_test_score"][-1])
    with pytest.raises(ValueError, match="min_features_to_select is 5, but at most 4"):
        selector.set_params(min_features_to_select=5).fit(*two_causes)


def test_k_and_the_scores(two_causes):
    X, y = two_causes
    selector = ForestSelectorCV(forest(), 4, KFold(3)).fit(X, y)
    assert list(selector.selected_features_) == ["x2", "x5"] and selector.n_features_ == 2
    results = selector.cv_results_
    assert list(results["n_features"]) == [1, 2, 3, 4]
    scores = np.array([results[f"split{fold}_test_score"] for fold in range(3)])
    assert selector.cv_score_ == pytest.approx(scores[:, 1].mean())
    at_most = cross_val_score(ForestSelector(forest(), 4), X, y, cv=KFold(3))
    assert scores[:, -1] == pytest.approx(at_most)
    on_all = cross_val_score(BlendRegressor(random_state=0), X, y, cv=KFold(3))
    assert selector.all_features_scores_ == pytest.approx(on_all)
    curve, on_all, _ = selector.plot().lines
    assert curve.get_ydata() == pytest.approx(1 - scores.mean(axis=0))
    assert on_all.get_ydata()[0] == pytest.approx(1 - selector.all_features_score_)


@pytest.mark.parametrize("screen", [None, 0.25])
def test_pure_noise_scores_as_chance(rng, screen):
    X, y = rng.normal(size=(80, 3000)), np.arange(80) % 2
    selector = ForestSelectorCV(Classifier(30), 5, screen=screen, random_state=0).fit(X, y)
    assert 0.33 < selector.cv_score_ < 0.67
    assert selector.estimator_.score(selector.transform(X), y) > 0.95


def test_guides_see_training_rows_only(two_causes):
    seen = []

    def guide(X, y):
        seen.append(set(X.index))
        return np.ones(X.shape[1])

    ForestSelectorCV(forest(guide=guide), 2, KFold(3), method="guided").fit(*two_causes)
    assert seen == [*(set(train) for train, _ in KFold(3).split(two_causes[0])), set(range(180))]


def test_scoring_with_weights_and_an_empty_selection(two_causes, rng):
    X, y = two_causes
    weights, scoring = rng.random(180), "neg_mean_absolute_error"
    selector = ForestSelectorCV(forest(), 1, KFold(2), scoring, screen=0.99).fit(X, y, weights)
    mean = np.full(90, np.average(y[90:], weights=weights[90:]))
    expected = mean_absolute_error(y[:90], mean, sample_weight=weights[:90])
    assert selector.n_features_ == 0 and selector.cv_scores_[0] == pytest.approx(-expected)
    assert selector.plot().get_ylabel() == "Held-out mean absolute error"


def test_threads_change_no_score(two_causes):
    one, three = (ForestSelectorCV(forest(), 5, 2, n_jobs=n).fit(*two_causes) for n in (1, 3))
    np.testing.assert_equal(one.cv_results_, three.cv_results_)
