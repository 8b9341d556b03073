"""A game as it is saved: who plays, and every roll and move so far."""

import contextlib
import json
import os
from pathlib import Path
from typing import Annotated

from pydantic import Field

from yahtzee_agents.players.protocol import NO_ACTION
from yahtzee_agents.support.schema import RulesField, Schema, Whole, check_format, validate
from yahtzee_env import InputError
from yahtzee_env.game import presets
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.game.settings import MAX_BOXES, MAX_DICE, MAX_POINTS, MAX_ROLLS
from yahtzee_env.support.documents import Document, read_json, read_text, user_path
from yahtzee_env.support.errors import quoted
from yahtzee_env.support.storage import write_atomically

# The version that added each key of a step. A game is written in the first one that can hold it.
_ADDED_IN = {"points": 2, "asked": 3}
FORMAT_VERSION = max(_ADDED_IN.values())
USUAL_STEM = "yahtzee-game"
MAX_NAME = 40
MAX_GAME_SEED = 2**53  # larger numbers do not survive every JSON tool
_MAX_STEPS = MAX_PLAYERS * MAX_BOXES * MAX_ROLLS


class Seat(Schema):
    name: Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
    agent: str | None = None  # its spec; None for a person


class Step(Schema):
    """One roll, and the move made with it once there is one.

    A box that was entered without its dice has `points` in their place. If the action replaced an
    agent's illegal one, that is `asked`.
    """

    dice: Annotated[list[Whole], Field(max_length=MAX_DICE)]
    rolls_left: Annotated[Whole, Field(ge=0)]
    action: Annotated[Whole, Field(ge=0, le=2**MAX_DICE + MAX_BOXES)] | None = None
    points: Annotated[Whole, Field(ge=0, le=MAX_POINTS)] | None = None
    asked: Annotated[Whole, Field(ge=NO_ACTION)] | None = None


class SavedGame(Schema):
    format_version: Whole = 1
    rules: RulesField
    seed: Annotated[Whole, Field(ge=0, le=MAX_GAME_SEED)]
    own_dice: bool = False
    players: Annotated[list[Seat], Field(min_length=1, max_length=MAX_PLAYERS)]
    steps: Annotated[list[Step], Field(max_length=_MAX_STEPS)]


def save_game(path: Path, game: SavedGame) -> None:
    dumps = [
        step.model_dump(exclude={key for key in _ADDED_IN if getattr(step, key) is None})
        for step in game.steps
    ]
    version = max((_ADDED_IN.get(key, 1) for dump in dumps for key in dump), default=1)
    settings = game.model_dump(mode="json", exclude={"steps"}) | {"format_version": version}
    head = json.dumps(settings, indent=2)
    steps = ",\n".join(f"    {json.dumps(dump)}" for dump in dumps)
    write_atomically(path, f'{head[:-2]},\n  "steps": [\n{steps}\n  ]\n}}\n')


def _check_holds_its_rules(document: Document) -> None:
    """Refuse rules given as a path: opening a saved game must not read another file."""
    rules = document.content.get("rules")
    is_text = isinstance(rules, str) and rules.strip().lower() not in presets.NAMES
    if is_text and os.path.isfile(user_path(rules)):  # noqa: PTH113 - Path's fails on long text
        raise InputError(
            f"{document.source} must hold its rules, not name the file {quoted(rules)}."
        )


def read_game(path: Path) -> SavedGame:
    document = read_json(path)
    check_format(document, "saved game", FORMAT_VERSION)
    _check_holds_its_rules(document)
    return validate(SavedGame, document)


def looks_like_game(path: Path) -> bool:
    """Whether it is a saved game. A damaged one counts, so that it is reported, not skipped."""
    with contextlib.suppress(OSError, ValueError):
        if path.name.startswith(USUAL_STEM) and path.suffix == ".json":
            return path.is_file()
        text = read_text(path)
        return '"players"' in text and '"steps"' in text
    return False


def newest_game(folder: Path, remedy: str) -> Path:
    files = (f for f in folder.iterdir() if f.suffix.lower() == ".json" and f.is_file())
    for file in sorted(files, key=lambda file: (file.stat().st_mtime_ns, file.name), reverse=True):
        if looks_like_game(file):
            return file
    raise InputError(f"There is no saved game in {folder.resolve()}. {remedy}")
