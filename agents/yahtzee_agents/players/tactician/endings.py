"""The chance of each ending of a planned turn: probability flows along the planned moves."""

from typing import NamedTuple

import numpy as np

from yahtzee_env.game.dice import EMPTY_HAND, N_HANDS, N_KEEPS, N_ROLLS, WITH_DIE, WITHOUT_DIE
from yahtzee_env.game.rules import N_FACES, REROLLS
from yahtzee_env.planning.lattice import ENDING, LANES, Turns
from yahtzee_env.support.arrays import Floats
from yahtzee_env.support.jit import jit


class Flows(NamedTuple):
    """Working memory: chances, for each lane."""

    held: Floats  # [hand]: that it is on the table
    within: Floats  # [keep]: that it, or a part of it, is kept
    scored: Floats  # [roll]: that it ends the turn


def new_flows() -> Flows:
    return Flows(*(np.zeros((rows, LANES), np.float32) for rows in (N_HANDS, N_KEEPS, N_ROLLS)))


@jit
def _hand_over(chance: Floats, worth: Floats, option_worth: Floats, option_chance: Floats) -> None:
    """In each lane where the option is what gives the worth, the option takes the chance."""
    for lane in range(LANES):
        moved = chance[lane] if worth[lane] == option_worth[lane] else np.float32(0)
        option_chance[lane] += moved
        chance[lane] -= moved


@jit
def _roll_dice(held: Floats) -> None:
    for keep in range(N_KEEPS):
        for hand in WITH_DIE[keep]:
            for lane in range(LANES):
                held[hand, lane] += held[keep, lane] * np.float32(1 / N_FACES)
        held[keep] = 0


@jit
def ending_chances(turns: Turns, flows: Flows, out: Floats) -> None:
    """[ending, lane], for whole turns that `plan_turns` has planned. `flows` ends all zero."""
    endings, hands, best_keeps = turns
    held, within, scored = flows
    held[EMPTY_HAND] = 1
    for left in range(REROLLS, -1, -1):
        _roll_dice(held)
        for hand in range(N_KEEPS, N_HANDS):
            _hand_over(held[hand], hands[left, hand], hands[0, hand], scored[hand - N_KEEPS])
        if left == 0:
            break
        best = best_keeps[left - 1]
        for hand in range(N_KEEPS, N_HANDS):
            for part in WITHOUT_DIE[hand]:
                _hand_over(held[hand], hands[left, hand], best[part], within[part])
        for keep in range(N_KEEPS - 1, -1, -1):
            _hand_over(within[keep], best[keep], hands[left - 1, keep], held[keep])
            if keep != EMPTY_HAND:
                for part in WITHOUT_DIE[keep]:
                    _hand_over(within[keep], best[keep], best[part], within[part])
    out[:] = 0
    for roll in range(N_ROLLS):
        for ending in ENDING[roll]:
            _hand_over(scored[roll], hands[0, N_KEEPS + roll], endings[ending], out[ending])
