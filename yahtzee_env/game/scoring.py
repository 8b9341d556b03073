"""What a roll scores, and which boxes it may take."""

import numpy as np

from yahtzee_env.game.dice import COUNTS, ROLLS
from yahtzee_env.game.rules import (
    ALL_BOXES,
    FORCED_JOKER,
    FULL_HOUSE,
    LARGE_STRAIGHT,
    LOWER_BOXES,
    N_BOXES,
    N_DICE,
    N_UPPER,
    NO_JOKER,
    SMALL_STRAIGHT,
    UPPER_BONUS,
    UPPER_TARGET,
    YAHTZEE,
    YAHTZEE_BONUS,
    YAHTZEE_POINTS,
)
from yahtzee_env.support.jit import jit

FULL_HOUSE_POINTS = 25
SMALL_STRAIGHT_POINTS = 30
LARGE_STRAIGHT_POINTS = 40


def _ordinary_points(dice: tuple[int, ...]) -> list[int]:
    """What the dice score in each box, in card order, jokers aside."""
    alike = sorted(dice.count(face) for face in set(dice))

    def has_run(length: int) -> bool:
        return any(set(range(low, low + length)) <= set(dice) for low in dice)

    return [
        *(face * dice.count(face) for face in range(1, N_UPPER + 1)),
        sum(dice) if alike[-1] >= 3 else 0,
        sum(dice) if alike[-1] >= 4 else 0,
        FULL_HOUSE_POINTS if alike == [2, 3] else 0,
        SMALL_STRAIGHT_POINTS if has_run(4) else 0,
        LARGE_STRAIGHT_POINTS if has_run(5) else 0,
        YAHTZEE_POINTS if alike[-1] == N_DICE else 0,
        sum(dice),
    ]


POINTS = np.array([_ordinary_points(roll) for roll in ROLLS], np.int64)
FIVE_ALIKE = COUNTS.max(axis=1) == N_DICE
_MATCHING_BOX = COUNTS.argmax(axis=1)


@jit
def has_box(boxes: int, box: int) -> bool:
    return (boxes >> box) & 1 == 1


@jit
def with_box(boxes: int, box: int) -> int:
    return boxes | (1 << box)


@jit
def count_open(filled: int) -> int:
    count = N_BOXES
    for box in range(N_BOXES):
        count -= has_box(filled, box)
    return count


@jit
def is_joker(roll: int, filled: int, joker: int) -> bool:
    return bool(FIVE_ALIKE[roll]) and joker != NO_JOKER and has_box(filled, YAHTZEE)


@jit
def allowed_boxes(roll: int, filled: int, joker: int) -> int:
    """The set of boxes in which the roll may be scored."""
    open_boxes = ALL_BOXES - filled
    if joker == FORCED_JOKER and is_joker(roll, filled, joker):
        if has_box(open_boxes, _MATCHING_BOX[roll]):
            return with_box(0, _MATCHING_BOX[roll])
        if open_boxes & LOWER_BOXES:
            return open_boxes & LOWER_BOXES
    return open_boxes


@jit
def box_points(roll: int, box: int, filled: int, joker: int) -> int:
    """What is written in an allowed box."""
    if is_joker(roll, filled, joker) and has_box(filled, _MATCHING_BOX[roll]):
        if box == FULL_HOUSE:
            return FULL_HOUSE_POINTS
        if box == SMALL_STRAIGHT:
            return SMALL_STRAIGHT_POINTS
        if box == LARGE_STRAIGHT:
            return LARGE_STRAIGHT_POINTS
    return int(POINTS[roll, box])


@jit
def upper_after(upper: int, box: int, points: int) -> int:
    """The upper total after scoring. It stops at the target, past which nothing changes."""
    return min(upper + points, UPPER_TARGET) if box < N_UPPER else upper


@jit
def earns_yahtzee_bonus(roll: int, bonuses_left: int) -> bool:
    return bool(FIVE_ALIKE[roll]) and bonuses_left > 0


@jit
def score_box(
    roll: int, box: int, filled: int, upper: int, bonuses_left: int, joker: int, limit: int
) -> tuple[int, int, int, int]:
    """Score an allowed box.

    `bonuses_left` counts the Yahtzee bonuses still to be had: none until the Yahtzee box holds
    50, and then `limit`. Returns the box's points, the points with any bonuses, and the new
    `upper` and `bonuses_left`.
    """
    points = box_points(roll, box, filled, joker)
    earned = points
    new_upper = upper_after(upper, box, points)
    if upper < UPPER_TARGET <= new_upper:
        earned += UPPER_BONUS
    if earns_yahtzee_bonus(roll, bonuses_left):
        earned += YAHTZEE_BONUS
        bonuses_left -= 1
    if box == YAHTZEE and points == YAHTZEE_POINTS:
        bonuses_left = limit
    return points, earned, new_upper, bonuses_left
