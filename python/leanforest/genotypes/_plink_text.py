"""The .bim and the .fam, in the dialects that PLINK 1.9 or 2 accepts."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from leanforest.genotypes._matching import variant_names

# The line's end is left out, so that lines keep their numbers when comments are removed.
_COMMENT = re.compile(rb"^[ \t]*#[^\r\n]*", re.M)
_FIELDS = re.compile(rb"\S[^\r\n]*")
# PLINK 2's names for the fields.
_BIM = ("CHROM", "ID", "CM", "POS", "ALT", "REF")
_FAM = ("FID", "IID", "PAT", "MAT", "SEX", "PHENO1")
_SEXES = dict.fromkeys("1Mm", "male") | dict.fromkeys("2Ff", "female")


class _Lines:
    """A file's lines of data, and the names in its header if PLINK 2 would see one."""

    def __init__(self, path: Path, header_starts: Sequence[str]) -> None:
        self._path, self._text = path, path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        self.header: list[str] | None = None
        if b"#" in self._text:
            for comment in _COMMENT.findall(self._text):
                words = comment.lstrip()[1:].decode(errors="replace").split()
                if words and words[0] in header_starts and comment.lstrip()[1:2].isalpha():
                    self.header = words
            self._text = _COMMENT.sub(b"", self._text)
        first = _FIELDS.search(self._text)
        self.width = len(first[0].split()) if first else 0

    def read(self, names: Sequence[str], needed: Sequence[str]) -> pd.DataFrame:
        """Return the first fields of each line under these names. Further ones are ignored."""
        if absent := [name for name in needed if name not in names]:
            raise ValueError(f"The header of {str(self._path)!r} lacks {', '.join(absent)}.")
        lacking = f"does not have the {len(names)} fields {', '.join(names)}"
        if 0 < self.width < len(names):
            raise self.fault(0, lacking)
        try:
            fields = pd.read_csv(
                io.BytesIO(self._text),
                sep=r"\s+",
                header=None,
                usecols=range(len(names)),
                dtype=object,
                na_filter=False,
                quoting=csv.QUOTE_NONE,
            )
        except ValueError as error:
            if "out of memory" in str(error):  # pandas reports that as a fault of the file
                raise MemoryError(f"Out of memory in reading {str(self._path)!r}.") from None
            raise ValueError(f"Cannot read {str(self._path)!r}: {str(error).strip()}.") from None
        if (short := np.flatnonzero(fields.iloc[:, -1] == "")).size:
            raise self.fault(int(short[0]), lacking)
        return fields.set_axis(names, axis="columns")

    def fault(self, row: int, what: str) -> ValueError:
        start = next(islice(_FIELDS.finditer(self._text), row, None)).start()
        line = self._text.count(b"\n", 0, start) + 1
        return ValueError(f"Line {line} of {str(self._path)!r} {what}.")


def read_bim(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each line's feature name, its record and its position on the chromosome."""
    lines, needed = _Lines(path, ["CHROM"]), [name for name in _BIM if name != "CM"]
    bim = lines.read(lines.header or (needed if lines.width == len(needed) else _BIM), needed)
    positions = pd.to_numeric(bim["POS"], errors="coerce").to_numpy(np.float64)
    wrong = np.flatnonzero(~(np.abs(positions) < 2**53) | (positions != positions.round()))
    if wrong.size:
        written = bim["POS"].iloc[wrong[0]]
        raise lines.fault(
            int(wrong[0]), f"has the position {written!r}, which is not a whole number"
        )
    ids, chromosomes, counted, other = (bim[n].tolist() for n in ("ID", "CHROM", "ALT", "REF"))
    places = map(str, positions.astype(np.int64).tolist())
    fields = zip(ids, chromosomes, places, counted, other, strict=True)
    records = list(map(" ".join, fields))
    return np.array(variant_names(ids, records), object), np.array(records, object), positions


def read_fam(path: Path) -> pd.DataFrame:
    """Return the pedigree, whose phenotype still holds PLINK's missing codes."""
    lines = _Lines(path, ["FID", "IID"])
    fam = lines.read(lines.header or _FAM, ["IID"])
    traits = [name for name in fam.columns if name not in (*_FAM[:5], "SID")]
    written = fam.reindex(columns=[*_FAM[:5], *(traits[:1] or ["PHENO1"])], fill_value="0")
    fam = written.astype(object).set_axis(
        ["FID", "IID", "father", "mother", "sex", "phenotype"], axis="columns"
    )
    rows, distinct = pd.factorize(fam["phenotype"])
    phenotype = _phenotype(pd.Series(distinct)).to_numpy()[rows]
    return fam.assign(sex=fam["sex"].map(_SEXES), phenotype=phenotype)


def _phenotype(written: pd.Series) -> pd.Series:
    """Among numbers any word is missing, as in PLINK 1.9. Words alone are PLINK 2's categories."""
    numbers = pd.to_numeric(written, errors="coerce").astype(np.float64)
    if not numbers.dropna().isin([0, -9]).all():
        return numbers
    words = written.mask(numbers.notna() | written.str.upper().isin(["NA", "NAN", "NONE", "."]))
    return words if words.notna().any() else words.astype(np.float64)
