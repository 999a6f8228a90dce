"""The explanations as methods, for estimators to inherit."""

from typing import Any

from leanforest._bagging.estimator import BaseForest
from leanforest._base.estimator import Model
from leanforest._trees.model import TreeModel
from leanforest.inspection._corrected import CorrectedImportance, corrected_importance
from leanforest.inspection._dependence import PartialDependence, partial_dependence
from leanforest.inspection._permutation import PermutationImportance, oob_permutation_importance
from leanforest.inspection._shap import ShapValues, shap_values


class Explanations(Model):
    def partial_dependence(
        self, X: Any, features: Any, *args: Any, **options: Any
    ) -> PartialDependence:
        """See `leanforest.partial_dependence`."""
        return partial_dependence(self, X, features, *args, **options)

    def shap_values(self, X: Any) -> ShapValues:
        """See `leanforest.shap_values`."""
        return shap_values(self, X)


class TreeExplanations(Explanations, TreeModel):
    """For estimators that are one ensemble of trees."""


class ForestExplanations(TreeExplanations, BaseForest):
    def oob_permutation_importance(
        self, X: Any, y: Any, groups: Any = None, random_state: Any = None
    ) -> PermutationImportance:
        """See `leanforest.oob_permutation_importance`."""
        return oob_permutation_importance(self, X, y, groups, random_state)

    def corrected_importance(self, X: Any, y: Any, **options: Any) -> CorrectedImportance:
        """See `leanforest.corrected_importance`."""
        return corrected_importance(self, X, y, **options)
