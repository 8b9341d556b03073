"""`optimal`: the solver's best move, for the target if there is one and otherwise for points."""

import numpy as np

from yahtzee_agents.players.protocol import CannotPlayError, best_legal
from yahtzee_env import Rules
from yahtzee_env.observation.decoding import as_batch, has_target, mdp_states_of, needed_of
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.value_tables import move_values
from yahtzee_env.solver.cache import TooLargeError
from yahtzee_env.solver.points import exact_value_table
from yahtzee_env.solver.targets import target_values
from yahtzee_env.support.arrays import Array, Bools, Floats


class OptimalAgent:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._value_table = exact_value_table(rules)

    def act(self, observations: Floats, masks: Bools) -> Array:
        layout = layout_of(self.rules)
        batch = as_batch(observations, layout)
        states = mdp_states_of(batch, layout)
        if has_target(batch, layout):
            try:
                chances = target_values(self.rules, states, needed_of(batch, layout))
            except TooLargeError as error:
                raise CannotPlayError(str(error)) from None
            # Break ties in chance by points, as when the target is already won or lost.
            chances = np.where(masks, chances, -np.inf)
            masks = np.logical_and(masks, chances == chances.max(axis=1, keepdims=True))
        return best_legal(move_values(layout.rulebook, self._value_table, states), masks)
