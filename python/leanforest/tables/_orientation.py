"""Tables that have a row for each feature and a column for each sample."""

import logging
import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leanforest._data.messages import list_names
from leanforest._data.numerals import MISSING_NUMBER
from leanforest._io.samples import IdColumn, is_id_name
from leanforest._io.spellings import count_shared
from leanforest.tables._cells import ROW_NAMES, Cells, Columns, is_among, matches
from leanforest.tables._limits import WORDED_LIMIT
from leanforest.tables._lookup import Lookup
from leanforest.tables._rows import NUMBER, Hints

log = logging.getLogger(__name__)

_SAMPLE_ID = "sample_id"
# Names of samples or features are sought in the index, the last column and this many first ones.
_LEADING_COLUMNS = 6
_PROBED_ROWS = 200
# Columns that describe a feature, even if they hold numbers or the samples hold text.
_ANNOTATION = re.compile(
    r"(gene|probe(set)?|transcript|protein|entrez|ensembl|refseq|uniprot|hgnc|ncbi|snp|rs)"
    r"([ ._-]?(gene|set|id|name|symbol|title|type|biotype|length|accession)s?)*"
    r"|symbol|name|description|annotation|accession|biotype|alleles?|counted|ref|alt|strand"
    r"|#?chr(om(osome)?)?|pos(ition)?|bp|\(?c\)?m|start|end|stop|(effective[ ._])?length|width"
    r"|m/?z|rt|retention[ ._]time|mass",
    re.I,
)
# S1 and WT_2.bam have a number of their own. log2FoldChange has none.
_NUMBERED = re.compile(r"(?<!log)(?<!log1)\d", re.I).search


def has_features_in_rows(cells: Cells, hints: Hints) -> bool:
    """See it from the format, or from where the known names or samples stand."""
    if cells.has_features_in_rows:
        return True
    if hints.names:
        header = Lookup(cells.names)
        if any(header.find_all(name) for name in hints.names):
            return False
        if any(_count_names(cells, column, hints.names) for column in _label_columns(cells)):
            return True
    return bool(hints.samples) and _has_samples_in_header(cells, hints)


def _label_columns(cells: Cells) -> list[int]:
    leading = range(min(len(cells.names), _LEADING_COLUMNS))
    last = len(cells.names) - 1
    return [at for at in dict.fromkeys([*cells.index, *leading, last]) if _has_text(cells, at)]


def _has_text(cells: Cells, column: int) -> bool:
    try:
        cells.text([column], 1)
    except ValueError:  # a nested column
        return False
    return True


def _count_names(cells: Cells, column: int, names: Sequence[str]) -> int:
    """Count the names in a column of labels. A category's levels are no names."""
    words, codes = cells.words([column], _PROBED_ROWS)
    is_number = matches(words, NUMBER).all()
    if 2 * len(words) <= codes.size or (is_number and column not in (0, *cells.index)):
        return 0
    return int(is_among(pc.utf8_trim_whitespace(cells.text([column])).unique(), names).sum())


def _has_samples_in_header(cells: Cells, hints: Hints) -> bool:
    across = count_shared(hints.samples, cells.names)
    share_across = across / max(len(cells.names) - 1, 1)
    if not across or (across == 1 and share_across < 0.2):
        return False
    # Whole numbers match by chance: features may be numbered as well as samples.
    worded = [name for name in cells.names if not name.isdecimal()]
    if 2 * count_shared(hints.samples, worded) > across:
        return True
    if any(
        IdColumn(name, pd.Series()).is_named_for_samples for name in worded if name.lower() != "id"
    ):
        return False
    labels = [at for at in _label_columns(cells) if not cells.names[at].isdecimal()]
    down = max((count_shared(hints.samples, cells.as_written(at)) for at in labels), default=0)
    share_down = down / cells.n_rows
    if not labels or share_down > 2 * share_across:
        return False
    if share_across > 2 * share_down:
        return True
    raise ValueError(
        "the sample ids stand both in its header and in a column; say with the features_in_rows "
        "option whether its rows are features"
    )


class TransposedCells(Cells):
    """The first column holds the stored header, and the last ones what the file says of it."""

    def __init__(
        self, stored: Cells, hints: Hints, ids: Sequence[str], drop: Sequence[str]
    ) -> None:
        header = Lookup(stored.names)
        chosen = [at for name in ids for at in header.find_all(name)]
        dropped = [at for name in drop for at in header.find_all(name)]
        labels = _annotation_columns(stored, hints, chosen)
        naming = chosen[0] if chosen else _naming_column(stored, hints, labels, dropped)
        samples = np.setdiff1d(np.arange(len(stored.names)), [*labels, *dropped])
        if unlike := _unlike_samples(stored.names, samples.tolist(), hints.samples):
            labels, samples = labels + unlike, np.setdiff1d(samples, unlike)
        if not len(samples):
            raise ValueError("it has no column of a sample, so its features cannot be in rows")
        features = [*stored.as_written(naming), *stored.descriptions]
        id_name = _id_name(ids, header, Lookup(features))
        super().__init__([id_name, *features], samples + 1)
        # The stored columns that are no samples.
        self.annotations = [stored.names[at] for at in sorted({*labels, *dropped})]
        log.info("The features are in rows, named by %r.", stored.names[naming])
        if unused := [stored.names[at] for at in labels if at != naming]:
            log.info("Skipped the annotations %s.", list_names(unused))

        self._stored, self._samples, self.delimiter = stored, samples, stored.delimiter
        self._n_features = stored.n_rows
        self.index, self.optional = [0], [0, *range(1 + stored.n_rows, len(self.names))]
        sample_ids = [stored.names[at] for at in samples]
        described = [text for each in stored.descriptions.values() for text in each[samples]]
        self._margins = pa.array(sample_ids + described, pa.large_string())
        self._texts: list[pa.Array] = []
        if np.isin(samples, stored.numeric).all():
            self._floats = np.column_stack([stored.floats(at) for at in samples.tolist()])
            self.numeric = list(range(1, 1 + stored.n_rows))

    def text(self, columns: Columns, n_rows: int | None = None) -> pa.Array:
        at, rows = np.asarray(columns)[:, None], np.arange(self.n_rows)[:n_rows]
        is_feature = (at > 0) & (at <= self._n_features)
        in_margins = np.maximum(at - self._n_features, 0) * self.n_rows + rows
        if not is_feature.any():
            return self._margins.take(in_margins.ravel())
        if not self._texts:
            self._texts.append(pa.concat_arrays([self._margins, self._stored.text(self._samples)]))
        in_table = len(self._margins) + rows * self._n_features + at - 1
        return self._texts[0].take(np.where(is_feature, in_table, in_margins).ravel())

    def floats(self, column: int) -> np.ndarray:
        return self._floats[column - 1]

    def place(self, column: int, row: int) -> str:
        return f"row {self.names[column]!r}, column {self._margins[row].as_py()!r}"


def _id_name(ids: Sequence[str], header: Lookup, features: Lookup) -> str:
    """The user's name for the sample ids also serves where the file gives them none."""
    own = [name for name in ids if is_id_name(name) or not header.find_all(name)]
    return next(
        name for name in (*own[:1], _SAMPLE_ID, ROW_NAMES, "") if not features.find_all(name)
    )


def _annotation_columns(stored: Cells, hints: Hints, chosen: list[int]) -> list[int]:
    """Return the columns that describe the features. The first of them is the stored index."""
    named = [
        at
        for at, name in enumerate(stored.names)
        if _ANNOTATION.fullmatch(name) or is_id_name(name) or name.lower() == "id_ref"
    ]
    first = stored.index or [0]
    others = np.setdiff1d(np.arange(len(stored.names)), [*first, *chosen, *named])
    worded = _holding_words(stored, others)
    # If most hold words, so do the samples, as with genotypes.
    if len(worded) > max(len(others) // 2, _LEADING_COLUMNS) or len(worded) == len(others):
        worded = []
    samples = set(hints.samples)
    found = chosen + [at for at in sorted([*named, *worded]) if stored.names[at] not in samples]
    # The names may also follow the samples.
    is_sample = stored.names[0] in samples or (
        found and not matches(stored.text([0], _PROBED_ROWS), r"\d*|.*\pL.*").all()
    )
    if not stored.index and is_sample:
        first = []
    if not first and not found:
        raise ValueError("its features are in rows, but no column names them")
    return list(dict.fromkeys([*first, *found]))


def _unlike_samples(names: list[str], columns: list[int], known: Collection[str]) -> list[int]:
    """Return the columns such as baseMean, whose names lack the number that samples' names have."""
    numbered = [at for at in columns if _NUMBERED(names[at])]
    plain = sorted(set(columns).difference(numbered))
    if not (numbered and plain):
        return []
    if count_shared(known, [names[at] for at in columns]):
        return plain if all(map(_NUMBERED, known)) else []
    # Names such as HeLa and MCF7 form no series, and no annotation stands within one.
    shapes = {re.sub(r"\d+", "0", names[at]) for at in numbered}
    is_series = 2 * len(shapes) <= len(numbered)
    if is_series and not any(numbered[0] < at < numbered[-1] for at in plain):
        raise ValueError(
            f"the columns {list_names([names[at] for at in plain])} may describe the features, "
            f"since they are not numbered as {names[numbered[0]]!r} is; drop them or, if they are "
            "samples, number them or list them in samples"
        )
    return []


def _holding_words(stored: Cells, columns: np.ndarray) -> list[int]:
    """Return the columns that mostly hold words in the rows in which others hold numbers."""
    texts = np.setdiff1d(columns, stored.numeric)
    if not len(texts):
        return []
    words, codes = stored.words(texts, _PROBED_ROWS)
    is_number = matches(words, rf"{NUMBER}|{WORDED_LIMIT}|[^\pL;|]*\pN[^\pL;|]*")
    if len(texts) == len(columns):
        codes = codes[:, is_number[codes].any(axis=0)]
    is_word, n_numbers = ~is_number & ~is_among(words, MISSING_NUMBER), is_number[codes].sum(axis=1)
    # A word that also stands among numbers, such as "failed", may fill a sample's column.
    is_word[codes[2 * n_numbers >= codes.shape[1]]] = False
    return texts[is_word[codes].sum(axis=1) > n_numbers].tolist()


def _naming_column(stored: Cells, hints: Hints, labels: list[int], dropped: list[int]) -> int:
    """Take the one with the most known names, or else the first that tells the rows apart."""

    def merit(at: int) -> tuple[int, bool]:
        written = pd.Series(stored.as_written(at))
        is_counter = IdColumn(stored.names[at], written).is_counter
        has_names = 2 * written.nunique() > stored.n_rows and not is_counter
        return _count_names(stored, at, hints.names), has_names

    return max([at for at in labels if at not in dropped] or labels, key=merit)
