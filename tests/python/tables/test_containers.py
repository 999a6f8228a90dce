"""What workbooks and Parquet files hold besides a plain table."""

import subprocess
import sys
from datetime import date, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from leanforest import RandomForestRegressor, read_table

ROWS = [["id", "x", "day"], *([f"s{n}", n + 0.5, date(2024, 1, n + 1)] for n in range(25))]


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    return book


@pytest.fixture
def read_book(tmp_path):
    def save_and_read(book, **options):
        book.save(tmp_path / "t.xlsx")
        return read_table(tmp_path / "t.xlsx", **options)

    return save_and_read


@pytest.fixture
def read_stored(tmp_path):
    def save_and_read(frame, **options):
        frame.to_parquet(tmp_path / "t.parquet")
        return read_table(tmp_path / "t.parquet", **options)

    return save_and_read


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(book, read_book, state):
    cache = book.create_sheet("cache", 0)
    for row in [["z"], *([n] for n in range(900))]:
        cache.append(row)
    cache.sheet_state, book.active = state, 1
    assert list(read_book(book)) == ["x", "day"]
    assert list(read_book(book, sheet="cache", ids=[])) == ["z"]


@pytest.mark.parametrize("value", ["-", " ", "checked", 7])
@pytest.mark.parametrize("cell", ["A900", "B1048576", "Z90", "M20", "XFD1", "XFD1048576"])
def test_a_stray_cell_changes_nothing(book, read_book, cell, value):
    expected = read_book(book, categorical=["day"])
    book.active[cell] = value
    assert_frame_equal(read_book(book, categorical=["day"]), expected)


def test_a_stray_cell_does_not_make_notes_the_data(book, read_book):
    notes = book.create_sheet("notes")
    notes["A1"], notes["Z900"] = "Notes", "x"
    assert len(read_book(book)) == 25


def test_a_stray_cell_in_exported_text(read):
    lines = ["x,y" + "," * 9, *["1,2" + "," * 9] * 3, *["," * 10] * 50, "," * 10 + "oops"]
    assert read("\n".join(lines)).shape == (3, 2)


def test_rows_after_a_gap_are_data(book, read_book):
    book.active["A900"], book.active["B900"] = "late", 1.5
    assert read_book(book).index[-1] == "late"
    book.active["D5"] = "beside"
    with pytest.raises(ValueError, match="row 5 holds 'beside' in column 4"):
        read_book(book)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_stray_cell_takes_little_memory(book, tmp_path):
    book.active["CZ900000"] = "-"
    book.save(tmp_path / "t.xlsx")
    code = (
        "import leanforest; assert len(leanforest.read_table('t.xlsx')) == 25\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    peak = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    assert int(peak) < 600_000  # kB; a cell for each place would take 3 GB


SPANS = [timedelta(hours=2), timedelta(days=1, minutes=30), timedelta(seconds=1.5), None]
CLOCKS = [time(0, 5), time(13, 30, 15), None, time(23, 59)]


def assert_times(frame):
    np.testing.assert_array_equal(frame["stay"].dt.total_seconds(), [7200, 88200, 1.5, np.nan])
    np.testing.assert_array_equal(frame["at"].dt.total_seconds(), [300, 48615, np.nan, 86340])


def test_durations_and_times_of_day(read_rows):
    assert_times(read_rows([["stay", "at"], *zip(SPANS, CLOCKS, strict=True)]))


def test_durations_as_programs_write_them(read, read_stored):
    frame = pd.DataFrame({"stay": SPANS, "at": CLOCKS})
    assert_times(read(frame.to_csv(index=False)))
    assert_times(read_stored(frame))
    assert_times(read("stay,at\n2:00:00,12:05 AM\n24:30:00,1:30:15 pm\n0:00:01.5,\n,11:59 PM\n"))
    assert read("d\nPT26H30M00S\n-PT01H00M00S\n")["d"].dt.total_seconds().tolist() == [95400, -3600]
    spans = pd.to_timedelta([-0.25, 3], "D")
    for each in spans, spans[1:]:
        assert read(pd.DataFrame({"d": each}).to_csv())["d"].tolist() == each.tolist()
    assert read("y,x\n1:30,1\n-0:30,2\n", target="y")["y"].tolist() == [5400, -1800]


def test_what_only_looks_like_times(read):
    assert read("titre\n1:20\n1:40\n1:80\n1:20\n")["titre"].tolist()[2] == "1:80"
    with pytest.raises(ValueError, match=r"'59:30' in row 2.*hours or minutes"):
        read("t,y\n59:30,1\n1:02:15,2\n")
    with pytest.raises(ValueError, match=r"'late' in row 4.*not a time"):
        read("t,y\n9:30,1\n10:15,2\nlate,3\n")


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_parquet_matches_a_model_of_the_frame_in_any_unit_and_zone(read_stored, rng, unit):
    n = rng.integers(0, 5, (8, 60))
    X = pd.DataFrame(
        {
            "stay": pd.to_timedelta(n[0], "h"),
            "when": pd.Timestamp("2024-03-31", tz="Europe/Berlin") + pd.to_timedelta(n[1], "h"),
            "clock": [time(hour, 30) for hour in n[2]],
            "month": pd.period_range("2020-01", periods=5, freq="M")[n[3]],
            "site": pd.Categorical(n[4] * 10),
            "dose": pd.Categorical(n[5] / 2),
            "region": pd.Categorical(np.array(["NA", "EU", "007", "7", "AS"])[n[6]]),
            "flag": pd.Categorical(n[7] > 2),
        }
    )
    stored = X.assign(
        stay=X["stay"].dt.as_unit(unit), when=X["when"].dt.tz_convert("Asia/Tokyo").dt.as_unit(unit)
    )
    y = n.sum(axis=0)
    model = RandomForestRegressor(10, random_state=0).fit(X, y)
    expected = model.predict(X)
    np.testing.assert_array_equal(model.predict(read_stored(stored, model=model)), expected)
    model = RandomForestRegressor(10, random_state=0).fit(read_stored(stored), y)
    np.testing.assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize(
    ("index", "ids"),
    [
        (pd.Index([7, 3, 9], name="plot"), ["7", "3", "9"]),
        (pd.RangeIndex(5, 8, name="plot"), ["5", "6", "7"]),
        (pd.RangeIndex(1, 4), ["1", "2", "3"]),
        (pd.Index(["a", "a", "b"], name="cage"), ["a", "a", "b"]),
        (pd.MultiIndex.from_arrays([[1, 1, 2], [*"aba"]]), [("1", "a"), ("1", "b"), ("2", "a")]),
        (pd.RangeIndex(3), [0, 1, 2]),
    ],
)
def test_the_stored_index_holds_ids(read_stored, index, ids):
    frame = read_stored(pd.DataFrame({"x": [0.5, 1.5, 2.5]}, index))
    assert frame.index.tolist() == ids and list(frame) == ["x"]


def test_missing_codes_in_parquet(read_stored):
    frame = read_stored(pd.DataFrame({"IID": [*"ab"], "x": [-9, 99], "y": [1.5, 99]}), missing=[99])
    assert frame.isna().to_numpy().tolist() == [[True, False], [True, True]]


def test_categories_that_look_like_numbers_stay_categories(read, read_stored):
    text = "chosen,padded,word\n" + "".join(f"{n}.5,0{n % 3},a\n" for n in range(20)) * 2
    X = read(text, categorical=["chosen"])
    model = RandomForestRegressor(2).fit(X, np.arange(40))
    for frame in X, read(text, model=model), read_stored(X):
        assert (frame.dtypes[:2] == "category").all()
        assert frame.iloc[1].tolist() == ["1.5", "01", "a"]
