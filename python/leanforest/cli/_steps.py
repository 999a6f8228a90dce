"""The number of boosting steps, from more and more of them until the held-out risk levels off."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.base import is_classifier

from leanforest._base.training import FitArguments
from leanforest._data.messages import count
from leanforest._data.size_limits import MAX_TREES
from leanforest.boosting import TREE_BOOSTERS, risk_curve
from leanforest.boosting._base import Booster

# Each try starts over, so the earlier ones add at most a third to the last.
_TREE_TRIES = (1_000, 4_000, 16_000)
_LINEAR_TRIES = (*_TREE_TRIES, 64_000)
# The risk still falls if the last tenth of the steps lowered it by more than this share.
_LEAST_FALL = 1e-4


class Steps(NamedTuple):
    used: int
    limit: int
    is_falling: bool

    def __str__(self) -> str:
        if self.is_falling:
            return (
                f"Boosting reached its limit of {count(self.limit, 'step')} while the held-out "
                f"risk was still falling. The model uses {self.used:,}, and more would do better."
            )
        if not self.used:
            return (
                "Boosting uses 0 steps: none lowered the held-out risk, so the model is a constant."
            )
        return f"Boosting uses {count(self.used, 'step')}, where the held-out risk stopped falling."


def fit_booster(booster: Booster, rows: FitArguments, seed: int) -> Steps:
    """Fit the booster, with a number of steps that is chosen from these rows alone."""
    if isinstance(booster, TREE_BOOSTERS):
        return _fit_trees(booster.set_params(early_stopping=True, random_state=seed), rows)
    for limit in _LINEAR_TRIES:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*last step")  # this loop follows its advice
            booster.set_params(n_estimators=limit)
            curve = risk_curve(booster, rows.X, rows.y, random_state=seed)
        if not (is_falling := _is_falling(booster, curve.mean)):
            break
    booster.set_params(n_estimators=curve.best_n_estimators).fit(rows.X, rows.y)
    return Steps(booster.n_estimators_, limit, is_falling)


def _fit_trees(booster: Booster, rows: FitArguments) -> Steps:
    for limit in _TREE_TRIES:
        risks = booster.set_params(n_estimators=limit).fit(rows.X, rows.y).validation_risk_
        is_falling = len(risks) > limit and _is_falling(booster, risks)
        # A step grows a tree for each class.
        if not is_falling or 4 * limit * len(booster.offset_) > MAX_TREES:
            break
    return Steps(booster.n_estimators_, limit, is_falling)


def _is_falling(booster: Booster, risks: np.ndarray) -> bool:
    # The log loss of separable classes falls for ever, so it is held against the constant's.
    scale = risks[0] if is_classifier(booster) else risks.min()
    return bool(risks[: len(risks) * 9 // 10].min() - risks.min() > _LEAST_FALL * scale)
