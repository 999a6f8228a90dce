"""Partial dependence against brute force, scikit-learn and R."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import inspection
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support.explained import TASKS, fitted, mixed

import leanforest as lf


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("features", "custom"),
    [
        (["a"], None),
        (["day"], None),
        (["kind", "count"], None),
        (["a", "near_a"], None),
        (["gaps", "kind"], {"gaps": [0.9, np.nan, 0.1, 0.1], "kind": ["r", None, "p"]}),
    ],
)
def test_dependence_equals_brute_force(task, features, custom):
    X, y = mixed()
    (model, respond), before = fitted(task, X, y), X.copy()
    weights = np.arange(len(X))
    both = model.partial_dependence(X, features, "both", 4, custom, sample_weight=weights)
    mean = model.partial_dependence(X, features, "average", 4, custom, sample_weight=weights)
    pd.testing.assert_frame_equal(X, before)
    for at in itertools.product(*(range(len(values)) for values in both.grid_values)):
        values = (grid[index] for grid, index in zip(both.grid_values, at, strict=True))
        expected = respond(X.assign(**dict(zip(features, values, strict=True))))
        expected = expected.reshape(len(X), -1).T[int(task == 2) :]
        assert_allclose(both["individual"][:, :, *at], expected, 0, 1e-9)
        for result in (both, mean):
            assert_allclose(result["average"][:, *at], np.average(expected, 1, weights), 0, 1e-9)
    assert_array_equal(both.to_frame()["individual"], both.individual.ravel())


@pytest.mark.parametrize("task", TASKS)
def test_dependence_has_scikit_learns_keys_grids_and_shapes(task):
    X, y = mixed()
    X = X[["a", "near_a", "count"]].to_numpy()
    model, _ = fitted(task, X, y)
    ours = lf.partial_dependence(model, X, [0, 1], "both", 5)
    # scikit-learn interpolates the percentiles at the grid's ends differently.
    grid = inspection.partial_dependence(model, X, [0, 1], grid_resolution=5).grid_values
    assert_allclose(ours.grid_values, grid, 0, 0.1)
    grid = dict(enumerate(ours.grid_values))
    theirs = inspection.partial_dependence(model, X, [0, 1], kind="both", custom_values=grid)
    assert ours.keys() == theirs.keys()
    for key in theirs:
        assert_allclose(ours[key], theirs[key], 0, 1e-9, strict=True)
    assert_array_equal(pickle.loads(pickle.dumps(ours)).average, ours.average)


def test_grids():
    X, y = mixed()
    X["spike"] = np.r_[np.zeros(192), np.arange(8) + 0.5]
    model, _ = fitted("one", X, y)

    def grid(feature, resolution):
        return model.partial_dependence(X, feature, grid_resolution=resolution).grid_values[0]

    assert_array_equal(grid("count", 100), np.unique(X["count"]))
    assert_array_equal(grid("count", 9) % 1, np.zeros(9))
    assert np.isfinite(grid("gaps", 9)).all()
    assert grid("kind", 2).tolist() == ["$s_$", "p", "q", "r"]
    assert_array_equal(grid("spike", 3), [0, 3.75, 7.5])


def test_other_estimators_go_through_scikit_learn():
    X, y = mixed()
    X = X[["count", "kind"]].fillna("none")
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model, before = make_pipeline(encoder, LinearRegression()).fit(X, y), X.copy()
    for feature in X:
        result = lf.partial_dependence(model, X, feature, grid_resolution=4)
        expected = [model.predict(X.assign(**{feature: v})).mean() for v in result.grid_values[0]]
        assert_allclose(result.average[0], expected)
    pd.testing.assert_frame_equal(X, before)


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        ("nope", {}, "Unknown feature"),
        (["a", "a"], {}, "two distinct"),
        ([0, 1, 2], {}, "two distinct"),
        ("a", {"kind": "all"}, "kind"),
        ("a", {"grid_resolution": 1}, "grid_resolution"),
        ("a", {"percentiles": (0.9, 0.1)}, "percentiles"),
        ("a", {"custom_values": {"count": [1]}}, "not among"),
        ("a", {"custom_values": {"a": []}}, "one or more"),
        ("a", {"custom_values": {"a": ["p"]}}, "holds text"),
        ("a", {"custom_values": {"a": [np.inf]}}, "infinity"),
        ("kind", {"custom_values": {"kind": ["z"]}}, "'z'"),
        ([0, 1], {"custom_values": dict.fromkeys([0, 1], range(3000))}, "limit"),
    ],
)
def test_bad_requests_name_their_cause(features, options, message):
    X, y = mixed()
    with pytest.raises(ValueError, match=message):
        fitted("one", X, y)[0].partial_dependence(X, features, **options)


def test_boston_dependence_agrees_with_r(boston):
    X, y = boston
    model = lf.RandomForestRegressor(2000, max_features=5, node_size=5, random_state=0).fit(X, y)
    # randomForest 4.7 over 20 seeds, whose standard deviation is up to 0.009.
    for feature, expected in {
        "crim": [3.0637, 2.9719, 2.9389, 2.9307, 2.9279, 2.9282],
        "lstat": [3.3366, 3.1566, 2.9426, 2.8696, 2.8372, 2.8415],
    }.items():
        found = model.partial_dependence(X, feature, grid_resolution=6, percentiles=(0, 1))
        assert_allclose(found.average[0], expected, 0, 0.018)
