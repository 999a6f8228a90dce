"""Which columns of a table name its samples, and which merely number its rows."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_ROW_LABEL = r"row[ ._]?names|__index_level_\d+__"
_FAMILY_ID = re.compile("#?fid", re.I)
_SAMPLE_ID = re.compile("#?(iid|sample_?id|sample|id)", re.I)
_ALWAYS_ID = re.compile(rf"[#_]?[fi]?id|sample[ ._-]?(id|name)|{_ROW_LABEL}", re.I)
_ID_IF_DISTINCT = re.compile(
    r"(?i:.*[ ._-]id|id[ ._-].*|sample|subject|patient|index|row|unnamed: 0|\.\.\.1)|.*[a-z]I[Dd]"
)
# What people, pandas, R, SAS and Stata call a column of row numbers.
_COUNTER = re.compile(
    rf"{_ROW_LABEL}|index|idx|level_0|unnamed:? ?0(\.\d+)?|\.\.\.\d+|#|№|obs|_n_?"
    r"|(s[lr]?|serial|row|line)?[ ._]*n[or]\.?|row([ ._]?(id|num|number|index))?"
    r"|(?-i:X)(\.\d+)?",
    re.I,
)
# R numbers the copies of row 3 as 3.1, 3.2 and so on.
_ROW_NUMBER = re.compile(r"(0|[1-9][0-9]*)(\.[0-9]+)?")


def is_id_name(name: str) -> bool:
    """Whether a column of this name is an id, whatever it holds."""
    return bool(_ALWAYS_ID.fullmatch(name))


def suggests_id(name: str) -> bool:
    """Whether a column of this name is an id if its values are all distinct."""
    return bool(_ID_IF_DISTINCT.fullmatch(name))


def suggests_counter(name: str) -> bool:
    """Whether row numbers go by this name. A feature may do so too."""
    return bool(_COUNTER.fullmatch(name))


def family_column(labels: Sequence[Any]) -> Any:
    named = [label for label in labels if _FAMILY_ID.fullmatch(str(label).strip())]
    return min(named, key=lambda label: not str(label).isupper(), default=None)


@dataclass(frozen=True, eq=False)
class IdColumn:
    """A column that may serve as the key of a join. An unnamed index has the label None."""

    label: Hashable
    values: pd.Series

    @property
    def name(self) -> str:
        return "the index" if self.label is None else str(self.label).strip().removeprefix("#")

    @property
    def is_individual_id(self) -> bool:
        return self.name.upper() == "IID"

    @property
    def is_named_for_samples(self) -> bool:
        return bool(_SAMPLE_ID.fullmatch(self.name))

    @cached_property
    def texts(self) -> np.ndarray:
        """Each id as text, which is empty for a missing one. In PLINK's files, NA is a name."""
        values = self.values.tolist()
        if self.values.dtype.kind == "f" or float in set(map(type, values)):
            values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
        texts = np.array(list(map(str.strip, map(str, values))), object)
        texts[self.values.isna().to_numpy() | ((texts == "NA") & (not self.is_individual_id))] = ""
        return texts

    @cached_property
    def distinct(self) -> set[str]:
        return set(filter(None, self.texts.tolist()))

    @property
    def may_be_counter(self) -> bool:
        """A column that counts up may be a counter under any name but IID."""
        return not self.is_individual_id and self.counts_up

    @cached_property
    def counts_up(self) -> bool:
        """Whether it holds 1, 2, 3, ... or 0, 1, 2, ..."""
        if not len(self.texts) or self.texts[0] not in ("0", "1"):
            return False
        return all(id_ == str(row) for row, id_ in enumerate(self.texts, int(self.texts[0])))

    @cached_property
    def is_row_number(self) -> bool:
        """Whether its name says that it numbers the rows, even after they were sorted or cut."""
        is_named = self.label is None or suggests_counter(str(self.label).strip())
        return is_named and all(map(_ROW_NUMBER.fullmatch, self.distinct))

    @property
    def is_counter(self) -> bool:
        is_named_as_id = is_id_name(self.name) or suggests_id(self.name)
        return self.is_row_number or (not is_named_as_id and self.counts_up)


class SampleIds(NamedTuple):
    """One side of a join. `source` names it in messages."""

    source: str
    keys: list[IdColumn]
    families: IdColumn | None
    # Whether the user named the keys, so that none is doubted.
    is_chosen: bool = False
    # Rows with the same value are one sample. None takes those with the same id and family.
    identities: pd.Index | None = None

    @property
    def has_real_id(self) -> bool:
        return self.is_chosen or not all(key.is_counter for key in self.keys)


def table_column(table: pd.DataFrame, name: Hashable, role: str) -> pd.Series:
    """Return a column, or else a level of the index, with rows numbered from 0."""
    count = sum(label == name for label in table.columns)
    if count > 1:
        raise ValueError(f"The table has {count} columns named {name!r}, the {role}.")
    if count:
        return table[name].reset_index(drop=True)
    if name is not None and name in table.index.names:
        return pd.Series(table.index.get_level_values(name))
    close = get_close_matches(str(name), list(map(str, table.columns)), 1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise ValueError(f"The table has no column {name!r} for the {role}.{hint}")


def index_names(table: pd.DataFrame) -> list[Any]:
    return [name for name in table.index.names if name is not None]


def sample_ids(table: pd.DataFrame, source: str, chosen: Sequence[Hashable] = ()) -> SampleIds:
    """Return the `chosen` columns, or else all that may be the key: no counter beside an id."""
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"The table must be a pandas DataFrame, not a {type(table).__name__}.")
    columns, levels = table.columns.tolist(), index_names(table)
    family = family_column(columns + levels)

    def read(labels: Sequence[Hashable]) -> list[IdColumn]:
        return [
            IdColumn(label, table_column(table, label, "sample ids"))
            for label in dict.fromkeys(labels)
            if label != family
        ]

    keys = read(chosen or [c for c in columns if _SAMPLE_ID.fullmatch(str(c).strip())] + levels)
    if not chosen:
        # Unnamed numbers in an index are most likely row numbers, which could match by chance.
        if table.index.names == [None] and table.index.dtype.kind == "O":
            keys.append(IdColumn(None, table.index.to_series()))
        if all(key.is_counter or key.may_be_counter for key in keys):
            hinted = read([c for c in columns if is_id_name(str(c)) or suggests_id(str(c))])
            labels = [key.label for key in keys]
            keys += [key for key in hinted if key.values.is_unique and key.label not in labels]
    if not chosen or len(keys) > 1:
        keys = [key for key in keys if not key.is_counter] or keys
    if family is None:
        return SampleIds(source, keys, None, bool(chosen))
    families = IdColumn(family, table_column(table, family, "family ids"))
    if not keys and (chosen or family in levels):
        return SampleIds(source, [families], None, bool(chosen))
    return SampleIds(source, keys, families, bool(chosen))
