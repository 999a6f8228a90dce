"""Text that holds measurements, whole-number codes or dates."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import numpy as np

from leanforest._data.columns import coded_to_numeric
from leanforest._data.frequencies import (
    CLEAR,
    FEW_VALUES,
    MOST_COMPARED,
    chance_of_smoothness,
    is_range,
)
from leanforest._data.levels import (
    EXACT_INTEGERS,
    Coded,
    ColumnError,
    Kind,
    Level,
    as_level,
    kinds_among,
)
from leanforest._data.numerals import LIKE_DATE, MISSING_NUMBER, PADDED, ornate_number, plain_number

_GAPS = frozenset(MISSING_NUMBER)
_PLAIN = re.compile(plain_number("."), re.ASCII).fullmatch
_PADDED = re.compile(PADDED).fullmatch
# Also what only a file's other cells could explain, such as "1,5" or "<0.1".
_NUMBER_LIKE = re.compile(
    rf"[<>≤≥]?=? ?(?:{plain_number('.')}|{ornate_number('.')}|{ornate_number(',')}) ?%?", re.ASCII
).fullmatch
_DATE_LIKE = re.compile(LIKE_DATE, re.ASCII).fullmatch
# With fewer rows for each value, a category loses much of what ordered numbers tell.
_ROWS_PER_FURTHER_VALUE = 10
_PROBED_VALUES = 32


def _read(value: Level | None) -> Level | None:
    if not isinstance(value, str):
        return value
    word = value.strip()
    if _PLAIN(word):
        is_long_integer = 15 < len(word) < 300 and word.lstrip("+-").isdigit()
        return int(word) if is_long_integer else float(word)
    if _DATE_LIKE(word):
        with suppress(ValueError):
            return as_level(datetime.fromisoformat(word))
    return None if word.lower() in _GAPS else value


def parsed(column: Coded) -> Coded:
    """Replace the text that spells a number, an ISO date or a gap, and leave all other values."""
    return Coded(column.indices, list(map(_read, column.values)))


def as_integers(codes: Coded) -> Coded:
    values = (int(value) if isinstance(value, float) else value for value in codes.values)
    return Coded(codes.indices, list(values))


def first_word(column: Coded) -> str | None:
    return next((value for value in column.values if isinstance(value, str)), None)


def numbers_in_text(column: Coded) -> tuple[Coded, bool] | None:
    """Return a training column's numbers and whether they may be codes, or None if it holds labels.

    Measurements among which some cells are unreadable are refused.
    """
    if not _probe(column, _is_number_like):
        return None
    read = parsed(column)
    values = set(read.values) - {None}
    numbers = [value for value in values if isinstance(value, int | float)]
    is_whole = all(isinstance(number, int) or number.is_integer() for number in numbers)
    if is_whole and _are_ids(column.values, numbers):
        return None
    are_codes = is_whole and _may_be_codes(read, numbers)
    if len(numbers) == len(values):
        return read, are_codes and kinds_among(column.values) == {Kind.CATEGORY}
    n_unusual = sum(map(_is_number_like, values)) - len(numbers)
    are_mostly_numbers = len(numbers) + n_unusual > max(FEW_VALUES, len(values) // 2)
    if not are_mostly_numbers or (are_codes and n_unusual <= FEW_VALUES):
        return None
    raise _unreadable("numbers, but also", Kind.NUMBER, column, read)


def dates_in_text(column: Coded) -> Coded | None:
    """Return a training column's dates, or None if it holds labels, such as a few batches' days."""
    if len(column.values) <= FEW_VALUES or not _probe(column, _is_date_like):
        return None
    values = set(column.values)
    if sum(map(_is_date_like, values)) <= max(FEW_VALUES, len(values) // 2):
        return None
    if kinds_among((read := parsed(column)).values) == {Kind.DATETIME}:
        return read
    raise _unreadable("dates, but not as YYYY-MM-DD in", Kind.DATETIME, column, read)


def _probe(column: Coded, is_like: Callable[[Level | None], bool]) -> bool:
    return any(map(is_like, column.values[:: 1 + len(column.values) // _PROBED_VALUES]))


def _unreadable(what: str, kind: Kind, column: Coded, read: Coded) -> ColumnError:
    cells = zip(column.values, read.values, strict=True)
    odd = next(written for written, value in cells if kinds_among([value]) - {kind})
    return ColumnError(
        f"holds mostly {what} {odd!r:.40}. Correct such cells, or read the file "
        "with leanforest.read_table; if the values are labels, give them the category dtype"
    )


def _may_be_codes(column: Coded, numbers: list[float]) -> bool:
    if len(numbers) <= FEW_VALUES:
        return True
    is_present = np.array([*(value is not None for value in column.values), False])
    n_rows = np.count_nonzero(is_present[column.indices])
    do_repeat = len(numbers) <= FEW_VALUES + n_rows // _ROWS_PER_FURTHER_VALUE
    return bool(do_repeat) and not is_range(np.sort(numbers))


def are_measured(codes: Coded) -> bool:
    """Whether the frequencies of what may be codes show them to be measurements."""
    if len(codes.values) <= FEW_VALUES:
        return False
    numbers = coded_to_numeric(codes)
    counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)[1]
    return len(counts) > FEW_VALUES and chance_of_smoothness(counts[:MOST_COMPARED]) < CLEAR


def _is_date_like(value: Level | None) -> bool:
    return isinstance(value, str) and bool(_DATE_LIKE(value.strip()))


def _is_number_like(value: Level | None) -> bool:
    if isinstance(value, str):
        return bool(_NUMBER_LIKE(value.strip()))
    return isinstance(value, int | float)


def _are_ids(written: list[Level | None], numbers: list[float]) -> bool:
    """Whether whole numbers have leading zeros, or more digits than a float holds."""
    return any(isinstance(each, int) and abs(each) >= EXACT_INTEGERS for each in numbers) or any(
        isinstance(each, str) and _PADDED(each.strip()) for each in written
    )
