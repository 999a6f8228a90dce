"""Cells that were left far from a table, as by a key pressed at the end of a sheet."""

import logging

import numpy as np
import pyarrow.compute as pc

from leanforest.tables._rows import HEAD_ROWS, Rows

log = logging.getLogger(__name__)

# Strays lie beyond this many empty rows or columns, and more of them may well be data.
_FAR_ROWS, _FAR_COLUMNS, _MOST_STRAYS = 20, 5, 5


def without_strays(rows: Rows) -> Rows:
    """`rows` has no empty ones, and neither has the result."""
    strays = np.union1d(_far_right(rows), _far_below(rows))
    if not len(strays):
        return rows
    row = rows.numbers[np.searchsorted(rows.starts, strays[0], "right") - 1]
    first = rows.cells[strays[0]].as_py()
    log.warning("Ignored what stands far from the table, such as %.40r in row %d.", first, row)
    is_stray = np.zeros(len(rows.cells), bool)
    is_stray[strays] = True
    return rows._replace(cells=pc.if_else(is_stray, "", rows.cells)).without_empty()


def _far_right(rows: Rows) -> np.ndarray:
    none = np.array([], np.int64)
    if rows.n_rows < 3:
        return none
    # Nothing lies apart from a row that is full up to the last position.
    head, width = rows.select(slice(HEAD_ROWS)), rows.lengths.max()
    if len(head.select(slice(1)).values()[0]) == width:
        return none
    counts = np.bincount(head.values()[1])
    used, shared = np.flatnonzero(counts), np.flatnonzero(counts > 1)
    if not len(shared):
        return none
    beyond = used[used >= shared[-1]]
    edge = beyond[np.argmax(np.diff(beyond, append=np.inf) > _FAR_COLUMNS)]
    at, positions = rows.values(first=edge + 1 + _FAR_COLUMNS)
    return rows.starts[at] + positions if len(at) <= _MOST_STRAYS else none


def _far_below(rows: Rows) -> np.ndarray:
    """Each has a row to itself, unlike the cells of the last row above the gap."""
    tail = rows.select(slice(-_MOST_STRAYS - 1, None))
    at, positions = tail.values()
    counts = np.bincount(at, minlength=tail.n_rows)
    for row in np.flatnonzero(np.diff(tail.numbers) > _FAR_ROWS).tolist():
        # In a single column, a short gap is a run of missing values.
        is_apart = counts[row] > 1 or tail.numbers[row + 1] > 2 * tail.numbers[row] + 1000
        if is_apart and (counts[row + 1 :] == 1).all():
            return (tail.starts[at] + positions)[at > row]
    return np.array([], np.int64)
