"""Which columns are numbers, and their values. Whole batches of columns are read at once."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanforest.tables._cells import Cells, TextCells, matches
from leanforest.tables._missing import MISSING_NUMBER, is_among

PADDED = r"0\d+"
# No decimal comma can explain these, as it can 1.234.
_PLAINLY_POINTED = r"[-+]?(?:0?\.\d+|\d+\.(?:\d\d?|\d{4,}))(?:[eE][-+]?\d+)?"
_PROBED_ROWS = 4
_USUAL_GAPS = ("", "NA", "NaN", "nan")
_SPACES = "'\u2019 \u00a0\u202f"


class Numbers(NamedTuple):
    """`values` has a row for each column that was asked for, valid where `is_number`."""

    values: np.ndarray
    is_number: np.ndarray
    # Whole numbers of which some have leading zeros, as codes do.
    is_padded: np.ndarray


def parse(words: pa.Array, decimal: str) -> np.ndarray:
    """Return each word's value with this decimal mark, or NaN."""
    separators = _SPACES + ("," if decimal == "." else ".")
    fraction, sign = rf"[{decimal}]\d*", "[-+\u2212]?"
    values = np.full(len(words), np.nan)
    plain = matches(words, rf"[-+]?(?:\d+(?:{fraction})?|{fraction}\d)(?:[eE][-+]?\d+)?")
    values[plain] = _floats(words.filter(plain), decimal)
    # Few words have grouped digits or a typographic minus, so only the rest pay for them.
    rest = words.filter(~plain)
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{separators}]\d{{3}})+)"
    ornate = matches(rest, rf"{sign}{whole}(?:{fraction})?(?:[eE][-+]?\d+)?")
    bare = pc.replace_substring_regex(rest.filter(ornate), f"[{separators}]", "")
    values[np.flatnonzero(~plain)[ornate]] = _floats(
        pc.replace_substring(bare, "\u2212", "-"), decimal
    )
    return values


def _floats(words: pa.Array, decimal: str) -> np.ndarray:
    pointed = words if decimal == "." else pc.replace_substring(words, ",", ".")
    return pointed.cast(pa.float64()).to_numpy()


def _cast_fractions(cells: Cells, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Fill in the columns that hold only numbers with a decimal point, and return which they are.

    Fractions seldom repeat, so looking at each distinct word would cost several times as much.
    """
    is_cast = np.zeros(len(columns), bool)
    fractions = matches(cells.text(columns, _PROBED_ROWS), _PLAINLY_POINTED)
    for batch in cells.batches(np.flatnonzero(fractions.reshape(len(columns), -1).any(axis=1))):
        text = cells.text(columns[batch])
        gaps = pc.is_in(text, pa.array(_USUAL_GAPS, text.type))
        with suppress(pa.ArrowInvalid):
            floats = (pc.if_else(gaps, None, text) if gaps.true_count else text).cast(pa.float64())
            if pc.is_finite(floats).false_count == 0:
                values[batch] = floats.to_numpy(zero_copy_only=False).reshape(len(batch), -1)
                is_cast[batch] = True
    return is_cast


def read_numbers(cells: Cells, columns: np.ndarray, decimal: str | None) -> Numbers:
    """A column that can be read with only one decimal mark is read so, and settles the others."""
    values = np.empty((len(columns), cells.n_rows))
    is_stored, by_point, by_comma, is_padded = np.zeros((4, len(columns)), bool)
    for at in np.flatnonzero(np.isin(columns, cells.numeric)).tolist():
        values[at] = cells.floats(columns[at])
        is_stored[at] = not np.isinf(values[at]).any()
    if len(columns) and isinstance(cells, TextCells):
        by_point = _cast_fractions(cells, columns, values)
    comma_readings = {}
    for batch in cells.batches(np.flatnonzero(~(is_stored | by_point))):
        words, codes = cells.words(columns[batch])
        missing = is_among(words, MISSING_NUMBER)
        point, comma = parse(words, "."), parse(words, ",")
        by_point[batch] = (missing | ~np.isnan(point))[codes].all(axis=1)
        by_comma[batch] = (missing | ~np.isnan(comma))[codes].all(axis=1)
        values[batch] = point[codes]
        if not by_comma[batch].any():
            continue
        differs = (~missing & (point != comma))[codes].any(axis=1)
        for place in np.flatnonzero(by_comma[batch] & differs).tolist():
            if by_point[batch[place]]:
                comma_readings[batch[place]] = comma[codes[place]]
            else:
                values[batch[place]] = comma[codes[place]]
        is_padded[batch] = ~differs & matches(words, PADDED)[codes].any(axis=1)

    points, commas = bool((by_point & ~by_comma).any()), bool((by_comma & ~by_point).any())
    if decimal is None and points != commas:
        decimal = "." if points else ","
    for at, reading in comma_readings.items():
        if decimal == ",":
            values[at] = reading
        elif decimal is None:
            _refuse_unless_plain(cells, columns[at], np.abs(reading - values[at]) > 0, commas)
    if cells.missing.numbers:
        values[np.isin(values, cells.missing.numbers)] = np.nan
    return Numbers(values, is_stored | by_point | by_comma, is_padded)


def _refuse_unless_plain(cells: Cells, column: int, differs: np.ndarray, commas: bool) -> None:
    """1.234 is a fraction unless the file suggests a decimal comma; 1,234 can always be either."""
    row = differs.argmax()
    word = cells.as_written(column)[row]
    if "," in word or commas or cells.delimiter == ";":
        raise ValueError(
            f"{word!r} in row {cells.row_numbers[row]}, column {cells.names[column]!r}, may have "
            "a decimal mark or a thousands separator; give the decimal option, '.' or ','"
        )
