"""A position and its rivals' cards, as a person types them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from yahtzee_env import YAHTZEE_BONUS, InputError, Position, Rules
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.game.names import spelt_box
from yahtzee_env.game.position import check_position
from yahtzee_env.support.errors import check_type, whole_number
from yahtzee_env.support.strings import bare, counted, plain
from yahtzee_env.text.notation import parse_card
from yahtzee_env.text.phrases import tidy

CardLike = str | Mapping[str, int]

_BONUSES = "yahtzee_bonuses"
_BONUS_ENTRY = r"""["']?\byahtzee[ _-]?bonus(?:es)?["']?(?: *[=:] *| +)([0-9]{1,9})\b"""


def _read_card(card: Any, rules: Rules) -> tuple[Any, Any]:
    """A card's boxes, and the Yahtzee bonuses that it states among them, or None."""
    if isinstance(card, Mapping) and not spelt_box(_BONUSES, rules):
        return {box: points for box, points in card.items() if box != _BONUSES}, card.get(_BONUSES)
    if not isinstance(card, str):
        return card, None
    if tidy(card) in ("empty", "none", "-"):
        return {}, None
    text = plain(card)  # with its line breaks, which end entries
    entries = list(re.finditer(_BONUS_ENTRY, text))
    if not entries or any("yahtzeebonus" in bare(box) for box in rules.boxes):
        return parse_card(card, rules), None
    if len(entries) > 1:
        raise InputError(f"The card gives {_BONUSES} twice.")
    # A paper card shows the bonuses' points, such as 200. No count of bonuses is that large.
    hundreds, rest = divmod(number := int(entries[0][1]), YAHTZEE_BONUS)
    return parse_card(text.replace(entries[0][0], ","), rules), number if rest else hundreds


def own_position(
    dice: Any, rolls_left: Any, card: CardLike, yahtzee_bonuses: Any, rules: Rules
) -> Position:
    boxes, on_card = _read_card(card, rules)
    options = {"dice": dice, "rolls_left": rolls_left, "card": boxes, _BONUSES: yahtzee_bonuses}
    position = check_position(options, rules)
    if on_card is None:
        return position
    stated = check_position(options | {_BONUSES: on_card}, rules)
    if position.yahtzee_bonuses not in (0, stated.yahtzee_bonuses):
        raise InputError(
            f"{_BONUSES} is {position.yahtzee_bonuses}, but the card says {stated.yahtzee_bonuses}."
        )
    return stated


def _rival(card: CardLike, rules: Rules) -> Position:
    check_type("A card", card, str | Mapping, "text or a dict")
    boxes, bonuses = _read_card(card, rules)
    rival = Position(card=boxes, yahtzee_bonuses=0 if bonuses is None else bonuses, rules=rules)
    return check_position(rival, rules, may_be_full=True)  # a rival who started may be done


def _check_turns(own: Position, rivals: Sequence[Position]) -> None:
    """Check that the numbers of filled boxes fit the order of play.

    After the player come the rivals who have yet to play this round, and then those who have.
    """
    filled = least = len(own.card)
    for number, rival in enumerate(rivals, start=1):
        has = f"Rival {number} has {counted(len(rival.card), 'box', 'boxes')} filled"
        if len(rival.card) not in (filled, filled + 1):
            raise InputError(
                f"{has}, and you have {filled}. On your turn a rival has as many as you, or one "
                "more if they play before you. Give crossed-out boxes too, as name=x."
            )
        if len(rival.card) < least:
            raise InputError(
                f"{has}, so cannot sit after rival {number - 1}, who has {least}. "
                "Give the rivals in the order in which they play after you."
            )
        least = len(rival.card)


def rivals_of(own: Position, against: CardLike | Sequence[CardLike]) -> list[Position]:
    """The rivals' positions, from one card or from several in their order of play after `own`."""
    cards = [against] if isinstance(against, str | Mapping) else against
    check_type("against", cards, list | tuple, "a card, or a list of cards")
    whole_number("The number of rivals", len(cards), 0, MAX_PLAYERS - 1)
    rivals = []
    for number, card in enumerate(cards, start=1):
        try:
            rivals.append(_rival(card, own.rules))
        except InputError as error:
            raise InputError(f"Rival {number}: {error}") from None
    _check_turns(own, rivals)
    return rivals
