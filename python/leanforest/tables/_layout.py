"""Finds the header among a file's rows, and checks the other rows against it."""

import logging
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanforest.tables._cells import Cells, TextCells, matches

log = logging.getLogger(__name__)

ROW_TYPE = pa.large_list(pa.large_string())
# What the column of row names is called when its header is empty.
ROW_NAMES = "rownames"
_HEAD_ROWS = 30
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.I)
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.I)
_BLANK, _BLANK_OR_DASHES = r"[\s\pZ]*", r"[\s\pZ-]*"


class Rows(NamedTuple):
    """A list of cells for each row, and where each row stands in the file."""

    cells: pa.Array
    numbers: np.ndarray


def lay_out(rows: Rows, delimiter: str | None = None) -> Cells:
    """Skip empty rows and whatever stands above the header, and check the rest against it."""
    filled = _filled_rows(rows.cells)
    if not len(filled):
        raise ValueError("it is empty")
    head = rows.cells.take(filled[:_HEAD_ROWS])
    at, names = _find_header(head.to_pylist())
    header_number, body = rows.numbers[filled[at]], filled[at + 1 :]
    if at:
        log.info("The header is in row %d; skipped what stands above it.", header_number)
    named = np.flatnonzero([bool(name) for name in names])
    bounds, cells, numbers = rows.cells.offsets.to_numpy(), rows.cells.values, rows.numbers[body]
    starts, lengths, width = bounds[body], np.diff(bounds)[body], named[-1] + 1

    if (lengths < width).any():
        row = (lengths < width).argmax()
        raise ValueError(
            f"row {numbers[row]} has {lengths[row]:,} of the header's {width:,} fields; it starts "
            f"with {cells[starts[row]].as_py()!r:.40}"
        )
    reaching = np.arange(len(body))
    for position in np.setdiff1d(np.arange(lengths.max(initial=0)), named):
        reaching = reaching[lengths[reaching] > position]
        if len(strays := reaching[~matches(cells.take(starts[reaching] + position), _BLANK)]):
            row, stray = numbers[strays[0]], cells[starts[strays[0]] + position].as_py()
            raise ValueError(
                f"row {row} holds {stray!r:.40} in column {position + 1}, which has no name in the "
                f"header (row {header_number})"
            )
    table = TextCells([name for name in names if name], numbers, cells, starts, named, delimiter)
    _refuse_summary(table)
    return table


def _filled_rows(rows: pa.Array) -> np.ndarray:
    """Return the rows that hold more than spaces and dashes. The first cell settles most."""
    bounds = rows.offsets.to_numpy()
    filled = np.flatnonzero(np.diff(bounds))
    doubtful = np.flatnonzero(matches(rows.values.take(bounds[filled]), _BLANK_OR_DASHES))
    joined = pc.binary_join(rows.take(filled[doubtful]), pa.scalar("", pa.large_string()))
    return np.delete(filled, doubtful[matches(joined, _BLANK_OR_DASHES)])


def _filled(row: list[str]) -> set[int]:
    return {position for position, cell in enumerate(row) if cell.strip()}


def _has_number(row: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell.strip()) for cell in row)


def _find_header(head: list[list[str]]) -> tuple[int, list[str]]:
    """The header is the first row that names every column in use, row names apart."""
    used = set().union(*map(_filled, head[len(head) // 2 :]))
    first = min(used)
    # Rows that name half the columns or more. The fullest is a faulty header, unless a sound one
    # follows; a row with numbers would then be data, and no header.
    partial: list[int] = []
    for at, row in enumerate(head):
        names, unnamed = [cell.strip() for cell in row], used - _filled(row)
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
    return at, [cell.strip() for cell in head[at]]


def _are_named_rows(rows: list[list[str]], width: int) -> bool:
    """R's write.table starts each row with its name, and gives that column no header field."""
    return (
        bool(rows)
        and all(len(row) == width for row in rows)
        and _has_number(rows[0])
        and len({row[0] for row in rows}) == len(rows)
    )


def _refuse_summary(table: Cells) -> None:
    labels = pc.utf8_trim_whitespace(table.text([0]))
    label = labels[-1].as_py()
    is_summary = table.n_rows > 2 and _SUMMARY.fullmatch(label)
    if is_summary and pc.index(labels, labels[-1]).as_py() == table.n_rows - 1:
        raise ValueError(
            f"the last row ({table.row_numbers[-1]}) starts with {label!r} and looks like a "
            "summary of the others; delete it"
        )
