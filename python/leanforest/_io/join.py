"""The one join of two sets of samples: it chooses the key from both sides, and pairs the rows."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from leanforest._data.messages import count, list_names
from leanforest._io.samples import IdColumn, SampleIds
from leanforest._io.spellings import respell

# How strongly their names say that two columns hold the same ids, the strongest first.
_SAME_NAME, _NAMED_FOR_SAMPLES, _UNRELATED = range(3)


class Join(NamedTuple):
    """`rows` has the other side's row for each own one, or -1 if there is none."""

    rows: np.ndarray
    # The other side's columns that made the key.
    key: tuple[str, ...]
    n_own_unmatched: int
    n_other_unmatched: int
    note: str


class _Pairing(NamedTuple):
    """What a join by these two columns would give. With a `fault`, it cannot be used."""

    own: IdColumn
    other: IdColumn
    rows: np.ndarray
    # The own rows whose id is on the other side, in whichever family.
    is_known: np.ndarray
    respelled: dict[str, str]
    fault: str | None

    @property
    def n_known(self) -> int:
        return int(self.is_known.sum())

    def __str__(self) -> str:
        own, other = self.own.name, self.other.name
        return repr(own) if own == other else f"{own!r} = {other!r}"


def join_samples(own: SampleIds, other: SampleIds, option: str) -> Join:
    """Look each own sample up on the other side. `option` is how the user can name the key."""
    for side, opposite in (own, other), (other, own):
        _check_has_key(side, opposite, option)
    pairing = _choose(own, other, option)
    rows, key, by = pairing.rows, [pairing.other.name], str(pairing)
    if own.families is not None and other.families is not None:
        key, by = [other.families.name, *key], f"{by} within {other.families.name!r}"
    is_found = rows >= 0
    if not is_found.any():
        raise ValueError(
            f"No sample is in {other.source}: its ids are those of {own.source}, but in other "
            f"families (FID). If they are the same samples, remove FID from {other.source}."
        )
    n_own = int((~is_found).sum())
    n_other = len(pairing.other.texts) - len(pd.unique(rows[is_found]))
    note = (
        f"Joined {count(len(rows) - n_own, 'row')} by {by}. Without a partner: {n_own:,} in "
        f"{own.source} and {n_other:,} in {other.source}."
    )
    if n_strangers := int((pairing.is_known & ~is_found).sum()):
        note += f" The same id is in another family for {n_strangers:,}."
    if pairing.respelled:
        theirs, ours = min(pairing.respelled.items())
        note += f" {len(pairing.respelled):,} ids differ in spelling, as {ours!r} and {theirs!r}."
    return Join(rows, tuple(key), n_own, n_other, note)


def _check_has_key(side: SampleIds, opposite: SampleIds, option: str) -> None:
    if not side.keys:
        raise ValueError(
            f"There is no column of sample ids in {side.source}, such as IID, sample_id, sample or "
            f"id. Name it with {option}."
        )
    # pandas numbers rows with integers, so an unnamed index of text was put there as ids.
    if side.has_real_id or not opposite.has_real_id or side.keys[0].label is None:
        return
    # Numbers that start far beyond the table's length are hardly those of its rows.
    if all(
        key.is_row_number and min(map(float, key.distinct), default=0) <= 2 * len(key.texts)
        for key in side.keys
    ):
        raise ValueError(
            f"{side.keys[0].name!r} seems to number the rows of {side.source}, so it is not "
            f"matched to the ids in {opposite.source}. Name the column of ids with {option}."
        )


def _strength(key: IdColumn, partner: IdColumn, own: SampleIds, other: SampleIds) -> int:
    count_up = key.may_be_counter, partner.may_be_counter
    exact = {each.name for each in own.keys} & {each.name for each in other.keys}
    is_same = key.name == partner.name or (
        key.name.casefold() == partner.name.casefold() and not exact & {key.name, partner.name}
    )
    if is_same and not all(count_up):
        return _SAME_NAME
    if key.is_named_for_samples and partner.is_named_for_samples and not any(count_up):
        return _NAMED_FOR_SAMPLES
    return _UNRELATED


def _choose(own: SampleIds, other: SampleIds, option: str) -> _Pairing:
    """The names decide among the keys that match, unless they leave a doubt."""
    pairings = [_pair(own, other, *keys) for keys in product(own.keys, other.keys)]
    most_possible = min(len(own.keys[0].texts), len(other.keys[0].texts))
    ranked = [(_strength(each.own, each.other, own, other), each) for each in pairings]
    expected = min(ranked, key=lambda each: each[0])
    # Where names point to another key, unrelated columns must share more than a few ids.
    ranked = [
        (strength, each)
        for strength, each in ranked
        if each.n_known and (strength == expected[0] or 2 * each.n_known >= most_possible)
    ]
    if not ranked:
        key, partner = expected[1].own, expected[1].other
        raise ValueError(
            f"No sample is in {other.source}: the ids in {own.source} ({key.name}) begin "
            f"{list_names(key.values[:3].tolist())}, and those in {other.source} ({partner.name}) "
            f"{list_names(partner.values[:3].tolist())}. Another key can be named with {option}."
        )
    strongest = min(strength for strength, _ in ranked)
    leading = [each for strength, each in ranked if strength == strongest]
    most = max(each.n_known for each in leading)
    leading = [each for each in leading if 2 * each.n_known >= most]
    if all(each.fault for each in leading):
        raise ValueError(leading[0].fault)
    rivals = leading + [each for _, each in ranked if each.n_known > 2 * most]
    rivals = [each for each in rivals if not each.fault]
    best = max(rivals, key=lambda each: each.n_known)
    for rival in rivals:
        if ((rival.rows >= 0) & (rival.rows != best.rows)).any():
            raise ValueError(
                f"The keys {best} and {rival} pair the samples of {own.source} and {other.source} "
                f"differently. Name the right one with {option}."
            )
    return best


class _Codes(NamedTuple):
    """Equal numbers for equal ids on two sides; -1 for a missing id."""

    own: np.ndarray
    other: np.ndarray
    respelled: dict[str, str]
    ambiguous: list[str]


def _encode(own: IdColumn, other: IdColumn) -> _Codes:
    is_lossy = any(column.values.dtype.kind in "iuf" for column in (own, other))
    codes, ids = pd.factorize(np.concatenate([np.array([""], object), own.texts, other.texts]))
    ours, theirs, ids = codes[1 : 1 + len(own.texts)] - 1, codes[1 + len(own.texts) :] - 1, ids[1:]
    is_ours, is_theirs = (
        np.isin(np.arange(len(ids)), each, kind="table") for each in (ours, theirs)
    )
    own_of, ambiguous = respell(ids[~is_theirs], ids[~is_ours], ids[is_ours & is_theirs], is_lossy)
    if own_of:
        respelled = pd.Index(ids, object).get_indexer([own_of.get(id_, id_) for id_ in ids])
        theirs = np.append(respelled, -1)[theirs]
    return _Codes(ours, theirs, own_of, ambiguous)


def _lacks_family(families: IdColumn, ids: IdColumn) -> np.ndarray:
    """FID = IID says "no family" only throughout a file: else it may be family 1's member 1."""
    is_blank = (families.texts == "") | (families.texts == "0")
    return is_blank | (is_blank | (families.texts == ids.texts)).all()


def _pair(own: SampleIds, other: SampleIds, key: IdColumn, partner: IdColumn) -> _Pairing:
    ids = _encode(key, partner)
    rows, is_repeated = np.full(len(ids.own), -1), np.zeros(len(ids.own), bool)
    is_free = ids.other >= 0

    def look_up(
        ours: np.ndarray, theirs: np.ndarray, asking: np.ndarray, offered: np.ndarray
    ) -> None:
        offers = np.flatnonzero(offered & is_free)
        asks = np.flatnonzero(asking & (rows < 0))
        distinct, first, counts = np.unique(theirs[offers], return_index=True, return_counts=True)
        at = pd.Index(distinct).get_indexer(ours[asks])
        asks, at = asks[at >= 0], at[at >= 0]
        rows[asks], is_repeated[asks] = offers[first[at]], counts[at] > 1

    has_id, ambiguous = ids.own >= 0, ids.ambiguous
    if own.families is None or other.families is None:
        look_up(ids.own, ids.other, has_id, is_free)
    else:
        families, step = _encode(own.families, other.families), len(ids.own) + len(ids.other)
        look_up(families.own * step + ids.own, families.other * step + ids.other, has_id, is_free)
        is_free[rows[rows >= 0]] = False
        look_up(ids.own, ids.other, _lacks_family(own.families, key), is_free)
        look_up(ids.own, ids.other, has_id, _lacks_family(other.families, partner))

    # One sample may stand in several rows, as in a bootstrap or with repeated measurements.
    if (identities := own.identities) is None:
        family = 0 if own.families is None else pd.factorize(own.families.texts)[0]
        identities = pd.Index(family * len(ids.own) + ids.own)
    firsts = np.flatnonzero(~identities.duplicated() & (rows >= 0))
    shared = firsts[pd.Index(rows[firsts]).duplicated()]
    fault = None
    if ambiguous:
        fault = (
            f"The ids {list_names(ambiguous)} differ only in spelling, so they cannot be paired. "
            "Spell them alike in both tables."
        )
    elif is_repeated.any():
        twice = pd.unique(key.texts[is_repeated]).tolist()
        fault = f"There are several rows in {other.source} for {list_names(twice)}."
    elif shared.size:
        fault = (
            f"Several samples have the ids {list_names(pd.unique(key.texts[shared]).tolist())}. "
            f"If their families differ, give {other.source} a column FID."
        )
    is_known = has_id & (
        np.isin(ids.own, ids.other, kind="table") | pd.Index(key.texts, object).isin(ambiguous)
    )
    return _Pairing(key, partner, rows, is_known, ids.respelled, fault)
