"""Q-learning by self-play, with a chart of its exact exploitability. It learns from wins alone.

Run: python examples/self_play.py [STEPS] [RULES], and watch it with: tensorboard --logdir runs
"""

import argparse
import time
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from yahtzee_agents import Charts

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("steps", nargs="?", type=int, default=5_000_000)
parser.add_argument("rules", nargs="?", default="tiny")
args = parser.parse_args()

GAMES, POINTS = 512, 5  # played at once; on each chart, after the first
ROUNDS = max(args.steps // GAMES // POINTS, 1) * POINTS

torch.manual_seed(0)
torch.set_num_threads(1)
random, games = np.random.default_rng(0), np.arange(GAMES)
envs: Any = gym.make_vec("YahtzeeSelfPlay-v0", GAMES, rules=args.rules, autoreset_mode="same_step")
inputs, actions = envs.single_observation_space.shape[0], envs.single_action_space.n
network = nn.Sequential(  # the logit of the mover's share of the win, after each action
    nn.Linear(inputs, 96), nn.SiLU(), nn.Linear(96, 96), nn.SiLU(), nn.Linear(96, actions)
)
optimizer = torch.optim.Adam(network.parameters())


class Agent:
    sees_table = True  # so that it is shown both cards

    @torch.no_grad()
    def logits(self, observations: Any, masks: Any) -> Any:
        logits = network(torch.as_tensor(observations))
        return logits.masked_fill(torch.as_tensor(masks) == 0, -torch.inf)

    def act(self, observations: Any, masks: Any) -> Any:
        return self.logits(observations, masks).argmax(dim=1).numpy()


agent, folder = Agent(), f"runs/self-play-{time.strftime('%Y%m%d-%H%M%S')}"
charts = Charts(folder, args.rules, 2000, ROUNDS * GAMES, rival="optimal", exploitability=True)
observations, info = envs.reset(seed=0)
for done in range(ROUNDS + 1):
    if done % (ROUNDS // POINTS) == 0:
        figures = charts.record(agent, done * GAMES)
        print(f"{done * GAMES:10,} steps   exploitability {figures['exploitability']:.4f}")

    seen, masks, movers = observations, info["action_mask"], info["current_player"]
    any_legal = (random.random(masks.shape) * masks).argmax(axis=1)
    moves = np.where(random.random(GAMES) < 0.25, any_legal, agent.act(seen, masks))
    observations, _, over, _, info = envs.step(moves)

    # Once the dice have passed to the rival, the mover's share is what the rival's leaves.
    best = agent.logits(observations, info["action_mask"]).amax(dim=1).sigmoid().numpy()
    shares = np.where(info["current_player"] == movers, best, 1 - best)
    targets = torch.as_tensor(np.where(over, info["rewards"][games, movers], shares))
    logits = network(torch.as_tensor(seen))[games, moves]
    optimizer.param_groups[0]["lr"] = 5e-3 * (1 - done / ROUNDS)
    optimizer.zero_grad()
    torch.autograd.backward(nn.functional.binary_cross_entropy_with_logits(logits, targets))
    optimizer.step()
