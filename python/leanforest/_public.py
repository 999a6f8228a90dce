"""The public names, and where each is defined.

They are imported on first use, since scikit-learn takes a second to load and `leanforest --help`
should not wait for it.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

_NAMES = {
    "_io.model_file": ["load"],
    "blend": ["BlendClassifier", "BlendRegressor"],
    "boosting": [
        "ComponentwiseBoostingClassifier",
        "ComponentwiseBoostingRegressor",
        "RiskCurve",
        "StagewiseBoostingRegressor",
        "TreeBoostingClassifier",
        "TreeBoostingRegressor",
        "risk_curve",
    ],
    "forest": [
        "OOBSearch",
        "RandomForestClassifier",
        "RandomForestRegressor",
        "RegularizedForestClassifier",
        "RegularizedForestRegressor",
    ],
    "genotypes": ["Genotypes", "read_plink"],
    "inspection": [
        "corrected_importance",
        "oob_permutation_importance",
        "partial_dependence",
        "plot_importance",
        "plot_oob_error",
        "shap_values",
    ],
    "selection": [
        "CorrelationScreen",
        "ForestSelector",
        "ForestSelectorCV",
        "SelectionPath",
        "StabilitySelector",
        "selection_path",
    ],
    "tables": ["find_column", "read_table"],
}
MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}


def import_name(name: str, module_of: Mapping[str, str] = MODULE_OF) -> Any:
    """Return what the name stands for, or raise AttributeError."""
    if name not in module_of:
        raise AttributeError(f"leanforest has no attribute {name!r}")
    return getattr(import_module(f"leanforest.{module_of[name]}"), name)


def set_module[Definition: Callable[..., Any]](module: str) -> Callable[[Definition], Definition]:
    """Make pickles name a class or function by this public module, so that its file can move."""

    def decorate(definition: Definition) -> Definition:
        definition.__module__ = module
        return definition

    return decorate
