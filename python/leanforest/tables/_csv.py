"""Delimited text as rows of cells."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from leanforest.tables._cells import matches
from leanforest.tables._rows import Rows

# As a delimiter, a space stands for any run of spaces and tabs.
WHITESPACE = " "
# ASCII's unit separator occurs in no text, so this is the delimiter of a single column.
NO_DELIMITER = "\x1f"
_ROW_END = "\x1e"
_TEXT = pa.large_string()
_QUOTED = r'"(?:[^"]|"")*"'
# A cell must fit in one of the parser's blocks.
_LARGEST_BLOCK = 1 << 28


def split_rows(text: str, delimiter: str) -> Rows:
    """Parse text whose lines end in a line feed.

    Arrow wants rows of one length, and spends kilobytes on each column. It is therefore given a
    single column, with a line for each cell and one that marks the end of each row.
    """
    separators = " \t" if delimiter == WHITESPACE else delimiter
    has_quotes = '"' in text
    text = _standard_quotes(text, separators) if has_quotes else text
    if separators.isascii():
        content = text.encode().translate(
            bytes.maketrans(separators.encode(), b"\r" * len(separators))
        )
    else:
        content = text.replace(delimiter, "\r").encode()
    row_end = f"\r{_ROW_END}\r"
    content = content.replace(b"\n", row_end.encode())
    if not text.endswith("\n"):
        content += row_end.encode()
    cells = csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(
            column_names=["cell"], use_threads=False, block_size=min(len(content), _LARGEST_BLOCK)
        ),
        csv.ParseOptions(
            delimiter=NO_DELIMITER,
            newlines_in_values=has_quotes,
            ignore_empty_lines=delimiter == WHITESPACE,
        ),
        csv.ConvertOptions(column_types={"cell": _TEXT}, check_utf8=False),
    )["cell"]
    del content
    cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    ends = pc.indices_nonzero(pc.equal(cells, _ROW_END)).to_numpy().astype(np.int64)
    starts = np.concatenate([[0], ends[:-1] + 1])
    numbers = np.arange(1, len(ends) + 1)
    if has_quotes and (np.frombuffer(cells.buffers()[2], np.uint8) == ord("\r")).any():
        cells = pc.replace_substring(pc.replace_substring(cells, row_end, "\n"), "\r", delimiter)
        numbers[1:] += np.cumsum(pc.count_substring(cells, "\n").to_numpy())[ends[:-1]]
    return Rows(cells, starts, ends - starts, numbers, delimiter)


def _standard_quotes(text: str, separators: str) -> str:
    """Return the text quoted as in RFC 4180. Arrow would let an open quote swallow rows."""
    ends = "\\n" + "".join(rf"\x{{{ord(separator):x}}}" for separator in separators)
    cell = rf'(?: *{_QUOTED} *| *[^" {ends}][^{ends}]*| *)'
    whole = f"(?:{cell}[{ends}])*"
    # R's write.table puts a backslash before a quote within a cell.
    for spelling in (lambda: text, lambda: text.replace('\\"', '""')):
        if matches(pa.array([standard := spelling()], _TEXT), whole + cell).all():
            break
    else:
        rest = pc.replace_substring_regex(
            pa.array([text], _TEXT), f"^{whole}", "", max_replacements=1
        )
        row = text.count("\n") - rest[0].as_py().count("\n") + 1
        raise ValueError(f"the quotes in row {row} do not pair up")
    if " " not in separators and ' "' in standard:
        indented = rf'(?<![^\n{re.escape(separators)}]) *("[^"]*(?:""[^"]*)*")'
        return re.sub(indented, r"\1", standard)
    return standard
