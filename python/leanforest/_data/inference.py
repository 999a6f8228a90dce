"""Inferring a schema from a training table: which columns are numbers, times or categories."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import Any

import numpy as np
from scipy.sparse import issparse

from leanforest._data.adapters import adapt, check_sparse, feature_names
from leanforest._data.columns import (
    Column,
    coded_to_numeric,
    has_category_dtype,
    has_text_dtype,
    read_coded,
    read_numeric,
)
from leanforest._data.levels import (
    EXACT_INTEGERS,
    Coded,
    Coder,
    ColumnError,
    ColumnTypeError,
    Kind,
    Level,
    describe,
    infer_levels,
    kinds_among,
    with_column_name,
)
from leanforest._data.matrix import (
    Dense,
    Matrix,
    as_part,
    core_array,
    dense_matrix,
    sparse_matrix,
)
from leanforest._data.schema import Schema
from leanforest._data.text import (
    are_measured,
    as_integers,
    dates_in_text,
    first_word,
    numbers_in_text,
    parsed,
)

# Rounding a few neighbours together, as among timestamps in nanoseconds, changes no model.
_MOST_MERGED = 0.01


def infer_schema(X: Any, categorical_features: Any = "from_dtype") -> tuple[Schema, Matrix]:
    """Infer the schema of a training table, and convert the table."""
    from_dtype = isinstance(categorical_features, str) and categorical_features == "from_dtype"
    listed = None if from_dtype else categorical_features
    if issparse(X):
        check_sparse(X)
        schema = Schema(int(X.shape[1]))
        if _listed_positions(listed, schema):
            raise ValueError("categorical_features cannot be used with a sparse X.")
        sparse = sparse_matrix(X, by_column=True)
        if X.dtype.kind in "iu" and sparse.data.size and _is_large(sparse.data):
            for position, stored in enumerate(np.split(X.tocsc().data, X.tocsc().indptr[1:-1])):
                _refuse_merged_integers(stored, position)
        return schema, sparse

    table = adapt(X)
    n_rows, n_columns = table.shape
    plain = Schema(n_columns, feature_names(table.labels))
    declared = {position: table.column(position) for position in _listed_positions(listed, plain)}
    positions = np.arange(n_columns, dtype=np.int64)
    positions[list(declared)] = -1
    parts, others = table.split(positions)
    suspects = [
        position
        for values, targets in parts
        if values.dtype.kind in "iu" and values.dtype.itemsize == 8 and _is_large(values)
        for position in targets[_is_large(values, axis=0)].tolist()
    ]
    kinds, levels = {}, {}
    for position, (kind, values, kept) in _infer_columns(declared, others, from_dtype, plain):
        parts.append(as_part(values, position))
        if kind is Kind.CATEGORY:
            levels[position] = kept
        if kind is not Kind.NUMBER:
            kinds[position] = kind
        elif values.itemsize == 8 and _is_large(values):
            suspects.append(position)
    for position in suspects:
        _refuse_merged_integers(table.column(position), plain.label(position))
    if len(parts) == 1 and np.array_equal(parts[0][1], np.arange(n_columns)):
        matrix = Dense(n_rows, n_columns, [(core_array(parts[0][0]), None)])
    else:
        matrix = dense_matrix(n_rows, n_columns, parts)
    return Schema(
        n_columns, plain.names, kinds, levels, table.variants, table.missing_codes
    ), matrix


class _Role(Enum):
    VALUES = auto()
    LEVELS = auto()
    # Numbers that were text, and those among them that could be levels.
    MEASUREMENTS = auto()
    CODES = auto()


_Inferred = tuple[Kind, np.ndarray, tuple[Level, ...]]


def _infer_columns(
    declared: dict[int, Column], others: dict[int, Column], from_dtype: bool, plain: Schema
) -> Iterator[tuple[int, _Inferred]]:
    """Text marks whole numbers as codes, unless the table holds its measurements as text too."""
    codes, has_measurements = {}, False
    try:
        for position, column in sorted((declared | others).items()):
            if position in declared or (from_dtype and has_category_dtype(column)):
                yield position, _convert(read_coded(column), is_category=True)
            elif (numeric := read_numeric(column)) is not None:
                yield position, (*numeric, ())
            else:
                coded, role = _read_values(read_coded(column), from_dtype, has_text_dtype(column))
                if role is _Role.CODES:
                    codes[position] = coded
                    continue
                has_measurements |= role is _Role.MEASUREMENTS
                yield position, _convert(coded, role is _Role.LEVELS)
        has_measurements = has_measurements or any(map(are_measured, codes.values()))
        for position in list(codes):
            yield position, _convert(as_integers(codes.pop(position)), not has_measurements)
    except (ColumnError, ColumnTypeError) as error:
        raise with_column_name(error, plain.label(position)) from None


def _convert(coded: Coded, is_category: bool) -> _Inferred:
    if not is_category:
        return (kinds_among(coded.values) or {Kind.NUMBER}).pop(), coded_to_numeric(coded), ()
    levels = infer_levels(coded)
    return Kind.CATEGORY, Coder(levels)(coded), levels


def _read_values(coded: Coded, from_dtype: bool, is_text: bool) -> tuple[Coded, _Role]:
    """Return values of one kind, with numbers and dates in place of their text."""
    if not from_dtype:
        coded = parsed(coded)
    elif Kind.CATEGORY in kinds_among(coded.values):
        if (numbers := numbers_in_text(coded)) is not None:
            return numbers[0], _Role.CODES if numbers[1] else _Role.MEASUREMENTS
        coded = dates_in_text(coded) or coded
    found = kinds_among(coded.values)
    if Kind.CATEGORY in found and not from_dtype:
        raise ColumnError(
            f"holds text such as {first_word(coded)!r:.40}, but categorical_features does not "
            "list it"
        )
    if len(found) > 1:
        raise ColumnError(
            f"mixes {describe(found)}; convert it to one type, or list it in categorical_features"
        )
    are_levels = Kind.CATEGORY in found or (from_dtype and is_text and not found)
    return coded, _Role.LEVELS if are_levels else _Role.VALUES


def _listed_positions(listed: Any, schema: Schema) -> list[int]:
    if isinstance(listed, str) or not isinstance(listed, Iterable | None):
        raise ValueError(
            "categorical_features must be None, 'from_dtype', a boolean mask, or a list of "
            f"positions or names; got {listed!r}."
        )
    return schema.listed_positions(listed, "categorical_features")


def _is_large(values: Any, axis: int | None = None) -> Any:
    highest, lowest = np.fmax.reduce(values, axis), np.fmin.reduce(values, axis)
    return (highest >= EXACT_INTEGERS) | (lowest <= -EXACT_INTEGERS)


def _refuse_merged_integers(column: Column, label: str | int) -> None:
    """Refuse a column in which float64 would make many distinct integers equal."""
    try:
        distinct = set(parsed(read_coded(column)).values)
    except ColumnError:  # an infinity, which the core refuses
        return
    integers = [value for value in distinct if isinstance(value, int)]
    if len(set(map(float, integers))) < (1 - _MOST_MERGED) * len(integers):
        raise ValueError(
            f"Column {label!r} holds integers beyond 2**53, many of which are equal as float64. "
            "Subtract an offset, or list it in categorical_features."
        )
