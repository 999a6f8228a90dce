"""What a model remembers of its training columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from leanforest._data.levels import (
    Coder,
    Kind,
    Level,
    level_to_json,
    levels_from_json,
)
from leanforest._data.missing_codes import NO_CODES, MissingCodes
from leanforest._data.size_limits import MAX_COLUMNS
from leanforest._data.variants import is_record
from leanforest._public import set_module


@set_module("leanforest.pickles")
@dataclass(frozen=True)
class Schema:
    """The training columns. `kinds` lists only those that are not numbers, by position."""

    n_features: int
    names: tuple[str, ...] | None = None
    kinds: Mapping[int, Kind] = field(default_factory=dict, hash=False)
    levels: Mapping[int, tuple[Level, ...]] = field(default_factory=dict, hash=False)
    # If X held genotypes, each column's id, locus and alleles; empty text for a covariate.
    variants: tuple[str, ...] | None = field(default=None, repr=False)
    # Those of the training file, so that a batch is read alike.
    missing_codes: MissingCodes = field(default=NO_CODES, repr=False)

    def __post_init__(self) -> None:
        for name in ("kinds", "levels"):
            ordered = dict(sorted(getattr(self, name).items()))
            object.__setattr__(self, name, MappingProxyType(ordered))

    def __reduce__(self) -> tuple[Any, ...]:
        kinds, levels = dict(self.kinds), dict(self.levels)
        return Schema, (
            self.n_features,
            self.names,
            kinds,
            levels,
            self.variants,
            self.missing_codes,
        )

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names or ())}

    @cached_property
    def coders(self) -> dict[int, Coder]:
        return {position: Coder(levels) for position, levels in self.levels.items()}

    @cached_property
    def is_number(self) -> np.ndarray:
        """A flag per column, and a last one that is True for the position -1."""
        flags = np.ones(self.n_features + 1, bool)
        flags[list(self.kinds)] = False
        return flags

    @cached_property
    def signature(self) -> int:
        """A hash of the names and variants, valid within this process."""
        return hash((self.names, self.variants))

    def kind(self, position: int) -> Kind:
        return self.kinds.get(position, Kind.NUMBER)

    def level_counts(self) -> np.ndarray:
        """Return each column's number of codes, "other" included; 0 unless it is categorical."""
        counts = np.zeros(self.n_features, np.uint32)
        counts[list(self.levels)] = [len(levels) + 1 for levels in self.levels.values()]
        return counts

    def categorical_features(self) -> list[int] | None:
        """Return the parameter under which any of the rows are read as all of them were."""
        return list(self.levels) or None

    def label(self, position: int | np.integer) -> str | int:
        """Return the column's name, or its position if there are no names."""
        return int(position) if self.names is None else self.names[position]

    def labels(self) -> np.ndarray:
        """Return every column's `label`."""
        return np.arange(self.n_features) if self.names is None else np.array(self.names, object)

    def position(self, feature: str | int) -> int:
        """Return the position of a feature given by name or by position."""
        if isinstance(feature, str):
            if feature in self.positions:
                return self.positions[feature]
            reason = "the columns have no names" if self.names is None else "no column has the name"
        else:
            is_integer = isinstance(feature, int | np.integer) and not isinstance(feature, bool)
            if is_integer and 0 <= feature < self.n_features:
                return int(feature)
            reason = f"give a name or a position from 0 to {self.n_features - 1}"
        raise ValueError(f"Unknown feature {feature!r}: {reason}.")

    def listed_positions(self, features: Iterable[Any] | None, parameter: str) -> list[int]:
        """Resolve a parameter that lists features by name or position, or as a mask."""
        listed = [] if features is None else list(features)
        if listed and all(isinstance(feature, bool | np.bool_) for feature in listed):
            if len(listed) != self.n_features:
                raise ValueError(
                    f"{parameter} is a mask of length {len(listed)}, but X has "
                    f"{self.n_features} features."
                )
            return np.flatnonzero(listed).tolist()
        try:
            return list(dict.fromkeys(map(self.position, listed)))
        except ValueError as error:
            raise ValueError(f"Invalid {parameter}. {error}") from None

    def select(self, positions: Iterable[int]) -> Schema:
        """Return the schema of these columns alone, in the order given."""
        chosen = [self.position(position) for position in positions]
        if len(set(chosen)) < len(chosen):
            raise ValueError("A feature cannot be selected twice.")
        return Schema(
            len(chosen),
            None if self.names is None else tuple(self.names[old] for old in chosen),
            {new: self.kinds[old] for new, old in enumerate(chosen) if old in self.kinds},
            {new: self.levels[old] for new, old in enumerate(chosen) if old in self.levels},
            None if self.variants is None else tuple(self.variants[old] for old in chosen),
            self.missing_codes,
        )

    def to_json(self) -> dict[str, Any]:
        """Return plain data for `json.dumps`."""
        columns = []
        for position, kind in self.kinds.items():
            column: dict[str, Any] = {"position": position, "kind": kind.value}
            if kind is Kind.CATEGORY:
                column["levels"] = list(map(level_to_json, self.levels[position]))
            columns.append(column)
        names = None if self.names is None else list(self.names)
        data: dict[str, Any] = {"n_features": self.n_features, "names": names, "columns": columns}
        if self.missing_codes != NO_CODES:
            data["missing_codes"] = self.missing_codes.to_json()
        return data if self.variants is None else data | {"variants": list(self.variants)}

    @staticmethod
    def from_json(data: Any) -> Schema:
        """Invert `to_json`; anything that it cannot have written raises ValueError."""
        try:
            return _parse(data)
        except (ValueError, OverflowError, NotImplementedError) as error:
            raise ValueError(f"Invalid schema: {error}.") from None


def _parse(data: Any) -> Schema:
    if not isinstance(data, dict) or data.keys() - {"variants", "missing_codes"} != {
        "n_features",
        "names",
        "columns",
    }:
        raise ValueError("it must hold n_features, names and columns")
    n_features, names, columns = data["n_features"], data["names"], data["columns"]
    if type(n_features) is not int or not 0 <= n_features <= MAX_COLUMNS:
        raise ValueError(f"n_features must be an integer from 0 to {MAX_COLUMNS:,}")
    if names is not None and not (
        isinstance(names, list)
        and all(isinstance(name, str) for name in names)
        and len(names) == len(set(names)) == n_features
    ):
        raise ValueError("names must be distinct strings, one per feature")
    variants = data.get("variants")
    if "variants" in data and not (
        isinstance(variants, list)
        and names is not None
        and len(variants) == n_features
        and all(record == "" or is_record(record) for record in variants)
    ):
        raise ValueError("variants must hold an id, a locus and alleles for each named feature")
    if not isinstance(columns, list):
        raise ValueError("columns must be a list")
    kinds, levels, previous = {}, {}, -1
    for column in columns:
        match column:
            case {"position": int(position), "kind": "category", "levels": kept, **rest}:
                levels[position] = levels_from_json(kept)
            case {"position": int(position), "kind": "datetime" | "duration", **rest}:
                pass
            case _:
                raise ValueError("a column must have a position and a known kind")
        if rest or isinstance(position, bool) or not previous < position < n_features:
            raise ValueError("columns must have increasing positions in range, and no other keys")
        kinds[position], previous = Kind(column["kind"]), position
    names, variants = (None if each is None else tuple(each) for each in (names, variants))
    codes = MissingCodes.from_json(data["missing_codes"]) if "missing_codes" in data else NO_CODES
    return Schema(n_features, names, kinds, levels, variants, codes)
