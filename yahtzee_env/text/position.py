"""A player's position as people state it, and its way into and out of the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from yahtzee_env.game import engine, scoring
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.support.arrays import Ints
from yahtzee_env.support.errors import InputError, one_of, quoted, whole_number
from yahtzee_env.support.strings import counted
from yahtzee_env.text.names import find_box

_CLASSIC = Rules()


@dataclass(frozen=True)
class Position:
    """A card, and the dice in the player's hand, if any."""

    dice: tuple[int, ...] = ()
    rolls_left: int = 0
    card: Mapping[str, int] = field(default_factory=dict)
    yahtzee_bonuses: int = 0
    rules: Rules = _CLASSIC

    @property
    def rulebook(self) -> Rulebook:
        return rulebook_of(self.rules)

    @property
    def filled(self) -> int:
        return sum(1 << self.rulebook.names.index(box) for box in self.card)

    @property
    def upper_total(self) -> int:
        return sum(self.card.get(self.rulebook.names[box], 0) for box in self.rulebook.upper)

    @property
    def upper_bonus(self) -> int:
        return int(scoring.upper_bonus(self.rulebook.book, self.upper_total))

    @property
    def score(self) -> int:
        bonuses = scoring.bonus_points(self.rulebook.book, self.upper_total, self.yahtzee_bonuses)
        return sum(self.card.values()) + int(bonuses)

    @property
    def bonuses_are_open(self) -> bool:
        book = self.rulebook
        boxes = ((book.names.index(name), points) for name, points in self.card.items())
        return any(scoring.opens_bonuses(book.book, box, points) for box, points in boxes)

    def offers(self) -> dict[str, int]:
        """What each box that may be scored now would pay, bonuses aside."""
        if not self.dice:
            return {}
        book = self.rulebook
        return scoring.box_offers(book, book.hands.roll_number(self.dice), self.filled)


def check_dice(dice: Any, rules: Rules) -> tuple[int, ...]:
    if isinstance(dice, np.ndarray):
        dice = dice.tolist()
    if not isinstance(dice, list | tuple):
        raise InputError(f"dice must be a list of {rules.dice} numbers, not {quoted(dice)}.")
    if len(dice) != rules.dice:
        raise InputError(f"Expected {counted(rules.dice, 'die', 'dice')}, but got {len(dice)}.")
    return tuple(sorted(whole_number("Each of the dice", die, 1, rules.faces) for die in dice))


def _check_card(card: Any, book: Rulebook) -> dict[str, int]:
    if not isinstance(card, Mapping):
        raise InputError(f"card must map boxes to points, not be {quoted(card)}.")
    checked: dict[str, int] = {}
    for name, points in card.items():
        box = find_box(name, book.rules)
        if box in checked:
            raise InputError(f"The card gives {box} twice.")
        checked[box] = whole_number(f"The score in {box}", points, 0, book.top_score)
        possible = np.unique(book.points[:, book.names.index(box)]).tolist()
        if checked[box] not in possible:
            listed = ", ".join(map(str, possible))
            raise InputError(f"The box {box} cannot hold {points}. It can hold: {listed}.")
    if len(checked) == book.n_boxes:
        raise InputError("The card is full, so there is no move left to make.")
    skipped = [box for box in book.names[: len(checked)] if box not in checked]
    if book.rules.in_order and skipped:
        raise InputError(f"These rules fill the boxes in order, and the card skips {skipped[0]}.")
    return checked


def _check_bonuses(position: Position) -> None:
    book, count = position.rulebook, position.yahtzee_bonuses
    if count > book.bonus_limit:
        raise InputError(
            f"yahtzee_bonuses is {count}, but these rules pay at most {book.bonus_limit}."
        )
    if count == 0 or book.yahtzee_box is None:
        return
    name, most = book.names[book.yahtzee_box], book.most_points[book.yahtzee_box]
    if not position.bonuses_are_open:
        points = most if isinstance(book.boxes[book.yahtzee_box].pays, int) else "points"
        raise InputError(f"yahtzee_bonuses needs {points} in the {name} box.")
    if count >= len(position.card):
        raise InputError(
            f"yahtzee_bonuses is {count}, but each one fills a box, "
            f"and the card has {len(position.card) - 1} filled besides {name}."
        )


def check_position(options: Mapping[str, Any], rules: Rules) -> Position:
    """The position that `reset` options describe, or an error that says why there is none."""
    book, keys = rulebook_of(rules), ("dice", "rolls_left", "card", "yahtzee_bonuses")
    given = {one_of("option", k, keys): value for k, value in options.items() if value is not None}
    bonuses = given.get("yahtzee_bonuses", 0)
    position = Position(
        card=_check_card(given.get("card", {}), book),
        dice=check_dice(given["dice"], rules) if "dice" in given else (),
        rolls_left=whole_number(
            "rolls_left", given.get("rolls_left", book.rerolls), 0, book.rerolls
        ),
        yahtzee_bonuses=whole_number("yahtzee_bonuses", bonuses, 0, book.n_boxes - 1),
        rules=rules,
    )
    _check_bonuses(position)
    return position


def place(position: Position, book: Rulebook, states: Ints) -> None:
    """Set one state, or each of several, to `position`. The dice to come stay as they are."""
    states[..., engine.CARD] = [position.card.get(box, engine.OPEN) for box in book.names]
    fields = {
        engine.FILLED: position.filled,
        engine.TURN: len(position.card),
        engine.UPPER: min(position.upper_total, book.rules.upper_target),
        engine.SCORE: position.score,
        engine.BONUSES_EARNED: position.yahtzee_bonuses,
        engine.BONUSES_LEFT: position.bonuses_are_open * book.bonus_limit
        - position.yahtzee_bonuses,
        engine.ROLL: book.hands.roll_number(position.dice) if position.dice else engine.NO_DICE,
        engine.ROLLS_LEFT: position.rolls_left,
    }
    states[..., list(fields)] = list(fields.values())


def position_of(state: Ints, book: Rulebook) -> Position:
    row = state.tolist()
    return Position(
        dice=() if row[engine.ROLL] == engine.NO_DICE else book.hands.rolls[row[engine.ROLL]],
        rolls_left=row[engine.ROLLS_LEFT],
        card={box: row[i] for i, box in enumerate(book.names) if row[i] != engine.OPEN},
        yahtzee_bonuses=row[engine.BONUSES_EARNED],
        rules=book.rules,
    )
