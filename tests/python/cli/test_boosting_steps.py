"""`fit` boosts until the held-out risk levels off, and says how far it went."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.cli_data import run

import leanforest as lf

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture
def fit(capsys):
    """Return the model, and the sentence on its steps that the log and the report share."""

    def fit(X, y, kind, folds=0):
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("data.csv", index=False)
        run(f"fit data.csv --target y --model {kind} --folds {folds} --out out")
        lines = capsys.readouterr().err.splitlines()
        (said,) = [line for line in lines if line.startswith("Boosting")]
        assert said in Path("out/report.html").read_text("utf-8")
        return lf.load("out/model.lf"), said

    return fit


@pytest.fixture
def small_difference(rng):
    """Two columns that are nearly the same, and a target that is their difference."""
    X = rng.normal(size=(100, 1)) + rng.normal(0, 0.1, (100, 2))
    return X, 10 * (X[:, 0] - X[:, 1]) + rng.normal(0, 0.05, 100)


@pytest.fixture
def smooth(rng):
    """A grid of repeated points without noise, on which each tree helps a little."""
    X = rng.integers(0, 10, (3000, 2)) + 0.5
    return X, rng.normal(size=(10, 10))[tuple(X.astype(int).T)]


def test_componentwise_goes_on_to_least_squares(fit, small_difference):
    X, y = small_difference
    model, said = fit(X, y, "componentwise")
    assert_allclose(model.coef_, np.linalg.lstsq(np.c_[X, np.ones(100)], y)[0][:2], rtol=0.01)
    assert model.n_estimators_ > 4000
    assert f"uses {model.n_estimators_:,} steps, where" in said


def test_the_saved_trees_are_fitted_on_all_rows(fit, small_difference):
    X, y = small_difference
    model, _ = fit(X, y + 5 * X[:, 0], "boosting")
    frame = lf.read_table("data.csv")
    y = frame.pop("y")
    expected = lf.TreeBoostingRegressor(n_estimators=model.n_estimators_, random_state=0)
    assert_allclose(model.predict(frame), expected.fit(frame, y).predict(frame))


def test_trees_go_on_past_the_first_try(fit, smooth):
    model, said = fit(*smooth, "boosting")
    assert model.n_estimators_ > 1000
    assert model.train_risk_[-1] < model.train_risk_[1000] / 2
    assert f"uses {model.n_estimators_:,}" in said


@pytest.mark.parametrize("kind", ["boosting", "componentwise"])
def test_reaching_the_limit_is_reported(fit, kind, small_difference, monkeypatch):
    for name in ("_TREE_TRIES", "_LINEAR_TRIES"):
        monkeypatch.setattr(f"leanforest.cli._steps.{name}", (5, 20))
    X, y = small_difference
    model, said = fit(X, y + 5 * X[:, 0], kind)
    assert model.n_estimators_ == 20
    assert "limit of 20 steps while the held-out risk was still falling" in said


def test_separable_classes_do_not_run_to_the_limit(fit):
    model, said = fit(np.r_[0:20, 40:60][:, None] + 0.5, np.repeat(["a", "b"], 20), "componentwise")
    assert model.n_estimators_ <= 16_000
    assert "levelled off" in said


@pytest.mark.parametrize("kind", ["boosting", "componentwise"])
def test_noise_gives_the_constant(fit, kind, rng):
    X, y = rng.normal(size=(100, 10)), rng.normal(size=100)
    model, said = fit(X, y, kind, folds=2)
    assert model.n_estimators_ == 0
    assert "uses 0 steps" in said
    run("predict out/model.lf data.csv --out predictions.csv")
    assert_allclose(pd.read_csv("predictions.csv")["prediction"], [model.offset_[0]] * 100)
