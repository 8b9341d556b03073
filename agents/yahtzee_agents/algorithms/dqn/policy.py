"""PPO's network as the duelling Q-network of an SB3 policy."""

from typing import Any

import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor

from yahtzee_agents.algorithms.dqn.advantages import Choices, advantages
from yahtzee_agents.algorithms.ppo.building import BuildsOurNetwork
from yahtzee_agents.algorithms.ppo.network import Network
from yahtzee_agents.players.networks.mlp import ADVANTAGE_SCALE, outputs_of
from yahtzee_env.observation.decoding import legal_moves


class MaskedQNetwork(BasePolicy):
    """Q is the critic's value plus the move's advantage, in the network's `value_unit`.

    Illegal moves and duplicate keeps have a Q of -inf. The best move is the one with the actor's
    highest output, so these weights play in the same way as PPO's.
    """

    def __init__(self, network: Network, *spaces: Any) -> None:
        super().__init__(*spaces)
        self.network = network

    def forward(self, observations: Tensor) -> Tensor:
        values, gains = self.parts(observations)
        return torch.add(values[:, None], gains, alpha=ADVANTAGE_SCALE)

    def parts(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The values, and the advantages before they are scaled."""
        network, layout = self.network, self.network.layout
        features = network.read(observations.float())
        offered = legal_moves(observations.cpu().numpy(), layout)
        offered &= features.prior_logits.cpu().numpy() == 0
        choices = Choices(outputs_of(layout.rulebook), features.rolls.cpu().numpy(), offered)
        hidden = network.hidden(features.inputs)
        values = network.values(hidden, features.prior_values) / network.value_unit
        return values, advantages(network.actor, hidden, choices)

    def _predict(self, observation: PyTorchObs, deterministic: bool = True) -> Tensor:
        assert isinstance(observation, Tensor)
        return self.parts(observation)[1].argmax(1)


class MaskedDQNPolicy(BuildsOurNetwork, DQNPolicy):
    def make_q_net(self) -> Any:
        return MaskedQNetwork(self.new_network(), self.observation_space, self.action_space)

    def _build(self, lr_schedule: Schedule) -> None:
        super()._build(lr_schedule)
        network: Any = self.q_net.network
        self.optimizer = self.new_optimizer(network, lr_schedule(1))
