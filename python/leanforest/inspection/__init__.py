"""Which features matter to a model, and how its prediction depends on them."""

from leanforest.inspection._corrected import CorrectedImportance, corrected_importance
from leanforest.inspection._dependence import PartialDependence, partial_dependence
from leanforest.inspection._forest_plots import plot_importance, plot_oob_error
from leanforest.inspection._permutation import PermutationImportance, oob_permutation_importance
from leanforest.inspection._shap import ShapValues, shap_values

__all__ = [
    "CorrectedImportance",
    "PartialDependence",
    "PermutationImportance",
    "ShapValues",
    "corrected_importance",
    "oob_permutation_importance",
    "partial_dependence",
    "plot_importance",
    "plot_oob_error",
    "shap_values",
]
