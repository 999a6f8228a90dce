"""What a schema requires at prediction, and how it is stored."""

import copy
import json
import pickle
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.utils import estimator_checks
from support.matrices import NAN, read_back

from leanforest._data.conversion import convert
from leanforest._data.inference import infer_schema
from leanforest._data.schema import Schema

pytestmark = pytest.mark.filterwarnings("error")


def test_columns_at_prediction():
    X = pd.DataFrame({"a": [1.0, 2], "b": ["x", "y"], "c": [3, 4]})
    schema, needed = infer_schema(X)[0], np.array([1, 2])
    assert_array_equal(read_back(schema, X[["c", "b"]], needed), [[0, 3], [1, 4]])
    assert_array_equal(read_back(schema, X.assign(a="junk"), needed), [[0, 3], [1, 4]])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_array_equal(read_back(schema, X.to_numpy(), needed), [[0, 3], [1, 4]])
    with pytest.warns(UserWarning, match="fitted without feature names"):
        read_back(infer_schema(X.to_numpy())[0], X)
    gaps = X.assign(a=pd.array([None, None], "string"), b=NAN, c=pd.NaT)
    assert_array_equal(read_back(schema, gaps), [[NAN, -1, NAN]] * 2)
    for changed, message in [
        (X[["a", "b"]], "missing columns that Model needs: 'c'"),
        (X.assign(a="one"), "'a' holds text, but held numbers"),
        (X.assign(b=1), "'b' holds numbers, but held text"),
        (X.assign(c=pd.Timestamp(0)), "'c' holds dates"),
        (X[["a", "b", "c", "a"]], "duplicate column names: 'a'"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_back(schema, changed)
    with pytest.raises(TypeError, match="string names"):
        infer_schema(X.rename(columns={"a": 0}))
    with pytest.raises(TypeError, match="collect"):
        infer_schema(pl.LazyFrame({"a": [1]}))


class Reader(BaseEstimator):
    def fit(self, X, y):
        self.schema_ = infer_schema(X)[0]
        self.n_features_in_ = self.schema_.n_features
        return self

    def predict(self, X):
        return np.zeros(convert(self.schema_, X, owner="Reader").n_rows)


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
    return infer_schema(X, ["c"])[0]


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
