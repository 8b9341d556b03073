"""PPO with a network, a reward and a loss of your own.

Run, in the project's folder: python train.py --set algorithm=examples.my_ppo:MyPPO
Compare it with ours:         yahtzee sweep examples/my_ppo_sweep.yaml
"""

import torch
from torch import Tensor, nn

from yahtzee_agents import PPO, Batch
from yahtzee_env import observation_slices


class MyTrunk(nn.Module):
    """Centres the inputs, and has an auxiliary head that predicts each action's advantage."""

    def __init__(self, layers: nn.Module, width: int, actions: int) -> None:
        super().__init__()
        self.layers = layers
        self.advantages = nn.Linear(width, actions)

    def forward(self, observations: Tensor) -> Tensor:
        features: Tensor = self.layers(observations - 0.3)
        return features


class MyPPO(PPO):
    def make_trunk(self, inputs: int) -> nn.Module:
        actions = 2**self.rules.dice - 1 + len(self.rules.boxes)
        self.trunk = MyTrunk(super().make_trunk(inputs), self.net_arch[-1], actions)
        self.parts = dict(observation_slices(self.rules))
        return self.trunk

    def shape_rewards(
        self, rewards: Tensor, observations: Tensor, next_observations: Tensor
    ) -> Tensor:
        """Pay part of the upper bonus in advance, and take it back when the bonus is decided.

        Over a game the changes add up to 0, so the best policy stays the same.
        """
        return rewards + self.advance(next_observations) - self.advance(observations)

    def advance(self, observations: Tensor) -> Tensor:
        progress = observations[:, self.parts["upper_total"].start]  # from 0 to 1
        is_playing = observations[:, self.parts["turns_left"].start] > 0
        return torch.where(is_playing & (progress < 1), self.rules.upper_bonus * progress / 2, 0)

    def loss(self, batch: Batch) -> Tensor:
        predicted = self.trunk.advantages(batch.features).gather(1, batch.actions[:, None])[:, 0]
        error = nn.functional.mse_loss(predicted, batch.advantages / batch.advantages.std())
        self.metrics["train/auxiliary_loss"] = error
        return super().loss(batch) + 0.05 * error
