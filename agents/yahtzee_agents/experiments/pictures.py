"""Learning curves as a picture, with a row of panels for each game."""

import contextlib
import io
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, StrMethodFormatter

from yahtzee_agents.reviews.pages import colour
from yahtzee_agents.training.curves import (
    IMITATION,
    KINDS,
    LEARNED_MODEL,
    MODEL_BASED,
    Point,
    across_seeds,
)
from yahtzee_env.support.strings import printable

# The metadata to leave out of each format, so that the same curves give the same bytes.
FORMATS = {"png": {"Software": None}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
CAPTION = "Means across seeds on validation games, with 95% intervals."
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


class Line(NamedTuple):
    name: str
    kind: str | None
    seeds: Sequence[Sequence[Point]]

    @property
    def label(self) -> str:
        name = printable(self.name)
        name = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
        return f"{name} ({self.kind})" if self.kind in _DASHES else name


class Panel(NamedTuple):
    game: str
    measure: str
    lines: Sequence[Line]
    baselines: Mapping[str, float]


def is_picture(start: bytes) -> bool:
    """Whether `draw_curves` made a file that starts so. An SVG or a PDF is known by its caption."""
    text = start if _MATPLOTLIB_SVG.match(start) else b""
    if page := _MATPLOTLIB_PDF.match(start):
        with contextlib.suppress(zlib.error):
            text = zlib.decompressobj().decompress(start[page.end() :], 2**26)
    # A PDF puts numbers between letters, to space them.
    caption, letters = (re.sub(rb"[^A-Za-z]+", b"", one) for one in (CAPTION.encode(), text))
    return caption in letters or _OUR_PNG.match(start) is not None


def _draw_line(axes: Axes, line: Line, axis: str, measure: str, index: int) -> Line2D:
    points = across_seeds(line.seeds, axis, measure)
    if axis == "cpu_seconds":  # on a log scale, the moment before training would be far to the left
        points = points[any(seed and seed[0]["steps"] == 0 for seed in line.seeds) :]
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
        linestyle=_DASHES.get(line.kind or "", "-"),
        marker=_MARKERS[index // 10 % len(_MARKERS)],
        markersize=4,
    )
    return drawn


def _has_cpu_times(panel: Panel) -> bool:
    points = (point for line in panel.lines for seed in line.seeds for point in seed)
    return any(point.get("cpu_seconds") and point["steps"] for point in points)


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
    axes.set_title(panel.game, loc="left", fontweight="bold", parse_math=False)
    if panel.measure in _FLOORS:
        axes.set_yscale("log")
        _tick_in_plain_numbers(axes.yaxis)
    if axis == "steps":
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    elif _has_cpu_times(panel):
        axes.set_xscale("log")
        _tick_in_plain_numbers(axes.xaxis)


def _label_baselines(axes: Axes, baselines: Mapping[str, float]) -> None:
    for name, height in baselines.items():
        axes.annotate(
            printable(name),
            (1, height),
            (4, 0),
            xycoords=axes.get_yaxis_transform(),
            textcoords="offset points",
            va="center",
            color=_GREY,
            fontsize="small",
            parse_math=False,
        )


@style.context("default")  # a user's matplotlibrc could change what `is_picture` looks for
def draw_curves(
    panels: Sequence[Panel], axes_shown: Sequence[str], note: str = "", file_format: str = "png"
) -> bytes:
    """Each line is the mean across its seeds, in the band of its 95% interval."""
    lines = [line for panel in panels for line in panel.lines]
    labels = list(dict.fromkeys(line.label for line in lines))
    columns = max(min(110 // (max(map(len, labels), default=0) + 8), 5), 1)
    height = min(max(2.9 * len(panels), 4.5) + 0.25 * len(labels) / columns + 0.6, 200)
    figure = Figure(figsize=(10, height), layout="constrained")
    grid = figure.subplots(len(panels), len(axes_shown), sharey="row", squeeze=False)
    handles: dict[str, Artist] = {}
    for row, panel in zip(grid, panels, strict=True):
        for axes, axis in zip(row, axes_shown, strict=True):
            for line in panel.lines:
                index = labels.index(line.label)
                handles[line.label] = _draw_line(axes, line, axis, panel.measure, index)
            for baseline in panel.baselines.values():
                axes.axhline(baseline, color=_GREY, linestyle=":", linewidth=1, zorder=1)
        for axes, axis in zip(row, axes_shown, strict=True):
            _style_axes(axes, panel, axis)
        row[0].set_ylabel(panel.measure.replace("_", " ").capitalize())
        _label_baselines(row[-1], panel.baselines)
    kinds = {line.label: KINDS.index(line.kind or KINDS[0]) for line in lines}
    labels.sort(key=kinds.__getitem__)
    shown = [handles[label] for label in labels]
    legend = figure.legend(shown, labels, loc="outside upper center", ncols=columns, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    points = [point for line in lines for seed in line.seeds for point in seed]
    caption = f"{CAPTION} {note}".strip()
    for measure, floor in _FLOORS.items():
        if any(point.get(measure, floor) < floor for point in points):
            caption += f" {measure.capitalize()} under {floor} is drawn at {floor}."
    figure.supxlabel(caption, fontsize="small", color=_GREY)
    picture = io.BytesIO()
    figure.savefig(picture, format=file_format, dpi=130, metadata=FORMATS[file_format])
    return picture.getvalue()
