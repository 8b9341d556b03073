"""Curves as CSV: a row for each point, and one for each final grading."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from yahtzee_agents.evaluation.tracks import Track, read_track
from yahtzee_agents.reports.curves.columns import GRADES, NUMBER_COLUMNS, TEXT_COLUMNS, read_rows
from yahtzee_agents.reports.curves.curve import HEURISTIC, KINDS, Curve, Point, grouped
from yahtzee_agents.support.csv_reading import Row
from yahtzee_agents.support.csv_writing import Write, as_cell, csv_file
from yahtzee_env import InputError, Rules, resolve_rules
from yahtzee_env.game import presets
from yahtzee_env.game.targets import top_score
from yahtzee_env.support.errors import one_of, quoted
from yahtzee_env.support.storage import write_atomically
from yahtzee_env.support.strings import bare, plain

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
