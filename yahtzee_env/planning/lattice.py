"""Best play within one turn, given the value of each scoring move.

A scoring move is a box and the points written in it. On a card with a Yahtzee box, each Yahtzee
has scoring moves of its own, because jokers and bonuses depend on it. The hands form a lattice: a
keep's value is the mean over the hands with one more die, and the best keep inside a roll is a
running maximum over the hands with one die less. Every array's last axis holds LANES unrelated
turns, which are planned at once.
"""

import functools
import math
from typing import Annotated, NamedTuple

import numpy as np

from yahtzee_env.game.rulebook import EMPTY_HAND, MOST_HANDS, MOST_ROLLS, Book, Rulebook
from yahtzee_env.game.scoring import has_box
from yahtzee_env.game.settings import MAX_BOXES, MAX_DICE, MAX_FACES
from yahtzee_env.support.arrays import Array, Floats, Ints
from yahtzee_env.support.jit import Packed, pack, part
from yahtzee_env.support.vectors import LANES, Vector, larger, load_lanes, store_lanes

MASKED = np.float32(-np.inf)  # the value of an illegal move
JOB_SIZE = 1024 * LANES  # turns that a thread plans at a time. It bounds the wait for Ctrl-C.
_MOST_MOVES = MAX_BOXES * (MAX_FACES + MAX_DICE * MAX_FACES + 1)
_CACHE_LINE = 64


class Lattice:
    """Scoring moves are numbered box by box. In each box, those of Yahtzees come first."""

    book: Book
    n_scoring_moves: int
    n_yahtzees: int  # how many of each box's scoring moves are of Yahtzees
    bonus_levels: int
    first_move: Annotated[Array, np.int64, (MAX_BOXES + 1,)]  # [box]
    scoring_move: Annotated[Array, np.uint16, (MOST_ROLLS, MAX_BOXES)]  # [roll, box]
    move_roll: Annotated[Array, np.int64, (_MOST_MOVES,)]  # a roll that makes the move
    move_points: Annotated[Array, np.float32, (_MOST_MOVES,)]  # without jokers
    ways: Annotated[Array, np.float32, (MOST_ROLLS,)]  # [roll]: the throws that give it
    n_parts: Annotated[Array, np.uint8, (MOST_HANDS,)]
    parts: Annotated[Array, np.uint16, (MOST_HANDS, MAX_DICE)]  # the hands with one die less


def bonuses_per_level(book: Rulebook) -> int:
    """Where Yahtzee bonuses cannot run out, one level stands for them all: they are on or off."""
    return book.bonus_limit if 0 < book.bonus_limit == book.most_bonuses else 1


def count_bonus_levels(book: Rulebook) -> int:
    return book.bonus_limit // bonuses_per_level(book) + 1


@functools.lru_cache(maxsize=32)
def packed_lattice(book: Rulebook) -> Packed[Lattice]:
    n_rolls, parts = len(book.hands.rolls), book.hands.without_die
    is_yahtzee = (book.book.all_alike[:n_rolls] != 0) & (book.yahtzee_box is not None)
    kinds = np.where(is_yahtzee[:, None], -1 - np.arange(n_rolls)[:, None], book.points)
    moves, rolls, points, firsts = [], [], [], [0]
    for box in range(book.n_boxes):
        _, examples, move = np.unique(kinds[:, box], return_index=True, return_inverse=True)
        moves.append(firsts[-1] + move)
        rolls += examples.tolist()
        points += book.points[examples, box].tolist()
        firsts.append(len(rolls))
    return pack(
        Lattice,
        book=book.packed,
        n_scoring_moves=len(rolls),
        n_yahtzees=is_yahtzee.sum(),
        bonus_levels=count_bonus_levels(book),
        first_move=firsts,
        scoring_move=np.stack(moves, axis=1),
        move_roll=rolls,
        move_points=points,
        ways=np.rint(book.hands.chances * book.book.throws),
        n_parts=[len(hands) for hands in parts],
        parts=[hands + [EMPTY_HAND] * (MAX_DICE - len(hands)) for hands in parts],
    )


class Turns(NamedTuple):
    """Working memory for LANES turns."""

    scoring_moves: Floats  # [scoring move]: its value, or MASKED
    hands: Floats  # [rolls left, hand]: a roll's value, or a keep's before the rest are rolled
    best_keeps: Floats  # [rolls left, keep]: the best value among the keep and its subsets


def new_lanes(*rows: int) -> Floats:
    """Zeros that start on a cache line, since a vector that straddles two costs twice as much."""
    size = math.prod(rows) * LANES
    memory = np.zeros(size + _CACHE_LINE, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[start : start + size].reshape(*rows, LANES)


def new_turns(book: Rulebook) -> Turns:
    keeps, rolls = len(book.hands.keeps), len(book.hands.rolls)
    return Turns(
        new_lanes(packed_lattice(book)[0].n_scoring_moves),
        new_lanes(book.rerolls + 1, keeps + rolls),
        new_lanes(book.rerolls + 1, keeps),
    )


@part
def mask_all(values: Floats) -> None:
    for move in range(len(values)):
        for lane in range(LANES):
            values[move, lane] = MASKED


@part
def copy_row(starts: Ints, entries: Floats, row: int, offset: int, out: Floats) -> None:
    """Copy a row of chances from `offset` on. They are 1 before its start, and 0 after its end."""
    at = starts[row] + offset
    certain = min(max(-offset, 0), len(out))
    possible = min(max(starts[row + 1] - at, 0), len(out))
    # Unsigned indices spare Numba its check for negative ones, so the loops become vector code.
    for lane in range(np.uint64(0), np.uint64(certain)):
        out[lane] = 1
    for lane in range(np.uint64(certain), np.uint64(possible)):
        out[lane] = entries[np.uint64(at + np.int64(lane))]
    for lane in range(np.uint64(possible), np.uint64(len(out))):
        out[lane] = 0


@part
def _mean_of(values: Floats, hands: Array, count: int) -> Vector:
    half = count // 2
    low, high = load_lanes(values, hands[0]), load_lanes(values, hands[half])
    for i in range(1, half):
        low = low + load_lanes(values, hands[i])
    for i in range(half + 1, count):
        high = high + load_lanes(values, hands[i])
    # Multiplying by a rounded sixth would bias a whole game by 0.001.
    return (low + high) / np.float32(count)


@part
def _best_of(best: Vector, values: Floats, options: Array, count: int) -> Vector:
    for i in range(count):
        best = larger(best, load_lanes(values, options[i]))
    return best


@part
def _choose_keeps(lattice: Lattice, turns: Turns, left: int) -> None:
    """Value each roll that has rolls `left`, by its best keep or by scoring it."""
    hands, kept, best_keeps = turns.hands[left], turns.hands[left - 1], turns.best_keeps[left - 1]
    scored, n_keeps = turns.hands[0], lattice.book.n_keeps
    for hand in range(len(hands)):
        is_keep = hand < n_keeps
        own = load_lanes(kept if is_keep else scored, hand)
        best = _best_of(own, best_keeps, lattice.parts[hand], lattice.n_parts[hand])
        store_lanes(best_keeps if is_keep else hands, hand, best)


@part
def _average_keeps(book: Book, hands: Floats) -> None:
    """Value each keep as the mean over its next die, from the largest keeps down."""
    faces = book.faces
    for keep in range(book.n_keeps - 1, -1, -1):
        store_lanes(hands, keep, _mean_of(hands, book.with_die[keep], faces))


@part
def plan_turns(lattice: Lattice, turns: Turns, rolls: int) -> None:
    """From `turns.scoring_moves`, work out `turns.hands` for the last `rolls` rolls of the turn."""
    book, moves, scored = lattice.book, turns.scoring_moves, turns.hands[0]
    n_keeps, n_boxes = book.n_keeps, book.n_boxes
    for roll in range(book.n_rolls):
        options = lattice.scoring_move[roll]
        best = _best_of(load_lanes(moves, options[0]), moves, options[1:], n_boxes - 1)
        store_lanes(scored, n_keeps + roll, best)
    for left in range(rolls):
        if left > 0:
            _choose_keeps(lattice, turns, left)
        _average_keeps(book, turns.hands[left])


@part
def value_whole_turns(lattice: Lattice, turns: Turns, open_boxes: int) -> None:
    """A faster `plan_turns` that values only the whole turn. No lane may have other boxes open."""
    book, moves, scored = lattice.book, turns.scoring_moves, turns.hands[0]
    n_keeps, n_boxes, first = book.n_keeps, book.n_boxes, 0
    while not has_box(open_boxes, first):
        first += 1
    for roll in range(book.n_rolls):
        options = lattice.scoring_move[roll]
        best = load_lanes(moves, options[first])
        for box in range(first + 1, n_boxes):
            if has_box(open_boxes, box):
                best = larger(best, load_lanes(moves, options[box]))
        store_lanes(scored, n_keeps + roll, best)
    for left in range(book.rerolls):
        _average_keeps(book, turns.hands[left])
        _choose_keeps(lattice, turns, left + 1)
    hands = turns.hands[book.rerolls]
    total = load_lanes(hands, n_keeps) * lattice.ways[0]
    for roll in range(1, book.n_rolls):
        total = total + load_lanes(hands, n_keeps + roll) * lattice.ways[roll]
    store_lanes(hands, EMPTY_HAND, total / np.float32(book.throws))
