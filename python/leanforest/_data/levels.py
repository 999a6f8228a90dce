"""Single values, and the levels of a categorical column: matching, order, codes and JSON."""

import math
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import StrEnum
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leanforest._data.size_limits import MAX_LEVELS
from leanforest._public import set_module

# With more distinct levels than this, those seen once are pooled as "other".
_MAX_LEVELS_WITH_SINGLETONS = 64
EXACT_INTEGERS = 2**53
_EPOCH = datetime(1970, 1, 1)

Level = str | bool | int | float | date | timedelta


@set_module("leanforest.pickles")
class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    DATETIME = "datetime"
    DURATION = "duration"


class ColumnError(ValueError):
    """A fault in a column's values; the message continues a sentence that names the column."""


class ColumnTypeError(TypeError):
    """Like ColumnError, for a value of a type that no column can hold."""


class Coded(NamedTuple):
    """A column as indices into `values`, which may repeat. Index -1 and value None are missing."""

    indices: np.ndarray
    values: list[Level | None]


def as_level(value: Any) -> Level | None:
    """Return the plain Python form in which equal values are equal; None if it is missing."""
    if isinstance(value, str):
        return str.__str__(value)  # str() of an enum member would give its name
    if isinstance(value, date | np.datetime64):
        return _as_moment(value)
    if isinstance(value, timedelta | np.timedelta64):  # before integers: timedelta64 is one
        if pd.isna(value):
            return None
        span = pd.Timedelta(value)
        return span if span.nanoseconds else span.to_pytimedelta()
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, float | Decimal | Real):
        number = float(value)
        if math.isinf(number):
            raise ColumnError("contains infinity")
        return None if math.isnan(number) else number
    if value is None or value is pd.NA:
        return None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, time):
        return datetime.combine(_EPOCH, value, tzinfo=None) - _EPOCH
    if isinstance(value, pd.Period):
        return _as_moment(value.start_time)
    if isinstance(value, pd.Interval):  # as text; (0, 1] and (0.0, 1.0] must read the same
        ends = (value.left, value.right)
        left, right = (int(e) if isinstance(e, float) and e.is_integer() else e for e in ends)
        return f"{'(['[value.closed_left]}{left}, {right}{')]'[value.closed_right]}"
    if isinstance(value, complex | np.complexfloating):
        raise ColumnError("holds complex numbers. Complex data not supported")
    raise ColumnTypeError(
        f"holds a value of type {type(value).__name__}, but each value in the X argument must be "
        "a string, a number, a date or a duration"
    )


def _as_moment(value: Any) -> date | None:
    """Return the instant in UTC without a zone: a date at midnight, else a datetime."""
    if type(value) is date:
        return value
    if pd.isna(value):
        return None
    stamp = pd.Timestamp(value)
    if stamp.tz is not None:
        stamp = stamp.tz_convert(None)
    if stamp.nanosecond:
        return stamp
    moment = stamp.to_pydatetime()
    return moment.date() if moment.time() == time() else moment


def kind_of(level: Level) -> Kind:
    """Return the kind of column that such values make; text makes a category."""
    if isinstance(level, str):
        return Kind.CATEGORY
    if isinstance(level, date):
        return Kind.DATETIME
    return Kind.DURATION if isinstance(level, timedelta) else Kind.NUMBER


def kinds_among(values: Iterable[Level | None]) -> set[Kind]:
    one_per_type = {type(value): value for value in values}
    return {kind_of(value) for value in one_per_type.values() if value is not None}


def describe(kinds: Iterable[Kind]) -> str:
    words = {
        Kind.NUMBER: "numbers",
        Kind.CATEGORY: "text",
        Kind.DATETIME: "dates",
        Kind.DURATION: "durations",
    }
    return " and ".join(sorted(words[kind] for kind in kinds))


def nanoseconds(level: date | timedelta) -> int:
    """Return the exact length of a duration, or the time since 1970."""
    if isinstance(level, timedelta):
        span, rest = level, getattr(level, "nanoseconds", 0)
    else:
        fields = level.timetuple()[:6]
        span = datetime(*fields, getattr(level, "microsecond", 0)) - _EPOCH
        rest = getattr(level, "nanosecond", 0)
    return ((span.days * 86_400 + span.seconds) * 10**6 + span.microseconds) * 1000 + rest


def _sort_key(level: Level) -> tuple[Kind, Any]:
    return kind_of(level), nanoseconds(level) if isinstance(level, date | timedelta) else level


def infer_levels(column: Coded) -> tuple[Level, ...]:
    """Return the levels to keep, sorted by value."""
    counts = np.bincount(column.indices + 1, minlength=len(column.values) + 1)[1:]
    totals: dict[Level, int] = {}
    for value, count in zip(column.values, counts.tolist(), strict=True):
        if value is not None:
            totals[value] = totals.get(value, 0) + count
    fewest = 2 if len(totals) > _MAX_LEVELS_WITH_SINGLETONS else 1
    kept = [level for level, total in totals.items() if total >= fewest]
    if len(kept) > MAX_LEVELS:
        raise ColumnError(
            f"has {len(kept):,} levels that occur more than once; the limit is {MAX_LEVELS:,}"
        )
    return tuple(sorted(kept, key=_sort_key))


class Coder:
    """Gives each known level its rank, any other the next code, and a missing value -1."""

    def __init__(self, levels: tuple[Level, ...]) -> None:
        self._other = len(levels)
        self._codes: Mapping[Level | None, int] = {
            None: -1,
            **{level: code for code, level in enumerate(levels)},
        }
        self._dtype = np.min_scalar_type(-self._other - 1)
        self.kinds = kinds_among(levels)

    def __call__(self, column: Coded) -> np.ndarray:
        find, other = self._codes.get, self._other
        codes = [find(value, other) for value in column.values]
        codes.append(-1)  # where index -1 lands
        return np.array(codes, self._dtype).take(column.indices)


def level_to_json(level: Level) -> Any:
    if isinstance(level, date):
        return {"date": level.isoformat()}
    if isinstance(level, timedelta):
        return {"nanoseconds": nanoseconds(level)}
    return level


def levels_from_json(data: Any) -> tuple[Level, ...]:
    """Rebuild a column's levels; raise ValueError unless they are valid, sorted and distinct."""
    if not isinstance(data, list) or len(data) > MAX_LEVELS:
        raise ValueError(f"levels must be a list of at most {MAX_LEVELS:,} values")
    levels = tuple(map(_level_from_json, data))
    keys = list(map(_sort_key, levels))
    if not all(map(tuple.__lt__, keys, keys[1:], strict=False)):
        raise ValueError("levels must be sorted and distinct")
    return levels


def _level_from_json(data: Any) -> Level:
    level = None
    match data:
        case str() | int() | float():
            level = as_level(data)
        case {"date": str(text)}:
            datetime.fromisoformat(text)  # pandas alone would also take words such as "now"
            level = _as_moment(pd.Timestamp(text))
        case {"nanoseconds": int(count)}:
            whole, rest = divmod(count, 1000)
            level = pd.Timedelta(count, "ns") if rest else timedelta(microseconds=whole)
    if level is None or level_to_json(level) != data:
        raise ValueError(f"{data!r:.60} is not a level")
    return level


def with_column_name(error: Exception, label: str | int) -> Exception:
    """Return the error for a user: a `ColumnError` or `ColumnTypeError` as a whole sentence."""
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"Column {label!r} {error}.")
