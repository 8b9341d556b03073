"""`optimal`: the solver's best move."""

from yahtzee_agents.players.protocol import best_legal
from yahtzee_env.game.rules import Rules
from yahtzee_env.observation.decoding import situations_of
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.planner import move_values
from yahtzee_env.solver.values import exact_future
from yahtzee_env.support.arrays import Array, Bools, Floats


class OptimalAgent:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._future = exact_future(rules)

    def act(self, observations: Floats, masks: Bools) -> Array:
        layout = layout_of(self.rules)
        situations = situations_of(observations, layout)
        return best_legal(move_values(layout.rulebook, self._future, situations), masks)
