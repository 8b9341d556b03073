"""The value of every move, looking to the end of the turn and then at a table of the future.

A future is an array `[filled boxes, bonus level, upper total]` of the points still to come
between turns. With the solver's future the values are exact; the heuristic agents bring guesses.
"""

from itertools import pairwise

import numpy as np

from yahtzee_env.game.dice import KEEP
from yahtzee_env.game.engine import NO_DICE
from yahtzee_env.game.rules import (
    ALL_BOXES,
    MOST_BONUSES,
    N_ACTIONS,
    N_BOXES,
    N_FACES,
    N_KEEP_ACTIONS,
    N_UPPER,
    REROLLS,
    UPPER_TARGET,
    Rules,
    bonus_limit,
    joker_code,
)
from yahtzee_env.game.scoring import POINTS, allowed_boxes, has_box, score_box, with_box
from yahtzee_env.observation.encoding import read_card, read_roll
from yahtzee_env.planning.lattice import (
    BARRED,
    ENDING_ROLL,
    FIRST_ENDING,
    LANES,
    Turns,
    new_turns,
    plan_turns,
)
from yahtzee_env.support.arrays import Floats, Ints
from yahtzee_env.support.jit import jit

# [ending]: its points, less those of its box's first ordinary ending.
_MORE_POINTS = np.concatenate(
    [
        POINTS[ENDING_ROLL[first:end], box] - POINTS[ENDING_ROLL[first + N_FACES], box]
        for box, (first, end) in enumerate(pairwise(FIRST_ENDING))
    ]
).astype(np.float32)


def future_shape(rules: Rules) -> tuple[int, int, int]:
    limit = bonus_limit(rules)
    return ALL_BOXES + 1, 2 if limit == MOST_BONUSES else limit + 1, UPPER_TARGET + 1


@jit
def bonus_level(bonuses_left: int, limit: int) -> int:
    """Where bonuses cannot run out, all that matters is whether they are on."""
    return min(bonuses_left, 1 if limit == MOST_BONUSES else limit)


@jit
def ending_value(
    future: Floats, roll: int, box: int, card: tuple[int, int, int], joker: int, limit: int
) -> float:
    """The points still to come if the roll is scored in the box, or BARRED."""
    filled, upper, bonuses_left = card
    if not has_box(allowed_boxes(roll, filled, joker), box):
        return BARRED  # type: ignore[return-value]
    _, earned, upper, bonuses_left = score_box(roll, box, filled, upper, bonuses_left, joker, limit)
    level = bonus_level(bonuses_left, limit)
    # Unsigned indices spare Numba its check for negative ones.
    later = future[np.uint64(with_box(filled, box)), np.uint64(level), np.uint64(upper)]
    return np.float32(earned) + later  # type: ignore[no-any-return]


@jit
def value_endings(
    future: Floats, card: tuple[int, int, int], joker: int, limit: int, out: Floats, lane: int
) -> None:
    """Fill one lane of `out`, which starts all BARRED."""
    for box in range(N_BOXES):
        if has_box(card[0], box):
            continue
        ordinary = FIRST_ENDING[box] + N_FACES
        # A lower box's ordinary endings all leave the same card, so one look ahead serves them.
        shared = ordinary + 1 if box >= N_UPPER else FIRST_ENDING[box + 1]
        value = BARRED
        for ending in range(FIRST_ENDING[box], shared):
            value = np.float32(ending_value(future, ENDING_ROLL[ending], box, card, joker, limit))
            out[np.uint64(ending), np.uint64(lane)] = value
        for ending in range(shared, FIRST_ENDING[box + 1]):
            out[np.uint64(ending), np.uint64(lane)] = value + _MORE_POINTS[ending]


@jit
def value_keeps(turns: Turns, lane: int, roll: int, rolls_left: int, out: Floats) -> None:
    for action in range(N_KEEP_ACTIONS):
        out[action] = turns.hands[rolls_left - 1, KEEP[roll, action], lane]


@jit
def _value_moves(
    future: Floats,
    observations: Floats,
    joker: int,
    limit: int,
    turns: Turns,
    waiting: Ints,
    out: Floats,
) -> None:
    lanes = 0
    for i in range(len(observations)):
        roll, rolls_left = read_roll(observations[i])
        card = read_card(observations[i])
        if roll != NO_DICE and card[0] != ALL_BOXES:
            for box in range(N_BOXES):
                out[i, N_KEEP_ACTIONS + box] = ending_value(future, roll, box, card, joker, limit)
            if rolls_left > 0:
                if lanes == 0:
                    turns.endings[:] = BARRED
                value_endings(future, card, joker, limit, turns.endings, lanes)
                waiting[lanes, 0], waiting[lanes, 1], waiting[lanes, 2] = i, roll, rolls_left
                lanes += 1
        if lanes == LANES or (lanes > 0 and i == len(observations) - 1):
            plan_turns(turns, REROLLS)
            for lane in range(lanes):
                value_keeps(turns, lane, waiting[lane, 1], waiting[lane, 2], out[waiting[lane, 0]])
            lanes = 0


def move_values(future: Floats, observations: Floats, rules: Rules) -> Floats:
    """[observation, action]: the points still to come, this move included; -inf if illegal."""
    out = np.full((len(observations), N_ACTIONS), BARRED, np.float32)
    waiting = np.empty((LANES, 3), np.int64)
    limit = bonus_limit(rules)
    _value_moves(future, observations, joker_code(rules), limit, new_turns(), waiting, out)
    return out
