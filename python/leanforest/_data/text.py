"""Text that holds numbers: measurements, whole-number codes, or neither."""

import re

import numpy as np

from leanforest._data.columns import coded_to_numeric
from leanforest._data.frequencies import is_smooth
from leanforest._data.levels import EXACT_INTEGERS, Coded, ColumnError, Kind, Level, kinds_among
from leanforest._data.numerals import MISSING_NUMBER, PADDED, ornate_number, plain_number

_GAPS = frozenset(MISSING_NUMBER)
_PLAIN = re.compile(plain_number("."), re.ASCII).fullmatch
_PADDED = re.compile(PADDED).fullmatch
# Also what only a file's other cells could explain, such as "1,5" or "<0.1".
_NUMBER_LIKE = re.compile(
    rf"[<>≤≥]?=? ?(?:{plain_number('.')}|{ornate_number('.')}|{ornate_number(',')}) ?%?", re.ASCII
).fullmatch
# With fewer rows for each value, a category loses much of what ordered numbers tell.
_FEW_VALUES, _ROWS_PER_FURTHER_VALUE = 10, 10
_PROBED_VALUES = 32


def _read(value: Level | None) -> Level | None:
    if not isinstance(value, str):
        return value
    word = value.strip()
    if _PLAIN(word):
        is_long_integer = 15 < len(word) < 300 and word.lstrip("+-").isdigit()
        return int(word) if is_long_integer else float(word)
    return None if word.lower() in _GAPS else value


def parsed(column: Coded) -> Coded:
    """Replace the text that spells a number or a gap, and leave all other values."""
    return Coded(column.indices, list(map(_read, column.values)))


def first_word(column: Coded) -> str | None:
    return next((value for value in column.values if isinstance(value, str)), None)


def numbers_in_text(column: Coded) -> tuple[Coded, bool] | None:
    """Return a training column's numbers and whether they are codes, or None if it holds labels.

    Measurements among which some cells are unreadable are refused.
    """
    written = column.values
    if not any(map(_is_number_like, written[:: 1 + len(written) // _PROBED_VALUES])):
        return None
    read = parsed(column)
    values = set(read.values) - {None}
    words = [value for value in values if isinstance(value, str)]
    numbers = [value for value in values if isinstance(value, int | float)]
    is_whole = all(isinstance(number, int) or number.is_integer() for number in numbers)
    if is_whole and _are_ids(written, numbers):
        return None
    are_codes = is_whole and _repeat(read, len(values))
    if not words:
        if (
            not are_codes
            or kinds_among(written) != {Kind.CATEGORY}
            or _are_measured(read, len(values))
        ):
            return read, False
        codes = (int(value) if isinstance(value, float) else value for value in read.values)
        return Coded(column.indices, list(codes)), True
    n_unusual = sum(map(_is_number_like, words))
    are_mostly_numbers = len(numbers) + n_unusual > max(_FEW_VALUES, len(values) // 2)
    if not are_mostly_numbers or (are_codes and n_unusual <= _FEW_VALUES):
        return None
    raise ColumnError(
        f"holds mostly numbers, but also {first_word(read)!r:.40}. Correct such cells, or read the "
        "file with leanforest.read_table; if the values are labels, give them the category dtype"
    )


def _repeat(column: Coded, n_values: int) -> bool:
    is_present = np.array([*(value is not None for value in column.values), False])
    n_rows = np.count_nonzero(is_present[column.indices])
    return bool(n_values <= _FEW_VALUES + n_rows // _ROWS_PER_FURTHER_VALUE)


def _are_measured(column: Coded, n_values: int) -> bool:
    if n_values <= _FEW_VALUES:
        return False
    numbers = coded_to_numeric(column)
    return is_smooth(np.unique(numbers[~np.isnan(numbers)], return_counts=True)[1])


def _is_number_like(value: Level | None) -> bool:
    if isinstance(value, str):
        return bool(_NUMBER_LIKE(value.strip()))
    return isinstance(value, int | float)


def _are_ids(written: list[Level | None], numbers: list[float]) -> bool:
    """Whether whole numbers have leading zeros, or more digits than a float holds."""
    return any(isinstance(each, int) and abs(each) >= EXACT_INTEGERS for each in numbers) or any(
        isinstance(each, str) and _PADDED(each.strip()) for each in written
    )
