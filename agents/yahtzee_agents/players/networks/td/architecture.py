"""The sizes of `td`'s networks."""

from functools import partial
from typing import Annotated

from pydantic import Field

from yahtzee_agents.players.networks.architecture import Architecture, Shapes, layer_shapes
from yahtzee_agents.players.networks.mlp import Weights
from yahtzee_agents.players.networks.td.bonus_chances import HIT_RATES
from yahtzee_agents.players.networks.td.planners import CardPlanner, WinPlanner, numpy_network
from yahtzee_agents.players.networks.td.values import card_columns, card_value
from yahtzee_agents.players.networks.td.win_chances import OUTPUTS_FOR_A_CURVE, count_pair_features
from yahtzee_agents.players.protocol import Agent
from yahtzee_agents.support.schema import Whole
from yahtzee_env import Rules
from yahtzee_env.observation.layout import Layout

CurveCount = Annotated[Whole, Field(ge=1, le=64)]
SearchTurns = Annotated[Whole, Field(ge=0, le=8)]


class CardValues(Architecture):
    """A value network for cards, or on top of one as its base, a network for the chance to win."""

    curves: CurveCount = 1
    search_turns: SearchTurns = 0  # the last turns of a game of two, in which it searches
    bonus_chances: bool = False  # whether the network for cards has those inputs too

    def _card_inputs(self, layout: Layout) -> int:
        return len(card_columns(layout)) + len(HIT_RATES) * self.bonus_chances

    def sizes(self, layout: Layout) -> tuple[int, int]:
        """The inputs and outputs of the network that learns."""
        if self.base_net_arch is None:
            return self._card_inputs(layout), 1
        return count_pair_features(layout), OUTPUTS_FOR_A_CURVE * self.curves

    def shapes(self, layout: Layout) -> Shapes:
        if self.base_net_arch is not None:
            inputs = self._card_inputs(layout)
            yield from layer_shapes("base.", inputs, self.base_net_arch, {"head": 1})
        inputs, outputs = self.sizes(layout)
        yield from layer_shapes("", inputs, self.net_arch, {"head": outputs})

    def agent(self, weights: Weights, rules: Rules) -> Agent:
        for_cards = numpy_network(weights, "" if self.base_net_arch is None else "base.")
        value = partial(card_value, for_cards, self.bonus_chances)
        if self.base_net_arch is None:
            return CardPlanner(rules, value)
        return WinPlanner(rules, value, numpy_network(weights), self.search_turns)
