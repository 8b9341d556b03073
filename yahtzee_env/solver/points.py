"""Solving for points, backwards from the full card, and the exact values that this gives."""

import functools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from yahtzee_env.game.engine import as_card
from yahtzee_env.game.rulebook import EMPTY_HAND, Rulebook, rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.planning.lattice import (
    Lattice,
    Turns,
    bonuses_per_level,
    mask_all,
    new_turns,
    packed_lattice,
    plan_turns,
)
from yahtzee_env.planning.value_tables import move_values, value_scoring_moves, value_table_shape
from yahtzee_env.solver.cache import OnShare, TooLargeError, cached_table, check_memory
from yahtzee_env.support.arrays import Array, Floats, Ints
from yahtzee_env.support.jit import Packed, jit, part
from yahtzee_env.support.machine import usable_cores
from yahtzee_env.support.vectors import LANES

_MAX_THREADS = 8
_LAYER_SIZE = 2**18  # table entries. It bounds the working memory, and the wait for Ctrl-C.
BEST_WITHIN = 0.001  # a move this close to the best counts as best


class Layer(NamedTuple):
    """Some cards that have the same number of open boxes."""

    filled: Ints  # the layer's sets of filled boxes
    cards: Ints  # [card]: filled, upper and bonuses left, for each card that needs solving
    card_of: Ints  # [set, bonus level, upper]: the row of `cards` that has the same value
    first_row: int  # of its cards, in a table with a row for each. Row 0 is the full card's.
    share_done: float  # of all the sets of filled boxes, once this layer is solved

    @property
    def end_row(self) -> int:
        return self.first_row + len(self.cards)


def working_memory(book: Rulebook) -> int:
    """The bytes that `layers` needs: for one layer's arrays, each set's size and the totals."""
    sets, _, totals = value_table_shape(book)
    return 100 * _LAYER_SIZE + 8 * sets + 2 * (totals << len(book.upper))


def solver_memory(book: Rulebook) -> int:
    """The bytes for `layers`, and for a table with four bytes for each card."""
    return 4 * math.prod(value_table_shape(book)) + working_memory(book)


def totals_at_stake(book: Rulebook) -> Array:
    """[filled upper boxes, total]: whether a game can have it with the upper bonus undecided.

    All other totals have the same value, so the target stands in for them.
    """
    target = book.rules.upper_target
    reached, most_to_come = np.arange(target + 1)[None] == 0, np.zeros(1, np.int64)
    for box in book.upper:
        with_box = np.zeros_like(reached)
        for points in np.unique(book.points[:, box]).clip(max=target).tolist():
            with_box[:, points:] |= reached[:, : target + 1 - points]
        reached = np.vstack([reached, with_box])
        most_to_come = np.hstack([most_to_come + book.most_points[box], most_to_come])
    reached &= np.arange(target + 1) >= target - most_to_come[:, None]
    reached[:, target] = False
    return reached  # type: ignore[no-any-return]


def _layer(book: Rulebook, sets: Ints, turns_left: int, at_stake: Array) -> tuple[Ints, Ints]:
    """The `cards` and `card_of` of the layer with these sets of filled boxes."""
    _, levels, totals = value_table_shape(book)
    uppers = sum(((sets >> box & 1) << i for i, box in enumerate(book.upper)), 0 * sets)
    own_total = at_stake[uppers]
    own_total[:, -1] = True
    counts = own_total.sum(axis=1)
    total_rank = np.where(own_total, own_total.cumsum(axis=1), counts[:, None]) - 1
    # Bonuses need the Yahtzee box filled, and more of them than turns are of no use.
    top_level = np.where(sets & book.book.yahtzee_boxes, min(turns_left, levels - 1), 0)
    own_level = np.arange(levels) <= top_level[:, None]
    firsts = (counts * (top_level + 1)).cumsum() - counts * (top_level + 1)
    solved_level = np.minimum(np.arange(levels), top_level[:, None])
    level_firsts = firsts[:, None] + solved_level * counts[:, None]
    row, upper = np.divmod(np.flatnonzero(own_level[:, :, None] & own_total[:, None]), totals)
    bonuses = np.tile(np.arange(levels) * bonuses_per_level(book), len(sets))
    cards = np.stack([sets.repeat(levels)[row], upper, bonuses[row]], axis=1)
    return cards, level_firsts[:, :, None] + total_rank[:, None]


def layers(book: Rulebook) -> Iterator[Layer]:
    """The layers, from one open box to all."""
    shape, at_stake, done = value_table_shape(book), totals_at_stake(book), 1
    first_row = 1
    open_boxes = book.n_boxes - np.bitwise_count(np.arange(shape[0]))
    for turns_left in range(1, book.n_boxes + 1):
        sets = np.flatnonzero(open_boxes == turns_left)
        for some in np.array_split(sets, math.ceil(len(sets) * math.prod(shape[1:]) / _LAYER_SIZE)):
            done += len(some)
            cards, card_of = _layer(book, some, turns_left, at_stake)
            yield Layer(some, cards, card_of, first_row, done / shape[0])
            first_row += len(cards)


@part
def plan_cards(lattice: Lattice, table: Floats, cards: Ints, turns: Turns) -> None:
    """Plan a whole turn for each of up to LANES cards."""
    mask_all(turns.scoring_moves)
    for lane in range(len(cards)):
        value_scoring_moves(lattice, table, as_card(cards[lane]), turns.scoring_moves, lane)
    plan_turns(lattice, turns, lattice.book.rerolls + 1)


@jit
def _solve_cards(
    lattices: Packed[Lattice], table: Floats, cards: Ints, turns: Turns, out: Floats
) -> None:
    for start in range(0, len(cards), LANES):
        block = cards[start : start + LANES]
        plan_cards(lattices[0], table, block, turns)
        for lane in range(len(block)):
            out[start + lane] = turns.hands[-1, EMPTY_HAND, lane]


def solver_threads() -> int:
    return min(usable_cores(), _MAX_THREADS)


def solve(book: Rulebook, threads: int | None = None, on_share: OnShare | None = None) -> Floats:
    """The exact value table: the points still to come under best play, between turns."""
    threads = threads or solver_threads()
    table, lattices = np.zeros(value_table_shape(book), np.float32), packed_lattice(book)
    memories = [new_turns(book) for _ in range(threads)]

    def solve_cards(cards: Ints, turns: Turns) -> Floats:
        values = np.empty(len(cards), np.float32)
        _solve_cards(lattices, table, cards, turns, values)
        return values

    with ThreadPoolExecutor(threads) as pool:
        for layer in layers(book):
            values = pool.map(solve_cards, np.array_split(layer.cards, threads), memories)
            table[layer.filled] = np.concatenate(list(values))[layer.card_of]
            if on_share:
                on_share(layer.share_done)
    return table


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
