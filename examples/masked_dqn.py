"""A masked double DQN in plain torch, with the same charts as train.py.

Run: python examples/masked_dqn.py [STEPS] [RULES], and watch it with: tensorboard --logdir runs
"""

import argparse
import copy
import time
from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from yahtzee_agents import Charts, evaluate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("steps", nargs="?", type=int, default=500_000)
parser.add_argument("rules", nargs="?", default="tiny")
args = parser.parse_args()

STEPS, RULES = args.steps, args.rules
GAMES, POINTS_UNIT = 128, 20  # played at once; the network's values count in this many points

torch.manual_seed(0)
torch.set_num_threads(1)
random = np.random.default_rng(0)
envs: Any = gym.make_vec("Yahtzee-v0", GAMES, rules=RULES, autoreset_mode="SameStep")
inputs, actions = envs.single_observation_space.shape[0], envs.single_action_space.n
network = nn.Sequential(
    nn.Linear(inputs, 128), nn.SiLU(), nn.Linear(128, 128), nn.SiLU(), nn.Linear(128, actions)
)
target, optimizer = copy.deepcopy(network), torch.optim.Adam(network.parameters())


@torch.no_grad()
def dqn(observations: Any, masks: Any) -> Any:
    """The best legal moves. A function like this is an agent."""
    values = network(torch.as_tensor(observations))
    return values.masked_fill(torch.as_tensor(masks) == 0, -torch.inf).argmax(dim=1).numpy()


def learn(seen: Any, moves: Any, rewards: Any, over: Any, seen_next: Any, masks: Any) -> Any:
    with torch.no_grad():  # the mask matters here too: an illegal move's value is never learned
        to_come = target(seen_next)[range(len(moves)), dqn(seen_next, masks)] * ~over
    values = network(seen)[range(len(moves)), moves]
    loss = nn.functional.mse_loss(values, rewards.float() / POINTS_UNIT + to_come)
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    optimizer.step()
    for slow, fast in zip(target.parameters(), network.parameters(), strict=True):
        slow.data.lerp_(fast.data, 0.05)
    return loss


charts = Charts(f"runs/dqn-{time.strftime('%Y%m%d-%H%M%S')}", RULES, total_steps=STEPS)
replay: deque[tuple[Any, ...]] = deque(maxlen=1000)  # each entry is one step of every game
observations, info = envs.reset(seed=0)
rounds = max(STEPS // GAMES, 1)
for done in range(1, rounds + 1):
    masks, left = info["action_mask"], 1 - (done - 1) / rounds
    explores = random.random(GAMES) < 0.05 + 0.45 * left
    any_legal = (random.random(masks.shape) * masks).argmax(axis=1)
    moves, before = np.where(explores, any_legal, dqn(observations, masks)), observations
    observations, rewards, over, _, info = envs.step(moves)
    replay.append((before, moves, rewards, over, observations, info["action_mask"]))

    optimizer.param_groups[0]["lr"] = 3e-3 * left
    sample = [replay[i] for i in random.integers(len(replay), size=4)]
    loss = learn(*(torch.as_tensor(np.concatenate(part)) for part in zip(*sample, strict=True)))
    if (rounds - done) % max(rounds // 40, 1) == 0:
        charts.record(dqn, done * GAMES)
        charts.log({"train/loss": loss}, done * GAMES)

for agent in evaluate([dqn, "expert"], min(STEPS // 5, 100_000), seed=1, rules=RULES)["agents"]:
    (low, high), (least, most) = agent["ci95"], agent["regret_ci95"]
    print(f"{agent['name']:8} mean {low:.2f} to {high:.2f}, regret {least:.3f} to {most:.3f}")
