"""Tuning by out-of-bag score."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, mean_squared_error, r2_score, zero_one_loss
from sklearn.model_selection import (
    KFold,
    ParameterGrid,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)

import leanforest as lf
from leanforest import _core

rng = np.random.default_rng(0)
X = rng.normal(size=(150, 6))
y = X[:, 0] + X[:, 1] + rng.normal(size=150)
GRID = {"max_features": [1, 3, 1.0], "node_size": [None, 20]}


@pytest.mark.parametrize(
    ("forest", "target"),
    [
        (lf.RandomForestRegressor(20, random_state=0), y),
        (lf.RandomForestRegressor(20, random_state=0, oob_score=lambda y, p: -max(y - p)), y),
        (lf.RandomForestClassifier(20, random_state=0), y > 0),
    ],
)
def test_search_equals_separate_fits(forest, target, tmp_path):
    weights, grid = 1 + np.arange(150) % 2, [GRID, {"random_state": [5]}]
    search = lf.OOBSearch(forest, grid).fit(X, target, weights)
    forests = [
        clone(forest)
        .set_params(oob_score=forest.oob_score or True, **point)
        .fit(X, target, weights)
        for point in ParameterGrid(grid)
    ]
    scores = [each.oob_score_ for each in forests]
    best = int(np.argmax(scores))
    search.save(tmp_path / "search.lf")
    for found in (search, lf.load(tmp_path / "search.lf")):
        assert_array_equal(found.results_["oob_score"], scores)
        assert (found.best_index_, found.best_score_) == (best, scores[best])
        assert found.best_params_ == ParameterGrid(grid)[best]
        assert found.results_["rank"][best] == 1
        assert_array_equal(found.predict(X), forests[best].predict(X))
        assert hasattr(found, "predict_proba") == is_classifier(found) == is_classifier(forest)
        pd.testing.assert_frame_equal(found.results_, search.results_, check_dtype=False)
    assert not hasattr(forest, "n_features_in_")


@pytest.mark.parametrize(
    ("forest", "target", "splitter", "score", "error"),
    [
        (lf.RegularizedForestRegressor(), y, KFold, r2_score, mean_squared_error),
        (lf.RegularizedForestRegressor(), X[:, :2], KFold, r2_score, mean_squared_error),
        (
            lf.RegularizedForestClassifier(),
            np.where(y > 0, "high", "low"),
            StratifiedKFold,
            accuracy_score,
            zero_one_loss,
        ),
    ],
)
def test_regularized_forests_are_cross_validated(forest, target, splitter, score, error, tmp_path):
    forest.set_params(n_estimators=8, random_state=3)
    weights = np.arange(150) % 3
    # The last candidate has no penalty, and is scored like the others all the same.
    grid = [{"guide_strength": [0.5, 1.0]}, {"random_state": [5]}, {"guide": [None]}]
    search = lf.OOBSearch(forest, grid).fit(X, target, weights)
    forests = [clone(forest).set_params(**point) for point in ParameterGrid(grid)]
    options = {
        "cv": splitter(5, shuffle=True, random_state=3),
        "params": {"sample_weight": weights},
    }
    held_out = [cross_val_predict(each, X, target, **options) for each in forests]
    scores = [score(target, each, sample_weight=weights) for each in held_out]
    errors = [error(target, each, sample_weight=weights) for each in held_out]
    best = forests[np.argmax(scores)].fit(X, target, weights)
    search.save(tmp_path / "search.lf")
    for found in (search, lf.load(tmp_path / "search.lf")):
        assert_allclose(found.results_[["oob_score", "oob_error"]].T, [scores, errors])
        assert found.best_score_ == pytest.approx(max(scores))
        assert_array_equal(found.predict(X), best.predict(X))


def test_a_callable_scores_the_held_out_predictions():
    forest = lf.RegularizedForestRegressor(5, oob_score=lambda y, p: -mean_squared_error(y, p))
    results = lf.OOBSearch(forest, {"node_size": [1, 20]}).fit(X, y).results_
    assert_allclose(results["oob_score"], -results["oob_error"])


@pytest.mark.filterwarnings("error")
def test_selecting_from_noise_earns_no_score(rng):
    X, y = rng.normal(size=(60, 600)), rng.normal(size=60)
    forest = lf.RegularizedForestRegressor(40, random_state=0)
    search = lf.OOBSearch(forest, {"guide_strength": [0.0, 0.9, 1.0]}).fit(X, y)
    assert search.best_score_ < 0.05 < clone(forest).set_params(oob_score=True).fit(X, y).oob_score_


def test_the_winner_is_the_best_on_new_rows():
    """Under a guide that has seen the rows, the out-of-bag score prefers the worse forest."""
    rng = np.random.default_rng(2)
    X = rng.normal(size=(2080, 300))
    y = X[:, :30].sum(axis=1) + rng.normal(size=2080)
    train, test = (X[:80], y[:80]), (X[80:], y[80:])
    forest = lf.RegularizedForestRegressor(60, oob_score=True, random_state=0)
    forests = [clone(forest).set_params(guide_strength=each).fit(*train) for each in (0.0, 0.95)]
    on_new_rows = np.argmax([each.score(*test) for each in forests])
    assert np.argmax([each.oob_score_ for each in forests]) != on_new_rows
    search = lf.OOBSearch(forest, {"guide_strength": [0.0, 0.95]}).fit(*train)
    assert search.best_index_ == on_new_rows


def test_few_rows_make_fewer_folds():
    search = lf.OOBSearch(lf.RegularizedForestClassifier(5, random_state=0), {"node_size": [1]})
    assert search.fit([[0], [0], [0], [1], [1], [1]], list("aaabbb")).best_score_ == 1
    with pytest.raises(ValueError, match="n_samples=2"):
        search.fit([[0], [1]], list("ab"))


def test_the_table_is_encoded_once(monkeypatch):
    tables, grow = set(), _core.grow_forest
    monkeypatch.setattr(_core, "grow_forest", lambda t, *a, **k: tables.add(t) or grow(t, *a, **k))
    lf.OOBSearch(lf.RandomForestRegressor(5), {"node_size": [1, 5, 20]}).fit(X, y)
    assert len(tables) == 1


def test_a_grid_of_foreign_guides_is_saved_without_them(tmp_path):
    grid = {"guide": [Ridge(), lambda X, y: np.ones(6)]}
    search = lf.OOBSearch(lf.RegularizedForestRegressor(5), grid).fit(X, y)
    search.save(tmp_path / "search.lf")
    assert_array_equal(lf.load(tmp_path / "search.lf").predict(X), search.predict(X))


def test_search_nests_in_cross_validation():
    search = lf.OOBSearch(lf.RandomForestClassifier(20, random_state=0), GRID)
    assert cross_val_score(search, X, y > 0, cv=3, scoring="roc_auc").mean() > 0.7


@pytest.mark.parametrize(
    ("forest", "grid", "message"),
    [
        (Ridge(), {}, "'estimator' parameter"),
        (lf.RandomForestRegressor(), [], "no candidates"),
        (lf.RandomForestRegressor(), {"nodesize": [1]}, "nodesize"),
        (lf.RandomForestRegressor(), {"node_size": [1, -1]}, "node_size"),
        (lf.RandomForestRegressor(), {"oob_score": [True]}, "cannot vary"),
        (lf.RandomForestRegressor(bootstrap=False), GRID, "bootstrap=True"),
    ],
)
def test_refusals(forest, grid, message):
    with pytest.raises(ValueError, match=message):
        lf.OOBSearch(forest, grid).fit(X, y)
