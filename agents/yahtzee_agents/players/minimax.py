"""`minimax`: perfect play for the win at a table of two, wherever the solver can reach."""

import numpy as np

from yahtzee_agents.players.protocol import best_legal
from yahtzee_agents.players.tactician.tactics import Tactician
from yahtzee_env import Rules
from yahtzee_env.game import engine
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.observation.decoding import as_batch, mdp_states_of, seat_blocks, seats_of
from yahtzee_env.planning.plies import is_in_turn, turns_left
from yahtzee_env.planning.value_tables import move_values
from yahtzee_env.solver.table_solver import SLOW_ENTRIES, Positions, move_shares, within_reach
from yahtzee_env.support.arrays import Array, Bools, Floats

_LAST_TURNS = 3  # are solved even where that is slow, which is rare
_ROUNDING = 5e-7  # a few steps of float32


def plays_exactly(rules: Rules, positions: Positions) -> Bools:
    """Whether `minimax` solves each position. If it does, it solves all that can follow."""
    book, (seats, mdp_states) = rulebook_of(rules), positions
    is_late = turns_left(book, seats[:, 0]) <= _LAST_TURNS
    is_small = within_reach(rules, positions)
    is_small |= is_late & within_reach(rules, positions, SLOW_ENTRIES)
    has_dice: Bools = mdp_states[:, engine.MDP_ROLL] != engine.NO_DICE
    return is_small & has_dice & is_in_turn(book, seats)


class Minimax(Tactician):
    """It plays as `tactician` before the end is within reach, and at tables of any other size."""

    def act(self, observations: Floats, masks: Bools) -> Array:
        layout = self._layout
        batch, masks = as_batch(observations, layout), np.atleast_2d(masks)
        if layout.count_seats(batch.shape[1]) != 2:
            return super().act(batch, masks)
        seats = seats_of(seat_blocks(batch, layout), layout)
        positions = Positions(seats, mdp_states_of(batch, layout))
        exact, actions = plays_exactly(self.rules, positions), np.zeros(len(batch), np.int64)
        if exact.any():
            actions[exact] = self._best_moves(positions.take(exact), masks[exact])
        if not exact.all():
            actions[~exact] = super().act(batch[~exact], masks[~exact])
        return actions

    def _best_moves(self, positions: Positions, masks: Bools) -> Array:
        """Among moves that win equally often, as in a game already decided, take the points."""
        shares = np.where(masks, move_shares(self.rules, positions), -np.inf)
        is_best = np.logical_and(masks, shares >= shares.max(axis=1, keepdims=True) - _ROUNDING)
        points = move_values(self._layout.rulebook, self._tables.value_table, positions.mdp_states)
        return best_legal(points, is_best)
