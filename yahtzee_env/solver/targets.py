"""Solving for a target: each card's best chance of gaining each number of points.

A card has a row of chances, one for each number of points that is neither certain nor impossible.
The rows lie end to end, and each lane of the lattice plans one entry. One table serves its own
target and all lower ones.
"""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yahtzee_env.game.engine import MDP_CARD, MDP_FILLED
from yahtzee_env.game.rulebook import EMPTY_HAND, Rulebook, rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.game.scoring import has_box
from yahtzee_env.game.targets import least_score, points_within_reach, top_score
from yahtzee_env.observation.encoding import between_turns
from yahtzee_env.planning.lattice import (
    JOB_SIZE,
    MASKED,
    Lattice,
    Turns,
    copy_row,
    mask_all,
    new_turns,
    packed_lattice,
    plan_turns,
    value_whole_turns,
)
from yahtzee_env.planning.scoring_moves import NOT_ALLOWED, afterstate_index, read_moves
from yahtzee_env.planning.value_tables import value_table_shape
from yahtzee_env.solver.cache import OnShare, cached_table, check_memory, stored_tables
from yahtzee_env.solver.points import check_solvable, layers, solver_memory, solver_threads
from yahtzee_env.support.arrays import Array, Floats, Ints
from yahtzee_env.support.jit import Packed, jit, part
from yahtzee_env.support.vectors import LANES

BEST_CHANCE_WITHIN = 1e-6  # a move this close to the best counts as best
TARGET_MEGABYTES = 1000  # the default limit, which is enough for any target under each preset
_STEP = 50  # tables end at a round number, so that trying 260 and then 270 solves the game once


class Chances(NamedTuple):
    """Valid for games whose target is at most `target`. Row 0 is the full card's, and is empty."""

    target: int
    row_of: Array  # [index in a flattened value table]
    certain: Array  # [row]: the points that come whatever the dice do. The row starts after them.
    starts: Ints  # [row], and the end of the last
    entries: Floats

    @property
    def nbytes(self) -> int:
        return sum(one.nbytes for one in (self.row_of, self.certain, self.starts, self.entries))

    def of(self, indices: Array, needed: Array) -> Floats:
        """The best chance, between turns, that these cards gain at least these points."""
        rows = self.row_of[indices]
        offset = needed - self.certain[rows] - 1
        at = self.starts[rows] + offset
        is_stored = (offset >= 0) & (at < self.starts[rows + 1])
        chances = np.array(offset < 0, np.float32)
        chances[is_stored] = self.entries[at[is_stored]]
        return chances


def _rows(book: Rulebook, cards: Ints, target: int) -> tuple[Ints, Ints]:
    """Each card's certain points, and the length of its row."""
    fewest, most = points_within_reach(book, cards)
    most = np.minimum(most, target - least_score(book, cards))
    return fewest, np.maximum(most - fewest, 0)


@lru_cache(maxsize=32)  # it takes seconds for a large game, and each grader asks
def chances_memory(book: Rulebook, target: int) -> int:
    """The bytes that solving needs."""
    rows = (_rows(book, layer.cards, target)[1] for layer in layers(book))
    table = sum(4 * int(lengths.sum()) + 24 * len(lengths) for lengths in rows)
    return table + solver_memory(book)


def lay_out(book: Rulebook, target: int, entries: Floats | None = None) -> Chances:
    """Without `entries`, the table is ready to be filled in."""
    row_of = np.zeros(value_table_shape(book), np.int32)
    rows = [np.zeros((2, 1), np.int32)]
    for layer in layers(book):
        row_of[layer.filled] = layer.first_row + layer.card_of
        rows.append(np.array(_rows(book, layer.cards, target), np.int32))
    certain, lengths = np.hstack(rows)
    starts = np.append(0, lengths.cumsum(dtype=np.int64))
    entries = np.empty(starts[-1], np.float32) if entries is None else entries
    return Chances(target, row_of.ravel(), certain, starts, entries)


@part
def copy_chances(chances: Chances, row: int, needed: int, out: Floats) -> None:
    """`Chances.of` for one card, and for `needed` points and each number after it."""
    copy_row(chances.starts, chances.entries, row, needed - chances.certain[row] - 1, out)


@part
def _fill_lanes(
    lattice: Lattice,
    chances: Chances,
    mdp_state: Ints,
    needed: int,
    turns: Turns,
    first_lane: int,
    end_lane: int,
) -> None:
    """Value the scoring moves in these lanes, for `needed` points and each number after it.

    The lanes start all MASKED.
    """
    for box in range(lattice.book.n_boxes):
        if has_box(mdp_state[MDP_FILLED], box):
            continue
        for move in range(lattice.first_move[box], lattice.first_move[box + 1]):
            earned, index = afterstate_index(lattice, mdp_state, move, box)
            if index != NOT_ALLOWED:
                lanes = turns.scoring_moves[move][first_lane:end_lane]
                copy_chances(chances, chances.row_of[index], needed - earned, lanes)


@jit
def _value_moves(
    lattices: Packed[Lattice],
    chances: Chances,
    mdp_states: Ints,
    needed: Ints,
    turns: Turns,
    out: Floats,
) -> None:
    lattice = lattices[0]
    for start in range(0, len(mdp_states), LANES):
        count = min(LANES, len(mdp_states) - start)
        mask_all(turns.scoring_moves)
        for lane in range(count):
            i = start + lane
            _fill_lanes(lattice, chances, mdp_states[i], needed[i], turns, lane, lane + 1)
        plan_turns(lattice, turns, lattice.book.rerolls)
        for lane in range(count):
            read_moves(lattice, turns, lane, mdp_states[start + lane], out[start + lane])


def move_chances(book: Rulebook, chances: Chances, mdp_states: Ints, needed: Ints) -> Floats:
    """[MDP state, action]: the best chance of at least `needed` more points; -inf if illegal."""
    out = np.full((len(mdp_states), book.n_actions), MASKED, np.float32)
    given = np.ascontiguousarray(mdp_states), np.ascontiguousarray(needed, np.int64)
    _value_moves(packed_lattice(book), chances, *given, new_turns(book), out)
    return out


@jit
def _solve_entries(
    lattices: Packed[Lattice],
    chances: Chances,
    mdp_states: Ints,  # of the rows from `first_row` on
    first_row: int,
    begin: int,
    end: int,
    turns: Turns,
) -> None:
    lattice, starts, row = lattices[0], chances.starts, first_row
    for block in range(begin, end, LANES):
        mask_all(turns.scoring_moves)
        at, block_end, filled = block, min(block + LANES, end), lattice.book.all_boxes
        while at < block_end:
            while starts[row + 1] <= at:
                row += 1
            mdp_state, stop = mdp_states[row - first_row], min(block_end, starts[row + 1])
            needed = chances.certain[row] + 1 + at - starts[row]
            _fill_lanes(lattice, chances, mdp_state, needed, turns, at - block, stop - block)
            at, filled = stop, filled & mdp_state[MDP_FILLED]
        value_whole_turns(lattice, turns, lattice.book.all_boxes - filled)
        for lane in range(block_end - block):
            chances.entries[block + lane] = turns.hands[-1, EMPTY_HAND, lane]


def solve_chances(
    book: Rulebook, target: int, threads: int | None = None, on_share: OnShare | None = None
) -> Chances:
    chances, lattices = lay_out(book, target), packed_lattice(book)

    def job(mdp_states: Ints, first_row: int, last: int, begin: int) -> int:
        end = min(begin + JOB_SIZE, last)
        _solve_entries(lattices, chances, mdp_states, first_row, begin, end, new_turns(book))
        return end

    with ThreadPoolExecutor(threads or solver_threads()) as pool:
        for layer in layers(book):
            mdp_states = between_turns(layer.cards)
            first, last = chances.starts[[layer.first_row, layer.end_row]].tolist()
            jobs = partial(job, mdp_states, layer.first_row, last)
            for done in pool.map(jobs, range(first, last, JOB_SIZE)):
                if on_share:
                    on_share(done / len(chances.entries))
    return chances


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


def _exact_chances(rules: Rules, target: int) -> Chances:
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
    return _exact_chances(rules, int(targets.max(initial=0)))


def target_values(rules: Rules, mdp_states: Ints, needed: Ints) -> Floats:
    chances = chances_for(rules, mdp_states[:, MDP_CARD], needed)
    return move_chances(rulebook_of(rules), chances, mdp_states, needed)
