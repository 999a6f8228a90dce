"""Which columns are numbers, and their values. Whole batches of columns are read at once."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanforest._data.numerals import (
    MISSING_NUMBER,
    PADDED,
    digit_separators,
    ornate_number,
    plain_number,
)
from leanforest.tables._cells import Cells, is_among, matches
from leanforest.tables._limits import BOUND, beyond, worded_limits

# No decimal comma can explain these, as it can 1.234.
_PLAINLY_POINTED = r"[-+]?(?:0?\.\d+|\d+\.(?:\d\d?|\d{4,}))(?:[eE][-+]?\d+)?"
_PROBED_ROWS = 4
_USUAL_GAPS = ("", "NA", "NaN", "nan")


class Numbers(NamedTuple):
    """`values` has a row for each column that was asked for, valid where `is_number`."""

    values: np.ndarray
    is_number: np.ndarray
    # Codes with leading zeros, and the two sides of a cut, such as <65 and >=65.
    is_label: np.ndarray
    # Where infinities stand for words such as <LOD.
    is_censored: np.ndarray


def parse(words: pa.Array, decimal: str) -> np.ndarray:
    """Return each word's value with this decimal mark, or NaN."""
    values = _parse_bare(words, decimal)
    rest = np.flatnonzero(np.isnan(values))
    others = words.take(rest)
    values[rest] = worded_limits(others)
    if (is_bound := matches(others, f"{BOUND}.*\\d.*")).any():
        bounds = others.filter(is_bound)
        bare = _parse_bare(pc.replace_substring_regex(bounds, f"^{BOUND}", ""), decimal)
        values[rest[is_bound]] = beyond(bare, bounds)
    return values


def _parse_bare(words: pa.Array, decimal: str) -> np.ndarray:
    values = np.full(len(words), np.nan)
    plain = matches(words, plain_number(decimal))
    values[plain] = _floats(words.filter(plain), decimal)
    # Few words have grouped digits or a typographic minus, so only the rest pay for them.
    rest = words.filter(~plain)
    ornate = matches(rest, ornate_number(decimal))
    bare = pc.replace_substring_regex(rest.filter(ornate), f"[{digit_separators(decimal)}]", "")
    values[np.flatnonzero(~plain)[ornate]] = _floats(
        pc.replace_substring(bare, "\u2212", "-"), decimal
    )
    return np.where(np.isinf(values), np.nan, values)


def missing_numbers(cells: Cells) -> np.ndarray:
    """Return those of the user's codes for a missing value that are numbers."""
    codes = pa.array(cells.codes.given, pa.large_string())
    values = _parse_bare(codes, ".")
    return values[~np.isnan(values)]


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
        gaps = pc.is_in(text, pa.array([*_USUAL_GAPS, *cells.codes.given], text.type))
        with suppress(pa.ArrowInvalid):
            floats = (pc.if_else(gaps, None, text) if gaps.true_count else text).cast(pa.float64())
            if pc.is_finite(floats).false_count == 0:
                values[batch] = floats.to_numpy(zero_copy_only=False).reshape(len(batch), -1)
                is_cast[batch] = True
    return is_cast


def read_numbers(cells: Cells, columns: np.ndarray, decimal: str | None) -> Numbers:
    """A column that can be read with only one decimal mark is read so, and settles the others."""
    values = np.empty((len(columns), cells.n_rows))
    is_stored, by_point, by_comma, is_label, is_censored = np.zeros((5, len(columns)), bool)
    for at in np.flatnonzero(np.isin(columns, cells.numeric)).tolist():
        values[at] = cells.floats(columns[at])
        is_stored[at] = not np.isinf(values[at]).any()
    if len(columns) and not cells.numeric:
        by_point = _cast_fractions(cells, columns, values)
    comma_readings = {}
    for batch in cells.batches(np.flatnonzero(~(is_stored | by_point))):
        words, codes = cells.words(columns[batch])
        missing = is_among(words, MISSING_NUMBER)
        point, comma = parse(words, "."), parse(words, ",")
        by_point[batch] = (missing | ~np.isnan(point))[codes].all(axis=1)
        by_comma[batch] = (missing | ~np.isnan(comma))[codes].all(axis=1)
        values[batch] = point[codes]
        if np.isinf(point).any():
            is_censored[batch] = np.isinf(point)[codes].any(axis=1)
        is_label[batch] = _are_cuts(words, codes, missing)
        if not by_comma[batch].any():
            continue
        differs = (~missing & (point != comma))[codes].any(axis=1)
        for place in np.flatnonzero(by_comma[batch] & differs).tolist():
            if by_point[batch[place]]:
                comma_readings[batch[place]] = comma[codes[place]]
            else:
                values[batch[place]] = comma[codes[place]]
        is_label[batch] |= ~differs & matches(words, PADDED)[codes].any(axis=1)

    points, commas = bool((by_point & ~by_comma).any()), bool((by_comma & ~by_point).any())
    if decimal is None and points != commas:
        decimal = "." if points else ","
    for at, reading in comma_readings.items():
        if decimal == ",":
            values[at] = reading
        elif decimal is None:
            differs = (reading != values[at]) & ~np.isnan(reading)
            _refuse_unless_plain(cells, columns[at], differs, commas)
    for code in missing_numbers(cells):
        values[values == code] = np.nan
    return Numbers(values, is_stored | by_point | by_comma, is_label, is_censored)


def _are_cuts(words: pa.Array, codes: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Return the columns that hold lower and upper bounds, and nothing else."""
    above = matches(words, r"=?[>≥⩾].*\d.*")
    if not above.any():
        return np.zeros(len(codes), bool)
    below = matches(words, r"=?[<≤⩽].*\d.*")
    are_bounds = (missing | below | above)[codes].all(axis=1)
    return are_bounds & below[codes].any(axis=1) & above[codes].any(axis=1)


def _refuse_unless_plain(cells: Cells, column: int, differs: np.ndarray, commas: bool) -> None:
    """1.234 is a fraction unless the file suggests a decimal comma; 1,234 can always be either."""
    row = int(differs.argmax())
    word = cells.as_written(column)[row]
    if "," in word or commas or cells.delimiter == ";":
        raise ValueError(
            f"{word!r} in {cells.place(column, row)}, may have a decimal mark or a thousands "
            "separator; give the decimal option, '.' or ','"
        )
