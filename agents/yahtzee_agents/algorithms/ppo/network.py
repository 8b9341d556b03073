"""The networks: an MLP whose trunk the actor and the critic share.

The actor has one output for each hand that can be kept, not for each set of dice positions. So
what it learns about keeping 4 4 4 holds in every roll that has them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from yahtzee_agents.algorithms.layers import Module, Trunk, initialise
from yahtzee_agents.players.networks.acting import NetworkAgent
from yahtzee_agents.players.networks.mlp import (
    NEVER,
    PRIOR_PER_BOX,
    Mlp,
    count_outputs,
    outputs_of,
)
from yahtzee_env import Rules
from yahtzee_env.observation.layout import layout_of


class Features(NamedTuple):
    """A network's inputs, and the priors that its outputs are added to. None of it is learned."""

    inputs: Tensor
    rolls: Tensor
    prior_logits: Tensor
    prior_values: Tensor


class Network(Module):
    """Plays solitaire. Its critic gives the points still to come."""

    output_of: Tensor
    repeat_logits: Tensor
    die_codes: Tensor
    roll_of_code: Tensor

    def __init__(
        self, rules: Rules, widths: Sequence[int], merge_duplicate_keeps: bool, inputs: int = 0
    ) -> None:
        super().__init__()
        self.layout = layout_of(rules)
        book, inputs = self.layout.rulebook, inputs or self.layout.size
        self.value_unit: float = self.layout.points_scale  # of the critic's outputs, and its loss
        self.merges_keeps = merge_duplicate_keeps
        self.trunk = Trunk(inputs, widths)
        self.actor = nn.Linear(widths[-1], count_outputs(book))
        self.critic = nn.Linear(widths[-1], 1)
        initialise(self.trunk, (self.actor, 0.01), (self.critic, 0.05))

        repeats = np.zeros(outputs_of(book).shape, np.float32)
        repeats[:, : book.n_keep_actions] = NEVER * (
            merge_duplicate_keeps & ~book.hands.is_first_keep
        )
        # A roll's code reads its dice as the digits of a number.
        places = rules.faces ** np.arange(rules.dice)
        roll_of_code = np.zeros(rules.faces**rules.dice, np.int64)
        roll_of_code[(book.hands.shown - 1) @ places] = np.arange(len(book.hands.rolls))
        tables = {
            "output_of": outputs_of(book),
            "repeat_logits": repeats,
            "die_codes": np.outer(places, np.arange(rules.faces)).ravel().astype(np.float32),
            "roll_of_code": roll_of_code,
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.actor.weight.device

    def learned_parameters(self) -> list[nn.Parameter]:
        return [*self.trunk.parameters(), *self.actor.parameters(), *self.critic.parameters()]

    def in_numpy(self) -> Mlp:
        return Mlp(self.weights(), self.layout)

    def as_agent(self) -> NetworkAgent:
        """A player with the weights as they are now."""
        return NetworkAgent(self.in_numpy(), self.merges_keeps)

    def read(self, observations: Tensor) -> Features:
        layout = self.layout
        own = observations[:, : layout.size]
        codes = own[:, layout.slices["dice"]] @ self.die_codes
        rolls = self.roll_of_code[codes.long().clamp(0, len(self.roll_of_code) - 1)]
        return self.read_with_rolls(own, rolls)

    def read_with_rolls(self, own: Tensor, rolls: Tensor) -> Features:
        """`read`, for solitaire observations whose rolls are known."""
        layout = self.layout
        turns_left = own[:, layout.slices["turns_left"].start] * layout.rulebook.n_boxes
        repeats = self.repeat_logits.index_select(0, rolls)
        return Features(own, rolls, repeats, PRIOR_PER_BOX * self.value_unit * turns_left)

    def hidden(self, inputs: Tensor) -> Tensor:
        return self.trunk.forward(inputs)

    def logits(self, hidden: Tensor, features: Features) -> Tensor:
        outputs: Tensor = self.actor(hidden)
        return features.prior_logits + outputs.gather(1, self.output_of[features.rolls])

    def values(self, hidden: Tensor, prior_values: Tensor) -> Tensor:
        learned: Tensor = self.critic(hidden)[:, 0]
        return prior_values + self.value_unit * learned

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the actions, and the critic's values as a column."""
        features = self.read(observations)
        hidden = self.hidden(features.inputs)
        return self.logits(hidden, features), self.values(hidden, features.prior_values)[:, None]

    # SB3's policies call these two.
    def forward_actor(self, observations: Tensor) -> Tensor:
        return self.forward(observations)[0]

    def forward_critic(self, observations: Tensor) -> Tensor:
        features = self.read(observations)
        return self.values(self.hidden(features.inputs), features.prior_values)[:, None]
