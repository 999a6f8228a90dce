"""`fit_blend`: the one fit behind the public blends and the selectors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leanforest.blend._data import N_FOLDS, BlendData
from leanforest.blend._members import ForestSize, Members
from leanforest.blend._parts import Member, Part
from leanforest.blend._stack import Stack, stack
from leanforest.blend._threads import serial_blas

# Each member's weight before any row is seen. The flexible ones need rows to earn theirs.
_PRIOR = {"ridge": 1.0, "lasso": 1.0, "forest": 1.0, "boosting": 0.5, "kernel": 0.5}
MEMBERS = tuple(_PRIOR)
# On few features the trees differ little, and fewer do as well.
_FOREST, _NARROW_FOREST, _NARROW = ForestSize(200, 100_000), ForestSize(100, 100_000), 20


class FittedBlend(NamedTuple):
    """The scores are in y's own unit, or are log-odds."""

    parts: list[tuple[Part, np.ndarray]]
    intercept: np.ndarray
    weights: dict[str, float]
    # Predictions for the data's `held_out` rows, on the scale of its targets.
    held_out: np.ndarray


@serial_blas
def fit_blend(
    data: BlendData, names: Sequence[str] = MEMBERS, forest: ForestSize | None = None
) -> FittedBlend:
    found: dict[str, Member | None] = {}
    if data.schema.n_features and data.n_rows >= N_FOLDS and np.ptp(data.targets, axis=0).any():
        usual = _FOREST if data.schema.n_features > _NARROW else _NARROW_FOREST
        fitter = Members(data, forest or usual)
        found = {name: getattr(fitter, name)() for name in names}
    return blend_members(data, names, {name: member for name, member in found.items() if member})


def blend_members(data: BlendData, names: Sequence[str], members: dict[str, Member]) -> FittedBlend:
    rows, link = data.held_out, data.link
    scores = np.array([member.held_out for member in members.values()])
    if not members:
        scores = np.zeros((0, len(rows), len(data.mean)))
        weighed = Stack(np.zeros(0), data.null_scores(), np.zeros(0))
    elif list(names) == ["ridge"] and members["ridge"].is_linked:
        weighed = Stack(np.ones(1), np.zeros(len(data.mean)), np.ones(1))
    else:
        prior = np.array([_PRIOR[name] for name in members])
        weighed = stack(scores, data.targets[rows], data.weights[rows], link, prior / prior.sum())
    parts = [
        (part, factor * data.unit * own)
        for factor, member in zip(weighed.factors, members.values(), strict=True)
        for part, own in member.parts
        if factor > 0
    ]
    shares = dict.fromkeys(names, 0.0) | dict(zip(members, weighed.shares.tolist(), strict=True))
    held_out = link.means(np.tensordot(weighed.factors, scores, 1) + weighed.intercept)
    return FittedBlend(parts, data.origin + data.unit * weighed.intercept, shares, held_out)
