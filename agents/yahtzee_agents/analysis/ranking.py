"""The moves in a position, best first."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from yahtzee_env import Position, Rules, describe_move
from yahtzee_env.game.engine import new_states
from yahtzee_env.game.position import place
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.observation.encoding import mdp_state_of, observations_of, states_in
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.solver.points import exact_values
from yahtzee_env.support.arrays import Array, Floats, Ints

# Maps observations of the player's card to values [observation, action], which are -inf if illegal.
QFunction = Callable[[Floats], Floats]
ROUNDING = 2e-6  # values within this relative difference count as equal


def states_of(positions: Sequence[Position]) -> Ints:
    """The engine's state for each position."""
    book = rulebook_of(positions[0].rules)
    states = new_states(book, 1, len(positions))[0]
    for position, state in zip(positions, states, strict=True):
        place(position, book, state)
    return states  # type: ignore[no-any-return]


def value_moves(
    states: Ints, rules: Rules, value: QFunction | None, chance: QFunction | None
) -> tuple[Floats, Floats]:
    """Each move's expected points, and its chance of the goal, which is 1 without a goal."""
    observations, _ = observations_of(states_in(states, rulebook_of(rules)), layout_of(rules))
    points = value(observations) if value else exact_values(rules, states)
    chances = chance(observations) if chance else np.where(np.isfinite(points), 1, points)
    return points, chances


def best_moves(book: Rulebook, points: Floats, chances: Floats) -> Array:
    """Among the moves with the best chance, the one with the most expected points.

    A chance below 1 never ties with a certainty. In a tie on points, a box is preferred to a keep.
    """
    top = chances.max(axis=-1, keepdims=True)
    tied = chances >= np.where(top < 1, top * (1 - ROUNDING), 1)
    boxes_first = np.roll(np.arange(book.n_actions), book.n_boxes)
    return boxes_first[np.where(tied, points, -np.inf)[..., boxes_first].argmax(axis=-1)]  # type: ignore[no-any-return]


def rank_moves(
    position: Position,
    distinct: bool = True,
    value: QFunction | None = None,
    chance: QFunction | None = None,
) -> list[dict[str, Any]]:
    """The legal moves, ordered by `chance` if it is given, and then by expected points.

    `value` gives the points, and defaults to the solver. With `distinct`, actions that keep the
    same dice are listed once.
    """
    rules, book = position.rules, rulebook_of(position.rules)
    (points,), (chances,) = value_moves(mdp_state_of(position, rules), rules, value, chance)
    unranked = np.isfinite(points)
    if distinct:
        roll = book.hands.roll_number(position.dice)
        unranked[: book.n_keep_actions] &= book.hands.is_first_keep[roll]
    options = []
    while unranked.any():
        action = int(best_moves(book, points, np.where(unranked, chances, -np.inf)))
        unranked[action] = False
        option = {
            "action": action,
            "move": describe_move(action, position),
            "value": float(points[action]),
            "regret": float(points.max() - points[action]),
        }
        options.append(option | ({"chance": float(chances[action])} if chance else {}))
    return options
