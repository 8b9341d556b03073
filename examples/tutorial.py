"""From `gym.make` to a graded agent, with stock Stable-Baselines3.

Run: python examples/tutorial.py [STEPS], and watch it with: tensorboard --logdir runs
"""

import argparse
import time

import gymnasium as gym
from sb3_contrib import MaskablePPO

from yahtzee_agents import ChartsCallback, evaluate, make_vec_env
from yahtzee_env.solver import RecordRegret

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("steps", nargs="?", type=int, default=1_000_000)
steps = parser.parse_args().steps

# 1. Play a game at random. The wrapper says what the moves lost against perfect play.
env = RecordRegret(gym.make("Yahtzee-v0"))
observation, info = env.reset(seed=0)
over = False
while not over:
    observation, reward, over, _, info = env.step(env.action_space.sample(info["action_mask"]))
print(f"A random game: {info['score']} points, with a regret of {info['game_regret']:.0f}.")

# 2. Train on the native batch. A low gae_lambda matters most: dice make long returns noisy.
model = MaskablePPO(
    "MlpPolicy",
    make_vec_env(256),
    learning_rate=lambda left: 3e-3 * left,
    n_steps=16,
    batch_size=512,
    n_epochs=2,
    gamma=1.0,
    gae_lambda=0.3,
    ent_coef=0.02,
    vf_coef=0.01,  # the critic's errors are in points, which are large numbers
    seed=0,
)
charts = ChartsCallback(f"runs/tutorial-{time.strftime('%Y%m%d-%H%M%S')}", games=500)
model.learn(steps, charts)

# 3. Grade it beside others, on the same dice.
agents = {"mine": model, "greedy": "greedy", "ppo": "ppo"}
for result in evaluate(agents, games=1000, report="report")["agents"]:
    print(f"{result['name']:8} mean {result['mean']:6.1f}   regret {result['regret']:6.2f}")
print("report/index.html shows where the points go.")
