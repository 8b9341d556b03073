"""Exact chances of reaching a target. One table serves its own target and all lower ones."""

import contextlib

import numpy as np

from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.game.targets import points_in_hand, top_score
from yahtzee_env.planning.endings import NOT_ALLOWED, list_endings, plan_endings
from yahtzee_env.planning.lattice import BARRED, new_turns
from yahtzee_env.solver.chances import Chances, chances_memory, lay_out, solve_chances
from yahtzee_env.solver.solve import OnShare
from yahtzee_env.solver.stored import cached_table, check_memory, stored_tables
from yahtzee_env.solver.values import check_solvable
from yahtzee_env.support.arrays import Floats, Ints

BEST_CHANCE_WITHIN = 1e-6  # a move this close to the best counts as best
TARGET_MEGABYTES = 1000  # the default limit, which is enough for any target under each preset
_STEP = 50  # tables end at a round number, so that trying 260 and then 270 solves the game once
_SITUATIONS_AT_ONCE = 2048
_held: dict[Rules, Chances] = {}


def _load(rules: Rules, target: int) -> Chances:
    book = rulebook_of(rules)

    def build(rules: Rules, on_share: OnShare) -> Floats:
        return solve_chances(book, own, on_share=on_share).entries

    check_solvable(rules)
    tables = stored_tables("target-", rules, build)
    stored = {int(name): path for name, path in tables.items() if name.isdecimal()}
    own = min((one for one in stored if one >= target), default=-(-target // _STEP) * _STEP)
    if own not in stored:
        size = chances_memory(book, own)
        check_memory("to solve for that target", rules, size, TARGET_MEGABYTES)
    entries = cached_table(f"target-{own}", rules, build)
    for lower in (one for one in stored if one < own):
        with contextlib.suppress(OSError):
            stored[lower].unlink()
    return lay_out(book, own, entries)


def exact_chances(rules: Rules, target: int) -> Chances:
    """A table for at least this target."""
    target = min(max(target, 1), top_score(rules))  # all that lies beyond is hopeless
    if rules not in _held or _held[rules].target < target:
        _held.pop(rules, None)
        _held[rules] = _load(rules, target)
        for oldest in list(_held)[:-1]:
            if sum(one.entries.nbytes for one in _held.values()) > TARGET_MEGABYTES * 10**6:
                del _held[oldest]
    return _held[rules]


def target_values(rules: Rules, situations: Ints, needed: Ints) -> Floats:
    """[situation, action]: the best chance of at least `needed` more points; -inf if illegal."""
    book, needed = rulebook_of(rules), np.asarray(needed)
    targets = (needed > 0) * (needed + points_in_hand(book, situations[:, 2:]))
    chances, turns = exact_chances(rules, int(targets.max(initial=0))), new_turns(book)
    moves = np.empty((len(situations), book.n_actions), np.float32)
    for first in range(0, len(situations), _SITUATIONS_AT_ONCE):
        some = slice(first, first + _SITUATIONS_AT_ONCE)
        endings = list_endings(book, situations[some])
        allowed = endings.leaves != NOT_ALLOWED
        left = needed[some, None] - endings.earned.astype(np.int64)
        values = np.full(allowed.shape, BARRED)
        values[allowed] = chances.of(endings.places[endings.leaves[allowed]], left[allowed])
        moves[some] = plan_endings(book, situations[some], values, turns)[0]
    return moves
