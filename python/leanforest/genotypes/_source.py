"""What a genotype format must offer, so that every reader of genotypes can use it."""

import os
from typing import NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from leanforest._data.calls import Calls


class Header(NamedTuple):
    """All that is known without reading a call."""

    # A row for each sample, with the columns of `Genotypes.pedigree`, numbered from 0. Its
    # phenotype may hold PLINK's missing codes.
    pedigree: pd.DataFrame
    # Each variant's feature name, and its `Variant` as a record.
    names: np.ndarray
    records: np.ndarray
    # The names and records of the variants that the file marks as excluded. For `read`, their
    # positions follow those of the others.
    excluded: tuple[np.ndarray, np.ndarray] = (np.empty(0, object), np.empty(0, object))


class GenotypeSource(Protocol):
    """Calls on disk. It is small and can be pickled, so that any process can read a part."""

    @staticmethod
    def recognizes(path: str | os.PathLike[str]) -> bool:
        """Whether the path names data of this format, sound or not."""

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> tuple[Self, Header]:
        """Read the header, and check that the calls agree with it."""

    def read(self, variants: np.ndarray, samples: np.ndarray | None = None) -> Calls:
        """Return the calls at these positions in the header; None is all samples."""
