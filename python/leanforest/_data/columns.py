"""Reading one column, from whichever library, as numbers or as coded values."""

from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from leanforest._data.levels import Coded, ColumnError, Kind, Level, as_level, nanoseconds

# A 1-D numpy array, a pandas extension array or a narwhals series.
Column = Any

# Up to this many rows, reading each value beats setting up a hash table.
_FEW_ROWS = 32
_TICKS_PER_SECOND = {unit: 1000**i for i, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs"])}
_NUMERIC_OBJECTS = {"floating", "integer", "mixed-integer-float", "boolean"}


def has_category_dtype(column: Column) -> bool:
    """Whether the dtype alone, whatever the values, says that the column is categorical."""
    return isinstance(column.dtype, pd.CategoricalDtype | nw.Categorical | nw.Enum)


def has_text_dtype(column: Column) -> bool:
    dtype = column.dtype
    if isinstance(column, nw.Series):
        return isinstance(dtype, nw.String)
    return isinstance(dtype, pd.StringDtype) or dtype.kind in "SUT"


def read_numeric(column: Column) -> tuple[Kind, np.ndarray] | None:
    """Read numbers, or times as seconds, in bulk; None if each value must be looked at."""
    dtype = column.dtype
    if isinstance(column, nw.Series):
        if isinstance(dtype, nw.Boolean):
            column = column.cast(nw.UInt8)
        elif isinstance(dtype, nw.Int128 | nw.UInt128):
            column = column.cast(nw.Float64)
        elif not (is_plain_number(dtype) or isinstance(dtype, nw.Datetime | nw.Date | nw.Duration)):
            return None
        return read_numeric(column.to_numpy())
    if dtype.kind == "c":
        raise ColumnError("holds complex numbers. Complex data not supported")
    if dtype.kind in "Mm":
        if isinstance(dtype, pd.DatetimeTZDtype):
            column = column.tz_convert(None)
        return Kind.DATETIME if dtype.kind == "M" else Kind.DURATION, _seconds(np.asarray(column))
    if not isinstance(column, np.ndarray):
        if dtype.kind in "biuf":
            return Kind.NUMBER, column.to_numpy(dtype=np.float64, na_value=np.nan)
    elif dtype.kind in "biuf":
        return Kind.NUMBER, column
    elif dtype.kind == "O" and pd.api.types.infer_dtype(column) in _NUMERIC_OBJECTS:
        return Kind.NUMBER, _floats(np.where(pd.isna(column), np.nan, column))
    return None


def is_plain_number(dtype: nw.dtypes.DType) -> bool:
    """Whether numpy has the same dtype."""
    return dtype.is_float() or (
        dtype.is_integer() and not isinstance(dtype, nw.Int128 | nw.UInt128)
    )


def _floats(numbers: Any) -> np.ndarray:
    try:
        return np.array(numbers, dtype=np.float64)
    except OverflowError:
        raise ColumnError("holds an integer too large for float64") from None


def _seconds(times: np.ndarray) -> np.ndarray:
    """Whole seconds and their fraction are converted apart, so the unit cannot affect rounding."""
    unit = np.datetime_data(times.dtype)[0]
    if unit not in _TICKS_PER_SECOND:
        unit = "s"
    times = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False)
    whole, ticks = np.divmod(times.view(np.int64), _TICKS_PER_SECOND[unit])
    seconds = whole + ticks / _TICKS_PER_SECOND[unit]
    seconds[np.isnat(times)] = np.nan
    return seconds


def coded_to_numeric(column: Coded) -> np.ndarray:
    """Return coded numbers or times as `read_numeric` would have read them."""
    return _floats([*map(_magnitude, column.values), None]).take(column.indices)


def _magnitude(value: Level | None) -> Level | None:
    if isinstance(value, date | timedelta):
        whole, rest = divmod(nanoseconds(value), 10**9)
        return whole + rest / 10**9
    return value


def read_coded(column: Column) -> Coded:
    """Read any column by value. Every entry of `values` occurs in it."""
    if isinstance(column, nw.Series):
        return _read_coded_series(column)
    if len(column) <= _FEW_ROWS:
        return _coded(np.arange(len(column)), column)
    if isinstance(column, pd.Categorical):  # whose codes spare the hash table
        return _without_unused(column.codes, column.categories.array)
    # Not pandas.factorize, which crashes the process when it cannot allocate.
    if isinstance(column, np.ndarray) and column.dtype.kind in "biufmM":
        return _read_coded_numbers(column)
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return _read_coded_text(pa.array(column))
    if column.dtype.kind in "biuf":
        coded = _read_coded_numbers(column.to_numpy(column.dtype.numpy_dtype, na_value=0))
        indices = np.where(column.isna(), -1, coded.indices)
        return _without_unused(indices, np.array(coded.values, object))
    cells = np.asarray(column, object)
    if pd.api.types.infer_dtype(cells) == "string":
        with suppress(UnicodeEncodeError, pa.ArrowTypeError):
            return _read_coded_text(pa.array(cells, pa.large_string(), from_pandas=True))
    try:
        index = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
    except TypeError:  # an unhashable value: let as_level name it
        return _coded(np.arange(len(cells)), cells)
    return _coded(np.fromiter(map(index.__getitem__, cells), np.intp, len(cells)), index)


def _without_unused(indices: np.ndarray, values: Any) -> Coded:
    is_used = np.bincount(indices + np.intp(1), minlength=len(values) + 1)[1:] > 0
    return _coded(np.append(is_used.cumsum() - 1, -1)[indices], values[is_used])


def _read_coded_numbers(column: np.ndarray) -> Coded:
    if column.itemsize > 8:
        column = column.astype(np.float64)
    coded = pa.array(column.view(f"u{column.itemsize}")).dictionary_encode()
    return _coded(coded.indices.to_numpy(), coded.dictionary.to_numpy().view(column.dtype))


def _read_coded_text(text: pa.Array | pa.ChunkedArray) -> Coded:
    coded = text.dictionary_encode()
    if isinstance(coded, pa.ChunkedArray):
        coded = coded.combine_chunks()
    indices = coded.indices.fill_null(-1) if coded.null_count else coded.indices
    return Coded(indices.to_numpy(), coded.dictionary.to_pylist())


def _coded(indices: np.ndarray, values: Any) -> Coded:
    if isinstance(values, pd.api.extensions.ExtensionArray) and values.dtype.kind == "O":
        values = np.asarray(values, dtype=object)  # much faster than iterating
    return Coded(indices, [value if type(value) is str else as_level(value) for value in values])


def _read_coded_series(series: nw.Series) -> Coded:
    is_text = has_text_dtype(series) or has_category_dtype(series)
    if len(series) <= _FEW_ROWS and is_text:
        return _coded(np.arange(len(series)), series.to_list())
    if isinstance(series.dtype, nw.Categorical) and series.implementation.is_pyarrow():
        dictionary = series.to_native()  # unlike other libraries', it need not hold text
        return read_coded(
            nw.from_native(dictionary.cast(dictionary.type.value_type), series_only=True)
        )
    if is_text:
        text = series if isinstance(series.dtype, nw.String) else series.cast(nw.String)
        return _read_coded_text(text.to_arrow())
    dtype = series.dtype
    if isinstance(dtype, nw.Datetime | nw.Date | nw.Duration) or (
        is_plain_number(dtype) and not series.null_count()
    ):
        return read_coded(series.to_numpy())
    return read_coded(np.fromiter(series.to_list(), object, len(series)))
