"""Finding columns by the names that people type."""

import difflib
from collections.abc import Iterable
from functools import cached_property

from leanforest._data.messages import list_names
from leanforest._public import set_module
from leanforest.tables._cells import tidy

# PLINK 2 marks its header with a # before the first name.
_MARKED = {"#fid": "fid", "#iid": "iid"}


@set_module("leanforest")
def find_column(names: Iterable[str], name: str) -> str:
    """Return the one of `names` that equals `name`, if need be in another case or spacing."""
    known = Lookup(list(names))
    try:
        return known.names[known.positions([name], repeats=True)[0]]
    except ValueError as error:
        raise ValueError(f"Unknown column: {error}.") from None


def _key(name: str) -> str:
    key = " ".join(tidy(name).casefold().split())
    return _MARKED.get(key, key)


class Lookup:
    """Positions by name: exactly or else, if that leaves one, in any letter case and spacing.

    The `claimed` names answer only to their own spelling, since they are sought too.
    """

    def __init__(self, names: list[str], claimed: Iterable[str] = ()) -> None:
        self.names, self._claimed = list(names), set(claimed)
        self._exact: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._exact.setdefault(name, []).append(position)

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self._exact:
            spellings.setdefault(_key(name), []).append(name)
        return spellings

    def find_all(self, name: str) -> list[int]:
        """Return several positions only where the file repeats a name."""
        if positions := self._exact.get(name) or self._exact.get(tidy(name)):
            return positions
        alike = [each for each in self._spellings.get(_key(name), ()) if each not in self._claimed]
        return self._exact[alike[0]] if len(alike) == 1 else []

    def positions(self, wanted: Iterable[str], repeats: bool = False) -> list[int]:
        """Return one for each distinct name or, with `repeats`, all of a repeated name's."""
        found = {name: self.find_all(name) for name in wanted}
        if absent := [name for name, positions in found.items() if not positions]:
            close = difflib.get_close_matches(_key(absent[0]), self._spellings, 3)
            hints = [name for each in close for name in self._spellings[each]]
            hint = f"the closest are {list_names(hints)}" if close else None
            raise ValueError(
                f"no column is named {list_names(absent)}; "
                f"{hint or f'the columns are {list_names(self.names)}'}"
            )
        if not repeats and (twice := [name for name, each in found.items() if len(each) > 1]):
            raise ValueError(f"several columns are named {list_names(twice)}, which is needed")
        return [position for positions in found.values() for position in positions]
