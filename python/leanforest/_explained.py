"""The functions of `leanforest.inspection` as methods. It imports the models, so it loads late."""

from typing import TYPE_CHECKING, Any

import leanforest

if TYPE_CHECKING:
    from leanforest import inspection


class TreeExplanations:
    def partial_dependence(
        self, X: Any, features: Any, *args: Any, **options: Any
    ) -> "inspection.PartialDependence":
        """See `leanforest.partial_dependence`."""
        return leanforest.partial_dependence(self, X, features, *args, **options)

    def shap_values(self, X: Any) -> "inspection.ShapValues":
        """See `leanforest.shap_values`."""
        return leanforest.shap_values(self, X)


class ForestExplanations:
    def oob_permutation_importance(
        self, X: Any, y: Any, groups: Any = None, random_state: Any = None
    ) -> "inspection.PermutationImportance":
        """See `leanforest.oob_permutation_importance`."""
        return leanforest.oob_permutation_importance(self, X, y, groups, random_state)

    def corrected_importance(
        self, X: Any, y: Any, **options: Any
    ) -> "inspection.CorrectedImportance":
        """See `leanforest.corrected_importance`."""
        return leanforest.corrected_importance(self, X, y, **options)
