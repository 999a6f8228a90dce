"""The report's figures, as SVG images that run nothing and fetch nothing."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

import leanforest
from leanforest._base.plotting import MAIN
from leanforest._data.adapters import adapt, take_columns, take_rows
from leanforest.cli._results import Results
from leanforest.inspection import PartialDependence

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser draws text, in any script
    "svg.hashsalt": "leanforest",  # the same results give the same bytes
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_DEPENDENCE_PLOTS, _DEPENDENCE_ROWS, _DEPENDENCE_POINTS, _DEPENDENCE_CLASSES = 12, 500, 30, 6
_MOST_CHROMOSOMES, _MOST_STEMS = 40, 2000


class Image(NamedTuple):
    source: str
    description: str


def _image(draw: Callable[[Any], Any], description: str, width: float, height: float) -> Image:
    text = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure((width, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    content = base64.b64encode(_NOT_XML.sub("", text.getvalue()).encode()).decode()
    return Image(f"data:image/svg+xml;base64,{content}", description)


def error_against_k(results: Results) -> Image | None:
    model, evaluation = results.model, results.evaluation
    if evaluation is None or not isinstance(model, leanforest.ForestSelectorCV):
        return None

    def draw(ax: Any) -> None:
        model.plot(ax)
        if not evaluation.metric.is_percentage:
            ax.set_ylabel(f"{evaluation.metric.label}, held out")

    return _image(draw, "Held-out error against the number of features", 7.5, 3)


def dependence(results: Results, seed: int) -> Iterator[Image]:
    X, y, model = results.data.X, results.data.y, results.model
    if len(y) > _DEPENDENCE_ROWS:
        rows = np.random.default_rng(seed).choice(len(y), _DEPENDENCE_ROWS, replace=False)
        X = take_rows(X, np.sort(rows))
    if results.features.empty:
        return
    if hasattr(model, "transform"):  # only the columns in use are ever copied or unpacked
        X = model.transform(X)
    if results.is_selection:
        model = model.model_
    names = results.features["feature"][:_DEPENDENCE_PLOTS]
    shown = take_columns(X, pd.Index(adapt(X).labels).get_indexer(names))
    for name, column in adapt(shown).to_pandas().items():
        if column.nunique() > 1:
            found = leanforest.partial_dependence(
                model, X, name, grid_resolution=_DEPENDENCE_POINTS
            )
            n_bars = min(len(found.grid_values[0]), 30) if column.dtype.kind == "O" else 0
            # Many classes would make a tangle of lines.
            target = pd.Series(y).mode()[0] if len(found.outputs) > _DEPENDENCE_CLASSES else None
            draw = partial(_draw_dependence, found, target)
            yield _image(draw, f"Dependence on {name}", 3.4, max(2.5, 0.8 + 0.16 * n_bars))


def _draw_dependence(found: PartialDependence, target: Any, ax: Any) -> None:
    found.plot(ax, target=target)
    values = found.grid_values[0]
    if values.dtype.kind == "M":
        locator = AutoDateLocator(minticks=2, maxticks=5)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    elif values.dtype.kind == "f" and len(values) <= 3:
        ax.set_xticks(values)


def _natural(name: str) -> list[Any]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]


def genome(results: Results, n_numbered: int) -> Image | None:
    """Draw each variant's importance at its position. PLINK writes 0 for an unknown place."""
    if (variants := results.data.variants) is None:
        return None
    placed = variants[(variants["chromosome"] != "0") & (variants["position"] > 0)]
    features = results.features.assign(rank=np.arange(1, len(results.features) + 1))
    features = features.join(placed, on="feature", how="inner").sort_values("rank")
    if features.empty:
        return None
    lengths = placed.groupby("chromosome")["position"].max()
    if len(lengths) > _MOST_CHROMOSOMES:  # scaffolds
        lengths = lengths[features["chromosome"].unique()[:_MOST_CHROMOSOMES]]
        features = features[features["chromosome"].isin(lengths.index)]
    lengths = lengths[sorted(lengths.index, key=_natural)]
    starts = lengths.cumsum() - lengths
    places = starts[features["chromosome"]].to_numpy() + features["position"].to_numpy()
    heights, ranks = features["importance"].clip(0).to_numpy(), features["rank"].to_numpy()

    def draw(ax: Any) -> None:
        for start, length in zip(starts.iloc[::2], lengths.iloc[::2], strict=True):
            ax.axvspan(start, start + length, color="#EEF1F5", linewidth=0)
        shown = slice(_MOST_STEMS)
        ax.vlines(places[shown], 0, heights[shown], color=MAIN, linewidth=0.8)
        listed = ranks <= n_numbered
        ax.plot(places[listed], heights[listed], "o", color=MAIN, markersize=4)
        label_size = np.array([0.025 * lengths.sum(), 0.07 * heights.max()])
        labelled = np.empty((0, 2))
        for *point, rank in zip(places[listed], heights[listed], ranks[listed], strict=True):
            if not (np.abs(labelled - point) < label_size).all(axis=1).any():
                ax.annotate(str(rank), point, (3, 2), textcoords="offset points", fontsize=8)
                labelled = np.vstack([labelled, point])
        names = [name.removeprefix("chr")[:8] for name in lengths.index]
        turned = 90 * (max(map(len, names)) > 2)
        ax.set_xticks(starts + lengths / 2, names, fontsize=8, rotation=turned, parse_math=False)
        ax.tick_params(axis="x", length=0)
        ax.yaxis.set_major_formatter("{x:.1%}")
        ax.set(xlim=(0, lengths.sum()), ylim=(0, 1.12 * heights.max() or 1))
        ax.set(xlabel="Chromosome", ylabel="Importance")

    return _image(draw, "Importance along the genome", 10, 2.9)
