"""From the command's arguments to a match, its agents, and the file that it is saved in."""

import contextlib
import secrets
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from yahtzee_agents.agent import Player
from yahtzee_agents.documents import user_path
from yahtzee_agents.loading import BUILT_IN, is_factory, load_agent
from yahtzee_agents.play.match import Match
from yahtzee_agents.play.saved import MAX_GAME_SEED, MAX_NAME, SavedGame, Seat, read_game
from yahtzee_agents.runs import is_run, shell_word
from yahtzee_env.errors import InputError, quoted, whole_number
from yahtzee_env.games import MAX_PLAYERS
from yahtzee_env.names import printable
from yahtzee_env.rules import Rules, resolve_rules


def _seats(players: Sequence[str]) -> list[Seat]:
    whole_number("The number of players", len(players), 1, MAX_PLAYERS)
    seats: list[Seat] = []
    for player in (player.strip() for player in players):
        if not player:
            raise InputError("Each player needs a name.")
        is_agent = player.lower() in BUILT_IN or is_factory(player) or "/" in player
        is_agent = is_agent or (len(player) < 256 and is_run(user_path(player)))
        stem = printable(Path(player).name or player)[: MAX_NAME - 2]
        numbered = (stem if number == 1 else f"{stem} {number}" for number in count(1))
        name = next(name for name in numbered if all(name != seat.name for seat in seats))
        seats.append(Seat(name=name, agent=player if is_agent else None))
    return seats


def new_match(
    players: Sequence[str], rules: Rules | str | None, own_dice: bool, seed: int | None
) -> Match:
    seed = (
        secrets.randbelow(2**32) if seed is None else whole_number("seed", seed, 0, MAX_GAME_SEED)
    )
    rules = resolve_rules("classic" if rules is None else rules)
    seats = _seats(players or ["You"])
    return Match(SavedGame(rules=rules, seed=seed, own_dice=own_dice, players=seats, steps=[]))


def resumed_match(path: Path, trusted: Sequence[str]) -> Match:
    """`module:factory` runs code, so a file cannot ask for it: it must be in `trusted` too."""
    saved = read_game(path)
    for seat in saved.players:
        if seat.agent and is_factory(seat.agent) and seat.agent not in trusted:
            raise InputError(
                f"{path} has the agent {quoted(seat.agent)}, which runs code. "
                "If you trust it, name it on the command line as well."
            )
    if strangers := set(trusted) - {seat.agent or seat.name for seat in saved.players}:
        raise InputError(f"{quoted(min(strangers))} is not one of the players in {path}.")
    try:
        return Match(saved)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def load_seated_agents(match: Match) -> dict[int, Player]:
    seed = match.saved.seed
    return {
        number: Player(seat.name, load_agent(seat.agent, match.rules, seed + number))
        for number, seat in enumerate(match.seats)
        if seat.agent is not None
    }


def resume_command(path: Path, match: Match) -> str:
    own_agents = [seat.agent for seat in match.seats if seat.agent and is_factory(seat.agent)]
    return " ".join(["yahtzee play --resume", shell_word(path), *own_agents])


def claim_file(path: Path | None) -> Path:
    """A file for a new game, which no other game has."""
    if path is not None:
        if path.exists():
            raise InputError(f"{path} already exists. Choose another file, or use --resume.")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
    for number in count(1):
        path = Path("yahtzee-game.json" if number == 1 else f"yahtzee-game-{number}.json")
        with contextlib.suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    assert path is not None
    return path
