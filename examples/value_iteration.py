"""Solve `tiny` by value iteration on its whole table, and check the result against the solver.

Run: python examples/value_iteration.py [GAMES]
"""

import argparse

import numpy as np
from numpy.typing import NDArray

from yahtzee_agents import evaluate
from yahtzee_env import Model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("games", nargs="?", type=int, default=10_000)
games = parser.parse_args().games

model = Model("tiny")
mdp = model.tabulate()
values, change, sweeps = np.zeros(model.n_states), np.inf, 0
while change > 1e-9:
    q = np.zeros((model.n_states, model.n_actions))
    returns = mdp.rewards + values[mdp.next_states]
    np.add.at(q, (mdp.states, mdp.actions), mdp.probabilities * returns)
    best = q.max(axis=1)  # an illegal move's Q stays 0, and no legal move's is lower
    values, change, sweeps = best, np.abs(best - values).max(), sweeps + 1
print(f"{mdp}. After {sweeps} sweeps, a game is worth {mdp.start @ values:.4f}.")


class TableAgent:
    def act(self, observations: NDArray[np.float32], masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        return np.asarray(np.where(masks, q[model.index(observations)], -np.inf).argmax(axis=1))


result = evaluate({"value iteration": TableAgent()}, games, rules="tiny")
print(f"The solver says {result['optimum']:.4f}. Regret: {result['agents'][0]['regret']:.4f}")
