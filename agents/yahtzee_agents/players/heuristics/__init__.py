"""Players that do not learn."""

from collections.abc import Callable

from yahtzee_agents.players.heuristics.casual import CasualAgent
from yahtzee_agents.players.heuristics.lookahead import ExpertAgent, GreedyAgent
from yahtzee_agents.players.heuristics.random import RandomAgent
from yahtzee_agents.players.protocol import Agent
from yahtzee_env.game.rules import Rules

# The heuristic players, weakest first, each made from the rules and a seed.
BASELINES: dict[str, Callable[[Rules, int | None], Agent]] = {
    "random": lambda rules, seed: RandomAgent(seed),
    "greedy": lambda rules, seed: GreedyAgent(rules),
    "casual": lambda rules, seed: CasualAgent(rules),
    "expert": lambda rules, seed: ExpertAgent(rules),
}
