"""The number of boosting steps, from more and more of them until the held-out risk levels off."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier

from leanforest._base.training import FitArguments
from leanforest._data.messages import count
from leanforest._data.size_limits import MAX_TREES
from leanforest.boosting import TREE_BOOSTERS, risk_curve
from leanforest.boosting._base import Booster

# Each try starts over, so the earlier ones add at most a third to the last.
_TREE_TRIES = (1_000, 4_000, 16_000)
_LINEAR_TRIES = (*_TREE_TRIES, 64_000)
# The risk still falls if the last tenth of the steps lowered it by more than this share. Below it,
# a try that takes four times as long gains about a hundredth.
_LEAST_FALL = 3e-3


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
        return f"Boosting uses {count(self.used, 'step')}, where the held-out risk levelled off."


def fit_booster(booster: Booster, rows: FitArguments, seed: int) -> Steps:
    """Fit the booster on all these rows, with a number of steps chosen from them alone."""
    choose = _tree_steps if isinstance(booster, TREE_BOOSTERS) else _linear_steps
    steps = choose(booster, rows, seed)
    booster.set_params(n_estimators=steps.used).fit(rows.X, rows.y)
    return steps


def _linear_steps(booster: Booster, rows: FitArguments, seed: int) -> Steps:
    for limit in _LINEAR_TRIES:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*last step")  # this loop follows its advice
            booster.set_params(n_estimators=limit)
            curve = risk_curve(booster, rows.X, rows.y, random_state=seed)
        if not (is_falling := _is_falling(booster, curve.mean)):
            break
    return Steps(curve.best_n_estimators, limit, is_falling)


def _tree_steps(booster: Booster, rows: FitArguments, seed: int) -> Steps:
    booster = clone(booster.set_params(random_state=seed)).set_params(early_stopping=True)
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
