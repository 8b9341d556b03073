"""Best play within one turn, given what each way of ending it is worth.

An ending is a box and the points written in it. Five alike has endings of its own, because
jokers and bonuses turn on it. The hands form a lattice: a keep is worth the mean of its six
one-die extensions, and the best keep inside a roll is a running maximum over one-die removals.
Every array's last axis holds LANES unrelated turns, so each inner loop is a few vector
instructions.
"""

from typing import NamedTuple

import numpy as np

from yahtzee_env.game.dice import EMPTY_HAND, N_HANDS, N_KEEPS, N_ROLLS, WITH_DIE, WITHOUT_DIE
from yahtzee_env.game.rules import N_BOXES, N_FACES, REROLLS
from yahtzee_env.game.scoring import FIVE_ALIKE, POINTS
from yahtzee_env.support.arrays import Floats, Ints
from yahtzee_env.support.jit import jit

LANES = 64
BARRED = np.float32(-np.inf)


def _endings() -> tuple[Ints, Ints, Ints]:
    """[roll, box]: its ending. [ending]: a roll that makes it. [box]: its first ending.

    A box's endings start with the six of five alike. The ordinary ones follow.
    """
    kind = np.where(FIVE_ALIKE[:, None], -1 - np.arange(N_ROLLS)[:, None], POINTS)
    endings, examples, firsts = [], [], [0]
    for box in range(N_BOXES):
        _, example, ending = np.unique(kind[:, box], return_index=True, return_inverse=True)
        endings.append(firsts[-1] + ending)
        examples.append(example)
        firsts.append(firsts[-1] + len(example))
    return np.stack(endings, axis=1), np.concatenate(examples), np.array(firsts)


ENDING, ENDING_ROLL, FIRST_ENDING = _endings()
N_ENDINGS = len(ENDING_ROLL)


class Turns(NamedTuple):
    """Working memory for LANES turns."""

    endings: Floats  # [ending]: its worth, or BARRED
    hands: Floats  # [rolls left, hand]: a roll's worth, or a keep's before it is filled up
    best_keeps: Floats  # [rolls left, keep]: the most that any part of the keep is worth


def new_turns() -> Turns:
    return Turns(
        np.zeros((N_ENDINGS, LANES), np.float32),
        np.zeros((REROLLS + 1, N_HANDS, LANES), np.float32),
        np.zeros((REROLLS, N_KEEPS, LANES), np.float32),
    )


@jit
def _larger(a: float, b: float) -> float:
    # Unlike `max`, this compiles to one vector instruction.
    return a if a > b else b


@jit
def _score_rolls(endings: Floats, hands: Floats) -> None:
    for roll in range(N_ROLLS):
        options, out = ENDING[roll], hands[N_KEEPS + roll]
        for lane in range(LANES):
            best = endings[options[0], lane]
            for box in range(1, N_BOXES):
                best = _larger(best, endings[options[box], lane])
            out[lane] = best


@jit
def _average_keeps(hands: Floats) -> None:
    for keep in range(N_KEEPS - 1, -1, -1):
        a, b, c = hands[WITH_DIE[keep, 0]], hands[WITH_DIE[keep, 1]], hands[WITH_DIE[keep, 2]]
        d, e, f = hands[WITH_DIE[keep, 3]], hands[WITH_DIE[keep, 4]], hands[WITH_DIE[keep, 5]]
        out = hands[keep]
        for lane in range(LANES):
            total = (a[lane] + b[lane] + c[lane]) + (d[lane] + e[lane] + f[lane])
            # Multiplying by a rounded sixth would bias a whole game by 0.001.
            out[lane] = total / np.float32(N_FACES)


@jit
def _best_part(hand: int, own: Floats, best_keeps: Floats, out: Floats) -> None:
    """The better of `own` and the best keep with fewer dice than `hand`."""
    parts = WITHOUT_DIE[hand]
    a, b, c = best_keeps[parts[0]], best_keeps[parts[1]], best_keeps[parts[2]]
    d, e = best_keeps[parts[3]], best_keeps[parts[4]]
    for lane in range(LANES):
        first, second = _larger(a[lane], b[lane]), _larger(c[lane], d[lane])
        out[lane] = _larger(_larger(first, second), _larger(e[lane], own[lane]))


@jit
def plan_turns(turns: Turns, rolls: int) -> None:
    """From `turns.endings`, work out `turns.hands` for the last `rolls` rolls of the turn."""
    endings, hands, best_keeps = turns
    _score_rolls(endings, hands[0])
    _average_keeps(hands[0])
    for left in range(1, rolls):
        best = best_keeps[left - 1]
        for lane in range(LANES):
            best[EMPTY_HAND, lane] = hands[left - 1, EMPTY_HAND, lane]
        for keep in range(EMPTY_HAND + 1, N_KEEPS):
            _best_part(keep, hands[left - 1, keep], best, best[keep])
        for hand in range(N_KEEPS, N_HANDS):
            _best_part(hand, hands[0, hand], best, hands[left, hand])
        _average_keeps(hands[left])
