"""The robust losses resist outliers in y under default settings, and still learn real extremes."""

import numpy as np
import pytest
from scipy.stats import norm

import leanforest as lf

NOISE = 0.3


def curve(rng, n_rows):
    X = rng.normal(size=(n_rows, 4))
    return X, 2 * X[:, 0] + np.sin(3 * X[:, 1])


def rmse(model, X, truth):
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2))


@pytest.mark.parametrize("outlier", [9999, -1e9, 4])
@pytest.mark.parametrize("share", [0.01, 0.05])
@pytest.mark.parametrize("loss", ["huber", "absolute_error"])
def test_trees_ignore_outliers(rng, loss, share, outlier):
    (X, truth), (X_new, truth_new) = curve(rng, 3000), curve(rng, 3000)
    y = truth + rng.normal(0, NOISE, 3000) + outlier * (rng.random(3000) < share)
    model = lf.TreeBoostingRegressor(loss=loss, random_state=0).fit(X, y)
    assert rmse(model, X_new, truth_new) < NOISE


def test_a_quantile_ignores_outliers_beyond_it(rng):
    (X, truth), (X_new, truth_new) = curve(rng, 3000), curve(rng, 3000)
    y = truth + rng.normal(0, NOISE, 3000) + 9999 * (rng.random(3000) < 0.01)
    model = lf.TreeBoostingRegressor(300, loss="quantile", quantile=0.8, random_state=0).fit(X, y)
    assert rmse(model, X_new, truth_new + NOISE * norm.ppf(0.8 / 0.99)) < 1.5 * NOISE


@pytest.mark.parametrize("loss", ["huber", "absolute_error"])
def test_a_subgroup_far_from_the_rest_is_learned(rng, loss):
    X, truth = curve(rng, 1000)
    X[:, 2] = np.arange(1000) < 50
    truth += 1000 * X[:, 2]
    y = truth + rng.normal(0, NOISE, 1000)
    model = lf.TreeBoostingRegressor(300, loss=loss, random_state=0).fit(X, y)
    assert np.median(np.abs(model.predict(X[:50]) - truth[:50])) < 100


@pytest.mark.filterwarnings("error")
def test_huber_s_threshold_follows_the_residuals_and_not_y(rng):
    """The outliers are 30 times the noise, but small beside the spread of y."""
    X = rng.normal(size=(2000, 2))
    y = 10 * X[:, 0] + rng.normal(0, 0.1, 2000) + 3 * (rng.random(2000) < 0.1)
    model = lf.ComponentwiseBoostingRegressor(1000, loss="huber")
    assert abs(model.fit(X, y).intercept_) < 0.03
    fixed = model.set_params(huber_delta=model.huber_delta_).fit(X, y)
    assert fixed.intercept_ == pytest.approx(0.3, abs=0.05)
