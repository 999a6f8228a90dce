"""Genotypes from PLINK files, at two bits a call, with covariates beside them."""

import os
import warnings
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leanforest._calls import Calls, is_everything
from leanforest._names import list_names
from leanforest._plink import open_files
from leanforest._samples import table_column, table_rows, target_values
from leanforest._variants import Variant, match_variants

__all__ = ["Genotypes", "read_plink"]


@dataclass(frozen=True, eq=False, repr=False)
class Genotypes:
    """Samples by features, accepted wherever `X` is. `read_plink` makes one.

    A variant's value counts its first allele: 0, 1, 2, or NaN for a missing call. `G[rows]` and
    `G[rows, columns]` take positions, masks, slices or names, and share the calls of `G`.
    """

    _calls: Calls
    _pedigree: pd.DataFrame
    # One entry for each feature; a covariate's record is empty. The columns of `_calls` and of
    # `_covariates` are each in the order of the features.
    _names: np.ndarray
    _records: np.ndarray
    _covariates: pd.DataFrame

    ndim = 2

    @staticmethod
    def _of(
        calls: Calls, pedigree: pd.DataFrame, names: np.ndarray, records: np.ndarray
    ) -> "Genotypes":
        return Genotypes(calls, pedigree, names, records, pd.DataFrame(index=range(len(pedigree))))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._pedigree), len(self._names)

    def __len__(self) -> int:
        return len(self._pedigree)

    def __repr__(self) -> str:
        return (
            f"<Genotypes: {len(self):,} samples, {self._calls.shape[1]:,} variants, "
            f"{self._covariates.shape[1]:,} covariates>"
        )

    @property
    def samples(self) -> np.ndarray:
        """Each row's sample id, PLINK's IID."""
        return self._pedigree["IID"].to_numpy(object, copy=True)

    @property
    def pedigree(self) -> pd.DataFrame:
        """The .fam file's FID, IID, father, mother, sex and phenotype; `join` accepts it."""
        return self._pedigree.reset_index(drop=True)

    @property
    def feature_names(self) -> np.ndarray:
        """Each column's name. A variant's is its id, unless that is repeated or "."."""
        return self._names.copy()

    @property
    def variants(self) -> pd.DataFrame:
        """The id, chromosome, position, allele_1 and allele_2 of each variant, by feature name."""
        records, columns = self._records[self._is_variant], list(Variant._fields)
        # One split for all records: a list for each would keep the garbage collector busy.
        parts = np.array(" ".join(records).split(" ") if len(records) else [], object)
        names = pd.Index(self._names[self._is_variant], name="feature")
        table = dict(zip(columns, parts.reshape(-1, len(columns)).T, strict=True))
        return pd.DataFrame(table | {"position": table["position"].astype(np.int64)}, names)

    @property
    def covariates(self) -> pd.DataFrame:
        """The features that are not variants, by sample id."""
        return self._covariates.set_axis(self.samples)

    @property
    def nbytes(self) -> int:
        """The memory of the calls, which indexed genotypes share with their source."""
        return self._calls.packed.nbytes

    @cached_property
    def _is_variant(self) -> np.ndarray:
        return self._records.astype(bool)

    @cached_property
    def _signature(self) -> int:
        """Equal to that of a schema with the same features, in this process."""
        return hash((tuple(self._names.tolist()), tuple(self._records.tolist())))

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, so that equal genotypes have equal pickles."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __getitem__(self, key: Any) -> "Genotypes":
        if isinstance(key, tuple) and len(key) != 2:
            raise IndexError(f"Genotypes have rows and columns, but got {len(key)} indices.")
        rows, columns = key if isinstance(key, tuple) else (key, ...)
        chosen = self
        if not is_everything(columns):
            chosen = chosen._columns(_positions(columns, self._names, "features"))
        if not is_everything(rows):
            rows = _positions(rows, self.samples, "samples")
            # Rows taken one by one should not each pay for a pass over the features.
            shared = {"_is_variant": chosen._is_variant, "_signature": chosen._signature}
            chosen = replace(
                chosen,
                _calls=chosen._calls[rows],
                _pedigree=chosen._pedigree.iloc[rows],
                _covariates=chosen._covariates.iloc[rows].reset_index(drop=True),
            )
            vars(chosen).update(shared)
        return chosen

    def _columns(self, columns: np.ndarray) -> "Genotypes":
        is_variant = self._is_variant[columns]
        variants_before = np.cumsum(self._is_variant)[columns] - is_variant
        calls = self._calls[:, variants_before[is_variant]]
        covariates = self._covariates.iloc[:, (columns - variants_before)[~is_variant]]
        names, records = self._names[columns], self._records[columns]
        return Genotypes(calls, self._pedigree, names, records, covariates)

    def _as_trained(self, wanted: dict[str, str], owner: str) -> "Genotypes":
        """Return the variants with these names and records, coded alike, and the covariates."""
        columns, swapped = match_variants(
            wanted, self._names.tolist(), self._records.tolist(), owner
        )
        found = self._columns(np.concatenate([columns, np.flatnonzero(~self._is_variant)]))
        found._names[: len(wanted)] = list(wanted)
        found._records[: len(wanted)] = list(wanted.values())
        return replace(found, _calls=found._calls.swap(swapped))

    def to_numpy(self) -> np.ndarray:
        """Unpack to float64, which takes 32 times the memory; objects if a covariate is text."""
        if self._is_variant.all():
            return np.asarray(self._calls, np.float64)
        is_numeric = all(dtype.kind in "biuf" for dtype in self._covariates.dtypes)
        values = np.empty(self.shape, np.float64 if is_numeric else object)
        values[:, self._is_variant] = np.asarray(self._calls)
        values[:, ~self._is_variant] = self._covariates.to_numpy(values.dtype, na_value=np.nan)
        return values

    def to_frame(self) -> pd.DataFrame:
        """Unpack to a frame by sample id, with float32 variants and the covariates' own dtypes."""
        calls = pd.DataFrame(np.asarray(self._calls), columns=self._names[self._is_variant])
        frame = pd.concat([calls, self._covariates], axis="columns")
        order = np.argsort(np.argsort(~self._is_variant, kind="stable"))
        return frame.iloc[:, order].set_axis(self.samples)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """For other libraries' estimators; leanforest's own read the packed calls."""
        if copy is False:
            raise ValueError("Genotypes cannot be viewed as an array without a copy.")
        return np.asarray(self.to_numpy(), dtype)

    def join(
        self,
        table: pd.DataFrame,
        *,
        target: Hashable | None = None,
        covariates: Iterable[str] = (),
        id_column: Hashable | None = None,
    ) -> "Joined":
        """Look each sample up in a table of phenotypes, whose rows may be in any order.

        Parameters
        ----------
        target : column name or None
            Samples without a value in it are dropped and counted. Without a target, as for
            prediction, every sample stays.
        covariates : column names
            They become features after those already there.
        id_column : column name or None
            By default the column named IID, sample_id, sample or id in any letter case, or else
            the index.
        """
        rows = table_rows(self._pedigree, table, id_column)
        names = [covariates] if isinstance(covariates, str) else list(covariates)
        self._check_covariates(names, self._names, target)
        columns = {name: table_column(table, name, "covariate") for name in names}
        X, y = self, None
        if target is not None:
            kept, y = target_values(table, target, rows)
            X, rows = (self if len(kept) == len(self) else self[kept]), rows[kept]
        if names:
            if absent := X.samples[rows < 0].tolist():
                warnings.warn(
                    f"{len(absent):,} samples are not in the table, so their covariates are "
                    f"missing: {list_names(absent)}.",
                    stacklevel=2,
                )
            added = pd.DataFrame(columns).reindex(rows).reset_index(drop=True)
            X = replace(
                X,
                _names=np.concatenate([X._names, np.array(names, object)]),
                _records=np.concatenate([X._records, np.full(len(names), "", object)]),
                _covariates=pd.concat([X._covariates, added], axis="columns"),
            )
        return Joined(X, y, len(self) - len(X))

    @staticmethod
    def _check_covariates(names: Sequence[str], others: np.ndarray, target: Hashable) -> None:
        taken = set(others.tolist()) if names else set()
        for name in names:
            if not isinstance(name, str):
                raise TypeError(f"A covariate's name must be text, but one is {name!r}.")
            if name == target:
                raise ValueError(f"The target {name!r} cannot be a covariate too.")
            if name in taken:
                raise ValueError(f"The covariate {name!r} has the name of another feature.")
            taken.add(name)


@dataclass(frozen=True, eq=False)
class Joined:
    """Genotypes with their covariates, the target of each row, and how many had no target."""

    X: Genotypes
    y: Any
    n_dropped: int


def _positions(key: Any, labels: np.ndarray, what: str) -> np.ndarray:
    if isinstance(key, slice):
        return np.arange(len(labels))[key]
    key = np.atleast_1d(key)
    if key.ndim != 1:
        raise IndexError(f"An index of {what} must have one dimension, but has shape {key.shape}.")
    if not key.size:
        return np.empty(0, np.int64)
    if key.dtype.kind not in "OUT":
        return np.arange(len(labels))[key]
    found, absent = pd.Index(labels, object).get_indexer_non_unique(pd.Index(key, object))
    if absent.size:
        raise KeyError(f"There are no {what} named {list_names(key[absent].tolist())}.")
    return found


def read_plink(path: str | os.PathLike[str], *, variants: Any = None) -> Genotypes:
    """Read a PLINK 1 set into memory, at two bits a call. `path` is its .bed or its prefix.

    `variants` reads only those with these feature names or positions, a mask or a slice.
    """
    files = open_files(path)
    wanted = _positions(slice(None) if variants is None else variants, files.names, "variants")
    calls = files.bed.read(wanted)
    return Genotypes._of(calls, files.pedigree, files.names[wanted], files.records[wanted])
