"""Conditional quantiles against a naive mixture of the leaves."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from leanforest import RandomForestRegressor, RegularizedForestRegressor, load

LEVELS = [0, 0.05, 0.3137, 0.5, 0.9, 1]


def sample(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n_rows, 3))
    return X, 4 * X[:, 0] + (0.2 + 2 * X[:, 1]) * rng.normal(size=n_rows)


def naive_shares(forest, X_train, weights, X, trees):
    trained, leaves = forest.apply(X_train), forest.apply(X)
    shares = np.zeros((len(X), len(X_train)))
    for tree in trees:
        together = (leaves[:, [tree]] == trained[:, tree]) * weights
        shares += together / together.sum(axis=1, keepdims=True) / len(forest)
    return shares


def naive_quantiles(shares, y):
    """numpy's weighted quantiles, a hair below each level so that rounding decides no tie."""
    levels = np.maximum(np.array(LEVELS) - 1e-10, 0)
    return [np.quantile(y[s > 0], levels, weights=s[s > 0], method="inverted_cdf") for s in shares]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "forest",
    [
        RandomForestRegressor(20),
        RandomForestRegressor(7, min_samples_leaf=9, max_samples=0.6),
        RandomForestRegressor(3, bootstrap=False, ccp_alpha=0.05),
        RegularizedForestRegressor(7, max_selected=2, max_depth=3),
    ],
)
def test_quantiles_match_a_naive_mixture(forest, weighted):
    (X, y), (new, _) = sample(200, 0), sample(40, 1)
    X[::9, 0] = new[::5, 0] = np.nan
    weights = np.arange(200) % 4 / 1.7 if weighted else np.ones(200)
    forest.set_params(quantiles=True, random_state=0).fit(X, y, weights)
    shares = naive_shares(forest, X, weights, new, range(len(forest)))
    assert_array_equal(
        forest.predict_quantiles(new, LEVELS, calibrated=False), naive_quantiles(shares, y)
    )


def test_a_warm_start_keeps_the_rows_of_each_fit():
    (X, y), (more_X, more_y), (new, _) = sample(100, 0), sample(70, 1), sample(20, 2)
    forest = RandomForestRegressor(3, node_size=9, quantiles=True, warm_start=True, random_state=0)
    forest.fit(X, y).set_params(n_estimators=5).fit(X, y)
    forest.set_params(n_estimators=8).fit(more_X, more_y)
    parts = (
        naive_shares(forest, X, 1, new, range(5)),
        naive_shares(forest, more_X, 1, new, [5, 6, 7]),
    )
    expected = naive_quantiles(np.hstack(parts), np.r_[y, more_y])
    assert_array_equal(forest.predict_quantiles(new, LEVELS, calibrated=False), expected)


def test_intervals_cover_and_follow_the_noise():
    (X, y), (new, truth) = sample(3000, 0), sample(4000, 1)
    forest = RandomForestRegressor(min_samples_leaf=20, quantiles=True, random_state=0).fit(X, y)
    low, high = forest.predict_quantiles(new, [0.05, 0.95], calibrated=False).T
    covered, noisy = (low <= truth) & (truth <= high), new[:, 1] > 0.5
    assert 0.88 < covered.mean() < 0.93
    # Leaves blur the slope, which widens the intervals where the noise is small.
    assert 0.85 < covered[noisy].mean() < covered[~noisy].mean() < 0.96
    assert (high - low)[noisy].mean() > 1.5 * (high - low)[~noisy].mean()


def test_threads_and_sparse_input_change_nothing():
    X, y = sample(9000, 0)
    found = [
        RandomForestRegressor(5, quantiles=True, n_jobs=n_jobs, random_state=0)
        .fit(table, y)
        .predict_quantiles(table, 0.5)
        for n_jobs, table in [(1, X), (3, X), (2, csr_array(X))]
    ]
    assert found[0].shape == (9000,)
    assert_array_equal(found[0], found[1])
    assert_array_equal(found[0], found[2])


def test_refusals():
    X, y = sample(30, 0)
    forest = RandomForestRegressor(2, warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="fitted with quantiles=True"):
        forest.predict_quantiles(X, 0.5)
    with pytest.raises(ValueError, match="warm start"):
        forest.set_params(quantiles=True, n_estimators=3).fit(X, y)
    with pytest.raises(ValueError, match="single output"):
        forest.set_params(warm_start=False).fit(X, np.c_[y, y])
    for q in (50, -0.1, np.nan, [], [[0.5]], "median", None):
        with pytest.raises(ValueError, match="q must be"):
            forest.fit(X, y).predict_quantiles(X, q)


TARGETS = {
    "mostly zero": lambda X, y: np.where(X[:, 0] > 0.8, y, 0),
    "tied": lambda X, y: y.round(),
    "distinct": lambda X, y: y,
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("limits", [{}, {"max_depth": 2}, {"min_samples_leaf": 80}])
def test_large_leaves_match_a_naive_mixture(limits, target, weighted):
    """The limits give leaves that are all small, all large, or of both kinds for one row."""
    (X, y), (new, _) = sample(2500, 0), sample(40, 1)
    y, weights = TARGETS[target](X, y), np.arange(2500) % 4 / 1.7 if weighted else np.ones(2500)
    forest = RandomForestRegressor(9, max_features=1, quantiles=True, random_state=0, **limits)
    forest.fit(X, y, weights)
    stored = pickle.dumps(forest)
    expected = naive_quantiles(naive_shares(forest, X, weights, new, range(9)), y)
    assert_array_equal(forest.predict_quantiles(new, LEVELS, calibrated=False), expected)
    # One level at a time, smaller leaves count as large.
    alone = [forest.predict_quantiles(new, level, calibrated=False) for level in LEVELS]
    assert_array_equal(np.transpose(alone), expected)
    assert pickle.dumps(forest) == stored


def test_a_level_on_a_step_of_one_huge_leaf_takes_that_step():
    y = np.random.default_rng(0).permutation(200_000)
    forest = RandomForestRegressor(3, quantiles=True).fit(np.zeros((len(y), 1)), y)
    found = forest.predict_quantiles(np.zeros((50_000, 1)), [0, 0.1, 0.5, 0.9, 1], calibrated=False)
    assert (found == [0, 19_999, 99_999, 179_999, 199_999]).all()


def coverage(forest, X, y, **options):
    low, high = forest.predict_quantiles(X, [0.05, 0.95], **options).T
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize(("noise", "raw_is_narrow"), [(1, True), (0.01, False)])
def test_default_intervals_cover_what_they_promise(rng, noise, raw_is_narrow):
    X = rng.uniform(size=(6000, 2 if raw_is_narrow else 8))
    y = X.sum(axis=1) + noise * rng.normal(size=6000)
    forest = RandomForestRegressor(quantiles=True, random_state=0).fit(X[:2000], y[:2000])
    raw = coverage(forest, X[2000:], y[2000:], calibrated=False)
    assert raw < 0.82 if raw_is_narrow else raw > 0.95
    assert 0.88 < coverage(forest, X[2000:], y[2000:]) < 0.94


def test_calibration_follows_its_definition_and_is_saved(rng, tmp_path):
    X, y, w = rng.normal(size=(80, 3)), rng.normal(size=80), rng.uniform(0.5, 2, 80)
    forest = RandomForestRegressor(40, quantiles=True, random_state=0).fit(X, y, w)
    leaves, ranks = forest.apply(X), np.full((80, 40), np.nan)
    for tree, drawn in enumerate(forest.estimators_samples_):
        for row in np.setdiff1d(range(80), drawn):
            others = (leaves[:, tree] == leaves[row, tree]) & (np.arange(80) != row)
            ranks[row, tree] = np.average(y[others] < y[row], weights=w[others])
    q = [0.1, 0.25, 0.5, 0.9]
    levels = np.quantile(np.nanmean(ranks, axis=1), q, weights=w, method="inverted_cdf")
    forest.save(tmp_path / "model.lf")
    found = load(tmp_path / "model.lf").predict_quantiles(X + 0.1, q)
    assert_array_equal(found, forest.predict_quantiles(X + 0.1, levels, calibrated=False))


def test_a_mostly_zero_target_keeps_the_median_of_the_rest(rng):
    X = rng.normal(size=(30_000, 3))
    y = np.where(X[:, 0] > 1, 5 + rng.normal(size=30_000), 0)
    forest = RandomForestRegressor(30, min_samples_leaf=20, quantiles=True, random_state=0)
    medians = forest.fit(X, y).predict_quantiles(X[:3000], 0.5)
    assert np.mean(medians[X[:3000, 0] > 1.1]) == pytest.approx(5, abs=0.1)
