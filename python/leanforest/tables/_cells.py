"""Finds the header among a file's rows, and holds the cells below it compactly."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanforest._names import list_names

log = logging.getLogger(__name__)

# What the column of row names is called when its header is empty.
ROW_NAMES = "rownames"
# Cells are handled in batches of about this many, so that few Python strings exist at once.
BATCH_CELLS = 1 << 20
_HEAD_ROWS = 30
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.I)
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.I)


class Row(NamedTuple):
    number: int
    cells: list[str]


@dataclass
class Cells:
    """The cell of row r and column c is `text[starts[r] + offsets[c]]`."""

    names: list[str]
    text: pa.Array
    starts: np.ndarray
    offsets: np.ndarray
    # Where each row stands in the file, for messages.
    row_numbers: np.ndarray
    delimiter: str | None = None
    # The columns that the file itself declares to be categories.
    categorical: Sequence[int] = ()

    def __post_init__(self) -> None:
        self.names = [tidy(name) for name in self.names]
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f"several columns are named {list_names(repeated)}")
        if not len(self.starts):
            raise ValueError("it has no rows below its header")

    @staticmethod
    def from_columns(
        names: list[str], chunks: list[pa.Array], n_rows: int, categorical: Sequence[int]
    ) -> "Cells":
        text = pa.chunked_array(chunks, pa.large_string()).combine_chunks().fill_null("")
        rows, offsets = np.arange(n_rows), n_rows * np.arange(len(names))
        return Cells(names, text, rows, offsets, rows + 1, None, categorical)

    def words(self, columns: Sequence[int] | np.ndarray) -> tuple[pa.Array, np.ndarray]:
        """Return these columns' texts, trimmed, and an index into them for each row and column."""
        places = self.starts[:, None] + self.offsets[columns]
        encoded = self.text.take(places.ravel()).dictionary_encode()
        codes = encoded.indices.to_numpy().reshape(places.shape)
        return pc.utf8_trim_whitespace(encoded.dictionary), codes


def tidy(text: str) -> str:
    """macOS stores accents as separate characters, which must not make another name or level."""
    return unicodedata.normalize("NFC", text.strip().lstrip("\ufeff"))


def lay_out(rows: Iterable[Row], delimiter: str | None = None) -> Cells:
    """Skip empty rows and whatever stands above the header, and check the rest against it."""
    filled = (row for row in rows if any(cell.strip().strip("-") for cell in row.cells))
    head = list(islice(filled, _HEAD_ROWS))
    if not head:
        raise ValueError("it is empty")
    at, names = _find_header(head)
    if at:
        log.info("The header is in row %d; skipped what stands above it.", head[at].number)
    kept = [position for position, name in enumerate(names) if name]
    width = kept[-1] + 1
    unnamed = [position for position in range(width) if not names[position]]

    chunks, numbers = [], []
    batch: list[str] = []
    for number, cells in chain(head[at + 1 :], filled):
        if len(cells) < width:
            raise ValueError(
                f"row {number} has {len(cells):,} of the header's {width:,} fields; it starts "
                f"with {cells[0]!r:.40}"
            )
        for position in chain(unnamed, range(width, len(cells))):
            if cells[position].strip():
                raise ValueError(
                    f"row {number} holds {cells[position]!r:.40} in column {position + 1}, which "
                    f"has no name in the header (row {head[at].number})"
                )
        batch += cells[:width]
        numbers.append(number)
        if len(batch) >= BATCH_CELLS:
            chunks.append(pa.array(batch, pa.large_string()))
            batch = []
    text = pa.concat_arrays([*chunks, pa.array(batch, pa.large_string())])
    starts, named = width * np.arange(len(numbers)), [names[position] for position in kept]
    table = Cells(named, text, starts, np.array(kept), np.array(numbers), delimiter)
    _refuse_summary(table)
    return table


def _filled(row: Row) -> set[int]:
    return {position for position, cell in enumerate(row.cells) if cell.strip()}


def _has_number(row: Row) -> bool:
    return any(_NUMBER.fullmatch(cell.strip()) for cell in row.cells)


def _find_header(head: list[Row]) -> tuple[int, list[str]]:
    """The header is the first row that names every column in use, row names apart."""
    used = set().union(*map(_filled, head[len(head) // 2 :]))
    first = min(used)
    # Rows that name half the columns or more. The fullest is a faulty header, unless a sound one
    # follows; a row with numbers would then be data, and no header.
    partial: list[int] = []
    for at, row in enumerate(head):
        names, unnamed = [cell.strip() for cell in row.cells], used - _filled(row)
        if partial and _has_number(row):
            continue
        if unnamed <= {first} and unnamed != used:
            names[first] = names[first] or ROW_NAMES
            return at, names
        if unnamed == {len(names)} and _are_named_rows(head[at + 1 :], len(names) + 1):
            return at, [ROW_NAMES, *names]
        if 2 * len(unnamed) <= len(used):
            partial.append(at)
    at = max(partial, key=lambda each: len(_filled(head[each])), default=0)
    return at, [cell.strip() for cell in head[at].cells]


def _are_named_rows(rows: list[Row], width: int) -> bool:
    """R's write.table starts each row with its name, and gives that column no header field."""
    return (
        bool(rows)
        and all(len(row.cells) == width for row in rows)
        and _has_number(rows[0])
        and len({row.cells[0] for row in rows}) == len(rows)
    )


def _refuse_summary(table: Cells) -> None:
    words, codes = table.words([0])
    last = codes[-1, 0]
    label = words[last].as_py()
    if len(codes) > 2 and _SUMMARY.fullmatch(label) and np.count_nonzero(codes == last) == 1:
        raise ValueError(
            f"the last row ({table.row_numbers[-1]}) starts with {label!r} and looks like a "
            "summary of the others; delete it"
        )
