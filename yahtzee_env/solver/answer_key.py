"""The public `Solver`, for the most points or for a target."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.game import engine
from yahtzee_env.game.batch import action_error
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules
from yahtzee_env.game.targets import check_target, least_score, points_needed
from yahtzee_env.observation.cards import Cards, as_cards, before_first_roll
from yahtzee_env.observation.decoding import as_batch, needed_of, rows_of, situations_of
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.endings import indices_of
from yahtzee_env.solver.targets import chances_for, target_values
from yahtzee_env.solver.values import best_values, exact_future, exact_values, regrets
from yahtzee_env.support.arrays import Floats, Ints
from yahtzee_env.support.errors import InputError, as_array
from yahtzee_env.text.position import Position, PositionLike, check_position


def state_values(rules: Rules, states: Ints, target: int | None) -> Floats:
    """[state, action]: values in points, or in chances if there is a target."""
    situations = states.take(engine.SITUATION, axis=1)
    if target is None:
        return exact_values(rules, situations)
    return target_values(rules, situations, points_needed(states, target))


class Solver:
    """The answer key. Each method takes one observation, or a batch.

    Values are the points still to come under best play, this move included. With a `target` they
    are the best chance of reaching it, and observations are those of `YahtzeeTarget-v0`, for that
    target or a lower one.
    """

    def __init__(self, rules: RulesLike = "classic", target: int | None = None) -> None:
        self.rules = resolve_rules(rules)
        self.target = None if target is None else check_target(target)
        self._layout = layout_of(self.rules)
        self._optimum = float(self.card_value({}))  # which solves the game, or refuses it

    @property
    def optimum(self) -> float:
        """The expected score of a perfect game, or its chance of reaching the target."""
        return self._optimum

    def move_values(self, observations: ArrayLike) -> Floats:
        """The value of each action: `-inf` for an illegal one."""
        situations = situations_of(observations, self._layout, strict=True)
        if self.target is None:
            values = exact_values(self.rules, situations)
        else:
            needed = self._needed(observations, situations, self.target)
            values = target_values(self.rules, situations, needed)
        return values[rows_of(observations)]

    def value(self, observations: ArrayLike) -> Floats:
        """The value of the best move: 0 in a finished game."""
        return best_values(self.move_values(observations))

    def card_value(self, cards: Cards | PositionLike | ArrayLike) -> Floats:
        """The value between turns, before the first roll, of `Cards`, or of the card in a position
        or in observations. As the `worth` of `Model.plan`, it gives `move_values` in points."""
        batch, rows = as_cards(cards, self.rules)
        indices = indices_of(self._layout.rulebook, batch)
        if self.target is None:
            return exact_future(self.rules).take(indices)[rows]  # type: ignore[no-any-return]
        situations = before_first_roll(batch)
        needed = self._needed(cards, situations, self.target)
        chances = chances_for(self.rules, situations[:, engine.MDP_CARD], needed)
        return chances.of(indices, needed)[rows]  # type: ignore[no-any-return]

    def regret(self, observations: ArrayLike, actions: ArrayLike) -> Floats:
        """The value that each action loses against the best: `inf` for an illegal one."""
        values, chosen = self.move_values(observations), as_array("The actions", actions)
        if chosen.shape != values.shape[:-1] or chosen.dtype.kind not in "iu":
            raise InputError("regret needs one whole-number action for each observation.")
        if (outside := (chosen < 0) | (chosen >= values.shape[-1])).any():
            raise action_error(self._layout.rulebook, chosen[outside][0].item())
        return regrets(values, chosen.astype(np.int64))[()]

    def _needed(
        self, given: Cards | PositionLike | ArrayLike, situations: Ints, target: int
    ) -> Ints:
        if isinstance(given, Cards):
            raise InputError(
                "Cards hold no score, which a target needs. Give a position, or observations."
            )
        if isinstance(given, Position | Mapping):
            return np.array([target - check_position(given, self.rules).score])
        needed = needed_of(as_batch(given, self._layout), self._layout)
        scored = least_score(self._layout.rulebook, situations[:, engine.MDP_CARD])
        if (beyond := (needed > 0) & (needed + scored > target)).any():
            raise InputError(
                f"Observation {beyond.argmax()} comes from a game whose target is higher than "
                f"this solver's, which is {target:,}."
            )
        return needed
