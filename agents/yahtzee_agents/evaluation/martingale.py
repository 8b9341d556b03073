"""Detecting an agent that scores more than luck allows, such as one that sees future dice."""

import numpy as np

from yahtzee_env.support.arrays import Array

FALSE_ALARMS = 1e-6  # the significance level, for each agent in each evaluation
_BET_SIZES = 0.99 / 2.0 ** np.arange(16)
_ROUNDING = 1e-5  # the solver's values are float32


class MartingaleTest:
    """Tests that a game's reward plus its regret averages the optimum, as for any honest agent.

    Betting a fixed fraction on that sum in each game gives a test martingale, and so does the mean
    over several fractions. By Ville's inequality, it reaches n with a probability of at most 1/n.
    Unlike a t-test, this holds for few games and for any score distribution, such as that of an
    endgame that nearly always pays the same.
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
