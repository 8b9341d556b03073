"""Players that do not learn."""

import contextlib
from collections.abc import Callable

from yahtzee_agents.players.heuristics.casual import CasualAgent
from yahtzee_agents.players.heuristics.expert import ExpertAgent
from yahtzee_agents.players.heuristics.greedy import GreedyAgent
from yahtzee_agents.players.heuristics.random import RandomAgent
from yahtzee_agents.players.protocol import Agent, CannotPlayError
from yahtzee_env import Rules

# The heuristic players, weakest first, each made from the rules and a seed.
BASELINES: dict[str, Callable[[Rules, int | None], Agent]] = {
    "random": lambda rules, seed: RandomAgent(seed),
    "greedy": lambda rules, seed: GreedyAgent(rules),
    "casual": lambda rules, seed: CasualAgent(rules),
    "expert": lambda rules, seed: ExpertAgent(rules),
}


def baselines_for(rules: Rules, seed: int) -> dict[str, Agent]:
    """The baselines that can play the game."""
    agents = {}
    for name, make in BASELINES.items():
        with contextlib.suppress(CannotPlayError):
            agents[name] = make(rules, seed)
    return agents
