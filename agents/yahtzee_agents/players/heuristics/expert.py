"""`expert`: plans the turn exactly, on a par for each box and an estimate of the bonuses.

It uses only the game's public names, as an agent of your own would.
"""

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yahtzee_env import YAHTZEE_BONUS, Cards, Model, Rules

Array = NDArray[Any]

# The value of each open box of Yahtzee's card. For other cards, `work_out_pars` fits them.
TUNED_PARS = (2, 5, 8, 11, 14, 17, 20, 12, 21, 28, 30, 15, 23)
_SAMPLE_CARDS = 512
_ROUNDS = 40
# Upper boxes are filled after good turns, so their dice are this many deviations above the mean.
_DEVIATIONS_ABOVE_MEAN = 0.81
_BONUS_SHARE = 2 / 3  # of the best chance of a Yahtzee in a turn, since few turns aim for one


def _plain(rules: Rules, **changes: Any) -> Rules:
    """The same boxes, in any order, with no jokers and no bonuses."""
    changes |= {"max_yahtzee_bonuses": 0, "upper_target": 0, "upper_bonus": 0}
    return replace(rules, joker="none", in_order=False, **changes)


def _mean_points(rules: Rules) -> Array:
    """[box]: what one roll of all the dice pays there, on average."""
    model = Model(_plain(rules))
    rolls = model.outcomes(model.observe({}), 0)
    points = model.plan(rolls.observations, lambda cards: 0)[:, -len(rules.boxes) :]
    return rolls.probabilities @ points


def _chance_of_yahtzee(rules: Rules) -> float:
    """The chance that all the dice match, in a turn that is played for that."""
    model = Model(_plain(rules, boxes={"alike": {"alike": [rules.dice], "pays": 1}}))
    return float(model.plan_turn({}, lambda cards: 0))


def _has_tuned_pars(rules: Rules) -> bool:
    return replace(rules, joker="none", max_yahtzee_bonuses=0, in_order=False) == Rules("none", 0)


@functools.lru_cache(maxsize=8)
def work_out_pars(rules: Rules) -> Array:
    """Fit pars under which a turn has about the same value, whichever boxes are open.

    If turns go better with some box open, its par is too low. So each round regresses the value of
    a turn on the open boxes, over a sample of cards, and adds the coefficients to the pars.
    """
    model, boxes = Model(_plain(rules)), len(rules.boxes)
    how_many = 1 + np.arange(_SAMPLE_CARDS) % boxes
    is_open = np.random.default_rng(0).random((_SAMPLE_CARDS, boxes)).argsort() < how_many[:, None]
    fit = np.linalg.pinv(np.hstack([is_open, np.eye(boxes)[how_many - 1]]))[:boxes]
    cards, pars = Cards(is_open, rules=model.rules), np.zeros(boxes)
    for _ in range(_ROUNDS):
        over_par = model.plan_turn(cards, lambda later: later.open @ pars) - is_open @ pars
        pars[:] += fit @ over_par
    return pars.round(2)  # so that rounding differences between machines change no move


def open_sums(of_box: Array) -> Array:
    """[cards.filled]: the sum over the open boxes."""
    sums = np.zeros(1)
    for value in of_box:
        sums = np.concatenate([sums + value, sums])
    return sums


class ParValues:
    """`expert`'s value function: the expected points to come on a card between turns."""

    def __init__(self, rules: Rules) -> None:
        self._rules, boxes = rules, rules.boxes.values()
        self._pars = open_sums(
            np.array(TUNED_PARS) if _has_tuned_pars(rules) else work_out_pars(rules)
        )

        # The mean and deviation of the number of matching dice in an upper box.
        hit = 1 - (1 - 1 / rules.faces) ** rules.rolls
        deviation = _DEVIATIONS_ABOVE_MEAN * math.sqrt(rules.dice * hit * (1 - hit))
        count = min(round(rules.dice * hit + deviation, 1), rules.dice)
        faces = np.array([box.get("face", 0) for box in boxes])
        by_count = np.array([box.get("pays", "matched") == "matched" for box in boxes])
        self._upper_to_come = count * open_sums(faces * by_count)
        if (others := (faces > 0) & ~by_count).any():
            self._upper_to_come += open_sums(others * _mean_points(rules))
        self._upper_deviation = round(deviation, 1) * np.sqrt(open_sums(faces**2)) + 1e-9

        # The expected Yahtzee bonus in each turn, once the Yahtzee box holds points.
        chance = 0 if rules.max_yahtzee_bonuses == 0 else _chance_of_yahtzee(rules)
        self._bonus_a_turn = round(_BONUS_SHARE * chance * YAHTZEE_BONUS)

    def __call__(self, cards: Cards) -> Array:
        filled, upper, target = cards.filled, cards.upper_total, self._rules.upper_target
        margin = upper + self._upper_to_come[filled] - (target - 0.5)
        # A normal approximation gives the chance of an upper bonus that is not yet won.
        chance = (1 + np.tanh(math.sqrt(2 / math.pi) * margin / self._upper_deviation[filled])) / 2
        value = self._pars[filled] + self._rules.upper_bonus * (chance * (upper < target))
        bonuses = self._bonus_a_turn * cards.turns_left * (cards.yahtzee_bonuses_left > 0)
        return value.astype(np.float32) + bonuses.astype(np.float32)  # type: ignore[no-any-return]


class ExpertAgent:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._model = Model(rules, strict=False)  # it may be seated under other rules
        self._value_function = self._model.remember(ParValues(rules))

    def move_values(self, observations: Array) -> Array:
        """Its estimates of the moves' values, which can be compared only within one position."""
        return self._model.plan(observations, self._value_function)

    def act(self, observations: Array, masks: Array) -> Array:
        return np.where(masks, self.move_values(observations), -np.inf).argmax(axis=-1)  # type: ignore[no-any-return]
