"""Gives each column its role and kind, and builds the frame."""

import logging
import os
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leanforest._base.estimator import Inputs, Model, model_inputs
from leanforest._data.levels import Kind, kinds_among
from leanforest._data.messages import list_names
from leanforest._data.schema import Schema
from leanforest._public import set_module
from leanforest.tables._cells import Cells
from leanforest.tables._files import read_cells
from leanforest.tables._ids import find_ids
from leanforest.tables._lookup import Lookup
from leanforest.tables._missing import MissingCodes
from leanforest.tables._numbers import read_numbers
from leanforest.tables._orientation import Known, has_features_in_rows, transpose
from leanforest.tables._text import TextBatch

log = logging.getLogger(__name__)


@set_module("leanforest")
def read_table(
    path: str | os.PathLike[str],
    *,
    target: str | None = None,
    ids: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    model: Model | None = None,
    partial: bool = False,
    missing: Sequence[str | float] = (),
    features_in_rows: bool | None = None,
    samples: Iterable[str] | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV or TSV file (also gzipped), a Parquet file or a workbook.

    Columns become floats, booleans, dates or text, and ids become the index, as text. What is
    ambiguous raises ValueError with the row, the column and the value. Names that you give match
    as in `find_column`.

    Parameters
    ----------
    target : str or None
        A column that must exist, and is never taken for an id.
    ids : list of str or None
        The columns that name the rows. None finds them; an empty list says that there are none.
    columns, drop : list of str
        Read only `columns`, the target and the ids; leave out `drop`.
    categorical, numeric : list of str
        Columns to read as text, and as numbers, whatever they look like.
    model : a fitted estimator or None
        Read the columns that it needs, each by the name and as the kind that it had in training.
    partial : bool
        With `model`, allow absent columns, as when another file holds the rest.
    missing : list of str or float
        Further codes for a missing value, in all columns but the ids. -9 also matches -9.0.
    features_in_rows : bool or None
        Whether the file has a row for each feature and a column for each sample. None sees it
        from where the `samples`, the target or the model's features stand.
    samples : list of str or None
        Sample ids that are known from another file. They select no rows.
    decimal : ".", "," or None
        The decimal mark in columns such as 1,234 that can be read with either.
    delimiter, encoding : str or None
        Those of a text file, which are detected by default.
    sheet : str or None
        The sheet of a workbook. By default it is the one that is by far the largest.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.', ',' or None; got {decimal!r}.")
    lists = {
        "ids": ids,
        "columns": columns,
        "drop": drop,
        "categorical": categorical,
        "numeric": numeric,
    }
    for parameter, value in lists.items():
        if isinstance(value, str):
            raise TypeError(f"{parameter} must be a list of names, such as [{value!r}].")
    if model is not None and (len(categorical) or len(numeric)):
        raise ValueError("A model decides the kinds; leave out categorical and numeric.")
    if partial and model is None:
        raise ValueError("partial applies only with a model.")
    if isinstance(missing, str | Real):
        raise TypeError(f"missing must be a list of codes, such as [{missing!r}].")
    codes = MissingCodes(missing)
    inputs = None if model is None else model_inputs(model)
    trained = {} if inputs is None else _trained_kinds(inputs)
    try:
        cells = read_cells(Path(path), sheet, delimiter, encoding)
        named = [*trained, *([] if target is None else [target])]
        hints = Known([] if samples is None else list(map(str, samples)), named)
        if has_features_in_rows(cells, hints) if features_in_rows is None else features_in_rows:
            cells = transpose(cells, ids)
        names = Lookup(cells.names)
        kinds = dict.fromkeys(names.positions(numeric), Kind.NUMBER)
        for position in names.positions(categorical):
            if kinds.setdefault(position, Kind.CATEGORY) is Kind.NUMBER:
                raise ValueError(f"{cells.names[position]!r} is both categorical and numeric")
        asked = names.positions([] if target is None else [target])
        asked += names.positions(() if columns is None else columns)
        dropped = names.positions(drop)
        not_ids = {*asked, *kinds, *dropped}
        if inputs is not None:
            needed = [name for name in trained if not partial or names.find(name) is not None]
            for name, position in zip(needed, names.positions(needed), strict=True):
                cells.names[position], kinds[position] = name, trained[name]
            asked += kinds
            known = map(names.find, inputs.schema.names or ())
            not_ids |= {position for position in known if position is not None}
        if ids is None:
            id_columns = find_ids(cells, not_ids, first_is_likely=model is not None)
        else:
            id_columns = list(dict.fromkeys(names.positions(ids)))
        if clash := set(asked) & {*id_columns, *dropped}:
            raise ValueError(f"{cells.names[min(clash)]!r} is needed, and cannot be set aside")
        everything = columns is None and model is None
        wanted = np.setdiff1d(
            range(len(cells.names)) if everything else asked, id_columns + dropped
        )
        kinds = dict.fromkeys(cells.categorical, Kind.CATEGORY) | kinds
        cells.missing = codes
        frame = _build_frame(cells, wanted.astype(np.int64), kinds, decimal, model is not None)
        written = {cells.names[column]: cells.as_written(column) for column in id_columns}
    except ValueError as error:
        raise ValueError(f"Cannot read {os.fspath(path)!r}: {error}.") from None
    if inputs is not None:
        _report_new_levels(frame, inputs.schema)
    if written:
        frame.index = pd.DataFrame(written).set_index(list(written)).index
    return frame


def _trained_kinds(inputs: Inputs) -> dict[str, Kind]:
    """Return how to read each column that the model needs."""
    schema, needed = inputs.schema, inputs.needed
    if schema.names is None:
        raise ValueError("The model was fitted without column names, so none can be matched.")
    kinds = {}
    for position in range(schema.n_features) if needed is None else needed.tolist():
        # Levels that were numbers or dates in training match only such values.
        among = kinds_among(schema.levels.get(position, ()))
        kinds[schema.names[position]] = among.pop() if len(among) == 1 else schema.kind(position)
    return kinds


def _report_new_levels(frame: pd.DataFrame, schema: Schema) -> None:
    """Another spelling of a level would otherwise change predictions without a word."""
    examples = {}
    for position, levels in schema.levels.items():
        name = schema.label(position)
        if name in frame and (new := set(frame[name].dropna()).difference(levels)):
            examples[name] = min(new)
    if examples:
        log.warning(
            "Levels that the model does not know, such as %.40r, count as 'other' in %s.",
            next(iter(examples.values())),
            list_names(list(map(str, examples))),
        )


def _build_frame(
    cells: Cells, columns: np.ndarray, kinds: dict[int, Kind], decimal: str | None, trained: bool
) -> pd.DataFrame:
    def names_of(positions: Iterable[int]) -> list[str]:
        return [cells.names[position] for position in positions]

    tried = columns[[kinds.get(column, Kind.NUMBER) is Kind.NUMBER for column in columns.tolist()]]
    numbers = read_numbers(cells, tried, decimal)
    are_codes = numbers.is_number & numbers.is_padded & ~np.isin(tried, list(kinds))
    if are_codes.any():
        log.info("Leading zeros make categories of %s.", list_names(names_of(tried[are_codes])))
        kinds = kinds | dict.fromkeys(tried[are_codes].tolist(), Kind.CATEGORY)
    plain = numbers.is_number & ~are_codes
    values = numbers.values if plain.all() else numbers.values[plain]
    numeric = pd.DataFrame(values.T, columns=names_of(tried[plain]), copy=False)
    rest = np.setdiff1d(columns, tried[plain])
    if not len(rest):
        return numeric

    advice = "it was one in training" if trained else "correct it, or make the column categorical"
    texts: dict[str, np.ndarray] = {}
    others: dict[str, Any] = {}
    for part in cells.batches(rest):
        batch = TextBatch(cells, part)
        for at, column in enumerate(part.tolist()):
            name, kind = cells.names[column], kinds.get(column) or batch.kind(at)
            if kind is Kind.CATEGORY:
                texts[name] = batch.levels(at)
            elif kind is Kind.DATETIME:
                others[name] = batch.dates(at, advice)
            elif kind is Kind.NUMBER:
                others[name] = batch.flags(at, advice)
            else:
                raise ValueError(f"column {name!r} held durations in training; files cannot")
    # One block of objects: a pandas array for each of many thousand columns would be slow.
    block = np.array(list(texts.values()), object).reshape(len(texts), len(numeric)).T
    text = pd.DataFrame(block, columns=list(texts), dtype=object, copy=False)
    frame = pd.concat([numeric, text, pd.DataFrame(others, numeric.index)], axis=1)
    return frame[names_of(columns)]
