"""A new genotype format needs a source, and no more."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.cli_data import run

from leanforest._core import pack_calls
from leanforest._data.calls import Calls
from leanforest.genotypes import _formats
from leanforest.genotypes._source import Header


@dataclass
class NumpySource:
    """Allele counts in a .npy file, a sample to a row."""

    path: Path

    @staticmethod
    def recognizes(path):
        return Path(path).suffix == ".npy"

    @classmethod
    def open(cls, path):
        n_samples, n_variants = np.load(path, mmap_mode="r").shape
        ids = [f"s{row}" for row in range(n_samples)]
        names = np.array([f"rs{at}" for at in range(n_variants)], object)
        return cls(path), Header(pd.DataFrame({"FID": ids, "IID": ids}), names, names + " 1 5 A G")

    def read(self, variants, samples=None):
        counts = np.load(self.path)[slice(None) if samples is None else samples][:, variants]
        return Calls.whole(pack_calls(counts.T), len(counts))


def test_the_commands_read_a_new_format(rng, in_scratch_folder, monkeypatch):
    monkeypatch.setattr(_formats, "_FORMATS", (*_formats._FORMATS, NumpySource))
    counts = rng.integers(0, 3, (60, 9), np.int8)
    np.save("calls.npy", counts)
    traits = pd.DataFrame({"IID": [f"s{row}" for row in range(60)], "y": counts[:, 4] + 0.5})
    traits[::-1].to_csv("traits.csv", index=False)
    run("select calls.npy --phenotypes traits.csv --target y -k 1 --folds 0 --out out")
    run("predict out/model.lf calls.npy --out predictions.csv")
    assert pd.read_csv("out/selected.csv")["feature"].tolist() == ["rs4"]
    assert pd.read_csv("predictions.csv")["prediction"].tolist() == pytest.approx(
        traits["y"].tolist()
    )
