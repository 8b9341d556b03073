"""The networks: an MLP whose trunk the actor and the critic share.

The actor has one output for each hand that can be kept, not for each set of dice positions. So
what it learns about keeping 4 4 4 holds in every roll that has them.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from yahtzee_agents.players.networks.acting import NetworkAgent
from yahtzee_agents.players.networks.mlp import (
    NEVER,
    OUTPUT_OF,
    POINTS_PER_BOX,
    POINTS_UNIT,
    Mlp,
    Weights,
)
from yahtzee_env.game.dice import DICE, IS_FIRST_KEEP, N_KEEPS, N_ROLLS
from yahtzee_env.game.rules import N_BOXES, N_DICE, N_FACES, N_KEEP_ACTIONS, Rules
from yahtzee_env.observation.layout import OBSERVATION_SIZE, OBSERVATION_SLICES


class Reading(NamedTuple):
    """What a network makes of observations before any weight that it learns comes in."""

    inputs: Tensor
    rolls: Tensor
    prior_logits: Tensor
    prior_values: Tensor


class Network(nn.Module):
    """Plays solitaire. Its critic gives the points still to come."""

    output_of: Tensor
    repeat_logits: Tensor
    die_codes: Tensor
    roll_of_code: Tensor
    value_unit: float = POINTS_UNIT

    def __init__(
        self, widths: Sequence[int], merge_duplicate_keeps: bool, inputs: int = OBSERVATION_SIZE
    ) -> None:
        super().__init__()
        self.merges_keeps = merge_duplicate_keeps
        self.trunk = nn.ModuleList(nn.Linear(*pair) for pair in pairwise([inputs, *widths]))
        self.actor = nn.Linear(widths[-1], N_KEEPS + N_BOXES)
        self.critic = nn.Linear(widths[-1], 1)
        gains = [(layer, 1.4) for layer in self.trunk] + [(self.actor, 0.01), (self.critic, 0.05)]
        for layer, gain in gains:
            assert isinstance(layer, nn.Linear)
            nn.init.orthogonal_(layer.weight, gain)
            nn.init.zeros_(layer.bias)

        repeats = np.zeros(OUTPUT_OF.shape, np.float32)
        repeats[:, :N_KEEP_ACTIONS] = NEVER * (merge_duplicate_keeps & ~IS_FIRST_KEEP)
        # A roll's code reads its dice as the digits of a number.
        places = N_FACES ** np.arange(N_DICE)
        roll_of_code = np.zeros(N_FACES**N_DICE, np.int64)
        roll_of_code[(DICE - 1) @ places] = np.arange(N_ROLLS)
        tables = {
            "output_of": OUTPUT_OF,
            "repeat_logits": repeats,
            "die_codes": np.outer(places, np.arange(N_FACES)).ravel().astype(np.float32),
            "roll_of_code": roll_of_code,
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.actor.weight.device

    def learned_parameters(self) -> list[nn.Parameter]:
        return [*self.trunk.parameters(), *self.actor.parameters(), *self.critic.parameters()]

    def weights(self) -> Weights:
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    def load_weights(self, weights: Weights) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})

    def in_numpy(self) -> Mlp:
        return Mlp(self.weights())

    def as_agent(self, rules: Rules) -> NetworkAgent:
        """A player with the weights as they are now."""
        return NetworkAgent(self.in_numpy(), rules)

    def read(self, observations: Tensor) -> Reading:
        own = observations[:, :OBSERVATION_SIZE]
        codes = own[:, OBSERVATION_SLICES["dice"]] @ self.die_codes
        rolls = self.roll_of_code[codes.long().clamp(0, len(self.roll_of_code) - 1)]
        turns_left = own[:, OBSERVATION_SLICES["turns_left"].start] * N_BOXES
        repeats = self.repeat_logits.index_select(0, rolls)
        return Reading(own, rolls, repeats, POINTS_PER_BOX * turns_left)

    def hidden(self, inputs: Tensor) -> Tensor:
        hidden = inputs
        for depth, layer in enumerate(self.trunk):
            output = nn.functional.silu(layer(hidden))
            # A layer as wide as the one before adds to it.
            hidden = hidden + output if depth and output.shape == hidden.shape else output
        return hidden

    def logits(self, hidden: Tensor, reading: Reading) -> Tensor:
        outputs: Tensor = self.actor(hidden)
        return reading.prior_logits + outputs.gather(1, self.output_of[reading.rolls])

    def values(self, hidden: Tensor, prior_values: Tensor) -> Tensor:
        learned: Tensor = self.critic(hidden)[:, 0]
        return prior_values + POINTS_UNIT * learned

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the 44 actions, and the critic's values as a column."""
        reading = self.read(observations)
        hidden = self.hidden(reading.inputs)
        return self.logits(hidden, reading), self.values(hidden, reading.prior_values)[:, None]

    # SB3's policies call these two.
    def forward_actor(self, observations: Tensor) -> Tensor:
        return self.forward(observations)[0]

    def forward_critic(self, observations: Tensor) -> Tensor:
        reading = self.read(observations)
        return self.values(self.hidden(reading.inputs), reading.prior_values)[:, None]
