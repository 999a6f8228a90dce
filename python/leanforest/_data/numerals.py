"""How numbers, dates and gaps are written as text, in a file or in a frame.

The patterns suit both `re` and Arrow.
"""

MISSING = ("", "na", "n/a", "nan", "null", "<na>", "#n/a", "#na")
# Among text these may well be levels, such as a strand or a treatment.
MISSING_NUMBER = (
    *MISSING,
    *("none", "missing", "n.a.", "nat", ".", "-", "--", "\u2013", "\u2014", "?"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
PADDED = r"0\d+"
GROUPING_SPACES = "'\u2019 \u00a0\u202f"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_CLOCK = r"(?:[T ]\d\d?:\d\d.*)?"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NAMED_MONTH = rf"(?:\d\d?[ -]?{_MONTH}[ -]?|{_MONTH} \d\d?, )\d{{4}}{_CLOCK}"
YEAR_LAST = rf"\d\d?[-/.]\d\d?[-/.](?:\d{{4}}){_CLOCK}|\d\d?/\d\d?/\d\d{_CLOCK}"
SHORT_YEAR = rf"\d\d?(?:/\d\d?/|-{_MONTH}-)\d\d{_CLOCK}"
LIKE_DATE = rf"\d{{4}}[-/]\d\d?[-/]\d\d?{_CLOCK}|{YEAR_LAST}|{_NAMED_MONTH}|{SHORT_YEAR}"


def plain_number(decimal: str) -> str:
    """Return the pattern of a number as programs write it, with this decimal mark."""
    return rf"[-+]?(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+){_EXPONENT}"


def digit_separators(decimal: str) -> str:
    return GROUPING_SPACES + ("," if decimal == "." else ".")


def ornate_number(decimal: str) -> str:
    """Return the pattern that also allows grouped digits and a typographic minus."""
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{digit_separators(decimal)}]\d{{3}})+)"
    return rf"[-+{chr(0x2212)}]?{whole}(?:[{decimal}]\d*)?{_EXPONENT}"
