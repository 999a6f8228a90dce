"""The commands, their options and their help. Nothing slow may be imported here."""

import argparse
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import leanforest

DEFAULT_MAX_K = 20
MODELS = {
    "forest": "Random forest",
    "regularized": "Regularized forest",
    "boosting": "Boosted trees",
    "componentwise": "Componentwise boosting",
}
FINAL_MODELS = {"blend": "Blend", "linear": "Linear model", "forest": "Forest"}
_NAMES: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "COL"}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=layout, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"leanforest: error: {message}. See '{self.prog} --help'.\n")


def _whole(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) < 2**32):
            raise argparse.ArgumentTypeError(
                f"must be a whole number from {least} to 2**32 - 1, not {text!r}"
            )
        return int(text)

    return parse


def _correlation(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number from 0 to below 1, not {text!r}")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="leanforest",
        description=leanforest.__doc__,
        epilog="'leanforest COMMAND --help' lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=leanforest.__version__)
    parser.set_defaults(traceback=False)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, usage: str, details: str, *examples: str) -> Any:
        lines = "".join(f"\n  leanforest {name} {example}" for example in examples)
        return commands.add_parser(
            name,
            prog=f"leanforest {name}",
            help=summary,
            usage=f"%(prog)s {usage}",
            description=f"{summary.capitalize()}.\n{details}",
            epilog=f"examples:{lines}",
        )

    select = command(
        "select",
        "find the few features that predict a column",
        "DATA --target COL [-k K] --out DIR [options]",
        "Writes selected.csv, model.lf and report.html to DIR, and coefficients.csv if linear.",
        "houses.csv --target price --out results",
        "mice.bed --phenotypes traits.csv --target HDL -k 15 --out results",
    )
    _add_task(select)
    size = select.add_mutually_exclusive_group()
    size.add_argument(
        "-k", type=_whole(1), help="how many features (default: chosen by held-out error)"
    )
    size.add_argument(
        "--max-k",
        type=_whole(1),
        metavar="K",
        help=f"without -k, the most to consider (default: {DEFAULT_MAX_K})",
    )
    select.add_argument(
        "--screen",
        type=_correlation,
        metavar="R",
        help="first drop features whose rank correlation with the target is R or less, such as "
        "0.15; faster on very wide data",
    )
    select.add_argument(
        "--model",
        choices=FINAL_MODELS,
        default="blend",
        metavar="KIND",
        help="what predicts from the selection: blend (default), linear (ridge or logistic "
        "regression, with its coefficients) or forest",
    )
    _add_training(select)

    fit = command(
        "fit",
        "fit a model that predicts a column",
        "DATA --target COL [--model KIND] --out DIR [options]",
        "Writes model.lf and report.html to DIR.",
        "houses.xlsx --target price --model boosting --out results",
    )
    _add_task(fit)
    fit.add_argument(
        "--model",
        choices=MODELS,
        default="forest",
        metavar="KIND",
        help="forest (default), regularized (a forest that uses few features), boosting (of "
        "trees) or componentwise (a sparse linear model)",
    )
    _add_training(fit)

    predict = command(
        "predict",
        "predict new rows with a saved model",
        "MODEL DATA --out FILE [options]",
        "Writes each row's id, its prediction and, for classes, their probabilities.",
        "results/model.lf new.csv --out predictions.csv",
    )
    predict.add_argument("model", metavar="MODEL", type=Path, help="a model.lf")
    _add_data(predict)
    predict.add_argument("--out", required=True, type=Path, metavar="FILE", help="a CSV file")
    _add_phenotypes(predict, "the covariates that the model needs")
    _add_ids(predict.add_argument_group("columns"))
    _add_plumbing(predict)

    demo = command(
        "demo",
        "select features on simulated data with a known truth",
        "[--seed N]",
        "Reads and writes no file.",
        "--seed 1",
    )
    _add_seed(demo)
    return parser


def _add_data(parser: Any) -> None:
    formats = "CSV or TSV (also .gz), Parquet, xlsx, or PLINK's .bed"
    parser.add_argument("data", metavar="DATA", type=Path, help=formats)


def _add_phenotypes(parser: Any, content: str) -> None:
    text = f"a table with {content}, joined to DATA by sample id"
    parser.add_argument("--phenotypes", type=Path, metavar="FILE", help=text)


def _add_seed(parser: Any) -> None:
    text = "the same seed gives the same results (default: 0)"
    parser.add_argument("--seed", type=_whole(0), default=0, metavar="N", help=text)


def _add_task(parser: Any) -> None:
    _add_data(parser)
    parser.add_argument("--target", required=True, metavar="COL", help="the column to predict")
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="the folder for the results"
    )


def _add_training(parser: Any) -> None:
    _add_phenotypes(parser, "the target and any covariates")
    parser.add_argument(
        "--task",
        choices=("regression", "classification"),
        metavar="TASK",
        help="regression or classification (default: inferred from the target)",
    )
    parser.add_argument(
        "--folds",
        type=_whole(0),
        default=5,
        metavar="N",
        help="folds for the held-out error (default: 5); 0 measures none, which is faster",
    )
    parser.add_argument(
        "--groups",
        metavar="COL",
        help="keep rows with the same value, such as a family or a patient, in one fold",
    )
    _add_seed(parser)
    columns = parser.add_argument_group("columns")
    _add_ids(columns)
    for flag, text in (
        ("--covariates", "columns of --phenotypes to use as features too"),
        ("--drop", "columns to leave out"),
        ("--categorical", "read these as categories, whatever they look like"),
        ("--numeric", "read these as numbers, and never as ids or PLINK's missing codes"),
    ):
        columns.add_argument(flag, **_NAMES, default=[], help=text)
    _add_plumbing(parser)


def _add_ids(group: Any) -> None:
    ids = group.add_mutually_exclusive_group()
    ids.add_argument(
        "--id", dest="ids", **_NAMES, help="columns that name the samples (default: inferred)"
    )
    ids.add_argument(
        "--no-id", dest="ids", action="store_const", const=[], help="take no column for an id"
    )


def _add_plumbing(parser: Any) -> None:
    reading = parser.add_argument_group("reading tables (default: detected)")
    reading.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ','")
    reading.add_argument("--delimiter", metavar="CHAR", help="one character, or 'tab'")
    reading.add_argument("--encoding", metavar="NAME", help="such as utf-8 or cp1252")
    reading.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    reading.add_argument(
        "--missing",
        **_NAMES | {"metavar": "CODE"},
        default=[],
        help="further codes for a missing value in every table and the .fam, such as -9 -999; "
        "COL=0 for the 0 of one column",
    )
    layout = reading.add_mutually_exclusive_group()
    for flag, value, text in (
        ("--features-in-rows", True, "a row for each feature, and a column for each sample"),
        ("--samples-in-rows", False, "a row for each sample"),
    ):
        layout.add_argument(
            flag, dest="features_in_rows", action="store_const", const=value, help=text
        )
    running = parser.add_argument_group("running")
    running.add_argument("--jobs", type=_whole(1), metavar="N", help="threads (default: all cores)")
    running.add_argument("--traceback", action="store_true", help="show where an error arose")
