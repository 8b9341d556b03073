"""Learning curves, their CSV files, and recording one with the CPU time that it has used."""

import contextlib
import csv
import functools
import os
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from yahtzee_agents.evaluation.statistics import Estimate, mean_of
from yahtzee_agents.evaluation.validation import Track, read_track
from yahtzee_agents.experiments.curve_files import (
    GRADES,
    NUMBER_COLUMNS,
    TEXT_COLUMNS,
    Row,
    read_rows,
)
from yahtzee_agents.support.outputs import Write, as_cell, csv_file, csv_lines, is_ours
from yahtzee_env import InputError, Rules, resolve_rules
from yahtzee_env.game import presets
from yahtzee_env.game.targets import top_score
from yahtzee_env.support.errors import one_of, quoted
from yahtzee_env.support.storage import append_whole, write_atomically
from yahtzee_env.support.strings import bare, plain

if TYPE_CHECKING:  # it loads Numba, and `--help` loads this
    from yahtzee_agents.evaluation.validation import Track

MOST_POINTS = 500
# In the order of a table's rows.
KINDS = ("model-free", "learned-model", "model-based", "imitation", "heuristic")
MODEL_FREE, LEARNED_MODEL, MODEL_BASED, IMITATION, HEURISTIC = KINDS

Point = dict[str, float]  # `steps`, and the figures measured at that step
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass
class Curve:
    """One run of one learner. A heuristic has a final grading and no points."""

    learner: str
    track: "Track"
    kind: str | None = None
    seed: str = ""
    points: list[Point] = field(default_factory=list)  # in order of steps
    final: Point | None = None  # graded on the final dice; `points` use the validation dice


def kind_of(model_based: bool) -> str:
    return MODEL_BASED if model_based else MODEL_FREE


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def across_seeds(
    seeds: Sequence[Sequence[Point]], axis: str, measure: str
) -> list[tuple[float, Estimate]]:
    """The mean of `axis`, and of `measure`, at each step in the range that all seeds cover.

    A seed that has no point at a step is interpolated linearly.
    """
    seeds = [[point for point in seed if axis in point and measure in point] for seed in seeds]
    if not (seeds := [seed for seed in seeds if seed]):
        return []
    own = [[point["steps"] for point in seed] for seed in seeds]
    first, last = max(steps[0] for steps in own), min(steps[-1] for steps in own)
    shared = sorted({step for steps in own for step in steps if first <= step <= last})
    if len(shared) > MOST_POINTS:  # or the work could grow with the square of the seeds
        shared = np.take(shared, np.linspace(0, len(shared) - 1, MOST_POINTS).astype(int)).tolist()
    places, values = (
        np.transpose(
            [
                np.interp(shared, steps, [point[key] for point in seed])
                for steps, seed in zip(own, seeds, strict=True)
            ]
        )
        for key in (axis, measure)
    )
    return [(float(x.mean()), mean_of(y)) for x, y in zip(places, values, strict=True)]


CURVE_FILE = "curve.csv"
MAX_FIGURE = 1e15
HEADERS = [name for name in (*TEXT_COLUMNS, *NUMBER_COLUMNS) if name != "exploitability"]
_YES, _NO = ("yes", "true", "1", "y", "x"), ("no", "false", "0", "n", "")


def as_kind(given: object) -> str:
    spelled = {bare(kind): kind for kind in KINDS}.get(bare(str(given)), given)
    return one_of("kind", spelled, KINDS)


def _rules(named: str, file: Path) -> Rules:
    """The rules in a `game` cell. A rules file is looked for beside the CSV first."""
    is_path = named.lower().endswith((".yaml", ".yml", ".json")) and named not in presets.NAMES
    beside = file.parent / named
    return resolve_rules(beside if is_path and beside.is_file() else named)


def _is_final(row: Row) -> bool:
    cell = row.texts.get("final", "")
    if plain(cell) not in (*_YES, *_NO):
        raise InputError(f"final must be yes or no, not {quoted(cell)}.")
    return plain(cell) in _YES


def _most(name: str, track: Track) -> tuple[float, str]:
    """The highest value that a figure can have on a track, and why."""
    if name == "exploitability":
        return 0.5, ", since it is a share of the win beyond a half"
    if name == "regret" and track.target is not None:
        return 1, f", since on {track.heading} it is a chance"
    if name in ("regret", "score"):
        return top_score(track.rules), f", since no game of {track.heading} scores more"
    return MAX_FIGURE, ""


def _add_row(curve: Curve, by_steps: dict[float, Point], row: Row) -> None:
    point = row.numbers
    if "kind" in row.texts:
        if curve.kind not in (None, kind := as_kind(row.texts["kind"])):
            raise InputError(f"{quoted(curve.learner)} was {curve.kind} above, and is {kind} here.")
        curve.kind = kind
    for name, value in point.items():
        most, why = _most(name, curve.track)
        if not 0 <= value <= most:
            raise InputError(f"{name} must be from 0 to {most:g}{why}, not {value:g}.")
    if "steps" not in point and curve.kind != HEURISTIC:
        raise InputError("steps is empty.")
    if point.get("steps", 0) % 1:
        raise InputError(f"steps must be a whole number, not {point['steps']:g}.")
    if _is_final(row) or curve.kind == HEURISTIC:
        earlier = curve.final = curve.final or point
    else:
        earlier = by_steps.setdefault(point["steps"], point)
    if earlier != point:
        raise InputError(
            "an earlier row has other figures for this point. "
            "Tell them apart with a column called seed, learner or final."
        )


def read_curves(
    path: Path, default_track: Track | None = None, columns: Mapping[str, str] | None = None
) -> list[Curve]:
    """The curves in a CSV file. A learner that the file does not name gets the empty name.

    `default_track` serves a file that names no game, and `columns` gives other headers to read.
    Raises InputError, with the line, for a row that is invalid or ambiguous.
    """
    runs: dict[tuple[str, Track, str], tuple[Curve, dict[float, Point]]] = {}
    track_of = functools.cache(lambda text: read_track(text, functools.partial(_rules, file=path)))
    rows = read_rows(path, columns or {}, needs_game=default_track is None)
    # A row without a grade is a note, or a step at which a log has only other figures.
    rows = [row for row in rows if row.numbers.keys() & GRADES]
    if not rows:
        raise InputError(f"{path} has no figure in a column called regret or score.")
    filled = {name for row in rows for name in row.texts} & {"learner", "seed", "game"}
    filled |= {"game"} if default_track is None else set()
    for row in rows:
        try:
            is_heuristic = bare(row.texts.get("kind", "")) == HEURISTIC
            if empty := filled - row.texts.keys() - ({"seed"} if is_heuristic else set()):
                raise InputError(f"{min(empty)} is empty. Fill it in on every row.")
            learner, seed = row.texts.get("learner", ""), row.texts.get("seed", "")
            track = track_of(row.texts["game"]) if "game" in filled else default_track
            assert track is not None
            if not track.self_play and row.numbers.keys() & GRADES == {"exploitability"}:
                raise InputError(f"exploitability needs the game '{track.rules} in self-play'.")
            new = Curve(learner, track, seed=seed)
            _add_row(*runs.setdefault((learner, track, seed), (new, {})), row)
        except InputError as error:
            raise InputError(f"{row.where}: {error}") from None
    for curve, by_steps in runs.values():
        curve.points = [by_steps[steps] for steps in sorted(by_steps)]
    return [curve for curve, _ in runs.values()]


def _cell(name: str, point: Point, track: Track) -> float | None:
    if name not in point:
        return None
    # The luck of a few games can carry an estimate of regret past what is possible.
    value = min(point[name], _most(name, track)[0])
    return int(value) if name == "steps" else float(f"{value:.6g}")


def headers_for(curves: Sequence[Curve]) -> list[str]:
    return HEADERS + ["exploitability"] * any(curve.track.self_play for curve in curves)


def as_row(curve: Curve, point: Point, headers: Sequence[str]) -> list[object]:
    is_number = curve.seed.isascii() and curve.seed.isdigit() and len(curve.seed) < 16
    seed = int(curve.seed) if is_number else as_cell(curve.seed)
    texts = [as_cell(curve.learner), curve.kind, str(curve.track), seed]
    final = "yes" if point is curve.final else "no"
    numbers = (_cell(name, point, curve.track) for name in headers if name in NUMBER_COLUMNS)
    return [*texts, final, *numbers]


def number_seeds(curves: Sequence[Curve]) -> None:
    """Number a learner's runs of a game from 0, unless each already has a distinct seed."""
    for runs in grouped(curves, lambda curve: (curve.learner, curve.track)).values():
        if len({run.seed for run in runs} - {""}) < len(runs) and runs[0].kind != HEURISTIC:
            for number, run in enumerate(runs):
                run.seed = str(number)


def write_curves(path: Path, curves: Sequence[Curve], write: Write = write_atomically) -> None:
    headers = headers_for(curves)
    with csv_file(path, headers, write) as add_rows:
        assert add_rows
        for curve in curves:
            points = filter(None, [*curve.points, curve.final])
            add_rows(as_row(curve, point, headers) for point in points)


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
