"""PLINK's missing codes in a joined table, in training and in later batches."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from support.genotypes import COUNTS, forest

import leanforest as lf

IDS = [f"s{row}" for row in range(4)]


@pytest.fixture
def genotypes(as_genotypes):
    return as_genotypes(COUNTS[:4, :1])


@pytest.mark.parametrize(
    ("key", "values", "options", "expected"),
    [
        ("IID", [0, 1, 2, -9], {}, [nan, 1, 2, nan]),
        ("IID", [0, 1, 1, -9], {}, [0, 1, 1, nan]),
        ("IID", [-12.5, -9, 0, 2], {}, [-12.5, nan, 0, 2]),
        ("IID", [0, 1, 2, -999], {"missing": [-999]}, [nan, 1, 2, nan]),
        ("IID", [0, 1, 2, -9], {"numeric": ["v"]}, [0, 1, 2, -9]),
        ("IID", [0, 1, 2, -9], {"numeric": ["v"], "missing": [-9]}, [0, 1, 2, nan]),
        ("id", [0, 1, 2, 2], {}, [0, 1, 2, 2]),
        ("id", [-9, -8, 0, 2], {}, [-9, -8, 0, 2]),
        ("id", [-9, -1.5, 0, 2], {}, [nan, -1.5, 0, 2]),
    ],
)
def test_targets_and_covariates_are_read_alike(genotypes, key, values, options, expected):
    table = pd.DataFrame({key: IDS, "v": values})
    assert_array_equal(genotypes.join(table, covariates="v", **options).X.covariates["v"], expected)
    joined = genotypes.join(table, target="v", **options)
    assert joined.y.tolist() == [value for value in expected if not np.isnan(value)]
    assert joined.y.dtype == table["v"].dtype


def test_a_batch_is_read_as_training_was(genotypes, tmp_path):
    names = ["sex", "children", "dose", "celsius"]
    columns = [[0, 1, 2, 1], [0, 1, 2, 5], [0, 1, 2, -99], [-9, 3, 4, 5]]
    table = pd.DataFrame(dict(zip(names, columns, strict=True)), pd.Index(IDS, name="IID"))
    X = genotypes.join(table, covariates=names, missing=[-99], numeric=["dose", "celsius"]).X
    model = forest().fit(X, [1, 2, 3, 4])
    model.save(tmp_path / "model.lf")
    expected = np.array([[nan, 1, 2, 1], [0, 1, 2, 5], [0, 1, 2, nan], [-9, 3, 4, 5]]).T
    unpacked = forest().fit(X.to_frame(), [1, 2, 3, 4])
    for same in lf.load(tmp_path / "model.lf"), pickle.loads(pickle.dumps(model)), unpacked:
        for rows in [0, 1], [2, 1, 0], [3]:
            batch = genotypes[rows].join(table.iloc[rows], covariates=names[::-1]).X
            assert_array_equal(same.encode(batch[::-1])[:, 1:], expected[rows[::-1]])


def test_a_model_that_learned_the_codes_as_numbers_is_given_them(genotypes):
    table = pd.DataFrame({"IID": IDS, "v": [0, 1, 2, -9]})
    model = forest().fit(table[["v"]], [1, 2, 3, 4])
    assert_array_equal(model.encode(genotypes.join(table, covariates="v").X), table[["v"]])


def test_each_joined_table_keeps_its_own_codes(genotypes):
    first = pd.DataFrame({"id": IDS, "celsius": [-9, -12, 0, 2]})
    second = pd.DataFrame({"IID": IDS, "age": [-9, 30, 40, 50]})
    X = genotypes.join(first, covariates="celsius").X.join(second, covariates="age").X
    assert_array_equal(X.covariates.T, [[-9, -12, 0, 2], [nan, 30, 40, 50]])
