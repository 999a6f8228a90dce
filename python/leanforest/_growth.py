"""scikit-learn's size and sampling parameters, checked and resolved into what the core reads."""

import math
import sys
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from leanforest._limits import MAX_ROWS, MAX_TREES
from leanforest._schema import Schema

UNLIMITED = sys.maxsize


def count_from(lowest: int, highest: int = UNLIMITED) -> Interval:
    """The constraint on an integer parameter."""
    return Interval(Integral, lowest, highest, closed="both")


SHARE = Interval(Real, 0, 1, closed="both")
_NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
_FRACTION = Interval(RealNotInt, 0, 1, closed="right")

FOREST_CONSTRAINTS: dict[str, list[Any]] = {
    "n_estimators": [count_from(1, MAX_TREES)],
    "max_depth": [count_from(1), None],
    "min_samples_split": [count_from(2), _FRACTION],
    "min_samples_leaf": [count_from(1), Interval(RealNotInt, 0, 1, closed="neither")],
    "min_weight_fraction_leaf": [Interval(Real, 0, 0.5, closed="both")],
    "max_features": [count_from(1), _FRACTION, StrOptions({"sqrt", "log2"}), None],
    "max_leaf_nodes": [count_from(2), None],
    "min_impurity_decrease": [_NOT_NEGATIVE],
    "bootstrap": ["boolean"],
    "oob_score": ["boolean", callable],
    "n_jobs": [Integral, None],
    "random_state": ["random_state"],
    "verbose": ["verbose"],
    "warm_start": ["boolean"],
    "ccp_alpha": [_NOT_NEGATIVE],
    "max_samples": [count_from(1, MAX_ROWS), Interval(RealNotInt, 0, None, closed="neither"), None],
    "monotonic_cst": ["array-like", Mapping, None],
    "node_size": [count_from(1), None],
    "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
}


class Limits(NamedTuple):
    """When a node is split, and on how many candidates."""

    max_features: int
    max_depth: int = UNLIMITED
    min_rows_split: int = 2
    min_rows_leaf: int = 1
    node_size: int = 0
    min_weight_fraction_leaf: float = 0.0
    max_leaves: int | None = None
    min_decrease: float = 0.0
    ccp_alpha: float = 0.0
    directions: tuple[int, ...] = ()


class Penalty(NamedTuple):
    """A feature's factor is `per_feature` plus the value of `by_depth` for the node's depth."""

    per_feature: np.ndarray
    by_depth: tuple[float, ...] = ()
    scale_by_depth: bool = False
    max_selected: int = UNLIMITED


def draw_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))


def per_feature(values: Any, schema: Schema, name: str, default: float) -> np.ndarray:
    """Spread a number, one value per feature, or a mapping by feature over all features."""
    spread = np.full(schema.n_features, default, np.float64)
    if hasattr(values, "keys") and all(isinstance(key, str) for key in values.keys()):  # noqa: SIM118
        values = dict(values)  # a pandas Series goes by its names
    try:
        if isinstance(values, Mapping):
            spread[[schema.position(feature) for feature in values]] = list(values.values())
        elif np.shape(values) in ((), spread.shape):
            spread[:] = values
        else:
            raise ValueError(f"It has shape {np.shape(values)}, but X has {len(spread)} features.")
    except (TypeError, ValueError) as error:
        raise ValueError(f"Invalid {name}. {error}") from None
    return spread


def gain_factors(gain_factor: Any, schema: Schema) -> np.ndarray:
    """Resolve `gain_factor`; features that a mapping leaves out are not penalized."""
    factors = per_feature(gain_factor, schema, "gain_factor", 1.0)
    if (wrong := np.flatnonzero(~((factors >= 0) & (factors <= 1)))).size:
        raise ValueError(
            f"gain_factor must lie in [0, 1], but is {factors[wrong[0]]} for feature "
            f"{schema.label(wrong[0])!r}."
        )
    return factors


def candidate_count(max_features: Any, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, Integral):
        return min(int(max_features), n_features)
    if isinstance(max_features, str):
        return max(1, int({"sqrt": math.sqrt, "log2": math.log2}[max_features](n_features)))
    return max(1, int(max_features * n_features))


def row_count(value: Any, n_rows: int) -> int:
    """Resolve a number or a fraction of rows."""
    return min(int(value), n_rows + 1) if isinstance(value, Integral) else math.ceil(value * n_rows)


def directions(monotonic_cst: Any, schema: Schema) -> tuple[int, ...]:
    if monotonic_cst is None:
        return ()
    signs = per_feature(monotonic_cst, schema, "monotonic_cst", 0)
    if (wrong := signs[~np.isin(signs, (-1, 0, 1))]).size:
        raise ValueError(f"monotonic_cst must hold only -1, 0 and 1, but holds {wrong[0]}.")
    for position in schema.levels:
        if signs[position]:
            raise ValueError(
                f"monotonic_cst constrains column {schema.label(position)!r}, whose categories "
                "have no order."
            )
    return tuple(signs.astype(int).tolist()) if signs.any() else ()


def forest_limits(forest: Any, schema: Schema, n_rows: int) -> Limits:
    return Limits(
        max_features=candidate_count(forest.max_features, schema.n_features),
        max_depth=forest.max_depth or UNLIMITED,
        min_rows_split=row_count(forest.min_samples_split, n_rows),
        min_rows_leaf=row_count(forest.min_samples_leaf, n_rows),
        node_size=forest.node_size or 0,
        min_weight_fraction_leaf=forest.min_weight_fraction_leaf,
        max_leaves=forest.max_leaf_nodes,
        min_decrease=forest.min_impurity_decrease,
        ccp_alpha=forest.ccp_alpha,
        directions=directions(forest.monotonic_cst, schema),
    )


def draw_count(forest: Any, n_eligible: int) -> int | None:
    """Return a tree's draws from the rows of positive weight, or None to take each once."""
    if not forest.bootstrap:
        for name in ("max_samples", "oob_score"):
            if getattr(forest, name):
                raise ValueError(f"{name} is only available with bootstrap=True.")
        return None
    if isinstance(forest.max_samples, Integral):
        return int(forest.max_samples)
    return max(1, int(min((forest.max_samples or 1) * n_eligible, MAX_ROWS + 1)))
