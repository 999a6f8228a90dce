"""Reading a new table as the training table was read.

`needed` holds the sorted positions of the columns that a model reads, or is None for all; other
columns may be absent from X and from the result. `owner` names the estimator in messages.
"""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from leanforest._data.adapters import adapt, check_sparse, feature_names, take_columns
from leanforest._data.columns import Column, coded_to_numeric, read_coded, read_numeric
from leanforest._data.levels import (
    ColumnError,
    ColumnTypeError,
    Kind,
    describe,
    kinds_among,
    with_column_name,
)
from leanforest._data.matrix import Dense, Matrix, as_part, core_array, dense_matrix, sparse_matrix
from leanforest._data.messages import list_names, warn
from leanforest._data.schema import Schema
from leanforest._data.size_limits import MAX_ROWS
from leanforest._data.text import first_word, parsed


def convert(
    schema: Schema, X: Any, needed: np.ndarray | None = None, *, owner: str, for_fit: bool = False
) -> Matrix:
    """Return X as the core reads it. `for_fit` asks for sparse input by column."""
    # The commonest case takes a few microseconds, which matters when X is a single row.
    if (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.shape[1] == schema.n_features
        and 0 < len(X) <= MAX_ROWS
        and X.dtype.kind in "biuf"
        and not schema.kinds
    ):
        _warn_about_names(schema, None, owner)
        return Dense(len(X), schema.n_features, [(core_array(X), None)])

    min_columns = min(1, schema.n_features if needed is None else len(needed))
    if issparse(X):
        check_sparse(X, min_columns)
        _check_all_numbers(schema, _match(schema, None, X.shape[1], needed, owner), owner)
        return sparse_matrix(X, by_column=for_fit)
    table = adapt(X, min_columns)
    if (block := table.training_block(schema)) is not None:
        return Dense(table.shape[0], schema.n_features, [(block, None)])
    table = table.aligned(schema, needed, owner)
    positions = _match(schema, table.labels, table.shape[1], needed, owner)
    columns = {}
    if schema.kinds:
        special = np.flatnonzero(~schema.is_number[positions]).tolist()
        columns = {int(positions[index]): table.column(index) for index in special}
        positions[special] = -1
    parts, others = table.split(positions)
    for position, column in (columns | others).items():
        try:
            parts.append(as_part(convert_column(schema, column, position), position))
        except (ColumnError, ColumnTypeError) as error:
            raise with_column_name(error, schema.label(position)) from None
    return dense_matrix(table.shape[0], schema.n_features, parts)


def convert_column(schema: Schema, column: Column, position: int) -> np.ndarray:
    kind = schema.kind(position)
    if kind is Kind.CATEGORY:
        coder, coded = schema.coders[position], read_coded(column)
        expected, found = coder.kinds, kinds_among(coded.values)
        if expected and Kind.CATEGORY in found - expected:
            found = kinds_among((coded := parsed(coded)).values)
        if not expected or not found or expected & found:
            return coder(coded)
    elif (numeric := read_numeric(column)) is not None:
        if numeric[0] is kind or np.isnan(numeric[1]).all():
            return numeric[1]
        expected, found = {kind}, {numeric[0]}
    else:
        coded = read_coded(column)
        expected, found = {kind}, kinds_among(coded.values)
        if Kind.CATEGORY in found:
            found = kinds_among((coded := parsed(coded)).values)
        if word := Kind.CATEGORY in found and first_word(coded):
            raise ColumnError(
                f"holds text, but held {describe(expected)} in training: {word!r:.40}"
            )
        if found <= expected:
            return coded_to_numeric(coded)
    raise ColumnError(f"holds {describe(found)}, but held {describe(expected)} in training")


def has_named_columns(schema: Schema, X: Any) -> bool:
    """Whether X's columns are matched to the schema's by name, and not by position."""
    return bool(schema.names and not issparse(X) and feature_names(adapt(X, 0).labels))


def take_features(schema: Schema, X: Any, needed: np.ndarray, owner: str) -> Any:
    """Return the needed columns in training order, as a table of X's own kind."""
    if not has_named_columns(schema, X):
        return take_columns(X, needed)
    table = adapt(X, 0).aligned(schema, needed, owner)
    positions = _match(schema, table.labels, table.shape[1], needed, owner)
    found = np.flatnonzero(positions >= 0)
    return table.take_columns(found[np.argsort(positions[found])])


def _warn_about_names(schema: Schema, names: tuple[str, ...] | None, owner: str) -> None:
    # scikit-learn's wording, so that existing warning filters still apply.
    if names is None and schema.names is not None:
        warn(f"X does not have valid feature names, but {owner} was fitted with feature names")
    elif names is not None and schema.names is None:
        warn(f"X has feature names, but {owner} was fitted without feature names")


def _match(
    schema: Schema,
    labels: tuple[Any, ...] | None,
    width: int,
    needed: np.ndarray | None,
    owner: str,
) -> np.ndarray:
    """Return the training position of each column of X, or -1 if it is not needed."""
    if not width and needed is not None and not len(needed):  # a constant model needs no column
        return needed
    names = schema.names if labels == schema.names else feature_names(labels)
    _warn_about_names(schema, names, owner)
    if names is not None and schema.names is not None and names is not schema.names:
        lookup = schema.positions
        if needed is not None:
            lookup = {schema.names[position]: position for position in needed.tolist()}
        return _match_names(names, lookup, owner)
    if width == schema.n_features:
        if needed is None:
            return np.arange(width, dtype=np.int64)
        positions = np.full(width, -1, np.int64)
        positions[needed] = needed
        return positions
    # Fewer unnamed columns could come in the order of selection or in that of training.
    is_selection = needed is not None and width == len(needed)
    hint = " Only a frame with named columns may leave out those not selected." * is_selection
    raise ValueError(
        f"X has {width} features, but {owner} is expecting {schema.n_features} features as "
        f"input.{hint}"
    )


def _match_names(names: tuple[str, ...], wanted: dict[str, int], owner: str) -> np.ndarray:
    positions = np.array([wanted.get(name, -1) for name in names], np.int64)
    if np.count_nonzero(positions >= 0) < len(wanted):
        present = set(names)
        absent = [name for name in wanted if name not in present]
        raise ValueError(f"X is missing columns that {owner} needs: {list_names(absent)}.")
    return positions


def _check_all_numbers(schema: Schema, positions: np.ndarray, owner: str) -> None:
    if (special := positions[~schema.is_number[positions]]).size:
        raise ValueError(
            f"A sparse X holds only numbers, but column {schema.label(special[0])!r} was a "
            f"{schema.kind(special[0])} column when {owner} was fitted."
        )
