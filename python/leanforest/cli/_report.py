"""report.html: one file, without scripts, that fetches nothing."""

from argparse import Namespace
from importlib.resources import files

import jinja2
import pandas as pd

import leanforest
from leanforest.cli import _figures
from leanforest.cli._results import Results

# `fit` lists this many features; `select` lists all that it selected.
_LISTED = 25
_SUBSTITUTES = 5


def render(results: Results, options: Namespace) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.tests["known"] = pd.notna
    template = files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    features = results.located_features()
    listed = features if results.is_selection else features[:_LISTED]
    return environment.from_string(template).render(
        results=results,
        evaluation=results.evaluation,
        options=options,
        version=leanforest.__version__,
        features=listed.to_dict("records"),
        n_used=len(features),
        most_important=max(features["importance"].max(), 1e-9),
        coefficients=results.coefficients(),
        has_places="chromosome" in features,
        n_substitutes=_SUBSTITUTES,
        error_against_k=_figures.error_against_k(results),
        genome=_figures.genome(results, min(len(listed), _LISTED)),
        dependence=list(_figures.dependence(results, options.seed)),
    )
