"""Opening a new or saved game for play: finding and locking its file, and loading its agents."""

import contextlib
import os
import secrets
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from yahtzee_agents.play.match import (
    DEFAULT_STEM,
    MAX_GAME_SEED,
    Match,
    SavedGame,
    Seat,
    load_match,
    looks_like_game,
    newest_game,
    save_game,
)
from yahtzee_agents.play.seats import load_seated_agents, new_seats, resumed_seats
from yahtzee_agents.players.loading import shared_rules
from yahtzee_agents.players.protocol import Player
from yahtzee_agents.support.outputs import Outputs
from yahtzee_agents.support.run_folder import TakenError, file_lock, shell_word
from yahtzee_agents.support.users_code import is_code
from yahtzee_env import Rules, RulesLike, resolve_rules
from yahtzee_env.game.rules import has_default_card
from yahtzee_env.support.documents import user_path
from yahtzee_env.support.errors import whole_number
from yahtzee_env.support.storage import is_writable, real_path


class OpenGame:
    """A match whose file this process has locked, and its agents by seat."""

    def __init__(self, match: Match, agents: dict[int, Player], path: Path) -> None:
        self.match, self.agents, self.path = match, agents, path
        self._file = real_path(path)  # the locked file, even if a link is changed later

    def save(self) -> None:
        save_game(self._file, self.match.saved)

    def resume_command(self) -> str:
        code = [seat.agent for seat in self.match.seats if seat.agent and is_code(seat.agent)]
        return " ".join(["yahtzee play --resume", shell_word(self.path), *code])


def lock_game(path: Path) -> contextlib.AbstractContextManager[None]:
    """Lock a separate file, since each save replaces the game's."""
    file = real_path(path)
    if not is_writable(file.parent):
        # Nothing can be overwritten here, and a finished game can still be shown.
        return contextlib.nullcontext()
    lock = file.parent / f".{file.name[-60:]}.lock"  # cut, so that it fits in 255 bytes
    if_taken = f"{path} is being played in another window. Quit there first."
    return file_lock(lock, if_taken, remove=True)


def _lock_default_file(locks: contextlib.ExitStack, folder: Path) -> Path:
    """Lock the first file with the default name that is neither there nor being played."""
    for number in count(1):
        path = folder / (f"{DEFAULT_STEM}.json" if number == 1 else f"{DEFAULT_STEM}-{number}.json")
        if not os.path.lexists(path):
            with contextlib.suppress(TakenError):
                locks.enter_context(lock_game(path))
                break
    return path


@contextlib.contextmanager
def new_game(
    players: Sequence[str | Seat],
    rules: RulesLike | None,
    own_dice: bool,
    seed: int | None,
    save: str | Path | None,
    trust_code: bool,
    overwrite: bool,
    folder: Path = Path(),
) -> Iterator[OpenGame]:
    """Start a game and save it, by default in `folder`. The other arguments are `play_game`'s."""
    outputs = Outputs(overwrite)
    path = None if save is None else user_path(save)
    home = real_path(path).parent if path else real_path(folder)
    seed = whole_number("seed", secrets.randbits(32) if seed is None else seed, 0, MAX_GAME_SEED)
    seats = new_seats(players or ["You"], home)
    if rules is None:  # a run that learned another card can play no other
        theirs = (shared_rules([home / user_path(seat.agent)]) for seat in seats if seat.agent)
        rules = next((one for one in theirs if not has_default_card(one)), Rules())
    rules = resolve_rules(rules)
    saved = SavedGame(rules=rules, seed=seed, own_dice=own_dice, players=seats, steps=[])
    agents = load_seated_agents(saved, home, trust_code)
    with contextlib.ExitStack() as locks:
        if path:
            locks.enter_context(lock_game(path))
        try:
            path = outputs.claim(path or _lock_default_file(locks, folder))
        except TakenError as error:
            error.add_note("To go on with a saved game, use --resume.")
            raise
        save_game(path, saved)
        yield OpenGame(Match(saved), agents, path)


def game_to_resume(resume: str | Path | None, words: list[str]) -> tuple[Path | None, list[str]]:
    """The saved game that `resume` or one of the `words` names, and the words that are players."""
    if resume is not None:
        path = user_path(resume)
        remedy = "Give its file after --resume, or leave that out to start a new game."
        return newest_game(path, remedy) if path.is_dir() else path, words
    for word in words:
        path = user_path(word)
        if path.suffix.lower() == ".json" or (path.suffix and looks_like_game(path)):
            return path, [other for other in words if other != word]
    return None, words


@contextlib.contextmanager
def resumed_game(path: Path, players: Sequence[str], trust_code: bool) -> Iterator[OpenGame]:
    """Open a saved game, given the `players` that the user has named again."""
    path.stat()  # if it is missing, say so, and make no folder for a lock
    with lock_game(path):
        match = load_match(path)
        saved_seats, match.seats = match.seats, resumed_seats(match.seats, path, players)
        agents = load_seated_agents(match.saved, real_path(path).parent, trust_code)
        if match.seats != saved_seats:  # a run folder has moved
            save_game(path, match.saved)
        yield OpenGame(match, agents, path)
