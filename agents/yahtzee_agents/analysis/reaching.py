"""The exact chance to reach a target after each move."""

import numpy as np

from yahtzee_agents.analysis.ranking import QFunction
from yahtzee_env import Position
from yahtzee_env.game.engine import MDP_CARD
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.scoring import score_box, with_box
from yahtzee_env.game.targets import points_within_reach
from yahtzee_env.observation.decoding import legal_moves, mdp_states_of
from yahtzee_env.observation.encoding import mdp_state_of
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.solver.targets import target_values
from yahtzee_env.support.arrays import Floats


def chance_to_reach(position: Position, target: int) -> QFunction:
    rules, layout, needed = position.rules, layout_of(position.rules), target - position.score
    card = mdp_state_of(position, rules)[:, MDP_CARD]
    (fewest,), (most,) = points_within_reach(layout.rulebook, card)

    def chance(observations: Floats) -> Floats:
        if not fewest < needed <= most:  # no move changes the result, so no table is needed
            return np.where(legal_moves(observations, layout), float(needed <= fewest), -np.inf)
        states = mdp_states_of(observations, layout)
        return target_values(rules, states, np.full(len(states), needed))

    return chance


def _sure_points(position: Position) -> int:
    """The points that are guaranteed: the best box for these dice, and each other box's minimum."""
    book, sure = rulebook_of(position.rules), 0
    roll, _, filled, upper, bonuses = mdp_state_of(position, book.rules)[0].tolist()
    for box in map(book.names.index, position.offers()):
        _, earned, *rest = score_box(book.book, roll, box, filled, upper, bonuses)
        (fewest,), _ = points_within_reach(book, np.array([[with_box(filled, box), *rest]]))
        sure = max(sure, earned + fewest)
    return sure


def verdict(position: Position, target: int, best_chance: float) -> str | None:
    """Whether the target is reached, certain or out of reach, or None while it is open.

    A chance of 1 may be the result of rounding, so certainty is decided by counting points.
    """
    if position.score >= target:
        return "reached"
    if position.score + _sure_points(position) >= target:
        return "certain"
    return None if best_chance else "out_of_reach"
