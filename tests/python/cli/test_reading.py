"""Which rows, columns and values the commands take from their files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cli_data import run
from support.plink_files import random_counts, write_plink

import leanforest
from leanforest.cli._arguments import make_parser
from leanforest.cli._data import read_training

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

N = 24
ROWS = np.arange(N)
ORDER = np.random.default_rng(0).permutation(N)
NAMES = np.array([f"S{row}" for row in ROWS])
X, Y = ROWS + 0.25, ROWS + 0.5
BOTH = "x.csv --phenotypes p.csv --target y"


def read(arguments):
    return read_training(make_parser().parse_args(f"fit {arguments} --out out".split()))


def save(name, columns, rows=ROWS, counter=None):
    frame = pd.DataFrame(columns).iloc[rows]
    if counter is not None:
        frame.insert(0, counter, np.arange(1, len(frame) + 1))
    if name.endswith("csv"):
        frame.to_csv(name, index=False)
    else:
        (frame.to_excel if name.endswith("xlsx") else frame.to_parquet)(name, index=False)


def save_plink(ids=NAMES, families=NAMES, phenotypes=Y):
    fam = [f"{f} {i} 0 0 1 {p}" for f, i, p in zip(families, ids, phenotypes, strict=True)]
    write_plink(Path("g"), random_counts(N, 4), fam=fam)


def assert_paired(data):
    assert data.X.columns.tolist() == ["x"]
    assert_array_equal(data.y, Y)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("counter", ["No", "index", "Unnamed: 0", "rownames", "X", "lfd", "id"])
def test_a_counter_is_neither_the_key_nor_a_feature(counter, suffix):
    save(f"x.{suffix}", {"mouse": NAMES, "x": X}, counter=counter)
    save(f"p.{suffix}", {"mouse": NAMES, "y": Y}, ORDER, counter)
    assert_paired(read(f"x.{suffix} --phenotypes p.{suffix} --target y"))


@pytest.mark.parametrize("counter", ["", "No", "X"])
def test_row_numbers_stay_counters_after_sorting_and_cutting(counter):
    save("x.csv", {counter: 3 * ORDER + 1, "sample_id": NAMES, "x": X})
    save("p.csv", {counter: 3 * ROWS + 1, "id": NAMES, "y": Y}, ORDER)
    assert_paired(read(BOTH))
    assert_paired(read(f"{BOTH} --id sample_id"))
    run(f"fit {BOTH} --folds 0 --out out")
    run("predict out/model.lf x.csv --out new.csv")
    assert list(pd.read_csv("new.csv")) == ["sample_id", "prediction"]


@pytest.mark.parametrize(
    ("own", "other"), [("animal", "animal"), ("animal", "id"), ("id", "animal")]
)
def test_numbers_under_any_name_beat_the_counters(own, other):
    save("x.csv", {own: 1000 + 7 * ROWS, "x": X}, counter="No")
    save("p.csv", {other: 1000 + 7 * ROWS, "y": Y}, ORDER, "No")
    assert_paired(read(BOTH))


@pytest.mark.parametrize("index", [None, True])
def test_the_stored_index_of_a_parquet_file_is_a_counter(index):
    pd.DataFrame({"mouse_id": ROWS + 1.0, "x": X}).to_parquet("x.parquet", index=index)
    shuffled = pd.DataFrame({"mouse_id": ORDER + 1, "y": Y[ORDER]})
    for table in shuffled, shuffled.sort_values("y", ascending=False):
        table.to_parquet("p.parquet", index=index)
        assert_paired(read("x.parquet --phenotypes p.parquet --target y"))


def test_counters_join_only_files_without_an_id():
    save("x.csv", {"rownames": ROWS + 1, "x": X})
    save("p.csv", {"rownames": ROWS + 1, "y": Y}, ORDER)
    assert_paired(read(BOTH))
    save("p.csv", {"rownames": ROWS + 1, "id": ORDER + 1, "y": Y}, ORDER)
    with pytest.raises(ValueError, match=r"'rownames' seems to number the rows of DATA.*--id"):
        read(BOTH)
    assert_paired(read(f"{BOTH} --id rownames"))


def test_keys_that_disagree_are_refused_until_one_is_named():
    save("x.csv", {"sample_id": NAMES, "tube_id": NAMES, "x": X})
    save("p.csv", {"tube_id": NAMES[ORDER], "sample_id": NAMES, "y": Y}, ORDER)
    with pytest.raises(ValueError, match=r"'sample_id' and 'tube_id' pair .* differently.*--id"):
        read(BOTH)
    assert_paired(read(f"{BOTH} --id sample_id --drop tube_id"))


def test_each_file_takes_its_own_name_from_id():
    save("x.csv", {"x": X, "mouse": ROWS + 50})
    save("p.csv", {"y": Y, "animal": ROWS + 50}, ORDER)
    assert_paired(read(f"{BOTH} --id mouse animal"))
    with pytest.raises(ValueError, match=r"Neither .* has 'rat'"):
        read(f"{BOTH} --id mouse rat")


def test_the_notes_give_the_key_and_the_losses():
    save_plink([f"{row:03}" for row in ROWS + 90], ["0"] * N)
    save("p.csv", {"sample": ROWS + 92, "y": Y}, ORDER)
    data = read("g.bed --phenotypes p.csv --target y")
    assert_array_equal(data.y, Y[:-2])
    assert (
        "Joined 22 rows by 'IID' = 'sample'. Without a partner: 2 in the genotypes and 2 in "
        "--phenotypes. 8 ids differ in spelling, as '092' and '92'."
    ) in data.notes


@pytest.mark.parametrize("data", ["g.bed", "x.csv"])
@pytest.mark.parametrize("options", ["", "--id IID", "--groups FID"])
def test_other_families_are_refused_whatever_the_role_of_fid(data, options):
    save_plink(ROWS, ["north"] * N)
    save("x.csv", {"FID": "north", "IID": ROWS, "x": X})
    save("p.csv", {"FID": "south", "IID": ROWS, "y": Y})
    with pytest.raises(ValueError, match=r"other families \(FID\)"):
        read(f"{data} --phenotypes p.csv --target y {options}")


@pytest.mark.parametrize("data", ["g.bed", "x.csv"])
def test_an_exact_name_beats_another_case(data):
    save_plink()
    save("x.csv", {"ID": NAMES, "x": X, "Age": ROWS % 4})
    save("p.csv", {"ID": NAMES, "Id": ROWS // 3, "y": Y, "Y": ROWS // 4, "age": ROWS % 5}, ORDER)
    both = f"{data} --phenotypes p.csv --target y"
    for options in "--groups Id", "--groups Id --id ID":
        assert_array_equal(read(f"{both} {options}").groups, ROWS // 3)
    assert_array_equal(read(f"{both} --groups Y").groups, ROWS // 4)
    assert_array_equal(read(f"{both} --groups ID").groups, ROWS)
    if data == "x.csv":
        kinds = read(f"{both} --covariates age --categorical Age").X.dtypes
        assert (kinds["Age"].kind, kinds["age"].kind) == ("O", "f")


@pytest.mark.parametrize("data", ["g.bed", "x.csv"])
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_plinks_codes_are_missing_in_training_and_in_any_batch(data, suffix):
    save_plink()
    save("x.csv", {"IID": NAMES, "snp": ROWS % 3})
    smoker, age = np.tile([0, 1, 2], 8), np.tile([-9, -999, 40, 50], 6)
    y = np.where(ROWS < 2, -9, 10 * np.isin(smoker, [0, 2]))
    columns = {"FID": 0, "IID": NAMES, "y": y, "smoker": smoker, "age": age}
    save(f"p.{suffix}", columns, ORDER)
    both = f"{data} --phenotypes p.{suffix} --target y --task regression --covariates smoker age"
    found = read(f"{both} --missing -99 -999")
    frame = found.X if data == "x.csv" else found.X.to_frame()
    assert_array_equal(found.y, y[2:])
    assert_array_equal(frame["smoker"], np.where(smoker, smoker, np.nan)[2:])
    assert_array_equal(frame["age"], np.where(age > 0, age, np.nan)[2:])
    assert "snp" not in frame or frame["snp"].notna().all()
    assert any("'smoker'" in note and "missing" in note for note in found.notes)

    run(f"fit {both} --missing -99 -999 --folds 0 --out out")
    save("batch.csv", columns, ROWS[smoker < 2])
    run(f"predict out/model.lf {data} --phenotypes batch.csv --out new.csv")
    expected = leanforest.load("out/model.lf").predict(found.X)
    predicted = pd.read_csv("new.csv")["prediction"][2:]
    assert_allclose(predicted[smoker[2:] < 2], expected[smoker[2:] < 2])


@pytest.mark.parametrize("data", ["g.bed --phenotypes p.csv", "p.csv", "g.bed"])
def test_a_count_keeps_its_zeros_if_it_is_numeric(data):
    save_plink(phenotypes=ROWS % 3)
    save("p.csv", {"FID": 0, "IID": NAMES, "phenotype": ROWS % 3, "x": X})
    assert set(read(f"{data} --target phenotype").y) == {1, 2}
    assert_array_equal(read(f"{data} --target phenotype --numeric phenotype").y, ROWS % 3)


def test_a_fam_of_0_and_1_is_read_and_explained():
    save_plink(phenotypes=np.tile([0, 1, -9, -99], 6))
    data = read("g.bed --target phenotype --missing -99")
    assert data.y.tolist() == [0, 1] * 6
    assert any("--1" in note for note in data.notes)


@pytest.mark.parametrize("data", ["p.csv", "p.csv --id IID cage", "g.bed --phenotypes p.csv"])
def test_a_missing_code_is_no_group(data):
    save_plink()
    save("p.csv", {"IID": NAMES, "cage": np.where(ROWS < 3, -9, ROWS // 2), "x": X, "y": Y})
    with pytest.raises(ValueError, match="'cage' is missing in 3 rows"):
        read(f"{data} --target y --groups cage")
    assert read(f"{data} --target y --groups cage --numeric cage").groups[:4].tolist() == [
        0,
        0,
        0,
        1,
    ]


def test_samples_without_a_family_are_groups_of_their_own():
    save_plink(families=np.where(ROWS < 4, 0, ROWS // 4))
    groups = read("g.bed --target phenotype --groups FID").groups
    assert np.bincount(groups).tolist() == [1] * 4 + [4] * 5


@pytest.mark.parametrize("data", ["g.bed", "x.csv"])
@pytest.mark.parametrize("ids", [NAMES, ROWS + 1])
def test_a_phenotype_file_without_a_header(data, ids):
    save_plink(ids, ids)
    save("x.csv", {"FID": ids, "IID": ids, "x": X})
    Path("p.txt").write_text("".join(f"{ids[at]} {ids[at]}\t{Y[at]} 1\n" for at in ORDER))
    assert_array_equal(read(f"{data} --phenotypes p.txt --target PHENO1").y, Y)


@pytest.mark.parametrize("options", ["", "--features-in-rows"])
def test_features_in_rows_with_a_header_from_r(options):
    genes = pd.DataFrame([X, -X, -X], ["x", "1-Mar", "1-Mar"], [f"X{row:02}.a" for row in ROWS])
    genes.rename_axis("gene").to_csv("x.csv")
    save("p.csv", {"id": [f"{row:02}-a" for row in ROWS], "y": Y}, ORDER)
    assert_paired(read(f"{BOTH} --drop 1-Mar {options}"))
    run(f"fit {BOTH} --drop 1-Mar --folds 0 --out out {options}")
    run(f"predict out/model.lf x.csv --out new.csv {options}")
    assert pd.read_csv("new.csv")["prediction"].corr(pd.Series(Y)) > 0.99
    with pytest.raises(ValueError, match="No sample is in --phenotypes"):
        read(f"{BOTH} --samples-in-rows --id gene")


def test_drop_takes_every_variant_with_the_id():
    bim = ["1 rs1 0 5 A G", "1 rs2 0 6 A G", "1 rs1 0 7 A G"]
    write_plink(Path("g"), random_counts(N, 3), bim, [f"0 {row} 0 0 1 {row}" for row in ROWS])
    assert read("g.bed --target phenotype --drop rs1").X.feature_names.tolist() == ["rs2"]


def test_the_task_is_judged_by_groups(rng):
    """Replicates let noise tell the values of their subjects apart."""
    subject = np.repeat(np.arange(60), 8)
    score = np.repeat(np.arange(10), [1, 3, 5, 9, 13, 12, 8, 5, 3, 1])
    table = pd.DataFrame(rng.normal(size=(60, 200))[subject]).add_prefix("g")
    table.assign(y=score[subject], donor=subject).to_csv("x.csv", index=False)
    assert read("x.csv --target y --groups donor").task.name == "regression"


def test_a_categorical_target_is_classes():
    save("x.csv", {"x": X, "y": ROWS // 2})
    data = read("x.csv --target y --categorical y")
    assert data.task.name == "classification" and "as --categorical says" in data.notes[1]
