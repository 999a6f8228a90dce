"""ForestSelector: what it finds, the limits that it keeps, and what it predicts from."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from support.selection import forest

import leanforest
from leanforest import (
    CorrelationScreen,
    ForestSelector,
    ForestSelectorCV,
    RandomForestRegressor,
    StabilitySelector,
    _core,
)
from leanforest import RegularizedForestClassifier as Classifier
from leanforest import RegularizedForestRegressor as Regressor
from leanforest.datasets import make_correlated_friedman


@pytest.fixture
def data(rng):
    """a, b and c matter, in that order, and `copy` is a monotone function of a."""
    X = pd.DataFrame(rng.random((200, 7)), columns=["n1", "c", "a", "n2", "b", "n3", "n4"])
    X["copy"] = X["a"] ** 3
    return X, (6 * X["a"] + 4 * X["b"] + 2 * X["c"] + rng.normal(0, 0.1, 200)).to_numpy()


def chosen(selector):
    return [{"copy": "a"}.get(name, name) for name in selector.selected_features_]


def test_the_true_causes_beat_their_noisy_copies():
    study = make_correlated_friedman(500, n_noise=5, copy_noise=0.1, random_state=1)
    selector = ForestSelector(forest(), 5).fit(study.data, study.target)
    assert sorted(selector.selected_features_) == [0, 1, 2, 3, 4]
    for feature, substitutes in selector.substitutes_.items():
        assert study.parent[next(iter(substitutes))] == feature
        assert all(study.parent[other] == feature or s < 0.5 for other, s in substitutes.items())
        assert list(substitutes.values()) == sorted(substitutes.values(), reverse=True)


def test_features_that_matter_only_together(rng):
    X = rng.normal(size=(500, 20))
    selector = ForestSelector(None, 2, random_state=0).fit(X, X[:, 3] * X[:, 11] > 0)
    assert sorted(selector.selected_features_) == [3, 11]


def test_order_and_substitutes(data):
    selector = ForestSelector(forest(), 4).fit(*data)
    assert chosen(selector)[:3] == ["a", "b", "c"]
    selector = ForestSelector(forest(), 3).fit(*data)
    first = selector.selected_features_[0]
    other = "a" if first == "copy" else "copy"
    assert selector.substitutes_ == {first: {other: pytest.approx(1)}, "b": {}, "c": {}}
    table = selector.to_frame()
    assert table["substitute"].tolist() == [other, None, None]
    assert table["importance"].is_monotonic_decreasing
    assert len(selector.plot().patches) == 3


def test_the_published_recipe_is_the_guided_forests_top(data):
    importance = forest().fit(*data).node_purity_
    selector = ForestSelector(forest(), 3, method="guided").fit(*data)
    assert list(selector.selected_features_) == list(data[0].columns[np.argsort(-importance)[:3]])


def test_without_k_the_estimator_sets_it(data):
    assert ForestSelector(forest()).fit(*data).n_features_ == forest().fit(*data).support_.sum()


def test_under_monotonic_constraints_a_plain_forest_predicts(data):
    X, y = data
    settings = {"max_depth": 4, "max_features": 2, "n_estimators": 7, "random_state": 3}
    selector = ForestSelector(Regressor(**settings, monotonic_cst={"b": 1, "n1": -1}), 3).fit(X, y)
    kept = selector.transform(X)
    plain = RandomForestRegressor(**settings, monotonic_cst={"b": 1}).fit(kept, y)
    for table in X, kept, kept.iloc[:, ::-1], pl.from_pandas(X):
        assert np.array_equal(selector.predict(table), plain.predict(kept))
    assert np.array_equal(selector.estimator_.predict(kept), plain.predict(kept))
    with pytest.raises(ValueError, match="Only a frame"), pytest.warns(match="feature names"):
        selector.predict(kept.to_numpy())
    with pytest.raises(ValueError, match=r"missing columns.*'b'"):
        selector.predict(X.drop(columns="b"))


@pytest.mark.parametrize("method", ["search", "guided"])
def test_kept_and_barred_features(data, method):
    estimator = forest(always_selected=["n2"], gain_factor={"a": 0, "b": 0})
    selector = ForestSelector(estimator, 3, method=method).fit(*data)
    assert list(selector.selected_features_) == ["n2", "copy", "c"]
    assert not selector.substitutes_["copy"]


def test_a_budget_buys_the_cheap_copy_and_nothing_idle(data):
    costs = dict.fromkeys(data[0], 1) | {"a": 10, "b": 2}
    for budget, expected in (3, ["copy", "b"]), (6, ["copy", "b", "c"]):
        selector = ForestSelector(forest(), costs=costs, budget=budget).fit(*data)
        assert list(selector.selected_features_) == expected
        assert selector.cost_ == sum(costs[name] for name in expected)
    assert "a" in selector.substitutes_["copy"]


@pytest.mark.parametrize("seed", range(8))
def test_limits_hold_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, rng.integers(2, 9), (60, 12)).astype(float)
    y = X[:, :6].sum(axis=1) + rng.normal(size=60)
    X[rng.random(X.shape) < 0.05] = np.nan
    costs, k = rng.integers(0, 5, 12), int(rng.integers(1, 8))
    factors = np.r_[1, 0, np.ones(10)]
    estimator = forest(always_selected=[7], gain_factor=factors, n_estimators=5)
    exact = ForestSelector(estimator, k).fit(X, y).selected_features_
    assert len(set(exact)) == k
    bought = ForestSelector(estimator, k, costs, costs[7] + seed).fit(X, y).selected_features_
    assert len(set(bought)) == len(bought) <= k and costs[bought].sum() <= costs[7] + seed
    for selected in exact, bought:
        assert selected[0] == 7 and 1 not in selected


@pytest.mark.parametrize(
    "params", [{"n_features_to_select": 0}, {"costs": 2, "budget": 1}, {"screen": 0.99}]
)
def test_nothing_selected(data, params):
    X, y = data
    selector = ForestSelector(forest(), **params).fit(X, y)
    assert selector.transform(X).shape == (200, 0) and selector.substitutes_ == {}
    assert selector.predict(X) == pytest.approx(y.mean())
    assert selector.to_frame().empty
    labels = np.where(y > np.quantile(y, 0.25), "high", "low")
    selector = ForestSelector(**params).fit(X, labels)
    assert set(selector.predict(X)) == {"high"}
    assert selector.predict_proba(X)[0] == pytest.approx([0.75, 0.25])


def test_everything_selected(data):
    with pytest.warns(UserWarning, match="only 8 features"):
        selector = ForestSelector(forest(), 9).fit(*data)
    assert selector.support_.all() and set(chosen(selector)[:3]) >= {"a", "b"}


def test_the_screen_keeps_parameters_with_their_columns(data):
    estimator = forest(always_selected=["n3"], gain_factor={"a": 0}, guide=lambda X, y: X.std())
    selector = ForestSelector(estimator, 3, screen=0.2).fit(*data)
    assert list(selector.selected_features_) == ["n3", "copy", "b"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"costs": [1] * 8}, "go together"),
        ({"budget": 3}, "go together"),
        ({"costs": {"a": 1}, "budget": 3}, "'n1' has none"),
        ({"costs": [-1] * 8, "budget": 3}, "'n1' has -1"),
        ({"costs": [1, 2], "budget": 3}, "Invalid costs"),
        ({"estimator": forest(always_selected=["a"]), "costs": 2, "budget": 1}, "over the budget"),
        ({"estimator": forest(always_selected=[0, 1]), "n_features_to_select": 1}, "lists 2"),
        ({"estimator": forest(max_selected=1), "n_features_to_select": 2}, "max_selected is 1"),
        ({"estimator": Ridge()}, "got Ridge"),
        ({"n_features_to_select": 0.5}, "n_features_to_select"),
    ],
)
def test_a_refused_fit_leaves_the_earlier_one(data, params, message):
    selector = ForestSelector(forest(), 2, method="guided").fit(*data)
    before = selector.predict(data[0])
    with pytest.raises((ValueError, TypeError), match=message):
        selector.set_params(**params).fit(*data)
    assert np.array_equal(selector.predict(data[0]), before)


def test_threads_and_the_unit_of_y_change_nothing(data):
    X, y = data
    one = ForestSelector(forest(), 5, n_jobs=1).fit(X, y)
    other = ForestSelector(forest(), 5, n_jobs=3).fit(X, y * 2.0**600)
    assert list(one.selected_features_) == list(other.selected_features_)
    assert one.substitutes_ == other.substitutes_


def test_rows_without_weight_are_ignored(data):
    X, y = data
    weights = np.arange(200) % 2
    y = np.where(weights, y, 1000 * X["n1"])
    assert chosen(ForestSelector(forest(), 3).fit(X, y, weights)) == ["a", "b", "c"]


def test_categories_many_classes_and_balancing(rng):
    X = pd.DataFrame(rng.random((300, 5))).add_prefix("x")
    X["site"] = rng.choice(list("pqrstu"), 300)
    y = np.where(X["site"].isin(["p", "s"]), "one", np.where(X["x2"] > 0.7, "two", "three"))
    estimator = Classifier(20, class_weight="balanced_subsample", random_state=0)
    selector = ForestSelector(estimator, 2).fit(X, y)
    assert sorted(selector.selected_features_) == ["site", "x2"]
    assert selector.score(X[["site", "x2"]], y) == 1


def test_a_tall_table_is_searched_on_samples(rng, monkeypatch):
    X = rng.random((60_000, 5))
    y = 2 * X[:, 3] + X[:, 1] + rng.normal(0, 0.1, 60_000)
    draws, grow = [], _core.grow_forest

    def counting(table, target, sampling, *arguments, **options):
        draws.append(sampling.max_draws)
        return grow(table, target, sampling, *arguments, **options)

    monkeypatch.setattr(_core, "grow_forest", counting)
    estimator = forest(n_estimators=3, max_depth=4)
    selector = ForestSelector(estimator, 2, final_model="forest").fit(X, y)
    assert list(selector.selected_features_) == [3, 1]
    assert draws.count(60_000) == 1 and set(draws) == {10_000, 60_000}


def test_sparse_input_and_several_outputs(rng):
    X = sparse.random_array((200, 6000), density=0.0005, rng=rng, format="lil")
    X[:, [5, 900]] = rng.random((200, 2))
    y = X[:, [5, 900]].toarray()
    selector = ForestSelector(forest(n_estimators=5), 2).fit(X.tocsr(), y)
    assert sorted(selector.selected_features_) == [5, 900]
    assert selector.score(X.tocsr(), y) > 0.95


def test_inverse_transform_is_scikit_learns(data):
    X, y = data[0].drop(columns="copy"), data[1]
    ours, theirs = CorrelationScreen(0.35).fit(X, y), SelectKBest(f_regression, k=2).fit(X, y)
    expected, kept = theirs.inverse_transform(theirs.transform(X)), ours.transform(X)
    for table in kept, kept.iloc[:, ::-1], pl.from_pandas(kept), kept.to_numpy():
        assert np.array_equal(ours.inverse_transform(table), expected)
    spread = ours.inverse_transform(sparse.csc_array(kept))
    assert spread.format == "csc" and np.array_equal(spread.toarray(), expected)
    assert np.isnan(ours.inverse_transform([[np.nan, 1]])).sum() == 1
    with pytest.raises(ValueError, match="the 2 selected columns"):
        ours.inverse_transform(X)
    with pytest.raises(ValueError, match=r"missing columns.*'b'"):
        ours.inverse_transform(X[["a", "c"]])
    nothing = CorrelationScreen(1).fit(X, y)
    assert np.array_equal(nothing.inverse_transform(X[[]]), np.zeros(X.shape))


def test_the_task_follows_the_estimator():
    assert is_classifier(ForestSelector(Classifier())) and is_regressor(ForestSelector(Regressor()))


@pytest.mark.parametrize(
    "selector",
    [
        ForestSelector(forest(), 3, costs=1, budget=5),
        ForestSelectorCV(forest(), 3, cv=2, method="guided"),
        StabilitySelector(ForestSelector(forest(), 3, method="guided"), 4),
        CorrelationScreen(0.2),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_pipelines_pickles_and_files(data, selector, tmp_path):
    X, y = data
    pipeline = make_pipeline(selector, Ridge(1e-3)).set_output(transform="pandas").fit(X, y)
    assert list(pipeline[-1].feature_names_in_) == list(X.columns[selector.support_])
    assert pipeline.score(X, y) > 0.7
    selector.save(tmp_path / "model.lf")
    for copy in leanforest.load(tmp_path / "model.lf"), pickle.loads(pickle.dumps(selector)):
        assert copy.transform(X).equals(selector.transform(X))
        assert copy.to_frame().equals(selector.to_frame())
        if hasattr(selector, "predict"):
            assert np.array_equal(copy.predict(X), selector.predict(X))
