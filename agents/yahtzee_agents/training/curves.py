"""A learning curve, its CSV file, and recording one with the CPU time that it has used."""

import codecs
import contextlib
import csv
import math
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from yahtzee_agents.evaluation.validation import Track, read_track
from yahtzee_agents.support.outputs import as_cell, csv_bytes
from yahtzee_env import InputError
from yahtzee_env.game.targets import top_score
from yahtzee_env.support.storage import append_whole, write_atomically

CURVE_FILE = "curve.csv"
TEXT_COLUMNS = ("learner", "kind", "game", "seed", "final")
NUMBER_COLUMNS = ("steps", "cpu_seconds", "regret", "score", "margin", "exploitability")
COLUMNS = TEXT_COLUMNS + NUMBER_COLUMNS

Point = dict[str, float]  # `steps`, and the metrics at that step

_charting_seconds = 0.0  # of the whole process, since one loop may keep several curves


@dataclass
class Curve:
    """One run of one learner. A heuristic has a final grading and no points."""

    learner: str
    track: Track
    kind: str | None = None
    seed: str = ""
    points: list[Point] = field(default_factory=list)  # in order of steps
    final: Point | None = None  # graded on the final dice; `points` use the validation dice

    @property
    def all_points(self) -> list[Point]:
        return [*self.points, self.final] if self.final else self.points


def _cell(name: str, value: float, track: Track) -> float:
    if name == "regret":  # the luck of a few games can carry an estimate past what is possible
        value = min(value, top_score(track.rules) if track.target is None else 1)
    return int(value) if name == "steps" else float(f"{value:.6g}")


def _rows(curve: Curve) -> Iterator[list[object]]:
    is_number = curve.seed.isascii() and curve.seed.isdigit() and len(curve.seed) < 16
    seed = int(curve.seed) if is_number else as_cell(curve.seed)
    run = [as_cell(curve.learner), curve.kind, str(curve.track), seed]
    for point in curve.all_points:
        numbers = [_cell(k, point[k], curve.track) if k in point else None for k in NUMBER_COLUMNS]
        yield [*run, "yes" if point is curve.final else "no", *numbers]


def curves_csv(curves: Iterable[Curve]) -> bytes:
    return csv_bytes([COLUMNS, *(row for curve in curves for row in _rows(curve))])


def _parse(lines: Iterable[str]) -> list[Curve]:
    """The curves that `curves_csv` wrote. Raises ValueError for any other text."""
    heads, *rows = filter(None, csv.reader(lines))
    if tuple(heads) not in (COLUMNS, COLUMNS[:-1]):  # stored files may lack the last column
        raise ValueError(heads)
    if rows and len(rows[-1]) < len(heads):  # a crash cut it short, perhaps inside a number
        rows.pop()
    curves: dict[tuple[str, ...], Curve] = {}
    for learner, kind, game, seed, final, *cells in rows:
        if (run := (learner, game, seed)) not in curves:
            curves[run] = Curve(learner, read_track(game), kind or None, seed)
        point = {key: float(cell) for key, cell in zip(NUMBER_COLUMNS, cells, strict=False) if cell}
        if final == "yes":
            curves[run].final = point
        else:
            curves[run].points.append(point)
    return list(curves.values())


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


class CurveLog:
    """Adds points to the CSV file at `path`. CPU time continues from the file's last point."""

    def __init__(self, path: Path, track: Track) -> None:
        self._path, self._track = path, track
        self._read()  # so that a user's own file is refused before any training
        self._zero, self._is_new = _clock(), True
        self._append_after = math.inf  # a point at a later step replaces nothing

    def add(self, step: int, metrics: Mapping[str, float], final: bool = False) -> None:
        """Record a point. Any later points are dropped, as when a loop resumes a checkpoint."""
        now = _clock()
        with off_the_clock():
            appends = step > self._append_after and self._path.exists()
            # The file is read again for each rewrite, since it may have gained another game.
            curves = [] if appends else self._read()
            curve = next((one for one in curves if one.track == self._track), None)
            if curve:
                self._rewind(curve, step, final)
            else:
                curves.append(curve := Curve("", self._track))
            self._is_new = False

            seconds = max(now - self._zero, 0)  # another thread's charting can set the clock back
            point = {**metrics, "steps": step, "cpu_seconds": round(seconds, 3)}
            if final:
                curve.final = point
            else:
                curve.points.append(point)
            if appends:
                append_whole(self._path, csv_bytes(_rows(curve)).removeprefix(codecs.BOM_UTF8))
            else:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(self._path, curves_csv(curves))
            self._append_after = math.inf if curve.final else step

    def _read(self) -> list[Curve]:
        try:
            with self._path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                return _parse(file)
        except FileNotFoundError:
            return []
        except (ValueError, csv.Error):
            raise InputError(
                f"{self._path} is not as Charts wrote it. Choose another folder."
            ) from None

    def _rewind(self, curve: Curve, step: int, final: bool) -> None:
        """Drop what a point at `step` replaces. A final grading and a point may share a step."""
        before = curve.all_points
        last_kept = step if final else step - 1
        curve.points = [point for point in curve.points if point["steps"] <= last_kept]
        if curve.final and (final or curve.final["steps"] != step):
            curve.final = None
        # A copy of the file keeps any later points, and any that an earlier process recorded.
        goes_back = any(point["steps"] > step for point in before)
        if goes_back or (self._is_new and curve.all_points != before):
            copies = (self._path.with_stem(f"{self._path.stem}-replaced-{n}") for n in count(1))
            write_atomically(next(c for c in copies if not c.exists()), self._path.read_bytes())
        if self._is_new and curve.points:
            self._zero -= curve.points[-1].get("cpu_seconds", 0)
