"""The files that `select` and `fit` write, and their summary on stdout."""

import logging
from argparse import Namespace
from functools import partial

import pandas as pd

from leanforest._io.atomic import Writer
from leanforest._io.model_file import model_writer
from leanforest.cli._folder import COEFFICIENTS, MODEL, REPORT, SELECTED, replace_results
from leanforest.cli._outputs import write_csv
from leanforest.cli._report import render
from leanforest.cli._results import Results

log = logging.getLogger(__name__)


def deliver(results: Results, options: Namespace) -> None:
    log.info("Drawing the report.")
    page = render(results, options).encode(errors="backslashreplace")
    writers: dict[str, Writer] = {
        MODEL: model_writer(results.model),
        REPORT: lambda file: file.write(page),
    }
    if results.is_selection:
        writers[SELECTED] = partial(write_csv, _selected(results))
    if (coefficients := results.coefficients()) is not None:
        writers[COEFFICIENTS] = partial(write_csv, coefficients)
    replace_results(writers, options)
    _print_summary(results)


def _selected(results: Results) -> pd.DataFrame:
    table = results.located_features()
    return table.assign(substitutes=["; ".join(others) for others in table["substitutes"]])


def _print_summary(results: Results) -> None:
    if results.is_selection:
        print("Selected, most useful first:")
        for name in results.features["feature"]:
            print(f"  {name if name.isprintable() else repr(name)}")
    if results.evaluation is not None:
        print(f"{results.evaluation.metric.label} on held-out rows (standard error):")
        rows = results.evaluation.summary()
        width = max(len(label) for label, _, _ in rows)
        for label, error, spread in rows:
            print(f"  {label:{width}}  {error} ({spread})")
