"""Every hand of dice, numbered, and tables that lead from one hand to another.

A hand is a sorted tuple of dice, from none to all. The hands with all the dice are the rolls, and
the others are the keeps. Keeps come first, from the smallest up. Rolls also have numbers of their
own: roll `r` is hand `n_keeps + r`.
"""

import functools
import math
from collections.abc import Iterable
from itertools import combinations_with_replacement

import numpy as np

from yahtzee_env.game.boxes import Dice
from yahtzee_env.game.settings import MAX_DICE, MAX_FACES
from yahtzee_env.support.arrays import Array, Bools

EMPTY_HAND = 0
MOST_HANDS = math.comb(MAX_DICE + MAX_FACES, MAX_DICE)
MOST_ROLLS = math.comb(MAX_DICE + MAX_FACES - 1, MAX_DICE)


def kept_dice(dice: Iterable[int], action: int) -> Dice:
    """The dice that a keep action holds: die `i` where bit `i` is set."""
    return tuple([die for i, die in enumerate(dice) if action >> i & 1])


def keep_action(dice: Dice, kept: Iterable[int]) -> int:
    """The lowest action that holds `kept`, which is some of the sorted `dice`."""
    kept = list(kept)
    return sum(1 << (dice.index(face) + n) for face in set(kept) for n in range(kept.count(face)))


class Hands:
    def __init__(self, dice: int, faces: int) -> None:
        self._faces = range(1, faces + 1)
        sizes = range(dice + 1)
        hands = [
            hand for size in sizes for hand in combinations_with_replacement(self._faces, size)
        ]
        self._numbers = {hand: number for number, hand in enumerate(hands)}
        self.keeps = [hand for hand in hands if len(hand) < dice]
        self.rolls = hands[len(self.keeps) :]
        self.n_keep_actions = (1 << dice) - 1  # one for each subset of the dice, except all of them
        self.shown = np.array(self.rolls, np.int64)  # [roll, die]
        self.counts = (self.shown[:, :, None] == np.array(self._faces)).sum(axis=1)  # [roll, face]

    def roll_number(self, dice: Iterable[int]) -> int:
        return self._numbers[tuple(sorted(dice))] - len(self.keeps)

    @functools.cached_property
    def with_die(self) -> Array:
        """[keep, face - 1]: the hand with one more die."""
        more = ([tuple(sorted((*keep, face))) for face in self._faces] for keep in self.keeps)
        return np.array([[self._numbers[hand] for hand in hands] for hands in more])

    @functools.cached_property
    def without_die(self) -> list[list[int]]:
        """[hand]: the different hands that have one die less."""
        return [
            list(dict.fromkeys(self._numbers[hand[:i] + hand[i + 1 :]] for i in range(len(hand))))
            for hand in self._numbers
        ]

    @functools.cached_property
    def keep(self) -> Array:
        """[roll, action]: the keep that the action holds."""
        keep = np.full((len(self.rolls), self.n_keep_actions), EMPTY_HAND)
        for action in range(1, self.n_keep_actions):
            last = action.bit_length() - 1
            keep[:, action] = self.with_die[keep[:, action - (1 << last)], self.shown[:, last] - 1]
        return keep

    @functools.cached_property
    def is_first_keep(self) -> Bools:
        """[roll, action]: whether no lower action holds the same dice."""
        first = (self.keep[:, :, None] == self.keep[:, None, :]).argmax(axis=2)
        return first == np.arange(self.n_keep_actions)  # type: ignore[no-any-return]

    @functools.cached_property
    def chances(self) -> Array:
        """[roll]: the chance that rolling all the dice gives it."""
        repeats = [math.prod(map(math.factorial, counts)) for counts in self.counts.tolist()]
        ways = 1 / np.array(repeats)
        return ways / ways.sum()  # type: ignore[no-any-return]


hands_of = functools.cache(Hands)
