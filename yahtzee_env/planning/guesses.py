"""Planning on a function's guess at the future, in games of any size."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.game.engine import MDP_FILLED
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.game.scoring import has_box
from yahtzee_env.observation.cards import Cards, as_cards
from yahtzee_env.planning.endings import (
    NOT_ALLOWED,
    Endings,
    cards_at,
    follow,
    indices_of,
    list_endings,
    plan_endings,
    points_to_come,
)
from yahtzee_env.planning.lattice import Lattice, new_turns, packed_lattice
from yahtzee_env.planning.planner import card_in, future_shape, move_values
from yahtzee_env.support.arrays import Bools, Floats, Ints
from yahtzee_env.support.errors import InputError, as_array
from yahtzee_env.support.jit import jit
from yahtzee_env.support.records import Packed

LARGEST_TABLE = 2**23
BLOCK = 1024  # situations for each call of a worth, which bounds the working memory
Worth = Callable[[Cards], ArrayLike]  # the points still to come


def _ask(book: Rulebook, worth: Worth, places: Ints) -> Floats:
    """The worth of the cards at these places in a future. Nothing is to come on a full one."""
    sets, levels, totals = future_shape(book)
    asked, worths = places < (sets - 1) * levels * totals, np.zeros(len(places), np.float32)
    if not asked.any():
        return worths
    cards = cards_at(book, places[asked])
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


def value_by_points(book: Rulebook, worth: Worth, situations: Ints) -> tuple[Endings, Floats]:
    """The situations' endings, and the points to come with each."""
    endings = list_endings(book, situations)
    places, repeats = np.unique(endings.places, return_inverse=True)
    return endings, points_to_come(endings, _ask(book, worth, places)[repeats])


def guess(book: Rulebook, worth: Worth, situations: Ints) -> tuple[Floats, Floats]:
    """The value of each situation's moves, and of a whole turn on its card."""
    moves = np.empty((len(situations), book.n_actions), np.float32)
    whole_turns, turns = np.empty(len(situations), np.float32), new_turns(book)
    for start in range(0, len(situations), BLOCK):
        rows = slice(start, start + BLOCK)
        values = value_by_points(book, worth, situations[rows])[1]
        moves[rows], whole_turns[rows] = plan_endings(book, situations[rows], values, turns)
    whole_turns[situations[:, MDP_FILLED] == book.book.all_boxes] = 0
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
        filled, upper, bonuses_left = card_in(situation)
        card = filled, min(bonuses_left, lattice.bonus_levels), upper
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
                place = follow(lattice, situation, ending, box)[1]
                if place != NOT_ALLOWED and not met[place]:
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
        places = indices_of(self.book, as_cards(cards, self.book.rules)[0])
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
