"""A kind of target that the package does not know needs a task and an estimator, and no more."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

import leanforest as lf
from leanforest._bagging.spec import RegularizedSpec
from leanforest._base.folds import make_folds
from leanforest._base.support import SupportMixin
from leanforest._data import tasks
from leanforest._data.tasks import Regression, Target, fitted_task
from leanforest.forest._base import FOREST_CONSTRAINTS, Forest


class Positive(Regression):
    """Positive numbers, fitted on the log scale and stratified at their median."""

    name = estimator_type = "positive"

    @classmethod
    def read(cls, y, n_rows, owner):
        return Target(cls(), np.log(super().read(y, n_rows, owner).y))

    @classmethod
    def of_model(cls, model):
        return cls() if hasattr(model, "log_scale_") else None

    def attributes(self):
        return {"log_scale_": True}

    def decode(self, y):
        return np.exp(y)

    def strata(self, y):
        return (y > np.median(y)).astype(int)


class PositiveForest(Forest):
    _parameter_constraints = FOREST_CONSTRAINTS
    __init__ = lf.RandomForestRegressor.__init__

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.estimator_type = "positive"
        return tags

    def predict(self, X):
        task = fitted_task(self)
        return task.decode(task.predict(self._scores(X)))


class RegularizedPositiveForest(SupportMixin, PositiveForest):
    _spec_type = RegularizedSpec
    __init__ = lf.RegularizedForestRegressor.__init__


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setattr(tasks, "TASKS", tasks.TASKS | {"positive": Positive})


def test_forests_and_their_explanations_take_a_new_task(two_causes):
    X, log_y = two_causes
    y, options = np.exp(log_y), {"n_estimators": 20, "oob_score": True, "random_state": 0}
    model = PositiveForest(**options).fit(X, y)
    same = lf.RandomForestRegressor(**options).fit(X, np.log(y))
    assert_array_equal(model.predict(X), np.exp(same.predict(X)))
    assert model.oob_score_ == same.oob_score_
    assert_array_equal(model.shap_values(X).values, same.shap_values(X).values)
    assert_array_equal(
        model.oob_permutation_importance(X, y, random_state=0).importances_mean,
        same.oob_permutation_importance(X, np.log(y), random_state=0).importances_mean,
    )


def test_selectors_take_a_new_task(two_causes, monkeypatch):
    monkeypatch.setattr("leanforest.forest._families.RANDOM_FORESTS", (PositiveForest,))
    monkeypatch.setattr(
        "leanforest.selection._forests.RegularizedForest", RegularizedPositiveForest
    )
    X, log_y = two_causes
    forest = RegularizedPositiveForest(20, random_state=0)
    selector = lf.ForestSelectorCV(forest, 2, cv=3, final_model="forest").fit(X, np.exp(log_y))
    assert set(selector.selected_features_) == {"x2", "x5"}
    assert_allclose(selector.predict(X), selector.estimator_.predict(selector.transform(X)))
    assert r2_score(np.exp(log_y), selector.predict(X)) > selector.cv_score_ > 0.6


def test_folds_balance_the_strata_of_a_new_task():
    y = np.arange(1.0, 41)
    for fold in make_folds(4, Positive.read(y, 40, "test"), None, seed=0):
        assert np.count_nonzero(y[fold.test] > 20) == 5 == len(fold.test) / 2
