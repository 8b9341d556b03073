"""Our networks as an SB3 policy, so that all of SB3's own tools work on them."""

from typing import Any

from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from yahtzee_agents.algorithms.ppo.building import BuildsOurNetwork
from yahtzee_agents.algorithms.ppo.network import Network
from yahtzee_env.observation.decoding import legal_moves


class YahtzeePolicy(BuildsOurNetwork, MaskableActorCriticPolicy):
    __module__ = "yahtzee_agents.ppo.policy"  # saved models name it, so it never moves

    @property
    def network(self) -> Network:
        return self.mlp_extractor  # type: ignore[return-value]

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        """Where a caller such as SB3's own `evaluate_policy` brings no masks, read them."""
        if action_masks is None:
            action_masks = legal_moves(obs.cpu().numpy(), self.network.layout)
        return super().get_distribution(obs, action_masks)

    def _build(self, lr_schedule: Schedule) -> None:
        # The network gives logits and values itself, so SB3's own heads pass them through.
        self.action_net = self.value_net = nn.Identity()  # type: ignore[assignment]
        self.adopt(self.new_network(), lr_schedule(1))

    def adopt(self, network: Network, learning_rate: float) -> None:
        """Use `network` from now on, with a new optimiser."""
        self.mlp_extractor = network  # type: ignore[assignment]
        self.optimizer = self.new_optimizer(network, learning_rate)
