"""An agent's games, recorded move by move for data sets and exams."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from yahtzee_agents.evaluation.evaluate import deal_batches
from yahtzee_agents.players.protocol import Player, best_legal
from yahtzee_env import Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game.rng import Purpose, root_key
from yahtzee_env.solver.points import exact_values, is_solvable
from yahtzee_env.support.arrays import Array, Bools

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
