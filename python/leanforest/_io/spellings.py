"""Ids that a spreadsheet, pandas or R has respelled: 007 as 7, 7.0 or X007, and a-1 as a.1."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from decimal import Decimal
from typing import NamedTuple

_WHOLE_NUMBER = re.compile(r"([0-9]+)(?:\.0+)?|[0-9](?:\.[0-9]+)?[eE]\+[0-9]{2}")
# What R's make.names leaves as it is, the characters that it replaces, and where it adds an X.
_R_NAME = re.compile(r"(?:[^\W\d_]|\.(?!\d))[\w.]*")
_NOT_IN_R_NAME = re.compile(r"[^\w.]")
_PREFIXED_NUMBER = re.compile(r"X[0-9]+")


class Respelling(NamedTuple):
    """`own_of` maps ids of the other side to ours. `ambiguous` lists ids that several fit."""

    own_of: dict[str, str]
    ambiguous: list[str]


def respell(
    own: Collection[str], other: Collection[str], exact: Collection[str], is_lossy: bool = False
) -> Respelling:
    """Pair the ids that each side has beside the `exact` matches.

    `is_lossy` says that a side was held as numbers, and so has lost its spellings.
    """
    if not (len(own) and len(other)) and not is_lossy:
        return Respelling({}, [])
    is_from_r = len(own) and len(other) and _are_r_names(own) != _are_r_names(other)
    key = _as_in_r if is_from_r and _are_r_names(exact) else _as_number
    # Most joins end here, with a look at the few ids that are left over.
    own_keys, other_keys = set(map(key, own)), set(map(key, other))
    is_doubtful = is_lossy and not (own_keys | other_keys).isdisjoint(exact)
    if own_keys.isdisjoint(other_keys) and not is_doubtful:
        return Respelling({}, [])
    theirs = _by_key([*other, *exact], key)
    own_of, unclear, partly_exact = {}, [], []
    for shared, ours in _by_key([*own, *exact], key).items():
        if (others := theirs.get(shared)) is None or ours == others:
            continue
        if len(ours) == len(others) == 1:
            own_of[others[0]] = ours[0]
        elif set(ours).isdisjoint(others):
            unclear += ours + others
        else:
            partly_exact += ours + others
    # Where spellings were lost, 7 may stand for 007 even if there is a 7 too.
    return Respelling(own_of, sorted({*unclear, *(partly_exact if own_of or is_lossy else ())}))


def count_shared(own: Iterable[str], other: Iterable[str]) -> int:
    """Count the distinct ids that are on both sides, in any spelling."""
    own, other = set(own), set(other)
    exact = own & other
    return len(exact) + len(respell(own - exact, other - exact, exact).own_of)


def _by_key(ids: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for id_ in ids:
        groups[key(id_)].append(id_)
    return groups


def _are_r_names(ids: Collection[str]) -> bool:
    """make.names changes a whole header, so one id that it would change rules it out."""
    return all(map(_R_NAME.fullmatch, ids))


def _as_number(id_: str) -> str:
    if not (match := _WHOLE_NUMBER.fullmatch(id_)):
        return id_
    return match[1].lstrip("0") or "0" if match[1] else f"{Decimal(id_):f}"


def _as_in_r(id_: str) -> str:
    name = _as_number(id_)
    name = _NOT_IN_R_NAME.sub(".", name if _R_NAME.match(name) else f"X{name}")
    return f"X{_as_number(name[1:])}" if _PREFIXED_NUMBER.fullmatch(name) else name
