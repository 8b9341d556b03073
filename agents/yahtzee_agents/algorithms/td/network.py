"""`td`'s networks in torch."""

import torch
from torch import Tensor, nn

from yahtzee_agents.algorithms.layers import Module, Trunk, initialise
from yahtzee_agents.players.networks.td.architecture import CardValues
from yahtzee_agents.players.networks.td.values import card_value
from yahtzee_env import Cards
from yahtzee_env.observation.layout import Layout
from yahtzee_env.support.arrays import Array, Floats

_HEAD_GAIN = 0.05


class ValueNetwork(Module):
    def __init__(self, architecture: CardValues, layout: Layout) -> None:
        super().__init__()
        self.bonus_chances = architecture.bonus_chances
        inputs, outputs = architecture.sizes(layout)
        self.trunk = Trunk(inputs, architecture.net_arch)
        self.head = nn.Linear(architecture.net_arch[-1], outputs)
        initialise(self.trunk, (self.head, _HEAD_GAIN))
        if architecture.base_net_arch is not None:
            base = ValueNetwork(architecture.base(), layout)
            self.base = base.requires_grad_(False)
            count = architecture.curves  # the curves' centres start apart, to break their symmetry
            self.head.bias.data[count : 2 * count] = torch.linspace(-1, 1, count + 2)[1:-1]

    def card_value(self, cards: Cards) -> Floats:
        return card_value(self.outputs, self.bonus_chances, cards)

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.head.weight.device)

    def forward(self, features: Floats) -> Tensor:
        outputs: Tensor = self.head(self.trunk(self.tensor(features)))
        return outputs

    def outputs(self, features: Floats) -> Floats:
        with torch.inference_mode():
            outputs: Tensor = self.head(self.trunk.infer(self.tensor(features)))
        return outputs.cpu().numpy()
