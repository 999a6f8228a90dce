"""What the tests of selectors start from."""

import numpy as np
import pandas as pd

from leanforest import RegularizedForestRegressor as Regressor


def forest(**params):
    return Regressor(**{"n_estimators": 20, "random_state": 0} | params)


def carriers(seed):
    """One flag takes the risk from a third to two thirds. The other columns are noise."""
    rng = np.random.default_rng(seed)
    X = (
        pd.DataFrame(rng.normal(size=(600, 6)))
        .add_prefix("z")
        .assign(flag=rng.integers(2, size=600))
    )
    return X, 3 * rng.random(600) < 1 + X["flag"]
