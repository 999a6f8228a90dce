"""Truncated, altered and fuzzed model files."""

import contextlib
import copy
import json
import os
import pickle
import zlib

import numpy as np
import pytest
from support.envelopes import open_envelope, seal, to_bytes
from support.paths import FIXTURES
from support.version_1 import X

import leanforest as lf
from leanforest import _core
from leanforest._io import model_file


def test_truncated_altered_newer_and_foreign_files_are_refused(tmp_path):
    content = (FIXTURES / "version_1_classifier.lf").read_bytes()
    for at in range(len(content)):
        for broken in (content[:at], content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :]):
            with pytest.raises(ValueError, match=r"damaged|not a leanforest model|newer"):
                model_file.from_bytes(broken)
    with pytest.raises(ValueError, match="format version 3"):
        model_file.from_bytes(content[:8] + b"\3" + content[9:])
    (tmp_path / "other").write_bytes(pickle.dumps(1))
    with pytest.raises(ValueError, match=r"other.*not a leanforest model"):
        lf.load(tmp_path / "other")


def edited(old, new):
    document, *parts = open_envelope((FIXTURES / "version_1_classifier.lf").read_bytes())
    assert old in document
    return seal([document.replace(old, new), *parts])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"RegularizedForestClassifier", b"load", "no estimator"),
        (b"RegularizedForestClassifier", b"os.system", "no estimator"),
        (b'"gain_factors_"', b'"predict"', "cannot be a fitted"),
        (b'"gain_factors_"', b'"_convert"', "cannot be a fitted"),
        (b'"n_classes_":3', b'"n_classes_":2', "classes_"),
        (b'"n_jobs":null', b'"n_jobs":' + b'["list",[' * 99 + b"]]" * 99, "nested"),
        (b'"n_jobs":null', b'"n_jobs":' + b"[" * 99_999, "damaged"),
    ],
    ids=range(7),
)
def test_inconsistent_documents_are_refused(old, new, message):
    with pytest.raises(ValueError, match=message):
        model_file.from_bytes(edited(old, new))


def mutated_bytes(part, rng):
    """Change a few bytes, and repair the checksum if there is one."""
    part = bytearray(part)
    for _ in range(rng.integers(1, 3)):
        at = rng.integers(len(part))
        new = [rng.bytes(1), bytes([part[at] ^ 1 << rng.integers(8)]), b"\0", b"\xff\xff\xff\x7f"]
        new = new[rng.integers(4)]
        part[at : at + (len(new) if rng.random() < 0.9 else 1)] = new
    if part.startswith(_core.MAGIC):
        part[-4:] = zlib.crc32(part[:-4]).to_bytes(4, "little")
    return bytes(part)


def mutated_document(text, rng):
    def places(data):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield data, key
            if isinstance(data[key], list | dict):
                yield from places(data[key])

    document = json.loads(text)
    found = list(places(document))
    (parent, key), (donor, given) = (found[at] for at in rng.integers(len(found), size=2))
    odd = [None, -1, 0, 2**31, 10**30, 0.5, "x", True, [], {}, ["list", []], ["float", "nan"]]
    if (kind := rng.random()) < 0.2:
        del parent[key]
    else:
        parent[key] = copy.deepcopy(donor[given]) if kind < 0.5 else odd[rng.integers(len(odd))]
    return json.dumps(document).encode()


USES = [
    lambda model: model.predict(X),
    lambda model: model.apply(X),
    lambda model: model.transform(X),
    lambda model: model.feature_importances_,
    lambda model: model.selected_features_,
    lambda model: not hasattr(model, "quantiles") or model.predict_quantiles(X, [0, 0.5, 1]),
    lambda model: model.decision_path(X),
    lambda model: model.trees_to_frame(),
    lambda model: model.to_treelite(),
    lambda model: model.estimators_samples_,
    lambda model: to_bytes(model),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["regressor", "classifier"])
def test_fuzzed_files_are_refused_or_usable(kind):
    rng = np.random.default_rng(0)
    original = open_envelope((FIXTURES / f"version_1_{kind}.lf").read_bytes())
    sizes = np.array([len(part) for part in original])
    rounds, loaded = int(os.environ.get("LEANFOREST_FUZZ_ROUNDS", 150)), 0
    for _ in range(rounds):
        parts, at = list(original), rng.choice(len(sizes), p=sizes / sizes.sum())
        parts[at] = (mutated_bytes if at else mutated_document)(parts[at], rng)
        try:
            model = model_file.from_bytes(seal(parts))
        except ValueError:
            continue
        loaded += 1
        for use in USES:
            with contextlib.suppress(ValueError):  # such as a column that X does not have
                use(model)
    assert 0.1 * rounds < loaded < 0.9 * rounds
