"""Setting up a new or resumed match from the command's arguments."""

import os
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from yahtzee_agents.players.loading import shared_rules
from yahtzee_agents.support.run_folder import shell_word
from yahtzee_agents.support.schema import Real, Schema
from yahtzee_agents.support.users_code import is_code
from yahtzee_agents.terminal.match import Match, replayed
from yahtzee_agents.terminal.play.seats import new_seats, seats_again
from yahtzee_agents.terminal.saved import (
    MAX_GAME_SEED,
    SavedGame,
    looks_like_game,
    newest_game,
    read_game,
)
from yahtzee_env import Rules
from yahtzee_env.game.rules import has_default_card
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import whole_number


def _as_list(players: Any) -> Any:
    return [players] if isinstance(players, str | os.PathLike) else players


def _as_word(player: Any) -> Any:
    return os.fspath(player) if isinstance(player, os.PathLike) else player


class Arguments(Schema):
    """The arguments of `play_game` that are not checked elsewhere."""

    players: Annotated[
        list[Annotated[str, BeforeValidator(_as_word)]] | None, BeforeValidator(_as_list)
    ]
    own_dice: bool
    save: Path | None
    resume: Path | None
    pause: Annotated[Real, Field(ge=0, le=3600)]


def new_match(
    players: Sequence[str], rules: Rules | None, own_dice: bool, seed: int | None, home: Path
) -> Match:
    """A game whose file will be in the folder `home`."""
    seed = (
        secrets.randbelow(2**32) if seed is None else whole_number("seed", seed, 0, MAX_GAME_SEED)
    )
    seats = new_seats(players or ["You"], home)
    if rules is None:  # a run that learned another card can play no other
        theirs = (shared_rules([home / user_path(seat.agent)]) for seat in seats if seat.agent)
        rules = next((one for one in theirs if not has_default_card(one)), Rules())
    return Match(SavedGame(rules=rules, seed=seed, own_dice=own_dice, players=seats, steps=[]))


def game_to_resume(resume: Path | None, players: list[str]) -> tuple[Path | None, list[str]]:
    """The saved game that is meant, if any, and the words that are left for players."""
    if resume is not None:
        path = user_path(resume)
        remedy = "Give its file after --resume, or leave that out to start a new game."
        return newest_game(path, remedy) if path.is_dir() else path, players
    for word in players:
        path = user_path(word)
        if path.suffix.lower() == ".json" or (path.suffix and looks_like_game(path)):
            return path, [other for other in players if other != word]
    return None, players


def resumed_match(path: Path, named: Sequence[str]) -> Match:
    saved = read_game(path)
    seats = seats_again(saved.players, path, named)
    return replayed(saved.model_copy(update={"players": seats}), path)


def resume_command(path: Path, match: Match) -> str:
    own_agents = [seat.agent for seat in match.seats if seat.agent and is_code(seat.agent)]
    return " ".join(["yahtzee play --resume", shell_word(path), *own_agents])
