"""`play_game`: locking a game's file, setting up its match, playing it and quitting."""

import contextlib
import hashlib
import os
import secrets
import sys
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from yahtzee_agents.play.match import (
    MAX_GAME_SEED,
    USUAL_STEM,
    Match,
    SavedGame,
    looks_like_game,
    newest_game,
    read_game,
    replayed,
    save_game,
)
from yahtzee_agents.play.seats import load_seated_agents, named_players, new_seats, seats_again
from yahtzee_agents.play.terminal import Conversation
from yahtzee_agents.players.loading import shared_rules
from yahtzee_agents.support.outputs import Outputs
from yahtzee_agents.support.run_folder import TakenError, file_lock, shell_word
from yahtzee_agents.support.schema import Real, Schema, validate
from yahtzee_agents.support.users_code import is_code
from yahtzee_env import InputError, Rules, RulesLike, resolve_rules
from yahtzee_env.game.rules import has_default_card
from yahtzee_env.support.documents import Document, user_path
from yahtzee_env.support.errors import whole_number
from yahtzee_env.support.storage import is_writable, real_path
from yahtzee_env.support.strings import printable

_LONGEST_NAME = 200  # in bytes; with more, the lock's own name might not fit


def _locked(path: Path) -> contextlib.AbstractContextManager[None]:
    """Lock a separate file, since each save replaces the game's."""
    file = real_path(path)
    if not is_writable(file.parent):
        # Nothing can be overwritten here, and a finished game can still be shown.
        return contextlib.nullcontext()
    raw = os.fsencode(file.name)
    name = file.name if len(raw) <= _LONGEST_NAME else hashlib.sha256(raw).hexdigest()
    if_taken = f"{path} is being played in another window. Quit there first."
    return file_lock(file.parent / f".{name}.lock", if_taken, remove=True)


@contextlib.contextmanager
def saved_file(path: Path) -> Iterator[Path]:
    """Lock the file of a saved game. Call this before reading it."""
    path.stat()  # if it is missing, say so, and make no folder for a lock
    with _locked(path):
        yield path


@contextlib.contextmanager
def new_file(path: Path | None, outputs: Outputs | None = None) -> Iterator[Path]:
    """Lock a new file: `path`, or the first free one with the default name."""
    with contextlib.ExitStack() as stack:
        if path is None:
            for number in count(1):
                name = f"{USUAL_STEM}.json" if number == 1 else f"{USUAL_STEM}-{number}.json"
                if not os.path.lexists(name):
                    with contextlib.suppress(TakenError):
                        path = stack.enter_context(new_file(Path(name)))
                        break
            assert path is not None
        else:
            stack.enter_context(_locked(path))
            try:
                (outputs or Outputs(overwrite=False)).claim(path)
            except TakenError as error:
                error.add_note("To go on with a saved game, use --resume.")
                raise
        yield path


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


def play_game(
    players: Sequence[str] = (),
    rules: RulesLike | None = None,
    own_dice: bool = False,
    seed: int | None = None,
    save: str | Path | None = None,
    resume: str | Path | None = None,
    pause: float = 0.8,
    trust_code: bool = False,
    overwrite: bool = False,
) -> None:
    """Play a game at this terminal, as `yahtzee play` does. It is saved after every move.

    This returns when the game ends, or when someone quits or presses Ctrl-C.

    Args:
        players: People's names and agents' specs, in seat order. By default, one person.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`. By default,
            `classic`, unless an agent learned a game with another card.
        own_dice: Whether the people roll real dice and type them in.
        seed: Chooses the dice. By default, a random one.
        save: The file to save the game in. By default, `yahtzee-game.json` in the current folder,
            with a number if that name is taken.
        resume: A saved game to continue, or a folder whose newest saved game is meant.
        pause: The seconds to wait after each move of an agent.
        trust_code: As in `load_agent`.
        overwrite: Whether `save` may replace a file that is there.

    Raises:
        InputError: If an argument is invalid, `save` is taken, or the saved game is damaged or is
            being played elsewhere. Also if `resume` is given with `rules`, `own_dice`, `seed` or
            `save`.
        OSError: If the game's file cannot be read or written.
    """
    outputs = Outputs(overwrite)
    arguments = {"players": players, "own_dice": own_dice, "save": save, "resume": resume}
    given = validate(Arguments, Document("play", arguments | {"pause": pause}))
    saved, players = game_to_resume(given.resume, named_players(given.players or []))
    with contextlib.ExitStack() as stack:
        if saved is None:
            chosen = given.save and user_path(given.save)
            home = real_path(chosen).parent if chosen else Path.cwd()
            rules = None if rules is None else resolve_rules(rules)
            match = new_match(players, rules, given.own_dice, seed, home)
            agents = load_seated_agents(match.saved, home, trust_code)
            path = stack.enter_context(new_file(chosen, outputs))
            save_game(path, match.saved)
        elif given.own_dice or any(setting is not None for setting in (rules, seed, save)):
            raise InputError("A saved game goes on with its own rules, dice and file.")
        else:
            path = stack.enter_context(saved_file(saved))
            match = resumed_match(path, players)
            agents = load_seated_agents(match.saved, real_path(path).parent, trust_code)
            if match.seats != read_game(path).players:  # a run folder has a new place
                save_game(path, match.saved)
        _allow_arrow_keys()
        talk = Conversation(match, agents, path, given.pause if sys.stdout.isatty() else 0)
        try:
            talk.run(is_resumed=saved is not None)
        except (EOFError, KeyboardInterrupt):
            talk.screen.say("", "The game is saved. Go on with:")
            print(printable(f"  {resume_command(path, match)}"))


def _allow_arrow_keys() -> None:
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 - `input` uses it, where there is one
