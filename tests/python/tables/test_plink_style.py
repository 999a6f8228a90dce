"""Phenotype and covariate files. The values are those that PLINK 1.9 and 2 read."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from leanforest import RandomForestRegressor

BODY = "f1 a 1.5 2\nf1 b -9 1\nf2 c 0 0\nf3 d -9.0 2\n"
DIALECTS = {
    "spaces": "FID IID bmi sick\n" + BODY,
    "PLINK 2": ("#FID IID bmi sick\n" + BODY).replace(" ", "\t"),
    "aligned": " FID  IID   bmi sick \n" + "".join(f"  {r}\n" for r in BODY.splitlines()),
    "ids apart": "FID IID\tbmi\tsick\nf1 a\t1.5\t2\nf1 b\t-9\t1\nf2 c\t0\t0\nf3 d\t-9.0\t2\n",
    "mixed": "FID\tIID bmi sick\nf1 a\t\t1.5 2\nf1\tb -9\t1\nf2 c 0 0\nf3 \td -9.0\t2\n",
    "tabs below": "FID IID bmi sick\n" + BODY.replace(" ", "\t"),
    "tabs above": "FID\tIID\tbmi\tsick\n" + BODY,
    "comments": '##note=a, b; "c" d\n' * 40 + "# made by hand\n#FID IID bmi sick\n" + BODY,
    "comment as wide": "# made by hand\nFID IID bmi sick\n" + BODY,
}


def values(column):
    return column.astype(object).where(column.notna(), None).tolist()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects(read, dialect, caplog):
    caplog.set_level("INFO")
    frame = read(DIALECTS[dialect], "p.txt", target="sick")
    assert frame.index.tolist() == [("f1", "a"), ("f1", "b"), ("f2", "c"), ("f3", "d")]
    assert values(frame["bmi"]) == [1.5, None, 0, None]
    assert values(frame["sick"]) == [2, 1, None, 2]
    assert "3 values in 'bmi', 'sick' as missing" in caplog.text


@pytest.mark.parametrize("dialect", [*DIALECTS, "no header"])
@pytest.mark.parametrize("plink", ["plink1.9", "plink2"])
def test_plink_reads_the_same_phenotypes(read, tmp_path, plink, dialect):
    if not shutil.which(plink):
        pytest.skip(f"{plink} is not installed")
    target = "sick" if dialect in DIALECTS else "PHENO2"
    frame = read(DIALECTS.get(dialect, BODY), "p.txt", target=target)
    (tmp_path / "s.fam").write_text("".join(f"{fid} {iid} 0 0 1 -9\n" for fid, iid in frame.index))
    for number, name in enumerate(frame, 1):
        choice = ["--mpheno", number] if plink == "plink1.9" else ["--pheno-col-nums", number + 2]
        command = [plink, "--fam", "s.fam", "--pheno", "p.txt", *choice, "--make-just-fam"]
        command += ["--memory", 640, "--threads", 1, "--out", "theirs"]
        subprocess.run(list(map(str, command)), cwd=tmp_path, check=True, capture_output=True)
        theirs = pd.read_csv(tmp_path / "theirs.fam", sep=r"\s+", header=None, na_values=[-9])
        np.testing.assert_array_equal(frame[name], theirs[5])


@pytest.mark.parametrize("delimiter", [" ", "\t", "  "])
@pytest.mark.parametrize(
    "lines",
    [
        "m1 m1 0.5|m2 m2 1.5|m3 m3 2",
        "1 1 2|2 2 1|3 3 1",
        "0 1 2|0 2 1|0 3 1",
        "1 101 170.5|2 102 160|3 103 181.5",
        "7 1 2|7 2 1|8 1 2|8 2 2",
        "HCB181 1 2|HCB182 1 1|HCB183 1 1",
        "fam kid1 NA|fam kid2 0.5|other kid3 1.5",
        "smith john 1.5|jones ann 2.5|lee bo 3",
        "a a case|b b control|c c case",
        "f1 i1 case 40|f2 i2 control 51|f3 i3 case 62",
        "m1 m1 0.5",
    ],
)
def test_a_first_row_of_data_is_no_header(read, lines, delimiter):
    rows = [line.split() for line in lines.split("|")]
    frame = read("# a note on it\n" + "\n".join(map(delimiter.join, rows)), "p.phe")
    assert frame.index.names == ["FID", "IID"]
    assert frame.index.tolist() == [tuple(row[:2]) for row in rows]
    assert list(frame) == ["PHENO1", "PHENO2"][: len(rows[0]) - 2]


def test_known_samples_or_names_show_that_a_header_is_absent(read_rows):
    rows = [["north", "ann", 3], ["south", "bo", 1], ["west", "cy", 4]]
    for options in (
        {"samples": ["bo", "cy", "ann"]},
        {"samples": ["bo", "cy"]},
        {"target": "PHENO1"},
    ):
        assert read_rows(rows, **options)["PHENO1"].tolist() == [3, 1, 4]
    frame = read_rows([row[1:] for row in rows], samples=["ann", "bo"])
    assert frame["PHENO1"].to_dict() == {"ann": 3, "bo": 1, "cy": 4}


@pytest.mark.parametrize(
    "lines",
    [
        "animal rs1 rs2|1 AA AG|2 AG AG|3 GG AA",
        "farm animal coat|x 1 red|x 2 tan|y 3 red",
        "animal 400.5 401.5|1 0.1 0.2|2 0.2 0.3|3 0.4 0.1",
    ],
)
def test_known_samples_do_not_make_data_of_a_header(read_rows, lines):
    rows = [line.split() for line in lines.split("|")]
    assert list(read_rows(rows, samples=["1", "2", "3"], ids=[])) == rows[0]


def test_counts_below_numbered_samples_are_no_phenotypes(read):
    frame = read("feature 7 3 9\nabc 1 2 3\nxyz 4 5 6\n", samples=list(map(str, range(10))))
    assert frame.to_dict() == {"abc": {"7": 1, "3": 2, "9": 3}, "xyz": {"7": 4, "3": 5, "9": 6}}


def test_a_gap_in_the_first_row_loses_no_sample(read_rows):
    frame = read_rows([["a", "a", None, 1], ["b", "b", 0.5, 2], ["c", "c", 1.5, None]])
    assert values(frame["PHENO1"]) == [None, 0.5, 1.5]


@pytest.mark.parametrize("content", ["S1,0.5,3\nS2,1.5,4\n", "0.5,3.5\n1.5,4\n", "0.5\n1.5\n"])
def test_other_tables_need_a_header(read, content):
    with pytest.raises(ValueError, match=r"row 1.*looks like data"):
        read(content)


@pytest.mark.parametrize("delimiter", [" ", ","])
@pytest.mark.parametrize(
    "lines",
    [
        "0 1 2|0 5 1|1 7 2|1 4 2",
        "400.5 401.5 402.5|0.1 0.2 0.3|0.2 0.3 0.4",
        "7157 672 1956|0.1 0.2 0.3|0.2 0.3 0.4",
        "town 2020 2021|a 5 7|b 6 8",
        "gene 1 2 3|g1 1 2 3|g2 4 2 3",
        "x1 x2 x3|a b c|d e f",
    ],
)
def test_numbers_can_be_names(read, lines, delimiter):
    frame = read(lines.replace("|", "\n").replace(" ", delimiter), ids=[])
    assert list(frame) == lines.split("|")[0].split()


def test_numeric_keeps_the_codes_and_other_tables_have_none(read):
    content = "IID change dose\na -9 0\nb -8.5 1\nc 3 2\n"
    frame = read(content, columns=["change", "dose"], numeric=["change", "dose"])
    assert frame.to_dict("list") == {"change": [-9, -8.5, 3], "dose": [0, 1, 2]}
    assert read(content.replace("IID", "id"), target="dose").equals(frame)


def test_codes_among_text_and_dates(read):
    frame = read("IID site day\na -9 2024-01-31\nb -9 -9\nc NONE -9\nd Ulm 2024-02-01\n")
    assert values(frame["site"]) == [None, None, None, "Ulm"]
    assert frame["day"].isna().tolist() == [False, True, True, False]


def test_a_batch_has_the_codes_of_training(read):
    X = read("IID sex dose\na 1 0\nb 2 1\nc 0 999\nd 2 2\n", missing=[999])
    model = RandomForestRegressor(2, random_state=0).fit(X, [0, 1, 2, 3])
    batch = read("IID sex dose\ne 0 0\nf -9 999\n", model=model)
    np.testing.assert_array_equal(batch, [[np.nan, 0], [np.nan, np.nan]])


def test_further_missing_codes(read_rows):
    rows = [
        ["id", "x", "town", "day"],
        [999, "999.0", "Unknown", "999"],
        [2, 0.25, "Ulm", "2024-01-31"],
        [3, "unknown", "999.0", "UNKNOWN"],
    ]
    frame = read_rows(rows, missing=[999, "unknown"])
    assert frame.index.tolist() == ["999", "2", "3"]
    assert frame.notna().to_numpy().tolist() == [[False] * 3, [True] * 3, [False] * 3]
