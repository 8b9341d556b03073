"""Numbered games, dealt in batches. A game's dice depend on the seed and its number alone."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from yahtzee_env.adapters.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.chance import Purpose, root_key
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.game.rules import Rules
from yahtzee_env.support.arrays import Bools, Ints
from yahtzee_env.text.position import Position

BATCH_SIZE = 4096
MAX_GAMES = 100_000_000

OnProgress = Callable[[int], None]  # called with the number of games just finished


def deal_batches(
    count: int,
    rules: Rules,
    seed: int,
    purpose: Purpose,
    players: int = 1,
    start: Position | None = None,
    target: int | None = None,
) -> Iterator[tuple[slice, Games]]:
    """Each batch, ready for its first move, with the numbers of its games."""
    root = root_key(seed, purpose)
    for first in range(0, count, BATCH_SIZE):
        numbers = np.arange(first, min(first + BATCH_SIZE, count))
        games = Games(len(numbers), rules, players, target=target)
        games.deal(slice(None), root, numbers[:, None])
        games.begin_at(start)
        yield slice(first, first + len(numbers)), games


class Feats(NamedTuple):
    """What finished cards can boast of. None has one that its game lacks."""

    upper_bonus: Bools
    yahtzee: Bools
    yahtzee_bonus: Bools


def feats_of(states: Ints, book: Rulebook) -> Feats:
    return Feats(
        (states[..., engine.UPPER] == book.rules.upper_target) & (book.rules.upper_bonus > 0),
        (states[..., book.yahtzee_box or 0] > 0) & (book.yahtzee_box is not None),
        states[..., engine.BONUSES_EARNED] > 0,
    )
