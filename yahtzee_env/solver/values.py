"""Exact values of positions and moves."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules
from yahtzee_env.observation.cards import Cards, as_cards
from yahtzee_env.observation.decoding import situations_of
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.planning.planner import future_shape, move_values
from yahtzee_env.solver.solve import OnShare, solve, working_memory
from yahtzee_env.solver.stored import TooLargeError, cached_table, check_memory
from yahtzee_env.support.arrays import Array, Floats, Ints
from yahtzee_env.support.errors import InputError, as_array
from yahtzee_env.text.position import PositionLike

BEST_WITHIN = 0.001  # a move this close to the best counts as best


def check_solvable(rules: Rules) -> None:
    """Raise TooLargeError, at once, if the solver's table would take too much memory."""
    book = rulebook_of(rules)
    sets, levels, totals = future_shape(book)
    check_memory("to solve", rules, 4 * sets * levels * totals + working_memory(book))


def is_solvable(rules: Rules) -> bool:
    try:
        check_solvable(rules)
    except TooLargeError:
        return False
    return True


def _build(rules: Rules, on_share: OnShare) -> Floats:
    return solve(rulebook_of(rules), on_share=on_share)


@functools.lru_cache(maxsize=8)
def exact_future(rules: Rules) -> Floats:
    check_solvable(rules)
    return cached_table("solver", rules, _build).reshape(future_shape(rulebook_of(rules)))


def exact_values(rules: Rules, situations: Ints) -> Floats:
    return move_values(rulebook_of(rules), exact_future(rules), situations)


def best_values(values: Floats) -> Floats:
    """The value of each position, from those of its moves: 0 where there is no move."""
    return np.maximum(values.max(axis=-1), 0)  # type: ignore[no-any-return]


def regrets(values: Floats, actions: Array) -> Floats:
    best = values.max(axis=-1)
    chosen = np.take_along_axis(values, actions[..., None], axis=-1)[..., 0]
    return np.subtract(best, chosen, out=np.zeros_like(best), where=np.isfinite(best))  # type: ignore[no-any-return]


class Solver:
    """The answer key. Each method takes one observation, or a batch.

    Values are the points still to come under best play, this move included.
    """

    def __init__(self, rules: RulesLike = "classic") -> None:
        self.rules = resolve_rules(rules)
        self._future = exact_future(self.rules)

    @property
    def optimum(self) -> float:
        """The expected score of a perfect game."""
        return float(self._future[0, 0, 0])

    def move_values(self, observations: ArrayLike) -> Floats:
        """The value of each action: `-inf` for an illegal one."""
        layout = layout_of(self.rules)
        situations = situations_of(observations, layout, strict=True)
        values = move_values(layout.rulebook, self._future, situations)
        return values[0] if np.ndim(observations) == 1 else values

    def value(self, observations: ArrayLike) -> Floats:
        """The value of the best move: 0 in a finished game."""
        return best_values(self.move_values(observations))

    def card_value(self, cards: Cards | PositionLike | ArrayLike) -> Floats:
        """The value between turns, before the first roll, of `Cards`, or of the card in a position
        or in observations. As the `worth` of `Model.plan`, it gives `move_values`."""
        batch, rows = as_cards(cards, self.rules)
        level = np.minimum(batch.yahtzee_bonuses_left, self._future.shape[1] - 1)
        return self._future[batch.filled, level, batch.upper_total][rows]  # type: ignore[no-any-return]

    def regret(self, observations: ArrayLike, actions: ArrayLike) -> Floats:
        """The points that each action loses against the best: `inf` for an illegal one."""
        values, chosen = self.move_values(observations), as_array("The actions", actions)
        if chosen.shape != values.shape[:-1] or chosen.dtype.kind not in "iu":
            raise InputError("regret needs one whole-number action for each observation.")
        if ((chosen < 0) | (chosen >= values.shape[-1])).any():
            raise InputError(f"An action is a whole number from 0 to {values.shape[-1] - 1}.")
        return regrets(values, chosen.astype(np.int64))[()]
