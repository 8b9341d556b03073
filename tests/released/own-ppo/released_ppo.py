"""The class that trained `stopped-run`, whose `run.json` has a digest of this file."""

from torch import nn

from yahtzee_agents import PPO


class Mine(PPO):
    def make_trunk(self, inputs):
        return nn.Sequential(nn.Linear(inputs, 8), nn.BatchNorm1d(8), nn.SiLU())
