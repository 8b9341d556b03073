"""Seating the players that were named, and finding a saved game's agents again.

A run folder or zip that was typed as a relative path is saved relative to the game's `home`, the
folder that holds its file. So the two can move together, and the game opens from any folder.
"""

import contextlib
import difflib
import os
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from yahtzee_agents.play.match import MAX_NAME, SavedGame, Seat
from yahtzee_agents.players.loading import BUILT_IN, is_built_in, is_zip, load_agent
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.support.run_folder import is_run, shell_word
from yahtzee_agents.support.users_code import is_code
from yahtzee_env import InputError
from yahtzee_env.game import presets
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import quoted, whole_number
from yahtzee_env.support.storage import real_path
from yahtzee_env.support.strings import printable

_COMPUTER = "expert"
COMPUTER_WORDS = ("computer", "cpu")
_WITH = ("with", "against", "vs", "vs.", "versus")
_AND = ("and", "&", "+", ",")
# Words that are probably meant as an agent or a flag. They could also be real names, so they get a
# note and not an error.
_FOR_AGENTS = {"easy": "greedy", "medium": "casual", "hard": "expert"}
_FOR_AGENTS |= dict.fromkeys(("ai", "bot", "robot", "pc", "machine", "agent"), _COMPUTER)
_FOR_AGENTS |= dict.fromkeys(("perfect", "best", "optimum", "solver"), "optimal")
_FOR_FLAGS = {"help": "--help", "resume": "--resume", "continue": "--resume"}
_FOR_FLAGS |= {"own-dice": "--own-dice", "rules": "--rules NAME"}
_FOR_FLAGS |= {name: f"--rules {name}" for name in presets.NAMES}


def named_players(words: Sequence[str]) -> list[str]:
    """The players of `Ann, Ben and Mia`, or of `against the computer`."""
    players: list[str] = []
    for place, word in enumerate(words):
        lower, is_last = word.strip().lower(), place == len(words) - 1
        if lower in _WITH and not is_last:
            players = players or ["You"]
        elif is_last or not (lower == "the" or (lower in _AND and players)):
            players.append(word.strip().rstrip(",") or word)
    return players


def _check_name(word: str) -> None:
    """Refuse a person's name that can only be meant as a file. `Ann/Ben` is a name."""
    path = user_path(word)
    if path.suffix.lower() in (".yaml", ".yml"):
        raise InputError(f"{quoted(word)} is no player. For a rules file, put --rules before it.")
    first, *others = re.split(f"[/{re.escape(os.sep)}]", word)
    is_path = others and (first in ("", ".", "..", "~", "runs") or os.path.isdir(first))  # noqa: PTH112 - Path raises if too long
    if is_path or path.suffix.lower() == ".zip":
        raise InputError(f"There is no agent or run folder called {quoted(word)}.")


def likely_mistake(name: str) -> str | None:
    """A suggestion, if a person's name looks like a mistyped agent, flag or path."""
    word = name.lower()
    # Short names match too easily: Ted is not a typo for td.
    known = [agent for agent in (*BUILT_IN, *COMPUTER_WORDS) if len(agent) > 4]
    near = difflib.get_close_matches(word, known, 1, cutoff=0.8)
    if word in _FOR_AGENTS or near:
        return f"For a computer player, quit and type {_FOR_AGENTS.get(word) or near[0]}."
    if word in _FOR_FLAGS:
        return f"Did you mean {_FOR_FLAGS[word]}?"
    if word.isdigit():
        return "For several players, quit and name each one."
    if re.search(r",|\s(and|&)\s", word):
        return "For several, put only spaces between their names."
    if "/" in word and re.search(r"[\d_.-]", word):
        return "No run folder has that path."
    return None


def _is_path(spec: str) -> bool:
    return not is_built_in(spec) and not is_code(spec)


def _run_at(spec: str, start: Path = Path()) -> Path | None:
    """The real path of the run folder or SB3 zip that `spec` names from `start`, or None."""
    folder = start / user_path(spec)
    with contextlib.suppress(OSError):  # such as a name that is too long
        if is_run(folder) or is_zip(folder):
            return real_path(folder)
    return None


def _spec_to_save(word: str, home: Path) -> str | None:
    """The spec to save for a word on the command line, or None if it names no agent."""
    if is_built_in(word):
        return word
    folder = _run_at(word)
    if folder is None and word.lower() in COMPUTER_WORDS:
        return _COMPUTER
    if folder is None:
        return word if is_code(word) else None
    if user_path(word).is_absolute():
        return word
    try:
        spec = Path(os.path.relpath(folder, home)).as_posix()
    except ValueError:  # another drive
        return str(folder)
    could_be_misread = "/" not in spec or spec.startswith("~")
    return f"./{spec}" if could_be_misread else spec


def _seat_for(word: str, home: Path) -> Seat:
    if not word:
        raise InputError("Each player needs a name.")
    agent = _spec_to_save(word, home)
    if agent is None:
        _check_name(word)
    shown = word if agent is None else Path(word).name or word
    return Seat(name=printable(shown)[:MAX_NAME], agent=agent)


def new_seats(players: Sequence[str | Seat], home: Path) -> list[Seat]:
    """Seats with distinct names. A word may name an agent, but the name in a `Seat` never does."""
    whole_number("The number of players", len(players), 1, MAX_PLAYERS)
    seats: list[Seat] = []
    for player in players:
        given = player if isinstance(player, Seat) else _seat_for(player.strip(), home)
        stem = given.name[: MAX_NAME - 2]
        numbered = (stem if number == 1 else f"{stem} {number}" for number in count(1))
        name = next(name for name in numbered if all(name != seat.name for seat in seats))
        seats.append(Seat(name=name, agent=given.agent))
    return seats


def resumed_seats(seats: Sequence[Seat], path: Path, named: Sequence[str]) -> list[Seat]:
    """The seats of the game in `path`, given the players that the user `named` on resuming it.

    `module:factory` runs code, so the user must name it again. Any other agent that is named
    replaces a missing run folder, in seat order.
    """
    home = real_path(path).parent
    specs = list(dict.fromkeys(seat.agent for seat in seats if seat.agent is not None))
    for spec in specs:
        if is_code(spec) and spec not in named:
            raise InputError(
                f"{path} has the agent {quoted(spec)}, which runs code. "
                "If you trust it, name it on the command line as well."
            )
    folders = {spec: _run_at(spec, home) for spec in specs if _is_path(spec)}
    # Older saved games have paths as they were typed, which may be relative to the current folder.
    moved = {spec: _spec_to_save(spec, home) for spec, run in folders.items() if run is None}
    gone = [spec for spec, place in moved.items() if place is None]

    present = {*specs, *(seat.name for seat in seats if seat.agent in (None, _COMPUTER))}
    runs = {run or _run_at(spec) for spec, run in folders.items()} - {None}
    for word in dict.fromkeys(named):
        if word not in present and _run_at(word) not in runs:
            replacement = _spec_to_save(word, home)
            if replacement is None and gone:
                raise InputError(f"There is no agent or run folder called {quoted(word)}.")
            if not gone:
                raise InputError(f"{quoted(word)} is not one of the players in {path}.")
            moved[gone.pop(0)] = replacement
    if gone:
        raise InputError(
            f"{path} seats {' and '.join(map(quoted, gone))}, but no run folder is there now. "
            "Name its new place, or another agent, as in: "
            f"yahtzee play --resume {shell_word(path)}{' FOLDER' * len(gone)}"
        )
    return [
        seat.model_copy(update={"agent": moved[seat.agent]}) if seat.agent in moved else seat
        for seat in seats
    ]


def load_seated_agents(game: SavedGame, home: Path, trust_code: bool) -> dict[int, Player]:
    agents = {}
    for number, seat in enumerate(game.players):
        if seat.agent is not None:
            spec: str | Path = seat.agent
            if _is_path(seat.agent):  # an absolute path can never be taken for module:factory
                spec = real_path(home / user_path(seat.agent))
            agent = load_agent(spec, game.rules, game.seed + number, trust_code=trust_code)
            agents[number] = Player(seat.name, agent)
    return agents
