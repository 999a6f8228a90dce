"""What sets of features are judged on, and by what, so that luck is not rewarded.

The best k of p features fit some of the noise in y. So where that *luck* is large, y is drawn
toward the held-out predictions of a *reference*, a blend on all features, which hold less noise.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from leanforest.blend._data import MOST_HELD_OUT, BlendData
from leanforest.blend._fit import fit_blend
from leanforest.blend._members import ForestSize
from leanforest.blend._screen import candidates
from leanforest.selection._trials import MOST_DRAWS

_REFERENCE_MEMBERS = "ridge", "lasso", "forest", "boosting"
_QUICK_TREES, _QUICK_NODES = 48, 0.004
# The share of the noise's variance that a selection may fit by chance.
_HARMLESS_LUCK = 0.03
# The reference is wrong in its own ways, so some of y always stays.
_LEAST_SHARE = 0.25
# Above this, the reference is not worth its time.
_MOST_SHARE = 0.8
# Rounding keeps the last bits of the reference, which depend on the CPU, out of the trees.
_GRID = 2.0**-16


class Judge:
    """For panels from the columns of `data`, of which `n_open` are there to choose from.

    `members` are the blend's quick ones that stand for the final model.
    """

    def __init__(
        self,
        data: BlendData,
        members: Sequence[str],
        allowed: np.ndarray,
        n_open: int,
        n_always: int,
    ) -> None:
        self.data, self.members, self._allowed = data, members, allowed
        self._n_open, self._n_always = n_open, n_always

    def luck(self, size: int) -> float:
        """Return the share of y's noise that the best set of this size fits by chance alone."""
        if (k := size - self._n_always) >= self._n_open or k <= 0:
            return 0.0
        p, k, weights = self._n_open, min(k, self._n_open // 2), self.data.weights
        log_sets = math.lgamma(p + 1) - math.lgamma(k + 1) - math.lgamma(p - k + 1)
        return 2 * log_sets * (weights**2).sum() / weights.sum() ** 2

    def share_of_y(self, size: int) -> float:
        """Return how much of y's deviation from the reference leaves the luck harmless."""
        share = math.sqrt(_HARMLESS_LUCK / max(self.luck(size), _HARMLESS_LUCK))
        if share > _MOST_SHARE or self.data.n_rows > MOST_HELD_OUT:
            return 1.0
        return max(_LEAST_SHARE, share)

    @cached_property
    def _reference(self) -> np.ndarray:
        return fit_blend(self.data.columns(self._allowed), _REFERENCE_MEMBERS).held_out

    def denoised(self, share: float) -> BlendData:
        if share >= 1:
            return self.data
        targets = share * self.data.targets + (1 - share) * self._reference
        rounded = np.round(targets / _GRID) * _GRID
        if not self.data.link.is_identity and rounded.shape[1] > 1:  # probabilities add up to 1
            rounded[np.arange(len(rounded)), rounded.argmax(axis=1)] += 1 - rounded.sum(axis=1)
        return replace(self.data, targets=rounded)

    def error(self, data: BlendData, features: Sequence[int], largest: int = 0) -> float:
        """Return the held-out error of a quick blend on these features of `data`.

        `largest` is the size of the largest set that they are compared with. All get its number
        of candidates, or a useless feature would help by raising that.
        """
        panel = data.columns(sorted(features)).sampled()
        forest = ForestSize(_QUICK_TREES, MOST_DRAWS, candidates(largest), _QUICK_NODES)
        return panel.error(fit_blend(panel, self.members, forest).held_out)

    def for_final_model(self, features: Sequence[int]) -> BlendData:
        """Return what the panel's model learns: more of y, the more it beats the reference."""
        if (share := self.share_of_y(len(features))) < 1:
            errors = self.data.error(self._reference), self.error(self.data, features)
            lead = np.subtract(*np.log(np.maximum(errors, 1e-300)))
            # On pure noise, a search leads by a little more than half the luck.
            share = max(share, lead / self.luck(len(features)) - 0.5)
        return self.denoised(share).columns(sorted(features))

    def losses_without(self, features: Sequence[int]) -> np.ndarray:
        """Return the rise in held-out error without each feature, over the error without all."""
        rest = ([other for other in features if other != feature] for feature in features)
        errors = np.array([self.error(self.data, others, len(features)) for others in rest])
        return (errors - self.error(self.data, features)) / (self.error(self.data, []) or 1)
