"""`optimal`: the solver's best move."""

from yahtzee_agents.agent import best_legal
from yahtzee_env.arrays import Array, Bools, Floats
from yahtzee_env.rules import Rules
from yahtzee_env.solver import Solver


class OptimalAgent:
    def __init__(self, rules: Rules) -> None:
        self._solver = Solver(rules)

    def act(self, observations: Floats, masks: Bools) -> Array:
        return best_legal(self._solver.move_values(observations), masks)
