"""Boosted trees order a category's levels in every node."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor

import leanforest as lf


def slopes(rng, n_levels, n_rows):
    level = rng.integers(n_levels, size=n_rows)
    X = pd.DataFrame({"x": rng.normal(size=n_rows), "level": pd.Categorical(level)})
    return X, rng.normal(size=n_levels)[level] * X["x"] + rng.normal(0, 0.3, n_rows)


@pytest.mark.parametrize("n_levels", [20, 100, 200])
def test_a_slope_for_each_level_is_learned_as_well_as_by_scikit_learn(rng, n_levels):
    X, y = slopes(rng, n_levels, 120 * n_levels)
    new = np.arange(len(y)) % 4 == 0
    peer = HistGradientBoostingRegressor(max_leaf_nodes=8, early_stopping=False)
    ours, theirs = (
        np.sqrt(np.mean((model.fit(X[~new], y[~new]).predict(X[new]) - y[new]) ** 2))
        for model in (lf.TreeBoostingRegressor(random_state=0), peer)
    )
    assert ours < 1.1 * theirs


@pytest.mark.parametrize(("n_levels", "n_rows"), [(10, 240), (40, 2000), (300, 12_000)])
def test_the_two_sides_of_a_split_group_the_levels_differently(rng, n_levels, n_rows):
    """No single order of the levels fits this with four leaves."""
    level, side = np.arange(n_rows) // 2 % n_levels, np.arange(n_rows) % 2
    y = 10 * side + rng.integers(2, size=(2, n_levels))[side, level]
    X = pd.DataFrame({"side": side, "level": pd.Categorical(level)})
    model = lf.TreeBoostingRegressor(1, 1, max_leaf_nodes=4, random_state=0).fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-9)


def test_a_category_of_noise_costs_little(rng):
    X, _ = slopes(rng, 100, 6000)
    y = np.sin(2 * X["x"]) + rng.normal(size=6000)
    model = lf.TreeBoostingRegressor(random_state=0)
    with_it, without = (
        np.mean((model.fit(table[:2000], y[:2000]).predict(table[2000:]) - y[2000:]) ** 2)
        for table in (X, X[["x"]])
    )
    assert with_it < 1.05 * without


def test_the_orders_are_saved_and_explained(rng, tmp_path):
    X, y = slopes(rng, 150, 3000)
    model = lf.TreeBoostingRegressor(20, random_state=0).fit(X, y)
    model.save(tmp_path / "model.lf")
    assert_array_equal(lf.load(tmp_path / "model.lf").predict(X), model.predict(X))
    assert model.train_risk_[-1] == pytest.approx(np.mean((model.predict(X) - y) ** 2))
    shap = model.shap_values(X[:50])
    assert_allclose(shap.base_values + shap.values.sum(axis=1), model.predict(X[:50]), atol=1e-5)
