"""Fast random forests that select the few features you need."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from leanforest._core import VERSION as __version__

if TYPE_CHECKING:
    from leanforest._storage import load as load
    from leanforest.boosting import *  # noqa: F403
    from leanforest.forest import *  # noqa: F403
    from leanforest.genotypes import *  # noqa: F403
    from leanforest.inspection import *  # noqa: F403
    from leanforest.regularized import *  # noqa: F403
    from leanforest.search import *  # noqa: F403
    from leanforest.selection import *  # noqa: F403
    from leanforest.tables import *  # noqa: F403

# Importing scikit-learn takes a second, which `leanforest --help` should not wait for.
_MODULE_OF = {
    "ComponentwiseBoostingClassifier": "boosting",
    "ComponentwiseBoostingRegressor": "boosting",
    "RiskCurve": "boosting",
    "StagewiseBoostingRegressor": "boosting",
    "TreeBoostingClassifier": "boosting",
    "TreeBoostingRegressor": "boosting",
    "risk_curve": "boosting",
    "Genotypes": "genotypes",
    "read_plink": "genotypes",
    "RandomForestClassifier": "forest",
    "RandomForestRegressor": "forest",
    "RegularizedForestClassifier": "regularized",
    "RegularizedForestRegressor": "regularized",
    "OOBSearch": "search",
    "load": "_storage",
    "CorrelationScreen": "selection",
    "ForestSelector": "selection",
    "ForestSelectorCV": "selection",
    "SelectionPath": "selection",
    "StabilitySelector": "selection",
    "selection_path": "selection",
    "corrected_importance": "inspection",
    "oob_permutation_importance": "inspection",
    "partial_dependence": "inspection",
    "plot_importance": "inspection",
    "plot_oob_error": "inspection",
    "shap_values": "inspection",
    "find_column": "tables",
    "read_table": "tables",
}
_SUBMODULES = ("datasets", "inspection")
# These need an extra, so `import *` leaves them out.
_OPTIONAL_SUBMODULES = ("dask",)

__all__ = ["__version__", *_MODULE_OF, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES + _OPTIONAL_SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
