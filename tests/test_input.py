import copy
import json
import pickle
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.utils import estimator_checks

from leanforest._learning import learn
from leanforest._limits import MAX_COLUMNS, MAX_LEVELS, MAX_ROWS
from leanforest._matrix import Dense, column_values
from leanforest._schema import Schema

pytestmark = pytest.mark.filterwarnings("error")
NAN = np.nan
BASE = np.arange(12.0).reshape(4, 3)
LIBRARIES = {
    "pandas": pd.DataFrame,
    "objects": lambda data: pd.DataFrame(data, dtype=object),
    "pandas-arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "batch": pa.record_batch,
}
each_library = pytest.mark.parametrize("make", LIBRARIES.values(), ids=LIBRARIES)
short_and_long = pytest.mark.parametrize("repeats", [1, 20])


def values(matrix, positions=None):
    """Read a matrix back, checking what the core relies on."""
    if isinstance(matrix, Dense):
        for block, targets in matrix.blocks:
            assert block.dtype.str[1:] in {"f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8"}
            assert block.dtype.isnative and block.flags.aligned and len(block) == matrix.n_rows
            assert targets is None or (targets.dtype, len(targets)) == (np.int64, block.shape[1])
    positions = range(matrix.n_columns) if positions is None else positions
    return np.column_stack([column_values(matrix, position) for position in positions])


def convert(schema, X, needed=None):
    return values(schema.convert(X, needed, owner="Model"), needed)


@pytest.mark.parametrize(
    "X",
    [
        *(BASE.astype(dtype) for dtype in ["f8", "f4", "i1", "u2", "i8", "?"]),
        np.asfortranarray(BASE),
        BASE[::-1, ::2],
        np.broadcast_to(BASE[0], (5, 3)),
        pd.DataFrame(BASE),
        pd.concat([pd.DataFrame({"a": [1.0, 2]}), pd.DataFrame({"b": [3.0, 4]})], axis=1),
    ],
)
def test_readable_input_is_not_copied(X):
    schema, fitted = learn(X)
    for matrix in (fitted, schema.convert(X, owner="Model")):
        assert_array_equal(values(matrix), X)
        first = X.iloc[:, 0].to_numpy() if isinstance(X, pd.DataFrame) else X
        assert np.shares_memory(matrix.blocks[0][0], first)


@pytest.mark.parametrize(
    "X",
    [
        *(BASE.astype(dtype) for dtype in [">f8", ">i2", "f2", "u8", "g", "O"]),
        np.frombuffer(b"\0" + BASE.tobytes(), offset=1).reshape(4, 3),
        BASE.view(np.matrix),
        BASE.tolist(),
        pd.DataFrame(BASE).astype(pd.SparseDtype(float, 0)),
    ],
)
def test_other_layouts(X):
    schema, matrix = learn(X)
    assert schema == Schema(3)
    assert_array_equal(values(matrix), BASE)
    assert_array_equal(convert(schema, X), BASE)


@pytest.mark.parametrize("dtype", ["f8", "i4", "O", "m8[s]"])
def test_masked_is_missing(dtype):
    X = np.ma.masked_array(BASE.astype(int).astype(dtype), BASE == 4)
    assert_array_equal(values(learn(X)[1]), np.where(BASE == 4, NAN, BASE))
    assert X.data.astype(int)[1, 1] == 4


def test_lists_and_text_arrays():
    assert_array_equal(values(learn([[1.5, "b"], [2, "a"]])[1]), [[1.5, 1], [2, 0]])
    for dtype in ("U", "S", "T", "O"):
        assert learn(np.array([["b"], ["a"]] * 20, dtype))[0].levels == {0: ("a", "b")}


@pytest.mark.parametrize("container", [scipy.sparse.coo_array, scipy.sparse.coo_matrix])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_sparse_formats(container, layout):
    dense = BASE * (BASE % 2)
    X = container(dense.astype(np.int16)).asformat(layout)
    schema, fitted = learn(X)
    predicted = schema.convert(X, owner="Model")
    assert fitted.by_column and not predicted.by_column
    for matrix in (fitted, predicted):
        assert_array_equal(values(matrix), dense)
        assert [part.dtype for part in matrix[3:]] == [np.int64, np.int32, np.float64]
    with pytest.raises(ValueError, match="Only a frame with named columns"):
        schema.convert(X.tocsr()[:, [0, 2]], [0, 2], owner="Model")


def test_sparse_duplicates_are_summed_in_a_copy():
    X = scipy.sparse.csc_array(([1.0, 2, 4], [1, 0, 1], [0, 3]), shape=(2, 1))
    assert_array_equal(values(learn(X)[1]), [[2], [5]])
    assert X.indices.tolist() == [1, 0, 1]
    with pytest.raises(ValueError, match=r"categorical_features.*sparse"):
        learn(X, [0])
    with pytest.raises(ValueError, match=r"sparse.*column 0"):
        convert(learn([["a"]])[0], X)


@each_library
@short_and_long
def test_every_library_gives_the_same_table(make, repeats):
    columns = {
        "text": (["b", None, "a"], [1, -1, 0]),
        "count": ([3, None, 1], [3, NAN, 1]),
        "flag": ([True, None, False], [1, NAN, 0]),
        "price": ([Decimal("0.1"), None, Decimal("2.5")], [0.1, NAN, 2.5]),
        "day": ([date(1970, 1, 2), None, date(1969, 12, 31)], [86400, NAN, -86400]),
        "when": ([datetime(1970, 1, 1, 0, 1, 0, 500_000), None, None], [60.5, NAN, NAN]),
        "span": ([timedelta(hours=1), None, timedelta(seconds=-1.5)], [3600, NAN, -1.5]),
        "clock": ([time(1), None, time(0, 0, 1)], [3600, NAN, 1]),
        "nothing": ([None] * 3, [NAN] * 3),
    }
    data = {name: given * repeats for name, (given, _) in columns.items()}
    expected = np.column_stack([read * repeats for _, read in columns.values()])
    schema, matrix = learn(make(data))
    assert schema == learn(pd.DataFrame(data))[0]
    assert list(schema.kinds.values()) == ["category", *["datetime"] * 2, *["duration"] * 2]
    assert_array_equal(values(matrix), expected)
    assert_array_equal(convert(schema, make({"extra": data["text"]} | data)), expected)
    assert_array_equal(convert(schema, make(dict(reversed(data.items())))), expected)

    declared, codes = learn(make(data), list(data))
    assert declared == learn(pd.DataFrame(data), list(data))[0]
    assert_array_equal(convert(declared, pl.DataFrame(data)), values(codes))
    assert Schema.from_json(json.loads(json.dumps(declared.to_json()))) == declared


@pytest.mark.parametrize("dtype", ["Int64", "UInt8", "Float32", "boolean"])
def test_nullable_dtypes(dtype):
    X = pd.DataFrame({"a": pd.array([1, None, 0], dtype)})
    assert_array_equal(values(learn(X)[1])[:, 0], [1, NAN, 0])


@each_library
def test_wide_mixed_frames(make):
    expected = np.random.default_rng(0).integers(9, size=(3, 1200))
    data = {
        f"c{i}": (column * (1.0 if i % 2 else 1)).tolist() for i, column in enumerate(expected.T)
    }
    schema, matrix = learn(make(data))
    assert len(matrix.blocks) == 2 or make is LIBRARIES["objects"]
    assert_array_equal(values(matrix), expected)
    needed = np.arange(0, 1200, 7)
    assert_array_equal(convert(schema, make(data), needed), expected[:, needed])


def test_an_instant_reads_the_same_in_any_unit_and_zone():
    ticks = np.random.default_rng(0).integers(-(2 * 10**12), 2 * 10**12, 200)
    naive = pd.Series(ticks.astype("M8[ms]"))
    schema, matrix = learn(naive.to_frame("t"))
    np.testing.assert_allclose(values(matrix)[:, 0], ticks / 1000, rtol=1e-15)
    for unit in ("ms", "us", "ns"):
        X = naive.dt.as_unit(unit).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").to_frame("t")
        for frame in (X, X.astype(object), pl.from_pandas(X), pa.table(X)):
            assert_array_equal(convert(schema, frame), values(matrix))


@short_and_long
def test_levels_match_by_value(repeats):
    text = ["b", "a", None, "new"] * repeats
    schema, _ = learn(pd.DataFrame({"c": pd.Categorical(["b", "a"], ["z", "b", "a"])}))
    assert schema.levels == {0: ("a", "b")}
    assert schema.level_counts().tolist() == [3]
    for X in (
        pd.DataFrame({"c": pd.Categorical(text, ["new", "b", "a"])}),
        pl.DataFrame({"c": text}, {"c": pl.Categorical}),
        pl.DataFrame({"c": text}, {"c": pl.Enum(["new", "b", "a"])}),
        pa.table({"c": pa.array(text).dictionary_encode()}),
        pa.table({"c": pa.array(text, pa.string_view())}),
    ):
        assert convert(schema, X)[:, 0].tolist() == [1, 0, -1, 2] * repeats
    numbers, _ = learn(pa.table({"c": pa.array([10, 9] * repeats).dictionary_encode()}))
    X = pd.DataFrame({"c": [9.0, 10.0, 9.5, NAN] * repeats})
    assert convert(numbers, X)[:, 0].tolist() == [0, 1, 2, -1] * repeats


def test_binned_columns():
    X = pd.DataFrame({"bin": pd.cut([0.5, 7], [0, 1, np.inf])})
    assert learn(X)[0].levels == {0: ("(0, 1]", "(1, inf]")}


@pytest.mark.parametrize("n_distinct", [3, 64, 65, 400])
def test_codes_against_counting(n_distinct):
    draws = np.random.default_rng(n_distinct).integers(n_distinct, size=n_distinct)
    text = [f"v{i}" for i in [*range(n_distinct), *draws]]
    kept = sorted(v for v in set(text) if n_distinct <= 64 or text.count(v) > 1)
    matrix = learn(pd.DataFrame({"c": text}))[1]
    assert values(matrix)[:, 0].tolist() == [
        kept.index(v) if v in kept else len(kept) for v in text
    ]
    assert matrix.blocks[0][0].dtype == (np.int8 if len(kept) < 128 else np.int16)


def test_categorical_features():
    X = pd.DataFrame({"a": [5, 7], "b": pd.Categorical([4, 2])})
    for listed in (["a"], [0], np.array([True, False])):
        assert_array_equal(values(learn(X, listed)[1]), [[0, 4], [1, 2]])
    assert not learn(X, None)[0].kinds
    assert_array_equal(values(learn(BASE, [1])[1])[:, 1:], [[0, 2], [1, 5], [2, 8], [3, 11]])
    for listed in ("a", ["z"], [2], [-1], [0.5], [True], 1):
        with pytest.raises(ValueError, match="categorical_features"):
            learn(X, listed)
    with pytest.raises(ValueError, match="'t' holds text"):
        learn(X.assign(t="x"), ["a"])
    with pytest.raises(ValueError, match="'m' mixes numbers and text"):
        learn(X.assign(m=[1, "x"]))


def test_columns_at_prediction():
    X = pd.DataFrame({"a": [1.0, 2], "b": ["x", "y"], "c": [3, 4]})
    schema, needed = learn(X)[0], np.array([1, 2])
    assert_array_equal(convert(schema, X[["c", "b"]], needed), [[0, 3], [1, 4]])
    assert_array_equal(convert(schema, X.assign(a="junk"), needed), [[0, 3], [1, 4]])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_array_equal(convert(schema, X.to_numpy(), needed), [[0, 3], [1, 4]])
    with pytest.warns(UserWarning, match="fitted without feature names"):
        convert(learn(X.to_numpy())[0], X)
    gaps = X.assign(a=pd.array([None, None], "string"), b=NAN, c=pd.NaT)
    assert_array_equal(convert(schema, gaps), [[NAN, -1, NAN]] * 2)
    for changed, message in [
        (X[["a", "b"]], "missing columns that Model needs: 'c'"),
        (X.assign(a="1"), "'a' holds text, but held numbers"),
        (X.assign(b=1), "'b' holds numbers, but held text"),
        (X.assign(c=pd.Timestamp(0)), "'c' holds dates"),
        (X[["a", "b", "c", "a"]], "duplicate column names: 'a'"),
    ]:
        with pytest.raises(ValueError, match=message):
            convert(schema, changed)
    with pytest.raises(TypeError, match="string names"):
        learn(X.rename(columns={"a": 0}))
    with pytest.raises(TypeError, match="collect"):
        learn(pl.LazyFrame({"a": [1]}))


@each_library
def test_merged_integers_are_reported(make):
    X = make({"id": [2**60, 2**60 + 1]})
    with pytest.warns(UserWarning, match="'id' holds integers beyond"):
        learn(X)
    assert learn(X, ["id"])[0].levels == {0: (2**60, 2**60 + 1)}
    learn(make({"id": [2**60, 2**61]}))


def test_limits():
    for shape, word in [((MAX_ROWS + 1, 1), "rows"), ((1, MAX_COLUMNS + 1), "columns")]:
        for X in (np.broadcast_to(np.float16(0), shape), scipy.sparse.coo_array(shape)):
            with pytest.raises(ValueError, match=f"{word}; the limit"):
                learn(X)
    with pytest.raises(ValueError, match="Column 0 has 65,001 levels"):
        learn(np.arange(MAX_LEVELS + 1).repeat(2)[:, None], [0])
    with pytest.raises(ValueError, match="2D table"):
        learn(np.zeros((2, 2, 2)))


class Reader(BaseEstimator):
    def fit(self, X, y):
        self.schema_ = learn(X)[0]
        self.n_features_in_ = self.schema_.n_features
        return self

    def predict(self, X):
        return np.zeros(self.schema_.convert(X, owner="Reader").n_rows)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dtype_object,
        estimator_checks.check_complex_data,
        estimator_checks.check_estimators_empty_data_messages,
        estimator_checks.check_fit1d,
        estimator_checks.check_fit2d_predict1d,
        estimator_checks.check_n_features_in_after_fitting,
    ],
)
def test_messages_satisfy_scikit_learn(check):
    check("Reader", Reader())


@pytest.fixture
def varied():
    levels = ["é", True, 2**70, 0.1, date(1, 2, 3), pd.Timestamp(1), pd.Timedelta(-1), timedelta(2)]
    X = pd.DataFrame({"n": 1.0, "c": pd.Series(levels, dtype=object), "t": pd.Timestamp(0)})
    return learn(X, ["c"])[0]


def test_schema_round_trips_and_selects(varied):
    restored = Schema.from_json(json.loads(json.dumps(varied.to_json(), allow_nan=False)))
    assert restored == varied == pickle.loads(pickle.dumps(varied)) == copy.deepcopy(varied)
    assert list(map(type, restored.levels[1])) == list(map(type, varied.levels[1]))
    chosen = varied.select([2, 1])
    assert (chosen.label(0), chosen.position("c"), chosen.kind(0)) == ("t", 1, "datetime")
    assert chosen.level_counts().tolist() == [0, 9]
    with pytest.raises(ValueError, match="Unknown feature 'n'"):
        chosen.position("n")


def test_damaged_json_is_refused_or_valid(varied):
    junk = [
        None,
        -1,
        10**40,
        NAN,
        "now",
        "",
        [],
        {},
        [[]],
        {"date": "now"},
        {"nanoseconds": 10**40},
    ]

    def damaged(data):
        yield from junk
        if isinstance(data, dict | list):
            for key in list(data) if isinstance(data, dict) else range(len(data)):
                for replacement in damaged(data[key]):
                    changed = copy.copy(data)
                    changed[key] = replacement
                    yield changed

    refused = 0
    for data in damaged(varied.to_json()):
        try:
            assert Schema.from_json(data).to_json() == data
        except ValueError:
            refused += 1
    assert refused > 200
