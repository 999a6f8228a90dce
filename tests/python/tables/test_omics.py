"""Features in rows, GEO, R's tables, repeated names and detection limits."""

import gzip

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import leanforest
from leanforest import ComponentwiseBoostingRegressor, RandomForestRegressor, read_table

MATRIX = [
    ["probe", "Symbol", "remark", "Length", "S1", "S2", "S3", "pathway"],
    ["p1", "TP53", "a guard", 1200, 0.5, 1.5, None, "cell cycle"],
    ["p2", "MYC", None, 800, 2, "<1", None, "growth"],
    ["p3", "MYC", "again", 700, 3.25, 4, None, "growth"],
    ["tissue", None, None, None, "liver", "lung", "liver", None],
]


@pytest.mark.parametrize(
    "options",
    [{"features_in_rows": True}, {"samples": ["S3", "S9", "S1"]}, {"target": "Tissue"}],
    ids=str,
)
def test_features_in_rows(read_rows, options):
    frame = read_rows(MATRIX, **options)
    assert frame.index.tolist() == ["S1", "S2", "S3"] and frame.index.name == "sample_id"
    assert frame.pop("tissue").tolist() == ["liver", "lung", "liver"]
    assert list(frame) == ["p1", "p2", "p3"]
    np.testing.assert_allclose(frame, [[0.5, 2, 3.25], [1.5, 1, 4], [np.nan] * 3], 1e-5)


def test_another_annotation_can_name_the_features(read_rows):
    options = {"features_in_rows": True, "ids": ["symbol"]}
    with pytest.raises(ValueError, match="repeated name, 'MYC', ''; drop"):
        read_rows(MATRIX, **options)
    frame = read_rows(MATRIX, drop=["MYC", "", "S3"], **options)
    assert frame.to_dict() == {"TP53": {"S1": 0.5, "S2": 1.5}}
    model = RandomForestRegressor(2).fit(frame, [0, 1])
    assert read_rows([row[:5] for row in MATRIX], model=model).to_dict() == {"TP53": {"S1": 0.5}}


def test_a_fault_is_named_by_its_place_in_the_file(read):
    with pytest.raises(ValueError, match="'x' in row 'g2', column 'S3'"):
        read("gene,S1,S2,S3\ng1,1,2,3\ng2,1,2,x\ng3,1,2,3\n", features_in_rows=True)


def test_genotypes_in_rows(read):
    frame = read("chr,snp,pos,a,b\nX,rs1,100,AA,AG\nX,rs2,200,CC,CC\n", samples=["a", "b"])
    assert frame.to_dict("list") == {"rs1": ["AA", "AG"], "rs2": ["CC", "CC"]}


@pytest.mark.parametrize("place", ["index", "first", "last"])
def test_features_in_the_rows_of_parquet(tmp_path, rng, place):
    X = pd.DataFrame(rng.normal(size=(3, 4)).astype("f4"), list("abc"), list("wxyz"))
    stored = X.T.rename_axis("feature")
    stored = {"index": stored, "first": stored.reset_index()}.get(
        place, stored.reset_index()[[*"abc", "feature"]]
    )
    stored.to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet", samples=X.index).to_dict() == X.to_dict()


def test_numbered_samples_beside_numbered_features(read):
    def table(n_rows, n_columns):
        frame = pd.DataFrame(0.5, range(1, n_rows + 1), range(1, n_columns + 1))
        return frame.to_csv()

    samples = [f"{number:03}" for number in range(1, 13)]
    assert read(table(12, 50), samples=samples).shape == (12, 50)
    assert read(table(50, 12), samples=samples).shape == (12, 50)
    with pytest.raises(ValueError, match=r"both in its header and in a column.*features_in_rows"):
        read(table(12, 13), samples=samples)
    assert read(table(12, 13), samples=samples, features_in_rows=False).shape == (12, 13)


def test_a_level_is_not_taken_for_the_name_of_a_row(read):
    with pytest.raises(ValueError, match="no column is named 'case'"):
        read("status,x\ncase,1\ncontrol,2\ncase,3\ncontrol,4\ncase,5\n", target="case")


SERIES = [
    ["!Series_title", "A study, in full; of livers"],
    *[["!Series_summary", "More."]] * 40,
    [],
    ["!Sample_title", "one", "two", "three"],
    ["!Sample_characteristics_ch1", "state: tumour", "age: 61", "state: normal"],
    ["!Sample_characteristics_ch1", "age: 50", "state: tumour", ""],
    ["!series_matrix_table_begin"],
    ["ID_REF", "GSM1", "GSM2", "GSM3"],
    ["1007_s_at", 0.5, 1.5, 2.5],
    ["1053_at", 3, "null", 4],
    ["!series_matrix_table_end"],
]


def test_a_series_matrix_hands_out_its_characteristics_only_by_name(read_rows):
    frame = read_rows(SERIES)
    assert frame.index.tolist() == ["GSM1", "GSM2", "GSM3"]
    assert frame.fillna(-1).to_dict("list") == {"1007_s_at": [0.5, 1.5, 2.5], "1053_at": [3, -1, 4]}
    frame = read_rows(SERIES, target="state", numeric=["age"])
    assert list(frame) == ["1007_s_at", "1053_at", "state", "age"]
    assert frame["state"].tolist() == ["tumour", "tumour", "normal"]
    assert frame["age"].fillna(-1).tolist() == [50, 61, -1]
    with pytest.raises(ValueError, match="cut short"):
        read_rows(SERIES[:-1])


def test_a_series_matrix_quoted_as_geo_does(read):
    def quoted(cell):
        return f'"{cell}"' if isinstance(cell, str) and cell[:1] != "!" else str(cell)

    rows = [["!Series_summary", 'The "big" study of 5" livers'], *SERIES]
    text = "".join("\t".join(map(quoted, row)) + "\n" for row in rows)
    frame = read(gzip.compress(text.encode()), "GSE1_series_matrix.txt.gz", target="state")
    assert frame.loc["GSM3"].tolist() == [2.5, 4, "normal"]


@pytest.mark.parametrize("delimiter", [" ", "\t", ",", ";"])
@pytest.mark.parametrize("quote", ['"', ""])
@pytest.mark.parametrize("names", [("1", "2", "3"), ("S1", "S2", "S3"), ("a.1", "b.2", "c.3")])
@pytest.mark.parametrize(
    "columns",
    [
        {"x": [0.5, 1.5, 2.5]},
        {"group": ["case", "control", "case"]},
        {"group": ["case", "control", "other"], "town": ["Ulm", "Rome", "Oslo"]},
        {"town": ["Ulm", "Rome", "Oslo"], "x": [1, 2.5, 3]},
    ],
    ids=str,
)
def test_write_table(read, columns, names, quote, delimiter):
    rows = [list(columns), *zip(names, *columns.values(), strict=True)]
    cells = ([f"{quote}{c}{quote}" if isinstance(c, str) else str(c) for c in r] for r in rows)
    frame = read("".join(delimiter.join(row) + "\n" for row in cells))
    assert frame.to_dict("list") == columns and tuple(frame.index) == names


def test_write_table_with_escaped_quotes_and_gaps(read):
    frame = read('"a b" "x"\n"r1" "say \\"hi\\" twice" NA\n"r2" "" 2\n"r3" "a\\"" 3\n')
    assert frame["a b"].tolist() == ['say "hi" twice', None, 'a"']
    assert frame["x"].tolist()[1:] == [2, 3]


def test_a_repeated_name_matters_only_if_it_is_read(read_rows):
    rows = [["x", "1-Mar", "1-Mar", "y"], [1, 2, 3, 4], [5, 6, 7, 8]]
    assert list(read_rows(rows, drop=["1-mar"])) == ["x", "y"]
    X = read_rows(rows, columns=["x"])
    assert read_rows(rows, model=RandomForestRegressor(2).fit(X, [0, 1])).equals(X)
    model = RandomForestRegressor(2).fit(X.set_axis(["1-Mar"], axis=1), [0, 1])
    for options in {}, {"target": "1-Mar"}, {"model": model}:
        with pytest.raises(ValueError, match="several columns are named '1-Mar'"):
            read_rows(rows, **options)


def test_a_name_in_another_case_never_takes_another_feature(read):
    model = RandomForestRegressor(2).fit(pd.DataFrame({"Ab": [1, 2], "ab": [2, 1]}), [0, 1])
    assert read("ab,Ab\n1,2\n", model=model).to_dict("list") == {"ab": [1], "Ab": [2]}
    assert read("ab,x\n1,2\n", model=model, partial=True).to_dict("list") == {"ab": [1]}
    with pytest.raises(ValueError, match="no column is named 'Ab'"):
        read("ab,x\n1,2\n", model=model)
    with pytest.raises(ValueError, match="'AB' fits both"):
        read("AB,x\n1,2\n", model=model)


@pytest.mark.parametrize(
    "cells",
    [
        ["<0.09", "< 0.10", 0.1, 7, 500, ">500"],
        ["≤0,5", "0,5", "1,5", "≥1,5"],
        ["<-2", -2, "<=0", 0, ">=0"],
        ["<LOD", 0.001, 7, ">ULOQ"],
        ["< lloq", -3.5, 2, "OOR >"],
        ["BLQ", 0, "<0.5", 0.5],
        ["below detection limit", 3],
    ],
    ids=str,
)
def test_limits_order_against_measured_values(read_rows, cells):
    x = read_rows([["y", "x"], *([1, cell] for cell in cells)])["x"].to_numpy("f4")
    assert (np.diff(x) > 0).all() and np.abs(x).max() < 501


def test_limits_in_parquet(tmp_path):
    pd.DataFrame({"x": ["<LOD", "2.5", ">9"], "y": 1.0}).to_parquet(tmp_path / "t.parquet")
    np.testing.assert_allclose(read_table(tmp_path / "t.parquet")["x"], [0, 2.5, 9], 1e-5)


def test_two_sides_of_a_cut_are_labels(read):
    assert read("age,y\n<65,1\n>=65,2\n<65,3\n")["age"].tolist() == ["<65", ">=65", "<65"]


@pytest.mark.parametrize(
    "estimator", [RandomForestRegressor(random_state=0), ComponentwiseBoostingRegressor()]
)
@pytest.mark.parametrize("lowest", [-8, 3])
def test_a_batch_gets_the_limits_of_training(read, tmp_path, estimator, lowest):
    cells = ["<LOD"] * 10 + [lowest + step / 2 for step in range(20)] + [">ULOQ"] * 10
    table = read("x,y\n" + "".join(f"{c},{y}\n" for y, c in enumerate(cells)), target="y")
    X = table.drop(columns="y")
    clone(estimator).fit(X, table["y"]).save(tmp_path / "model.lf")
    model = leanforest.load(tmp_path / "model.lf")
    for content, rows in ("x\n<LOD\n", [0]), ("x\n>ULOQ\n<LLOQ\n", [-1, 0]):
        batch = read(content, model=model)
        assert batch["x"].tolist() == X["x"].iloc[rows].tolist()
    assert model.predict(batch)[0] > 30 and model.predict(batch)[1] < 10


def test_a_limit_that_training_never_met(read):
    X = pd.DataFrame({"x": np.arange(-20.0, 20)})
    forest = RandomForestRegressor(random_state=0).fit(X, X["x"])
    batch = read("x\n<LOD\n>ULOQ\n", model=forest)
    np.testing.assert_array_equal(forest.predict(batch), forest.predict(X.iloc[[0, -1]]))
    with pytest.raises(ValueError, match="'x' names a limit without its number"):
        read("x\n<LOD\n", model=ComponentwiseBoostingRegressor().fit(X, X["x"]))


@pytest.mark.parametrize("options", [{"features_in_rows": True}, {"samples": ["S2"]}], ids=str)
def test_no_sample_is_taken_for_an_annotation(read, options):
    lines = ["S1,S2,S3,S4,feature", "0.5,1,failed,\u22121,a", "1.5,2,failed,\u22122,b"]
    frame = read("\n".join([*lines, "2.5,failed,failed,3,c"]), missing=["failed"], **options)
    assert frame.index.tolist() == ["S1", "S2", "S3", "S4"] and list(frame) == ["a", "b", "c"]
    np.testing.assert_array_equal(frame["b"], [1.5, 2, np.nan, -2])


def test_features_in_rows_need_names(read):
    with pytest.raises(ValueError, match="no column names them"):
        read("S1,S2\n1,2\n3,4\n", samples=["S1", "S2"])
