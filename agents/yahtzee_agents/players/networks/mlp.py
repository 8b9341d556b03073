"""A trained network's forward pass in NumPy, so that playing needs no torch."""

import functools
from collections.abc import Mapping
from itertools import count, takewhile

import numpy as np

from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.observation.layout import Layout
from yahtzee_env.support.arrays import Array, Floats, Ints

NEVER = -1e8  # the logit of a move that is not made, as in sb3-contrib
PRIOR_PER_BOX = 0.3  # the critic's prior value, as a share of the most that any box pays
# DQN's advantages are small beside state values, so its actor's outputs are scaled down.
ADVANTAGE_SCALE = 0.07

Weights = Mapping[str, Array]


def count_outputs(book: Rulebook) -> int:
    """The actor has one for each keep, then one for each box."""
    return len(book.hands.keeps) + book.n_boxes


@functools.lru_cache(maxsize=32)
def outputs_of(book: Rulebook) -> Ints:
    """[roll, action]: the actor's output that stands for the move."""
    boxes = np.arange(len(book.hands.keeps), count_outputs(book))
    return np.hstack([book.hands.keep, np.tile(boxes, (len(book.hands.rolls), 1))])


def layer_of(weights: Weights, name: str) -> tuple[Array, Array]:
    return weights[f"{name}.weight"].T, weights[f"{name}.bias"]


class Trunk:
    """A network's hidden layers. `prefix` picks its part of `weights`."""

    def __init__(self, weights: Weights, prefix: str = "") -> None:
        depths = takewhile(lambda depth: f"{prefix}trunk.{depth}.bias" in weights, count())
        self.layers = [layer_of(weights, f"{prefix}trunk.{depth}") for depth in depths]

    def hidden(self, inputs: Floats) -> Floats:
        hidden = inputs
        for depth, (weight, bias) in enumerate(self.layers):
            half = hidden @ weight
            half += bias
            half *= 0.5
            output = np.tanh(half)  # SiLU, in a form that cannot overflow
            output += 1
            output *= half
            if depth and output.shape == hidden.shape:
                output += hidden
            hidden = output
        return hidden


class Mlp(Trunk):
    """A trunk that an actor and a critic share."""

    def __init__(self, weights: Weights, layout: Layout, prefix: str = "") -> None:
        super().__init__(weights, prefix)
        self.layout = layout
        self.actor = layer_of(weights, f"{prefix}actor")
        self._critic = layer_of(weights, f"{prefix}critic")

    def logits(self, hidden: Floats, rolls: Ints) -> Floats:
        weight, bias = self.actor
        return np.take_along_axis(
            hidden @ weight + bias, outputs_of(self.layout.rulebook)[rolls], axis=1
        )

    def points_to_come(self, hidden: Floats, observations: Floats) -> Floats:
        """A solitaire critic's values."""
        weight, bias = self._critic
        layout, scale = self.layout, self.layout.points_scale
        turns_left = observations[:, layout.slices["turns_left"].start] * layout.rulebook.n_boxes
        return PRIOR_PER_BOX * scale * turns_left + scale * (hidden @ weight + bias)[:, 0]
