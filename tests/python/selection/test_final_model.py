"""What predicts from a selection, and the importance of its features."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier, is_regressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import RocCurveDisplay
from sklearn.model_selection import LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import LinearSVC
from support.selection import carriers, forest

import leanforest as lf
from leanforest import ForestSelector


def selector(k=2, **params):
    return ForestSelector(None, k, **{"random_state": 0} | params)


def test_the_default_is_a_blend_beside_the_forest(two_causes):
    X, y = two_causes
    model = selector().fit(X[:120], y[:120])
    kept = model.transform(X[120:])
    assert isinstance(model.model_, lf.BlendRegressor) and not hasattr(model, "coef_")
    assert_array_equal(model.predict(X[120:]), model.model_.predict(kept))
    assert model.score(kept, y[120:]) > model.estimator_.score(kept, y[120:]) > 0.8
    model.set_params(final_model="forest").fit(X, y)
    assert model.model_ is model.estimator_


def test_a_linear_panel_has_the_true_coefficients_although_it_was_chosen_among_many(rng):
    X = pd.DataFrame(rng.normal(50, 10, (100, 2000))).add_prefix("g")
    y = 0.3 * X["g900"] - 0.2 * X["g7"] + 4 + rng.normal(0, 0.5, 100)
    model = selector(final_model="linear").fit(X, y)
    assert list(model.term_names_) == ["g7", "g900"]
    assert_allclose(model.coef_, [-0.2, 0.3], rtol=0.06)
    assert_allclose(model.predict(X), model.transform(X) @ model.coef_ + model.intercept_)


def test_the_search_serves_the_final_model(rng):
    X = rng.normal(size=(400, 6))
    y = 2 * X[:, 1] ** 2 + X[:, 4] + rng.normal(0, 0.2, 400)
    assert list(selector(1).fit(X, y).selected_features_) == [1]
    assert list(selector(1, final_model="linear").fit(X, y).selected_features_) == [4]


def test_differences_between_collinear_columns_are_found(rng):
    X = rng.normal(size=(300, 1)) + 0.01 * rng.normal(size=(300, 40))
    y = 100 * (X[:, 7] - X[:, 30]) + rng.normal(0, 0.3, 300)
    model = selector(3).fit(X[:200], y[:200])
    assert {7, 30} < set(model.selected_features_) and model.score(X[200:], y[200:]) > 0.9


@pytest.mark.parametrize("screen", [None, 0.15])
def test_luck_is_not_taken_for_skill(rng, screen):
    """Least squares on the same features has an R² of about -0.5."""
    X, y = rng.normal(size=(1100, 2000)), rng.normal(size=1100)
    model = selector(10, screen=screen).fit(X[:100], y[:100])
    plain = LinearRegression().fit(model.transform(X[:100]), y[:100])
    assert model.score(X[100:], y[100:]) > -0.12
    assert plain.score(model.transform(X[100:]), y[100:]) < -0.3


def test_any_estimator_gets_the_users_columns_weights_and_a_seed(two_causes, rng, tmp_path):
    (X, y), weights = two_causes, rng.random(180)
    model = selector(final_model=LinearRegression()).fit(X, y, weights)
    assert_allclose(model.coef_, LinearRegression().fit(X[["x2", "x5"]], y, weights).coef_)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X[["x5", "x2"]]), model.predict(X))
    with pytest.raises(ValueError, match="no LinearRegression"):
        model.save(tmp_path / "model.lf")
    trees = selector(final_model=ExtraTreesRegressor(3, max_depth=2))
    assert_array_equal(trees.fit(X, y).predict(X), trees.fit(X, y).predict(X))
    ours = selector(final_model=lf.TreeBoostingRegressor(5)).fit(X, y)
    ours.save(tmp_path / "model.lf")
    assert_array_equal(lf.load(tmp_path / "model.lf").predict(X), ours.predict(X))


def test_an_estimator_without_probabilities_sets_the_task(two_causes):
    X, y = two_causes
    model = lf.ForestSelectorCV(None, 3, 3, final_model=LinearSVC(), random_state=0)
    assert is_classifier(model) and not hasattr(model, "predict_proba")
    assert model.fit(X, y > 2.5).cv_score_ > 0.85 and not hasattr(model, "predict_proba")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"final_model": "ridge"}, "'final_model' parameter"),
        ({"final_model": LinearSVC(), "task": "regression"}, "must be a regressor"),
        ({"final_model": KNeighborsRegressor()}, "takes no weights"),
        ({"final_model": "linear", "estimator": forest(monotonic_cst={"x2": 1})}, "monotonic_cst"),
    ],
)
def test_what_cannot_be_honoured_is_refused(two_causes, params, message):
    with pytest.raises(ValueError, match=message):
        selector().set_params(**params).fit(*two_causes, np.arange(180))


def test_a_default_selector_fitted_on_classes_is_a_classifier(two_causes):
    X, y = two_causes
    model = selector()
    assert cross_val_score(model, X, y > 2.5, scoring="roc_auc", cv=2).min() > 0.95
    assert is_regressor(model.fit(X, y)) and not hasattr(model, "predict_proba")
    assert is_classifier(model.fit(X, y > 2.5))
    assert RocCurveDisplay.from_estimator(model, X, y > 2.5).roc_auc > 0.95


@pytest.mark.parametrize("as_array", [False, True])
def test_explanations_name_the_training_columns(two_causes, as_array):
    X, y = two_causes
    X, (first, second) = (X.to_numpy(), (2, 5)) if as_array else (X, ("x2", "x5"))
    model = selector().fit(X, y)
    found = model.shap_values(X)
    assert list(found.feature_names) == [first, second]
    assert_allclose(found.base_values + found.values.sum(axis=1), model.predict(X), atol=1e-6)
    curve = model.partial_dependence(X, second, custom_values={second: [0.2, 0.8]})
    assert np.diff(curve.average[0]) == pytest.approx(1.2, abs=0.15)
    assert curve.to_frame().columns[0] == second
    with pytest.raises(ValueError, match="was not selected"):
        model.partial_dependence(X, 0)


def test_importance_is_the_held_out_loss_without_the_feature(two_causes):
    X, y = two_causes
    table = selector(3, final_model="linear").fit(X, y).to_frame()

    def error(names):
        left_out = cross_val_predict(LinearRegression(), X[names], y, cv=LeaveOneOut())
        return np.mean((left_out - y) ** 2)

    names = table["feature"]
    expected = [(error(names.drop(at)) - error(names)) / y.var() for at in range(3)]
    assert_allclose(table["importance"], expected, atol=2e-3)


def test_a_flag_outranks_continuous_noise():
    table = selector(3).fit(*carriers(1)).to_frame()
    assert table["feature"][0] == "flag"
    assert table["importance"][0] > 4 * table["importance"][1:].abs().max()


def test_coefficients_of_an_array_are_named_by_its_own_positions(rng):
    X = rng.integers(3, size=(200, 7)).astype(float)
    y, estimator = X[:, 3] + 3 * (X[:, 5] == 1), forest(categorical_features=[5])
    for final_model in "linear", lf.BlendRegressor(["ridge"]):
        model = ForestSelector(estimator, 2, final_model=final_model).fit(X, y)
        assert [name.partition("=")[0] for name in model.term_names_] == ["x3", "x5", "x5", "x5"]
        assert_allclose(model.coef_, [1, -1, 2, -1], atol=1e-3)


def test_a_copy_does_not_take_the_place_of_a_weak_feature(rng):
    X = rng.normal(size=(300, 6))
    X[:, 1], X[:, 2] = X[:, 0], -2 * X[:, 0]
    y = 3 * X[:, 0] + 0.1 * X[:, 4] + rng.normal(size=300)
    assert selector(4, final_model="linear").fit(X, y).support_[3:].all()


def test_exchanged_features_are_put_back_in_order(rng):
    """Column 0 is a proxy that enters first, and then gives way to the weakest of its parts."""
    X = rng.normal(size=(3000, 8))
    y = X[:, 1:5] @ [1.6, 1.4, 1.2, 1.0] + rng.normal(0, 0.3, 3000)
    X[:, 0] = X[:, 1:5] @ [1.6, 1.4, 1.2, 1.0] + rng.normal(0, 3.3, 3000)
    assert list(selector(1, final_model="linear").fit(X, y).selected_features_) == [0]
    assert list(selector(4, final_model="linear").fit(X, y).selected_features_) == [1, 2, 3, 4]
