"""Finds the header among a file's rows, and checks the other rows against it."""

import logging
import re

import numpy as np
import pyarrow.compute as pc

from leanforest._data.messages import list_names
from leanforest._data.numerals import MISSING
from leanforest._io.samples import is_id_name
from leanforest.tables._cells import ROW_NAMES, Cells, TextCells, matches
from leanforest.tables._csv import WHITESPACE
from leanforest.tables._headerless import implied_names
from leanforest.tables._rows import HEAD_ROWS, Hints, Rows, is_number
from leanforest.tables._strays import without_strays

log = logging.getLogger(__name__)

_SUMMARY = r"(?i:(grand )?totals?|sum|mean|average|median):?|LOD"
# These may be names too, so they are no sign of a summary, but may follow one.
_STATISTIC = (
    r"(?i:sd|std?\.? ?dev\w*\.?|std|standard .*|sem?|cv|min(imum)?|max(imum)?|n|count|missing.*):?"
)
_MOST_SUMMARIES = 10


def lay_out(rows: Rows, hints: Hints) -> Cells:
    """Skip whatever stands above the header. `rows` has no empty ones."""
    if not rows.n_rows:
        raise ValueError("it is empty")
    rows = without_strays(_without_comments(rows))
    at, names = _find_header(rows.select(slice(HEAD_ROWS)))
    number = rows.numbers[at]
    # A first row with gaps names too few columns, but must not be skipped as a title if it is data.
    for top in range(at + 1):
        is_as_wide = rows.lengths[top] == rows.lengths[at] or rows.delimiter is None
        is_candidate = is_as_wide and len(names) == rows.lengths[at] and all(rows.row(top, 2))
        if is_candidate and (implied := implied_names(rows.select(slice(top, None)), hints)):
            implied += [f"PHENO{place - 1}" for place in range(len(implied), len(names))]
            log.info("There is no header, so the columns are %s, as in PLINK.", list_names(implied))
            return below_header(rows.select(slice(top, None)), implied, rows.numbers[top])
    if at:
        log.info("The header is in row %d; skipped what stands above it.", number)
    return below_header(rows.select(slice(at + 1, None)), names, number)


def below_header(body: Rows, names: list[str], header_number: int) -> Cells:
    named = np.flatnonzero([bool(name) for name in names])
    width = named[-1] + 1
    if body.delimiter is not None and (body.lengths < width).any():
        row = int((body.lengths < width).argmax())
        raise ValueError(
            f"row {body.numbers[row]} has {body.lengths[row]:,} of the header's {width:,} fields; "
            f"it starts with {body.row(row, 1)[0]!r:.40}"
        )
    rows, positions = body.values(first=width)
    for position in np.setdiff1d(np.arange(width), named).tolist():
        if not len(rows):
            within = body._replace(lengths=np.minimum(body.lengths, position + 1))
            rows, positions = within.values(first=position)
    if len(rows):
        raise ValueError(
            f"row {body.numbers[rows[0]]} holds {body.row(rows[0])[positions[0]]!r:.40} in column "
            f"{positions[0] + 1}, which has no name in the header (row {header_number})"
        )
    table = TextCells(
        [name for name in names if name], body.numbers, body.cells, body.starts, named
    )
    table.delimiter = body.delimiter
    if (body.lengths < width).any():
        table.lengths = body.lengths
    _refuse_summary(table)
    return table


def _without_comments(rows: Rows) -> Rows:
    """Comments start with ## or with # and a space, but so may a header: "# of cells"."""
    mark = "#" if rows.delimiter == WHITESPACE else r"#\s.*"
    if not rows.row(0, 1)[0].startswith("#"):
        return rows
    if (are_comments := matches(rows.first_cells(), f"(?s)##.*|{mark}")).all():
        raise ValueError("it holds only comments")
    n_comments = int(are_comments.argmin())
    if n_comments and rows.lengths[n_comments - 1] == rows.lengths[n_comments]:
        last, following = rows.row(n_comments - 1), rows.row(n_comments)
        is_named_by_it = is_number(following[0]) and following[:1] != following[1:2]
        if is_named_by_it and all(last) and not last[0].startswith("##"):
            n_comments -= 1
    return rows.select(slice(n_comments, None))


def _find_header(head: Rows) -> tuple[int, list[str]]:
    """The header is the first row that names every column in use, row names apart."""
    filled = np.zeros((head.n_rows, head.lengths.max()), bool)
    filled[head.values()] = True
    used = filled[head.n_rows // 2 :].any(axis=0)
    first, n_used = int(used.argmax()), used.sum()
    # Rows that name half the columns or more. The fullest is a faulty header, unless a sound one
    # follows; a row with numbers would then be data, and no header.
    partial: list[int] = []
    for at in range(head.n_rows):
        names, unnamed = head.row(at), np.flatnonzero(used & ~filled[at]).tolist()
        if partial and any(map(is_number, names)):
            continue
        if unnamed in ([], [first]) and len(unnamed) < n_used:
            names[first] = names[first] or ROW_NAMES
            return at, names
        if unnamed == [len(names)] and _are_named_rows(head.select(slice(at + 1, None)), names):
            return at, [ROW_NAMES, *names]
        if 2 * len(unnamed) <= n_used:
            partial.append(at)
    at = max(partial, key=lambda each: filled[each].sum(), default=0)
    return at, head.row(at)


def _are_named_rows(body: Rows, names: list[str]) -> bool:
    """R's write.table starts each row with its name, and gives that column no header field.

    Otherwise `names` is a title, and the header is the first of these rows.
    """
    if body.delimiter is None or not body.n_rows or (body.lengths != len(names) + 1).any():
        return False
    top = body.row(0)
    if len(body.first_cells().unique()) < body.n_rows or is_id_name(top[0]):
        return False
    if any(is_number(cell) or cell.lower() in MISSING for cell in top):
        return True
    below = [body.row(row) for row in range(1, body.n_rows)]
    if any(is_number(cell) for row in below for cell in row):
        return False
    recurs = any(cell == other for row in below for cell, other in zip(top, row, strict=True))
    shapes = {re.sub(r"\d+", "0", row[0]) for row in (top, *below)}
    return recurs or len(shapes) == 1 or len(names) > 1 or body.delimiter == WHITESPACE


def _refuse_summary(table: Cells) -> None:
    labels = pc.utf8_trim_whitespace(table.text([0]))
    for row in range(table.n_rows - 1, 1, -1)[:_MOST_SUMMARIES]:
        label = labels.slice(row, 1)
        if matches(label, _SUMMARY)[0] and pc.index(labels, label[0]).as_py() == row:
            raise ValueError(
                f"row {table.row_numbers[row]} starts with {label[0].as_py()!r} and looks like a "
                "summary of the others; delete it and any below it"
            )
        if not matches(label, _STATISTIC)[0]:
            return
