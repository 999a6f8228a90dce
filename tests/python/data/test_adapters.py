"""Frames of every library give the same numbers."""

import json
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from support.matrices import LIBRARIES, NAN, each_library, read_back, short_and_long, values

from leanforest import RandomForestRegressor
from leanforest._data.inference import infer_schema
from leanforest._data.schema import Schema

pytestmark = pytest.mark.filterwarnings("error")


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
    schema, matrix = infer_schema(make(data))
    assert schema == infer_schema(pd.DataFrame(data))[0]
    assert list(schema.kinds.values()) == ["category", *["datetime"] * 2, *["duration"] * 2]
    assert_array_equal(values(matrix), expected)
    assert_array_equal(read_back(schema, make({"extra": data["text"]} | data)), expected)
    assert_array_equal(read_back(schema, make(dict(reversed(data.items())))), expected)

    declared, codes = infer_schema(make(data), list(data))
    assert declared == infer_schema(pd.DataFrame(data), list(data))[0]
    assert_array_equal(read_back(declared, pl.DataFrame(data)), values(codes))
    assert Schema.from_json(json.loads(json.dumps(declared.to_json()))) == declared


@pytest.mark.parametrize("dtype", ["Int64", "UInt8", "Float32", "boolean"])
def test_nullable_dtypes(dtype):
    X = pd.DataFrame({"a": pd.array([1, None, 0], dtype)})
    assert_array_equal(values(infer_schema(X)[1])[:, 0], [1, NAN, 0])


@each_library
def test_wide_mixed_frames(make):
    expected = np.random.default_rng(0).integers(9, size=(3, 1200))
    data = {
        f"c{i}": (column * (1.0 if i % 2 else 1)).tolist() for i, column in enumerate(expected.T)
    }
    schema, matrix = infer_schema(make(data))
    assert len(matrix.blocks) == 2 or make is LIBRARIES["objects"]
    assert_array_equal(values(matrix), expected)
    needed = np.arange(0, 1200, 7)
    assert_array_equal(read_back(schema, make(data), needed), expected[:, needed])


def test_an_instant_reads_the_same_in_any_unit_and_zone():
    ticks = np.random.default_rng(0).integers(-(2 * 10**12), 2 * 10**12, 200)
    naive = pd.Series(ticks.astype("M8[ms]"))
    schema, matrix = infer_schema(naive.to_frame("t"))
    np.testing.assert_allclose(values(matrix)[:, 0], ticks / 1000, rtol=1e-15)
    for unit in ("ms", "us", "ns"):
        X = naive.dt.as_unit(unit).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").to_frame("t")
        for frame in (X, X.astype(object), pl.from_pandas(X), pa.table(X)):
            assert_array_equal(read_back(schema, frame), values(matrix))


@each_library
def test_merged_integers_are_reported(make):
    X = make({"id": [2**60, 2**60 + 1]})
    with pytest.raises(ValueError, match="'id' holds integers beyond"):
        infer_schema(X)
    assert infer_schema(X, ["id"])[0].levels == {0: (2**60, 2**60 + 1)}
    infer_schema(make({"id": [2**60, 2**61]}))


class FrameWithoutBlocks(pd.DataFrame):
    """Only pandas itself can reach its block manager."""

    refusals = 0

    def __getattribute__(self, name):
        if name == "_mgr" and sys._getframe(1).f_globals["__name__"].startswith("leanforest"):
            FrameWithoutBlocks.refusals += 1
            raise AttributeError(name)
        return super().__getattribute__(name)


def test_a_pandas_fit_needs_no_private_attribute(rng):
    numbers = rng.integers(0, 5, 80)
    days = pd.to_datetime(numbers, unit="D")
    frame = pd.DataFrame(rng.random((80, 3))).add_prefix("x")
    frame = frame.assign(count=numbers, flag=numbers > 2, day=days, zoned=days.tz_localize("CET"))
    frame = frame.assign(text=numbers.astype(str), span=days - days[0], last=rng.random(80))
    for dtype in "category", "Int64", "int64[pyarrow]", "object", "Sparse[int]", "float32":
        frame[dtype] = pd.Series(rng.permutation(numbers)).astype(dtype)
    y, hidden = rng.random(80), FrameWithoutBlocks(frame)
    expected = RandomForestRegressor(5, random_state=0).fit(frame, y)
    found = RandomForestRegressor(5, random_state=0).fit(hidden, y)
    assert_array_equal(found.encode(hidden), expected.encode(frame))
    assert_array_equal(found.predict(hidden), expected.predict(frame))
    assert FrameWithoutBlocks.refusals
