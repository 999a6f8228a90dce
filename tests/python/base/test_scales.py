"""Scores do not depend on the unit of y or of the weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_score

import leanforest as lf

UNITS = [2.0**-990, 2.0**-660, 2.0**990]


@pytest.fixture
def rows(rng):
    X = rng.normal(size=(90, 4))
    return X, 2 * X[:, 0] + X[:, 1] + rng.normal(size=90) / 2, rng.uniform(0.5, 2, 90)


def chooser(scoring):
    forest = lf.RegularizedForestRegressor(10, random_state=0)
    return lf.ForestSelectorCV(forest, 3, KFold(2), scoring, method="guided")


@pytest.mark.parametrize("unit", UNITS)
def test_the_out_of_bag_score(rows, unit):
    X, y, weights = rows
    forest = lf.RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y * unit, weights)
    expected = r2_score(y, forest.oob_prediction_ / unit, sample_weight=weights)
    assert 0.5 < forest.oob_score_ == pytest.approx(expected)


def test_each_output_is_scored_in_its_own_unit(rows):
    X, y, _ = rows
    y, units = np.c_[y, -y], np.array([1, 2.0**-660])
    forest = lf.RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y * units)
    assert forest.oob_score_ == pytest.approx(r2_score(y, forest.oob_prediction_ / units))


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    ("scoring", "power"), [("r2", 0), ("explained_variance", 0), ("neg_root_mean_squared_error", 1)]
)
def test_cross_validation(rows, unit, scoring, power):
    X, y, _ = rows
    usual, scaled = chooser(scoring).fit(X, y), chooser(scoring).fit(X, y * unit)
    assert_array_equal(scaled.selected_features_, usual.selected_features_)
    for name in ("mean_test_score", "std_test_score", "sem_test_score"):
        assert_allclose(scaled.cv_results_[name] / unit**power, usual.cv_results_[name])
    expected = cross_val_score(
        lf.BlendRegressor(random_state=0), X, y, cv=KFold(2), scoring=scoring
    )
    assert_allclose(scaled.all_features_scores_ / unit**power, expected)
    assert scaled.score(X, y * unit) == pytest.approx(r2_score(y, usual.predict(X)))


@pytest.mark.parametrize("unit", UNITS)
def test_a_squared_error_that_no_float_holds_is_refused(rows, unit):
    with pytest.raises(ValueError, match="Rescale y"):
        chooser("neg_mean_squared_error").fit(rows[0], rows[1] * unit)


@pytest.mark.parametrize("unit", [2.0**-199, 2.0**-300, 2.0**-1000])
@pytest.mark.parametrize(
    "model",
    [
        lf.RandomForestRegressor(10, random_state=0),
        lf.TreeBoostingRegressor(n_estimators=10, random_state=0),
        lf.ComponentwiseBoostingRegressor(),
    ],
)
def test_tiny_weights_give_the_same_model(rows, model, unit):
    X, y, weights = rows
    expected = model.fit(X, y, weights).predict(X)
    assert_allclose(model.fit(X, y, weights * unit).predict(X), expected)


def test_tiny_class_weights_give_the_same_model(rows):
    X, y, _ = rows
    usual, tiny = (
        lf.RandomForestClassifier(10, class_weight={0: unit, 1: 4 * unit}, random_state=0)
        .fit(X, (y > 0).astype(int))
        .predict_proba(X)
        for unit in (1, 2.0**-200)
    )
    assert_allclose(tiny, usual)
