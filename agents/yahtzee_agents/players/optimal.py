"""`optimal`: the solver's best move."""

from yahtzee_agents.players.protocol import best_legal
from yahtzee_env.game.rules import Rules
from yahtzee_env.observation.decoding import true_batch
from yahtzee_env.planning.planner import move_values
from yahtzee_env.solver.values import exact_future
from yahtzee_env.support.arrays import Array, Bools, Floats


class OptimalAgent:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._future = exact_future(rules)

    def act(self, observations: Floats, masks: Bools) -> Array:
        return best_legal(move_values(self._future, true_batch(observations), self.rules), masks)
