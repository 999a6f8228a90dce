"""The screened search of large nodes predicts as well as scikit-learn's exact one."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.datasets import make_friedman1

import leanforest as lf


def brier_ratio(X, y, n_train, n_trees):
    errors = np.zeros(2)
    for at, library in enumerate((lf, ensemble)):
        forest = library.RandomForestClassifier(n_trees, random_state=0, n_jobs=2)
        chances = forest.fit(X[:n_train], y[:n_train]).predict_proba(X[n_train:])
        errors[at] = np.sum((chances - (y[n_train:, None] == forest.classes_)) ** 2)
    return errors[0] / errors[1]


@pytest.mark.parametrize("n_axes", [1, 2])
def test_many_classes_with_sharp_borders(rng, n_axes):
    X = rng.uniform(size=(7000, 6))
    y = (8 * X[:, :n_axes]).astype(int) @ 8 ** np.arange(n_axes)
    assert brier_ratio(X, y, 4000, 100) < 1.1


def test_two_classes_among_many_noise_features():
    X, y = make_friedman1(20_000, 30, noise=1, random_state=0)
    assert brier_ratio(X, y > np.median(y), 10_000, 60) < 1.03


def test_noise_is_mostly_cut_near_its_ends(rng):
    shares = []
    for seed in range(200):
        X, y = rng.normal(size=(5000, 5)), rng.normal(size=5000)
        stump = lf.RandomForestRegressor(1, max_depth=1, max_features=None, random_state=seed)
        stump.set_params(bootstrap=False)
        left = np.mean(stump.fit(X, y).apply(X) == 1)
        shares.append(min(left, 1 - left))
    exact = []
    for _ in range(200):
        # Random order stands for the sorted rows of five features.
        y = rng.normal(size=5000)
        sums, n = rng.permuted(np.tile(y - y.mean(), (5, 1)), axis=1).cumsum(1), np.arange(1, 5000)
        best = (sums[:, :-1] ** 2 / (n * (5000 - n))).max(axis=0).argmax() + 1
        exact.append(min(best, 5000 - best) / 5000)
    assert np.mean(np.less(shares, 0.02)) > np.mean(np.less(exact, 0.02)) - 0.1
