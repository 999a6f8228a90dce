"""Matching the variants of a new file to those of training, by id and alleles."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.genotypes import COUNTS, Y, forest
from support.plink_files import bim_lines

import leanforest as lf
from leanforest._data.inference import infer_schema
from leanforest._data.schema import Schema


def test_prediction_matches_by_id_and_corrects_swapped_alleles(as_genotypes, tmp_path):
    forest().fit(as_genotypes(COUNTS), Y).save(tmp_path / "model.lf")
    model, rng = lf.load(tmp_path / "model.lf"), np.random.default_rng(0)
    order, swapped = rng.permutation(40), rng.random(40) < 0.5
    bim = [f"9 rs{j} 0 {j + 1} {'g a' if swapped[j] else 'A G'}" for j in order]
    counts = np.where(swapped, 2 - COUNTS, COUNTS)[:, [*order, 0]]
    other = as_genotypes(counts, [*bim, "9 extra 0 1 C T"])
    expected = forest().fit(COUNTS, Y).predict(COUNTS)
    assert_array_equal(model.predict(other), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(other), expected)


def test_a_selection_needs_only_its_variants_and_transforms_to_their_coding(as_genotypes):
    genotypes = as_genotypes(COUNTS)
    model = lf.RegularizedForestRegressor(8, max_selected=3, random_state=0).fit(genotypes, Y)
    kept = model.get_support(indices=True)
    other = as_genotypes(2 - COUNTS[:, kept[::-1]], [f"1 rs{j} 0 1 G A" for j in kept[::-1]])
    assert_array_equal(model.predict(other), model.predict(genotypes))
    assert_array_equal(model.transform(other).to_numpy(), COUNTS[:, kept])
    assert model.transform(other).variants.equals(genotypes.variants.iloc[kept])
    with pytest.raises(ValueError, match=f"missing 1 of the 3 variants .*'rs{kept[-1]}'"):
        model.predict(other[:, 1:])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["1 rs1 0 1 A C"], "other alleles .*'rs1'.* had A/G and has A/C\\.$"),
        (["1 rs1 0 1 T C"], "other strand"),
        (["1 rs1 0 1 0 T"], "other alleles"),
        (["2 rs1 0 101 A G", "2 rs1 0 101 G A"], "more than once .*'rs1'"),
        (["2 renamed 0 101 A G"], "missing 1 of the 2"),
    ],
)
def test_a_variant_that_cannot_be_matched_is_named(as_genotypes, lines, message):
    model = forest().fit(as_genotypes(COUNTS[:, :2]), Y)
    with pytest.raises(ValueError, match=message):
        model.predict(as_genotypes(COUNTS[:, : 1 + len(lines)], [*bim_lines(1), *lines]))


def test_one_sample_whose_file_names_only_the_alleles_it_carries(as_genotypes):
    model = forest().fit(as_genotypes(COUNTS[:, :2]), Y)
    other = as_genotypes(np.zeros((1, 2)), ["1 rs0 0 1 0 G", "1 rs1 0 2 0 A"])
    assert_array_equal(model.encode(other), [[0, 2]])


def test_repeated_and_absent_ids(as_genotypes):
    bim = ["1 . 0 5 A G", "X . 0 6 T C", "1 rs1 0 7 A G", "1 rs1 0 7 A T", "1 rs2 0 8 A G"]
    genotypes = as_genotypes(COUNTS[:, :7], [*bim, "1 . 0 5 A G", "1 rs3 0 9 A G"])
    names = ["1:5:A:G", "X:6:C:T", "rs1@1:7:A:G", "rs1@1:7:A:T", "rs2", "1:5:A:G#2", "rs3"]
    assert genotypes.feature_names.tolist() == names
    assert_array_equal(forest().fit(genotypes, Y).encode(genotypes), COUNTS[:, :7])

    # Here rs1 is no longer repeated, rs2 has become so, and ids have come and gone.
    model = forest().fit(genotypes[:, [0, 1, 3, 4, 6]], Y)
    bim = ["1 rs2 0 8 A C", "1 rs2 0 8 A G", "1 rs1 0 7 T A", "23 . 0 6 T C", "chr1 rs9 0 5 A G"]
    counts = COUNTS[:, [9, 4, 3, 1, 0, 6]] * [1, 1, -1, 1, 1, 1] + [0, 0, 2, 0, 0, 0]
    other = as_genotypes(counts, [*bim, "1 . 0 9 A G"])
    assert_array_equal(model.encode(other), COUNTS[:, [0, 1, 3, 4, 6]])


@pytest.mark.parametrize("id_", [".", "rs1"])
def test_an_insertion_is_not_the_deletion_at_its_locus(as_genotypes, id_):
    bim = [f"1 {id_} 0 5 AT A", f"1 {id_} 0 5 A AT"]
    both = as_genotypes(COUNTS[:, :2], bim)
    reordered = as_genotypes(COUNTS[:, [1, 0]], bim[::-1])
    assert_array_equal(forest().fit(both, Y).encode(reordered), COUNTS[:, :2])
    deletion = forest().fit(both[:, [0]], Y)
    with pytest.raises(ValueError, match="insertion of a deletion"):
        deletion.predict(as_genotypes(COUNTS[:, [1]], bim[1:]))
    alone = forest().fit(as_genotypes(COUNTS[:, :1], bim[:1]), Y)
    assert_array_equal(alone.encode(reordered), COUNTS[:, :1])


def test_an_indel_with_an_id_of_its_own_may_be_swapped(as_genotypes):
    model = forest().fit(as_genotypes(COUNTS[:, :1], ["1 rs1 0 5 AT A"]), Y)
    swapped = as_genotypes(2 - COUNTS[:, :1], ["1 rs1 0 5 A AT"])
    assert_array_equal(model.encode(swapped), COUNTS[:, :1])


@pytest.mark.parametrize(
    ("trained", "new", "is_same"),
    [
        ("23 1", "X 1", True),
        ("20 19", "chrX 1", True),
        ("X 38", "39 1", True),
        ("33 29", "MT X", True),
        ("25 1", "PAR1 X", True),
        ("1 2", "chr01 2", True),
        ("20 22", "X 19", False),
        ("20 1", "X 1", False),
        ("23 29", "X 1", False),
        ("X 29", "23 1", False),
        ("23 X", "X 1", False),
        ("26 38", "MT 1", False),
    ],
)
def test_chromosome_codes_are_read_as_the_species_has_them(as_genotypes, trained, new, is_same):
    def with_codes(codes):
        first, second = codes.split()
        return as_genotypes(COUNTS[:, :2], [f"{first} . 0 5 A G", f"{second} rs1 0 9 A G"])

    model = forest().fit(with_codes(trained), Y)
    if is_same:
        assert_array_equal(model.encode(with_codes(new)), COUNTS[:, :2])
    else:
        with pytest.raises(ValueError, match="missing 1 of the 2 variants"):
            model.predict(with_codes(new))


def test_a_stored_schema_is_checked(as_genotypes):
    schema = infer_schema(as_genotypes(COUNTS[:, :2]))[0]
    assert Schema.from_json(schema.to_json()) == schema
    for wrong in (None, ["rs0 1 100 A G"], ["rs0 1 100 A G", "rs1"], ["", 3]):
        with pytest.raises(ValueError, match="variants"):
            Schema.from_json(schema.to_json() | {"variants": wrong})
