import csv
import gzip
import io

import openpyxl
import pytest

from leanforest import read_table


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return write_and_read


@pytest.fixture(params=["table.csv", "table.tsv", "table.tsv.gz", "table.xlsx"])
def read_rows(request, read):
    """Save lists of cells in each format that has rows, and read them."""

    def save_and_read(rows, **options):
        name = request.param
        if name.endswith(".xlsx"):
            book, file = openpyxl.Workbook(), io.BytesIO()
            for row in rows:
                book.active.append(row)
            book.save(file)
            return read(file.getvalue(), name, **options)
        text = io.StringIO()
        csv.writer(text, delimiter="," if name.endswith(".csv") else "\t").writerows(rows)
        content = text.getvalue().encode()
        return read(gzip.compress(content) if name.endswith(".gz") else content, name, **options)

    return save_and_read
