"""Numbers and dates that a table holds as text."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

import leanforest as lf
from leanforest._data.conversion import convert
from leanforest._data.inference import infer_schema
from leanforest._data.matrix import column_values
from leanforest._data.schema import Schema

CONTAINERS = {
    "object": lambda words: pd.DataFrame({"c": words}, dtype=object),
    "string": lambda words: pd.DataFrame({"c": words}, dtype="string"),
    "arrow-backed": lambda words: pd.DataFrame({"c": words}, dtype=pd.ArrowDtype(pa.string())),
    "polars": lambda words: pl.DataFrame({"c": words}),
    "arrow": lambda words: pa.table({"c": words}),
    "str array": lambda words: np.array(words)[:, None],
    "object array": lambda words: np.array(words, object)[:, None],
    "rows": lambda words: [[word] for word in words],
}


@pytest.fixture(params=CONTAINERS)
def make(request):
    return CONTAINERS[request.param]


def frame(values, dtype=object):
    return pd.DataFrame({"c": values}, dtype=dtype)


def read(schema, X):
    return column_values(convert(schema, X, owner="model"), 0)


@pytest.mark.parametrize("n_rows", [5, 80])
def test_measurements_and_their_gaps(make, rng, n_rows):
    numbers = rng.normal(size=n_rows) * 10.0 ** rng.integers(-20, 20, n_rows)
    X = make([*map(str, numbers), " 2.5 ", "nan", "NA", "None", "", "<NA>"])
    expected = [*numbers, 2.5, *[np.nan] * 5]
    schema, matrix = infer_schema(X)
    assert not schema.kinds
    assert_array_equal(column_values(matrix, 0), expected)
    assert_array_equal(read(schema, X), expected)


def test_a_forest_is_the_same_on_numbers_and_on_their_text(rng):
    X = pd.DataFrame({"a": rng.normal(size=90), "age": rng.integers(18, 90, 90)})
    X.loc[:5, "a"], y = np.nan, X.age + rng.normal(size=90)
    text = X.map(str)
    expected = lf.RandomForestRegressor(10, random_state=0).fit(X, y).predict(X)
    for train, new in (text, text), (text, X), (X, text):
        forest = lf.RandomForestRegressor(10, random_state=0).fit(train, y.map(repr))
        assert_array_equal(forest.predict(new), expected)
        assert_array_equal(forest.predict(new[7:8]), expected[7:8])


def test_codes_are_levels_that_match_however_they_are_written(make):
    schema = infer_schema(make(["10.0", "2.0", "nan", "7.0"] * 10))[0]
    assert schema.levels == {0: (2, 7, 10)}
    assert_array_equal(read(schema, make(["2", "10.0", "NA", "3", "new"])), [0, 2, -1, 3, 3])
    named = Schema(1, ("c",), schema.kinds, schema.levels)
    assert_array_equal(read(named, frame([7, 2], int)), [1, 0])


@pytest.mark.parametrize(
    ("n_values", "n_rows", "are_codes"),
    [(10, 10, True), (20, 100, True), (21, 100, False), (300, 3000, True), (60, 200, False)],
)
def test_whole_numbers_are_codes_if_they_repeat(n_values, n_rows, are_codes):
    X = frame((np.arange(n_rows) % n_values).astype(str))
    assert bool(infer_schema(X)[0].levels) == are_codes
    assert not infer_schema(X, None)[0].levels


@pytest.mark.parametrize("spread", [5, 12, 40])
def test_whole_measurements_are_told_from_codes_by_their_frequencies(rng, spread):
    measured = rng.normal(200, spread, 3000).astype(int)
    assert not infer_schema(frame(measured.astype(str)))[0].levels
    assert infer_schema(frame(rng.permutation(400)[measured].astype(str)))[0].levels


@pytest.mark.parametrize(
    "words",
    [
        [f"{code:03}" for code in range(95, 135)],
        [str(2**60 + code) for code in range(40)],
        [*map(str, range(1, 23)), "X", "Y"] * 8,
        ["0.5", "1.5", "placebo"] * 5,
        [f"v{code}" for code in range(30)] + list(map(str, range(20))),
    ],
)
def test_labels_stay_text(make, words):
    assert infer_schema(make(words))[0].levels == {0: tuple(sorted(set(words)))}


def test_declared_categories_stay_text(rng):
    words = sorted(map(str, rng.random(40)))
    for X, listed in [
        (frame(words, "category"), "from_dtype"),
        (pl.DataFrame({"c": words}, {"c": pl.Categorical}), "from_dtype"),
        (frame(words), ["c"]),
    ]:
        assert infer_schema(X, listed)[0].levels == {0: tuple(words)}


def test_a_model_whose_levels_are_text_matches_them_as_text():
    column = {"position": 0, "kind": "category", "levels": ["0.5", "1", "nan"]}
    schema = Schema.from_json({"n_features": 1, "names": ["c"], "columns": [column]})
    assert_array_equal(read(schema, frame(["1", "1.0", "nan", "0.5"])), [1, 3, 2, 0])


@pytest.mark.parametrize("cell", ["<LOD", "<0.1", "1,5", "inf", "1_000"])
def test_an_unreadable_cell_among_measurements_is_named(make, rng, cell):
    words = list(map(str, rng.random(50)))
    with pytest.raises(ValueError, match=f"mostly numbers, but also '{cell}'"):
        infer_schema(make([*words, cell]))
    with pytest.raises(ValueError, match=f"held numbers in training: '{cell}'"):
        read(infer_schema(make(words))[0], make([cell]))


@pytest.mark.parametrize("form", ["{},5", "1,{:03}", "{}%"])
def test_numbers_in_another_notation_are_refused(form):
    with pytest.raises(ValueError, match=r"mostly numbers.*read_table"):
        infer_schema(frame([form.format(number) for number in range(40)]))


def test_few_whole_numbers_beside_measurements_in_text_are_numbers(rng):
    X = pd.DataFrame({"dose": rng.random(90), "visits": np.arange(90) % 6})
    assert not infer_schema(X.astype(str))[0].levels
    assert list(infer_schema(X.astype({"visits": str}))[0].levels) == [1]


def test_iso_dates_keep_their_order(make):
    days = pd.date_range("2024-01-01", periods=90, freq="D")
    schema, matrix = infer_schema(X := make(days.strftime("%Y-%m-%d").tolist()))
    seconds = 86_400 * (19_723 + np.arange(90))
    assert_array_equal(column_values(matrix, 0), seconds)
    assert_array_equal(read(schema, X), seconds)
    with pytest.raises(ValueError, match="in training: 'soon'"):
        read(schema, make(["2024-05-01", "soon"]))


def test_a_date_among_numbers_and_a_number_among_dates_are_named(rng):
    with pytest.raises(ValueError, match="mostly numbers, but also '2024-03-01'"):
        infer_schema(frame([*map(str, rng.random(30)), "2024-03-01"]))
    with pytest.raises(ValueError, match="not as YYYY-MM-DD in '45304'"):
        infer_schema(frame([*(f"2024-01-{day}" for day in range(10, 30)), "45304"]))


def test_other_dates_are_refused_unless_they_are_a_few_labels():
    words = pd.date_range("2024-01-13", periods=30, freq="D").strftime("%d/%m/%Y").tolist()
    with pytest.raises(ValueError, match=r"not as YYYY-MM-DD in '13/01/2024'.*read_table"):
        infer_schema(frame(words))
    assert infer_schema(frame(words[:3] * 10))[0].levels == {0: tuple(words[:3])}


def test_a_category_dtype_with_unused_and_missing_levels():
    X = frame(pd.Categorical(["b", None, "d"] * 20, ["d", "a", "b"]), "category")
    schema, matrix = infer_schema(X)
    assert schema.levels == {0: ("b", "d")}
    assert_array_equal(column_values(matrix, 0), [0, -1, 1] * 20)


def test_numbers_beside_text_are_never_codes():
    schema, matrix = infer_schema(frame([1, "2", "NA", 1]))
    assert not schema.kinds
    assert_array_equal(column_values(matrix, 0), [1, 2, np.nan, 1])


def test_every_fold_reads_a_column_as_the_whole_table_does(rng):
    # Half of these rows are too few for 24 values to repeat.
    codes = np.array([*map(str, range(1, 23)), "X", "Y"])[np.arange(144) % 24]
    X = pd.DataFrame({"chromosome": codes, "noise": rng.random(144)})
    y, forest = np.arange(144.0) % 2, lf.RegularizedForestRegressor(10, random_state=0)
    assert lf.ForestSelectorCV(forest, 1, 2, method="guided").fit(X, y).cv_score_ > 0.5
    assert lf.selection_path(forest, X, y, "gain_factor", [1], 2).mean_test_score > 0.5
    stable = lf.StabilitySelector(lf.ForestSelector(forest, 1, method="guided"), 3).fit(X, y)
    assert_array_equal(stable.frequencies_, [1, 0])


def test_only_integers_that_float64_would_confuse_are_refused():
    close = 2**60 + np.arange(300)[:, None]
    for X in close, csr_array(close):
        with pytest.raises(ValueError, match=r"Column 0 holds integers beyond 2\*\*53"):
            infer_schema(X)
    spread = np.append(2**60 + 10**6 * np.arange(300), 2**60 + 1)
    assert_array_equal(column_values(infer_schema(spread[:, None])[1], 0), spread.astype(float))
