"""A 0, a -9 or a NONE is missing only where the table's layout or its values say so."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.plink_files import random_counts, write_plink

import leanforest as lf
from leanforest.cli._arguments import make_parser
from leanforest.cli._data import read_training

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

ROWS = np.arange(24)
IDS, THIRDS, CHANGE = [f"s{row}" for row in ROWS], ROWS % 3, ROWS - 12
SOURCES = ["p.txt", "x.csv --phenotypes p.txt", "g.bed --phenotypes p.txt"]


@pytest.fixture(params=SOURCES)
def read(request, tmp_path):
    """Write the columns as a table, and read it alone or joined."""
    write_plink(tmp_path / "g", random_counts(24, 2), fam=[f"0 {id_} 0 0 1 -9" for id_ in IDS])
    pd.DataFrame({"IID": IDS, "x": ROWS / 7}).to_csv(tmp_path / "x.csv", index=False)

    def read(columns, options="", sep=",", covariates="age"):
        pd.DataFrame(columns).assign(age=ROWS + 0.5).to_csv("p.txt", sep=sep, index=False)
        options += f" --covariates {covariates}" * ("--phenotypes" in request.param)
        words = f"fit {request.param} --target y --out out {options}".split()
        data = read_training(make_parser().parse_args(words))
        return getattr(data.X, "covariates", data.X), data.y

    return read


def test_a_clinical_table_with_iid_keeps_its_values(read):
    drug = np.where(THIRDS, "statin", "NONE")
    columns = {"IID": IDS, "y": CHANGE, "parity": THIRDS, "drug": drug, "sex": THIRDS}
    X, y = read(columns, "--task regression", covariates="parity drug sex")
    assert_array_equal(y, CHANGE)
    assert_array_equal(X["parity"], THIRDS)
    assert_array_equal(X["drug"], drug)
    assert_array_equal(X["sex"], np.where(THIRDS, THIRDS, np.nan))


@pytest.mark.parametrize(
    ("ids", "y", "options"),
    [
        ({"IID": IDS}, THIRDS, ""),
        ({"FID": 0, "IID": IDS}, np.maximum(ROWS % 4 - 1, 0), ""),
        ({"FID": 0, "IID": IDS}, THIRDS, "--task regression"),
    ],
)
def test_a_doubtful_target_is_refused_until_an_option_settles_it(read, ids, y, options):
    columns = {**ids, "y": y, "smokes": ROWS % 2}
    with pytest.raises(ValueError, match=r"--numeric.*'y=0'.*--missing"):
        read(columns, options)
    assert_array_equal(read(columns, f"{options} --numeric y")[1], y)
    X, kept = read(columns, f"{options} --missing y=0", covariates="smokes")
    assert_array_equal(kept, y[y > 0])
    assert_array_equal(X["smokes"], (ROWS % 2)[y > 0])


@pytest.mark.parametrize("sep", [" ", "\t"])
def test_plink_2_needs_no_family(read, sep):
    assert_array_equal(read({"IID": IDS, "y": THIRDS}, sep=sep)[1], THIRDS[THIRDS > 0])


def test_allele_counts_keep_their_zeros(read):
    columns = {"FID": 0, "IID": IDS, "PAT": 0, "MAT": 0, "y": ROWS / 3, "rs1_A": THIRDS}
    assert_array_equal(read(columns, sep=" ", covariates="rs1_A")[0]["rs1_A"], THIRDS)


def test_columns_that_are_picked_are_no_covariates():
    pd.DataFrame({"FID": 0, "IID": IDS, "snp": THIRDS}).to_csv("p.txt", sep=" ", index=False)
    assert_array_equal(lf.read_table("p.txt", columns=["snp"])["snp"], THIRDS)


def test_a_model_without_codes_is_given_minus_nine_with_a_warning(caplog):
    frame = pd.DataFrame({"IID": IDS, "change": CHANGE})
    frame.to_csv("p.csv", index=False)
    model = lf.RandomForestRegressor(2, random_state=0).fit(frame[["change"]], ROWS)
    assert_array_equal(lf.read_table("p.csv", model=model)["change"], CHANGE)
    assert "-9 is a number" in caplog.text
