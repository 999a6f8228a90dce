"""The targets and covariates of genotyped samples, as found in a table."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leanforest._data.missing_codes import MissingCodes
from leanforest._io.join import Join, join_samples
from leanforest._io.plink_codes import (
    Style,
    describe_plink_codes,
    with_named_zeros,
    with_plink_codes,
)
from leanforest._io.samples import IdColumn, SampleIds, index_names, table_column


class Phenotypes(NamedTuple):
    """`kept` are the samples that have a target. `covariates` still holds the missing `codes`."""

    kept: np.ndarray
    y: np.ndarray | None
    covariates: pd.DataFrame
    codes: MissingCodes
    join: Join
    codes_note: str | None


def pedigree_ids(pedigree: pd.DataFrame) -> SampleIds:
    """The index holds each sample's place in its file, which the copies of a sample share."""
    ids, families = (IdColumn(name, pedigree[name]) for name in ("IID", "FID"))
    return SampleIds("the genotypes", [ids], families, True, pedigree.index)


def find_phenotypes(
    own: SampleIds,
    other: SampleIds,
    table: pd.DataFrame,
    target: Hashable | None,
    covariates: Sequence[str],
    codes: MissingCodes,
    option: str,
) -> Phenotypes:
    """`other` holds the ids of `table`, and `codes` what the user said of its missing values."""
    join = join_samples(own, other, option)
    columns: dict[Any, pd.Series] = {
        name: table_column(table, name, "covariate") for name in covariates
    }
    if target is not None:
        columns[target] = table_column(table, target, "target")
    traits = pd.DataFrame(columns, pd.RangeIndex(len(table)))
    style = Style.of([*index_names(table), *table.columns])
    codes = with_named_zeros(
        MissingCodes.of(table).adding(codes.given, codes.numeric), table.columns
    )
    codes = with_plink_codes(codes, traits, style, target, covariates)
    kept, y = np.arange(len(join.rows)), None
    if target is not None:
        is_known = traits[target].notna().to_numpy() & ~codes.find(traits[[target]])[:, 0]
        kept = np.flatnonzero((join.rows >= 0) & is_known[join.rows])
        if not kept.size:
            raise ValueError(f"No sample has a value for the target {target!r}.")
        y = traits[target].iloc[join.rows[kept]].infer_objects().to_numpy(copy=True)
    added = traits[list(covariates)].reindex(join.rows[kept]).reset_index(drop=True)
    return Phenotypes(kept, y, added, codes, join, describe_plink_codes(codes, traits))
