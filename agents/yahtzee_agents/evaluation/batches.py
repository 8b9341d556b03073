"""Numbered games, dealt in batches, and an agent's record of them move by move.

A game's dice depend only on the seed and its number.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from yahtzee_agents.players.protocol import Player, best_legal
from yahtzee_env import Position, Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.rng import Purpose, root_key
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.solver.points import exact_values, is_solvable
from yahtzee_env.support.arrays import Array, Bools, Ints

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


RECORDING_BATCH = 512  # games in memory at once


class Recording(NamedTuple):
    """Each column is [game, step, ...], with one more step than moves, for the final position."""

    columns: dict[str, Array]
    moved: Bools  # [game, step]


def _play(player: Player, games: Games, random_moves: float, key: list[int]) -> Recording:
    everyone, graded = np.arange(games.count), is_solvable(games.rules)
    steps: list[dict[str, Array]] = []
    moved = []
    while True:
        moving = ~games.finished()
        observations, masks = games.observe()
        step = {"observations": observations, "action_mask": masks}
        if graded:
            step["move_values"] = exact_values(games.rules, games.mdp_states(everyone))
        # A row for each game, so that its draws don't depend on how many games follow it.
        draws = np.random.default_rng([*key, len(steps)]).random((games.count, 1 + masks.shape[1]))
        at_random = moving & (draws[:, 0] < random_moves)
        actions = np.where(at_random, best_legal(draws[:, 1:], masks), player.choose(games))
        step |= {"random_move": at_random, "actions": actions, "rewards": games.move(actions)[0]}
        steps.append(step | {"terminations": games.finished()})
        moved.append(moving)
        if not moving.any():
            columns = {name: np.stack([one[name] for one in steps], axis=1) for name in steps[0]}
            return Recording(columns, np.stack(moved, axis=1))


def record_games(
    player: Player, rules: Rules, count: int, seed: int, random_moves: float
) -> Iterator[Recording]:
    root = root_key(seed, Purpose.DATASET)
    for numbers, games in deal_batches(
        count, rules, seed, Purpose.DATASET, batch_size=RECORDING_BATCH
    ):
        yield _play(player, games, random_moves, [root, numbers.start])
