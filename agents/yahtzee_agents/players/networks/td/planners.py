"""`td`'s networks as agents, which plan each turn on them."""

import numpy as np

from yahtzee_agents.players.networks.td.search import search
from yahtzee_agents.players.networks.td.values import Outputs
from yahtzee_agents.players.networks.td.win_chances import WinChances
from yahtzee_agents.players.protocol import best_legal
from yahtzee_env import Model, Rules
from yahtzee_env.game.engine import MDP_ROLL, NO_DICE
from yahtzee_env.observation.decoding import (
    SEAT_CARD,
    SEAT_SCORE,
    as_batch,
    mdp_states_of,
    seat_blocks,
    seats_of,
)
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.lattice import new_turns
from yahtzee_env.planning.plies import is_in_turn, turns_left
from yahtzee_env.planning.scoring_moves import plan_moves
from yahtzee_env.planning.value_functions import ValueFunction, estimate_scoring_moves
from yahtzee_env.support.arrays import Array, Bools, Floats

# Among moves that win equally often, as in a game already decided, take the points.
WIN_PER_POINT = 2e-6
_BLOCK = 128  # states at a time, so that their afterstates' activations fit the processor's cache


class CardPlanner:
    """Plays for points. It caches the network's values, so it is soon as fast as a table lookup."""

    model_based = True

    def __init__(self, rules: Rules, value: ValueFunction) -> None:
        self.rules, self._model = rules, Model(rules, strict=False)
        self.value_function = self._model.remember(value)

    def act(self, observations: Floats, masks: Bools) -> Array:
        return best_legal(self._model.plan(observations, self.value_function), masks)

    def opinion(self, observations: Floats, masks: Bools) -> dict[str, Array]:
        return {"move_values": self._model.plan(observations, self.value_function)}


class WinPlanner(CardPlanner):
    """Plays for the win. Among several rivals, it multiplies its chances to beat each."""

    sees_table = True

    def __init__(
        self, rules: Rules, base: ValueFunction, outputs: Outputs, search_turns: int
    ) -> None:
        super().__init__(rules, base)
        self._layout, self._search_turns = layout_of(rules), search_turns
        self._chances = WinChances(rules, self.value_function, outputs)

    def win_chances(self, observations: Floats) -> Floats:
        """[observation, action]: the share of the win to expect; -inf if illegal."""
        layout, book = self._layout, self._layout.rulebook
        states, turns = mdp_states_of(observations, layout), new_turns(book)
        seats = seats_of(seat_blocks(observations, layout), layout)
        out = np.empty((len(observations), book.n_actions), np.float32)
        for start in range(0, len(observations), _BLOCK):
            rows = slice(start, start + _BLOCK)
            moves, points = estimate_scoring_moves(book, self.value_function, states[rows])
            own, *rivals = seats[rows].transpose(1, 0, 2)
            wins = np.ones_like(points)
            for rival in rivals:
                lead = own[:, SEAT_SCORE] - rival[:, SEAT_SCORE]
                wins *= self._chances.after(moves, rival[:, SEAT_CARD], lead[None])[0]
            if len(rivals) == 1:
                moves_now = (states[rows, MDP_ROLL] != NO_DICE) & is_in_turn(book, seats[rows])
                for i in np.flatnonzero(moves_now & (turns_left(book, own) <= self._search_turns)):
                    wins[i] = search(book, self._chances, tuple(seats[start + i].ravel().tolist()))
            values = wins + WIN_PER_POINT * points
            out[rows] = plan_moves(book, states[rows], values, turns)[0]
        return out

    def act(self, observations: Floats, masks: Bools) -> Array:
        batch = as_batch(observations, self._layout)
        if not len(batch) or self._layout.count_seats(batch.shape[1]) < 2:  # nobody to beat
            return super().act(observations, masks)
        return best_legal(self.win_chances(batch).reshape(np.shape(masks)), masks)

    def opinion(self, observations: Floats, masks: Bools) -> dict[str, Array]:
        if self._layout.count_seats(observations.shape[1]) < 2:
            return super().opinion(observations, masks)
        return {"win_chances": self.win_chances(observations).clip(max=1)}
