"""Numbered games, dealt in batches. A game's dice depend on the seed and its number alone."""

from collections.abc import Callable, Iterator

import numpy as np

from yahtzee_env.adapters.games import Games
from yahtzee_env.game.chance import Purpose, root_key
from yahtzee_env.game.rules import Rules

BATCH_SIZE = 4096
MAX_GAMES = 100_000_000

OnProgress = Callable[[int], None]  # called with the number of games just finished


def deal_batches(
    count: int, rules: Rules, seed: int, purpose: Purpose, players: int = 1
) -> Iterator[tuple[slice, Games]]:
    """Each batch, ready for its first move, with the numbers of its games."""
    root = root_key(seed, purpose)
    for start in range(0, count, BATCH_SIZE):
        numbers = np.arange(start, min(start + BATCH_SIZE, count))
        games = Games(len(numbers), rules, players)
        games.deal(slice(None), root, numbers[:, None])
        games.restart()
        yield slice(start, start + len(numbers)), games
