"""The delimiter of a text file, which must be one that its header agrees with."""

import re
from statistics import median_low

from leanforest._data.numerals import MISSING_NUMBER, ornate_number, plain_number
from leanforest.tables._csv import NO_DELIMITER, WHITESPACE
from leanforest.tables._rows import is_number

_DELIMITERS = ",;\t|" + WHITESPACE
_SAMPLED_LINES, _SAMPLED_CHARACTERS = 100, 100_000
_COMMENTS = re.compile(r"(?:(?:##|# |!).*\n|\n)*")
# A quote opens a cell only at its start.
_QUOTED = r'(?<![^,;\t| \n])"(?:[^"\\]+|""|\\"(?![,;\t|\n])|\\)*+"'
_LINE = re.compile(rf'(?:[^"\n]+|{_QUOTED}|")++')
_ONE_NUMBER = re.compile(
    rf"(?:[<>≤≥]=? ?)?(?:{plain_number(',')}|{ornate_number(',')}|{ornate_number('.')})"
).fullmatch
_CODE = re.compile(r"[A-Za-z]\S*\d\S*").fullmatch
_PLINK_HEADER = re.compile(r"#?FID\s+IID\s|#?IID\s")


def find_delimiter(text: str, decimal: str | None) -> str:
    import clevercsv

    lines = _sample(text)
    candidates = _agreeing_with_header([re.sub(_QUOTED, '"', line) for line in lines], decimal)
    if len(candidates) < 2:
        return candidates or NO_DELIMITER
    sample = "\n".join(lines)[:_SAMPLED_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
    if dialect is None or not dialect.delimiter:
        raise ValueError("its delimiter is unclear; give the delimiter option")
    return str(dialect.delimiter)


def _sample(text: str) -> list[str]:
    """Return the first lines that are not blank. A quoted line break does not end one."""
    lines: list[str] = []
    comments = _COMMENTS.match(text)
    start = comments.end() if comments else 0
    for line in _LINE.finditer(text, start):
        if line[0].strip() and not line[0].startswith("!series_matrix"):
            lines.append(line[0])
        is_long = len(lines) > 9 and line.end() - start > _SAMPLED_CHARACTERS
        if is_long or len(lines) == _SAMPLED_LINES:
            break
    return lines


def _agreeing_with_header(lines: list[str], decimal: str | None) -> str:
    """Return the delimiters that split the rows, and whose absence no header betrays."""
    if not lines:
        return ""
    counts = {each: [line.count(each) for line in lines] for each in _DELIMITERS}
    counts[WHITESPACE] = [len(re.findall(r"[^ \t]+", line)) - 1 for line in lines]
    tops = {each: top for each in _DELIMITERS if (top := _top_row(counts[each])) is not None}
    if "\t" in tops and _mixes_spaces_and_tabs(lines, counts["\t"], counts[WHITESPACE]):
        return WHITESPACE

    def is_contradicted(delimiter: str, rival: str) -> bool:
        if tops[rival] >= tops[delimiter] or counts[delimiter][tops[rival]]:
            return False
        # Any title has spaces, so they count only against a header that would hold numbers.
        return rival != WHITESPACE or any(map(is_number, lines[tops[delimiter]].split(delimiter)))

    agreed = [each for each in tops if not any(is_contradicted(each, rival) for rival in tops)]
    lone = [each for each in agreed if tops[each] and not counts[each][tops[each] - 1]]
    single = [each for each in lone if _is_one_column(lines[tops[each] :], each, decimal)]
    agreed = [each for each in agreed if each not in single]
    # Spaces occur within the cells of any table.
    return "".join(each for each in agreed if each != WHITESPACE or len(agreed) == 1)


def _top_row(counts: list[int]) -> int | None:
    """Return where the rows with the usual number of delimiters begin. R's header has one less."""
    half = len(counts) // 2
    if not (usual := median_low(counts[half:])):
        return None
    top = counts.index(usual, half)
    while top and counts[top - 1] and counts[top - 1] >= usual - 1:
        top -= 1
    return top


def _mixes_spaces_and_tabs(lines: list[str], tabs: list[int], gaps: list[int]) -> bool:
    """PLINK takes any run of either for a delimiter."""
    first = next(row for row, count in enumerate(tabs) if count)
    if _PLINK_HEADER.match(lines[0].lstrip()):
        first = 0
    if len(set(gaps[first:])) > 1:
        return False
    # Regular tabs may still be one of two delimiters, unless a header names a cell in two words.
    lacks_own_header = _PLINK_HEADER.match(lines[first].lstrip()) or is_number(
        lines[first].split()[-1]
    )
    return len(set(tabs[first:])) > 1 or bool(lacks_own_header and gaps[first] > tabs[first])


def _is_one_column(lines: list[str], delimiter: str, decimal: str | None) -> bool:
    """Whether the lines below a single name merely contain the delimiter.

    Otherwise that name is a title, or R has put a name before each row.
    """
    body = [line.strip() for line in lines]
    cells = [line.split(None if delimiter == WHITESPACE else delimiter) for line in body]
    are_numbered = len(body) > 2 and all(row[0] == str(at) for at, row in enumerate(cells, 1))
    if all(_ONE_NUMBER(line) or line.lower() in MISSING_NUMBER for line in body):
        if are_numbered and delimiter == "," and decimal is None:
            raise ValueError(
                f"{body[0]!r} may be a number, or a row's name and its value; give the decimal "
                "option, ',' for numbers or '.' for row names"
            )
        return not are_numbered or delimiter == decimal
    if delimiter != WHITESPACE or '"' in cells[0] or are_numbered:
        return False
    if not any(map(str.isdigit, body[0])):
        return not any(is_number(cell) for row in cells for cell in row)
    are_distinct = len({row[0] for row in cells}) == len(cells)
    are_codes = all(len(row) == 2 and _CODE(row[0]) for row in cells)
    return not (are_distinct and (are_codes or any(is_number(row[-1]) for row in cells)))
