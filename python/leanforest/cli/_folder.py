"""The folder of results, which describes one model and may hold other people's files too."""

import logging
import re
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path

from leanforest import _core
from leanforest._io.atomic import Writer, write_atomically
from leanforest.cli._outputs import check_outputs

log = logging.getLogger(__name__)

MODEL, REPORT, SELECTED = "model.lf", "report.html", "selected.csv"
COEFFICIENTS = "coefficients.csv"

# How each file begins, as every release has written it.
_BEGINNINGS = {
    MODEL: re.escape(_core.MAGIC),
    REPORT: rb"<!doctype html>.*content=\"default-src 'none'; img-src data:; style-src 'unsafe-",
    SELECTED: rb"feature,importance,substitutes(,chromosome,position,allele_1,allele_2)?\n",
    COEFFICIENTS: rb"term,(coefficient\n\(intercept\),|\"?coefficient_)",
}
_BEGINNING_BYTES = 512


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.name == COEFFICIENTS and not _is_ours(path.with_name(MODEL)):
        return False  # others write such files too
    if path.name == REPORT and _is_ours(path.with_name(MODEL)):  # they are written as a pair
        return True
    with path.open("rb") as file:
        return bool(re.match(_BEGINNINGS[path.name], file.read(_BEGINNING_BYTES), re.DOTALL))


def check_folder(options: Namespace) -> None:
    """Refuse a folder in which the run could not, or must not, replace the results."""
    folder, names = options.out, [MODEL, REPORT]
    if options.command == "select" or _is_ours(folder / SELECTED):
        names.append(SELECTED)
    if (options.command, options.model) == ("select", "linear") or _is_ours(folder / COEFFICIENTS):
        names.append(COEFFICIENTS)
    check_outputs(folder, names, [options.data, options.phenotypes])
    for path in (folder / name for name in names):
        if path.exists() and path.stat().st_size and not _is_ours(path):
            raise ValueError(
                f"--out would overwrite {str(path)!r}, which is not a file as leanforest writes "
                "it. Move it, or choose another folder."
            )


def replace_results(writers: Mapping[str, Writer], options: Namespace) -> None:
    """Write the files with these names, and only then remove what described an earlier model."""
    check_folder(options)  # again, since the folder may have changed during the work
    folder = options.out
    stale = [
        each for each in (SELECTED, COEFFICIENTS) if each not in writers and _is_ours(folder / each)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically({folder / name: write for name, write in writers.items()})
    log.info("Wrote %s to %s.", ", ".join(writers), folder)
    for name in stale:
        (folder / name).unlink()
        log.info("Removed %s, which described an earlier model.", name)
