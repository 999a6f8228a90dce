"""Tables as people save them. docs/tables.md gives the rules."""

from leanforest.tables._reader import find_column, read_table

__all__ = ["find_column", "read_table"]
