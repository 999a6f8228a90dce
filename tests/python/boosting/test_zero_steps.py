"""A booster without steps is the best constant, and does all that another does."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from support.boosters import CLASSIFIERS, REGRESSORS, X, y
from treelite import gtil

import leanforest as lf

pytestmark = pytest.mark.filterwarnings("error")

CASES = [(model, y) for model in REGRESSORS] + [
    (model, np.digitize(y, edges)) for model in CLASSIFIERS for edges in ([12], [10, 16])
]


def fitted(kind=""):
    cases = [case for case in CASES if type(case[0]).__name__.startswith(kind)]
    return pytest.mark.parametrize(("case"), cases, indirect=True, ids=lambda case: repr(case[0]))


@pytest.fixture
def case(request):
    """The model, and what it should output for every row."""
    model, target = request.param
    model = clone(model).set_params(n_estimators=0).fit(X, target)
    return model, np.bincount(target) / len(y) if is_classifier(model) else y.mean()


def outputs(model):
    return getattr(model, "predict_proba", model.predict)(X)


@fitted()
def test_it_predicts_the_constant_also_when_stored(case, tmp_path):
    model, constant = case
    model.save(tmp_path / "model.lf")
    for each in (model, lf.load(tmp_path / "model.lf"), pickle.loads(pickle.dumps(model))):
        assert_allclose(outputs(each), np.array([constant] * len(X)), strict=True)
        assert each.predict(X[:1]).shape == (1,)
        assert (each.n_estimators_, len(each.train_risk_)) == (0, 1)
        assert list(each.staged_predict(X)) == []
    with pytest.raises(ValueError, match="expecting 6 features"):
        model.predict(X[:, :5])


@fitted()
def test_partial_dependence_is_flat(case):
    model, constant = case
    found = lf.partial_dependence(model, X, 0, kind="both", grid_resolution=3)
    if found.response == "raw score":
        constant = model.offset_
    for key in ("average", "individual"):
        assert_allclose(found[key].T - np.atleast_1d(constant)[-len(found.outputs) :], 0, atol=1e-9)
    assert_allclose(lf.partial_dependence(model, X, 0, grid_resolution=3).average, found.average)
    assert found.plot(target=found.outputs[-1]).lines


@fitted("Componentwise")
def test_no_coefficient_has_moved(case):
    model = case[0]
    assert_array_equal(model.coef_path_, np.zeros((1, *model.coef_.shape)))
    assert_array_equal(np.ravel(model.intercept_), model.offset_)
    assert_array_equal(model.intercept_path_, [model.intercept_])
    assert_array_equal(model.feature_importances_, np.zeros(6), strict=True)
    assert len(model.selected_features_) == len(model.chosen_terms_) == 0
    assert model.plot_coef_path(target=1 if len(model.offset_) > 1 else None).get_xlim() == (0, 1)


@fitted("Tree")
def test_no_tree_is_explained_and_exported(case):
    model = case[0]
    explanation = model.shap_values(X)
    assert not explanation.values.any()
    assert_array_equal(np.ravel(explanation.base_values[0]), model.offset_)
    assert explanation.plot().get_xlabel()
    assert_array_equal(model.feature_importances_, np.zeros(6))
    assert lf.plot_importance(model).get_xlabel()
    assert model.apply(X).shape == model.decision_path(X)[0].shape == (len(X), 0)
    assert len(model.trees_to_frame()["gain"]) == len(model.selected_features_) == 0
    exported = gtil.predict(model.to_treelite(), model.encode(X))[:, 0]
    assert_allclose(exported, outputs(model).reshape(len(X), -1)[:, -exported.shape[1] :])


def test_the_risk_curve_of_noise_chooses_a_model(rng):
    X, y = rng.normal(size=(100, 10)), rng.normal(size=100)
    model = lf.ComponentwiseBoostingRegressor()
    curve = lf.risk_curve(model, X, y, random_state=0)
    assert curve.best_n_estimators == 0
    model.set_params(n_estimators=curve.best_n_estimators).fit(X, y)
    assert_allclose(model.predict(X), y.mean())


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
def test_a_risk_curve_without_steps_has_the_constants_risk(model):
    with pytest.warns(UserWarning, match="more steps may"):
        curve = lf.risk_curve(
            clone(model).set_params(n_estimators=0), X, y, [(np.arange(80), np.arange(80, 120))]
        )
    assert_allclose(curve.per_fold, [[np.mean((y[80:] - y[:80].mean()) ** 2)]])
    assert curve.plot().get_xlim() == (0, 1)


@pytest.mark.parametrize("model", REGRESSORS[:2], ids=repr)
def test_prediction_needs_no_column(model, two_causes):
    frame, target = two_causes
    model = clone(model).set_params(n_estimators=0).fit(frame, target)
    assert_allclose(model.predict(frame[model.selected_features_]), [target.mean()] * len(frame))


def test_early_stopping_can_keep_no_step(rng):
    X, y = rng.normal(size=(400, 10)), rng.normal(size=400)
    model = lf.TreeBoostingRegressor(learning_rate=1, early_stopping=True, random_state=0).fit(X, y)
    assert model.n_estimators_ == model.validation_risk_.argmin() == 0
    assert_array_equal(model.predict(X), np.full(400, model.offset_[0]))
