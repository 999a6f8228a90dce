"""Files whose first row is data, such as PLINK's phenotypes."""

import re
from collections.abc import Collection
from itertools import pairwise

from leanforest._data.numerals import MISSING_NUMBER
from leanforest._io.samples import is_id_name, suggests_id
from leanforest._io.spellings import count_shared
from leanforest.tables._csv import WHITESPACE
from leanforest.tables._lookup import Lookup
from leanforest.tables._rows import HEAD_ROWS, Hints, Rows, is_number

_PROBED_COLUMNS = 50
_PHENOTYPE = re.compile(r"PHENO\d+", re.I)


class _Column:
    """The first row's cell, and those below it."""

    def __init__(self, cells: tuple[str, ...]) -> None:
        self.cells, self.top = cells, cells[0]
        self._below = [cell for cell in cells[1:] if cell.lower() not in MISSING_NUMBER]
        self.is_number = bool(is_number(self.top))
        self.is_value = self.is_number or self.top.lower() in MISSING_NUMBER
        self.recurs = self.top in self._below
        self.is_distinct = len(set(cells)) == len(cells)
        self.has_fractions = any(is_number(cell) and not cell.isdecimal() for cell in cells)

    @property
    def is_name_of_numbers(self) -> bool:
        n_numbers = sum(bool(is_number(cell)) for cell in self._below)
        return not self.is_value and not self.recurs and 2 * n_numbers > len(self._below)

    @property
    def is_like_the_ids_below(self) -> bool:
        """S1 above S2, but not a number, which may be a name above any other."""
        shape, *shapes = (re.sub(r"\d+", "0", cell) for cell in (self.top, *self._below))
        return not self.is_number and "0" in shape and shape in shapes

    def holds(self, samples: Collection[str]) -> bool:
        """Whether its cells are distinct, and mostly these samples."""
        is_id = self.is_distinct and not self.has_fractions and bool(samples)
        return is_id and 2 * count_shared(samples, self.cells) > len(self.cells)


def implied_names(rows: Rows, hints: Hints) -> list[str] | None:
    """Return the columns' names if the first row is data, and None if it is a header."""
    first = rows.row(0, _PROBED_COLUMNS)
    if not first[0] or any(is_id_name(cell) or suggests_id(cell) for cell in first[:2]):
        return None
    head = [rows.row(row, _PROBED_COLUMNS) for row in range(min(rows.n_rows, HEAD_ROWS))]
    padded = (row + [""] * (len(first) - len(row)) for row in head)
    columns = [_Column(cells) for cells in zip(*padded, strict=False)]
    is_doubled = len(first) > 2 and columns[0].cells == columns[1].cells
    if not is_doubled and any(column.is_name_of_numbers for column in columns):
        return None
    whole = rows.row(0)
    header = Lookup(whole)
    if any(header.find_all(name) for name in hints.names):
        return None
    if len(whole) > len(first) and not all(map(is_number, whole[len(first) :])):
        return None
    ids = ["FID", "IID"] if is_doubled else _id_names(columns, rows.delimiter, hints)
    if ids is not None:
        return ids + [f"PHENO{number + 1}" for number in range(len(whole) - len(ids))]
    if rows.n_rows > 1 and _is_data(columns):
        raise ValueError(
            f"row {rows.numbers[0]}, which starts with {first[0]!r:.40}, looks like data and not "
            "like a header; add a row of column names"
        )
    return None


def _id_names(columns: list[_Column], delimiter: str | None, hints: Hints) -> list[str] | None:
    """Return the names of the id columns if the file is laid out as PLINK's."""
    if len(columns) < 2:
        return None
    family, individual, *traits = columns
    # With features in rows, the samples stand side by side.
    n_across = count_shared(hints.samples, [column.top for column in columns[1:]])
    if n_across > max(2, len(traits) // 2) and not (family.recurs or family.is_like_the_ids_below):
        return None
    is_data = _is_data(columns)
    has_traits = any(column.is_value or column.recurs for column in traits)
    for ids, column in (["FID", "IID"], individual), (["IID"], family):
        # A sample that is not known may come first, but so may the name of the ids.
        is_likely = is_data or (column is individual and has_traits and len(traits) < 3)
        is_first = is_likely or count_shared(hints.samples, [column.top])
        if len(columns) > len(ids) and is_first and column.holds(hints.samples):
            return ids
    pairs = set(zip(family.cells, individual.cells, strict=True))
    if not traits or len(pairs) < len(family.cells) or family.has_fractions:
        return None
    if individual.has_fractions or not (individual.is_distinct or individual.is_number):
        return None
    is_asked_for = any(map(_PHENOTYPE.fullmatch, hints.names)) and (has_traits or len(pairs) == 1)
    return ["FID", "IID"] if is_asked_for or (is_data and delimiter in (WHITESPACE, "\t")) else None


def _is_data(columns: list[_Column]) -> bool:
    """Whether the first row resembles the others, given that it has no name above numbers."""
    values = [column for column in columns if column.is_value]
    has_id = any(column.is_like_the_ids_below for column in columns[:2])
    if has_id and (values or any(column.recurs for column in columns)):
        return True
    numbers = [column for column in values if column.is_number]
    if len(columns) > 2 and len(set(columns[0].cells)) == 1 and columns[0].top == "0":
        return len(columns[0].cells) > 1  # PLINK's family for those who have none
    if not numbers or _is_series(numbers):
        return False
    # Whole numbers are common names, as of samples or genes, unless their columns repeat them.
    are_repeated = 2 * sum(column.recurs for column in numbers) > len(numbers)
    are_measured = any(not column.top.isdecimal() for column in numbers)
    if len(values) == len(columns):
        return are_repeated or are_measured
    has_two_words = len(columns) > 2 and not columns[1].is_value
    return columns[0].recurs or (
        has_two_words and len(numbers) < 3 and (are_repeated or are_measured)
    )


def _is_series(columns: list[_Column]) -> bool:
    """Whether the first row's numbers advance as years, doses or wavelengths do."""
    try:
        numbers = [float(column.top.replace(",", ".")) for column in columns]
    except ValueError:
        return False
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    if len(numbers) < 3:
        return numbers == [0] or steps == {1}
    is_monotonic = min(steps) > 0 or max(steps) < 0
    return is_monotonic and (len(steps) == 1 or len(numbers) > 5)
