"""A pipeline's importances guide the columns that they came from."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import leanforest as lf


def guide_scores(steps, X, y):
    guide = make_pipeline(*steps, LinearRegression())
    return lf.RegularizedForestRegressor(2, guide=guide).fit(X, y).guide_scores_


@pytest.mark.parametrize("kind", [lambda X: X.add_prefix("gene__"), np.asarray])
@pytest.mark.parametrize(
    "steps",
    [
        [],
        [FunctionTransformer(np.negative)],
        [make_column_transformer(("passthrough", [5]), remainder="passthrough")],
        [SelectKBest(f_regression, k=2)],
    ],
)
def test_scores_follow_their_columns(steps, kind, two_causes):
    X, y = two_causes
    assert_allclose(guide_scores(steps, kind(X), y), [0, 0, 1, 0, 0, 2 / 3, 0, 0], atol=0.05)


def test_new_columns_are_refused(two_causes):
    with pytest.raises(ValueError, match="'pca0', which is no column of X"):
        guide_scores([PCA()], *two_causes)
