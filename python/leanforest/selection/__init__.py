"""Choosing a few features, and measuring what the choice costs."""

from leanforest.selection._cv import ForestSelectorCV
from leanforest.selection._path import SelectionPath, selection_path
from leanforest.selection._screen import CorrelationScreen
from leanforest.selection._selector import ForestSelector
from leanforest.selection._stability import StabilitySelector

__all__ = [
    "CorrelationScreen",
    "ForestSelector",
    "ForestSelectorCV",
    "SelectionPath",
    "StabilitySelector",
    "selection_path",
]
