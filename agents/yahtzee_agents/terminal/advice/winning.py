"""The chance to win after each move, as `tactician` estimates it."""

from collections.abc import Sequence

import numpy as np

from yahtzee_agents.players.tactician.distributions import load_distributions
from yahtzee_agents.players.tactician.tactics import SEAT_FIELDS, scoring_move_wins
from yahtzee_agents.terminal.advice.ranking import ROUNDING, QFunction
from yahtzee_env import Position
from yahtzee_env.game.batch import new_states
from yahtzee_env.game.position import place
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.observation.decoding import mdp_states_of
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.lattice import new_turns
from yahtzee_env.planning.scoring_moves import plan_moves
from yahtzee_env.support.arrays import Floats


def turns_left(position: Position) -> int:
    return len(position.rules.boxes) - len(position.card)


def is_last_turn(position: Position, rivals: Sequence[Position]) -> bool:
    """Whether the game ends with this turn, which makes the chances exact."""
    return turns_left(position) == 1 and not any(map(turns_left, rivals))


def chance_to_win(position: Position, rivals: Sequence[Position]) -> QFunction:
    """Each move's expected share of the win. Raises TooLargeError if the table would not fit."""
    rules, book = position.rules, rulebook_of(position.rules)
    table = new_states(book, 1, 1 + len(rivals))[0]
    for player, state in zip([position, *rivals], table, strict=True):
        place(player, book, state)
    seats = table[:, None, SEAT_FIELDS]
    wins = scoring_move_wins(book, load_distributions(rules), seats, win_per_point=0)
    wins[wins > 1 - ROUNDING] = 1

    def chance(observations: Floats) -> Floats:
        states = mdp_states_of(observations, layout_of(rules))
        for_each = np.repeat(wins, len(states), axis=0)
        return plan_moves(book, states, for_each, new_turns(book))[0]

    return chance
