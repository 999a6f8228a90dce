"""Which chromosome codes of two files mean the same chromosome."""

from collections.abc import Iterable

_SYNONYMS = {"M": "MT", "PAR1": "XY", "PAR2": "XY"}
_MOUSE = 19
# PLINK numbers X, Y, XY and MT on from the last autosome. For each of its species, in order of
# size: the number of autosomes, and the further numbers that it allows.
_SPECIES = {
    _MOUSE: (20, 21),
    22: (23, 24, 25, 26),  # human
    26: (27, 28),  # sheep
    29: (30, 31, 33),  # cattle
    31: (32, 33),  # horse
    38: (39, 40, 41, 42),  # dog
}
_LETTERS = ("X", "Y", "XY", "MT")


def _tidy(code: str) -> str:
    code = code.upper().removeprefix("CHR").lstrip("0") or "0"
    return _SYNONYMS.get(code, code)


def common_codes(*files: Iterable[str]) -> dict[str, str]:
    """Map the codes of some files to one spelling, by the smallest species that fits them all."""
    tidied = [{code: _tidy(code) for code in set(codes)} for codes in files]
    # In a file that writes X as a letter, every number is an autosome.
    autosomes, numbers = {0}, {0}
    for codes in tidied:
        found = {int(code) for code in codes.values() if code.isdecimal()}
        (autosomes if "X" in codes.values() else numbers).update(found)
    fitting = (
        last
        for last, further in _SPECIES.items()
        if max(autosomes) <= last
        and all(number <= last or number in further for number in numbers)
        # A human panel may happen to end at 20 or 21.
        and (last != _MOUSE or _MOUSE in autosomes | numbers)
    )
    numbered = {}
    if (last := next(fitting, None)) is not None:
        numbered = {letter: str(number) for number, letter in enumerate(_LETTERS, last + 1)}
    return {code: numbered.get(tidy, tidy) for codes in tidied for code, tidy in codes.items()}
