"""`greedy`: plans the turn exactly, and ignores later turns."""

import numpy as np

from yahtzee_agents.players.protocol import best_legal
from yahtzee_env import Cards, Rules
from yahtzee_env.game.engine import MDP_BONUSES_LEFT, MDP_UPPER
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.observation.decoding import mdp_states_of
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.value_functions import estimate_move_values, memoized
from yahtzee_env.support.arrays import Array, Bools, Floats

_SAME_WITHIN = 1e-4


def _tie_ranks(book: Rulebook) -> Array:
    """Ranks that break ties: first keeps, then upper boxes, then the boxes hardest to make."""
    ease = (book.hands.chances @ (book.points > 0)).round(12)
    ease[book.upper] = -1
    boxes = book.n_keep_actions + ease.argsort(kind="stable")
    return -np.argsort([*range(book.n_keep_actions), *boxes])


def _nothing_later(cards: Cards) -> int:
    """Not a lambda, so that an environment with this opponent can be pickled."""
    return 0


class GreedyAgent:
    """Plays for the most expected points this turn, bonuses aside."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._layout = layout_of(rules)
        self._value_function = memoized(self._layout.rulebook, _nothing_later)
        self._tie_ranks = _tie_ranks(self._layout.rulebook)

    def act(self, observations: Floats, masks: Bools) -> Array:
        states = mdp_states_of(observations, self._layout)
        # As if no bonus were left to win.
        states[:, [MDP_UPPER, MDP_BONUSES_LEFT]] = self.rules.upper_target, 0
        values = estimate_move_values(self._layout.rulebook, self._value_function, states)
        tied = values >= values.max(axis=1, keepdims=True) - _SAME_WITHIN
        return best_legal(np.where(tied, self._tie_ranks, -values.shape[1]), masks)
