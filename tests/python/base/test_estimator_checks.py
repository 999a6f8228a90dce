"""scikit-learn's own checks, on every estimator."""

import pytest
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator, parametrize_with_checks

from leanforest import (
    BlendClassifier,
    BlendRegressor,
    ComponentwiseBoostingClassifier,
    ComponentwiseBoostingRegressor,
    CorrelationScreen,
    ForestSelector,
    ForestSelectorCV,
    RandomForestClassifier,
    RandomForestRegressor,
    RegularizedForestClassifier,
    RegularizedForestRegressor,
    StabilitySelector,
    StagewiseBoostingRegressor,
    TreeBoostingClassifier,
    TreeBoostingRegressor,
)

_BOOTSTRAP = "a bootstrap of weighted rows is not one of repeated rows; scikit-learn's fails too"


@parametrize_with_checks(
    [
        RandomForestRegressor(5),
        RandomForestClassifier(5),
        RegularizedForestRegressor(5),
        RegularizedForestClassifier(5),
        BlendRegressor(),
        BlendClassifier(),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": _BOOTSTRAP,
        "check_sample_weight_equivalence_on_sparse_data": _BOOTSTRAP,
    },
)
def test_estimator_checks_of_forests_and_blends(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        ComponentwiseBoostingRegressor(),
        ComponentwiseBoostingClassifier(),
        TreeBoostingRegressor(),
        TreeBoostingClassifier(),
        StagewiseBoostingRegressor(LinearRegression(), 10, 0.5),
    ],
    ids=repr,
)
def test_estimator_checks_of_boosters(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def expected_selector_failures(estimator):
    if hasattr(estimator, "predict"):
        reason = _BOOTSTRAP
    elif getattr(estimator, "task", None) == "auto":
        reason = "with three classes, the correction for chance counts rows and not weights"
    else:
        return {}
    return {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}


@parametrize_with_checks(
    [
        ForestSelector(RegularizedForestRegressor(10), 2),
        ForestSelector(RegularizedForestClassifier(10), 2),
        ForestSelectorCV(RegularizedForestRegressor(10), 2, cv=2, method="guided"),
        ForestSelectorCV(RegularizedForestClassifier(10), 2, cv=2, method="guided"),
        StabilitySelector(RegularizedForestRegressor(3), 3),
        CorrelationScreen(0.01),
        CorrelationScreen(0.01, task="regression"),
    ],
    expected_failed_checks=expected_selector_failures,
)
def test_estimator_checks_of_selectors(estimator, check):
    check(estimator)
