"""Learning curves as a picture, with a row of panels for each game."""

import contextlib
import io
import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, StrMethodFormatter

from yahtzee_agents.evaluation.statistics import Estimate, mean_of
from yahtzee_agents.experiments.results import (
    HEURISTIC,
    IMITATION,
    KINDS,
    LEARNED_MODEL,
    MODEL_BASED,
    by_learner,
)
from yahtzee_agents.reviews.pages import colour
from yahtzee_agents.training.curves import Curve, Point
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.strings import printable

# The metadata to leave out of each format, so that the same curves give the same bytes.
FORMATS = {"png": {"Software": None}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_CAPTION = "Means across seeds on validation games, with 95% intervals."
# A PNG that is 1,300 pixels wide at 130 dpi, and in which no program names itself.
_OUR_PNG = re.compile(rb"(?s)\x89PNG.{8}IHDR\0\0\x05\x14.{17}pHYs(\0\0\x13\xfe){2}.{9}IDAT")
_MATPLOTLIB_SVG = re.compile(rb"<\?xml .*\s+<!DOCTYPE svg")
_MATPLOTLIB_PDF = re.compile(rb"(?s)%PDF-1.4\n%\xac\xdc \xab\xba\n.*?stream\n")
_FLOORS = {"regret": 0.001, "exploitability": 0.0001}  # of the measures that have a log scale
_AXES = {"steps": "Steps", "cpu_seconds": "CPU seconds"}
_DASHES = {LEARNED_MODEL: ":", MODEL_BASED: "--", IMITATION: "-."}
_MARKERS = ".x+1"  # for when the colours run out
_GREY = "0.4"
_LONGEST_NAME = 60
MOST_POINTS = 500


class Panel(NamedTuple):
    """The curves of one track, and the metric to draw. Heuristics are drawn as level lines."""

    curves: Sequence[Curve]
    measure: str


def is_picture(start: bytes) -> bool:
    """Whether `draw_curves` made a file that starts so. An SVG or a PDF is known by its caption."""
    text = start if _MATPLOTLIB_SVG.match(start) else b""
    if page := _MATPLOTLIB_PDF.match(start):
        with contextlib.suppress(zlib.error):
            text = zlib.decompressobj().decompress(start[page.end() :], 2**26)
    # A PDF puts numbers between letters, to space them.
    caption, letters = (re.sub(rb"[^A-Za-z]+", b"", one) for one in (_CAPTION.encode(), text))
    return caption in letters or _OUR_PNG.match(start) is not None


def across_seeds(
    seeds: Sequence[Sequence[Point]], axis: str, measure: str
) -> list[tuple[float, Estimate]]:
    """The mean of `axis`, and of `measure`, at each step in the range that all seeds cover.

    A seed that has no point at a step is interpolated linearly.
    """
    seeds = [[point for point in seed if axis in point and measure in point] for seed in seeds]
    if not (seeds := [seed for seed in seeds if seed]):
        return []
    first, last = max(seed[0]["steps"] for seed in seeds), min(seed[-1]["steps"] for seed in seeds)
    steps = np.unique([p["steps"] for seed in seeds for p in seed if first <= p["steps"] <= last])
    if len(steps) > MOST_POINTS:  # or the work could grow with the square of the seeds
        steps = steps[np.linspace(0, len(steps) - 1, MOST_POINTS).astype(int)]

    def at_each_step(key: str) -> Array:
        lines = [np.interp(steps, [p["steps"] for p in s], [p[key] for p in s]) for s in seeds]
        return np.transpose(lines)

    pairs = zip(at_each_step(axis), at_each_step(measure), strict=True)
    return [(float(places.mean()), mean_of(values)) for places, values in pairs]


def _label(curve: Curve) -> str:
    name = printable(curve.learner)
    name = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
    return f"{name} ({curve.kind})" if curve.kind in _DASHES else name


def _draw_line(axes: Axes, seeds: Sequence[Curve], axis: str, measure: str, index: int) -> Line2D:
    # A run that has only a final grading is drawn as that one point.
    lines = [curve.points or curve.all_points for curve in seeds]
    points = across_seeds(lines, axis, measure)
    if axis == "cpu_seconds":  # on a log scale, the moment before training would be far to the left
        points = points[any(line[0]["steps"] == 0 for line in lines) :]
    places, means = [place for place, _ in points], np.array([mean.value for _, mean in points])
    lows, highs = np.reshape([mean.ci95 or (mean.value,) * 2 for _, mean in points], (-1, 2)).T
    if floor := _FLOORS.get(measure):  # a log scale has no zero, and stretches a band near it
        means, highs = np.maximum(means, floor), np.maximum(highs, floor)
        lows = np.maximum(lows, np.maximum(means / 4, floor))
    axes.fill_between(places, lows, highs, color=colour(index), alpha=0.15, linewidth=0)
    (drawn,) = axes.plot(
        places,
        means,
        color=colour(index),
        linestyle=_DASHES.get(seeds[0].kind or "", "-"),
        marker=_MARKERS[index // 10 % len(_MARKERS)],
        markersize=4,
    )
    return drawn


def _tick_in_plain_numbers(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    if high < 300 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 4 * low else "all"))
    axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axis.set_minor_formatter(NullFormatter())


def _style_axes(axes: Axes, panel: Panel, axis: str) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_xlabel(_AXES[axis])
    axes.set_title(panel.curves[0].track.heading, loc="left", fontweight="bold", parse_math=False)
    if panel.measure in _FLOORS:
        axes.set_yscale("log")
        _tick_in_plain_numbers(axes.yaxis)
    if axis == "steps":
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    elif any(p.get("cpu_seconds") and p.get("steps") for c in panel.curves for p in c.all_points):
        axes.set_xscale("log")
        _tick_in_plain_numbers(axes.xaxis)


def _draw_heuristics(row: Sequence[Axes], panel: Panel) -> None:
    for curve in panel.curves:
        height = (curve.final or {}).get(panel.measure)
        if curve.kind != HEURISTIC or height is None:
            continue
        for axes in row:
            axes.axhline(height, color=_GREY, linestyle=":", linewidth=1, zorder=1)
        row[-1].annotate(
            printable(curve.learner),
            (1, height),
            (4, 0),
            xycoords=row[-1].get_yaxis_transform(),
            textcoords="offset points",
            va="center",
            color=_GREY,
            fontsize="small",
            parse_math=False,
        )


def _caption(curves: Sequence[Curve]) -> str:
    caption = _CAPTION
    if any(curve.kind == HEURISTIC for curve in curves):
        caption += " Dotted: the heuristics."
    points = [point for curve in curves for point in curve.points or curve.all_points]
    for measure, floor in _FLOORS.items():
        if any(point.get(measure, floor) < floor for point in points):
            caption += f" {measure.capitalize()} under {floor} is drawn at {floor}."
    return caption


@style.context("default")  # a user's matplotlibrc could change what `is_picture` looks for
def draw_curves(panels: Sequence[Panel], x_axes: Sequence[str], file_format: str = "png") -> bytes:
    """Each line is the mean across its seeds, in the band of its 95% interval."""
    curves = [curve for panel in panels for curve in panel.curves]
    kinds = {_label(curve): curve.kind or KINDS[0] for curve in curves if curve.kind != HEURISTIC}
    labels = list(kinds)
    columns = max(min(110 // (max(map(len, labels), default=0) + 8), 5), 1)
    height = min(max(2.9 * len(panels), 4.5) + 0.25 * len(labels) / columns + 0.6, 200)
    figure = Figure(figsize=(10, height), layout="constrained")
    grid = figure.subplots(len(panels), len(x_axes), sharey="row", squeeze=False)
    handles: dict[str, Artist] = {}
    for row, panel in zip(grid, panels, strict=True):
        for seeds in by_learner(curve for curve in panel.curves if curve.kind != HEURISTIC):
            label = _label(seeds[0])
            for axes, axis in zip(row, x_axes, strict=True):
                handles[label] = _draw_line(axes, seeds, axis, panel.measure, labels.index(label))
        _draw_heuristics(row, panel)
        for axes, axis in zip(row, x_axes, strict=True):
            _style_axes(axes, panel, axis)
        row[0].set_ylabel(panel.measure.replace("_", " ").capitalize())
    labels.sort(key=lambda label: KINDS.index(kinds[label]))
    shown = [handles[label] for label in labels]
    legend = figure.legend(shown, labels, loc="outside upper center", ncols=columns, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.supxlabel(_caption(curves), fontsize="small", color=_GREY)
    picture = io.BytesIO()
    figure.savefig(picture, format=file_format, dpi=130, metadata=FORMATS[file_format])
    return picture.getvalue()
