"""Finding a PLINK file's samples in a table of phenotypes."""

import warnings
from collections.abc import Hashable, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from leanforest._names import list_names

_ID_NAMES = ("iid", "sample_id", "sampleid", "sample", "id")
_PLINK_MISSING = -9


def _column_named(table: pd.DataFrame, names: Sequence[str]) -> Hashable | None:
    plain = {str(label).strip().lstrip("#").lower(): label for label in table.columns}
    return next((plain[name] for name in names if name in plain), None)


def table_column(table: pd.DataFrame, name: Hashable, role: str) -> pd.Series:
    count = sum(label == name for label in table.columns)
    if count > 1:
        raise ValueError(f"The table has {count} columns named {name!r}, the {role}.")
    if not count:
        close = get_close_matches(str(name), list(map(str, table.columns)), 1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ValueError(f"The table has no column {name!r} for the {role}.{hint}")
    return table[name].reset_index(drop=True)


def _table_ids(table: pd.DataFrame, id_column: Hashable | None) -> pd.Series:
    if id_column is None:
        id_column = _column_named(table, _ID_NAMES)
    index = table.index
    if id_column is not None and (id_column in table.columns or id_column != index.name):
        return table_column(table, id_column, "sample ids")
    # Unnamed numbers in an index are most likely row numbers, which could match ids by chance.
    if index.name is not None or index.dtype.kind == "O":
        return index.to_series().reset_index(drop=True)
    raise ValueError(
        "The table has no column of sample ids named IID, sample_id, sample or id. Name it with "
        "id_column."
    )


def _keys(own: pd.Series, theirs: pd.Series) -> tuple[list[Any], list[Any]]:
    """Ids that were parsed as numbers have lost their spelling, so 7.0 must find "007"."""
    if theirs.dtype.kind in "iuf":
        own_keys = [int(text) if text.isdecimal() else text for text in own]
        return own_keys, [None if pd.isna(id_) else id_ for id_ in theirs.tolist()]
    return own.tolist(), [None if pd.isna(id_) else str(id_).strip() for id_ in theirs.tolist()]


def table_rows(
    pedigree: pd.DataFrame, table: pd.DataFrame, id_column: Hashable | None
) -> np.ndarray:
    """Return each sample's row of the table, or -1 if it has none."""
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"The table must be a pandas DataFrame, not a {type(table).__name__}.")
    samples, ids = pedigree["IID"], _table_ids(table, id_column)
    own, theirs = _keys(samples, ids)
    family_column = _column_named(table, ["fid"])
    is_repeated = len(set(own)) < len(own) or ids.dropna().duplicated().any()
    if is_repeated and family_column is not None:
        families = _keys(pedigree["FID"], table_column(table, family_column, "family ids"))
        own = list(zip(families[0], own, strict=True))
        theirs = list(zip(families[1], theirs, strict=True))
    row_of: dict[Any, int] = {}
    repeated = set()
    for row, key in enumerate(theirs):
        if row_of.setdefault(key, row) != row:
            repeated.add(key)
    if twice := [sample for sample, key in zip(samples, own, strict=True) if key in repeated]:
        raise ValueError(f"The table has several rows for the samples {list_names(twice)}.")
    rows = np.array([row_of.get(key, -1) for key in own], np.int64)
    if not (rows >= 0).any():
        raise ValueError(
            f"No sample is in the table: the genotypes have ids such as "
            f"{list_names(samples.tolist()[:3])}, and the table has {list_names(ids.tolist()[:3])}."
        )
    # Rows that are indexed twice, as in a bootstrap, are one sample and keep their index.
    distinct = ~pedigree.index.duplicated() & (rows >= 0)
    if (shared := samples[distinct][pd.Index(rows[distinct]).duplicated()]).size:
        raise ValueError(
            f"Several samples have the ids {list_names(shared.unique().tolist())}. If their "
            "families differ, give the table a column FID."
        )
    return rows


def target_values(
    table: pd.DataFrame, target: Hashable, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the samples that have a target, and their targets."""
    column = table_column(table, target, "target")
    kept = np.flatnonzero((rows >= 0) & column.notna().to_numpy()[rows])
    if not kept.size:
        raise ValueError(f"No sample has a value for the target {target!r}.")
    y = column.iloc[rows[kept]].infer_objects().to_numpy()
    if y.dtype.kind in "if" and y.min() == _PLINK_MISSING:
        warnings.warn(
            f"The lowest value of the target {target!r} is -9, which is taken as a number. If it "
            "is PLINK's code for a missing value, replace it with NaN.",
            stacklevel=3,
        )
    return kept, y
