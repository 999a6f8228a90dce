"""What identifies a genetic variant."""

from typing import NamedTuple


class Variant(NamedTuple):
    """There may be millions, so each is kept as a *record*: its fields joined by spaces."""

    id: str
    chromosome: str
    position: str
    allele_1: str  # the one that is counted
    allele_2: str

    @staticmethod
    def of(record: str) -> Variant:
        return Variant(*record.split(" "))

    @property
    def alleles(self) -> tuple[str, str]:
        return self.allele_1.upper(), self.allele_2.upper()


_N_SPACES = len(Variant._fields) - 1


def is_record(record: object) -> bool:
    return isinstance(record, str) and record.count(" ") == _N_SPACES
