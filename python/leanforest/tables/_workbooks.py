"""The rows of the sheet that holds a workbook's data."""

import logging
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanforest._data.messages import list_names
from leanforest.tables._rows import Rows

log = logging.getLogger(__name__)

_ROW_TYPE = pa.large_list(pa.large_string())
# Rows become Arrow's in batches of this many, so that few Python strings exist at once.
_BATCH_ROWS = 256
# A sheet with this many times the values of any other is the data, and the rest are notes.
_DOMINANT_SHEET = 4
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_LAST_CELL = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_CELLS_OF_A_SMALL_SHEET = 1 << 20

_NumberedRows = Iterable[tuple[int, Sequence[Any]]]


def sheet_rows(path: Path, name: str | None) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if name is not None and name not in book.sheet_names:
            raise ValueError(f"it has no sheet {name!r}, only {list_names(book.sheet_names)}")
        shown = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]
        if name is None and not shown:
            raise ValueError(f"it shows none of {list_names(book.sheet_names)}; name the sheet")
        is_sparse = _has_far_cells(path)
        sheets = {
            each: _as_text(_sparse_rows(path, each) if is_sparse else _dense_rows(book, each))
            for each in (shown if name is None else [name])
        }
    # A faulty part shows only when it is read. XML parsers raise a SyntaxError.
    except (CalamineError, BadZipFile, zlib.error, SyntaxError) as error:
        # An OpenDocument file that is over the limit passes for one of no known format.
        may_be_vast = "Cell limit" in str(error) or path.suffix.lower() == ".ods"
        advice = "; delete any cell that is far from the table" if may_be_vast else ""
        raise ValueError(f"it is not a readable workbook ({error}){advice}") from None
    sizes = {each: pc.not_equal(rows.cells, "").true_count for each, rows in sheets.items()}
    largest, *others = sorted(sizes, key=lambda each: -sizes[each])
    if others and sizes[largest] < _DOMINANT_SHEET * sizes[others[0]]:
        raise ValueError(f"it has the sheets {list_names(shown)}; give the sheet option")
    if name is None and len(book.sheet_names) > 1:
        log.info("Reading the largest visible sheet, %r.", largest)
    return sheets[largest]


def _has_far_cells(path: Path) -> bool:
    """Whether a sheet spans more cells than it has bytes. calamine would allocate each of them."""
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        for part in archive.infolist():
            if not part.filename.startswith("xl/worksheets/"):
                continue
            with archive.open(part) as xml:
                corner = _LAST_CELL.search(xml.read(4096))
            if corner:
                letters = enumerate(reversed(corner[1]))
                width = sum((letter - ord("A") + 1) * 26**place for place, letter in letters)
                if width * int(corner[2]) >= max(part.file_size, _CELLS_OF_A_SMALL_SHEET):
                    return True
    return False


def _dense_rows(book: Any, name: str) -> _NumberedRows:
    """A value that is merged over several rows holds for each of them that has values too."""
    from python_calamine import MergedCellsNotSupported

    merged = defaultdict(list)
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            merged[top + 1].append((left, bottom + 1))
    except MergedCellsNotSupported:  # in OpenDocument
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    spans: list[tuple[int, int, Any]] = []
    margin = [""] * (sheet.start[1] if sheet.start else 0)
    for number, row in enumerate(sheet.iter_rows(), 1):
        if row.count("") < len(row):
            row = margin + row
            spans = [span for span in spans if span[1] >= number]
            for left, _, value in spans:
                row[left] = value
            spans += [(at, end, row[at]) for at, end in merged.get(number, ()) if at < len(row)]
            yield number, row


def _sparse_rows(path: Path, name: str) -> _NumberedRows:
    """openpyxl is far slower for each value, but spends nothing on the gaps between them."""
    from openpyxl import load_workbook
    from openpyxl.cell.cell import ERROR_CODES

    blanks = {None, *ERROR_CODES}
    with path.open("rb") as file, closing(load_workbook(file, True, data_only=True)) as book:
        book[name].reset_dimensions()
        for number, row in enumerate(book[name].values, 1):
            if row.count(None) < len(row):
                yield number, ["" if value in blanks else value for value in row]


def _as_text(rows: _NumberedRows) -> Rows:
    numbers = []

    def texts() -> Iterator[list[str]]:
        for number, row in rows:
            end = len(row)
            while end and row[end - 1] == "":
                end -= 1
            numbers.append(number)
            yield list(map(_cell_text, row[:end]))

    remaining = texts()
    batches = iter(lambda: list(islice(remaining, _BATCH_ROWS)), [])
    lists = pa.chunked_array([pa.array(each, _ROW_TYPE) for each in batches], _ROW_TYPE)
    joined = lists.combine_chunks()
    bounds = joined.offsets.to_numpy()
    return Rows(joined.values, bounds[:-1], np.diff(bounds), np.array(numbers, np.int64), None)


def _cell_text(value: Any) -> str:
    if not isinstance(value, float):
        return str(value.date() if type(value) is datetime and value.time() == time() else value)
    text = repr(value).removesuffix(".0")
    # A cell that holds a number must not be taken for one typed with a thousands point.
    return text + "0" if len(text) < 9 and _LIKE_THOUSANDS.fullmatch(text) else text
