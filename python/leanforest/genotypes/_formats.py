"""The genotype formats, and reading them into memory."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from leanforest._data.missing_codes import NO_CODES, MissingCodes
from leanforest._public import set_module
from leanforest.genotypes._container import Genotypes, from_calls, positions_of
from leanforest.genotypes._plink import PlinkSource
from leanforest.genotypes._source import GenotypeSource, Header

_FORMATS: tuple[type[GenotypeSource], ...] = (PlinkSource,)


def holds_genotypes(path: str | os.PathLike[str]) -> bool:
    return any(source.recognizes(path) for source in _FORMATS)


def open_source(path: str | os.PathLike[str]) -> tuple[GenotypeSource, Header]:
    """A path that no format recognizes is taken for the prefix of a PLINK set."""
    return next((each for each in _FORMATS if each.recognizes(path)), PlinkSource).open(path)


def read_source(
    source: GenotypeSource, header: Header, variants: Any = None, codes: MissingCodes = NO_CODES
) -> Genotypes:
    """`codes` is what the user said of the missing values in the pedigree's phenotype."""
    n_included = len(header.names)
    names = np.concatenate([header.names, header.excluded[0]])
    records = np.concatenate([header.records, header.excluded[1]])
    wanted = np.arange(len(names))
    if variants is not None:
        are_named = np.asarray(variants).dtype.kind in "OUT" and not isinstance(variants, slice)
        wanted = positions_of(variants, names if are_named else header.names, "variants")
    chosen = header._replace(names=names[wanted], records=records[wanted])
    genotypes = from_calls(source.read(wanted), chosen, codes)
    if variants is None and n_included < len(names):
        return replace(genotypes[:, :n_included], _with_excluded=genotypes)
    return genotypes


@set_module("leanforest")
def read_plink(
    path: str | os.PathLike[str],
    *,
    variants: Any = None,
    missing: Iterable[str | float] = (),
    numeric: Iterable[str] = (),
) -> Genotypes:
    """Read a PLINK 1 set into memory, at two bits a call. `path` is its .bed or its prefix.

    `variants` reads only those with these feature names or positions, a mask or a slice.
    `missing` lists further codes for a missing phenotype in the .fam, and with
    `numeric=["phenotype"]` its -9 and 0 are numbers.
    """
    codes = MissingCodes.from_arguments(missing, numeric)
    if set(codes.numeric) - {"phenotype"}:
        raise ValueError(f"numeric can list only 'phenotype'; got {list(codes.numeric)}.")
    return read_source(*PlinkSource.open(path), variants, codes)
