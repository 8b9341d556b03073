"""Dice, cards and moves, read as people type them and written as people say them."""

import re

from yahtzee_env.game.dice import kept_dice
from yahtzee_env.game.names import (
    all_dice_words,
    box_words,
    dice_words,
    find_box,
    fitting_boxes,
    singular_box,
    spelt_box,
)
from yahtzee_env.game.position import Position
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.support.errors import InputError, check_type, quoted, whole_number
from yahtzee_env.support.strings import bare, printable
from yahtzee_env.text.meanings import meanings
from yahtzee_env.text.typed import CROSS, tidy

_SEPARATORS = r"[\s,;\-/+&.\[\]()]|\band\b"
_SUMS = r"(?:upper|lower|grand)?(?:bonus|(?:sub)?total|sum)"  # rows of a paper card


def parse_dice(text: str, rules: Rules) -> list[int]:
    """Any number of dice, from `44456`, `4 4 4 5 6` or `4,4,4,5,6`."""
    faces = re.sub(_SEPARATORS, " ", tidy(text))
    if wrong := re.search(rf"[^\W\d]+|[^ 1-{rules.faces}]", faces):
        raise InputError(
            f"Dice show 1 to {rules.faces}, so {quoted(wrong[0])} cannot be one of them."
        )
    return [int(face) for face in faces.replace(" ", "")]


def parse_card(text: str, rules: Rules) -> dict[str, int]:
    """The boxes of `ones=3, Full House: 25, yahtzee=x`, where `x` or `-` is a crossed-out 0.

    Part of a name will do if it fits one box. Whether a box can hold its points is not checked.
    """
    card: dict[str, int] = {}
    text = tidy(text.replace("\n", ",")).strip("{}")
    crossed = f"""["']?{CROSS}+["']?"""
    # Entries end at a comma, or at the space after a score that `=` or `:` led to.
    for entry in re.split(r"[,;]", re.sub(rf"([=:] ?(?:[0-9]+|{crossed})) ", r"\1,", text)):
        if not entry.strip():
            continue
        match = re.fullmatch(rf"(.+?)(?: ?[=:] ?| )(?:(-?[0-9]{{1,9}})|{crossed})", entry.strip())
        if not match:
            raise InputError(
                f"Cannot read {quoted(entry.strip())}. Write each box as name=points, "
                "or name=x if it is crossed out."
            )
        if re.fullmatch(_SUMS, bare(match[1])) and not spelt_box(match[1], rules):
            raise InputError(f"Leave {quoted(match[1])} off the card: it follows from the boxes.")
        fitting = [] if singular_box(match[1], rules) else fitting_boxes(match[1].split(), rules)
        box = fitting[0] if len(fitting) == 1 else find_box(match[1], rules)
        if box in card:
            raise InputError(f"The card gives {printable(box)} twice.")
        card[box] = int(match[2] or 0)
    return card


def _check_hand(position: Position) -> None:
    check_type("position", position, Position, "a Position")
    if not position.dice:
        raise InputError("The position has no dice, so there is no move to make.")


def parse_move(text: str, position: Position) -> int:
    """Read a move such as `keep 4 4 4`, `roll 5 6`, `444` or `full house`.

    Everyday phrases such as `keep both 6s` are read too, if they fit exactly one legal move. Dice
    in digits, alone or after `keep`, are a keep, and a bare `roll` rolls them all, even if a box
    has that name. A box's name alone means the box, and so does `score`.

    Args:
        text: The move, in at most 1,000 characters.
        position: The position in which it is made.

    Returns:
        A legal action.

    Raises:
        ValueError: If the position has no dice, or the text is unreadable, names an illegal move or
            could be several moves. The message says which.
    """
    check_type("A move", text, str, "text")
    _check_hand(position)
    found = meanings(text, position)
    if found.literal is None:
        moves = " or ".join(repr(describe_move(action, position)) for action in found.actions)
        raise InputError(f"{found.remark} Did you mean {moves}?".strip())
    return found.literal


def describe_move(action: int, position: Position, with_points: bool = True) -> str:
    """Write a move in words that `parse_move` reads.

    Args:
        action: The action, which need not be legal.
        position: The position in which it is made.
        with_points: Whether to say what the box pays. A box that is not allowed has no points.

    Returns:
        Words such as `keep 4 4 4` or `score 12 in fours`.

    Raises:
        ValueError: If the action is outside the action space, `position` is not a `Position`, or
            the action is a keep and there are no dice.
    """
    check_type("position", position, Position, "a Position")
    book = rulebook_of(position.rules)
    action = whole_number("action", action, 0, book.n_actions - 1)
    if action < book.n_keep_actions:
        _check_hand(position)
        kept = kept_dice(position.dice, action)
        return f"keep {dice_words(kept)}" if kept else f"roll {all_dice_words(position.rules)}"
    box = book.names[action - book.n_keep_actions]
    offers = position.offers() if with_points else {}
    return (
        f"score {offers[box]} in {box_words(box)}"
        if box in offers
        else f"score in {printable(box)}"
    )


def describe_position(position: Position) -> str:
    card = (
        ", ".join(f"{printable(box)}={points}" for box, points in position.card.items()) or "empty"
    )
    return f"dice {dice_words(position.dice)}, rolls left {position.rolls_left}, card {card}"
