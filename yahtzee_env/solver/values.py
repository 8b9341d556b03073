"""Exact values of positions and moves, in points."""

import functools

import numpy as np

from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.planning.value_tables import move_values, value_table_shape
from yahtzee_env.solver.cache import TooLargeError, cached_table, check_memory
from yahtzee_env.solver.solve import OnShare, solve, solver_memory
from yahtzee_env.support.arrays import Array, Floats, Ints

BEST_WITHIN = 0.001  # a move this close to the best counts as best


def check_solvable(rules: Rules) -> None:
    """Raise TooLargeError, at once, if the solver's table would take too much memory."""
    check_memory("to solve", rules, solver_memory(rulebook_of(rules)))


def is_solvable(rules: Rules) -> bool:
    try:
        check_solvable(rules)
    except TooLargeError:
        return False
    return True


def _build(rules: Rules, on_share: OnShare) -> Floats:
    return solve(rulebook_of(rules), on_share=on_share)


@functools.lru_cache(maxsize=8)
def exact_value_table(rules: Rules) -> Floats:
    check_solvable(rules)
    return cached_table("solver", rules, _build).reshape(value_table_shape(rulebook_of(rules)))


def exact_values(rules: Rules, mdp_states: Ints) -> Floats:
    return move_values(rulebook_of(rules), exact_value_table(rules), mdp_states)


def best_values(values: Floats) -> Floats:
    """The value of each position, from those of its moves: 0 where there is no move."""
    return np.maximum(values.max(axis=-1), 0)  # type: ignore[no-any-return]


def regrets(values: Floats, actions: Array) -> Floats:
    best = values.max(axis=-1)
    chosen = np.take_along_axis(values, actions[..., None], axis=-1)[..., 0]
    return np.subtract(best, chosen, out=np.zeros_like(best), where=np.isfinite(best))  # type: ignore[no-any-return]
