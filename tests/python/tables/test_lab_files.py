"""What laboratories' programs and spreadsheets put beside and within a table."""

import io
from datetime import date, time

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

from leanforest import RandomForestRegressor

SAMPLES = ["WT_1", "WT_2", "KO_1", "KO_2"]
DESEQ = [
    ["", "baseMean", "log2FoldChange", "padj", *SAMPLES, "Peptide IDs"],
    ["g1", 2.5, -1.5, 0.01, 1, 2, 3, 4, 7],
    ["g2", 6.5, 0.5, 0.75, 5, 6, 7, 8, "8;9"],
    ["g3", 1.5, 0.25, 0.5, 1, 1, 2, 2, 10],
]


def test_statistics_of_features_are_no_samples(read_rows):
    frame = read_rows(DESEQ, samples=SAMPLES[:3])
    assert frame.index.tolist() == SAMPLES and frame["g2"].tolist() == [5, 6, 7, 8]
    with pytest.raises(ValueError, match=r"'baseMean', 'log2FoldChange', 'padj'.*drop them"):
        read_rows(DESEQ, features_in_rows=True)
    others = [*DESEQ[0][1:4], "Peptide IDs"]
    assert read_rows(DESEQ, features_in_rows=True, drop=others).equals(frame)


@pytest.mark.parametrize(
    ("names", "samples"),
    [
        ("HeLa,MCF7,A549,K562", None),
        ("T1,T2,Control,T3", None),
        ("Control,T1,T2,T3", ["Control", "T1"]),
    ],
)
def test_samples_without_a_number(read, names, samples):
    frame = read(f"gene,{names}\na,1,2,3,4\nb,5,6,7,8\n", features_in_rows=True, samples=samples)
    assert frame.index.tolist() == names.split(",")


def test_lists_of_numbers_are_annotations(read):
    frame = read("clade,tax_2021,S1,S2\na,2|13,1,2\nb,2|14,3,4\n", samples=["S1", "S2"])
    assert frame.to_dict("list") == {"a": [1, 2], "b": [3, 4]}


PATIENTS = [["patient", "weight", "visits"], *([f"P{n}", n + 0.1, n % 3] for n in range(12))]


@pytest.mark.parametrize(
    "closing",
    [
        [["Mean", 5.6, 1], ["SD", 3.6, 0.85], ["n", 12, 12]],
        [["LOD", 0.5, 0.2], ["Missing Data freq.", 0, 0]],
        [["", 67.2, 12]],
        [["Gesamt", 67.2, ""]],
    ],
)
def test_closing_statistics_are_refused(read_rows, closing):
    with pytest.raises(ValueError, match=r"row 14\b.*delete"):
        read_rows(PATIENTS + closing)


@pytest.mark.parametrize("last", [["MAX", 1.5, 1], ["Lod", 1.5, 12]])
def test_what_only_resembles_statistics(read_rows, last):
    assert len(read_rows([*PATIENTS, last])) == 13


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls"])
def test_a_merged_cell_holds_for_its_rows(read, name):
    cells = {(0, 1): "id", (0, 2): "Baseline", (1, 2): "arm", (1, 3): "dose"}
    cells |= {(2 + n, 1): f"P{n}" for n in range(5)}
    cells |= {(2, 2): "drug", (4, 2): "placebo", (2, 3): 0.5, (3, 3): 2.5}
    merged = [(0, 1, 1, 1), (0, 0, 2, 3), (2, 3, 2, 2), (4, 5, 2, 2), (3, 8, 3, 3)]
    if name == "t.xls":
        book = xlwt.Workbook()
        sheet = book.add_sheet("data")
        for place, value in cells.items():
            sheet.write(*place, value)
        sheet.merged_ranges.extend(merged)
    else:
        book = openpyxl.Workbook()
        for (row, column), value in cells.items():
            book.active.cell(row + 1, column + 1, value)
        for top, bottom, left, right in merged:
            book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(file := io.BytesIO())
    frame = read(file.getvalue(), name)
    assert frame.index.name == "id" and frame["dose"].tolist() == [0.5, 2.5, 2.5, 2.5, 2.5]
    assert frame["arm"].tolist() == ["drug", "drug", "placebo", "placebo", None]


def test_dates_of_excel_and_sas(read):
    frame = read("a,b\n13-Jan-24,13JAN2024\n2-Mar-99,02MAR1999\n")
    for name in frame:
        assert frame[name].dt.date.tolist() == [date(2024, 1, 13), date(1999, 3, 2)]


@pytest.mark.parametrize("form", ["3/14/{:02}", "14-Mar-{:02}"])
def test_a_birth_is_not_put_in_the_future(read, form):
    born = form.format((date.today().year - 70) % 100)
    with pytest.raises(ValueError, match=rf"'{born}' in row 3.*century"):
        read(f"id,born\na,{form.format(20)}\nb,{born}\n")


@pytest.mark.parametrize("form", ["2024-01-{}", "{}/01/2024"])
def test_dates_that_are_declared_categorical_stay_levels(read, form):
    days = [form.format(day) for day in range(10, 30)]
    levels = set(train(read, days).trees_to_frame()["right_levels"].explode().dropna())
    assert levels and levels <= set(days)


def train(read, levels):
    X = read(pd.DataFrame({"x": levels * 10}).to_csv(index=False), categorical=["x"], ids=[])
    y = np.arange(len(X)) % len(levels)
    return RandomForestRegressor(5, bootstrap=False, random_state=0).fit(X, y)


@pytest.mark.parametrize(
    ("levels", "batch"),
    [
        (["Male", "Female", "10 mg"], ["male", "FEMALE", "10mg"]),
        (["1.0", "2.125", "007"], [1, 2.125, 7]),
        (["0,5", "2,125", "1"], [0.5, 2.125, 1.0]),
        (["False", "True"], [False, True]),
        (["2024-01-31", "2024-02-01"], pd.to_datetime(["2024-01-31", "2024-02-01"])),
        (["09:30:00", "10:00:00"], [time(9, 30), time(10)]),
    ],
)
def test_levels_in_another_spelling(read, levels, batch, caplog):
    model, frame = train(read, levels), pd.DataFrame({"id": range(len(batch)), "x": batch})
    frame.to_excel(sheet := io.BytesIO(), index=False)
    files = {"t.csv": frame.to_csv(), "t.pq": frame.to_parquet(), "t.xlsx": sheet.getvalue()}
    for name, content in files.items():
        assert model.predict(read(content, name, model=model)).tolist() == list(range(len(batch)))
    assert "does not know" not in caplog.text


@pytest.mark.parametrize(
    ("levels", "new"),
    [
        (["AA", "Aa", "Bb"], "BB"),
        (["1", "1000"], "1.000"),
        (["a", "12345678901234567890"], "12345678901234567891"),
    ],
)
def test_a_spelling_that_may_be_a_new_level(read, levels, new, caplog):
    assert read(f"id,x\na,{new}\n", model=train(read, levels))["x"].tolist() == [new]
    assert "does not know" in caplog.text


def test_an_assumed_code_page_is_named(read, caplog):
    content = "доза,y\n1,2\n".encode("cp1251")
    read(content, encoding="cp1251")
    assert not caplog.text
    read(content)
    assert "give encoding" in caplog.text
