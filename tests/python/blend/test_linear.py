"""The blend's ridge member, against scikit-learn and against refitting without each row."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.preprocessing import scale

import leanforest as lf
from leanforest.blend import _design, _least_squares, _logistic, _ridge, _terms
from leanforest.blend._design import ArrayDesign
from leanforest.blend._least_squares import Spectrum, by_conjugate_gradients, by_leave_one_out
from leanforest.blend._links import Sigmoid, Softmax


def problem(rng, n_rows, n_terms):
    weights, Z = rng.uniform(0.5, 1.5, n_rows), rng.normal(size=(n_rows, n_terms))
    Z -= np.average(Z, axis=0, weights=weights)
    return Z, Z[:, :2] + rng.normal(size=(n_rows, 2)) + 3, weights


@pytest.mark.parametrize("shape", [(40, 6), (25, 70)])
def test_the_exact_solution_and_its_held_out_rows(rng, shape):
    Z, y, weights = problem(rng, *shape)
    spectrum = Spectrum(ArrayDesign(Z), weights)
    found = spectrum.of_terms(by_leave_one_out(spectrum, y))
    ridge = Ridge(found.penalty).fit(Z, y, weights)
    assert_allclose(found.coefficients, ridge.coef_.T, atol=1e-7)
    assert_allclose(found.intercept, ridge.intercept_)
    for row in range(len(y)):
        ridge.fit(Z, y, weights * (np.arange(len(y)) != row))
        assert_allclose(found.held_out[row], ridge.predict(Z[[row]])[0], atol=1e-5)


def test_the_penalty_is_scikit_learns(rng):
    Z, y, _ = problem(rng, 60, 30)
    Z -= Z.mean(axis=0)
    found = by_leave_one_out(Spectrum(ArrayDesign(Z), np.ones(60)), y)
    penalties = _least_squares._PENALTIES * (Z**2).sum()
    assert found.penalty == pytest.approx(RidgeCV(penalties).fit(Z, y).alpha_)


@pytest.mark.parametrize("has_gram", [False, True])
def test_conjugate_gradients_solve_every_fold(rng, has_gram):
    Z, y, weights = problem(rng, 90, 200)
    folds, gram = [np.arange(90) % 3 == at for at in range(3)], Z @ Z.T if has_gram else None
    found = by_conjugate_gradients(ArrayDesign(Z), y, weights, folds, 50.0, gram)
    ridge = Ridge(50).fit(Z, y, weights)
    assert_allclose(Z @ found.coefficients + found.intercept, ridge.predict(Z), atol=0.03)
    for fold in folds:
        ridge.fit(Z[~fold], y[~fold], weights[~fold])
        assert_allclose(found.held_out[fold], ridge.predict(Z[fold]), atol=0.03)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_logistic_regression_is_scikit_learns(rng, n_classes):
    Z, y, weights = problem(rng, 150, 4)
    labels = y[:, 0].argsort().argsort() * n_classes // 150
    link, targets = Softmax(), np.eye(n_classes)[labels]
    if n_classes == 2:
        link, targets = Sigmoid(), targets[:, 1:]
    spectrum = Spectrum(ArrayDesign(Z), weights)
    found = spectrum.of_terms(_logistic.logistic_regression(spectrum, targets, link))
    theirs = LogisticRegression(alpha=found.penalty, tol=1e-10, max_iter=999)
    assert_allclose(found.coefficients, theirs.fit(Z, labels, weights).coef_.T, atol=5e-3)
    for row in range(0, 150, 15):
        theirs.fit(Z, labels, weights * (np.arange(150) != row))
        left_out = link.all_outputs(link.means(found.held_out[[row]]))
        assert_allclose(left_out, theirs.predict_proba(Z[[row]]), atol=5e-3)


def test_many_classes_on_many_terms_are_scikit_learns_too(rng):
    labels = np.arange(400) % 8
    Z = rng.normal(size=(8, 80))[labels] * 0.3 + rng.normal(size=(400, 80))
    Z, folds = Z - Z.mean(axis=0), [np.arange(400) // 80 == at for at in range(5)]
    spectrum = Spectrum(ArrayDesign(Z), np.ones(400))
    found = _logistic.logistic_in_folds(spectrum, np.eye(8)[labels], Softmax(), folds)
    ours = Softmax().means(Z @ spectrum.of_terms(found).coefficients + found.intercept)
    theirs = LogisticRegression(alpha=found.penalty).fit(Z, labels)
    assert_allclose(ours, theirs.predict_proba(Z), atol=0.03)
    left_out = theirs.fit(Z[~folds[2]], labels[~folds[2]]).predict_proba(Z[folds[2]])
    assert_allclose(Softmax().means(found.held_out[folds[2]]), left_out, atol=0.03)


def test_coefficients_are_in_the_columns_units(rng):
    X = pd.DataFrame({"dose": rng.normal(500, 90, 400), "flat": 7.0, "age": rng.random(400) / 1e3})
    X["site"] = rng.choice(list("pqr"), 400)
    y = 0.02 * X["dose"] - 4000 * X["age"] + 3 * (X["site"] == "q") + rng.normal(0, 0.1, 400)
    model = lf.BlendRegressor(["ridge"]).fit(X, y)
    assert list(model.term_names_) == ["dose", "flat", "age", "site=p", "site=q", "site=r"]
    plain = LinearRegression().fit(pd.get_dummies(X), y)
    assert_allclose(model.coef_, plain.coef_, rtol=5e-3, atol=1e-6)
    far = X.assign(dose=X["dose"] * 100)
    by_hand = pd.get_dummies(far).to_numpy(float) @ model.coef_ + model.intercept_
    assert_allclose(model.predict(far), by_hand)
    assert_allclose(
        model.predict(X.assign(dose=np.nan)), model.predict(X.assign(dose=X["dose"].mean()))
    )
    assert not hasattr(lf.BlendRegressor().fit(X, y), "coef_")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_coefficients_give_the_log_odds(rng, n_classes):
    X = rng.normal(5, 2, (300, 4))
    y = (X[:, 0] + rng.normal(size=300)).argsort().argsort() * n_classes // 300
    model = lf.BlendClassifier(["ridge", "lasso"], random_state=0).fit(X, y)
    assert_allclose((X @ model.coef_.T + model.intercept_).squeeze(), model.decision_function(X))


@pytest.mark.parametrize("shape", [(300, 40), (40, 300)])
@pytest.mark.parametrize("iterates", [False, True])
def test_tiles_and_layouts_change_nothing(rng, monkeypatch, as_genotypes, shape, iterates):
    X = rng.binomial(2, 0.2, shape).astype(float)
    y, weights = X[:, :5].sum(axis=1) + rng.normal(size=len(X)), rng.uniform(0.5, 2, len(X))
    X[rng.random(shape) < 0.03] = np.nan
    if iterates:
        monkeypatch.setattr(_ridge, "_EXACT_ROWS", 30)
        monkeypatch.setattr(_ridge, "_EXACT_TERMS", 30)
        monkeypatch.setattr(_ridge, "_GRAM_ROWS", 0)
    model = lf.BlendRegressor(["ridge"], random_state=0)
    expected = model.fit(X, y, weights).predict(X)
    monkeypatch.setattr(_design, "TILE_CELLS", 0)
    for module in _design, _terms:
        monkeypatch.setattr(
            module, "spans", lambda total, *_: [slice(at, at + 17) for at in range(0, total, 17)]
        )
    for table in X, sparse.csr_array(X), as_genotypes(np.nan_to_num(X, nan=-1).astype(np.int8)):
        assert_allclose(model.fit(table, y, weights).predict(table), expected, atol=1e-6)


def test_on_genotypes_it_is_gblup_and_they_stay_packed(rng, as_genotypes):
    founders = rng.binomial(2, 0.4, (40, 30_000)).astype(np.int8)
    counts = founders[rng.integers(40, size=1000)]
    y = counts @ rng.normal(size=30_000) / 120 + rng.normal(size=1000)
    genotypes, model = as_genotypes(counts), lf.BlendRegressor(["ridge"], n_jobs=1, random_state=0)
    tracemalloc.start()
    try:
        predicted = model.fit(genotypes, y).predict(genotypes)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # Less than the calls would take as single floats, and it does not grow with the variants.
    assert peak < 2.5 * counts.size
    Z = scale(counts.astype(np.float64))
    gblup = RidgeCV(np.logspace(3, 6, 13)).fit(Z, y).predict(Z)
    assert np.sqrt(np.mean((predicted - gblup) ** 2)) < 0.05 * gblup.std()
