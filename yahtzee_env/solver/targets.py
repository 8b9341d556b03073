"""Exact chances of reaching a target. One table serves its own target and all lower ones."""

import contextlib
import threading
from pathlib import Path

from yahtzee_env.game.engine import MDP_CARD
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.game.targets import least_score, points_within_reach, top_score
from yahtzee_env.solver.cache import cached_table, check_memory, stored_tables
from yahtzee_env.solver.chances import Chances, chances_memory, lay_out, move_chances, solve_chances
from yahtzee_env.solver.solve import OnShare
from yahtzee_env.solver.values import check_solvable
from yahtzee_env.support.arrays import Floats, Ints

BEST_CHANCE_WITHIN = 1e-6  # a move this close to the best counts as best
TARGET_MEGABYTES = 1000  # the default limit, which is enough for any target under each preset
_STEP = 50  # tables end at a round number, so that trying 260 and then 270 solves the game once
_held: dict[Rules, Chances] = {}
_loading = threading.Lock()  # guards changes to `_held`, and the deleting of shorter tables


def _load(rules: Rules, target: int) -> Chances:
    book = rulebook_of(rules)

    def build(rules: Rules, on_share: OnShare) -> Floats:
        return solve_chances(book, limit, on_share=on_share).entries

    def list_stored() -> dict[int, Path]:
        tables = stored_tables("target-", rules, build)
        return {int(name): path for name, path in tables.items() if name.isdecimal()}

    check_solvable(rules)
    stored = list_stored()
    limit = min((one for one in stored if one >= target), default=-(-target // _STEP) * _STEP)
    if limit not in stored:
        size = chances_memory(book, limit)
        check_memory("to solve for that target", rules, size, TARGET_MEGABYTES)
    entries = cached_table(f"target-{limit}", rules, build)
    stored = list_stored()  # again, since on a full disk the new table was not saved
    for lower in (one for one in stored if one < max(stored)):
        with contextlib.suppress(OSError):
            stored[lower].unlink()
    return lay_out(book, limit, entries)


def _held_for(rules: Rules, target: int) -> Chances | None:
    held = _held.get(rules)
    return held if held and held.target >= target else None


def exact_chances(rules: Rules, target: int) -> Chances:
    """A table for at least this target."""
    target = min(max(target, 1), top_score(rules))  # every higher target has a chance of 0
    if held := _held_for(rules, target):  # without waiting for another thread's table
        return held
    with _loading:
        if not _held_for(rules, target):
            _held.pop(rules, None)
            _held[rules] = _load(rules, target)
            for oldest in list(_held)[:-1]:
                if sum(one.nbytes for one in _held.values()) > TARGET_MEGABYTES * 10**6:
                    del _held[oldest]
        return _held[rules]


def chances_for(rules: Rules, cards: Ints, needed: Ints) -> Chances:
    """A table that is long enough for each of these cards and the points that it needs."""
    book = rulebook_of(rules)
    targets = (needed > 0) * (needed + least_score(book, cards))
    if not _held_for(rules, targets.max(initial=0)):
        targets *= needed <= points_within_reach(book, cards)[1]  # any table gives 0 for the rest
    return exact_chances(rules, int(targets.max(initial=0)))


def target_values(rules: Rules, mdp_states: Ints, needed: Ints) -> Floats:
    chances = chances_for(rules, mdp_states[:, MDP_CARD], needed)
    return move_chances(rulebook_of(rules), chances, mdp_states, needed)
