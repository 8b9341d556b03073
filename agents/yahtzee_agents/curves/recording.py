"""Keeping the curve of someone else's training loop, with the CPU time that it has used."""

import contextlib
import csv
import time
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

from yahtzee_agents.curves.curve import Curve, Point
from yahtzee_agents.curves.files import HEADS, as_row, read_curves, write_curves
from yahtzee_env.game.rules import Rules
from yahtzee_env.support.errors import InputError

_KEPT = ("regret", "score", "margin")
_FIRST_LINE = ",".join(f'"{head}"' for head in HEADS).encode()
_charting_seconds = 0.0  # of the whole process, since one loop may keep several curves


@contextlib.contextmanager
def off_the_clock() -> Iterator[None]:
    global _charting_seconds
    before, started = _charting_seconds, time.process_time()
    try:
        yield
    finally:
        _charting_seconds = before + time.process_time() - started


def _clock() -> float:
    return time.process_time() - _charting_seconds


class CurveLog:
    """Adds to the file at `path`. Time counts from now, on top of what the file has."""

    def __init__(self, path: Path, rules: Rules) -> None:
        self._path, self._curve = path, Curve("", rules)
        self._curves: list[Curve] | None = None  # the file's; it may hold other games too
        self._zero = _clock()

    def add(self, step: int, figures: Mapping[str, float], final: bool = False) -> None:
        """A loop that has gone back, as to a checkpoint, replaces the points that came later."""
        now = _clock()
        with off_the_clock():
            is_new, points = self._curves is None, self._curve.points
            # Before it is written anew, the file may have gained the points of another game.
            if is_new or self._curve.final or (points and points[-1]["steps"] >= step):
                self._curves = self._take_up()
            if not self._curves:
                return
            is_cut = self._go_back(step, final)
            if is_new and self._curve.points:
                self._zero -= self._curve.points[-1].get("cpu_seconds", 0)
            point: Point = {"steps": step, "cpu_seconds": round(now - self._zero, 3)}
            point |= {name: figures[name] for name in _KEPT if name in figures}
            if final:
                self._curve.final = point
            else:
                self._curve.points.append(point)
            if is_new or is_cut or not self._path.exists():
                write_curves(self._path, self._curves)
                return
            with self._path.open("a", encoding="utf-8", newline="") as file:
                csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerow(as_row(self._curve, point))

    def _take_up(self) -> list[Curve]:
        """The file's curves and ours, or none if the file is not ours to change."""
        if not self._path.exists():
            return [self._curve]
        with contextlib.suppress(InputError, OSError), self._path.open("rb") as file:
            if _FIRST_LINE in file.readline(2 * len(_FIRST_LINE)):
                curves = read_curves(self._path)
                self._curve = next((c for c in curves if c.rules == self._curve.rules), self._curve)
                return curves if self._curve in curves else [*curves, self._curve]
        warnings.warn(f"{self._path} is not as Charts wrote it, so it is left alone.", stacklevel=4)
        return []

    def _go_back(self, step: int, final: bool) -> bool:
        """Drop what a point at `step` puts out of date, and say if there was any."""
        points, old_final = self._curve.points, self._curve.final
        had = len(points)
        if points and points[-1]["steps"] > step:
            warnings.warn(
                f"The curve in {self._path} goes back to step {step:,}, and its later points are "
                "replaced. To keep them, give each run a new folder.",
                stacklevel=4,
            )
        while points and points[-1]["steps"] >= step + final:
            points.pop()
        if old_final and (final or old_final["steps"] != step):
            self._curve.final = None
        return len(points) < had or old_final is not self._curve.final
