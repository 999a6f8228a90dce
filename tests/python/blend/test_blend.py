"""The blends as users meet them: what they predict, and on which tables."""

import contextlib
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LassoCV, RidgeCV
from support.envelopes import open_envelope, seal, to_bytes
from threadpoolctl import threadpool_info, threadpool_limits

import leanforest as lf
from leanforest._io import model_file
from leanforest.blend import _data
from leanforest.blend._links import Link
from leanforest.blend._stack import stack


def regressor(*members, **params):
    return lf.BlendRegressor(members or None, **{"random_state": 0} | params)


def classifier(*members, **params):
    return lf.BlendClassifier(members or None, **{"random_state": 0} | params)


@pytest.fixture
def mixed(rng):
    X = pd.DataFrame(rng.normal(size=(240, 3)), columns=["a", "b", "c"])
    X["site"] = rng.choice(list("pqrs"), 240)
    y = X["a"] + np.sin(2 * X["b"]) + 2 * (X["site"] == "q") + rng.normal(0, 0.2, 240)
    return X.mask(rng.random(X.shape) < 0.03), y.to_numpy()


SHAPES = {
    "dense": (lambda X: X.sum(axis=1) / 7, "ridge"),
    "sparse": (lambda X: X[:, 0] + X[:, 1], "lasso"),
    "steps": (lambda X: 3.0 * (X[:, 0] > 0.5) - 2.0 * (X[:, 1] > -0.5), "boosting"),
    "smooth": (lambda X: 2 * X[:, 0] * X[:, 1] + X[:, 0], "kernel"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_member_that_suits_the_truth_leads(rng, shape):
    (truth, leader), X = SHAPES[shape], rng.normal(size=(2400, 100))
    y = truth(X) + rng.normal(0, 0.5, 2400)
    train, test = (X[:400], y[:400]), (X[400:], y[400:])
    model = regressor().fit(*train)
    assert max(model.weights_, key=model.weights_.get) == leader
    assert sum(model.weights_.values()) == pytest.approx(1)
    peers = RidgeCV(np.logspace(-2, 4)), LassoCV(), lf.RandomForestRegressor(random_state=0)
    assert 1 - model.score(*test) < 1.05 * min(1 - each.fit(*train).score(*test) for each in peers)


def test_few_rows_leave_the_weights_near_the_prior(rng):
    prior, truth = np.array([0.8, 0.2]), rng.normal(size=(3000, 1))
    y, scores = (
        truth + rng.normal(size=(3000, 1)),
        truth + [[[0.5]], [[0]]] * rng.normal(size=(3000, 1)),
    )
    few, many = (stack(scores[:, :n], y[:n], np.ones(n), Link(), prior).shares for n in (20, 3000))
    assert few[0] > 0.6 and many[0] < 0.15


def test_nothing_is_learned_from_noise(rng):
    X, y = rng.normal(size=(1100, 600)), rng.normal(size=1100)
    assert regressor().fit(X[:100], y[:100]).score(X[100:], y[100:]) > -0.08


@pytest.mark.parametrize("offset", [0, -3])
def test_probabilities_are_calibrated(rng, offset):
    X = rng.normal(size=(24_000, 6))
    risk = expit(offset + X[:, 0] + np.abs(X[:, 1]) - 1)
    y = rng.random(len(X)) < risk
    predicted = classifier().fit(X[:4000], y[:4000]).predict_proba(X[4000:])[:, 1]
    # The training rows may hold more or fewer cases than their risks would give.
    predicted *= risk[:4000].mean() / y[:4000].mean()
    for fifth in np.array_split(predicted.argsort(), 5):
        assert predicted[fifth].mean() == pytest.approx(risk[4000:][fifth].mean(), 0.15, 0.01)


def test_no_probability_is_zero_even_for_separate_classes_and_wild_rows(rng):
    X = rng.normal(size=(90, 2)) + 50 * np.eye(3)[np.arange(90) % 3, :2]
    for y in np.arange(90) % 3, np.arange(90) % 3 == 0:
        for members in (), ("ridge",), ("forest",):
            model = classifier(*members).fit(X, y)
            shares = model.predict_proba(np.vstack([X, X * 1e9]))
            assert shares.min() > 0 and model.score(X, y) == 1
            assert_allclose(shares.sum(axis=1), 1)


def test_one_wild_value_gives_no_wild_prediction(two_causes):
    X, y = two_causes
    assert np.abs(regressor().fit(X, y).predict(X.assign(x2=1e6))).max() < 2 * y.max()


def test_many_classes_and_one_with_a_single_row(rng):
    y = np.r_[np.arange(450) % 15, 15]
    X = rng.normal(size=(16, 8))[y] * 3 + rng.normal(size=(451, 8))
    model = classifier().fit(X[150:], y[150:])
    assert model.score(X[:150], y[:150]) > 0.95 and model.weights_["boosting"] == 0
    assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    with pytest.raises(ValueError, match="up to 10 classes or outputs, but y has 16"):
        classifier("boosting").fit(X, y)


def test_gaps_and_categories(mixed):
    X, y = mixed
    model = regressor().fit(X[:180], y[:180])
    assert model.score(X[180:], y[180:]) > 0.8
    assert np.isfinite(model.predict(X.assign(site="new", a=np.nan))).all()


def test_weights(mixed, rng):
    X, y = mixed
    weights = np.arange(240) % 3
    kept, expected = weights > 0, regressor().fit(X, np.where(weights, y, 1e9), weights).predict(X)
    assert_allclose(
        regressor().fit(X[kept], y[kept], 1e-9 * weights[kept]).predict(X), expected, 0, 1e-6
    )
    noise, rare = rng.normal(size=(400, 2)), np.arange(400) < 40
    for class_weight, share in (None, 0.1), ("balanced", 0.5):
        risks = classifier(class_weight=class_weight).fit(noise, rare).predict_proba(noise)[:, 1]
        assert risks.mean() == pytest.approx(share, abs=0.08)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(6))
def test_weights_of_any_spread(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(12, 30)), rng.choice([1e-40, 1, 1e13, 1e20], 12)
    assert np.isfinite(regressor().fit(X, X[:, 0], weights).predict(X)).all()
    assert np.isfinite(classifier().fit(X, X[:, 0] > 0, weights).predict_proba(X)).all()


@pytest.mark.parametrize("unit", [2.0**-900, 2.0**900])
def test_units_change_nothing(two_causes, unit):
    X, y = two_causes
    y = np.column_stack([y, X["x0"]])
    scaled = regressor().fit(X * unit, y * [unit, 1]).predict(X * unit)
    assert_allclose(scaled / [unit, 1], regressor().fit(X, y).predict(X))


@pytest.mark.parametrize("n_rows", [1, 2, 5, 6, 11])
def test_tiny_and_constant_tables(rng, n_rows):
    X, y = rng.normal(size=(n_rows, 300)), rng.normal(size=n_rows)
    assert np.isfinite(regressor().fit(X, y).predict(X)).all()
    assert_allclose(classifier().fit(X, y > y.min()).predict_proba(X).sum(axis=1), 1)
    assert_allclose(regressor().fit(X, 0 * y + 0.1).predict(X), 0.1)
    assert_allclose(regressor().fit(0 * X, y).predict(X), y.mean(), atol=0.3 * y.std() + 1e-12)


def test_threads_of_either_kind_change_no_bit(rng):
    X = rng.normal(size=(900, 1200))
    y, before = X[:, 0] + np.abs(X[:, 1]) + rng.normal(size=900), threadpool_info()
    one = regressor(n_jobs=3).fit(X, y).predict(X)
    assert threadpool_info() == before
    with threadpool_limits(1):
        assert_array_equal(regressor(n_jobs=1).fit(X, y).predict(X), one)


def test_a_tall_table_is_weighed_on_a_sample(rng, monkeypatch):
    monkeypatch.setattr(_data, "MOST_HELD_OUT", 100)
    monkeypatch.setattr(_data, "_SAMPLED_ROWS", 600)
    X = rng.normal(size=(3000, 24))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(0, 0.3, 3000)
    assert regressor().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.85


def test_a_wide_sparse_table(rng):
    X = sparse.random_array((1500, 50_000), density=1e-4, rng=rng, format="lil")
    X[:, [5, 900]] = rng.random((1500, 2))
    y = X[:, [5, 900]].toarray() @ [1, -1]
    X = X.tocsr()
    assert regressor().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.99


@pytest.mark.parametrize("members", [[], ["ridge", "ridge"], ["tree"], "ridge"])
def test_a_refused_fit_leaves_the_earlier_one(two_causes, members):
    X, y = two_causes
    model = regressor("ridge").fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="members"):
        model.set_params(members=members).fit(X, y)
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("member", ["ridge", "lasso", "forest", "boosting", "kernel"])
def test_infinity_is_refused_by_its_columns_name(rng, member):
    X = pd.DataFrame(rng.normal(size=(60, 300))).add_prefix("x")
    model, wrong = regressor(member).fit(X, X["x280"]), X.assign(x280=np.inf)
    for use in lambda: model.predict(wrong), lambda: model.fit(wrong, X["x280"]):
        with pytest.raises(ValueError, match="'x280' of X contains infinity"):
            use()


def test_files_and_pickles_hold_the_model_and_no_row(mixed, tmp_path):
    X, y = mixed
    for model in regressor().fit(X, y), classifier().fit(X, np.digitize(y, [0, 1])):
        model.save(tmp_path / "model.lf")
        assert b"leanforest.blend" not in pickle.dumps(model)
        for each in lf.load(tmp_path / "model.lf"), pickle.loads(pickle.dumps(model)):
            assert each.weights_ == model.weights_
            assert_array_equal(each.shap_values(X).values, model.shap_values(X).values)
    (kernel,) = regressor("kernel").fit(X, y)._parts
    centres = kernel["centres"][:, 0] * kernel["terms"]["scales"][0] + kernel["terms"]["means"][0]
    assert not np.isclose(centres[:, None], X["a"], 0, 1e-9).any()


def test_a_file_with_any_part_replaced_is_refused_or_usable(mixed):
    X, y = mixed
    text, *arrays = open_envelope(to_bytes(regressor().fit(X, y)))
    refused = 0
    for at, array in enumerate(arrays):
        for other in array[:-8], b"\xff" * len(array), b"\x01" * len(array):
            try:
                model = model_file.from_bytes(seal([text, *arrays[:at], other, *arrays[at + 1 :]]))
            except ValueError:
                refused += 1
                continue
            with contextlib.suppress(ValueError), np.errstate(all="ignore"):
                assert model.predict(X).shape == (240,)
    assert len(arrays) < refused < 3 * len(arrays)
