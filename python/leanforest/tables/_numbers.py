"""Which columns are numbers, and their values. Whole batches of columns are read at once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanforest.tables._cells import BATCH_CELLS, Cells

MISSING = ("", "na", "n/a", "nan", "null", "<na>", "#n/a", "#na")
# Among text these may well be levels, such as a strand or a treatment.
MISSING_NUMBER = (
    *MISSING,
    *("none", "missing", "n.a.", "nat", ".", "-", "--", "\u2013", "\u2014", "?"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
PADDED = r"0\d+"
_SPACES = "'\u2019 \u00a0\u202f"


class Numbers(NamedTuple):
    """`values` has a row for each column that was asked for, valid where `is_number`."""

    values: np.ndarray
    is_number: np.ndarray
    # Whole numbers of which some have leading zeros, as codes do.
    is_padded: np.ndarray


def matches(words: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(words, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def is_among(words: pa.Array, spellings: Sequence[str]) -> np.ndarray:
    known = pa.array(spellings, words.type)
    return pc.is_in(pc.ascii_lower(words), known).to_numpy(zero_copy_only=False)


def batches(cells: Cells, n_columns: int) -> Iterator[slice]:
    step = max(1, BATCH_CELLS // len(cells.starts))
    return (slice(start, start + step) for start in range(0, n_columns, step))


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


def read_numbers(cells: Cells, columns: np.ndarray, decimal: str | None) -> Numbers:
    """A column that can be read with only one decimal mark is read so, and settles the others."""
    values = np.empty((len(columns), len(cells.starts)))
    by_point, by_comma, is_padded = np.zeros((3, len(columns)), bool)
    comma_readings = {}
    for batch in batches(cells, len(columns)):
        words, codes = cells.words(columns[batch])
        missing = is_among(words, MISSING_NUMBER)
        point, comma = parse(words, "."), parse(words, ",")
        by_point[batch] = (missing | ~np.isnan(point))[codes].all(axis=0)
        by_comma[batch] = (missing | ~np.isnan(comma))[codes].all(axis=0)
        values[batch] = point[codes.T]
        if not by_comma[batch].any():
            continue
        differs = (~missing & (point != comma))[codes].any(axis=0)
        for at in np.flatnonzero(by_comma[batch] & differs).tolist():
            if by_point[batch.start + at]:
                comma_readings[batch.start + at] = comma[codes[:, at]]
            else:
                values[batch.start + at] = comma[codes[:, at]]
        is_padded[batch] = ~differs & matches(words, PADDED)[codes].any(axis=0)

    points, commas = bool((by_point & ~by_comma).any()), bool((by_comma & ~by_point).any())
    if decimal is None and points != commas:
        decimal = "." if points else ","
    for at, reading in comma_readings.items():
        if decimal == ",":
            values[at] = reading
        elif decimal is None:
            _refuse_unless_plain(cells, columns[at], np.abs(reading - values[at]) > 0, commas)
    return Numbers(values, by_point | by_comma, is_padded)


def _refuse_unless_plain(cells: Cells, column: int, differs: np.ndarray, commas: bool) -> None:
    """1.234 is a fraction unless the file suggests a decimal comma; 1,234 can always be either."""
    words, codes = cells.words([column])
    row = differs.argmax()
    word = words[codes[row, 0]].as_py()
    if "," in word or commas or cells.delimiter == ";":
        raise ValueError(
            f"{word!r} in row {cells.row_numbers[row]}, column {cells.names[column]!r}, may have "
            "a decimal mark or a thousands separator; give the decimal option, '.' or ','"
        )
