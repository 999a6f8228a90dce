"""A blend's SHAP values and partial dependence, against their definitions."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import leanforest as lf


@pytest.fixture(scope="module", params=["numbers", "two outputs", "two classes", "three classes"])
def fitted(request):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 270))).add_prefix("x")
    X["site"] = rng.choice(list("pqr"), 200)
    y = X["x0"] + np.sin(2 * X["x1"]) + 2 * (X["site"] == "q") + rng.normal(0, 0.2, 200)
    X.loc[::9, ["x1", "site"]] = np.nan
    kind, y = {
        "numbers": (lf.BlendRegressor, y * 100 + 7),
        "two outputs": (lf.BlendRegressor, np.c_[y, X["x2"] * 50]),
        "two classes": (lf.BlendClassifier, y > 0.5),
        "three classes": (lf.BlendClassifier, np.digitize(y, [0, 1.2])),
    }[request.param]
    return kind(random_state=0).fit(X, y), X[:30]


def test_shap_values_add_up_to_the_scores(fitted):
    model, X = fitted
    found = model.shap_values(X)
    scores = getattr(model, "decision_function", model.predict)(X)
    assert_allclose(found.base_values + found.values.sum(axis=1), scores, atol=1e-4)
    sizes = np.abs(np.atleast_3d(found.values)[:, :, 0]).mean(axis=0)
    assert set(found.feature_names[np.argsort(-sizes)[:3]]) == {"x0", "x1", "site"}


@pytest.mark.parametrize(
    "grid",
    [
        {"x1": [1.0, np.nan, -1.0]},
        {"site": ["q", "p"]},
        {"x200": [0.0, 2.0]},
        {"x0": [-1.0, 0.5, 1.0], "site": ["p", "q"]},
        {"x77": [-1.0, 1.0], "x1": [0.0, 0.4, 2.0]},
    ],
    ids=lambda grid: "+".join(grid),
)
def test_partial_dependence_is_the_mean_prediction(fitted, grid):
    (model, X), weights = fitted, np.arange(30.0)
    found = model.partial_dependence(X, list(grid), "both", custom_values=grid)
    weighted = model.partial_dependence(X, list(grid), custom_values=grid, sample_weight=weights)
    predict = getattr(model, "predict_proba", model.predict)
    for place in np.ndindex(found.average.shape[1:]):
        point = {name: values[at] for (name, values), at in zip(grid.items(), place, strict=True)}
        expected = predict(X.assign(**point)).reshape(30, -1)[:, -len(found.outputs) :].T
        assert_allclose(found.individual[:, :, *place], expected, atol=1e-5)
        assert_allclose(weighted.average[:, *place], expected @ weights / weights.sum(), atol=1e-5)


@pytest.mark.parametrize("member", ["ridge", "kernel"])
def test_shap_values_are_those_of_independent_features(rng, member):
    X = pd.DataFrame(rng.normal(size=(14, 2)), columns=["a", "b"]).assign(site=list("pq") * 7)
    y = X["a"] * (X["site"] == "p") + np.abs(X["b"])
    model, row = lf.BlendRegressor([member], random_state=0).fit(X, y), X.iloc[3]
    every = pd.MultiIndex.from_product([X[name] for name in X], names=list(X)).to_frame(False)

    def worth(names):
        return model.predict(every.assign(**{name: row[name] for name in names})).mean()

    expected = [
        sum(
            (worth([*known, name]) - worth(known)) / math.comb(2, size) / 3
            for size in range(3)
            for known in combinations(X.columns.drop(name), size)
        )
        for name in X
    ]
    assert np.abs(expected).min() > 1e-3
    assert_allclose(model.shap_values(X[3:4]).values[0], expected, atol=1e-8)


def test_sparse_rows_are_explained_as_dense_ones(two_causes):
    X, y = two_causes[0].to_numpy().round(), two_causes[1]
    model, stored = lf.BlendRegressor(random_state=0).fit(X, y), sparse.csc_array(X)
    assert_allclose(model.shap_values(stored).values, model.shap_values(X).values, atol=1e-9)
    assert_allclose(*(model.partial_dependence(each, 2).average for each in (stored, X)))
