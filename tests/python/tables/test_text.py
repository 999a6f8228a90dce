"""Delimiters, quotes and encodings."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leanforest.tables._csv import split_rows

PIECES = ["a", "é", " ", ",", ",", "\n", '"', '"b"', '""']


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_rows_agree_with_the_csv_module(text):
    def filled(pairs):
        trimmed = ((number, [cell.strip() for cell in row]) for number, row in pairs)
        return [pair for pair in trimmed if any(pair[1])]

    def parsed(strict):
        reader = csv.reader(io.StringIO(text), skipinitialspace=True, strict=strict)
        rows = [(row, reader.line_num + 1) for row in reader]
        return filled(zip([1, *(end for _, end in rows)], (row for row, _ in rows), strict=False))

    try:
        rows = split_rows(text, ",")
    except ValueError:
        with pytest.raises(csv.Error):
            parsed(strict=True)
    else:
        ours = filled((rows.numbers[at], rows.row(at)) for at in range(rows.n_rows))
        assert ours == parsed(strict=False)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("dose\n10,2\n11,3\n12,25\n", {"dose": [10.2, 11.3, 12.25]}),
        ("dose\n10,2\n11\n12,25\n7,5\n", {"dose": [10.2, 11, 12.25, 7.5]}),
        ("dose\n<0,5\n11,3\n12,5\n", {"dose": [pytest.approx(0.5, 1e-5), 11.3, 12.5]}),
        ("count\n1 200\n35 000\n", {"count": [1200, 35000]}),
        ("cost\n1,200.5\n35,000.25\n", {"cost": [1200.5, 35000.25]}),
        ("name\nAnn Lee\nBo Yu\nAnn Lee\n", {"name": ["Ann Lee", "Bo Yu", "Ann Lee"]}),
        ("site\nplot 1\nplot 2\nplot 1\n", {"site": ["plot 1", "plot 2", "plot 1"]}),
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": [1.5, 3.5], "b": [2.5, 4.5]}),
        ("a\tb\n1,5\t2,5\n3,5\t4,5\n", {"a": [1.5, 3.5], "b": [2.5, 4.5]}),
        ("a b\n1,5 2,5\n3,5 4,5\n", {"a": [1.5, 3.5], "b": [2.5, 4.5]}),
        ("Trial 4, May\na;b\n1,5;2\n3,5;4\n", {"a": [1.5, 3.5], "b": [2, 4]}),
        ("y,tags\n1,a|b|c|d\n2,a|b|c|e\n", {"y": [1, 2], "tags": ["a|b|c|d", "a|b|c|e"]}),
        ("y,tags\n1,a;b;c\n2,a;b;e\n", {"y": [1, 2], "tags": ["a;b;c", "a;b;e"]}),
        ("Trial 4\nbody mass,y\n2,a b\n3,a c\n", {"body mass": [2, 3], "y": ["a b", "a c"]}),
        ("Trial 4\nx\ty\n1\t2\n3\t4\n", {"x": [1, 3], "y": [2, 4]}),
        ("x\tfull name\n1\tAnn Lee\n3\tBo Yu\n", {"x": [1, 3], "full name": ["Ann Lee", "Bo Yu"]}),
        ('x, y\n1, "a, b"\n3, "c"\n', {"x": [1, 3], "y": ["a, b", "c"]}),
        ('x,y\n1,pipe 5"\n3,"C:\\"\n', {"x": [1, 3], "y": ['pipe 5"', "C:\\"]}),
        ('"x"\n1 "a\nb"\n', {"x": ["a\nb"]}),
        ("# of cells,y\n1,2\n3,4\n", {"# of cells": [1, 3], "y": [2, 4]}),
    ],
)
def test_the_delimiter_is_one_that_the_header_agrees_with(read, content, columns):
    assert read(content).to_dict("list") == columns


def test_a_counter_before_a_comma_is_ambiguous(read):
    content = "x\n1,5\n2,7\n3,1\n"
    with pytest.raises(ValueError, match=r"'1,5' may be a number.*decimal option"):
        read(content)
    assert read(content, delimiter=";")["x"].tolist() == [1.5, 2.7, 3.1]
    assert read(content, decimal=",")["x"].tolist() == [1.5, 2.7, 3.1]
    assert read(content, decimal=".")["x"].to_dict() == {"1": 5, "2": 7, "3": 1}


def test_two_open_quotes_do_not_merge_rows(read):
    with pytest.raises(ValueError, match="quotes in row 3"):
        read('y,size\n1,a\n2,"5 inch\n3,"7 inch\n')


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
@pytest.mark.parametrize("filler", ["ACGT", 'a, "b";\n'])
def test_a_very_long_cell(read, delimiter, filler):
    limit, cell, text = csv.field_size_limit(), filler * 100_000 + "x", io.StringIO()
    rows = [["y", "sequence"], [1, cell], [2, "A"], [3, cell]]
    csv.writer(text, delimiter=delimiter).writerows(rows)
    assert read(text.getvalue()).to_numpy().tolist() == rows[1:]
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("names", ["Höhe ±,m²", "°C,µg/l", "ÉTÉ,çà", "Straße,€", "“x”,œuf"])
def test_western_accents(read, names, encoding):
    assert list(read(f"{names}\n1.5,2\n2.5,3\n".encode(encoding))) == names.split(",")


def test_other_code_pages_are_named(read):
    assert list(read("доза,y\n1,2\n".encode("cp1251"), encoding="cp1251")) == ["доза", "y"]
