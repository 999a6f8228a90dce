"""PLINK's codes for a missing value: -9, and 0 among 1 and 2."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from leanforest._data.messages import count, list_names
from leanforest._data.missing_codes import MissingCodes

# NONE is PLINK 2's missing category.
_CODES = ("-9", "NONE")
_INDIVIDUAL_ID = re.compile("#?iid", re.I)
_OWN_TRAITS = re.compile(r"sex|pheno(type|\d*)", re.I)


def is_plink_table(names: Iterable[Hashable]) -> bool:
    """Whether a table with these columns, its ids included, follows PLINK's conventions."""
    return any(_INDIVIDUAL_ID.fullmatch(str(name).strip()) for name in names)


def with_plink_codes(
    codes: MissingCodes, frame: pd.DataFrame, traits: Iterable[Hashable]
) -> MissingCodes:
    """Add PLINK's codes for a frame in which nothing is masked yet.

    0 can be a code only in the `traits`, which are targets and covariates, and in PLINK's own
    columns for sex and phenotype. In any other, 0, 1 and 2 may well count alleles.
    """
    codes, traits = replace(codes, implied=_CODES), set(traits)
    names = [name for name in frame.columns if name in traits or _OWN_TRAITS.fullmatch(str(name))]
    columns = codes.mask(frame[[name for name in names if str(name) not in codes.numeric]])
    binary = [str(name) for name, column in columns.items() if _is_coded_1_and_2(column)]
    return replace(codes, binary=tuple(dict.fromkeys([*codes.binary, *binary])))


def _is_coded_1_and_2(column: pd.Series) -> bool:
    """Without any 2, the 0 and 1 are controls and cases, as with PLINK's --1."""
    if column.dtype.kind not in "iufOU" or len(distinct := column.dropna().unique()) > 3:
        return False
    values = set(pd.to_numeric(pd.Series(distinct, dtype=object), errors="coerce"))
    return 2 in values and values <= {0, 1, 2}


def describe_plink_codes(codes: MissingCodes, frame: pd.DataFrame) -> str | None:
    """Say where the frame holds codes that the user did not give, if it does."""
    counts = replace(codes, given=()).find(frame).sum(axis=0)
    if not counts.any():
        return None
    names = frame.columns[np.flatnonzero(counts)].tolist()
    return (
        f"Read {count(int(counts.sum()), 'value')} in {list_names(names)} as missing, as PLINK's "
        "-9 and NONE are, and 0 among 1 and 2. Declare a column numeric to keep them."
    )
