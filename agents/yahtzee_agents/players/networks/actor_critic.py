"""The architecture of a policy network with a critic."""

from typing import Annotated

from pydantic import Field

from yahtzee_agents.players.networks.acting import CorrectedAgent, NetworkAgent, TargetAgent
from yahtzee_agents.players.networks.architecture import Architecture, Shapes, layer_shapes
from yahtzee_agents.players.networks.mlp import Mlp, Weights, count_outputs
from yahtzee_agents.players.networks.table_features import count_inputs
from yahtzee_agents.players.protocol import Agent
from yahtzee_agents.support.schema import Target, Whole
from yahtzee_env import Rules
from yahtzee_env.game.settings import MAX_BOXES
from yahtzee_env.observation.layout import Layout, layout_of


class ActorCritic(Architecture):
    merge_duplicate_keeps: bool = True
    # The number of final turns in which a table player corrects its base.
    last_turns: Annotated[Whole, Field(ge=1, le=MAX_BOXES)] = MAX_BOXES
    target: Target | None = None  # the score that it learned to reach

    def shapes(self, layout: Layout) -> Shapes:
        inputs = layout.size + (self.target is not None)
        heads = {"actor": count_outputs(layout.rulebook), "critic": 1}
        if self.base_net_arch is not None:
            yield from layer_shapes("base.", inputs, self.base_net_arch, heads)
            inputs = count_inputs(layout, self.base_net_arch[-1])
        yield from layer_shapes("", inputs, self.net_arch, heads)

    def agent(self, weights: Weights, rules: Rules) -> Agent:
        network, merges = Mlp(weights, layout_of(rules)), self.merge_duplicate_keeps
        if self.target is not None:
            return TargetAgent(network, merges, self.target)
        if self.base_net_arch is None:
            return NetworkAgent(network, merges)
        base = Mlp(weights, network.layout, "base.")
        return CorrectedAgent(base, network, self.last_turns, merges)
