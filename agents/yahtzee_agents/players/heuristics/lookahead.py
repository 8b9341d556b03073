"""`greedy` and `expert`: each plans the turn exactly, and guesses at what comes after it."""

import math

import numpy as np

from yahtzee_agents.players.protocol import best_legal
from yahtzee_env.game.rules import (
    ALL_BOXES,
    BOXES,
    N_ACTIONS,
    N_BOXES,
    N_KEEP_ACTIONS,
    N_UPPER,
    PAR_COUNT,
    UPPER_BONUS,
    UPPER_TARGET,
    YAHTZEE,
    Rules,
)
from yahtzee_env.observation.decoding import true_batch
from yahtzee_env.observation.layout import OBSERVATION_SLICES
from yahtzee_env.planning.planner import future_shape, move_values
from yahtzee_env.support.arrays import Array, Bools, Floats

# What an open box is reckoned to be worth, in card order.
PARS = np.array([2, 5, 8, 11, 14, 17, 20, 12, 21, 28, 30, 15, 23])
# How many of a face a player can expect in its box, give or take.
EXPECTED_COUNT, COUNT_SPREAD = PAR_COUNT, 0.9
# What each turn is worth once the Yahtzee box holds 50, from the chance of another.
BONUS_PER_TURN = 3

# Between equal moves `greedy` rolls on, or else fills an upper box, or else the hardest box.
_HARDEST_FIRST = (
    *("yahtzee", "four_of_a_kind", "large_straight", "full_house"),
    *("small_straight", "three_of_a_kind", "chance"),
)
_TIE_ORDER = [*range(N_KEEP_ACTIONS + N_UPPER)]
_TIE_ORDER += [N_KEEP_ACTIONS + BOXES.index(box) for box in _HARDEST_FIRST]
_TIE_RANK = -np.argsort(_TIE_ORDER)
_SAME_WITHIN = 1e-4


class GreedyAgent:
    """Plays for the most expected points this turn, bonuses aside."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._future = np.zeros(future_shape(rules), np.float32)

    def act(self, observations: Floats, masks: Bools) -> Array:
        no_bonus_to_win = true_batch(observations).copy()
        no_bonus_to_win[:, OBSERVATION_SLICES["upper_total"]] = 1
        no_bonus_to_win[:, OBSERVATION_SLICES["yahtzee_bonuses"]] = 0
        values = move_values(self._future, no_bonus_to_win, self.rules)
        tied = values >= values.max(axis=1, keepdims=True) - _SAME_WITHIN
        return best_legal(np.where(tied, _TIE_RANK, -N_ACTIONS), masks)


def _upper_bonus_chance(is_open: Array) -> Array:
    """[filled boxes, upper total]: the chance of a bonus not yet won, by a bell curve."""
    faces = is_open[:, :N_UPPER] * np.arange(1, N_UPPER + 1)
    totals = np.arange(UPPER_TARGET + 1)
    margin = totals + EXPECTED_COUNT * faces.sum(axis=1, keepdims=True) - (UPPER_TARGET - 0.5)
    spread = COUNT_SPREAD * np.sqrt((faces**2).sum(axis=1, keepdims=True)) + 1e-9
    chance = (1 + np.tanh(math.sqrt(2 / math.pi) * margin / spread)) / 2
    return chance * (totals < UPPER_TARGET)  # type: ignore[no-any-return]


class ExpertAgent:
    """Plays for this turn's expected points against a par for each box, and values bonuses."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        is_open = (np.arange(ALL_BOXES + 1)[:, None] >> np.arange(N_BOXES)) & 1 == 0
        self._future = np.zeros(future_shape(rules), np.float32)
        self._future += (is_open @ PARS)[:, None, None]
        self._future += UPPER_BONUS * _upper_bonus_chance(is_open)[:, None, :]
        bonus_turns = is_open.sum(axis=1) * ~is_open[:, YAHTZEE]
        self._future[:, 1:] += BONUS_PER_TURN * bonus_turns[:, None, None]

    def act(self, observations: Floats, masks: Bools) -> Array:
        return best_legal(move_values(self._future, true_batch(observations), self.rules), masks)
