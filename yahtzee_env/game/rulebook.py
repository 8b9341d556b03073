"""What follows from a game's rules: its numbered hands of dice, and the tables that kernels read.

A hand is a sorted tuple of dice, from none to all. The hands with all the dice are the rolls, and
the others are the keeps. Keeps come first, from the smallest up. Rolls also have numbers of their
own: roll `r` is hand `n_keeps + r`.
"""

import functools
import math
from collections.abc import Iterable
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from yahtzee_env.game.rules import Rules
from yahtzee_env.game.settings import JOKERS, MAX_BOXES, MAX_DICE, MAX_FACES, Box, Dice
from yahtzee_env.support.arrays import Array, Bools

if TYPE_CHECKING:
    from yahtzee_env.support.jit import Packed

YAHTZEE_BONUS = 100
NO_JOKER, FREE_JOKER, FORCED_JOKER = range(len(JOKERS))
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

    def roll_chances(self) -> Array:
        """[hand, roll]: the chance that rolling the dice that the hand lacks gives the roll."""
        keeps, rolls = len(self.keeps), len(self.rolls)
        chances = np.eye(keeps + rolls, rolls, -keeps)
        for keep in reversed(range(keeps)):
            chances[keep] = chances[self.with_die[keep]].mean(axis=0)
        return chances


hands_of = functools.cache(Hands)


class Book:
    """A rulebook as kernels see it. A set of boxes has bit `box` set for each box in it."""

    dice: int
    faces: int
    rerolls: int
    n_boxes: int
    n_keep_actions: int  # the boxes' actions follow these
    n_keeps: int
    n_rolls: int
    all_boxes: int
    upper_boxes: int
    yahtzee_boxes: int  # the Yahtzee box as a set, which may be empty
    upper_target: int
    upper_bonus: int
    joker: int
    bonus_limit: int
    in_order: int
    throws: int  # the ordered results of rolling all the dice
    per_throw: int  # 2**64 // throws, and the same for faces, to divide by
    per_face: int
    hand_size: Annotated[Array, np.uint8, (MOST_HANDS,)]
    with_die: Annotated[Array, np.uint16, (MOST_HANDS, MAX_FACES)]
    keep: Annotated[Array, np.uint16, (MOST_ROLLS, 1 << MAX_DICE)]
    points: Annotated[Array, np.int16, (MOST_ROLLS, MAX_BOXES)]  # without jokers
    all_alike: Annotated[Array, np.uint8, (MOST_ROLLS,)]  # whether the roll is a Yahtzee
    matching_boxes: Annotated[Array, np.int32, (MOST_ROLLS,)]  # the upper boxes of its first die
    joker_points: Annotated[Array, np.int16, (MAX_BOXES,)]


class Rulebook:
    """The sizes and tables that follow from `Rules`. Get one from `rulebook_of`."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.names = tuple(rules.boxes)
        self.boxes = tuple(Box(**needs) for needs in rules.boxes.values())
        self.hands = hands_of(rules.dice, rules.faces)
        self.rerolls = rules.rolls - 1
        self.n_boxes = len(self.boxes)
        self.n_keep_actions = self.hands.n_keep_actions
        self.n_actions = self.n_keep_actions + self.n_boxes
        self.upper = [i for i, box in enumerate(self.boxes) if box.face]
        # Jokers and Yahtzee bonuses depend on the first box that asks for a Yahtzee.
        alike = (i for i, box in enumerate(self.boxes) if box.alike == (rules.dice,))
        self.yahtzee_box = next(alike, None)
        self.most_bonuses = 0 if self.yahtzee_box is None else self.n_boxes - 1
        limit = rules.max_yahtzee_bonuses
        self.bonus_limit = self.most_bonuses if limit is None else min(limit, self.most_bonuses)
        # [roll, box]
        self.points = np.array([[box.points(r) for box in self.boxes] for r in self.hands.rolls])
        self.most_points = self.points.max(axis=0)
        # An upper bound on this card's score, under any rules for jokers and bonuses.
        self.top_score = (
            int(self.most_points.sum()) + rules.upper_bonus + YAHTZEE_BONUS * self.most_bonuses
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return rulebook_of, (self.rules,)

    @property
    def book(self) -> Book:
        """For calling a kernel's parts from Python."""
        return self.packed[0]

    @functools.cached_property
    def packed(self) -> "Packed[Book]":
        from yahtzee_env.support.jit import pack  # so that `import yahtzee_env` needs no Numba

        rules, hands, throws = self.rules, self.hands, self.rules.faces**self.rules.dice
        boxes_of_face = [
            sum(1 << i for i in self.upper if self.boxes[i].face == face)
            for face in range(rules.faces + 1)
        ]
        return pack(
            Book,
            dice=rules.dice,
            faces=rules.faces,
            rerolls=self.rerolls,
            n_boxes=self.n_boxes,
            n_keep_actions=self.n_keep_actions,
            n_keeps=len(hands.keeps),
            n_rolls=len(hands.rolls),
            all_boxes=(1 << self.n_boxes) - 1,
            upper_boxes=sum(boxes_of_face),
            yahtzee_boxes=0 if self.yahtzee_box is None else 1 << self.yahtzee_box,
            upper_target=rules.upper_target,
            upper_bonus=rules.upper_bonus,
            joker=JOKERS.index(rules.joker),
            bonus_limit=self.bonus_limit,
            in_order=rules.in_order,
            throws=throws,
            per_throw=(2**64 - 1) // throws,
            per_face=(2**64 - 1) // rules.faces,
            hand_size=[len(keep) for keep in hands.keeps],
            with_die=hands.with_die,
            keep=hands.keep,
            points=self.points,
            all_alike=hands.counts.max(axis=1) == rules.dice,
            matching_boxes=[boxes_of_face[roll[0]] for roll in hands.rolls],
            joker_points=[b.pays if isinstance(b.pays, int) else 0 for b in self.boxes],
        )


@functools.lru_cache(maxsize=32)
def rulebook_of(rules: Rules) -> Rulebook:
    return Rulebook(rules)
