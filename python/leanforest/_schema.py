"""What a model remembers of its training columns, and the conversion of input to match."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from scipy.sparse import issparse

from leanforest._columns import Column, measure, read_coded, read_measured
from leanforest._frames import check_sparse, feature_names, open_table
from leanforest._levels import (
    Coder,
    ColumnError,
    ColumnTypeError,
    Kind,
    Level,
    describe,
    kinds_among,
    level_to_json,
    levels_from_json,
)
from leanforest._limits import MAX_COLUMNS, MAX_ROWS
from leanforest._matrix import (
    Dense,
    Matrix,
    core_array,
    dense_matrix,
    sparse_matrix,
)
from leanforest._names import list_names
from leanforest._variants import is_record
from leanforest.genotypes import Genotypes


@dataclass(frozen=True)
class Schema:
    """The training columns. `kinds` lists only those that are not numbers, by position."""

    n_features: int
    names: tuple[str, ...] | None = None
    kinds: Mapping[int, Kind] = field(default_factory=dict, hash=False)
    levels: Mapping[int, tuple[Level, ...]] = field(default_factory=dict, hash=False)
    # If X held genotypes, each column's id, locus and alleles; empty text for a covariate.
    variants: tuple[str, ...] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name in ("kinds", "levels"):
            ordered = dict(sorted(getattr(self, name).items()))
            object.__setattr__(self, name, MappingProxyType(ordered))

    def __reduce__(self) -> tuple[Any, ...]:
        kinds, levels = dict(self.kinds), dict(self.levels)
        return Schema, (self.n_features, self.names, kinds, levels, self.variants)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names or ())}

    @cached_property
    def _coders(self) -> dict[int, Coder]:
        return {position: Coder(levels) for position, levels in self.levels.items()}

    @cached_property
    def _is_number(self) -> np.ndarray:
        """A flag per column, and a last one that is True for the position -1."""
        flags = np.ones(self.n_features + 1, bool)
        flags[list(self.kinds)] = False
        return flags

    def kind(self, position: int) -> Kind:
        return self.kinds.get(position, Kind.NUMBER)

    def level_counts(self) -> np.ndarray:
        """Return each column's number of codes, "other" included; 0 unless it is categorical."""
        counts = np.zeros(self.n_features, np.uint32)
        counts[list(self.levels)] = [len(levels) + 1 for levels in self.levels.values()]
        return counts

    def label(self, position: int) -> str | int:
        """Return the column's name, or its position if there are no names."""
        return int(position) if self.names is None else self.names[position]

    def position(self, feature: str | int) -> int:
        """Return the position of a feature given by name or by position."""
        if isinstance(feature, str):
            if feature in self._positions:
                return self._positions[feature]
            reason = "the columns have no names" if self.names is None else "no column has the name"
        else:
            is_integer = isinstance(feature, int | np.integer) and not isinstance(feature, bool)
            if is_integer and 0 <= feature < self.n_features:
                return int(feature)
            reason = f"give a name or a position from 0 to {self.n_features - 1}"
        raise ValueError(f"Unknown feature {feature!r}: {reason}.")

    def select(self, positions: Iterable[int]) -> "Schema":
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
        data = {"n_features": self.n_features, "names": names, "columns": columns}
        return data if self.variants is None else data | {"variants": list(self.variants)}

    @staticmethod
    def from_json(data: Any) -> "Schema":
        """Invert `to_json`; anything that it cannot have written raises ValueError."""
        try:
            return _parse(data)
        except (ValueError, OverflowError, NotImplementedError) as error:
            raise ValueError(f"Invalid schema: {error}.") from None

    def convert(
        self, X: Any, needed: np.ndarray | None = None, *, owner: str, for_fit: bool = False
    ) -> Matrix:
        """Convert X as the training table was converted.

        `needed` holds the sorted positions that the model reads; other columns may be absent
        from X and from the result. `owner` names the estimator in messages. `for_fit` asks for
        sparse input by column.
        """
        if (
            type(X) is np.ndarray
            and X.ndim == 2
            and X.shape[1] == self.n_features
            and 0 < len(X) <= MAX_ROWS
            and X.dtype.kind in "biuf"
            and not self.kinds
        ):
            self._warn_about_names(None, owner)
            return Dense(len(X), self.n_features, [(core_array(X), None)])

        if (
            self._are_own_variants(X)
            and len(X)
            and X._calls.shape[1] == self.n_features
            and not self.kinds
        ):
            return Dense(len(X), self.n_features, [(X._calls, None)])

        if needed is not None:
            needed = np.asarray(needed, np.int64)
        min_columns = min(1, self.n_features if needed is None else len(needed))
        if issparse(X):
            check_sparse(X, min_columns)
            return self._convert_sparse(X, needed, owner, for_fit)
        table = open_table(self.align(X, needed, owner), min_columns)
        positions = self._match(table.labels, table.shape[1], needed, owner)
        columns = {}
        if self.kinds:
            special = np.flatnonzero(~self._is_number[positions]).tolist()
            columns = {int(positions[index]): table.column(index) for index in special}
            positions[special] = -1
        parts, others = table.split(positions)
        for position, column in (columns | others).items():
            try:
                parts.append(as_part(self._convert_column(column, position), position))
            except (ColumnError, ColumnTypeError) as error:
                raise naming_column(error, self.label(position)) from None
        return dense_matrix(table.shape[0], self.n_features, parts)

    @cached_property
    def _signature(self) -> int:
        return hash((self.names, self.variants))

    def _are_own_variants(self, X: Any) -> bool:
        """Whether X has the training variants as they were, which is far quicker than matching."""
        return isinstance(X, Genotypes) and X._signature == self._signature

    def align(self, X: Any, needed: np.ndarray | None, owner: str) -> Any:
        """Give genotypes the needed variants under their training names and alleles."""
        if not (isinstance(X, Genotypes) and self.variants and self.names):
            return X
        names, variants = self.names, self.variants
        if self._are_own_variants(X):
            return X
        positions = range(self.n_features) if needed is None else needed.tolist()
        wanted = {names[p]: variants[p] for p in positions if variants[p]}
        return X._as_trained(wanted, owner) if wanted else X

    def _warn_about_names(self, names: tuple[str, ...] | None, owner: str) -> None:
        # scikit-learn's wording, so that existing warning filters still apply.
        if names is None and self.names is not None:
            text = "X does not have valid feature names, but {} was fitted with feature names"
        elif names is not None and self.names is None:
            text = "X has feature names, but {} was fitted without feature names"
        else:
            return
        warnings.warn(text.format(owner), UserWarning, stacklevel=4)

    def _match(
        self, labels: tuple[Any, ...] | None, width: int, needed: np.ndarray | None, owner: str
    ) -> np.ndarray:
        """Return the training position of each column of X, or -1 if it is not needed."""
        names = self.names if labels == self.names else feature_names(labels)
        if width:
            self._warn_about_names(names, owner)
        if names is not None and self.names is not None and names is not self.names:
            return self._match_names(names, needed, owner)
        if width == self.n_features:
            if needed is None:
                return np.arange(width, dtype=np.int64)
            positions = np.full(width, -1, np.int64)
            positions[needed] = needed
            return positions
        # Fewer unnamed columns could come in the order of selection or in that of training.
        is_selection = needed is not None and width == len(needed)
        hint = " Only a frame with named columns may leave out those not selected." * is_selection
        raise ValueError(
            f"X has {width} features, but {owner} is expecting {self.n_features} features as "
            f"input.{hint}"
        )

    def _match_names(
        self, names: tuple[str, ...], needed: np.ndarray | None, owner: str
    ) -> np.ndarray:
        wanted = range(self.n_features) if needed is None else needed.tolist()
        trained = self.names or ()
        lookup = self._positions if needed is None else {trained[p]: p for p in wanted}
        positions = np.array([lookup.get(name, -1) for name in names], np.int64)
        if np.count_nonzero(positions >= 0) < len(wanted):
            present = set(names)
            absent = [name for name in lookup if name not in present]
            raise ValueError(f"X is missing columns that {owner} needs: {list_names(absent)}.")
        return positions

    def _convert_sparse(
        self, X: Any, needed: np.ndarray | None, owner: str, for_fit: bool
    ) -> Matrix:
        positions = self._match(None, X.shape[1], needed, owner)
        if (special := positions[~self._is_number[positions]]).size:
            raise ValueError(
                f"A sparse X holds only numbers, but column {self.label(special[0])!r} was a "
                f"{self.kind(special[0])} column when {owner} was fitted."
            )
        return sparse_matrix(X, by_column=for_fit)

    def _convert_column(self, column: Column, position: int) -> np.ndarray:
        kind = self.kind(position)
        if kind is Kind.CATEGORY:
            coder, coded = self._coders[position], read_coded(column)
            expected, found = coder.kinds, kinds_among(coded.values)
            if not expected or not found or expected & found:
                return coder(coded)
        elif (measured := read_measured(column)) is not None:
            if measured[0] is kind or np.isnan(measured[1]).all():
                return measured[1]
            expected, found = {kind}, {measured[0]}
        else:
            coded = read_coded(column)
            expected, found = {kind}, kinds_among(coded.values)
            if found <= expected:
                return measure(coded)
        raise ColumnError(f"holds {describe(found)}, but held {describe(expected)} in training")


def as_part(values: np.ndarray, position: int) -> tuple[np.ndarray, np.ndarray]:
    return values[:, None], np.array([position], np.int64)


def naming_column(error: Exception, label: str | int) -> Exception:
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"Column {label!r} {error}.")


def _parse(data: Any) -> Schema:
    if not isinstance(data, dict) or data.keys() - {"variants"} != {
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
    return Schema(n_features, names, kinds, levels, variants)
