"""Numbered games, dealt in batches. A game's dice depend only on the seed and its number."""

from collections.abc import Callable, Iterator

import numpy as np

from yahtzee_env import Position, Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.rng import Purpose, root_key
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.support.arrays import Bools, Ints

BATCH_SIZE = 4096
USUAL_GAMES = 10_000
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
    batch_size: int | None = None,
    skip: int = 0,
) -> Iterator[tuple[slice, Games]]:
    """Each batch, ready for its first move, with its games' numbers, which begin at `skip`."""
    root, size = root_key(seed, purpose), batch_size or BATCH_SIZE
    for first in range(skip, count, size):
        numbers = np.arange(first, min(first + size, count))
        games = Games(len(numbers), rules, players, target=target)
        games.deal(slice(None), root, numbers[:, None])
        games.begin_at(start)
        yield slice(first, first + len(numbers)), games


def feats_of(states: Ints, book: Rulebook) -> dict[str, Bools]:
    """Which finished cards earned each bonus, or a Yahtzee. All false if the game lacks it."""
    rules = book.rules
    return {
        "upper_bonus": (states[..., engine.UPPER] == rules.upper_target) & (rules.upper_bonus > 0),
        "yahtzee": (states[..., book.yahtzee_box or 0] > 0) & (book.yahtzee_box is not None),
        "yahtzee_bonus": states[..., engine.BONUSES_EARNED] > 0,
    }
