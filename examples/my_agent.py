"""An agent of your own. In this folder, run: yahtzee evaluate my_agent:make greedy"""

import numpy as np
from numpy.typing import NDArray

from yahtzee_env import Rules, box_action, decode_observation, keep_action


class CollectAlike:
    """Keeps the commonest face, then takes the box that pays most. It plays any game."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    def act(self, observations: NDArray[np.float32], masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        return np.array([self.choose(observation) for observation in observations])

    def choose(self, observation: NDArray[np.float32]) -> int:
        seen = decode_observation(observation, self.rules)
        if not seen.dice:  # a finished game
            return 0
        face = max(reversed(seen.dice), key=seen.dice.count)
        if seen.rolls_left and seen.dice.count(face) < len(seen.dice):
            return keep_action(seen.dice, [die for die in seen.dice if die == face])
        return box_action(max(seen.points, key=lambda box: seen.points[box]), self.rules)


def make(rules: Rules) -> CollectAlike:
    return CollectAlike(rules)
