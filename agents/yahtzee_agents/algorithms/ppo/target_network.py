"""A network that plays for a target score."""

from collections.abc import Sequence

import torch
from torch import Tensor

from yahtzee_agents.algorithms.ppo.network import Features, Network
from yahtzee_agents.players.networks.acting import TargetAgent, check_sees_target
from yahtzee_agents.players.networks.mlp import PRIOR_PER_BOX
from yahtzee_env import Rules
from yahtzee_env.observation.layout import layout_of

_SPREAD_PER_TURN = 0.3  # as a share of the most that any box pays


class TargetNetwork(Network):
    """It also reads the points still needed, and its critic gives the chance to get them.

    The critic's output is the points to come, and the chance is an S-shaped curve in their lead
    over those needed. So what it learns for one target carries over to the others.
    """

    def __init__(self, rules: Rules, widths: Sequence[int], merges: bool, target: int) -> None:
        super().__init__(rules, widths, merges, layout_of(rules).size + 1)
        self.value_unit, self.target = 1.0, target

    def as_agent(self) -> TargetAgent:
        return TargetAgent(self.in_numpy(), self.merges_keeps, self.target)

    def read(self, observations: Tensor) -> Features:
        check_sees_target(observations.shape[1], self.layout, self.target)
        features = super().read(observations)
        layout = self.layout
        needed = observations[:, -1] * layout.total_scale / layout.points_scale
        turns_left = observations[:, layout.slices["turns_left"].start] * layout.rulebook.n_boxes
        spread = _SPREAD_PER_TURN * turns_left.clamp(min=1).sqrt()
        priors = torch.stack([PRIOR_PER_BOX * turns_left - needed, spread], dim=1)
        return features._replace(inputs=observations, prior_values=priors)

    def values(self, hidden: Tensor, prior_values: Tensor) -> Tensor:
        lead, spread = prior_values.T
        return torch.sigmoid((lead + self.critic(hidden)[:, 0]) / spread)
