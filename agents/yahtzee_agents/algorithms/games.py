"""The games that a recipe trains on."""

from collections.abc import Sequence

import numpy as np

from yahtzee_env import Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game.rng import Purpose

_LOWER_SHARE = 0.25


class TrainingGames(Games):
    """Games whose dice no environment, validation or evaluation has.

    A beginner that never reached a `target` would never be rewarded. So a share of the slots have
    lower ones, evenly spaced from 0 up to it.
    """

    def __init__(
        self,
        count: int,
        rules: Rules,
        players: int = 1,
        first_seat: int = 0,
        target: int | None = None,
    ) -> None:
        super().__init__(count, rules, players, first_seat, target)
        rungs = np.linspace(0, 1, count + 1)[1:] / _LOWER_SHARE
        self.targets = np.ceil(self.targets * rungs.clip(max=1)).astype(np.int64)

    def seed(self, seed: int | Sequence[int | None], purpose: Purpose = Purpose.ENV) -> None:
        super().seed(seed, Purpose.TRAINING)
