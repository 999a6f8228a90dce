"""A series matrix of the Gene Expression Omnibus: lines on the samples, then probes in rows."""

import re

import numpy as np
import pyarrow.compute as pc

from leanforest.tables._cells import Cells
from leanforest.tables._layout import below_header
from leanforest.tables._rows import Rows

_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"
_DESCRIPTION = re.compile(r"!Sample_(title|source_name|characteristics)(?:_ch1|(_ch\d))?")


def is_original_series_matrix(text: str) -> bool:
    """Whether it is one as GEO writes it, and not as a spreadsheet saves it again."""
    return text.startswith("!") and f'{_BEGIN}\n"ID_REF"\t' in text


def series_matrix(rows: Rows) -> Cells | None:
    """Return the table between the two markers, or None for any other file."""
    if not rows.n_rows or not rows.row(0, 1)[0].startswith("!"):
        return None
    labels = rows.first_cells()
    begin, end = (pc.index(labels, marker).as_py() for marker in (_BEGIN, _END))
    if begin < 0:
        return None
    if end <= begin + 1:
        raise ValueError(f"the series matrix is cut short, since no {_END} follows its header")
    names = rows.row(begin + 1)
    cells = below_header(rows.select(slice(begin + 2, end)), names, rows.numbers[begin + 1])
    cells.has_features_in_rows = True
    cells.descriptions = _descriptions(rows.select(slice(begin)), len(cells.names))
    return cells


def _descriptions(rows: Rows, width: int) -> dict[str, np.ndarray]:
    """Characteristics read "tissue: liver", and each sample may list them in its own order."""
    described: dict[str, np.ndarray] = {}
    for row, label in enumerate(rows.first_cells().to_pylist()):
        if not (match := _DESCRIPTION.fullmatch(label)):
            continue
        for column, cell in list(enumerate(rows.row(row, width)))[1:]:
            name, value = match[1], cell
            if name == "characteristics" and ":" in cell:
                name, value = (part.strip() for part in cell.split(":", 1))
            if value:
                values = described.setdefault(name + (match[2] or ""), np.full(width, "", object))
                values[column] += f"; {value}" if values[column] else value
    return described
