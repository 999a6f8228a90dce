"""Which sets of features may be chosen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from leanforest._bagging.spec import RegularizedSpec
from leanforest._base.parameters import PerFeature, per_feature
from leanforest._data.schema import Schema

# Lets costs such as 0.1 and 0.2 fit a budget of 0.3.
_ROUNDING = 1 + 1e-12


@dataclass(frozen=True)
class SelectionConstraints:
    """At most `count` features within `budget`. A barred feature costs infinity."""

    count: int
    always: list[int]
    costs: np.ndarray
    budget: float | None

    def affordable(self, chosen: Sequence[int]) -> np.ndarray:
        """Return a mask of the features that could join `chosen`."""
        left = (self.budget or 0) * _ROUNDING - self.costs[list(chosen)].sum()
        mask = (self.costs <= left) & (len(chosen) < self.count)
        mask[list(chosen)] = False
        return mask

    def filled(self, chosen: Sequence[int], ranking: Iterable[int], most: int = 0) -> list[int]:
        """Extend `chosen` by each feature of `ranking` that still fits, or the first `most`."""
        kept = dict.fromkeys(chosen)
        left = (self.budget or 0) * _ROUNDING - self.costs[list(chosen)].sum()
        count = min(self.count, len(kept) + most) if most else self.count
        for feature in ranking:
            if len(kept) >= count:
                break
            if self.costs[feature] <= left and feature not in kept:
                kept[int(feature)] = None
                left -= self.costs[feature]
        return list(kept)

    def cost_weights(self) -> list[np.ndarray]:
        """Return the ways to weigh scores: as they are and, if costs differ, per unit of cost."""
        paid = self.costs[np.isfinite(self.costs) & (self.costs > 0)]
        ways = [np.ones(len(self.costs))]
        if len(np.unique(self.costs[np.isfinite(self.costs)])) > 1:
            ways.append(paid.min() / np.maximum(self.costs, paid.min() / 2))
        return ways

    def within(self, pool: np.ndarray) -> SelectionConstraints:
        """Return the same for the columns in `pool`, which is sorted and holds `always`."""
        always = np.searchsorted(pool, self.always).tolist()
        return replace(self, always=always, costs=self.costs[pool])


def checked_constraints(
    spec: RegularizedSpec,
    schema: Schema,
    count: int | None,
    costs: PerFeature | None,
    budget: float | None,
) -> SelectionConstraints:
    """Check the constraints against each other, before any forest grows."""
    always = spec.always(schema)
    if count is not None and len(always) > count:
        raise ValueError(f"always_selected lists {len(always)} features, but {count} are wanted.")
    if count is not None and spec.max_selected is not None and count > spec.max_selected:
        raise ValueError(f"{count} features are wanted, but max_selected is {spec.max_selected}.")
    if (costs is None) != (budget is None):
        raise ValueError("costs and budget go together; set both or neither.")
    prices = per_feature(0 if costs is None else costs, schema, "costs", np.nan)
    if (wrong := np.flatnonzero(~(prices >= 0))).size:
        found = "none" if np.isnan(prices[wrong[0]]) else prices[wrong[0]]
        raise ValueError(
            "costs must give every feature a number of at least 0, but feature "
            f"{schema.label(wrong[0])!r} has {found}."
        )
    if (fixed := prices[always].sum()) > (budget or 0) * _ROUNDING:
        raise ValueError(f"always_selected costs {fixed:g}, which is over the budget of {budget}.")
    most = (spec.max_selected or schema.n_features) if count is None else count
    return SelectionConstraints(min(most, schema.n_features), always, prices, budget)


def explicitly_barred(spec: RegularizedSpec, schema: Schema) -> np.ndarray:
    """Return a mask of the features given a `gain_factor` of zero, which no guide lets back in.

    Zero for all is different: it leaves the factors to the guide.
    """
    factors = spec.unguided_factors(schema)[0]
    return (factors == 0) & factors.any()


def without_barred(constraints: SelectionConstraints, barred: np.ndarray) -> SelectionConstraints:
    """Bar the features of a mask, and lower the count to what can still be had."""
    barred = barred.copy()
    barred[constraints.always] = False
    costs = np.where(barred, np.inf, constraints.costs)
    cheapest_first = np.argsort(costs, kind="stable").tolist()
    constraints = replace(constraints, costs=costs)
    return replace(constraints, count=len(constraints.filled(constraints.always, cheapest_first)))
