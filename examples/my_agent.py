"""An agent of your own. In this folder, run: yahtzee evaluate my_agent:make greedy"""

import numpy as np
from numpy.typing import NDArray

from yahtzee_env import BOXES, Rules, decode_observation

FIRST_BOX_ACTION = 31


class CollectAlike:
    """Keeps the commonest face, then takes the box that pays most."""

    def act(self, observations: NDArray[np.float32], masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        return np.array([self.choose(observation) for observation in observations])

    def choose(self, observation: NDArray[np.float32]) -> int:
        seen = decode_observation(observation)
        if not seen.dice:  # a finished game
            return 0
        face = max(reversed(seen.dice), key=seen.dice.count)
        if seen.rolls_left and seen.dice.count(face) < len(seen.dice):
            return sum(1 << i for i, die in enumerate(seen.dice) if die == face)
        return FIRST_BOX_ACTION + BOXES.index(max(seen.points, key=lambda box: seen.points[box]))


def make(rules: Rules) -> CollectAlike:
    return CollectAlike()
