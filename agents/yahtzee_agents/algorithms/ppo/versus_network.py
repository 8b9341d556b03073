"""A network that plays to win: a frozen solitaire player, and a small one that corrects it.

The chance to win is a faint signal. Learning only the correction, and only for the last turns,
keeps its noise from undoing what the solitaire player knows.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from yahtzee_agents.algorithms.ppo.network import Features, Network
from yahtzee_agents.players.networks.acting import CorrectedAgent
from yahtzee_agents.players.networks.table_features import count_inputs, read_table
from yahtzee_agents.support.blas import one_thread


class VersusNetwork(Network):
    """Its critic gives the chance to win. At a larger table it plays against the leader."""

    def __init__(self, widths: Sequence[int], base: Network, last_turns: int) -> None:
        inputs = count_inputs(base.layout, base.actor.in_features)
        super().__init__(base.layout.rulebook.rules, widths, base.merges_keeps, inputs)
        self.value_unit = 1.0
        self.base = base.requires_grad_(False)
        self.last_turns = last_turns

    def as_agent(self) -> CorrectedAgent:
        return CorrectedAgent(self.base.in_numpy(), self.in_numpy(), self.last_turns)

    def read(self, observations: Tensor) -> Features:
        batch = observations.detach().cpu().numpy()
        with one_thread():
            features = read_table(self.base.in_numpy(), batch, self.last_turns, self.merges_keeps)
        return Features(*(torch.as_tensor(part, device=self.device) for part in features))

    def hidden(self, inputs: Tensor) -> Tensor:
        """Half the units are scaled by the lead, the last input: what is right when ahead is
        mostly the opposite of what is right when behind, so each teaches the other."""
        plain, gated = super().hidden(inputs).tensor_split(2, dim=1)
        return torch.cat([plain, gated * inputs[:, -1:]], dim=1)

    def values(self, hidden: Tensor, prior_values: Tensor) -> Tensor:
        return torch.sigmoid(prior_values + self.critic(hidden)[:, 0])
