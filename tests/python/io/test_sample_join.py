"""Joining a table of phenotypes to genotypes by sample id."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.genotypes import COUNTS, Y, forest


def test_phenotypes_and_covariates_join_in_any_order(as_genotypes):
    genotypes, region = (
        as_genotypes(COUNTS),
        np.array(["north", "south", "east"])[np.arange(131) % 3],
    )
    y = np.where(np.arange(131) % 10 == 0, np.nan, Y + 3 * (region == "south"))
    table = pd.DataFrame({"#IID": genotypes.samples, "y": y, "region": region, "age": Y.round()})
    shuffled = pd.concat([table[:-2], table[:1].assign(**{"#IID": "stranger"})]).sample(
        frac=1, random_state=0
    )
    joined = genotypes.join(shuffled, target="y", covariates=["region", "age"])
    kept = np.flatnonzero(~np.isnan(y[:-2]))
    assert joined.n_dropped == 131 - len(kept) == 15
    assert_array_equal(joined.X.samples, genotypes.samples[kept])
    assert_array_equal(joined.y, y[kept])

    frame = pd.DataFrame(COUNTS).add_prefix("rs").assign(region=region, age=Y.round())
    model, expected = forest().fit(joined.X, joined.y), forest().fit(frame.iloc[kept], y[kept])
    with pytest.warns(UserWarning, match="2 samples are not in the table.*'s129'"):
        new = genotypes.join(shuffled, covariates=["age", "region"])
    frame.loc[129:, ["region", "age"]] = np.nan
    assert (new.y, new.n_dropped) == (None, 0)
    assert_array_equal(model.predict(new.X), expected.predict(frame))
    with pytest.raises(ValueError, match=r"missing columns .*'region', 'age'"):
        model.predict(genotypes)


def test_ids_as_numbers_in_the_index_or_within_families(as_genotypes):
    genotypes = as_genotypes(COUNTS[:3], fam=[f"0 {id_} 0 0 0 0" for id_ in ("007", "8", "10")])
    table = pd.DataFrame({"mouse": [10, np.nan, 7], "y": ["a", "b", "c"]})
    for joined in (
        genotypes.join(table, target="y", id_column="mouse"),
        genotypes.join(table.set_index("mouse"), target="y"),
    ):
        assert joined.y.tolist() == ["c", "a"]
    assert genotypes[[0, 0]].join(table, target="y", id_column="mouse").y.tolist() == ["c", "c"]

    genotypes = as_genotypes(COUNTS[:3], fam=["a 1 0 0 0 0", "b 1 0 0 0 0", "b 2 0 0 0 0"])
    table = pd.DataFrame({"FID": ["b", "a", "b"], "IID": [2, 1, 1], "y": [3, 1, 2]})
    assert genotypes.join(table, target="y").y.tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match=r"Several samples have the ids '1'.*FID"):
        genotypes.join(table[:2].drop(columns="FID"), target="y")


def test_iid_is_the_key_in_the_index_or_a_column(as_genotypes):
    genotypes = as_genotypes(COUNTS[:3])
    table = pd.DataFrame({"FID": "0", "IID": ["s2", "s0", "s1"], "sample": "blood", "y": [3, 1, 2]})
    for indexed in table, table.set_index("IID"), table.set_index(["FID", "IID"]):
        assert genotypes.join(indexed, target="y").y.tolist() == [1, 2, 3]


def test_a_column_of_names_never_displaces_the_id(as_genotypes):
    ids = ["s0", "s1", "s2"]
    table = pd.DataFrame({"sample_name": ids[::-1], "_id": ids[::-1], "id": ids, "y": [1, 2, 3]})
    for indexed in table, table.set_index("id"), table.set_index("id").rename_axis(None):
        assert as_genotypes(COUNTS[:3]).join(indexed, target="y").y.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"IID": ["s1", "s1"]}, {}, "several rows .*'s1'"),
        ({"IID": ["x", "y"]}, {}, "No sample is in the table.*'s0'.*'x'"),
        ({"name": ["s1", "s2"]}, {}, "id_column"),
        ({"id": ["s1"], "hdl": [1]}, {"target": "hdll"}, "Did you mean 'hdl'"),
        ({"id": ["s1"], "y": [np.nan]}, {"target": "y"}, "No sample has a value"),
        ({"id": ["s1"], "y": [1]}, {"target": "y", "covariates": ["y"]}, "cannot be a covariate"),
        ({"id": ["s1"], "rs1": [1]}, {"covariates": ["rs1"]}, "name of another feature"),
    ],
)
def test_a_join_that_cannot_be_right_is_refused(as_genotypes, columns, options, message):
    with pytest.raises(ValueError, match=message):
        as_genotypes(COUNTS).join(pd.DataFrame(columns), **options)


def with_ids(as_genotypes, ids, families=None):
    fam = [f"{family} {id_} 0 0 0 0" for family, id_ in zip(families or ids, ids, strict=True)]
    return as_genotypes(COUNTS[: len(ids)], fam=fam)


@pytest.mark.parametrize(
    ("own", "other"),
    [
        (["001", "020", "300"], ["1", "20", "300"]),
        (["1", "20", "300"], ["001", "020", "300"]),
        (["01", "2", "100000"], ["1.0", "2.0", "1e+05"]),
        (["001", "2a", "b-3"], ["X001", "X2a", "b.3"]),
        (["1", "2", "c"], ["X01", "X02", "c"]),
        (["7", "007", "8"], ["7", "007", "8"]),
        (["1", "2", "9007199254740993"], [1, 2.0, 9007199254740993]),
    ],
)
def test_respelled_ids_find_their_samples(as_genotypes, own, other):
    table = pd.DataFrame({"IID": pd.Series(other, dtype=object), "y": [10, 20, 30]})
    assert with_ids(as_genotypes, own).join(table[::-1], target="y").y.tolist() == [10, 20, 30]


def test_ids_that_merely_look_alike_stay_apart(as_genotypes):
    table = pd.DataFrame({"IID": ["5", "12", "1.1", "a.b", "7"], "y": [10, 20, 30, 40, 50]})
    genotypes = with_ids(as_genotypes, ["5", "X12", "1.10", "a-b", "7", "007"])
    assert genotypes.join(table, target="y").X.samples.tolist() == ["5", "7"]


@pytest.mark.parametrize(
    ("own", "other"),
    [(["07", "007", "8"], ["7", "8"]), (["7", "007", "08"], ["7", "8"]), (["7", "007"], [7, 8])],
)
def test_a_lost_spelling_that_fits_two_samples_is_refused(as_genotypes, own, other):
    with pytest.raises(ValueError, match=r"'007'.* differ only in spelling"):
        with_ids(as_genotypes, own).join(pd.DataFrame({"IID": other, "y": [3, 4]}), target="y")


@pytest.mark.parametrize(
    ("own", "other", "expected"),
    [
        ("nnn", "nsn", [10, 30]),
        ("nss", "000", [10, 20, 30]),
        ("nss", "123", [10, 20, 30]),
        ("000", "nss", [10, 20, 30]),
        ("123", "000", [10, 20, 30]),
        (["01", "01", "02"], [1, 1, 2], [10, 20, 30]),
        # Here family 1 is a family, though its member is called 1 too.
        ("111", "211", [20, 30]),
    ],
)
def test_samples_of_different_families_are_never_paired(as_genotypes, own, other, expected):
    table = pd.DataFrame({"FID": list(other), "IID": [1, 2, 3], "y": [10, 20, 30]})
    assert with_ids(as_genotypes, "123", own).join(table, target="y").y.tolist() == expected


def test_another_cohort_that_is_numbered_alike_is_refused(as_genotypes):
    table = pd.DataFrame({"FID": "s", "IID": [1, 2, 3], "y": [10, 20, 30]})
    with pytest.raises(ValueError, match=r"other families \(FID\)"):
        with_ids(as_genotypes, "123", "nnn").join(table, target="y", id_column="IID")


@pytest.mark.parametrize("counter", ["No", "index", "Unnamed: 0", "rownames", "X"])
@pytest.mark.parametrize("numbers", [[1, 2, 3], [4, 1, 2]])
def test_a_counter_is_never_matched_to_ids(as_genotypes, counter, numbers):
    genotypes = with_ids(as_genotypes, "1234")
    table = pd.DataFrame({counter: numbers, "mouse_id": [3, 2, 1], "y": [30, 20, 10]})
    for indexed in table, table.set_index(counter), table.set_index([counter, "mouse_id"]):
        assert genotypes.join(indexed, target="y").y.tolist() == [10, 20, 30]
    alone = table.drop(columns="mouse_id").set_index(counter)
    with pytest.raises(ValueError, match=r"seems to number the rows.*id_column"):
        genotypes.join(alone, target="y")
    assert len(genotypes.join(alone, target="y", id_column=counter).y) == 3


def test_numbers_in_order_are_doubted_only_beside_another_key(as_genotypes):
    genotypes, table = (
        with_ids(as_genotypes, "123"),
        pd.DataFrame({"id": [1, 2, 3], "y": [5, 6, 7]}),
    )
    for alone in table, table[["y"]].set_axis(genotypes.samples):
        assert genotypes.join(alone, target="y").y.tolist() == [5, 6, 7]
    with pytest.raises(ValueError, match="differently"):
        genotypes.join(table.assign(mouse_id=[3, 1, 2]), target="y")


def test_the_key_is_the_column_that_fits_the_samples(as_genotypes):
    genotypes = with_ids(as_genotypes, "abc")
    table = pd.DataFrame({"sample_id": list("xyz"), "id": list("cba"), "y": [30, 20, 10]})
    joined = genotypes.join(table, target="y")
    assert (joined.y.tolist(), joined.key) == ([10, 20, 30], ("id",))
    with pytest.raises(ValueError, match=r"'sample_id' and .*'id' pair .* differently.*id_column"):
        genotypes.join(table.assign(sample_id=list("abc")), target="y")


def test_a_join_says_what_each_side_lost(as_genotypes, caplog):
    table = pd.DataFrame({"FID": "0", "IID": list("abxyz"), "y": [1.5, np.nan, 3, 4, 5]})
    joined = with_ids(as_genotypes, "abc").join(table, target="y")
    assert (joined.key, joined.n_dropped) == (("FID", "IID"), 2)
    assert (joined.n_not_in_table, joined.n_not_genotyped) == (1, 3)
    assert "by 'IID' within 'FID'. Without a partner: 1 in the genotypes and 3 in" in caplog.text
    assert not np.shares_memory(joined.y, table["y"].to_numpy())


@pytest.mark.parametrize("seed", range(20))
def test_each_sample_gets_its_own_row_however_the_table_is_written(as_genotypes, seed):
    rng, n_samples = np.random.default_rng(seed), len(COUNTS)
    has_families, is_respelled, has_counter = rng.random(3) < 0.5
    numbers = np.arange(n_samples) % 9 + 1 if has_families else 1 + rng.permutation(900)[:n_samples]
    families = [f"F{row // 9}" if has_families else "0" for row in range(n_samples)]
    ids = [f"{number:04}" for number in numbers]
    fam = [f"{family} {id_} 0 0 0 -9" for family, id_ in zip(families, ids, strict=True)]
    table = pd.DataFrame({"IID": numbers if is_respelled else ids, "y": np.arange(n_samples) + 0.5})
    kept = rng.permutation(n_samples)[: rng.integers(60, n_samples + 1)]
    table = (table.assign(FID=families) if has_families else table).iloc[kept]
    if has_counter:
        table = table.assign(rownames=1 + np.arange(len(kept)))
    table = table.sample(frac=1, axis=1, random_state=seed)
    joined = as_genotypes(COUNTS, fam=fam).join(table, target="y")
    assert_array_equal(joined.y, np.sort(kept) + 0.5)
    assert_array_equal(np.asarray(joined.X), COUNTS[np.sort(kept)])
    assert (joined.n_not_in_table, joined.n_not_genotyped) == (n_samples - len(kept), 0)
