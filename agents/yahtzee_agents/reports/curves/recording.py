"""Recording the curve of a user's training loop, with the CPU time that it has used."""

import contextlib
import csv
import os
import time
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

from yahtzee_agents.evaluation.tracks import Track
from yahtzee_agents.reports.curves.curve import Curve, Point
from yahtzee_agents.reports.curves.files import (
    HEADERS,
    as_row,
    headers_for,
    read_curves,
    write_curves,
)
from yahtzee_agents.support.csv_writing import csv_lines
from yahtzee_env import InputError
from yahtzee_env.support.storage import append_whole

_RECORDED = ("regret", "score", "margin", "exploitability")
_HEADER_LINE = csv_lines([HEADERS]).strip()
_charting_seconds = 0.0  # of the whole process, since one loop may keep several curves


@contextlib.contextmanager
def off_the_clock() -> Iterator[None]:
    """Leave the CPU time of the block out of every curve."""
    global _charting_seconds
    before, started = _charting_seconds, time.process_time()
    try:
        yield
    finally:
        _charting_seconds = before + time.process_time() - started


def _clock() -> float:
    return time.process_time() - _charting_seconds


def _drop_torn_row(path: Path) -> None:
    """Cut off a last row that a crash left unfinished. It could read as other figures."""
    rows, newline, rest = path.read_bytes().rpartition(b"\n")
    cells = next(csv.reader(rest.decode(errors="replace").splitlines()), [])
    if rows and 0 < len(cells) <= rows.partition(b"\n")[0].count(b","):
        os.truncate(path, len(rows + newline))


class CurveLog:
    """Appends points to the CSV file at `path`. CPU time continues from the file's last point."""

    def __init__(self, path: Path, track: Track) -> None:
        self._path, self._curve = path, Curve("", track)
        self._curves: list[Curve] | None = None  # the file's; it may hold other games too
        self._zero = _clock()
        self._has_failed = False  # the last write did, so the file differs from `_curves`

    def add(self, step: int, figures: Mapping[str, float], final: bool = False) -> None:
        """Record a point. Any later points are dropped, as when a loop resumes a checkpoint."""
        now = _clock()
        with off_the_clock():
            is_new, points = self._curves is None, self._curve.points
            # Read the file again before rewriting it: it may have gained another game's points.
            is_unread = is_new or self._has_failed
            if is_unread or self._curve.final or (points and points[-1]["steps"] >= step):
                self._curves = self._restore()
            if not self._curves:
                return
            is_cut = self._drop_outdated(step, final)
            if is_new and self._curve.points:
                self._zero -= self._curve.points[-1].get("cpu_seconds", 0)
            seconds = max(now - self._zero, 0)  # another thread's charting can set the clock back
            point: Point = {"steps": step, "cpu_seconds": round(seconds, 3)}
            point |= {name: figures[name] for name in _RECORDED if name in figures}
            if final:
                self._curve.final = point
            else:
                self._curve.points.append(point)
            self._has_failed = True
            if is_unread or is_cut or not self._path.exists():
                write_curves(self._path, self._curves)
            else:
                row = as_row(self._curve, point, headers_for(self._curves))
                append_whole(self._path, csv_lines([row]))
            self._has_failed = False

    def _restore(self) -> list[Curve]:
        """The file's curves, including this one. Empty if `Charts` did not write the file."""
        if not self._path.exists():
            return [self._curve]
        with contextlib.suppress(InputError, OSError), self._path.open("rb") as file:
            if _HEADER_LINE in file.readline(2 * len(_HEADER_LINE)):
                _drop_torn_row(self._path)
                curves = read_curves(self._path)
                self._curve = next((c for c in curves if c.track == self._curve.track), self._curve)
                return curves if self._curve in curves else [*curves, self._curve]
        self._has_failed = False
        warnings.warn(f"{self._path} is not as Charts wrote it, so it is left alone.", stacklevel=4)
        return []

    def _drop_outdated(self, step: int, final: bool) -> bool:
        """Drop the points that one at `step` replaces, and return whether there were any."""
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
