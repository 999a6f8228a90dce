"""Reading PLINK 1 sets."""

import subprocess
import sys

import pytest
from bed_reader import open_bed
from numpy.testing import assert_array_equal
from support.genotypes import COUNTS
from support.plink_files import write_plink

import leanforest as lf
from leanforest._core import pack_calls
from leanforest.genotypes._plink import PlinkSource


@pytest.mark.parametrize("by_sample", [False, True])
@pytest.mark.parametrize("n_samples", [1, 2, 3, 4, 65])
def test_calls_are_read_as_written(as_genotypes, n_samples, by_sample, monkeypatch):
    monkeypatch.setattr("leanforest.genotypes._plink._CHUNK_CALLS", 100)
    genotypes = as_genotypes(COUNTS[:n_samples], by_sample=by_sample)
    assert_array_equal(genotypes.to_numpy(), COUNTS[:n_samples])
    assert genotypes.nbytes == 40 * -(-n_samples // 4)


@pytest.mark.parametrize("by_sample", [False, True])
def test_any_part_of_a_file_agrees_with_bed_reader(tmp_path, rng, by_sample):
    bed = PlinkSource.open(write_plink(tmp_path / "set", COUNTS, by_sample=by_sample))[0]
    variants = rng.permutation(40)[:9]
    for samples in (None, rng.permutation(131)[:50]):
        with open_bed(bed.path, 131, 40) as oracle:
            expected = oracle.read((samples, variants), "int8")
        assert_array_equal(bed.read(variants, samples).packed, pack_calls(expected.T))


def test_ids_stay_as_they_are_spelled(tmp_path):
    bim = ['chr1 NA 0 5 A "T', "X  #7 0.5 1e+05 0 " + "ACGT" * 500]
    fam = ["0\t007\t0\t0\t1\t2", "0 NA 0 0 0 0", "0 1e3 0 0 2 1"]
    prefix = write_plink(tmp_path / "study.v1", COUNTS[:3, :2], bim, fam)
    for path in (prefix, f"{prefix}.bed"):
        genotypes = lf.read_plink(path)
        assert genotypes.samples.tolist() == ["007", "NA", "1e3"]
        assert genotypes.variants.loc["NA"].tolist() == ["NA", "chr1", 5, "A", '"T']
        assert genotypes.variants["position"].tolist() == [5, 100_000]
    joined = genotypes.join(genotypes.pedigree, target="phenotype", covariates="sex")
    assert joined.y.tolist() == [2, 1]
    assert joined.X.covariates["sex"].tolist() == ["male", "female"]


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        ("bed", lambda data: data[:-1], "truncated"),
        ("bed", lambda data: b"", "not a PLINK 1"),
        ("bed", lambda data: b"chr1\t1\t2\n", "not a PLINK 1"),
        ("bim", lambda data: data + b"1 x 0 1 A G\n", "41 variants"),
        ("bim", lambda data: data + b"1 x 0 1 A\n", "Line 41 .* 6 fields"),
        ("bim", lambda data: data + b"# c\n\n1 x 0 1\n", "Line 43 .* 6 fields"),
        ("bim", lambda data: b"#CHROM ID POS\n" + data, "header .* lacks ALT, REF"),
        ("fam", lambda data: b"a b 0 0 1\n" + data, "Line 1 .* 6 fields"),
        ("bim", lambda data: data.replace(b"\t102\t", b"\tabc\t"), "Line 3 .* 'abc'"),
        ("fam", lambda data: b"", "Cannot read .*set.fam"),
        ("fam", lambda data: b"\xff\xfe" + data, "Cannot read .*set.fam"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, suffix, damage, message):
    prefix = write_plink(tmp_path / "set", COUNTS)
    path = prefix.with_suffix(f".{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        lf.read_plink(prefix)
    path.unlink()
    with pytest.raises(FileNotFoundError, match=f"set.{suffix}"):
        lf.read_plink(prefix)


def test_reading_only_some_variants(tmp_path):
    prefix = write_plink(tmp_path / "set", COUNTS)
    for variants, columns in ((["rs9", "rs2"], [9, 2]), (slice(38, None), [38, 39]), ([], [])):
        genotypes = lf.read_plink(prefix, variants=variants)
        assert_array_equal(genotypes.to_numpy(), COUNTS[:, columns])
        assert genotypes.variants["position"].tolist() == [100 + j for j in columns]


def test_reading_does_not_wait_for_scikit_learn(tmp_path):
    code = (
        "import sys, leanforest as lf; lf.read_plink(sys.argv[1]); print('sklearn' in sys.modules)"
    )
    prefix = write_plink(tmp_path / "set", COUNTS)
    assert subprocess.check_output([sys.executable, "-c", code, prefix], text=True) == "False\n"
