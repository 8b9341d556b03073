"""A player's position as people state it, and its conversion to and from the engine's state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from yahtzee_env.game import engine, scoring
from yahtzee_env.game.names import find_box
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules, same_card, title
from yahtzee_env.support.arrays import Array, Ints
from yahtzee_env.support.documents import SavedAsDict
from yahtzee_env.support.errors import InputError, check_type, one_of, quoted, whole_number
from yahtzee_env.support.strings import counted, printable

_OPTIONS = ("dice", "rolls_left", "card", "yahtzee_bonuses")


@dataclass(frozen=True, init=False)
class Position:
    """A player's card, and the dice in their hand, if any.

    The arguments become read-only attributes, with the dice sorted and the boxes under their own
    names. Whether a game can reach the position is checked where it is used.

    Args:
        dice: A face for each of the game's dice, or none between turns.
        rolls_left: The rolls left in this turn. By default, as many as follow a first roll.
        card: The points in each filled box, by the box's name.
        yahtzee_bonuses: The number of Yahtzee bonuses already earned.
        rules: The game, in any form that `resolve_rules` takes.

    Raises:
        ValueError: If an argument has the wrong type or is out of range, or a box is unknown or
            given twice.
    """

    dice: tuple[int, ...]
    rolls_left: int
    card: Mapping[str, int]
    yahtzee_bonuses: int
    rules: Rules

    def __init__(
        self,
        dice: Sequence[int] | Array | None = (),
        rolls_left: int | None = None,
        card: Mapping[str, int] | None = None,
        yahtzee_bonuses: int = 0,
        rules: RulesLike = "classic",
    ) -> None:
        book = rulebook_of(rules := resolve_rules(rules))
        no_dice = dice is None or (isinstance(dice, list | tuple) and not dice)
        rolls_left = book.rerolls if rolls_left is None else rolls_left
        vars(self).update(
            card=_read_card({} if card is None else card, book),
            dice=() if no_dice else check_dice(dice, rules),
            rolls_left=whole_number("rolls_left", rolls_left, 0, book.rerolls),
            yahtzee_bonuses=whole_number("yahtzee_bonuses", yahtzee_bonuses, 0, book.n_boxes - 1),
            rules=rules,
        )

    @property
    def _book(self) -> Rulebook:
        return rulebook_of(self.rules)

    @property
    def _filled(self) -> int:
        return sum(1 << self._book.names.index(box) for box in self.card)

    @property
    def upper_total(self) -> int:
        """The total of the upper boxes, with no cap."""
        book = self._book
        return sum(self.card.get(book.names[box], 0) for box in book.upper)

    @property
    def upper_bonus(self) -> int:
        """The upper bonus if the card has earned it, and otherwise 0."""
        return int(scoring.upper_bonus(self._book.book, self.upper_total))

    @property
    def score(self) -> int:
        """The card's total, bonuses included."""
        bonuses = scoring.bonus_points(self._book.book, self.upper_total, self.yahtzee_bonuses)
        return sum(self.card.values()) + int(bonuses)

    @property
    def _bonuses_are_open(self) -> bool:
        book = self._book
        boxes = ((book.names.index(name), points) for name, points in self.card.items())
        return any(scoring.opens_bonuses(book.book, box, points) for box, points in boxes)

    def offers(self) -> dict[str, int]:
        """Find the boxes that may be scored now.

        Returns:
            What each would pay without bonuses, by its name. Empty if there are no dice.
        """
        if not self.dice:
            return {}
        book = self._book
        return scoring.box_offers(book, book.hands.roll_number(self.dice), self._filled)


class PositionDict(SavedAsDict):
    """The options of `reset`, with their game's `rules`. Copying or saving gives a plain dict."""

    rules: Rules


PositionLike = Position | Mapping[str, Any]


def as_options(position: Position) -> PositionDict:
    options = PositionDict({key: getattr(position, key) for key in _OPTIONS})
    options.update(dice=list(position.dice), card=dict(position.card))
    options.rules = position.rules
    return options


def as_position(given: PositionLike, rules: RulesLike | None = None) -> Position:
    """The position under `rules`, which by default are its own."""
    check_type("The position", given, Position | Mapping, "a Position or a dict")
    if rules is None and not hasattr(given, "rules"):
        raise InputError("A plain dict does not say which game it is of, so give its rules too.")
    rules = resolve_rules(given.rules if rules is None else rules)  # type: ignore[union-attr]
    if not isinstance(given, Position):
        options = {one_of("option", k, _OPTIONS): v for k, v in given.items() if v is not None}
        return Position(**options, rules=rules)
    if given.rules == rules:
        return given
    if not same_card(given.rules, rules):
        raise InputError(
            f"This Position was made for {title(given.rules)}, and the game is {title(rules)}. "
            "Give it the game's rules."
        )
    return replace(given, rules=rules)


def check_dice(dice: Any, rules: Rules) -> tuple[int, ...]:
    if isinstance(dice, np.ndarray):
        dice = dice.tolist()
    if not isinstance(dice, list | tuple):
        raise InputError(f"dice must be a list of {rules.dice} numbers, not {quoted(dice)}.")
    if len(dice) != rules.dice:
        raise InputError(f"Expected {counted(rules.dice, 'die', 'dice')}, but got {len(dice)}.")
    return tuple(sorted(whole_number("Each of the dice", die, 1, rules.faces) for die in dice))


def _read_card(card: Any, book: Rulebook) -> dict[str, int]:
    if not isinstance(card, Mapping):
        raise InputError(f"card must map boxes to points, not be {quoted(card)}.")
    read: dict[str, int] = {}
    for name, points in card.items():
        box = name if name in book.rules.boxes else find_box(name, book.rules)
        if box in read:
            raise InputError(f"The card gives {printable(box)} twice.")
        if type(points) is not int or not 0 <= points <= book.top_score:  # the full check is slow
            points = whole_number(f"The score in {printable(box)}", points, 0, book.top_score)
        read[box] = points
    return read


def _check_card(card: Mapping[str, int], book: Rulebook) -> None:
    for box, points in card.items():
        possible = np.unique(book.points[:, book.names.index(box)]).tolist()
        if points not in possible:
            listed = ", ".join(map(str, possible))
            raise InputError(
                f"The box {printable(box)} cannot hold {points}. It can hold: {listed}."
            )
    skipped = [printable(box) for box in book.names[: len(card)] if box not in card]
    if book.rules.in_order and skipped:
        raise InputError(f"These rules fill the boxes in order, and the card skips {skipped[0]}.")


def _check_bonuses(position: Position) -> None:
    book, count = position._book, position.yahtzee_bonuses
    if count > book.bonus_limit:
        raise InputError(
            f"yahtzee_bonuses is {count}, but these rules pay at most {book.bonus_limit}."
        )
    if count == 0 or book.yahtzee_box is None:
        return
    name, most = printable(book.names[book.yahtzee_box]), book.most_points[book.yahtzee_box]
    if not position._bonuses_are_open:
        points = most if isinstance(book.boxes[book.yahtzee_box].pays, int) else "points"
        raise InputError(f"yahtzee_bonuses needs {points} in the {name} box.")
    if count >= len(position.card):
        raise InputError(
            f"yahtzee_bonuses is {count}, but each one fills a box, "
            f"and the card has {len(position.card) - 1} filled besides {name}."
        )


def check_position(options: PositionLike, rules: Rules, may_be_full: bool = False) -> Position:
    """The position that `reset` options describe, or an error that says why there is none.

    A `Position` will do for the options, if it was made for any rules with the same card.
    """
    position = as_position(options, rules)
    if isinstance(options, Mapping) and options.get("dice") is not None:
        check_dice(options["dice"], rules)  # unlike Position, options may not give an empty list
    _check_card(position.card, position._book)
    if len(position.card) == len(rules.boxes) and not may_be_full:
        raise InputError("The card is full, so there is no move left to make.")
    _check_bonuses(position)
    return position


def place(position: Position, book: Rulebook, states: Ints) -> None:
    """Set one state, or each of several, to `position`. The dice to come stay as they are."""
    states[..., engine.CARD] = [position.card.get(box, engine.OPEN) for box in book.names]
    bonus_limit = book.bonus_limit if position._bonuses_are_open else 0
    fields = {
        engine.FILLED: position._filled,
        engine.TURN: len(position.card),
        engine.UPPER: min(position.upper_total, book.rules.upper_target),
        engine.SCORE: position.score,
        engine.BONUSES_EARNED: position.yahtzee_bonuses,
        engine.BONUSES_LEFT: bonus_limit - position.yahtzee_bonuses,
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
