"""Planning on a value function, which needs no table and so works in games of any size."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from yahtzee_env.game.engine import MDP_FILLED, card_in
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.game.scoring import has_box
from yahtzee_env.observation.cards import Cards, as_cards
from yahtzee_env.planning.lattice import MASKED, Lattice, new_turns, packed_lattice
from yahtzee_env.planning.scoring_moves import (
    NOT_ALLOWED,
    ScoringMoves,
    afterstate_index,
    cards_at,
    indices_of,
    list_scoring_moves,
    plan_moves,
)
from yahtzee_env.planning.value_tables import move_values, value_table_shape
from yahtzee_env.support.arrays import Bools, Floats, Ints
from yahtzee_env.support.errors import InputError, as_array
from yahtzee_env.support.jit import Packed, jit

LARGEST_TABLE = 2**23
BLOCK = 1024  # MDP states for each call of a value function. It bounds the working memory.
ValueFunction = Callable[[Cards], ArrayLike]  # the points still to come


def _evaluate(book: Rulebook, function: ValueFunction, indices: Ints) -> Floats:
    """The values of the cards at these indices of a value table. A full card's is 0."""
    sets, levels, totals = value_table_shape(book)
    asked, values = indices < (sets - 1) * levels * totals, np.zeros(len(indices), np.float32)
    if not asked.any():
        return values
    cards = cards_at(book, indices[asked])
    answer = as_array("What worth returns", function(cards))
    if answer.shape not in ((), (len(cards),), (len(cards), 1)):
        raise InputError(
            f"worth must return one number for each of its {len(cards)} cards, "
            f"not the shape {answer.shape}."
        )
    # Sums of a few such numbers must not overflow.
    if not (usable := np.abs(answer := answer.ravel().astype(float)) <= 1e30).all():
        raise InputError(f"worth must return finite numbers, not {answer[usable.argmin()]}.")
    values[asked] = answer
    return values


def estimate_scoring_moves(
    book: Rulebook, function: ValueFunction, mdp_states: Ints
) -> tuple[ScoringMoves, Floats]:
    """The scoring moves, and each one's points plus the value of its afterstate, or MASKED."""
    moves = list_scoring_moves(book, mdp_states)
    indices, repeats = np.unique(moves.indices, return_inverse=True)
    values = _evaluate(book, function, indices)[repeats]
    values = np.append(values, MASKED)  # NOT_ALLOWED picks the last
    return moves, moves.earned + values.take(moves.afterstates)


def estimate_turns(
    book: Rulebook, function: ValueFunction, mdp_states: Ints
) -> tuple[Floats, Floats]:
    """The value of each MDP state's actions, and of a whole turn on its card."""
    moves = np.empty((len(mdp_states), book.n_actions), np.float32)
    whole_turns, turns = np.empty(len(mdp_states), np.float32), new_turns(book)
    for start in range(0, len(mdp_states), BLOCK):
        rows = slice(start, start + BLOCK)
        values = estimate_scoring_moves(book, function, mdp_states[rows])[1]
        moves[rows], whole_turns[rows] = plan_moves(book, mdp_states[rows], values, turns)
    whole_turns[mdp_states[:, MDP_FILLED] == book.book.all_boxes] = 0
    return moves, whole_turns


def estimate_move_values(book: Rulebook, function: ValueFunction, mdp_states: Ints) -> Floats:
    if isinstance(function, _Memoized) and function.book.rules == book.rules:
        return move_values(book, function.table_for(mdp_states), mdp_states)
    return estimate_turns(book, function, mdp_states)[0]


@jit
def _list_unknown(
    lattices: Packed[Lattice], mdp_states: Ints, expanded: Bools, known: Bools, out: Ints
) -> int:
    """List the afterstates that are not yet `known`, of the cards that are not yet `expanded`.

    Marks both, and returns how many it listed.
    """
    lattice, count = lattices[0], 0
    for mdp_state in mdp_states:
        filled, upper, bonuses_left = card_in(mdp_state)
        card = filled, min(bonuses_left, lattice.bonus_levels), upper
        if expanded[card]:
            continue
        expanded[card] = True
        for box in range(lattice.book.n_boxes):
            if has_box(filled, box):
                continue
            first, end = lattice.first_move[box], lattice.first_move[box + 1]
            if not has_box(lattice.book.upper_boxes | lattice.book.yahtzee_boxes, box):
                end = min(first + lattice.n_yahtzees + 1, end)  # the rest share that afterstate
            for move in range(first, end):
                index = afterstate_index(lattice, mdp_state, move, box)[1]
                if index != NOT_ALLOWED and not known[index]:
                    known[index], out[count] = True, index
                    count += 1
    return count


class _Memoized:
    """A value function, with a table of its results that is filled in as they are needed."""

    def __init__(self, book: Rulebook, function: ValueFunction) -> None:
        self.book, self._function = book, function
        self._lock = threading.RLock()
        self._table = np.zeros(value_table_shape(book), np.float32)
        self._clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Memoized, (self.book, self._function)

    def __call__(self, cards: Cards) -> Floats:
        indices = indices_of(self.book, as_cards(cards, self.book.rules)[0])
        with self._lock:
            self._fill(np.unique(indices[~self._known[indices]]))
        return self._table.take(indices)

    def table_for(self, mdp_states: Ints) -> Floats:
        """The table, filled in for every afterstate of these MDP states."""
        lattices = packed_lattice(self.book)
        with self._lock:
            try:
                for start in range(0, len(mdp_states), BLOCK):
                    block = mdp_states[start : start + BLOCK]
                    new = np.empty(len(block) * lattices[0].n_scoring_moves, np.int64)
                    if count := _list_unknown(lattices, block, self._expanded, self._known, new):
                        self._fill(new[:count])
            except BaseException:
                self._clear()  # some entries are marked as known but were never written
                raise
        return self._table

    def _fill(self, indices: Ints) -> None:
        self._table.put(indices, _evaluate(self.book, self._function, indices))
        self._known[indices] = True

    def _clear(self) -> None:
        sets, levels, totals = self._table.shape
        self._known = np.zeros(self._table.size, bool)
        # Beyond one bonus more than the top level, a card's afterstates no longer change.
        self._expanded = np.zeros((sets, levels + 1, totals), bool)


def memoized(book: Rulebook, function: ValueFunction) -> ValueFunction:
    """The same function, faster to plan on, unless the game is too large for a table of it."""
    fits = math.prod(value_table_shape(book)) <= LARGEST_TABLE
    return _Memoized(book, function) if fits else function
