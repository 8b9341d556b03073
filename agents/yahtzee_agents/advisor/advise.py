"""The moves in a position, ranked by the solver."""

from collections.abc import Mapping, Sequence
from typing import Any

from yahtzee_agents.advice.ranking import rank_moves
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules
from yahtzee_env.support.errors import InputError
from yahtzee_env.text.notation import parse_card, parse_dice
from yahtzee_env.text.position import check_position


class _FirstRoll(int):
    """The default for `rolls_left`: as many as the game has after a first roll."""


FIRST_ROLL = _FirstRoll(Rules().rolls - 1)


def advise(
    dice: str | Sequence[int],
    rolls_left: int = FIRST_ROLL,
    card: str | Mapping[str, int] = "",
    yahtzee_bonuses: int = 0,
    rules: RulesLike = "classic",
) -> dict[str, Any]:
    """What `yahtzee advise --json` prints."""
    rules = resolve_rules(rules)
    options = {
        "dice": parse_dice(dice, rules) if isinstance(dice, str) else dice,
        "rolls_left": None if rolls_left is FIRST_ROLL else rolls_left,
        "card": parse_card(card, rules) if isinstance(card, str) else card,
        "yahtzee_bonuses": yahtzee_bonuses,
    }
    position = check_position(options, rules)
    if not position.dice:
        raise InputError("Advice needs the dice in your hand.")
    return {
        "rules": str(rules),
        "dice": list(position.dice),
        "rolls_left": position.rolls_left,
        "score": position.score,
        "options": rank_moves(position),
    }
