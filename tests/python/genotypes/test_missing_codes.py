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
        ("#IID", [0, 1, 2, -9], {}, [nan, 1, 2, nan]),
        ("#IID", [0, 1, 1, -9], {}, [0, 1, 1, nan]),
        ("#IID", [-12.5, -9, 0, 2], {}, [-12.5, nan, 0, 2]),
        ("#IID", [0, 1, 2, -999], {"missing": [-999]}, [nan, 1, 2, nan]),
        ("#IID", [0, 1, 2, -9], {"numeric": ["v"]}, [0, 1, 2, -9]),
        ("#IID", [0, 1, 2, -9], {"numeric": ["v"], "missing": [-9]}, [0, 1, 2, nan]),
        ("#IID", [0, 0, 1, 2], {"missing": ["v=0"]}, [nan, nan, 1, 2]),
        ("IID", [0, 1, 2, -9], {}, [nan, 1, 2, nan]),
        ("IID", [-10, -9, 0, 2], {}, [-10, -9, 0, 2]),
        ("IID", [-999, -9, 0, 3], {"missing": [-999]}, [nan, nan, 0, 3]),
        ("id", [0, 1, 2, 2], {"missing": ["v=0"]}, [nan, 1, 2, 2]),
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


@pytest.mark.parametrize(("key", "values"), [("IID", [0, 1, 2, 1]), ("#IID", [0, 0, 1, 2])])
def test_a_doubtful_zero_stays_in_a_covariate_and_is_refused_in_a_target(genotypes, key, values):
    table = pd.DataFrame({key: IDS, "v": values})
    assert genotypes.join(table, covariates="v").X.covariates["v"].tolist() == values
    with pytest.raises(ValueError, match=r"'v' in numeric .* 'v=0' in missing"):
        genotypes.join(table, target="v")


def test_a_spike_of_minus_nine_is_missing_among_other_low_values(as_genotypes):
    genotypes, y = as_genotypes(COUNTS[:8]), [-12.5, -8.1, 3, 5, -9, -9, -9, -9]
    table = pd.DataFrame({"sample": genotypes.samples, "y": y})
    assert genotypes.join(table, target="y").y.tolist() == y[:4]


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
