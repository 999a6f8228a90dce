"""Fast random forests that select the few features you need."""

from leanforest import datasets
from leanforest._core import VERSION as __version__
from leanforest.forest import RandomForestClassifier, RandomForestRegressor
from leanforest.regularized import RegularizedForestClassifier, RegularizedForestRegressor

__all__ = [
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RegularizedForestClassifier",
    "RegularizedForestRegressor",
    "__version__",
    "datasets",
]
