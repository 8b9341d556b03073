"""From a move to its action, and back, in any game."""

from collections.abc import Iterable
from typing import Any

from yahtzee_env.game import rulebook
from yahtzee_env.game.names import find_box
from yahtzee_env.game.position import check_dice
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import RulesLike, resolve_rules
from yahtzee_env.game.settings import MAX_DICE, MAX_FACES
from yahtzee_env.support.errors import InputError, quoted, whole_number


def _faces(name: str, dice: Any) -> tuple[int, ...]:
    try:
        listed = list(None if isinstance(dice, str | bytes | dict) else dice)  # type: ignore[arg-type]
    except TypeError:
        raise InputError(f"{name} must be a list of numbers, not {quoted(dice)}.") from None
    whole_number("The number of dice", len(listed), 0, MAX_DICE)
    return tuple(sorted(whole_number("Each of the dice", die, 1, MAX_FACES) for die in listed))


def keep_action(dice: Iterable[int], kept: Iterable[int]) -> int:
    """Find the action that keeps some dice and rolls the others.

    Args:
        dice: The faces in hand, in any order.
        kept: The faces to keep.

    Returns:
        The lowest action that keeps those faces.

    Raises:
        ValueError: If a face is invalid, or `kept` is not among `dice`, or is all of them.
    """
    dice, kept = _faces("dice", dice), _faces("kept", kept)
    if any(kept.count(face) > dice.count(face) for face in kept):
        raise InputError(f"{list(kept)} cannot be kept from the dice {list(dice)}.")
    if kept == dice:
        raise InputError("No action keeps every die. To stop rolling, score a box.")
    return rulebook.keep_action(dice, kept)


def box_action(box: str, rules: RulesLike = "classic") -> int:
    """Find the action that scores a box.

    Args:
        box: The box's name or a usual synonym. Case, spaces and punctuation do not matter.
        rules: The game, in any form that `resolve_rules` takes.

    Returns:
        The action.

    Raises:
        ValueError: If `rules` is invalid, or the game has no such box.
    """
    book = rulebook_of(resolve_rules(rules))
    return book.n_keep_actions + book.names.index(find_box(box, book.rules))


def decode_action(
    action: int, dice: Iterable[int], rules: RulesLike = "classic"
) -> tuple[int, ...] | str:
    """Find what an action does.

    Args:
        action: The action.
        dice: The faces in hand, in any order.
        rules: The game, in any form that `resolve_rules` takes.

    Returns:
        The faces that a keep holds, sorted, or the name of the box that the action scores.

    Raises:
        ValueError: If `rules` is invalid, or the action or the dice are not this game's.
    """
    book = rulebook_of(resolve_rules(rules))
    action = whole_number("action", action, 0, book.n_actions - 1)
    dice = check_dice(dice, book.rules)
    if action < book.n_keep_actions:
        return rulebook.kept_dice(dice, action)
    return book.names[action - book.n_keep_actions]
