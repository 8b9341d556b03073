"""The games that a recipe trains on."""

from collections.abc import Sequence

from yahtzee_env.env.games import Games
from yahtzee_env.game.rng import Purpose


class TrainingGames(Games):
    """Games whose dice no environment, validation or evaluation has."""

    def seed(self, seed: int | Sequence[int | None], purpose: Purpose = Purpose.ENV) -> None:
        super().seed(seed, Purpose.TRAINING)
