"""scikit-learn's selectors find the right columns from each of our models."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import RFE, SelectFromModel

import leanforest as lf

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {"site": rng.choice(list("abcd"), 200)} | {n: rng.normal(size=200) for n in "uvwz"}
)
SIGNAL = 3 * X["u"] + 4 * (X["site"] == "c") + rng.normal(0, 0.1, 200)
CODES = X.assign(site=X["site"].map("abcd".index)).to_numpy(float)

MODELS = [
    lf.ComponentwiseBoostingRegressor(),
    lf.ComponentwiseBoostingClassifier(),
    lf.TreeBoostingRegressor(20, random_state=0),
    lf.TreeBoostingClassifier(20, random_state=0),
    lf.RandomForestRegressor(20, random_state=0),
    lf.RandomForestClassifier(20, max_features=None, random_state=0),
    lf.RegularizedForestRegressor(20, random_state=0),
    lf.RegularizedForestClassifier(20, random_state=0),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_category_counts_as_one_column(model):
    y = SIGNAL > 1 if is_classifier(model) else SIGNAL
    top_two = SelectFromModel(model, max_features=2, threshold=-np.inf).fit(X, y)
    assert top_two.get_feature_names_out().tolist() == ["site", "u"]
    coded = clone(model).set_params(categorical_features=[0])
    assert RFE(coded, n_features_to_select=2).fit(CODES, y).get_support(True).tolist() == [0, 1]


def test_a_search_gives_its_winners_importances():
    search = lf.OOBSearch(lf.RandomForestRegressor(10, random_state=0), {"node_size": [1, 5]})
    selector = SelectFromModel(search, threshold=0.05).fit(X, SIGNAL)
    assert selector.get_feature_names_out().tolist() == ["site", "u"]


def test_coefficients_stay_by_term():
    model = lf.ComponentwiseBoostingRegressor(1000)
    fitted = SelectFromModel(model).fit(X, SIGNAL).estimator_
    by_term = dict(zip(fitted.term_names_, fitted.coef_, strict=True))
    assert_allclose([by_term["u"], by_term["site=c"] - by_term["site=a"]], [3, 4], atol=0.1)
    with pytest.raises(AttributeError, match="an entry for each level"):
        SelectFromModel(model, importance_getter="coef_").fit(X, SIGNAL).get_support()


def test_without_categories_a_threshold_is_on_the_coefficients():
    selector = SelectFromModel(lf.ComponentwiseBoostingRegressor(), threshold=2)
    assert_array_equal(selector.fit(CODES[:, 1:], SIGNAL).get_support(), [1, 0, 0, 0])
