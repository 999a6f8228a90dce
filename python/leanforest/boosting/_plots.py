"""The risk curve and the coefficient path."""

from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from leanforest._base.plotting import ACCENT, INK, MAIN, MUTED, PALETTE, axes, largest, text

_RISK_NAMES = {
    "squared_error": "mean squared error",
    "absolute_error": "mean absolute error",
    "huber": "Huber loss",
    "quantile": "pinball loss",
    "poisson": "half Poisson deviance",
    "log_loss": "log loss",
    "exponential": "exponential loss",
}
# The least distance between labels, as a share of the axes' height.
_LABEL_GAP = 0.055


def plot_risk(per_fold: np.ndarray, loss: str, ax: Any) -> Any:
    ax, mean = axes(ax), per_fold.mean(axis=0)
    best = int(mean.argmin())
    folds = ax.plot(per_fold.T, color=MUTED, linewidth=0.6)
    folds[0].set_label(f"Each of {len(folds)} folds")
    ax.plot(mean, color=MAIN, linewidth=2, label="Mean")
    label = f"Lowest: {mean[best]:.3g} at step {best:,}"
    if best == len(mean) - 1:
        label += ",\nthe last; more steps may do better"
    ax.axvline(best, color=ACCENT, linewidth=0.8, linestyle="--")
    ax.plot(best, mean[best], "o", color=ACCENT, label=label, clip_on=False, zorder=3)
    _label_axes(ax, len(mean) - 1, f"Held-out {_RISK_NAMES[loss]}")
    ax.legend(loc="upper center", framealpha=0.9, edgecolor="none", fontsize="small")
    return ax


def plot_coef_path(
    paths: np.ndarray, names: np.ndarray, importance: np.ndarray, top_n: int | None, ax: Any
) -> Any:
    """`paths` has a column for each name. The `top_n` most important get a colour and a label."""
    ax, last = axes(ax), len(paths) - 1
    named = largest(importance, top_n)
    named = named[np.argsort(paths[-1, named])]
    ax.axhline(0, color=INK, linewidth=0.6)
    ax.plot(np.delete(paths, named, axis=1), color=MUTED, linewidth=0.6)
    ax.set_prop_cycle(color=PALETTE[:-1])
    lines = ax.plot(paths[:, named], linewidth=1.4)
    low, high = ax.get_ylim()
    heights = _spread((paths[-1, named] - low) / (high - low))
    for term, line, height in zip(named, lines, heights, strict=False):
        ax.annotate(
            text(names[term]),
            (last, paths[-1, term]),
            (1.06, height),
            textcoords="axes fraction",
            color=INK,
            va="center",
            fontsize="small",
            arrowprops={
                "arrowstyle": "-",
                "color": line.get_color(),
                "linewidth": 0.5,
                "relpos": (0, 0.5),
            },
        )
    _label_axes(ax, last, "Coefficient")
    return ax


def _label_axes(ax: Any, n_steps: int, ylabel: str) -> None:
    ax.set(xlabel="Boosting steps", ylabel=ylabel, xlim=(0, max(n_steps, 1)))
    ax.locator_params(axis="x", integer=True)


def _spread(heights: np.ndarray) -> np.ndarray:
    """Move increasing heights in [0, 1] as little as possible to keep labels apart."""
    if not heights.size:
        return heights
    room = np.arange(len(heights)) * min(_LABEL_GAP, 1 / len(heights))
    return isotonic_regression(heights - room).x.clip(0, 1 - room[-1]) + room
