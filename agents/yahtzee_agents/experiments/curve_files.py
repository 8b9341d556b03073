"""Reading a curve's columns from a CSV file, whichever program or spreadsheet saved it.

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
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from yahtzee_agents.support.outputs import as_cell
from yahtzee_env import InputError
from yahtzee_env.support.documents import read_text
from yahtzee_env.support.errors import check_type, one_of, quoted
from yahtzee_env.support.strings import bare, plain

MAX_BYTES = 32 * 2**20
_SEPARATORS = ",;\t|"
_MISSING = ("", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null")
_TOTALS = ("total", "sum", "average", "mean")
# A pattern for each decimal mark. The other mark may separate thousands.
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[-+]?(\d+|[1-9]\d?\d?([{other} _'\u2019]\d\d\d)+|(?=[{mark}]\d))"
        rf"([{mark}]\d*)?(e[-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


class Row(NamedTuple):
    where: str
    texts: dict[str, str]  # by column; empty cells are left out
    numbers: dict[str, float]


def _text(path: Path) -> str:
    with path.open("rb") as file:
        if file.read(4) in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{path} is a workbook or an archive. Save the sheet as CSV.")
    # Names that look the same must be the same, or one run would be read as two.
    return unicodedata.normalize("NFC", read_text(path, MAX_BYTES)).replace("\xa0", " ")


def _lines(path: Path, text: str, separator: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells) and not cells[0].startswith("# "):
                yield f"{path}, line {reader.line_num}", cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: not valid CSV ({error}).") from None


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


def _unescaped(cell: str) -> str:
    """`cell` without the apostrophe that `as_cell` puts before a name such as `=x` or `007`."""
    return cell[1:] if as_cell(cell[1:]) == cell else cell


class Sheet(NamedTuple):
    where: str  # of the headers
    headers: list[str]
    lines: list[tuple[str, list[str]]]
    separator: str

    def rows(self, texts: Mapping[str, int], numbers: Mapping[str, int]) -> list[Row]:
        """The columns at these indices, by name. Raises InputError for an invalid row."""

        def named(cells: list[str], columns: Mapping[str, int]) -> dict[str, str]:
            return {name: cells[i] for name, i in columns.items() if i < len(cells) and cells[i]}

        every_number = (cell for _, cells in self.lines for cell in named(cells, numbers).values())
        marks, rows = _decimal_marks(every_number, self.separator), []
        for where, cells in self.lines:
            if any(cells[len(self.headers) :]):
                raise InputError(
                    f"{where} has more cells than there are columns. Quote any with a comma."
                )
            words = {name: _unescaped(cell) for name, cell in named(cells, texts).items()}
            figures = {
                name: _number(where, name, cell, marks)
                for name, cell in named(cells, numbers).items()
                if plain(cell) not in _MISSING
            }
            rows.append(Row(where, words, figures))
        return rows


def _without_total(lines: list[tuple[str, list[str]]]) -> list[tuple[str, list[str]]]:
    """A spreadsheet's last row may sum up the others, under a label where they have a number."""
    if len(lines) > 1 and plain(lines[-1][1][0]) in _TOTALS:
        is_labelled = any(cells[0][:1].isalpha() for _, cells in lines[:-1])
        return lines if is_labelled else lines[:-1]
    return lines


def read_sheet(path: Path, missing: Callable[[list[str]], Sized]) -> Sheet:
    """A CSV file from the first line that has no column `missing`. A title or notes may precede it.

    If every line lacks some, the sheet has no rows, and its headers are the closest line.
    """
    text, closest = _text(path), Sheet(str(path), [], [], ",")
    best = len(missing([])), 1
    for separator in _SEPARATORS:
        lines = _lines(path, text, separator)
        for where, headers in lines:
            if not (lacks := len(missing(headers))):
                rows = [line for line in lines if line[1] != headers]
                return Sheet(where, headers, _without_total(rows), separator)
            if (rank := (lacks, -sum(cell[:1].isalpha() for cell in headers))) < best:
                closest, best = Sheet(where, headers, [], separator), rank
    return closest


# Each column, with the other headers that it may have.
TEXT_COLUMNS = {
    "learner": ("algorithm", "agent"),
    "kind": (),
    "game": ("rules",),
    "seed": (),
    "final": (),
}
NUMBER_COLUMNS = {
    "steps": ("step", "timesteps", "env steps"),
    "cpu_seconds": ("cpu", "cpu s", "cpu time", "cpu time s"),
    "regret": (),
    "score": (),
    "margin": (),
    "exploitability": (),
}
GRADES = {"regret", "score", "exploitability"}
_COLUMN_OF = {
    bare(header): column
    for column, others in (TEXT_COLUMNS | NUMBER_COLUMNS).items()
    for header in (column, *others)
}
# Loggers' names for the steps. They count only where a file has none of the headers above.
_LOGGED_STEPS = {"globalstep", "numtimesteps", "timetotaltimesteps"}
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
_MOST_COUNTERS_TRIED = 20  # each costs a pass over the file
_bare = functools.lru_cache(1024)(bare)


def check_columns(columns: Mapping[str, str] | None) -> dict[str, str]:
    """A user's headers, by the proper names of their columns."""
    check_type("columns", columns, Mapping | None, "a dict of columns and their headers")
    checked = {}
    for name, header in (columns or {}).items():
        column = one_of("column", name, TEXT_COLUMNS | NUMBER_COLUMNS)
        check_type(f"The header for {column}", header, str, "text")
        checked[column] = header.strip()
    return checked


def _places(headers: Sequence[str], chosen: Mapping[str, str]) -> dict[str, list[int]]:
    """For each column, the indices of the headers that could hold it."""
    names = [_bare(header) for header in headers]
    places = {
        column: [i for i, header in enumerate(headers) if header == wanted]
        or [i for i, name in enumerate(names) if name == _bare(wanted)]
        for column, wanted in chosen.items()
    }
    free = [(i, name) for i, name in enumerate(names) if not any(i in at for at in places.values())]
    for i, name in free:
        if (column := _COLUMN_OF.get(name)) and column not in chosen:
            places.setdefault(column, []).append(i)
    places.setdefault("steps", [i for i, name in free if name in _LOGGED_STEPS])
    return {column: found for column, found in places.items() if found}


def _missing(headers: Sequence[str], chosen: Mapping[str, str], needs_game: bool) -> list[str]:
    found = set(_places(headers, chosen))
    found |= {_GRADE} if GRADES & {*found, *chosen} else set()
    needed = dict.fromkeys([*["game"] * needs_game, "steps", _GRADE, *chosen])
    return [column for column in needed if column not in found]


def _refusal(path: Path, sheet: Sheet, missing: list[str], chosen: Mapping[str, str]) -> InputError:
    if {"r", "l", "t"} <= set(map(_bare, sheet.headers)):
        return InputError(f"{path} {_SB3_MONITOR}")
    remedies = dict(_HOW_TO_GIVE)
    if "rollout/ep_rew_mean" in sheet.headers:
        remedies[_GRADE] = _SB3_SCORE
    names = (quoted(chosen[column]) if column in chosen else column for column in missing)
    shown = [quoted(header) for header in sheet.headers[:_MOST_HEADERS_SHOWN]]
    shown += ["..."] * (len(sheet.headers) > _MOST_HEADERS_SHOWN)
    sentences = [
        f"{path} has no column called {', and none called '.join(names)}.",
        f"Its headers seem to be: {', '.join(shown)}." if shown else "It is empty.",
        *(remedies[column] for column in missing if column not in chosen),
    ]
    return InputError(" ".join(sentences))


def _counts_higher(sheet: Sheet, other: int, step: int) -> bool:
    """Whether the column `other` is a counter that rises whenever `step` does, and gets higher."""
    is_known = _bare(sheet.headers[other]) in _LOGGED_STEPS  # so its faults are the file's
    try:
        rows = [row.numbers for row in sheet.rows({}, {"step": step, "steps": other})]
    except InputError:
        if is_known:
            raise
        return False
    pairs = [(row["step"], row["steps"]) for row in rows if len(row) == 2]
    if not pairs or (not is_known and any(count % 1 for _, count in pairs)):
        return False
    rises = all(b[1] > a[1] for a, b in pairwise(pairs) if b[0] > a[0])
    return rises and max(count for _, count in pairs) > max(own for own, _ in pairs)


def _true_steps(sheet: Sheet, step: int) -> int:
    """A column called Step often counts a log's rows, while another counts the steps."""
    others = [i for i, header in enumerate(sheet.headers) if i != step and "step" in _bare(header)]
    for other in others[:_MOST_COUNTERS_TRIED]:
        if _counts_higher(sheet, other, step):
            header, own = sheet.headers[other], sheet.headers[step]
            warnings.warn(
                f"{sheet.where}: the steps are read from {quoted(header)}, which counts higher "
                f"than {quoted(own)}. To choose, give --column steps=HEADER.",
                stacklevel=2,
            )
            return other
    return step


def read_rows(path: Path, chosen: Mapping[str, str], needs_game: bool) -> list[Row]:
    """A curve file's rows. `chosen` gives a column's header, in place of the usual ones.

    Raises InputError if a column is missing or ambiguous, and says which option supplies it.
    """
    missing = functools.partial(_missing, chosen=chosen, needs_game=needs_game)
    sheet = read_sheet(path, missing)
    if lacks := missing(sheet.headers):
        raise _refusal(path, sheet, lacks, chosen)
    places = {}
    for column, (first, *others) in _places(sheet.headers, chosen).items():
        if others:
            both = " and ".join(quoted(sheet.headers[i]) for i in (first, others[0]))
            raise InputError(
                f"{sheet.where}: two columns give {column}, {both}. "
                f"Keep one, or choose with --column {column}=HEADER."
            )
        places[column] = first
    if "steps" not in chosen and _bare(sheet.headers[places["steps"]]) == "step":
        places["steps"] = _true_steps(sheet, places["steps"])
    texts = {column: i for column, i in places.items() if column in TEXT_COLUMNS}
    return sheet.rows(texts, {column: i for column, i in places.items() if column not in texts})
