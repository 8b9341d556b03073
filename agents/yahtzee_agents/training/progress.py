"""A run's progress, as a line of text and as a bar in a notebook."""

import contextlib
import html
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from yahtzee_env.support.strings import printable

_REDRAW_SECONDS = 0.5


class Progress(NamedTuple):
    """What `on_progress` receives during training.

    Attributes:
        steps: The environment steps taken so far.
        total_steps: The steps at which the run ends.
        figures: The results of the latest validation. It is empty before the first.
        scalars: What TensorBoard was given at this step, by tag, losses included. Each point comes
            once, so this is empty at most steps of a long run.
        folder: The run's folder.
    """

    steps: int
    total_steps: int
    figures: dict[str, float]
    scalars: dict[str, float]
    folder: Path


OnProgress = Callable[[Progress], None]


def _metrics_text(metrics: dict[str, float]) -> str:
    if "win_rate" in metrics:
        return f", wins {metrics.get('adjusted_win_rate', metrics['win_rate']):.2%}"
    if "target_rate" in metrics:
        return f", reaches the target in {metrics['target_rate']:.1%}"
    digits = {"score": 1, "regret": 2}
    return "".join(f", {key} {metrics[key]:.{n}f}" for key, n in digits.items() if key in metrics)


class Pace:
    """Measures a run's speed, from the first call of `read`."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None

    def read(self, progress: Progress) -> tuple[str, float | None]:
        """The progress as text, and the seconds left, which is None until the speed is known."""
        steps, total = progress.steps, progress.total_steps
        began, steps_then = self._first = self._first or (time.monotonic(), steps)
        speed = (steps - steps_then) / max(time.monotonic() - began, 1e-3)
        line = f"{steps / 1e6:.2f}M of {total / 1e6:.2f}M steps, {speed:,.0f}/s"
        return line + _metrics_text(progress.figures), (total - steps) / speed if speed else None


def _notebook_display() -> Any:
    """IPython's `display`, if this is a notebook's kernel."""
    ipython = sys.modules.get("IPython")
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        return None
    return sys.modules["IPython.display"].display


@contextlib.contextmanager
def notebook_bar(on_progress: OnProgress | None) -> Iterator[OnProgress]:
    """Yield a callback that calls `on_progress`, and in a notebook also draws a bar.

    The bar is plain HTML, because those of tqdm and rich need ipywidgets in a notebook.
    """
    display, pace = _notebook_display(), Pace()
    handle, latest, drawn_at = None, None, 0.0

    def draw(progress: Progress, ended: bool) -> None:
        nonlocal handle, drawn_at
        line, seconds_left = pace.read(progress)
        if not ended and seconds_left is not None:
            line += f", {seconds_left:.0f} s left"
        line = printable(f"{progress.folder}: {line}")
        bar = f'<progress value="{progress.steps}" max="{progress.total_steps}"></progress>'
        shown = {"text/plain": line, "text/html": f"{bar} <code>{html.escape(line)}</code>"}
        if handle is None:
            handle = display(shown, raw=True, display_id=True)
        else:
            handle.update(shown, raw=True)
        drawn_at = time.monotonic()

    def report(progress: Progress) -> None:
        nonlocal latest
        if display:
            if latest is None or time.monotonic() - drawn_at >= _REDRAW_SECONDS:
                draw(progress, ended=False)
            latest = progress
        if on_progress:
            on_progress(progress)

    try:
        yield report
    finally:
        if latest:
            draw(latest, ended=True)
