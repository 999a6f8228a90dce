"""The `Genotypes` container, and its join with a table of phenotypes."""

import logging
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leanforest._data.calls import Calls, is_everything
from leanforest._data.messages import list_names, warn
from leanforest._data.missing_codes import NO_CODES, MissingCodes
from leanforest._data.variants import Variant
from leanforest._io.plink_codes import Style, with_named_zeros, with_plink_codes
from leanforest._io.samples import sample_ids
from leanforest._public import set_module
from leanforest.genotypes._matching import match_variants
from leanforest.genotypes._phenotypes import Phenotypes, find_phenotypes, pedigree_ids
from leanforest.genotypes._source import Header

log = logging.getLogger("leanforest.genotypes")


@set_module("leanforest")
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
    # The codes that are masked in `_covariates`, and the columns that held any, as written: a
    # model reads them by the codes of its own training table.
    _missing_codes: MissingCodes = NO_CODES
    _as_written: pd.DataFrame | None = None
    # The whole file, if it marks some variants as excluded: a model may need them all the same.
    _with_excluded: Genotypes | None = None

    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return self._calls.n_rows, len(self._names)

    def __len__(self) -> int:
        return self._calls.n_rows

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
        return self._by_sample(self._covariates)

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
        """Leave out the cache and the rest of the file, so that equal genotypes pickle alike."""
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"_with_excluded": None}

    def __getitem__(self, key: Any) -> Genotypes:
        if isinstance(key, tuple) and len(key) != 2:
            raise IndexError(f"Genotypes have rows and columns, but got {len(key)} indices.")
        rows, columns = key if isinstance(key, tuple) else (key, ...)
        chosen = self
        if not is_everything(columns):
            chosen = chosen._columns(positions_of(columns, self._names, "features"))
        if not is_everything(rows):
            rows = positions_of(rows, self.samples, "samples")
            # Rows taken one by one should not each pay for a pass over the features.
            shared = {"_is_variant": chosen._is_variant, "_signature": chosen._signature}
            written = chosen._as_written
            chosen = replace(
                chosen,
                _calls=chosen._calls[rows],
                _pedigree=chosen._pedigree.iloc[rows],
                _covariates=chosen._covariates.iloc[rows].reset_index(drop=True),
                _as_written=None if written is None else written.iloc[rows].reset_index(drop=True),
            )
            vars(chosen).update(shared)
        return chosen

    def _columns(self, columns: np.ndarray) -> Genotypes:
        is_variant = self._is_variant[columns]
        variants_before = np.cumsum(self._is_variant)[columns] - is_variant
        calls = self._calls[:, variants_before[is_variant]]
        covariates = self._covariates.iloc[:, (columns - variants_before)[~is_variant]]
        names, records = self._names[columns], self._records[columns]
        return replace(self, _calls=calls, _names=names, _records=records, _covariates=covariates)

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
        return self._by_sample(frame.iloc[:, order])

    def _by_sample(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.set_axis(self.samples)
        self._missing_codes.attach(frame)
        return frame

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
        missing: Iterable[str | float] = (),
        numeric: Iterable[str] = (),
    ) -> Joined:
        """Look each sample up in a table of phenotypes, whose rows may be in any order.

        Parameters
        ----------
        target : column name or None
            Samples without a value in it are dropped and counted. Without a target, as for
            prediction, every sample stays.
        covariates : column names
            They become features after those already there.
        id_column : column name or None
            By default the column or level of the index whose name and values fit the samples.
        missing : text or numbers
            Further codes for a missing target or covariate. "status=0" holds for 0 in that
            column alone. With columns FID and IID, -9 is missing anyway, and so is 0 among 1 and 2.
        numeric : column names
            Columns in which -9 and 0 are numbers.
        """
        other = sample_ids(table, "the table", [] if id_column is None else [id_column])
        names = [covariates] if isinstance(covariates, str) else list(covariates)
        check_covariate_names(names, self._names, target)
        codes = MissingCodes.from_arguments(missing, numeric)
        if unknown := sorted(set(codes.numeric) - set(map(str, table.columns))):
            raise ValueError(f"numeric lists {list_names(unknown)}, which the table lacks.")
        own = pedigree_ids(self._pedigree)
        found = find_phenotypes(own, other, table, target, names, codes, "id_column")
        log.log(logging.WARNING if found.join.n_own_unmatched else logging.INFO, found.join.note)
        if found.codes_note:
            log.warning(found.codes_note)
        return with_phenotypes(self, found)


@set_module("leanforest.pickles")
@dataclass(frozen=True, eq=False)
class Joined:
    """Genotypes with their covariates, the target of each row, and how many had no target.

    `key` names the table's columns that were matched. `n_not_in_table` counts the samples without
    a row, and `n_not_genotyped` the rows without a sample.
    """

    X: Genotypes
    y: Any
    n_dropped: int
    # None in a pickle of 0.2.0.
    _: KW_ONLY
    key: tuple[str, ...] | None = None
    n_not_in_table: int | None = None
    n_not_genotyped: int | None = None


def with_phenotypes(genotypes: Genotypes, found: Phenotypes) -> Joined:
    X, join = genotypes if len(found.kept) == len(genotypes) else genotypes[found.kept], found.join
    if names := found.covariates.columns.tolist():
        if absent := X.samples[join.rows[found.kept] < 0].tolist():
            warn(
                f"{len(absent):,} samples are not in the table, so their covariates are "
                f"missing: {list_names(absent)}."
            )
        codes = X._missing_codes.beside(X._covariates.columns, found.codes, names)
        X = replace(
            X,
            _names=np.concatenate([X._names, np.array(names, object)]),
            _records=np.concatenate([X._records, np.full(len(names), "", object)]),
            _covariates=pd.concat([X._covariates, found.covariates], axis="columns"),
        )
        X = with_missing_codes(X, codes, names)
    return Joined(
        X,
        found.y,
        len(genotypes) - len(X),
        key=join.key,
        n_not_in_table=join.n_own_unmatched,
        n_not_genotyped=join.n_other_unmatched,
    )


def with_missing_codes(
    genotypes: Genotypes, codes: MissingCodes, fresh: Sequence[str] = ()
) -> Genotypes:
    """Mask these codes in the covariates, and no others. The `fresh` ones are as written."""
    written = genotypes._covariates.copy()
    if genotypes._as_written is not None:
        for name in genotypes._as_written.columns.intersection(written.columns).difference(fresh):
            written[name] = genotypes._as_written[name]
    is_coded = codes.find(written).any(axis=0)
    return replace(
        genotypes,
        _covariates=codes.mask(written),
        _missing_codes=codes,
        _as_written=written.loc[:, is_coded] if is_coded.any() else None,
    )


def from_calls(calls: Calls, header: Header, codes: MissingCodes = NO_CODES) -> Genotypes:
    pedigree = header.pedigree.copy()
    if "phenotype" in pedigree:
        written = pedigree[["phenotype"]]
        own = with_plink_codes(with_named_zeros(codes, written), written, Style.PLINK)
        pedigree["phenotype"] = own.mask(written)["phenotype"]
        codes.attach(pedigree)
    no_covariates = pd.DataFrame(index=range(len(pedigree)))
    return Genotypes(calls, pedigree, header.names, header.records, no_covariates)


def source_rows(genotypes: Genotypes) -> np.ndarray:
    """Return each sample's position in the file that it was read from."""
    return genotypes._pedigree.index.to_numpy()


def with_variants(
    covariates: Genotypes, calls: Calls, names: np.ndarray, records: np.ndarray
) -> Genotypes:
    """Put variants in front of genotypes that hold only covariates."""
    return replace(
        covariates,
        _calls=calls,
        _names=np.concatenate([names, covariates._names]),
        _records=np.concatenate([records, covariates._records]),
    )


def as_trained(
    genotypes: Genotypes, wanted: dict[str, str], trained: Sequence[str], owner: str
) -> Genotypes:
    """Return the variants with these names and records, coded alike, and the covariates."""
    offered = genotypes
    if genotypes._with_excluded is not None and any(
        Variant.of(record).position.startswith("-") for record in wanted.values()
    ):
        offered = genotypes._with_excluded[source_rows(genotypes)]
    columns, swapped = match_variants(
        wanted, trained, offered._names.tolist(), offered._records.tolist(), owner
    )
    calls = offered[:, columns]._calls.swap(swapped)
    names, records = (np.array(list(each), object) for each in (wanted, wanted.values()))
    return with_variants(genotypes[:, ~genotypes._is_variant], calls, names, records)


def check_covariate_names(names: Sequence[str], others: np.ndarray, target: Hashable) -> None:
    taken = set(others.tolist()) if names else set()
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"A covariate's name must be text, but one is {name!r}.")
        if name == target:
            raise ValueError(f"The target {name!r} cannot be a covariate too.")
        if name in taken:
            raise ValueError(f"The covariate {name!r} has the name of another feature.")
        taken.add(name)


def positions_of(key: Any, labels: np.ndarray, what: str) -> np.ndarray:
    """Resolve positions, a mask, a slice or some of the labels."""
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
