"""Tables as people save them. docs/tables.md gives the rules."""

from leanforest.tables._lookup import find_column
from leanforest.tables._reader import read_table

__all__ = ["find_column", "read_table"]
