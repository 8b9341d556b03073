"""A trained network's forward pass in NumPy, so that playing needs no torch."""

import functools
from collections.abc import Mapping
from contextlib import AbstractContextManager
from itertools import count, takewhile
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from yahtzee_env.game.dice import KEEP, N_KEEPS, N_ROLLS
from yahtzee_env.game.rules import N_BOXES
from yahtzee_env.observation.layout import OBSERVATION_SLICES
from yahtzee_env.support.arrays import Array, Floats, Ints

NEVER = -1e8  # the logit of a move that is not made, as in sb3-contrib
POINTS_UNIT = 50  # the critic's outputs, and so its loss, count in these
POINTS_PER_BOX = 15  # the critic's first guess

# [roll, action]: the actor's output that stands for the move.
OUTPUT_OF = np.hstack([KEEP, np.tile(N_KEEPS + np.arange(N_BOXES), (N_ROLLS, 1))]).astype(np.int64)

Weights = Mapping[str, Array]
_thread_pools = functools.cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[Any]:
    """Products this small gain little from threads, and stall when another process has a core."""
    return _thread_pools().limit(limits=1, user_api="blas")  # type: ignore[no-any-return]


class Mlp:
    """A trunk that an actor and a critic share. `prefix` picks its part of `weights`."""

    def __init__(self, weights: Weights, prefix: str = "") -> None:
        def layer(name: str) -> tuple[Array, Array]:
            return weights[f"{prefix}{name}.weight"].T, weights[f"{prefix}{name}.bias"]

        depths = takewhile(lambda depth: f"{prefix}trunk.{depth}.bias" in weights, count())
        self._trunk = [layer(f"trunk.{depth}") for depth in depths]
        self._actor, self._critic = layer("actor"), layer("critic")

    def hidden(self, inputs: Floats) -> Floats:
        hidden = inputs
        for depth, (weight, bias) in enumerate(self._trunk):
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

    def logits(self, hidden: Floats, rolls: Ints) -> Floats:
        weight, bias = self._actor
        return np.take_along_axis(hidden @ weight + bias, OUTPUT_OF[rolls], axis=1)

    def points_to_come(self, hidden: Floats, observations: Floats) -> Floats:
        """A solitaire critic's values."""
        weight, bias = self._critic
        turns_left = observations[:, OBSERVATION_SLICES["turns_left"].start] * N_BOXES
        return POINTS_PER_BOX * turns_left + POINTS_UNIT * (hidden @ weight + bias)[:, 0]
