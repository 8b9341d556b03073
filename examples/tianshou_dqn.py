"""Tianshou's DQN on `tiny`, with masks, then graded. Run: python tianshou_dqn.py [STEPS]"""

import argparse
import sys

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import NDArray
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

from yahtzee_agents import evaluate
from yahtzee_env.wrappers import FixedInfo, MaskInObservation

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("steps", nargs="?", type=int, default=50_000)
steps = parser.parse_args().steps

np.random.seed(0)
torch.manual_seed(0)
torch.set_num_threads(1)

envs = DummyVectorEnv(
    [lambda: FixedInfo(MaskInObservation(gym.make("YahtzeeTiny-v0"), "obs", "mask"))] * 16
)
envs.seed(0)
seen, actions = envs.observation_space[0], envs.action_space[0]  # of the unwrapped game
network = Net(state_shape=seen.shape, action_shape=int(actions.n), hidden_sizes=[128, 128])
policy = DiscreteQLearningPolicy(model=network, action_space=actions, eps_training=0.2)
dqn = DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-3), gamma=1, target_update_freq=100)
collector = Collector(dqn, envs, VectorReplayBuffer(steps, len(envs)), exploration_noise=True)
dqn.run_training(
    OffPolicyTrainerParams(
        training_collector=collector,
        max_epochs=1,
        epoch_num_steps=steps,
        collection_step_num_env_steps=160,
        update_step_num_gradient_steps_per_sample=0.1,
        batch_size=128,
        show_progress=sys.stderr.isatty(),
        verbose=False,
    )
)


class Trained:
    def act(self, observations: NDArray[np.float32], masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        return np.asarray(policy(Batch(obs=Batch(obs=observations, mask=masks), info={})).act)


result = evaluate({"dqn": Trained()}, rules="tiny")
(agent,) = result["agents"]
print(f"mean {agent['mean']:.2f} ± {agent['ci95'][1] - agent['mean']:.2f}", end=", ")
print(f"regret {agent['regret']:.2f}, perfect play {result['optimum']:.2f}")
