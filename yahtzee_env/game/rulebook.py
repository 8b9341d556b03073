"""What follows from a game's rules: its sizes, and the tables that kernels read."""

import functools
from typing import Annotated, Any

import numpy as np

from yahtzee_env.game.boxes import Box
from yahtzee_env.game.dice import MOST_HANDS, MOST_ROLLS, hands_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.game.settings import JOKERS, MAX_BOXES, MAX_DICE, MAX_FACES
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.records import Packed, pack

YAHTZEE_BONUS = 100
NO_JOKER, FREE_JOKER, FORCED_JOKER = range(len(JOKERS))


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
    """Get one from `rulebook_of`."""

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
    def packed(self) -> Packed[Book]:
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
