"""A file's rows of text, before anything is known of its header."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanforest.tables._cells import matches

# The header is sought among this many rows, which also show what the columns hold.
HEAD_ROWS = 30
# Loose enough for either decimal mark, and for a detection limit.
NUMBER = r"(?:[<>≤≥]=? ?)?[-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?"
is_number = re.compile(NUMBER).fullmatch
_BLANK_OR_DASHES = r"[\s\pZ-]*"


class Hints(NamedTuple):
    """What is known of a table before it is read: some ids and names, and its decimal mark."""

    samples: Collection[str] = ()
    names: Sequence[str] = ()
    decimal: str | None = None


class Rows(NamedTuple):
    """Row r has `lengths[r]` of the `cells` from `starts[r]`, and is the file's `numbers[r]`."""

    cells: pa.Array
    starts: np.ndarray
    lengths: np.ndarray
    numbers: np.ndarray
    # None for a sheet, whose rows end at their last value.
    delimiter: str | None

    @property
    def n_rows(self) -> int:
        return len(self.starts)

    def select(self, rows: np.ndarray | slice) -> Rows:
        starts, lengths, numbers = self.starts[rows], self.lengths[rows], self.numbers[rows]
        return self._replace(starts=starts, lengths=lengths, numbers=numbers)

    def row(self, row: int, width: int | None = None) -> list[str]:
        """Return the first `width` cells, trimmed."""
        cells = self.cells.slice(self.starts[row], self.lengths[row])[:width]
        return pc.utf8_trim_whitespace(cells).to_pylist()

    def first_cells(self) -> pa.Array:
        return pc.utf8_trim_whitespace(self.cells.take(self.starts))

    def values(self, first: int | np.integer = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return the row and the position of each cell that is not blank, from position `first`."""
        counts = np.maximum(self.lengths - first, 0)
        rows = np.repeat(np.arange(self.n_rows), counts)
        positions = np.arange(len(rows)) - (np.cumsum(counts) - counts - first)[rows]
        trimmed = pc.utf8_trim_whitespace(self.cells.take(self.starts[rows] + positions))
        is_filled = pc.binary_length(trimmed).to_numpy() > 0
        return rows[is_filled], positions[is_filled]

    def without_empty(self) -> Rows:
        """Keep the rows that hold more than spaces and dashes. The first cell settles most."""
        rows = self.select(self.lengths > 0)
        is_kept = ~matches(rows.first_cells(), _BLANK_OR_DASHES)
        doubtful = np.flatnonzero(~is_kept)
        at, positions = rows.select(doubtful).values(first=1)
        others = rows.cells.take(rows.starts[doubtful[at]] + positions)
        is_kept[doubtful[at[~matches(others, _BLANK_OR_DASHES)]]] = True
        return rows.select(is_kept)
