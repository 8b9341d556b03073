"""Every handful of dice, numbered, and tables that lead from one to another.

A hand is a sorted handful of none to five dice. The 210 hands of up to four dice are the keeps,
and come first, smallest first. The 252 hands of five are the rolls, which also have numbers of
their own: roll `r` is hand `N_KEEPS + r`.
"""

from collections.abc import Iterable
from itertools import combinations_with_replacement

import numpy as np

from yahtzee_env.game.rules import N_DICE, N_FACES, N_KEEP_ACTIONS

FACES = range(1, N_FACES + 1)
HANDS = [h for size in range(N_DICE + 1) for h in combinations_with_replacement(FACES, size)]
ROLLS = [hand for hand in HANDS if len(hand) == N_DICE]
N_HANDS = len(HANDS)
N_ROLLS = len(ROLLS)
N_KEEPS = N_HANDS - N_ROLLS
EMPTY_HAND = 0
_NUMBERS = {hand: number for number, hand in enumerate(HANDS)}


def roll_number(dice: Iterable[int]) -> int:
    return _NUMBERS[tuple(sorted(dice))] - N_KEEPS


def kept_dice(dice: Iterable[int], action: int) -> tuple[int, ...]:
    """The dice that a keep action holds: die `i` where bit `i` is set."""
    return tuple([die for i, die in enumerate(dice) if action >> i & 1])


def keep_action(dice: tuple[int, ...], kept: Iterable[int]) -> int:
    """The lowest action that holds `kept`, which is up to four of `dice`."""
    return KEEP[roll_number(dice)].tolist().index(_NUMBERS[tuple(sorted(kept))])  # type: ignore[no-any-return]


DICE = np.array(ROLLS, np.int64)
COUNTS = np.array([[roll.count(face) for face in FACES] for roll in ROLLS], np.int64)
HAND_SIZE = np.array([len(hand) for hand in HANDS], np.int64)

# [keep, face - 1]: the hand with one more die.
WITH_DIE = np.array(
    [[_NUMBERS[tuple(sorted((*keep, face)))] for face in FACES] for keep in HANDS[:N_KEEPS]],
    np.uint16,
)
# [hand, i]: the hand without its die `i`, or without its last where it has fewer.
WITHOUT_DIE = np.array(
    [
        [_NUMBERS[(hand[:i] + hand[i + 1 :])[: len(hand) - 1]] for i in range(N_DICE)]
        for hand in HANDS
    ],
    np.uint16,
)
# [roll, action]: the keep that the action holds.
KEEP = np.array(
    [[_NUMBERS[kept_dice(roll, action)] for action in range(N_KEEP_ACTIONS)] for roll in ROLLS],
    np.uint16,
)
# [roll, action]: whether no lower action holds the same dice.
IS_FIRST_KEEP = (KEEP[:, :, None] == KEEP[:, None, :]).argmax(2) == np.arange(N_KEEP_ACTIONS)
