"""scikit-learn's names for the criteria."""

import pytest
from numpy.testing import assert_array_equal

import leanforest as lf


@pytest.mark.parametrize("forest", [lf.RandomForestRegressor, lf.RegularizedForestRegressor])
def test_friedman_mse_is_squared_error(forest, two_causes, tmp_path):
    X, y = two_causes
    forest(5, criterion="friedman_mse", random_state=0).fit(X, y).save(tmp_path / "model.lf")
    loaded = lf.load(tmp_path / "model.lf")
    assert loaded.criterion == "friedman_mse"
    assert_array_equal(loaded.predict(X), forest(5, random_state=0).fit(X, y).predict(X))
