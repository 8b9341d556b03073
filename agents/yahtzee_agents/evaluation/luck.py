"""Whether an agent scores more than the dice can explain, as one that sees them coming would."""

import numpy as np

from yahtzee_env.support.arrays import Array

FALSE_ALARMS = 1e-6  # at most, for each agent in each evaluation
_BET_SIZES = 0.99 / 2.0 ** np.arange(16)
_ROUNDING = 1e-5  # the solver's values are float32


class MartingaleTest:
    """However an honest agent plays, a game's reward plus its regret average the optimum.

    So one who bets a fixed share of their purse on that sum, game after game, gains nothing on
    average, and multiplies it by n with a chance of at most 1/n. Unlike a t-test, this holds for
    few games and for any spread of scores, such as an end-game that nearly always pays the same.
    """

    def __init__(self, optimum: float, rounding: float) -> None:
        self._fair = optimum * (1 + _ROUNDING) + rounding
        self._log_martingales = np.zeros(len(_BET_SIZES))

    def add(self, points_and_regrets: Array) -> None:
        gains = np.asarray(points_and_regrets, np.float64) / self._fair - 1
        self._log_martingales += np.log1p(np.outer(_BET_SIZES, gains)).sum(axis=1)

    @property
    def is_beyond_luck(self) -> bool:
        log_mixture = np.logaddexp.reduce(self._log_martingales) - np.log(len(_BET_SIZES))
        return bool(log_mixture > -np.log(FALSE_ALARMS))
