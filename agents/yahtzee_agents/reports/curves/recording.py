"""Recording the curve of a user's training loop, with the CPU time that it has used."""

import contextlib
import csv
import os
import time
from collections.abc import Iterator, Mapping
from itertools import count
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
from yahtzee_agents.support.outputs import is_ours
from yahtzee_env import InputError
from yahtzee_env.support.storage import append_whole, write_atomically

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
        self._curves = self._restore()  # the file's; it may hold other games too
        self._zero, self._is_new = _clock(), True
        self._is_in_step = False  # whether the file is known to match `_curves`

    def add(self, step: int, figures: Mapping[str, float], final: bool = False) -> None:
        """Record a point. Any later points are dropped, as when a loop resumes a checkpoint."""
        now = _clock()
        with off_the_clock():
            # Read the file again before rewriting it: it may have gained another game's points.
            rewrites = not self._is_in_step or self._last_step() >= step or self._curve.final
            if rewrites:
                self._curves = self._restore()
            self._drop_outdated(step, final)
            if self._is_new and self._curve.points:
                self._zero -= self._curve.points[-1].get("cpu_seconds", 0)
            seconds = max(now - self._zero, 0)  # another thread's charting can set the clock back
            point: Point = {"steps": step, "cpu_seconds": round(seconds, 3)}
            point |= {name: figures[name] for name in _RECORDED if name in figures}
            if final:
                self._curve.final = point
            else:
                self._curve.points.append(point)
            self._is_new = self._is_in_step = False
            if rewrites or not self._path.exists():
                write_curves(self._path, self._curves)
            else:
                row = as_row(self._curve, point, headers_for(self._curves))
                append_whole(self._path, csv_lines([row]))
            self._is_in_step = True

    def _last_step(self) -> float:
        points = filter(None, [*self._curve.points[-1:], self._curve.final])
        return max((point["steps"] for point in points), default=-1)

    def _restore(self) -> list[Curve]:
        """The file's curves, including this one."""
        if not self._path.exists():
            return [self._curve]
        if not is_ours(self._path, lambda start: _HEADER_LINE in start.partition(b"\n")[0]):
            raise InputError(f"{self._path} is not as Charts wrote it. Choose another folder.")
        _drop_torn_row(self._path)
        curves = read_curves(self._path)
        self._curve = next((c for c in curves if c.track == self._curve.track), self._curve)
        return curves if self._curve in curves else [*curves, self._curve]

    def _drop_outdated(self, step: int, final: bool) -> None:
        """Drop what a point at `step` replaces. Later points, or another session's, are copied."""
        points, old_final, last = self._curve.points, self._curve.final, self._last_step()
        drops_final = old_final and (final or old_final["steps"] != step)
        drops_point = points and points[-1]["steps"] >= step + final
        if self._path.exists() and (last > step or (self._is_new and (drops_final or drops_point))):
            copies = (self._path.with_stem(f"{self._path.stem}-replaced-{n}") for n in count(1))
            write_atomically(next(c for c in copies if not c.exists()), self._path.read_bytes())
        while points and points[-1]["steps"] >= step + final:
            points.pop()
        if drops_final:
            self._curve.final = None
