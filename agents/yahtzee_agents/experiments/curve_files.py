"""Reading curves from a CSV file, whichever program or spreadsheet saved it.

The separator is the one that splits some line into the required headers. `csv.Sniffer` fails on a
title line or a short row, and can take decimal commas for separators. Libraries that parse local
number formats, such as Babel, need the locale, which a CSV file does not give.
"""

import csv
import functools
import io
import math
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from yahtzee_agents.evaluation.validation import Track, read_track
from yahtzee_agents.experiments.results import HEURISTIC, KINDS
from yahtzee_agents.support.outputs import as_cell
from yahtzee_agents.training.curves import COLUMNS, TEXT_COLUMNS, Curve, Point
from yahtzee_env import InputError, Rules, resolve_rules
from yahtzee_env.game import presets
from yahtzee_env.game.targets import top_score
from yahtzee_env.support.documents import read_text
from yahtzee_env.support.errors import one_of, quoted
from yahtzee_env.support.strings import bare, plain

_MAX_BYTES = 32 * 2**20
_MAX_NUMBER = 1e15
_SEPARATORS = ",;\t|"
_MISSING = ("", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null")
_TOTALS = ("total", "sum", "average", "mean")
_YES, _NO = ("yes", "true", "1", "y", "x"), ("no", "false", "0", "n", "")
# A pattern for each decimal mark. The other mark may separate thousands.
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[-+]?(\d+|[1-9]\d?\d?([{other} _'\u2019]\d\d\d)+|(?=[{mark}]\d))"
        rf"([{mark}]\d*)?(e[-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}

# The column that each header stands for, without its spaces and punctuation.
_COLUMN_OF = (
    {bare(column): column for column in COLUMNS}
    | {"algorithm": "learner", "agent": "learner", "rules": "game"}
    | dict.fromkeys(("step", "timesteps", "envsteps"), "steps")
    | dict.fromkeys(("cpu", "cpus", "cputime", "cputimes"), "cpu_seconds")
)
# Loggers' names for the steps. They count only where a file has none of the headers above.
_LOGGED_STEPS = {"globalstep", "numtimesteps", "timetotaltimesteps"}
_GRADES = {"regret", "score", "exploitability"}
_GRADE = "regret or score"
_HOW_TO_GIVE = {
    "game": "Give the game with --rules NAME.",
    "steps": "Name the column of steps with --column steps=HEADER.",
    _GRADE: "Name the grade with --column regret=HEADER or --column score=HEADER.",
}
_SB3_SCORE = (
    "If the rewards were the game's points, --column score=rollout/ep_rew_mean gives the mean "
    "score of the training games."
)
_SB3_MONITOR = (
    "is from SB3's Monitor, which lists one environment's games and lacks the steps of the whole "
    "run. To make a curve of all the run's monitor files, run this in their folder, and then name "
    "scores.csv with --rules NAME: "
    "from stable_baselines3.common.monitor import load_results; games = load_results('.'); "
    "games.assign(steps=games.l.cumsum(), score=games.r.rolling(1000, 1).mean())"
    ".to_csv('scores.csv')"
)
_MOST_HEADERS_SHOWN = 12

_Line = tuple[str, list[str]]  # its place in the file, and its cells


class _Sheet(NamedTuple):
    where: str  # the place of the headers
    headers: list[str]
    lines: list[_Line]
    separator: str


def read_curves(
    path: Path, default_track: Track | None = None, columns: Mapping[str, str] | None = None
) -> list[Curve]:
    """The curves in a CSV file. A learner that the file does not name gets the empty name.

    `default_track` serves a file that names no game, and `columns` gives other headers to read.
    Raises InputError for a missing column, with the option that supplies it, and for a row that is
    invalid or ambiguous, with its line.
    """
    sheet = _read_sheet(path, columns or {}, needs_game=default_track is None)
    places = _choose_columns(sheet, columns or {})
    # A row without a grade is a note, or a step at which a log has only other metrics.
    rows = [
        (where, _texts(cells, places), point)
        for (where, cells), point in zip(sheet.lines, _points(sheet, places), strict=True)
        if point.keys() & _GRADES
    ]
    if not rows:
        raise InputError(f"{path} has no number in a column called regret or score.")
    required = {name for _, texts, _ in rows for name in texts} & {"learner", "seed", "game"}
    if default_track is None:
        required.add("game")

    track_of = functools.cache(lambda text: read_track(text, functools.partial(_rules, file=path)))
    runs: dict[tuple[str, Track, str], tuple[Curve, dict[float, Point]]] = {}
    for where, texts, point in rows:
        try:
            is_heuristic = bare(texts.get("kind", "")) == HEURISTIC
            if empty := required - texts.keys() - ({"seed"} if is_heuristic else set()):
                raise InputError(f"{min(empty)} is empty. Fill it in on every row.")
            learner, seed = texts.get("learner", ""), texts.get("seed", "")
            track = track_of(texts["game"]) if "game" in texts else default_track
            assert track is not None
            _check_possible(point, track)
            new = Curve(learner, track, seed=seed)
            _add_point(*runs.setdefault((learner, track, seed), (new, {})), texts, point)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
    for curve, by_steps in runs.values():
        curve.points = [by_steps[steps] for steps in sorted(by_steps)]
    return [curve for curve, _ in runs.values()]


def _read_sheet(path: Path, chosen: Mapping[str, str], needs_game: bool) -> _Sheet:
    """The file from the first line that has the required headers. A title may come before it."""
    with path.open("rb") as file:
        if file.read(4) in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{path} is a workbook or an archive. Save the sheet as CSV.")
    # Names that look the same must be the same, or one run would be read as two.
    text = unicodedata.normalize("NFC", read_text(path, _MAX_BYTES)).replace("\xa0", " ")

    required = dict.fromkeys([*["game"] * needs_game, "steps", _GRADE, *chosen])

    def missing(headers: list[str]) -> list[str]:
        found = set(_candidates(headers, chosen))
        if _GRADES & {*found, *chosen}:
            found.add(_GRADE)
        return [column for column in required if column not in found]

    closest: list[str] = []  # the line that looks most like headers, for the error message
    best = len(missing([])), 1
    for separator in _SEPARATORS:
        lines = _lines(path, text, separator)
        for where, headers in lines:
            if not (lacks := len(missing(headers))):
                rows = [line for line in lines if line[1] != headers]
                return _Sheet(where, headers, _without_total(rows), separator)
            if (rank := (lacks, -sum(cell[:1].isalpha() for cell in headers))) < best:
                closest, best = headers, rank
    raise InputError(f"{path} {_what_is_missing(closest, missing(closest), chosen)}")


def _lines(path: Path, text: str, separator: str) -> Iterator[_Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells) and not cells[0].startswith("# "):
                yield f"{path}, line {reader.line_num}", cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: not valid CSV ({error}).") from None


def _without_total(lines: list[_Line]) -> list[_Line]:
    """A spreadsheet's last row may sum up the others, under a label where they have a number."""
    if len(lines) > 1 and plain(lines[-1][1][0]) in _TOTALS:
        is_labelled = any(cells[0][:1].isalpha() for _, cells in lines[:-1])
        return lines if is_labelled else lines[:-1]
    return lines


def _what_is_missing(headers: list[str], missing: list[str], chosen: Mapping[str, str]) -> str:
    if {"r", "l", "t"} <= set(map(bare, headers)):
        return _SB3_MONITOR
    remedies = dict(_HOW_TO_GIVE)
    if "rollout/ep_rew_mean" in headers:
        remedies[_GRADE] = _SB3_SCORE
    names = (quoted(chosen[column]) if column in chosen else column for column in missing)
    shown = [quoted(header) for header in headers[:_MOST_HEADERS_SHOWN]]
    shown += ["..."] * (len(headers) > _MOST_HEADERS_SHOWN)
    sentences = [
        f"has no column called {', and none called '.join(names)}.",
        f"Its headers seem to be: {', '.join(shown)}." if shown else "It is empty.",
        *(remedies[column] for column in missing if column not in chosen),
    ]
    return " ".join(sentences)


def _candidates(headers: Sequence[str], chosen: Mapping[str, str]) -> dict[str, list[int]]:
    """For each column, the indices of the headers that could hold it."""
    names = [bare(header) for header in headers]
    places = {
        column: [i for i, header in enumerate(headers) if header == wanted]
        or [i for i, name in enumerate(names) if name == bare(wanted)]
        for column, wanted in chosen.items()
    }
    free = [(i, name) for i, name in enumerate(names) if not any(i in at for at in places.values())]
    for i, name in free:
        if (column := _COLUMN_OF.get(name)) and column not in chosen:
            places.setdefault(column, []).append(i)
    places.setdefault("steps", [i for i, name in free if name in _LOGGED_STEPS])
    return {column: found for column, found in places.items() if found}


def _choose_columns(sheet: _Sheet, chosen: Mapping[str, str]) -> dict[str, int]:
    """The index of each column that the sheet has."""
    places = {}
    for column, (first, *others) in _candidates(sheet.headers, chosen).items():
        if others:
            both = " and ".join(quoted(sheet.headers[i]) for i in (first, others[0]))
            raise InputError(
                f"{sheet.where}: two columns give {column}, {both}. "
                f"Keep one, or choose with --column {column}=HEADER."
            )
        places[column] = first
    step = places["steps"]
    if "steps" in chosen or bare(sheet.headers[step]) != "step":
        return places
    # A column called Step often counts a log's rows, while another counts the steps.
    for other, header in enumerate(sheet.headers):
        if other != step and "step" in bare(header) and _counts_higher(sheet, other, step):
            warnings.warn(
                f"{sheet.where}: the steps are read from {quoted(header)}, which counts higher "
                f"than {quoted(sheet.headers[step])}. To choose, give --column steps=HEADER.",
                stacklevel=2,
            )
            return places | {"steps": other}
    return places


def _counts_higher(sheet: _Sheet, other: int, step: int) -> bool:
    """Whether the column `other` is a counter that rises whenever `step` does, and gets higher."""
    is_known = bare(sheet.headers[other]) in _LOGGED_STEPS  # so its faults are the file's
    try:
        rows = _points(sheet, {"step": step, "steps": other})
    except InputError:
        if is_known:
            raise
        return False
    pairs = [(row["step"], row["steps"]) for row in rows if len(row) == 2]
    if not pairs or (not is_known and any(count % 1 for _, count in pairs)):
        return False
    rises = all(b[1] > a[1] for a, b in pairwise(pairs) if b[0] > a[0])
    return rises and max(count for _, count in pairs) > max(own for own, _ in pairs)


def _texts(cells: list[str], places: Mapping[str, int]) -> dict[str, str]:
    """A row's text by column, without the apostrophe that `as_cell` puts before `=x` or `007`."""
    return {
        column: cell[1:] if as_cell(cell[1:]) == cell else cell
        for column, i in places.items()
        if column in TEXT_COLUMNS and i < len(cells) and (cell := cells[i])
    }


def _points(sheet: _Sheet, places: Mapping[str, int]) -> list[Point]:
    """Each row's numbers by column. Empty cells are left out."""
    numeric = {column: i for column, i in places.items() if column not in TEXT_COLUMNS}
    every = (cells[i] for _, cells in sheet.lines for i in numeric.values() if i < len(cells))
    marks, points = _decimal_marks(every, sheet.separator), []
    for where, cells in sheet.lines:
        if any(cells[len(sheet.headers) :]):
            raise InputError(
                f"{where} has more cells than there are columns. Quote any with a comma."
            )
        point = {
            column: _number(where, column, cells[i], marks)
            for column, i in numeric.items()
            if i < len(cells) and plain(cells[i]) not in _MISSING
        }
        points.append(point)
    return points


def _normalised(cell: str) -> str:
    return plain(cell).replace("−", "-").removeprefix("'")


def _decimal_marks(cells: Iterable[str], separator: str) -> str:
    """The possible decimal marks. The first number that fits only one of them decides."""
    for cell in map(_normalised, cells):
        marks = [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            return marks[0]
    return "." if separator == "," else ".,"


def _number(where: str, column: str, cell: str, marks: str) -> float:
    text = _normalised(cell)
    values = {
        float(re.sub(rf"[^-+\de{mark}]", "", text).replace(",", "."))
        for mark in marks
        if _NUMBER_PATTERNS[mark].fullmatch(text)
    }
    if len(values) > 1:
        raise InputError(
            f"{where}: {column} {quoted(cell)} may be {min(values):g} or {max(values):g}. "
            "Save the file with commas between cells, and points for decimals."
        )
    if not values or not math.isfinite(value := values.pop()):
        example = f"1250{marks[0]}5"
        raise InputError(f"{where}: {column} must be a number like {example}, not {quoted(cell)}.")
    return value


def _rules(named: str, file: Path) -> Rules:
    """The rules in a `game` cell. A rules file is looked for beside the CSV first."""
    is_path = named.lower().endswith((".yaml", ".yml", ".json")) and named not in presets.NAMES
    beside = file.parent / named
    return resolve_rules(beside if is_path and beside.is_file() else named)


def _limit(name: str, track: Track) -> tuple[float, str]:
    """The highest value that a column can have on a track, and why."""
    if name == "exploitability":
        return 0.5, ", since it is a share of the win beyond a half"
    if name == "regret" and track.target is not None:
        return 1, f", since on {track.heading} it is a chance"
    if name in ("regret", "score"):
        return top_score(track.rules), f", since no game of {track.heading} scores more"
    return _MAX_NUMBER, ""


def _check_possible(point: Point, track: Track) -> None:
    if not track.self_play and point.keys() & _GRADES == {"exploitability"}:
        raise InputError(f"exploitability needs the game '{track.rules} in self-play'.")
    for name, value in point.items():
        limit, why = _limit(name, track)
        if not 0 <= value <= limit:
            raise InputError(f"{name} must be from 0 to {limit:g}{why}, not {value:g}.")
    if point.get("steps", 0) % 1:
        raise InputError(f"steps must be a whole number, not {point['steps']:g}.")


def read_kind(text: str, kinds: Sequence[str] = KINDS) -> str:
    """The kind of learner that `text` spells, such as "Model free"."""
    return one_of("kind", {bare(kind): kind for kind in kinds}.get(bare(str(text)), text), kinds)


def _add_point(
    curve: Curve, by_steps: dict[float, Point], texts: Mapping[str, str], point: Point
) -> None:
    if "kind" in texts:
        if curve.kind not in (None, kind := read_kind(texts["kind"])):
            raise InputError(f"{quoted(curve.learner)} was {curve.kind} above, and is {kind} here.")
        curve.kind = kind
    if "steps" not in point and curve.kind != HEURISTIC:
        raise InputError("steps is empty.")
    if (final := plain(texts.get("final", ""))) not in (*_YES, *_NO):
        raise InputError(f"final must be yes or no, not {quoted(texts['final'])}.")
    if final in _YES or curve.kind == HEURISTIC:
        earlier = curve.final = curve.final or point
    else:
        earlier = by_steps.setdefault(point["steps"], point)
    if earlier != point:
        raise InputError(
            "an earlier row has other numbers for this point. "
            "Tell them apart with a column called seed, learner or final."
        )
