"""A file's cells, whatever its format. Libraries do the decoding and the parsing."""

import gzip
import io
import logging
import zlib
from pathlib import Path

import pyarrow as pa

from leanforest.tables._cells import Cells
from leanforest.tables._csv import split_rows
from leanforest.tables._delimiter import find_delimiter
from leanforest.tables._geo import is_original_series_matrix, series_matrix
from leanforest.tables._layout import lay_out
from leanforest.tables._parquet import read_parquet
from leanforest.tables._rows import Hints, Rows
from leanforest.tables._workbooks import sheet_rows

log = logging.getLogger(__name__)

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
# A table has too few accents to tell code pages apart: each further one garbles Western text.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)


def read_cells(
    path: Path, sheet: str | None, delimiter: str | None, encoding: str | None, hints: Hints
) -> Cells:
    suffix = path.suffix.lower()
    if sheet is not None and suffix not in _WORKBOOKS:
        raise ValueError("a sheet was named, but this is not a workbook")
    if suffix in _WORKBOOKS + _PARQUET and (delimiter is not None or encoding is not None):
        raise ValueError("a delimiter or an encoding applies only to text files")
    if suffix in _PARQUET:
        return read_parquet(path)
    rows = (
        sheet_rows(path, sheet)
        if suffix in _WORKBOOKS
        else _text_rows(path, delimiter, encoding, hints.decimal)
    )
    rows = rows.without_empty()
    return series_matrix(rows) or lay_out(rows, hints)


def _text_rows(
    path: Path, delimiter: str | None, encoding: str | None, decimal: str | None
) -> Rows:
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ValueError(
            f"the delimiter must be one character, and no quote or line break; got {delimiter!r}"
        )
    text = _read_text(path, encoding)
    if is_original_series_matrix(text):
        # GEO does not escape the quotes within a cell.
        text, delimiter = text.replace('"', ""), delimiter or "\t"
    try:
        return split_rows(text, delimiter or find_delimiter(text, decimal))
    except pa.ArrowInvalid as error:
        raise ValueError(f"it is not delimited text ({error!s:.100})") from None


def _read_text(path: Path, encoding: str | None) -> str:
    import chardet

    content = path.read_bytes()
    if path.suffix.lower() == ".gz":
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"it is not a whole gzip file ({error})") from None
    size, is_detected = max(len(content), 1), not encoding
    encoding = (
        encoding
        or chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=size)["encoding"]
    )
    if encoding is None:
        raise ValueError("it is not text; the formats are CSV, TSV, Parquet and workbooks")
    if is_detected and encoding == "Windows-1252":
        log.warning("Read %s as Western European text; give encoding for another code page.", path)
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"it is not readable as {encoding} text ({error}); give the encoding option"
        ) from None
