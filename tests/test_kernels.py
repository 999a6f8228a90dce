"""Kernels that only some shapes of data reach, each against a way that does not use it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

import leanforest as lf

MODELS = [
    lf.RandomForestRegressor(9, max_features=3),
    lf.RandomForestRegressor(9, max_leaf_nodes=64),
    lf.RandomForestClassifier(9),
    lf.TreeBoostingRegressor(9, max_leaf_nodes=20),
]


def frame(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    y = X["a"] + rng.normal(size=n_rows)
    for n_levels in 3, 61, 62, 63, 200:
        codes = rng.integers(n_levels + seed, size=n_rows)
        X[f"of_{n_levels}"] = codes.astype(str)
        y += np.sin(codes)
    return X.mask(rng.random(X.shape) < [0, 0.1, 0, 0.1, 0, 0.1, 0, 0.1]), (y > 0) + (y > 1) * 1


def baskets(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    is_stored = rng.random((n_rows, n_columns)) < 0.3 / np.arange(1, n_columns + 1) ** 0.8
    X = is_stored * rng.choice([-2, -1, 1, 2, 3, 4], is_stored.shape).astype(float)
    return X, X[:, :40] @ rng.normal(size=40) + rng.normal(size=n_rows)


def follow(model, X):
    """Each row's leaves by the table of nodes alone, for numeric columns."""
    leaves = []
    for _, nodes in model.trees_to_frame().groupby("tree"):
        columns = ["left", "feature", "threshold", "missing_goes"]
        left, feature, threshold, missing_goes = (nodes[name].to_numpy() for name in columns)
        at, missing_right = np.zeros(len(X), int), missing_goes == "right"
        while (rows := np.flatnonzero(left[at] > 0)).size:
            here = at[rows]
            values = X[rows, feature[here].astype(int)]
            right = np.where(np.isnan(values), missing_right[here], values > threshold[here])
            at[rows] = left[here] + right
        leaves.append(at)
    return np.transpose(leaves)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("n_rows", [15, 33, 400, 1500])
def test_a_batch_with_categories_reaches_the_leaves_of_its_single_rows(model, n_rows):
    model = model.set_params(random_state=0).fit(*frame(3000, 0))
    X = frame(n_rows, 2)[0]
    rows = np.linspace(0, n_rows - 1, 40, dtype=int)
    assert_array_equal(model.apply(X)[rows], np.vstack([model.apply(X.iloc[[r]]) for r in rows]))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_leaves_are_those_of_the_table_of_nodes(model, form):
    X, y = baskets(10_000, 300)
    X[X == 3] = np.nan
    model = model.set_params(random_state=0).fit(X[:1000], (y[:1000] > 0) * 1)
    assert_array_equal(model.apply(form(X)), follow(model, X))


def test_infinity_among_many_sparse_rows_names_its_column():
    X, y = baskets(500, 300)
    model = lf.RandomForestRegressor(5, random_state=0).fit(X, y)
    X[321, 7] = np.inf
    with pytest.raises(ValueError, match="Column 7 of X contains infinity"):
        model.predict(sparse.csr_array(X))


@pytest.mark.parametrize("weights", [None, "heavy", "fractional"])
@pytest.mark.parametrize(
    "limits", [{"min_samples_leaf": 3}, {"min_impurity_decrease": 2e-3}, {"max_depth": 8}]
)
def test_small_nodes_are_split_as_scikit_learn_does(weights, limits):
    rng = np.random.default_rng(0)
    X = rng.integers(14, size=(4000, 5))
    y = X.sum(axis=1) + rng.normal(size=4000)
    w = {None: None, "heavy": rng.integers(1, 90, 4000), "fractional": rng.uniform(1, 3, 4000)}
    ours = lf.RandomForestRegressor(1, bootstrap=False, **limits).fit(X, y, w[weights])
    theirs = DecisionTreeRegressor(**limits).fit(X, y, w[weights])
    assert np.isclose(ours.predict(X), theirs.predict(X)).mean() > 0.995


def test_small_nodes_draw_every_feature_equally_often():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 6)), rng.normal(size=2000)
    nodes = lf.RandomForestRegressor(40, max_features=1, random_state=0).fit(X, y).trees_to_frame()
    by_tree = pd.crosstab(nodes["tree"], nodes["feature"], normalize="index")
    assert stats.ttest_1samp(by_tree, 1 / 6).pvalue.min() > 1e-3


@pytest.mark.parametrize("leaf", [1, 12])
@pytest.mark.parametrize("weighted", [False, True])
def test_boosting_on_sparse_bins_matches_scikit_learn(leaf, weighted):
    X, y = baskets(3000, 600)
    w = np.random.default_rng(0).uniform(0.5, 2, 3000) if weighted else None
    shared = {"max_leaf_nodes": 8, "min_samples_leaf": leaf}
    ours = lf.TreeBoostingRegressor(8, **shared).fit(sparse.csr_array(X), y, w)
    theirs = GradientBoostingRegressor(n_estimators=8, max_depth=None, **shared)
    assert_allclose(ours.predict(X), theirs.fit(sparse.csr_array(X), y, w).predict(X))


@pytest.mark.parametrize("cell", [lambda x: x, lambda x: x.round().clip(-1, 1)])
def test_threads_that_share_a_wide_node_change_nothing(cell):
    rng = np.random.default_rng(0)
    X = cell(rng.normal(size=(400, 4000)))
    X[:, 1000:2000] = X[:, :1000]
    y = X[:, :5].sum(axis=1) + rng.normal(size=400)
    forest = lf.RegularizedForestRegressor(3, gain_factor=0.9, guide=None, random_state=0)
    fits = [forest.set_params(n_jobs=n).fit(X, y)._ensemble.to_bytes() for n in (1, 2, 5)]
    assert len(set(fits)) == 1


@pytest.mark.parametrize("gain_factor", [1e-6, 0.9])
def test_a_tall_regularized_tree_does_not_depend_on_the_order_of_its_nodes(gain_factor):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 9))
    y = X[:, :4].sum(axis=1) + rng.normal(size=len(X))
    forest = lf.RegularizedForestRegressor(
        1, gain_factor=gain_factor, guide=None, always_selected=[0, 1], random_state=0
    )
    # Trees of up to twelve levels always grow level by level.
    tops = []
    for max_depth in 12, None:
        nodes = forest.set_params(max_depth=max_depth).fit(X, y).trees_to_frame()
        top = nodes.loc[nodes["depth"] < 12, ["depth", "feature", "threshold"]].dropna()
        tops.append(sorted(top.itertuples(index=False)))
    assert tops[0] == tops[1] and len(tops[0]) > 500


def test_a_closed_selection_offers_every_node_all_of_its_features():
    rng = np.random.default_rng(0)
    X = rng.integers(14, size=(3000, 9))
    y, kept = X.sum(axis=1) + rng.normal(size=3000), [1, 4, 6]
    ours = lf.RegularizedForestRegressor(
        1, guide=None, always_selected=kept, max_selected=3, bootstrap=False, min_samples_leaf=4
    )
    theirs = DecisionTreeRegressor(min_samples_leaf=4).fit(X[:, kept], y)
    assert np.isclose(ours.fit(X, y).predict(X), theirs.predict(X[:, kept])).mean() > 0.995
