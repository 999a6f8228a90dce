"""Names in messages."""

from collections.abc import Sequence


def list_names(names: Sequence[str], shown: int = 10) -> str:
    text = ", ".join(map(repr, names[:shown]))
    return text if len(names) <= shown else f"{text} and {len(names) - shown:,} more"
