"""A player's position as people state it, and its way into and out of the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from yahtzee_env.game import engine
from yahtzee_env.game.dice import ROLLS, roll_number
from yahtzee_env.game.rules import (
    BOXES,
    MOST_BONUSES,
    N_BOXES,
    N_DICE,
    N_FACES,
    N_UPPER,
    REROLLS,
    TOP_SCORE,
    UPPER_BONUS,
    UPPER_TARGET,
    YAHTZEE_BONUS,
    YAHTZEE_POINTS,
    Rules,
    bonus_limit,
    joker_code,
)
from yahtzee_env.game.scoring import POINTS, allowed_boxes, box_points, has_box
from yahtzee_env.support.arrays import Ints
from yahtzee_env.support.errors import InputError, one_of, quoted, whole_number
from yahtzee_env.text.names import find_box


@dataclass(frozen=True)
class Position:
    """A card, and the dice in the player's hand, if any."""

    dice: tuple[int, ...] = ()
    rolls_left: int = REROLLS
    card: Mapping[str, int] = field(default_factory=dict)
    yahtzee_bonuses: int = 0

    @property
    def filled(self) -> int:
        return sum(1 << BOXES.index(box) for box in self.card)

    @property
    def upper_total(self) -> int:
        return sum(self.card.get(box, 0) for box in BOXES[:N_UPPER])

    @property
    def upper_bonus(self) -> int:
        return UPPER_BONUS if self.upper_total >= UPPER_TARGET else 0

    @property
    def score(self) -> int:
        return sum(self.card.values()) + self.upper_bonus + YAHTZEE_BONUS * self.yahtzee_bonuses

    def offers(self, rules: Rules) -> dict[str, int]:
        """What each box that may be scored now would pay, bonuses aside."""
        return box_offers(roll_number(self.dice), self.filled, rules) if self.dice else {}


def box_offers(roll: int, filled: int, rules: Rules) -> dict[str, int]:
    joker = joker_code(rules)
    allowed = allowed_boxes(roll, filled, joker)
    return {
        name: box_points(roll, box, filled, joker)
        for box, name in enumerate(BOXES)
        if has_box(allowed, box)
    }


def check_dice(dice: Any, count: int = N_DICE) -> tuple[int, ...]:
    if isinstance(dice, np.ndarray):
        dice = dice.tolist()
    if not isinstance(dice, list | tuple):
        raise InputError(f"dice must be a list of {count} numbers, not {quoted(dice)}.")
    if len(dice) != count:
        raise InputError(f"Expected {count} dice, but got {len(dice)}.")
    return tuple(sorted(whole_number("Each of the dice", die, 1, N_FACES) for die in dice))


def _check_card(card: Any) -> dict[str, int]:
    if not isinstance(card, Mapping):
        raise InputError(f"card must map boxes to points, not be {quoted(card)}.")
    checked: dict[str, int] = {}
    for name, points in card.items():
        box = find_box(name)
        if box in checked:
            raise InputError(f"The card gives {box} twice.")
        checked[box] = whole_number(f"The score in {box}", points, 0, TOP_SCORE)
        possible = np.unique(POINTS[:, BOXES.index(box)]).tolist()
        if checked[box] not in possible:
            listed = ", ".join(map(str, possible))
            raise InputError(f"The box {box} cannot hold {points}. It can hold: {listed}.")
    if len(checked) == N_BOXES:
        raise InputError("The card is full, so there is no move left to make.")
    return checked


def _check_bonuses(bonuses: Any, card: dict[str, int], rules: Rules) -> int:
    count = whole_number("yahtzee_bonuses", bonuses, 0, MOST_BONUSES)
    if count and card.get("yahtzee") != YAHTZEE_POINTS:
        raise InputError(f"yahtzee_bonuses needs {YAHTZEE_POINTS} in the yahtzee box.")
    if count > bonus_limit(rules):
        raise InputError(
            f"yahtzee_bonuses is {count}, but these rules pay at most {bonus_limit(rules)}."
        )
    if count and count >= len(card):
        raise InputError(
            f"yahtzee_bonuses is {count}, but each one fills a box, "
            f"and the card has {len(card) - 1} filled besides yahtzee."
        )
    return count


def check_position(options: Mapping[str, Any], rules: Rules) -> Position:
    """The position that `reset` options describe, or an error that says why there is none."""
    keys = ("dice", "rolls_left", "card", "yahtzee_bonuses")
    given = {one_of("option", k, keys): value for k, value in options.items() if value is not None}
    card = _check_card(given.get("card", {}))
    return Position(
        dice=check_dice(given["dice"]) if "dice" in given else (),
        rolls_left=whole_number("rolls_left", given.get("rolls_left", REROLLS), 0, REROLLS),
        card=card,
        yahtzee_bonuses=_check_bonuses(given.get("yahtzee_bonuses", 0), card, rules),
    )


def place(position: Position, game: Ints) -> None:
    """Set up a solitaire game at `position`, rolling dice if it has none."""
    state = game[0]
    state[:N_BOXES] = [position.card.get(box, engine.OPEN) for box in BOXES]
    state[engine.FILLED] = position.filled
    state[engine.TURN] = len(position.card)
    state[engine.UPPER] = min(position.upper_total, UPPER_TARGET)
    state[engine.SCORE] = position.score
    state[engine.BONUSES_EARNED] = position.yahtzee_bonuses
    has_yahtzee = position.card.get("yahtzee") == YAHTZEE_POINTS
    state[engine.BONUSES_LEFT] = has_yahtzee * (
        state[engine.BONUS_LIMIT] - position.yahtzee_bonuses
    )
    engine.begin_turn(game, 0, position.rolls_left)
    if position.dice:
        state[engine.ROLL] = roll_number(position.dice)


def position_of(state: Ints) -> Position:
    row = state.tolist()
    return Position(
        dice=() if row[engine.ROLL] == engine.NO_DICE else ROLLS[row[engine.ROLL]],
        rolls_left=row[engine.ROLLS_LEFT],
        card={box: row[i] for i, box in enumerate(BOXES) if row[i] != engine.OPEN},
        yahtzee_bonuses=row[engine.BONUSES_EARNED],
    )
