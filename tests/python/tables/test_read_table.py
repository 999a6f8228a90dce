"""Tables as people save them."""

import csv
import gzip
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from leanforest import RandomForestRegressor, RegularizedForestRegressor, find_column, read_table
from leanforest.tables import _cells

CLEAN = """id,dose,count,town,day,treated,y
s1,0.5,1200,Zürich,2024-01-31,true,-1.25
s2,,7,São Paulo,2024-02-01,false,2
s3,1234.75,35000,,2024-02-02,true,0.125
"""
EXPECTED = pd.DataFrame(
    {
        "dose": [0.5, np.nan, 1234.75],
        "count": [1200.0, 7, 35000],
        "town": pd.Series(["Zürich", "São Paulo", None], dtype=object),
        "day": np.array(["2024-01-31", "2024-02-01", "2024-02-02"], "M8[us]"),
        "treated": pd.array([True, False, True], "boolean"),
        "y": [-1.25, 2, 0.125],
    }
).set_axis(pd.Index(["s1", "s2", "s3"], name="id"))
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234").replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("35000", "35\u00a0000").replace("1200", "1\u202f200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\ns2", "\n\n,,,,,,\n  \ns2") + ",,,,,,\n\n",
    "title": "Results, 2024\n\n" + CLEAN,
    "padded title": "Results;;;;;;\nExported;2024;;;;;\n" + EUROPEAN,
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "NA": CLEAN.replace(",,", ",NA,"),
    "other gaps": CLEAN.replace("s2,,", "s2,#DIV/0!,").replace(",,", ",n/a,"),
    "minus sign": CLEAN.replace("-1.25", "\u22121.25"),
    "capitals": CLEAN.replace("true", "TRUE"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "day first": CLEAN.replace("2024-01-31", "31.01.2024")
    .replace("2024-02-01", "01.02.2024")
    .replace("2024-02-02", "02.02.2024"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    assert_frame_equal(read(SAVED[form]), EXPECTED)


def test_formats_agree(read, tmp_path):
    assert_frame_equal(read(gzip.compress(SAVED["tabs"].encode()), "table.TSV.GZ"), EXPECTED)
    EXPECTED.to_parquet(tmp_path / "table.parquet")
    assert_frame_equal(read_table(tmp_path / "table.parquet"), EXPECTED)
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="notes", index=False)
        EXPECTED.to_excel(book, sheet_name="data", startrow=2, startcol=1)
    assert_frame_equal(read_table(tmp_path / "table.xlsx"), EXPECTED)


def test_similar_sheets_need_a_choice_and_numeric_cells_are_never_thousands(tmp_path):
    path = tmp_path / "table.xlsx"
    with pd.ExcelWriter(path) as book:
        for name in ("a", "b"):
            pd.DataFrame({"x": [1.234], "typed": ["0,5"]}).to_excel(
                book, sheet_name=name, index=False
            )
    with pytest.raises(ValueError, match="sheets 'a', 'b'"):
        read_table(path)
    assert read_table(path, sheet="b").to_numpy().tolist() == [[1.234, 0.5]]


def test_parquet_numbers_are_exact_whatever_the_decimal_mark(tmp_path):
    numbers = {
        "x": [1.234, 2.125],
        "single": np.float32([0.1, 0.7]),
        "whole": pd.array([None, 3], "Int64"),
        "money": [Decimal("1.234"), None],
    }
    table, path = pd.DataFrame(numbers), tmp_path / "t.parquet"
    table.assign(typed=["0,5", "1,5"], nested=[[1], [2]]).to_parquet(path)
    expected = table.astype(float).assign(typed=[0.5, 1.5])
    assert_frame_equal(read_table(path, drop=["nested"]), expected, check_exact=True)
    with pytest.raises(ValueError, match="'nested' holds list"):
        read_table(path)
    table.assign(x=[1, np.inf]).to_parquet(path)
    with pytest.raises(ValueError, match="'inf' in row 2, column 'x'"):
        read_table(path)


def test_older_and_open_workbooks_read_like_xlsx(tmp_path):
    table = EXPECTED.reset_index().astype(object)
    table = table.where(table.notna(), None)
    table.to_excel(tmp_path / "table.ods", index=False, engine="odf")
    book, day = xlwt.Workbook(), xlwt.easyxf(num_format_str="YYYY-MM-DD")
    sheet = book.add_sheet("data")
    for row, values in enumerate([list(table), *table.to_numpy().tolist()]):
        for column, value in enumerate(values):
            sheet.write(row, column, value, *[day] * isinstance(value, pd.Timestamp))
    book.save(tmp_path / "table.xls")
    for name in ("table.ods", "table.xls"):
        assert_frame_equal(read_table(tmp_path / name), EXPECTED)


def test_parquet_keeps_its_categories(tmp_path):
    pd.DataFrame({"site": pd.Categorical(["1", "2", "1"])}).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet")["site"].tolist() == ["1", "2", "1"]


@pytest.mark.parametrize(
    "content", ['"","x","y"\n"1",0.5,2\n"5",1.5,3\n', '"x" "y"\n"1" 0.5 2\n"5" 1.5 3\n']
)
def test_row_names_from_r_are_ids(read, content):
    frame = read(content)
    assert frame.to_dict("index") == {"1": {"x": 0.5, "y": 2}, "5": {"x": 1.5, "y": 3}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no rows below"),
        ("x,x\n1,2\n", "several columns are named 'x'"),
        ("x,y\n1,2\n2,3\noops,4\n", "'oops' in row 4, column 'x', is not a number"),
        ("x,y\nlow,2\nlow,3\nlow,4\n0.5,1\n0.7,1\n", "'low' in row 2"),
        ("x,y\n12%,2\n15%,3\n", "'12%' in row 2"),
        ("x,y\n1.5 kg,2\n2 kg,3\n", "'1.5 kg' in row 2"),
        ("x,y\nmm,kg\n1,2\n3,4\n", "'mm' in row 2"),
        ("x,y\n1,2\ninf,3\n", "'inf' in row 3"),
        ("x;y\n1,5;2\n2,5;2\n3.5;2\n", "'3.5' in row 4"),
        ('x,y\n"1,234",2\n5,3\n', "'1,234' in row 2.*decimal option"),
        ("x;y\n1.234;2\n5;3\n", "'1.234' in row 2.*decimal option"),
        ("d,y\n01/02/2024,1\n03/02/2024,2\n", "order of day and month"),
        ("d,y\n2024-01-01,1\n2024-02-30,2\n", "'2024-02-30' in row 3.*not a date"),
        ("a,b,y\n1,2,3\n4,5\n6,7,8\n", "row 3 has 2 of the header's 3 fields"),
        ("a,b,y\n1,2,3\n4,5,6\n6,7,8,9\n", "row 4 holds '9' in column 4"),
        ("a,,y\n1,2,3\n4,5,6\n", "column 2, which has no name"),
        ('a,y\nb,1\n"c,2\nd,3\n', "quotes in row 3"),
        ("town,y\nx,1\nx,2\nTotal,3\n", "'Total' and looks like a summary"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=f"table.csv.*{message}"):
        read(content)


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.ods", "t.parquet", "t.csv.gz"])
def test_a_file_of_another_format_than_its_name_is_refused(read, name):
    with pytest.raises(ValueError, match="it is not a"):
        read(CLEAN, name)


def test_options_settle_what_is_ambiguous(read):
    assert read("x;y\n1.234;2\n", decimal=",")["x"].item() == 1234
    assert read("x;y\n1.234;2\n", decimal=".")["x"].item() == 1.234
    assert read("c,y\n1,2\n1,3\nX,4\n", categorical=["C"])["c"].tolist() == ["1", "1", "X"]
    assert read("c,y\n01,2\n01,3\n")["c"].tolist() == ["01", "01"]
    assert read("c,y\n01,2\n01,3\n", numeric=["c"])["c"].tolist() == [1, 1]
    assert list(read("c,y\n1,2\n1,3\nX,4\n", drop=["c"])) == ["y"]
    assert list(read("c,b,y\n1,1,2\n1,1,3\nX,1,4\n", target="y", columns=["b"])) == ["b", "y"]


def test_signs_and_none_are_levels_among_text(read):
    frame = read("y,strand,drug\n1,+,none\n2,-,aspirin\n2,-,NA\n")
    assert frame["strand"].tolist() == ["+", "-", "-"]
    assert frame["drug"].tolist() == ["none", "aspirin", None]


def test_ids_are_found_by_name_and_by_content(read):
    rows = np.arange(12)
    table = pd.DataFrame(
        {
            "n": rows + 1,
            "year": rows + 2000,
            "animal": [f"cow {row}" for row in rows],
            "FID": rows // 4,
            "patient_id": rows * 7,
            "site_id": rows % 2,
            "acid": rows * 3,
            "label": [f"class {row}" for row in rows],
        }
    ).to_csv(index=False)
    assert read(table, target="label").index.names == ["n", "animal", "FID", "patient_id"]
    assert read(table, ids=["YEAR"]).index.tolist()[:2] == ["2000", "2001"]
    assert read(table, ids=[]).shape == (12, 8)


def test_names_match_in_any_case_unless_that_is_ambiguous():
    assert find_column(["Body Mass", "x"], " body  mass ") == "Body Mass"
    assert find_column(["Ab", "aB"], "aB") == "aB"
    with pytest.raises(ValueError, match="closest are 'Ab', 'aB'"):
        find_column(["Ab", "aB"], "ab")


def test_columns_are_read_as_the_kind_they_had_in_training(read, caplog):
    X = pd.DataFrame({"Code": ["007", "7", "A"], "site": pd.Categorical([1, 2, 1]), "x": [1, 2, 3]})
    model = RandomForestRegressor(2, random_state=0).fit(X, [0, 1, 2])
    frame = read("mouse,code,site,x,junk\n41,007,1,01,1\n17,7,2,,?!\n", model=model)
    assert frame.index.tolist() == ["41", "17"]
    assert frame.fillna(-1).to_dict("list") == {"Code": ["007", "7"], "site": [1, 2], "x": [1, -1]}
    assert not caplog.text
    read("Code,site,x\na,1,1\n", model=model)
    assert "such as 'a', count as 'other' in 'Code'" in caplog.text
    with pytest.raises(ValueError, match="'big' in row 2, column 'x', is not a number"):
        read("Code,site,x\nA,1,big\n", model=model)
    with pytest.raises(ValueError, match="no column is named 'site', 'x'"):
        read("Code,y\nA,1\n", model=model)
    assert list(read("Code,y\nA,1\n", model=model, partial=True)) == ["Code"]


def test_a_model_that_selects_needs_only_its_selection(read):
    X = pd.DataFrame({"x": np.arange(20.0), "flat": 0.0})
    model = RegularizedForestRegressor(5, random_state=0).fit(X, X["x"])
    assert list(read("flat,x\nbroken,1\n", model=model)) == ["x"]


def test_batches_change_nothing(read, monkeypatch):
    monkeypatch.setattr(_cells, "BATCH_CELLS", 7)
    for form in ("clean", "thousands points", "thousands commas"):
        assert_frame_equal(read(SAVED[form]), EXPECTED)


@pytest.mark.parametrize(
    ("cell", "value"), [("", np.nan), ("?", np.nan), (" 2 ", 2), ("1 000", 1000), ("+.5e1", 5)]
)
def test_a_late_cell_among_fractions_follows_the_same_rules(read, cell, value):
    frame = read("y,x\n" + "1,0.25\n" * 40 + f"2,{cell}\n", delimiter=",")
    np.testing.assert_array_equal(frame["x"], [0.25] * 40 + [value])


@pytest.mark.parametrize("cell", ["inf", "-nan", "0x10", "1_0", "1e"])
def test_a_late_fault_among_fractions_is_refused(read, cell):
    with pytest.raises(ValueError, match=f"'{cell}' in row 42, column 'x'"):
        read("y,x\n" + "1,0.25\n" * 40 + f"2,{cell}\n", delimiter=",")


def test_a_table_of_50_000_columns(read, rng):
    values = rng.integers(0, 3000, (4, 50_000)) / 8
    lines = [[f"g {column}" for column in range(50_000)], *values.astype(str).tolist()]
    frame = read("\n".join(";".join(line).replace(".", ",") for line in lines))
    assert np.array_equal(frame, values)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=3, max_size=3),
    st.text("ab ,;\"'\n", max_size=6),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_comes_back_exactly(
    tmp_path_factory, numbers, middle, delimiter
):
    text, word = io.StringIO(), f"a{middle}b"
    rows = [["x", "word", "y"], *([number, word, 0.5] for number in numbers)]
    csv.writer(text, delimiter=delimiter).writerows(rows)
    path = tmp_path_factory.mktemp("tables") / "table.csv"
    path.write_bytes(text.getvalue().encode())
    assert read_table(path).to_numpy().tolist() == rows[1:]
