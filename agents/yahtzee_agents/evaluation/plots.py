"""Charts of scores and of learning."""

import io
from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from yahtzee_agents.evaluation.statistics import bin_width
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.strings import counted


def colour(index: int) -> str:
    return to_hex(mpl.colormaps["tab10"](index % 10))


def _axes(x_label: str, y_label: str, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(9, height), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def _png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=150, metadata={"Software": None})
    return picture.getvalue()


def score_distributions(scores: Sequence[Array]) -> bytes:
    """One line for each agent, in the colours of `colour`. The page supplies the names."""
    top = max(float(np.quantile(agent, 0.998)) for agent in scores)
    width = bin_width(top)
    figure, axes = _axes("Final score", f"% of games, for each {counted(width, 'point')}", 3.4)
    edges = np.arange(0, top + 2 * width, width)
    for index, agent in enumerate(scores):
        shares = 100 * np.histogram(agent, edges)[0] / len(agent)
        axes.stairs(shares, edges, color=colour(index), linewidth=1.8)
    axes.set_xlim(0, edges[-1])
    return _png(figure)
