"""Writing results, so that a failure leaves earlier ones whole."""

import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

# A lone sign or a plain number is no formula, and may well be a class or an id.
_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?![\d.]*\Z)|[\t\r]")


def check_outputs(folder: Path, names: Sequence[str], inputs: Sequence[Path | None]) -> None:
    """Refuse now what would otherwise fail, or destroy an input, after the long work."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, "Not a folder", existing)
    if not os.access(existing, os.W_OK | os.X_OK):
        raise PermissionError(errno.EACCES, "Cannot write to the folder", existing)
    for path in (folder / name for name in names):
        if not path.exists():
            continue
        if not path.is_file():
            raise ValueError(f"Cannot write to {str(path)!r}, which is not a regular file.")
        if any(source and source.exists() and path.samefile(source) for source in inputs):
            raise ValueError(f"--out would overwrite the input {str(path)!r}.")
        _check_replaceable(path)


def _check_replaceable(path: Path) -> None:
    """Windows replaces no file that is read-only, or that a spreadsheet holds open."""
    path.open("rb+").close()


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` once all are complete."""
    # Not `tempfile`: on Windows its files would keep access rules that admit only their owner.
    scratch = folder / f".leanforest-{secrets.token_hex(8)}"
    scratch.mkdir(parents=True)
    try:
        yield scratch
        moves = [(path, folder / path.name) for path in sorted(scratch.iterdir())]
        for path, final in moves:
            with path.open("rb+") as file:
                os.fsync(file.fileno())
            if final.exists():
                _check_replaceable(final)
                shutil.copymode(final, path)
        for path, final in moves:
            path.replace(final)
    finally:
        shutil.rmtree(scratch)


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    safe = frame.apply(lambda column: column.map(_as_text) if column.dtype.kind == "O" else column)
    safe.rename(columns=_as_text).to_csv(path, index=False, lineterminator="\n")
