"""Planning on a function's guess at the future, in games of any size."""

import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.game.dice import EMPTY_HAND
from yahtzee_env.game.engine import NO_DICE
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.game.scoring import allowed_boxes, has_box
from yahtzee_env.observation.cards import Cards, as_cards, known_cards
from yahtzee_env.planning.lattice import (
    BARRED,
    Lattice,
    Turns,
    new_turns,
    packed_lattice,
    plan_turns,
)
from yahtzee_env.planning.planner import after_ending, future_shape, move_values, value_keeps
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import InputError, as_array
from yahtzee_env.support.jit import jit, part
from yahtzee_env.support.records import Packed
from yahtzee_env.support.vectors import LANES

LARGEST_TABLE = 2**23
BLOCK = 1024  # situations for each call of a worth, which bounds the working memory
_NOT_ALLOWED = -1
Worth = Callable[[Cards], ArrayLike]  # the points still to come


class _Endings(NamedTuple):
    earned: Floats  # [situation, ending]
    leaves: Array  # [situation, ending]: the card that it leaves, in `places`, or _NOT_ALLOWED
    places: Ints  # in a flattened future


@part
def _follow(lattice: Lattice, situation: Ints, ending: int, box: int) -> tuple[int, int]:
    """What an ending earns, and the place of the card that it leaves, or _NOT_ALLOWED."""
    card, roll = (situation[2], situation[3], situation[4]), lattice.ending_roll[ending]
    if not has_box(allowed_boxes(lattice.book, roll, card[0]), box):
        return 0, _NOT_ALLOWED
    earned, (filled, level, upper) = after_ending(lattice, card, roll, box)
    return earned, (filled * lattice.bonus_levels + level) * (lattice.book.upper_target + 1) + upper


@jit
def _list_endings(lattices: Packed[Lattice], situations: Ints, out: _Endings) -> int:
    """Returns how many places it listed."""
    lattice, count = lattices[0], 0
    for i in range(len(situations)):
        for box in range(lattice.book.n_boxes):
            if has_box(situations[i, 2], box):
                continue
            for ending in range(lattice.first_ending[box], lattice.first_ending[box + 1]):
                out.earned[i, ending], place = _follow(lattice, situations[i], ending, box)
                if place != _NOT_ALLOWED:
                    # Most of a box's endings leave the same card as the one before.
                    if count == 0 or out.places[count - 1] != place:
                        out.places[count] = place
                        count += 1
                    out.leaves[i, ending] = count - 1
    return count


def _ask(book: Rulebook, worth: Worth, places: Ints) -> Floats:
    """The worth of the cards at these places in a future. Nothing is to come on a full one."""
    filled, level, upper = np.unravel_index(places, future_shape(book))
    asked, worths = filled != book.book.all_boxes, np.zeros(len(places), np.float32)
    if not asked.any():
        return worths
    bonuses = level * book.bonus_limit if book.bonus_limit == book.most_bonuses else level
    cards = known_cards(book, filled[asked], upper[asked], bonuses[asked])
    answer = as_array("What worth returns", worth(cards))
    if answer.shape not in ((), (len(cards),), (len(cards), 1)):
        raise InputError(
            f"worth must return one number for each of its {len(cards)} cards, "
            f"not the shape {answer.shape}."
        )
    # Sums of a few such numbers must not overflow.
    if not (usable := np.abs(answer := answer.ravel().astype(float)) <= 1e30).all():
        raise InputError(f"worth must return finite numbers, not {answer[usable.argmin()]}.")
    worths[asked] = answer
    return worths


@part
def _read_moves(lattice: Lattice, turns: Turns, situations: Ints, out: Floats) -> None:
    book = lattice.book
    for lane in range(len(situations)):
        roll = situations[lane, 0]
        if roll != NO_DICE:
            for box in range(book.n_boxes):
                out[lane, book.n_keep_actions + box] = turns.endings[
                    lattice.ending[roll, box], lane
                ]
            value_keeps(lattice, turns, lane, situations[lane], out[lane])


@part
def plan_moves(lattice: Lattice, turns: Turns, situations: Ints, out: Floats) -> None:
    """From `turns.endings`, the worth of each move in up to LANES situations."""
    plan_turns(lattice, turns, lattice.book.rerolls)
    _read_moves(lattice, turns, situations, out)


@jit
def _plan(
    lattices: Packed[Lattice],
    situations: Ints,
    endings: _Endings,
    worths: Floats,
    turns: Turns,
    moves: Floats,
    whole_turns: Floats,
) -> None:
    lattice = lattices[0]
    for start in range(0, len(situations), LANES):
        stop = min(start + LANES, len(situations))
        for i in range(start, stop):
            for ending in range(lattice.n_endings):
                card, value = endings.leaves[i, ending], BARRED
                if card != _NOT_ALLOWED:
                    value = endings.earned[i, ending] + worths[card]
                turns.endings[ending, i - start] = value
        plan_turns(lattice, turns, lattice.book.rerolls + 1)
        _read_moves(lattice, turns, situations[start:stop], moves[start:stop])
        for i in range(start, stop):
            whole_turns[i] = turns.hands[-1, EMPTY_HAND, i - start]


def guess(book: Rulebook, worth: Worth, situations: Ints) -> tuple[Floats, Floats]:
    """The value of each situation's moves, and of a whole turn on its card."""
    moves = np.full((len(situations), book.n_actions), BARRED, np.float32)
    whole_turns, turns = np.empty(len(situations), np.float32), new_turns(book)
    situations, lattices = np.ascontiguousarray(situations), packed_lattice(book)
    for start in range(0, len(situations), BLOCK):
        rows = slice(start, start + BLOCK)
        shape = len(situations[rows]), lattices[0].n_endings
        endings = _Endings(
            np.empty(shape, np.float32),
            np.full(shape, _NOT_ALLOWED, np.int32),
            np.empty(math.prod(shape), np.int64),
        )
        count = _list_endings(lattices, situations[rows], endings)
        places, repeats = np.unique(endings.places[:count], return_inverse=True)
        worths = _ask(book, worth, places)[repeats]
        _plan(lattices, situations[rows], endings, worths, turns, moves[rows], whole_turns[rows])
    whole_turns[situations[:, 2] == book.book.all_boxes] = 0
    return moves, whole_turns


def guess_move_values(book: Rulebook, worth: Worth, situations: Ints) -> Floats:
    if isinstance(worth, _Remembered) and worth.book.rules == book.rules:
        return move_values(book, worth.future_for(situations), situations)
    return guess(book, worth, situations)[0]


@jit
def _list_new(
    lattices: Packed[Lattice], situations: Ints, seen: Bools, met: Bools, out: Ints
) -> int:
    """List the places that can follow the cards not yet `seen`, and are not yet `met`. Marks both,
    and returns how many places they are."""
    lattice, count = lattices[0], 0
    for situation in situations:
        filled = situation[2]
        card = filled, min(situation[4], lattice.bonus_levels), situation[3]
        if seen[card]:
            continue
        seen[card] = True
        for box in range(lattice.book.n_boxes):
            if has_box(filled, box):
                continue
            first, end = lattice.first_ending[box], lattice.first_ending[box + 1]
            if not has_box(lattice.book.upper_boxes | lattice.book.yahtzee_boxes, box):
                end = min(first + lattice.n_alike + 1, end)  # the others leave the same card
            for ending in range(first, end):
                place = _follow(lattice, situation, ending, box)[1]
                if place != _NOT_ALLOWED and not met[place]:
                    met[place], out[count] = True, place
                    count += 1
    return count


class _Remembered:
    """A worth, with a table of its answers that is filled in as they are needed."""

    def __init__(self, book: Rulebook, worth: Worth) -> None:
        self.book, self._worth = book, worth
        self._lock = threading.RLock()
        self._future = np.zeros(future_shape(book), np.float32)
        self._forget()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Remembered, (self.book, self._worth)

    def __call__(self, cards: Cards) -> Floats:
        cards, shape = as_cards(cards, self.book.rules)[0], self._future.shape
        level = np.minimum(cards.yahtzee_bonuses_left, shape[1] - 1)
        places = np.ravel_multi_index((cards.filled, level, cards.upper_total), shape)
        with self._lock:
            new = np.unique(places[~self._met[places]])
            self._future.put(new, _ask(self.book, self._worth, new))
            self._met[new] = True
        return self._future.take(places)

    def future_for(self, situations: Ints) -> Floats:
        """The table, right at every card that can follow these."""
        lattices = packed_lattice(self.book)
        with self._lock:
            try:
                for start in range(0, len(situations), BLOCK):
                    block = situations[start : start + BLOCK]
                    new = np.empty(len(block) * lattices[0].n_endings, np.int64)
                    if count := _list_new(lattices, block, self._seen, self._met, new):
                        self._future.put(new[:count], _ask(self.book, self._worth, new[:count]))
            except BaseException:
                self._forget()  # or it would count on answers that never came
                raise
        return self._future

    def _forget(self) -> None:
        sets, levels, totals = self._future.shape
        self._met = np.zeros(self._future.size, bool)
        # One bonus more than the top level is the most that changes which cards can follow.
        self._seen = np.zeros((sets, levels + 1, totals), bool)


def remembered(book: Rulebook, worth: Worth) -> Worth:
    """`worth`, made faster to plan on, unless the game is too large for a table of it."""
    return _Remembered(book, worth) if math.prod(future_shape(book)) <= LARGEST_TABLE else worth
