"""A Parquet file's columns, with the types and the index that it stores."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from leanforest._data.levels import Kind
from leanforest.tables._cells import ROW_NAMES, Cells, Columns


def read_parquet(path: Path) -> Cells:
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            table = pq.ParquetFile(file).read()
    except MemoryError:
        raise
    except pa.ArrowException as error:
        raise ValueError(f"it is not a readable Parquet file ({error})") from None
    return ParquetCells(table)


class ParquetCells(Cells):
    """All but numbers and times go through their text, and so follow a text file's rules."""

    def __init__(self, table: pa.Table) -> None:
        # Parquet itself knows no index, no periods, and no categories other than text.
        pandas = table.schema.pandas_metadata or {}
        table, index = _with_index(table, pandas.get("index_columns", ()))
        super().__init__(table.column_names, np.arange(1, table.num_rows + 1))
        self._columns = table.columns
        position = {name: at for at, name in enumerate(table.column_names)}
        self.index = [position[name] for name in index if name in position]
        self._frequencies, categories = {}, set()
        for column in pandas.get("columns", ()):
            if (at := position.get(column.get("field_name"))) is None:
                continue
            if column.get("pandas_type") == "categorical":
                categories.add(at)
            elif (dtype := str(column.get("numpy_type"))).startswith("period["):
                self._frequencies[at], self.kinds[at] = dtype[len("period[") : -1], Kind.DATETIME
        for at, stored in enumerate(table.schema.types):
            if pa.types.is_dictionary(stored):
                stored = stored.value_type
                self._columns[at] = self._columns[at].cast(stored)
                categories.add(at)
            if (
                pa.types.is_floating(stored)
                or pa.types.is_integer(stored)
                or pa.types.is_decimal(stored)
            ):
                self.numeric.append(at)
            elif pa.types.is_timestamp(stored) or pa.types.is_date(stored):
                self.kinds[at] = Kind.DATETIME
            elif pa.types.is_duration(stored) or pa.types.is_time(stored):
                self.kinds[at] = Kind.DURATION
            elif at in categories and not pa.types.is_boolean(stored):
                self.kinds[at] = Kind.CATEGORY
        self.categorical = sorted(categories)

    def text(self, columns: Columns, n_rows: int | None = None) -> pa.Array:
        chunks = []
        for column in columns:
            values = self._columns[column][:n_rows]
            try:
                chunks += values.cast(pa.large_string()).chunks
            except pa.ArrowException:
                raise ValueError(
                    f"column {self.names[column]!r} holds {values.type}, which no model reads; "
                    "drop it"
                ) from None
        return pa.concat_arrays(chunks).fill_null("")

    def floats(self, column: int) -> np.ndarray:
        return np.asarray(self._columns[column], np.float64)

    def times(self, column: int) -> np.ndarray:
        values = self._columns[column]
        if column in self._frequencies:
            ordinals = values.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
            periods = pd.PeriodIndex.from_ordinals(ordinals, freq=self._frequencies[column])
            return periods.start_time.to_numpy("M8[us]")
        if pa.types.is_time(values.type):
            values = values.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
        # Arrow holds a moment in UTC, whatever its zone.
        times = values.to_numpy()
        whole = times.astype(f"{times.dtype.kind}8[us]")
        return whole if np.array_equal(whole, times, equal_nan=True) else times


def _with_index(table: pa.Table, levels: Any) -> tuple[pa.Table, list[str]]:
    """pandas stores evenly spaced ids as a range. One from 0 without a name is no index."""
    names = [level for level in levels if isinstance(level, str)]
    for level in (level for level in levels if isinstance(level, dict)):
        ids = range(level["start"], level["stop"], level["step"])
        name = ROW_NAMES if level["name"] is None else str(level["name"])
        is_default = level["name"] is None and ids == range(len(ids))
        if not is_default and len(ids) == table.num_rows and name not in table.column_names:
            table = table.append_column(name, pa.array(np.arange(ids.start, ids.stop, ids.step)))
            names.append(name)
    return table, names
