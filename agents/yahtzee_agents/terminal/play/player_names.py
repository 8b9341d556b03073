"""Recognising words after `yahtzee play` that are not meant as people's names."""

import difflib
import os
import re
from collections.abc import Sequence

from yahtzee_agents.players.loading import BUILT_IN
from yahtzee_agents.terminal.saved import Seat
from yahtzee_env import InputError
from yahtzee_env.game import presets
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import quoted

COMPUTER, COMPUTER_WORDS = "expert", ("computer", "cpu")
_WITH = ("with", "against", "vs", "vs.", "versus")
_AND = ("and", "&", "+", ",")
# These could be real names, so they get a note and not an error.
_FOR_AGENTS = {"easy": "greedy", "medium": "casual", "hard": "expert"}
_FOR_AGENTS |= dict.fromkeys(("ai", "bot", "robot", "pc", "machine", "agent"), COMPUTER)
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


def check_name(word: str) -> None:
    """Refuse a person's name that can only be meant as a file. `Ann/Ben` is a name."""
    path = user_path(word)
    if path.suffix.lower() in (".yaml", ".yml"):
        raise InputError(f"{quoted(word)} is no player. For a rules file, put --rules before it.")
    first, *others = re.split(f"[/{re.escape(os.sep)}]", word)
    is_path = others and (first in ("", ".", "..", "~", "runs") or os.path.isdir(first))  # noqa: PTH112 - Path raises if too long
    if is_path or path.suffix.lower() == ".zip":
        raise InputError(f"There is no agent or run folder called {quoted(word)}.")


def _remedy(name: str) -> str | None:
    word = name.lower()
    # Short names match too easily: Ted is not a typo for td.
    known = [agent for agent in (*BUILT_IN, *COMPUTER_WORDS) if len(agent) > 4]
    near = [_FOR_AGENTS.get(word), *difflib.get_close_matches(word, known, 1, cutoff=0.8)]
    if agent := next(filter(None, near), None):
        return f"For a computer player, quit and type {agent}."
    if word in _FOR_FLAGS:
        return f"Did you mean {_FOR_FLAGS[word]}?"
    if word.isdigit():
        return "For several players, quit and name each one."
    if re.search(r",|\s(and|&)\s", word):
        return "For several, put only spaces between their names."
    if "/" in word and re.search(r"[\d_.-]", word):
        return "No run folder has that path."
    return None


def likely_mistakes(seats: Sequence[Seat]) -> list[tuple[int, str]]:
    """The seats whose person's name may be a mistyped agent or flag, each with a suggestion."""
    remedies = ((i, _remedy(seat.name)) for i, seat in enumerate(seats) if seat.agent is None)
    return [(i, remedy) for i, remedy in remedies if remedy]
