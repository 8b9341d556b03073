"""The public `Solver`, for the most points or for a target."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.game import engine
from yahtzee_env.game.position import Position, PositionLike, check_position
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules
from yahtzee_env.game.targets import check_target, least_score, points_needed
from yahtzee_env.observation.cards import Cards, as_cards, before_first_roll
from yahtzee_env.observation.decoding import as_batch, mdp_states_of, needed_of, rows_of
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.scoring_moves import indices_of
from yahtzee_env.solver.points import best_values, exact_value_table, exact_values, regrets
from yahtzee_env.solver.targets import chances_for, target_values
from yahtzee_env.support.arrays import Floats, Ints
from yahtzee_env.support.errors import InputError, as_array


def state_values(rules: Rules, states: Ints, target: int | None) -> Floats:
    """[state, action]: values in points, or in chances if there is a target."""
    mdp_states = states.take(engine.MDP_STATE, axis=1)
    if target is None:
        return exact_values(rules, mdp_states)
    return target_values(rules, mdp_states, points_needed(states, target))


def checked_regrets(book: Rulebook, values: Floats, actions: ArrayLike) -> Floats:
    """`regrets`, for actions that a user gave."""
    chosen = as_array("The actions", actions)
    if chosen.shape != values.shape[:-1] or chosen.dtype.kind not in "iu":
        raise InputError("regret needs one whole-number action for each observation.")
    if (outside := (chosen < 0) | (chosen >= values.shape[-1])).any():
        raise engine.action_error(book, chosen[outside][0].item())
    return regrets(values, chosen.astype(np.int64))[()]


class Solver:
    """Exact values under optimal play, to grade moves with.

    A value is the expected points still to come, this move included. With a `target`, it is the
    best chance of reaching the target, and observations must be those of `YahtzeeTarget-v0`, for
    that target or a lower one. One observation gives one result, and a batch gives a batch.

    The game is solved on first use, and its table is kept in the cache folder.

    Args:
        rules: The game, in any form that `resolve_rules` takes.
        target: The score to reach, from 0 to 100,000, or None to play for the most points.

    Attributes:
        rules: The game, as `Rules`.
        target: The target, or None.
        optimum: The expected score of a perfect game, or its chance of reaching the target.

    Raises:
        ValueError: If an argument is invalid, or the table would need more memory than the
            environment variable `YAHTZEE_SOLVER_MB` allows.
    """

    def __init__(self, rules: RulesLike = "classic", target: int | None = None) -> None:
        self.rules = resolve_rules(rules)
        self.target = None if target is None else check_target(target)
        self._layout = layout_of(self.rules)
        self.optimum = float(self.card_value({}))  # which solves the game, or refuses it

    def move_values(self, observations: ArrayLike) -> Floats:
        """Get the value of each action.

        Args:
            observations: One observation, or a batch.

        Returns:
            An array whose last axis has a value for each action, with `-inf` for an illegal one.

        Raises:
            ValueError: If an observation is not one that this game gives.
        """
        mdp_states = mdp_states_of(observations, self._layout, strict=True)
        if self.target is None:
            values = exact_values(self.rules, mdp_states)
        else:
            needed = self._needed(observations, mdp_states, self.target)
            values = target_values(self.rules, mdp_states, needed)
        return values[rows_of(observations)]

    def value(self, observations: ArrayLike) -> Floats:
        """Get the value of the best move, which is 0 where there is no move to make.

        The argument and the errors are as in `move_values`.
        """
        return best_values(self.move_values(observations))

    def card_value(self, cards: Cards | PositionLike | ArrayLike) -> Floats:
        """Get the value of a card between turns, before the first roll.

        Without a target, passing this method to `Model.plan` as `worth` gives `move_values`.

        Args:
            cards: `Cards`, a position, or one or more observations. Any dice are ignored.

        Returns:
            A value for each card.

        Raises:
            ValueError: If a card is not one of this game's, or the solver has a target and is given
                `Cards`, which hold no score.
        """
        batch, rows = as_cards(cards, self.rules)
        indices = indices_of(self._layout.rulebook, batch)
        if self.target is None:
            return exact_value_table(self.rules).take(indices)[rows]  # type: ignore[no-any-return]
        mdp_states = before_first_roll(batch)
        needed = self._needed(cards, mdp_states, self.target)
        chances = chances_for(self.rules, mdp_states[:, engine.MDP_CARD], needed)
        return chances.of(indices, needed)[rows]  # type: ignore[no-any-return]

    def regret(self, observations: ArrayLike, actions: ArrayLike) -> Floats:
        """Get the value that each action loses against the best one.

        Args:
            observations: One observation, or a batch.
            actions: An action for each observation.

        Returns:
            A regret for each observation: `inf` for an illegal action, and 0 in a finished game.

        Raises:
            ValueError: If an observation is not one that this game gives, or `actions` does not
                hold one action of the action space for each.
        """
        return checked_regrets(self._layout.rulebook, self.move_values(observations), actions)

    def _needed(
        self, given: Cards | PositionLike | ArrayLike, mdp_states: Ints, target: int
    ) -> Ints:
        if isinstance(given, Cards):
            raise InputError(
                "Cards hold no score, which a target needs. Give a position, or observations."
            )
        if isinstance(given, Position | Mapping):
            return np.array([target - check_position(given, self.rules).score])
        needed = needed_of(as_batch(given, self._layout), self._layout)
        scored = least_score(self._layout.rulebook, mdp_states[:, engine.MDP_CARD])
        if (beyond := (needed > 0) & (needed + scored > target)).any():
            raise InputError(
                f"Observation {beyond.argmax()} comes from a game whose target is higher than "
                f"this solver's, which is {target:,}."
            )
        return needed
