"""The position that an evaluation's games start from, and its optimal value."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from yahtzee_env import Position, Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.position import check_position
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.solver import Solver
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.points import best_values
from yahtzee_env.solver.solver import state_values
from yahtzee_env.support.errors import check_type
from yahtzee_env.text.notation import parse_card, parse_dice

Start = Mapping[str, Any] | Position


def check_start(start: Start | None, rules: Rules) -> Position | None:
    """The position that `start` describes. Its dice and card may be text, as in `advise`."""
    check_type("start", start, Mapping | Position | None, "a dict of a card, dice and rolls_left")
    options: Any = start
    if isinstance(start, Mapping):
        options = {key: value for key, value in start.items() if value is not None}
        for key, parse in (("dice", parse_dice), ("card", parse_card)):
            if isinstance(options.get(key), str):
                options[key] = parse(options[key], rules)
    return check_position(options, rules) if options else None


def as_options(start: Position) -> dict[str, Any]:
    return {
        "dice": list(start.dice) or None,
        "rolls_left": start.rolls_left,
        "card": dict(start.card),
        "yahtzee_bonuses": start.yahtzee_bonuses,
    }


def known_optimum(rules: Rules, start: Position | None, target: int | None) -> float | None:
    """`optimal_value`, or None if the game is too large to solve."""
    try:
        return optimal_value(rules, start, target)
    except TooLargeError:
        return None


def optimal_value(rules: Rules, start: Position | None, target: int | None = None) -> float:
    """The points that perfect play adds to the card on average, or its chance of the target."""
    if start is None:
        return Solver(rules, target).optimum
    hands = rulebook_of(start.rules).hands
    rolls = [hands.roll_number(start.dice)] if start.dice else np.arange(len(hands.rolls))
    games = Games(len(rolls), rules)
    games.begin_at(start)
    games.states[:, 0, engine.ROLL] = rolls
    values = best_values(state_values(rules, games.states[:, 0], target))
    return float(np.average(values, weights=hands.chances[rolls]))
