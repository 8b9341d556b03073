"""Planning on a function's guess at the future, in games of any size."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from yahtzee_env.game.engine import NO_DICE
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.game.scoring import allowed_boxes, has_box
from yahtzee_env.planning.lattice import (
    BARRED,
    Lattice,
    Turns,
    new_turns,
    packed_lattice,
    plan_turns,
)
from yahtzee_env.planning.planner import after_ending, future_shape, move_values, value_keeps
from yahtzee_env.support.arrays import Array, Floats, Ints
from yahtzee_env.support.jit import jit, part
from yahtzee_env.support.records import Packed
from yahtzee_env.support.vectors import LANES

LARGEST_TABLE = 2**23
# From arrays of filled boxes, bonus levels and upper totals to the points still to come.
Worth = Callable[[Ints, Ints, Ints], Array]


@jit
def _list_endings(lattices: Packed[Lattice], situations: Ints, earned: Floats, later: Ints) -> None:
    """[ending, lane]: what each allowed ending earns, and the card that it leaves."""
    lattice = lattices[0]
    for lane in range(len(situations)):
        card = situations[lane, 2], situations[lane, 3], situations[lane, 4]
        for box in range(lattice.book.n_boxes):
            for ending in range(lattice.first_ending[box], lattice.first_ending[box + 1]):
                roll = lattice.ending_roll[ending]
                if has_box(allowed_boxes(lattice.book, roll, card[0]), box):
                    earned[ending, lane], place = after_ending(lattice, card, roll, box)
                    for axis in range(len(place)):
                        later[axis, ending, lane] = place[axis]


@part
def plan_moves(lattice: Lattice, turns: Turns, situations: Ints, out: Floats) -> None:
    """From `turns.endings`, the worth of each move in up to LANES situations."""
    book = lattice.book
    plan_turns(lattice, turns, book.rerolls)
    for lane in range(len(situations)):
        roll = situations[lane, 0]
        if roll != NO_DICE:
            for box in range(book.n_boxes):
                out[lane, book.n_keep_actions + box] = turns.endings[
                    lattice.ending[roll, box], lane
                ]
            value_keeps(lattice, turns, lane, situations[lane], out[lane])


@jit
def _plan_moves(lattices: Packed[Lattice], turns: Turns, situations: Ints, out: Floats) -> None:
    plan_moves(lattices[0], turns, situations, out)


def guess_move_values(book: Rulebook, worth: Worth, situations: Ints) -> Floats:
    """`move_values`, asking `worth` about only the cards that can follow."""
    out = np.full((len(situations), book.n_actions), BARRED, np.float32)
    lattices, turns = packed_lattice(book), new_turns(book)
    later = np.zeros((3, *turns.endings.shape), np.int64)
    for start in range(0, len(situations), LANES):
        block = slice(start, start + LANES)
        turns.endings.fill(BARRED)
        _list_endings(lattices, situations[block], turns.endings, later)
        allowed = turns.endings > BARRED
        turns.endings[allowed] += np.asarray(worth(*(axis[allowed] for axis in later)), np.float32)
        _plan_moves(lattices, turns, situations[block], out[block])
    return out


def planner_on(book: Rulebook, worth: Worth) -> Callable[[Ints], Floats]:
    """From situations to their moves' values. Where it is small, a table of `worth` is faster."""
    shape = future_shape(book)
    if math.prod(shape) > LARGEST_TABLE:
        return partial(guess_move_values, book, worth)
    future = np.empty(shape, np.float32)
    future[...] = worth(*np.indices(shape, sparse=True))
    return partial(move_values, book, future)
