"""Results and models do not change with the caller's arrays, nor models with their results."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.neighbors import KNeighborsRegressor

import leanforest as lf


@pytest.fixture
def data(rng):
    X = rng.normal(size=(60, 4))
    return X, 3 * X[:, 1] + X[:, 3]


@pytest.mark.parametrize(
    "model",
    [
        lf.RandomForestRegressor(5, random_state=0),
        lf.RegularizedForestRegressor(5, max_selected=2, random_state=0),
    ],
    ids=repr,
)
@pytest.mark.parametrize("kind", [np.asarray, lambda X: pd.DataFrame(X, copy=False), csr_array])
def test_shap_values_keep_the_rows_that_they_explain(model, kind, data):
    values, y = data
    X = kind(values)
    explanation = model.fit(X, y).shap_values(X)
    expected = np.where(getattr(model, "support_", True), values, np.nan)
    (X.data if kind is csr_array else values)[:] = 0
    assert_array_equal(explanation.to_shap().data, expected)


def test_a_grid_keeps_its_custom_values(data):
    grid = np.array([0.0, 1.0])
    forest = lf.RandomForestRegressor(3, random_state=0).fit(*data)
    found = forest.partial_dependence(data[0], 1, custom_values={1: grid})
    grid += 5
    assert_array_equal(found.grid_values[0], [0, 1])


def test_renaming_a_results_classes_leaves_the_model(data):
    X, y = data[0], np.where(data[1] > 0, "b", "a")
    forest = lf.RandomForestClassifier(5, random_state=0).fit(X, y)
    forest.shap_values(X).outputs[:] = "z"
    forest.partial_dependence(X, 0).outputs[:] = "z"
    forest.oob_permutation_importance(X, y).classes[:] = "z"
    assert_array_equal(forest.classes_, ["a", "b"])


def test_a_base_learner_does_not_keep_the_callers_table(data):
    X, y = data
    model = lf.StagewiseBoostingRegressor(KNeighborsRegressor(algorithm="brute"), 3).fit(X, y)
    rows, before = X.copy(), model.predict(X)
    X[:] = 0
    assert_array_equal(model.predict(rows), before)
