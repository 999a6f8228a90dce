"""What PLINK 1.9 and 2 accept and write, with the tools themselves as oracles where installed."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.genotypes import COUNTS, Y, forest
from support.plink_files import write_plink

import leanforest as lf

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

CALLS = COUNTS[:4, :3]
BIM = ["1 a 0 5 A G", "1 b 0 6 C T", "2 c 0 7 A G"]
FAM = ["f s0 0 0 1 2", "f s1 0 0 2 1", "g s2 0 0 0 0", "g s3 0 0 1 -9"]
# The tools that accept each dialect, and the same set in it.
DIALECTS = {
    "comments": ("1.9", ["# made by", "", BIM[0], " #x y", *BIM[1:]], [FAM[0], "", "#", *FAM[1:]]),
    "headings": ("1.9 2", ["## made by", *BIM], ["# samples", *FAM]),
    "further fields": ("1.9 2", [BIM[0], f"{BIM[1]} x", BIM[2]], [f"{FAM[0]} NA 3", *FAM[1:]]),
    "five fields": ("1.9 2", [line.replace(" 0 ", " ") for line in BIM], FAM),
    "spacing": ("1.9 2", [f" {line}\t\r" for line in BIM], [s.replace(" ", "\t ") for s in FAM]),
    "letters": ("2", BIM, ["f s0 0 0 M 2", "f s1 0 0 f 1", "g s2 0 0 NA NA", "g s3 0 0 m nan"]),
    "headers": (
        "2",
        ["#CHROM POS ID REF ALT", "1 5 a G A", "1 6 b T C", "2 7 c G A"],
        ["#FID IID SEX y", "f s0 1 2", "f s1 2 1", "g s2 NA 0", "g s3 1 NA"],
    ),
}


def plink(version, options):
    if not shutil.which(tool := f"plink{version}"):
        pytest.skip(f"{tool} is not installed")
    fixed = "--threads 1 --memory 640 --allow-no-sex --keep-allele-order" * (version == "1.9")
    subprocess.run([tool, *options.split(), *fixed.split()], check=True, capture_output=True)


def rewritten(version, options=""):
    plink(version, f"--bfile set --make-bed --out new {options}")
    return lf.read_plink("new")


def assert_same(genotypes, expected):
    for part in "variants", "pedigree":
        pd.testing.assert_frame_equal(getattr(genotypes, part), getattr(expected, part))
    assert_array_equal(genotypes.to_numpy(), expected.to_numpy())


@pytest.mark.parametrize("name", DIALECTS)
def test_a_dialect_is_read_as_plink_reads_it(as_genotypes, name):
    versions, bim, fam = DIALECTS[name]
    plain, found = as_genotypes(CALLS, BIM, FAM), as_genotypes(CALLS, bim, fam)
    assert_same(found, plain)
    assert_array_equal(found.pedigree["phenotype"], [2, 1, np.nan, np.nan])
    for version in versions.split():
        assert_same(found, rewritten(version))


@pytest.mark.parametrize("version", ["1.9", "2"])
def test_a_negative_position_excludes_a_variant(as_genotypes, version):
    genotypes = as_genotypes(CALLS, [BIM[0], "1 b 0 -6 C T", BIM[2]], FAM)
    assert_array_equal(genotypes.to_numpy(), CALLS[:, [0, 2]])
    assert_array_equal(lf.read_plink("set", variants=[1]).to_numpy(), CALLS[:, [2]])
    assert_same(genotypes, rewritten(version))


def test_a_model_finds_an_excluded_variant_that_it_was_trained_on(as_genotypes):
    genotypes = as_genotypes(COUNTS[:, :3], [BIM[0], "1 b 0 -6 C T", BIM[2]])
    model = forest().fit(lf.read_plink("set", variants=["a", "b", "c"]), Y)
    assert_array_equal(model.encode(genotypes[::-2]), COUNTS[::-2, :3])


@pytest.mark.parametrize("version", ["1.9", "2"])
@pytest.mark.parametrize(
    ("species", "autosomes"),
    [("", 22), ("--mouse", 19), ("--dog", 38), ("--cow", 29), ("--horse", 31), ("--sheep", 26)],
)
def test_plinks_numbers_for_the_sex_chromosomes(as_genotypes, version, species, autosomes):
    codes = [*range(1, autosomes + 1), "X", "Y"]
    counts = COUNTS[:, : len(codes)]
    lettered = as_genotypes(counts, [f"{code} . 0 5 A G" for code in codes])
    numbered = rewritten(version, f"{species} --output-chr 26")
    assert numbered.variants["chromosome"].str.isdecimal().all()
    assert_array_equal(forest().fit(lettered, Y).encode(numbered), counts)
    assert_array_equal(forest().fit(numbered, Y).encode(lettered), counts)


@pytest.mark.parametrize("version", ["1.9", "2"])
@pytest.mark.parametrize("values", ["2 1 0 -9", "0 2 2 2", "0 1 3 -9", "-9.0 -8.5 -10 0"])
def test_phenotypes_are_missing_where_plink_says_so(as_genotypes, version, values):
    genotypes = as_genotypes(CALLS, BIM, FAM)
    table = genotypes.pedigree[["FID", "IID"]].assign(y=values.split())
    table.to_csv("y.txt", sep=" ", index=False)
    joined = genotypes.join(table.astype({"y": float}), target="y")
    plink(version, "--bfile set --no-pheno --pheno y.txt --prune --make-just-fam --out new")
    kept = pd.read_csv("new.fam", sep=r"\s+", header=None)
    assert (joined.X.samples.tolist(), joined.y.tolist()) == (list(kept[1]), list(kept[5]))


@pytest.mark.parametrize(
    ("written", "options", "expected"),
    [
        ("0 1 1 -9", {}, [0, 1, 1]),
        ("0 1 2 -99", {"missing": [-99]}, [1, 2]),
        ("0 1 2 -9", {"numeric": ["phenotype"]}, [0, 1, 2, -9]),
        ("ill well NONE -9", {}, ["ill", "well"]),
    ],
)
def test_the_phenotype_of_a_fam(written, options, expected):
    fam = [f"0 s{row} 0 0 0 {value}" for row, value in enumerate(written.split())]
    genotypes = lf.read_plink(write_plink(Path("set"), CALLS, fam=fam), **options)
    assert genotypes.join(genotypes.pedigree, target="phenotype").y.tolist() == expected
