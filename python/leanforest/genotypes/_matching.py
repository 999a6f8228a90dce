"""A variant's name as a feature, and its match in another file."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from leanforest._data.messages import list_names
from leanforest._data.variants import Variant
from leanforest.genotypes._chromosomes import common_codes

NO_ID = "."
# PLINK writes these for an allele that no sample carries.
_UNSEEN_ALLELES = ("0", ".")
_OTHER_STRAND = str.maketrans("ACGT", "TGCA")


def variant_names(ids: Sequence[str], records: Sequence[str]) -> list[str]:
    """Return distinct names: the id, with the locus and alleles if it is repeated or absent."""
    names, counts = list(ids), Counter(ids)
    if len(counts) == len(ids) and NO_ID not in counts:
        return names
    taken = {name for name, count in counts.items() if count == 1 and name != NO_ID}
    copies: Counter[str] = Counter()
    for index in [index for index, name in enumerate(ids) if name not in taken]:
        variant = Variant.of(records[index])
        stem = ":".join([variant.chromosome, variant.position, *sorted(variant.alleles)])
        name = stem = stem if variant.id == NO_ID else f"{variant.id}@{stem}"
        while name in taken:
            copies[stem] += 1
            name = f"{stem}#{copies[stem] + 1}"
        taken.add(name)
        names[index] = name
    return names


def _is_indel(alleles: Iterable[str]) -> bool:
    return len({len(allele) for allele in alleles if allele not in _UNSEEN_ALLELES}) > 1


def _is_swapped(trained: tuple[str, str], found: tuple[str, str], is_named: bool) -> bool | None:
    """None if the alleles agree in neither order.

    A/AT and AT/A at one locus are an insertion and a deletion, unless an id of their own says
    that they are one variant.
    """
    for swapped, alleles in ((False, found), (True, found[::-1])):
        pairs = zip(trained, alleles, strict=True)
        if all(a == b or a in _UNSEEN_ALLELES or b in _UNSEEN_ALLELES for a, b in pairs):
            return None if swapped and not is_named and _is_indel(trained + found) else swapped
    return None


class _VariantIndex:
    """The variants of the file to predict on, by id and by locus."""

    def __init__(self, records: Sequence[str], trained: Iterable[str]) -> None:
        self.variants = {at: Variant.of(record) for at, record in enumerate(records) if record}
        self._chromosomes = common_codes(
            (variant.chromosome for variant in self.variants.values()),
            (Variant.of(record).chromosome for record in trained if record),
        )
        self._by_id, self._by_locus = defaultdict(list), defaultdict(list)
        for column, variant in self.variants.items():
            self._by_id[variant.id].append(column)
            self._by_locus[self._locus(variant)].append(column)

    def _locus(self, variant: Variant) -> tuple[str, str]:
        return self._chromosomes[variant.chromosome], variant.position

    def candidates(self, name: str, wanted: Variant) -> list[int]:
        """The locus decides only where an id is absent or repeated, as builds move positions."""
        here = self._by_locus.get(self._locus(wanted), [])
        if wanted.id == NO_ID:
            return here if wanted.position != "0" else []
        same_id = self._by_id.get(wanted.id, [])
        if not same_id:
            unnamed = [column for column in here if self.variants[column].id == NO_ID]
            return unnamed if wanted.position != "0" else []
        same_locus = [column for column in here if self.variants[column].id == wanted.id]
        return same_locus or (same_id if name == wanted.id else [])


def match_variants(
    wanted: dict[str, str],
    trained: Sequence[str],
    names: Sequence[str],
    records: Sequence[str],
    owner: str,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the column of each wanted variant, and whether its alleles are swapped there.

    `wanted` maps names to records, and `records` is empty text for a covariate. `trained`
    has the records of the whole training file, whose chromosomes tell the species.
    """
    by_name = {name: column for column, name in enumerate(names) if name in wanted}
    columns, swapped = np.zeros(len(wanted), np.int64), np.zeros(len(wanted), bool)
    absent, ambiguous, conflicts, index_of_file = [], [], {}, None
    for index, (name, record) in enumerate(wanted.items()):
        column = by_name.get(name, -1)
        if column >= 0 and records[column] == record:
            columns[index] = column
            continue
        variant = Variant.of(record)
        if column >= 0 and records[column]:
            namesake = Variant.of(records[column])
            order = _is_swapped(
                variant.alleles, namesake.alleles, name == variant.id == namesake.id
            )
            if order is not None:
                columns[index], swapped[index] = column, order
                continue
        index_of_file = index_of_file or _VariantIndex(records, trained)
        found = {at: index_of_file.variants[at] for at in index_of_file.candidates(name, variant)}
        orders = {
            at: _is_swapped(variant.alleles, at_locus.alleles, False)
            for at, at_locus in found.items()
        }
        agreeing = [(at, order) for at, order in orders.items() if order is not None]
        if len(agreeing) == 1:
            columns[index], swapped[index] = agreeing[0]
        elif agreeing:
            ambiguous.append(name)
        elif found:
            conflicts[name] = variant.alleles, next(iter(found.values())).alleles
        else:
            absent.append(name)
    if absent or ambiguous or conflicts:
        raise ValueError(_describe(absent, ambiguous, conflicts, len(wanted), owner))
    return columns, swapped


def _describe(
    absent: list[str],
    ambiguous: list[str],
    conflicts: dict[str, tuple[tuple[str, str], tuple[str, str]]],
    n_wanted: int,
    owner: str,
) -> str:
    faults = []
    if absent:
        faults.append(
            f"X is missing {len(absent):,} of the {n_wanted:,} variants that {owner} needs: "
            f"{list_names(absent)}."
        )
    if ambiguous:
        faults.append(
            f"X holds these variants more than once with the same alleles: {list_names(ambiguous)}."
            " Remove the copies."
        )
    if conflicts:
        trained, found = next(iter(conflicts.values()))
        complement = {allele.translate(_OTHER_STRAND) for allele in found}
        hint = ", as on the other strand" if complement == set(trained) else ""
        if trained == found[::-1]:
            hint = (
                ", which makes an insertion of a deletion or the reverse. If PLINK reordered the "
                "alleles, write the file with --keep-allele-order, or give the variant an id"
            )
        faults.append(
            f"These variants have other alleles than in training: {list_names(list(conflicts))}. "
            f"The first had {'/'.join(trained)} and has {'/'.join(found)}{hint}."
        )
    return " ".join(faults)
