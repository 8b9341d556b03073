"""A game as it is saved: who plays, and every roll and move so far."""

import json
from pathlib import Path
from typing import Annotated

from pydantic import Field

from yahtzee_agents.schema import RulesField, Schema, Whole, check_format, validate
from yahtzee_env.adapters.games import MAX_PLAYERS
from yahtzee_env.game.settings import MAX_BOXES, MAX_DICE, MAX_ROLLS
from yahtzee_env.support.documents import read_json
from yahtzee_env.support.storage import write_atomically

FORMAT_VERSION = 1
MAX_NAME = 40
MAX_GAME_SEED = 2**53  # larger numbers do not survive every JSON tool
_MAX_STEPS = MAX_PLAYERS * MAX_BOXES * MAX_ROLLS


class Seat(Schema):
    name: Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
    agent: str | None = None  # its spec; None for a person


class Step(Schema):
    """One roll, and the move made with it once there is one."""

    dice: Annotated[list[Whole], Field(max_length=MAX_DICE)]
    rolls_left: Annotated[Whole, Field(ge=0)]
    action: Annotated[Whole, Field(ge=0, le=2**MAX_DICE + MAX_BOXES)] | None = None


class SavedGame(Schema):
    format_version: Whole = FORMAT_VERSION
    rules: RulesField
    seed: Annotated[Whole, Field(ge=0, le=MAX_GAME_SEED)]
    own_dice: bool = False
    players: Annotated[list[Seat], Field(min_length=1, max_length=MAX_PLAYERS)]
    steps: Annotated[list[Step], Field(max_length=_MAX_STEPS)]


def save_game(path: Path, game: SavedGame) -> None:
    head = json.dumps(game.model_dump(mode="json", exclude={"steps"}), indent=2)
    steps = ",\n".join(f"    {json.dumps(step.model_dump())}" for step in game.steps)
    write_atomically(path, f'{head[:-2]},\n  "steps": [\n{steps}\n  ]\n}}\n')


def read_game(path: Path) -> SavedGame:
    document = read_json(path)
    check_format(document, "saved game", FORMAT_VERSION)
    return validate(SavedGame, document)
