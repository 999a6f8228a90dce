"""The three files of a PLINK 1 set."""

import errno
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from leanforest import _core
from leanforest._data.calls import Calls
from leanforest._data.size_limits import check_size
from leanforest.genotypes._plink_text import read_bim, read_fam
from leanforest.genotypes._source import Header

_SUFFIXES = (".bed", ".bim", ".fam")
_VARIANT_MAJOR, _SAMPLE_MAJOR = b"\x6c\x1b\x01", b"\x6c\x1b\x00"
# Variants are read in parts of about this many calls.
_CHUNK_CALLS = 1 << 22


@dataclass(frozen=True)
class PlinkSource:
    """A `GenotypeSource` for a .bed file."""

    path: Path
    n_samples: int
    n_variants: int
    # The lines of the .bim with a negative position, by which PLINK excludes a variant.
    excluded: tuple[int, ...] = ()

    @staticmethod
    def recognizes(path: str | os.PathLike[str]) -> bool:
        path = Path(path)
        return path.suffix in _SUFFIXES or (not path.is_file() and Path(f"{path}.bed").is_file())

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> tuple[Self, Header]:
        """`path` is any of the three files, or their common prefix."""
        prefix = os.path.abspath(os.path.expanduser(path))
        if prefix.endswith(_SUFFIXES):
            prefix = prefix[:-4]
        bed, bim, fam = (Path(prefix + suffix) for suffix in _SUFFIXES)
        if absent := [repr(str(file)) for file in (bed, bim, fam) if not file.is_file()]:
            raise FileNotFoundError(
                f"A PLINK 1 set needs a .bed, a .bim and a .fam; not found: {', '.join(absent)}."
            )
        pedigree, (names, records, positions) = read_fam(fam), read_bim(bim)
        out = positions < 0
        source = cls(bed, len(pedigree), len(names), tuple(np.flatnonzero(out).tolist()))
        source._check()
        return source, Header(pedigree, names[~out], records[~out], (names[out], records[out]))

    def _check(self) -> None:
        check_size(self.n_samples, self.n_variants)
        n_lines, length = self._layout()[1]
        expected, size = len(_VARIANT_MAJOR) + n_lines * length, self.path.stat().st_size
        if size != expected:
            raise ValueError(
                f"{str(self.path)!r} has {size:,} bytes, but the {self.n_samples:,} samples of its "
                f".fam and the {self.n_variants:,} variants of its .bim take {expected:,}. It is "
                "truncated, or the files do not belong together."
            )

    def _layout(self) -> tuple[bool, tuple[int, int]]:
        """Return whether a line holds a variant, the number of lines, and the bytes in each."""
        with self.path.open("rb") as file:
            header = file.read(len(_VARIANT_MAJOR))
        if header == _VARIANT_MAJOR:
            return True, (self.n_variants, -(-self.n_samples // 4))
        if header == _SAMPLE_MAJOR:
            return False, (self.n_samples, -(-self.n_variants // 4))
        raise ValueError(f"{str(self.path)!r} is not a PLINK 1 .bed file.")

    def read(self, variants: np.ndarray, samples: np.ndarray | None = None) -> Calls:
        self._check()  # another machine may see another file under the path, or none
        by_variant, (n_lines, length) = self._layout()
        if self.excluded:
            included = np.delete(np.arange(self.n_variants), self.excluded)
            variants = np.concatenate([included, self.excluded])[variants]
        variants = np.ascontiguousarray(variants, np.uint32)
        samples = None if samples is None else np.ascontiguousarray(samples, np.uint32)
        n_rows = self.n_samples if samples is None else len(samples)
        packed = _core.empty_calls(len(variants), n_rows)
        step = max(1, _CHUNK_CALLS // self.n_samples)
        for first in range(0, len(variants), step):
            part = slice(first, first + step)
            low, high = 0, n_lines
            if by_variant:
                low, high = int(variants[part].min()), int(variants[part].max()) + 1
            # Mapped anew for each part, so that the file never counts as memory in use.
            stored = self._map(low * length, (high - low) * length)
            _core.read_bed(
                *(stored, variants[part] - np.uint32(low), samples, packed[part]),
                n_samples=self.n_samples,
                n_variants=high - low if by_variant else self.n_variants,
                by_variant=by_variant,
            )
        return Calls.whole(packed, n_rows)

    def _map(self, start: int, size: int) -> np.ndarray:
        try:
            return np.memmap(self.path, np.uint8, "r", len(_VARIANT_MAJOR) + start, size)
        except OSError as error:
            if error.errno == errno.ENOMEM:
                raise MemoryError(f"Cannot map {size:,} bytes of {str(self.path)!r}.") from None
            raise
