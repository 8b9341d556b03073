"""The agents' colours, and the geometry of the pages' charts."""

from collections.abc import Sequence
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator

from yahtzee_agents.evaluation.statistics import bin_width
from yahtzee_env.support.arrays import Array

SHOWN = 0.998  # the share of each agent's games that a chart must cover


def colour(index: int) -> str:
    return to_hex(mpl.colormaps["tab10"](index % 10))


class Histograms(NamedTuple):
    """Histograms on shared axes, which the page can scale to any width without scaling the text.

    Coordinates run from 0 to 100, from the left and from the top.
    """

    width: int  # of a bin, in points
    outlines: list[str]  # as SVG paths
    score_ticks: list[tuple[float, float]]  # each score, and its x
    share_ticks: list[tuple[float, float]]  # each percentage of games, and its y


def round_numbers(low: float, high: float, most: int) -> list[float]:
    locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=True)
    return [float(tick) for tick in locator.tick_values(low, high) if low <= tick <= high]


def histograms(scores: Sequence[Array]) -> Histograms:
    least = min(int(agent.min()) for agent in scores)
    most = max(int(np.quantile(agent, SHOWN, method="higher")) for agent in scores)
    width = bin_width(most - least)
    # NumPy's last bin includes its right edge, so add a spare bin and drop it.
    edges = width * np.arange(least // width, most // width + 3)
    shares = [100 * np.histogram(agent, edges)[0][:-1] / len(agent) for agent in scores]
    low, high, top = float(edges[0]), float(edges[-2]), 1.05 * float(np.max(shares))

    def across(score: float) -> float:
        return round(100 * (score - low) / (high - low), 2)

    def down(share: float) -> float:
        return round(100 * (1 - share / top), 2)

    def outline(bins: Array) -> str:
        steps = zip(bins.tolist(), edges[1:-1].tolist(), strict=True)
        return f"M0 100{''.join(f'V{down(share):g}H{across(end):g}' for share, end in steps)}V100"

    middle = 0.5 if width == 1 else 0  # centre the label under a bar for a single score
    return Histograms(
        width,
        [outline(bins) for bins in shares],
        [(s, across(s + middle)) for s in round_numbers(low, high, 7) if low <= s < high],
        [(share, down(share)) for share in round_numbers(0, top, 4)],
    )
