"""Results in y's unit squared are refused where no float holds them."""

import pytest

import leanforest as lf

FOREST = lf.RandomForestRegressor(5, random_state=0)


@pytest.mark.parametrize("unit", [2.0**-660, 2.0**990])
@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: FOREST.fit(X, y).oob_permutation_importance(X, y),
        FOREST.corrected_importance,
        lf.ComponentwiseBoostingRegressor().fit,
        lf.TreeBoostingRegressor(loss="huber", early_stopping=True).fit,
        lambda X, y: lf.risk_curve(lf.TreeBoostingRegressor(), X, y),
    ],
)
def test_squares_that_vanish_or_overflow_are_refused(call, unit, two_causes):
    X, y = two_causes
    with pytest.raises(ValueError, match="Rescale y"):
        call(X, y * unit)
