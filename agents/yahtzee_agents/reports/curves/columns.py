"""Which header of a CSV file holds each column of a curve, whatever tool wrote the file."""

import functools
import warnings
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from yahtzee_agents.support.csv_reading import Row, Sheet, read_sheet
from yahtzee_env import InputError
from yahtzee_env.support.errors import check_type, one_of, quoted
from yahtzee_env.support.strings import bare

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
