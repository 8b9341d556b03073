"""The moves in a position, ranked by the solver."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from yahtzee_env.adapters.games import Games
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules
from yahtzee_env.solver import Solver
from yahtzee_env.support.arrays import Floats
from yahtzee_env.support.errors import InputError
from yahtzee_env.text.notation import describe_move, parse_card, parse_dice
from yahtzee_env.text.position import Position, check_position


class _FirstRoll(int):
    """The default for `rolls_left`: as many as the game has after a first roll."""


FIRST_ROLL = _FirstRoll(Rules().rolls - 1)


def rank_moves(
    position: Position, distinct: bool = True, value: Callable[[Floats], Floats] | None = None
) -> list[dict[str, Any]]:
    """The legal moves, best first, by the solver or by `value`, which takes observations. With
    `distinct`, keeps of the same dice come once."""
    book, games = rulebook_of(position.rules), Games(1, position.rules)
    games.place(0, position)
    values = (value or Solver(position.rules).move_values)(games.observe()[0])[0]
    if distinct:
        repeats = ~book.hands.is_first_keep[book.hands.roll_number(position.dice)]
        values[: book.n_keep_actions][repeats] = -np.inf
    return [
        {
            "action": action,
            "move": describe_move(action, position),
            "value": float(values[action]),
            "regret": float(values.max() - values[action]),
        }
        for action in np.argsort(-values, kind="stable").tolist()
        if np.isfinite(values[action])
    ]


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
