"""`td`'s networks: one for a card's value, and one that builds on it for the chance to win."""

import torch
from torch import Tensor

from yahtzee_agents.players.networks.architecture import CardValues
from yahtzee_agents.players.networks.layers import Module, Trunk, linear
from yahtzee_agents.players.networks.td.bonus_chances import HIT_RATES
from yahtzee_agents.players.networks.td.planners import CardPlanner, WinPlanner
from yahtzee_agents.players.networks.td.values import card_columns, card_value
from yahtzee_agents.players.networks.td.win_chances import OUTPUTS_FOR_A_CURVE, count_pair_features
from yahtzee_agents.support.isolation import playing
from yahtzee_env import Cards, Rules
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.support.arrays import Array, Floats

_HEAD_GAIN = 0.05


class ValueNetwork(Module):
    def __init__(self, architecture: CardValues, rules: Rules) -> None:
        super().__init__()
        self.architecture, self.rules, layout = architecture, rules, layout_of(rules)
        inputs, outputs = len(card_columns(layout)) + len(HIT_RATES) * architecture.bonus_chances, 1
        if architecture.base_net_arch is not None:
            inputs, outputs = count_pair_features(layout), OUTPUTS_FOR_A_CURVE * architecture.curves
        self.trunk = Trunk(inputs, architecture.net_arch)
        self.head = linear(architecture.net_arch[-1], outputs, _HEAD_GAIN)
        if architecture.base_net_arch is not None:
            self.base = ValueNetwork(architecture.base(), rules).requires_grad_(False)
            count = architecture.curves  # the curves' centres start apart, to break their symmetry
            self.head.bias.data[count : 2 * count] = torch.linspace(-1, 1, count + 2)[1:-1]

    def as_agent(self) -> CardPlanner:
        """It caches the cards' values, so make another one after the weights change."""
        if self.architecture.base_net_arch is None:
            return CardPlanner(self.rules, self.card_value)
        turns = self.architecture.search_turns
        return WinPlanner(self.rules, self.base.card_value, self.predict, turns)

    def card_value(self, cards: Cards) -> Floats:
        return card_value(self.predict, self.architecture.bonus_chances, cards)

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.head.weight.device)

    def forward(self, features: Floats) -> Tensor:
        outputs: Tensor = self.head(self.trunk(self.tensor(features)))
        return outputs

    def predict(self, features: Floats) -> Floats:
        with playing():
            return self.forward(features).cpu().numpy()
