"""Genotypes as a table that estimators read."""

from functools import cached_property

import numpy as np
import pandas as pd

from leanforest._data.adapters import PandasAdapter, Parts, TableAdapter
from leanforest._data.calls import Calls
from leanforest._data.columns import Column
from leanforest._data.matrix import wanted_parts
from leanforest._data.missing_codes import MissingCodes
from leanforest._data.schema import Schema
from leanforest.genotypes._container import Genotypes, as_trained, with_missing_codes


class GenotypeAdapter(TableAdapter):
    """Its properties are lazy, so that predicting one row costs no pass over all variants."""

    def __init__(self, genotypes: Genotypes) -> None:
        self._genotypes = genotypes
        self.shape = genotypes.shape

    @cached_property
    def labels(self) -> tuple[str, ...] | None:
        return tuple(self._genotypes._names.tolist())

    @cached_property
    def variants(self) -> tuple[str, ...] | None:
        return tuple(self._genotypes._records.tolist())

    @cached_property
    def missing_codes(self) -> MissingCodes:
        return self._genotypes._missing_codes

    @cached_property
    def _covariates(self) -> PandasAdapter:
        return PandasAdapter(self._genotypes._covariates)

    @cached_property
    def _variants_before(self) -> np.ndarray:
        is_variant = self._genotypes._is_variant
        return np.cumsum(is_variant) - is_variant

    def column(self, index: int) -> Column:
        variants_before = int(self._variants_before[index])
        if self._genotypes._is_variant[index]:
            return self._genotypes._calls[:, variants_before]
        return self._covariates.column(index - variants_before)

    def split(self, positions: np.ndarray) -> Parts:
        is_variant = self._genotypes._is_variant
        numeric, others = self._covariates.split(positions[~is_variant])
        if is_variant.any():
            numeric += wanted_parts(self._genotypes._calls, positions[is_variant])
        return numeric, others

    def take_rows(self, rows: np.ndarray) -> Genotypes:
        return self._genotypes[rows]

    def take_columns(self, positions: np.ndarray) -> Genotypes:
        return self._genotypes[:, positions]

    def to_pandas(self) -> pd.DataFrame:
        return self._genotypes.to_frame()

    def training_block(self, schema: Schema) -> Calls | None:
        calls = self._genotypes._calls
        is_whole = calls.shape[1] == schema.n_features and not schema.kinds
        return calls if is_whole and self._genotypes._signature == schema.signature else None

    def aligned(self, schema: Schema, needed: np.ndarray | None, owner: str) -> TableAdapter:
        """Find the needed variants by id and alleles, and keep them and the covariates."""
        genotypes, names, records = self._genotypes, schema.names, schema.variants
        if names and genotypes._missing_codes != schema.missing_codes:
            genotypes = with_missing_codes(genotypes, schema.missing_codes)
        if names and records and genotypes._signature != schema.signature:
            positions = range(schema.n_features) if needed is None else needed.tolist()
            if wanted := {names[at]: records[at] for at in positions if records[at]}:
                genotypes = as_trained(genotypes, wanted, records, owner)
        return self if genotypes is self._genotypes else GenotypeAdapter(genotypes)
