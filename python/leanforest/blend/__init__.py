"""Linear, tree and kernel models, weighted by their held-out error."""

from leanforest.blend._estimators import BlendClassifier, BlendRegressor

__all__ = ["BlendClassifier", "BlendRegressor"]
