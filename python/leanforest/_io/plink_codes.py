"""PLINK's codes for a missing value, -9 and 0 among 1 and 2, and when they are real values."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from enum import Enum, auto

import numpy as np
import pandas as pd

from leanforest._data.messages import count, list_names
from leanforest._data.missing_codes import MissingCodes

# NONE is PLINK 2's missing category.
PLINK_CODES = ("-9", "NONE")
_PHENOTYPE = re.compile(r"pheno(type|\d*)", re.I)
# Where more of a column is 0, that is hardly a gap: most people carry no copy of an allele.
_MOST_GAPS = 0.4
# A real -9 is at most this many times as frequent as some other value of -8 or less.
_SPIKE = 3


class Style(Enum):
    """How much a table's layout says that it follows PLINK."""

    PLAIN = auto()
    HAS_IID = auto()
    PLINK = auto()
    ALLELE_COUNTS = auto()

    @staticmethod
    def of(labels: Iterable[Hashable], is_spaced: bool = False) -> Style:
        """`labels` include the ids. `is_spaced` says that spaces or tabs part a file's fields."""
        names = [str(label).strip().upper() for label in labels]
        if "IID" not in names and "#IID" not in names:
            return Style.PLAIN
        if "PAT" in names and "MAT" in names:
            return Style.ALLELE_COUNTS
        is_plink = {"FID", "#FID", "#IID", "PHENO1"}.intersection(names)
        return Style.PLINK if is_plink or (is_spaced and names[0] == "IID") else Style.HAS_IID


def with_named_zeros(codes: MissingCodes, names: Iterable[Hashable]) -> MissingCodes:
    """The code `status=0` makes 0 missing in that column alone."""
    named = {code.removesuffix("=0") for code in codes.given if code.endswith("=0")}
    return codes.adding(binary=sorted(named.intersection(map(str, names)))) if named else codes


def with_plink_codes(
    codes: MissingCodes,
    frame: pd.DataFrame,
    style: Style,
    target: Hashable | None = None,
    covariates: Iterable[Hashable] = (),
) -> MissingCodes:
    """Add PLINK's codes for a frame. If `codes` has them already, their exceptions stand.

    0 can be a code only in the target, the covariates and PLINK's own columns. In any other, 0, 1
    and 2 may well count alleles.
    """
    traits = {target, *covariates}
    own = {name for name in frame if str(name).lower() == "sex" or _PHENOTYPE.fullmatch(str(name))}
    is_plink = style in (Style.PLINK, Style.ALLELE_COUNTS)
    if not (is_plink or codes.implied):
        codes = codes.adding(numeric=_holding_real_codes(MissingCodes(codes.given).mask(frame)))
    if style is Style.ALLELE_COUNTS:
        # PLINK appends the counted allele to a variant's id, as in rs123_A.
        counts = sorted(str(name) for name in traits - own if "_" in str(name))
        codes = codes.adding(numeric=counts)
    codes, decided = replace(codes, implied=PLINK_CODES), {*codes.numeric, *codes.binary}
    candidates = traits | own
    for name in [name for name in frame if name in candidates and str(name) not in decided]:
        written = frame[[name]]
        zeros = _share_of_zeros(codes.mask(written).iloc[:, 0])
        if zeros is None:
            continue
        is_coded = is_plink or holds_minus_nine(written)
        is_certain = str(name).lower() == "sex" or (is_plink and str(name).lower() == "phenotype")
        if is_certain or (is_coded and zeros <= _MOST_GAPS):
            codes = codes.adding(binary=[name])
        elif name == target and zeros and (is_coded or style is Style.HAS_IID or name in own):
            raise ValueError(doubt_about_zero(name))
    return codes


def doubt_about_zero(target: Hashable) -> str:
    return (
        f"0 in the target {target!r}, among 1 and 2, may be a value or PLINK's code for a missing "
        f"one; to keep it, list {target!r} in numeric (--numeric), and to drop those rows, list "
        f"{f'{target}=0'!r} in missing (--missing)"
    )


def holds_minus_nine(frame: pd.DataFrame) -> bool:
    return bool(MissingCodes(("-9",)).find(frame).any())


def _holding_real_codes(frame: pd.DataFrame) -> list[Hashable]:
    """Return the columns with a level NONE, and those in which -9 is one low number of many."""
    real = frame.columns[MissingCodes(("NONE",)).find(frame).any(axis=0)].tolist()
    numbers = frame.loc[:, [dtype.kind in "if" for dtype in frame.dtypes]]
    low = numbers.loc[:, (numbers <= -8).any().to_numpy()]
    for name, values in zip(low, low.to_numpy(float, na_value=np.nan).T, strict=True):
        others = values[(values <= -8) & (values != -9)]
        commonest = np.unique(others, return_counts=True)[1].max(initial=0)
        if (values == -9).sum() <= _SPIKE * commonest:
            real.append(name)
    return real


def _share_of_zeros(column: pd.Series) -> float | None:
    """None unless it holds 0, 1 and 2. Without any 2, these are controls and cases."""
    if column.dtype.kind not in "iufOU" or len(column.dropna().unique()) > 3:
        return None
    values = pd.to_numeric(column.dropna().astype(object), errors="coerce")
    is_coded = (values == 2).any() and values.isin([0, 1, 2]).all()
    return float((values == 0).mean()) if is_coded else None


def describe_plink_codes(codes: MissingCodes, frame: pd.DataFrame) -> str | None:
    """Say where the frame holds codes other than those that the user gave for all columns."""
    counts = replace(codes, given=()).find(frame).sum(axis=0)
    if not counts.any():
        return None
    names = frame.columns[np.flatnonzero(counts)].tolist()
    return (
        f"Read {count(int(counts.sum()), 'value')} in {list_names(names)} as missing, as PLINK's "
        "-9 and NONE are, and 0 among 1 and 2. Declare a column numeric to keep them."
    )
