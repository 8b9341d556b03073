"""The moves in a position, ranked by the solver."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from yahtzee_env.adapters.games import Games
from yahtzee_env.game.dice import IS_FIRST_KEEP, roll_number
from yahtzee_env.game.rules import N_KEEP_ACTIONS, REROLLS, Rules, resolve_rules
from yahtzee_env.solver import Solver
from yahtzee_env.support.errors import InputError
from yahtzee_env.text.notation import describe_move, parse_card, parse_dice
from yahtzee_env.text.position import Position, check_position


def rank_moves(position: Position, rules: Rules, distinct: bool = True) -> list[dict[str, Any]]:
    """The legal moves, best first. With `distinct`, keeps of the same dice come once."""
    games = Games(1, rules)
    games.place(0, position)
    values = Solver(rules).move_values(games.observe()[0][0])
    if distinct:
        values[:N_KEEP_ACTIONS][~IS_FIRST_KEEP[roll_number(position.dice)]] = -np.inf
    offers = position.offers(rules)
    return [
        {
            "action": action,
            "move": describe_move(action, position.dice, offers),
            "value": float(values[action]),
            "regret": float(values.max() - values[action]),
        }
        for action in np.argsort(-values, kind="stable").tolist()
        if np.isfinite(values[action])
    ]


def advise(
    dice: str | Sequence[int],
    rolls_left: int = REROLLS,
    card: str | Mapping[str, int] = "",
    yahtzee_bonuses: int = 0,
    rules: Rules | str = "classic",
) -> dict[str, Any]:
    """What `yahtzee advise --json` prints."""
    rules = resolve_rules(rules)
    options = {
        "dice": parse_dice(dice) if isinstance(dice, str) else dice,
        "rolls_left": rolls_left,
        "card": parse_card(card) if isinstance(card, str) else card,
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
        "options": rank_moves(position, rules),
    }
