"""Tabular Q-learning on `tiny`. It is model-free: the model only numbers the positions.

Run: python examples/q_learning.py [STEPS]
"""

import argparse

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from yahtzee_agents import evaluate
from yahtzee_env import Model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("steps", nargs="?", type=int, default=5_000_000)
STEPS = parser.parse_args().steps
GAMES_AT_ONCE, EXPLORATION, REPORTS = 256, 0.5, 5

model, rng = Model("tiny"), np.random.default_rng(0)
q, visits = np.zeros((2, model.n_states, model.n_actions))


class TableAgent:
    def act(self, observations: NDArray[np.float32], masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        return np.asarray(np.where(masks, q[model.index(observations)], -np.inf).argmax(axis=1))


envs = gym.make_vec("Yahtzee-v0", GAMES_AT_ONCE, rules="tiny", autoreset_mode="same_step")
observations, info = envs.reset(seed=0)
states, masks = model.index(observations), info["action_mask"]
for report in range(1, REPORTS + 1):
    for _ in range(STEPS // REPORTS // GAMES_AT_ONCE):
        explores = rng.random((GAMES_AT_ONCE, 1)) < EXPLORATION
        appeal = np.where(explores, rng.random(masks.shape), q[states])
        actions = np.where(masks, appeal, -np.inf).argmax(axis=1)
        observations, rewards, terminated, _, info = envs.step(actions)
        moves, states, masks = (states, actions), model.index(observations), info["action_mask"]
        # Illegal moves are never tried, so their Q stays 0, and no legal move's is lower.
        targets = rewards + np.where(terminated, 0, q[states].max(axis=1))
        visits[moves] += 1
        q[moves] += (targets - q[moves]) / visits[moves] ** 0.7

    (result,) = evaluate({"q-learning": TableAgent()}, 10_000, rules="tiny")["agents"]
    low, high = result["regret_ci95"]
    steps = STEPS * report // REPORTS
    print(f"{steps:11,} steps   regret {result['regret']:.2f} ({low:.2f} to {high:.2f})")
