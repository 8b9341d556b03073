"""`random`: any legal move."""

import numpy as np

from yahtzee_agents.players.protocol import best_legal
from yahtzee_env.support.arrays import Array, Bools, Floats


class RandomAgent:
    def __init__(self, seed: int | None) -> None:
        self._random = np.random.default_rng(seed)

    def act(self, observations: Floats, masks: Bools) -> Array:
        return best_legal(self._random.random(np.shape(masks)), masks)

    def probabilities(self, observations: Floats, masks: Bools) -> Array:
        return masks / np.sum(masks, axis=-1, keepdims=True).clip(1)  # type: ignore[no-any-return]
