"""Scoring moves and their afterstates, and planning a turn on any values for those moves."""

from typing import NamedTuple

import numpy as np

from yahtzee_env.game.engine import MDP_FILLED, MDP_ROLL, NO_DICE, card_in
from yahtzee_env.game.rulebook import EMPTY_HAND, Rulebook
from yahtzee_env.game.scoring import allowed_boxes, has_box
from yahtzee_env.observation.cards import Cards, unchecked_cards
from yahtzee_env.planning.lattice import (
    MASKED,
    Lattice,
    Turns,
    bonuses_per_level,
    count_bonus_levels,
    packed_lattice,
    plan_turns,
)
from yahtzee_env.planning.value_tables import find_afterstate, value_keeps, value_table_shape
from yahtzee_env.support.arrays import Array, Floats, Ints
from yahtzee_env.support.jit import Packed, jit, part
from yahtzee_env.support.vectors import LANES

NOT_ALLOWED = -1


class ScoringMoves(NamedTuple):
    """The scoring moves of some MDP states, and each state's distinct afterstates."""

    earned: Floats  # [MDP state, scoring move]
    afterstates: Array  # [MDP state, scoring move]: its afterstate, or NOT_ALLOWED
    indices: Ints  # [afterstate]: its index in a flattened value table
    sources: Ints  # [afterstate]: the MDP state that it comes from


@part
def afterstate_index(lattice: Lattice, mdp_state: Ints, move: int, box: int) -> tuple[int, int]:
    """What a scoring move earns, and its afterstate's index in a value table, or NOT_ALLOWED."""
    card, roll = card_in(mdp_state), lattice.move_roll[move]
    if not has_box(allowed_boxes(lattice.book, roll, mdp_state[MDP_FILLED]), box):
        return 0, NOT_ALLOWED
    earned, (filled, level, upper) = find_afterstate(lattice, card, roll, box)
    return earned, (filled * lattice.bonus_levels + level) * (lattice.book.upper_target + 1) + upper


@jit
def _list_moves(lattices: Packed[Lattice], mdp_states: Ints, out: ScoringMoves) -> int:
    """Returns how many afterstates it listed."""
    lattice, count = lattices[0], 0
    for i in range(len(mdp_states)):
        for box in range(lattice.book.n_boxes):
            if has_box(mdp_states[i, MDP_FILLED], box):
                continue
            first = count
            for move in range(lattice.first_move[box], lattice.first_move[box + 1]):
                out.earned[i, move], index = afterstate_index(lattice, mdp_states[i], move, box)
                if index != NOT_ALLOWED:
                    row = first
                    while row < count and out.indices[row] != index:
                        row += 1
                    out.afterstates[i, move], out.indices[row], out.sources[row] = row, index, i
                    count = max(count, row + 1)
    return count


def list_scoring_moves(book: Rulebook, mdp_states: Ints) -> ScoringMoves:
    lattices = packed_lattice(book)
    shape = len(mdp_states), lattices[0].n_scoring_moves
    indices, sources = np.empty((2, shape[0] * shape[1]), np.int64)
    earned, afterstates = np.zeros(shape, np.float32), np.full(shape, NOT_ALLOWED, np.int32)
    out = ScoringMoves(earned, afterstates, indices, sources)
    count = _list_moves(lattices, np.ascontiguousarray(mdp_states), out)
    return ScoringMoves(earned, afterstates, indices[:count], sources[:count])


def cards_at(book: Rulebook, indices: Ints) -> Cards:
    """The cards at these indices of a flattened value table."""
    filled, level, upper = np.unravel_index(indices, value_table_shape(book))
    return unchecked_cards(book, filled, upper, level * bonuses_per_level(book))


def indices_of(book: Rulebook, cards: Cards) -> Ints:
    """The reverse of `cards_at`."""
    level = np.minimum(cards.yahtzee_bonuses_left, count_bonus_levels(book) - 1)
    return np.ravel_multi_index((cards.filled, level, cards.upper_total), value_table_shape(book))


@part
def plan_lanes(lattice: Lattice, turns: Turns, values: Floats) -> None:
    """Plan up to LANES whole turns on `values[lane, scoring move]`."""
    for lane in range(len(values)):
        for move in range(lattice.n_scoring_moves):
            turns.scoring_moves[move, lane] = values[lane, move]
    plan_turns(lattice, turns, lattice.book.rerolls + 1)


@part
def read_moves(lattice: Lattice, turns: Turns, lane: int, mdp_state: Ints, out: Floats) -> None:
    """The value of each legal move, in a turn that has been planned."""
    book, roll = lattice.book, mdp_state[MDP_ROLL]
    if roll != NO_DICE:
        for box in range(book.n_boxes):
            move = lattice.scoring_move[roll, box]
            out[book.n_keep_actions + box] = turns.scoring_moves[move, lane]
        value_keeps(lattice, turns, lane, mdp_state, out)


@jit
def _plan(
    lattices: Packed[Lattice],
    mdp_states: Ints,
    values: Floats,
    turns: Turns,
    moves: Floats,
    whole_turns: Floats,
) -> None:
    lattice = lattices[0]
    for start in range(0, len(mdp_states), LANES):
        plan_lanes(lattice, turns, values[start : start + LANES])
        for i in range(start, min(start + LANES, len(mdp_states))):
            read_moves(lattice, turns, i - start, mdp_states[i], moves[i])
            whole_turns[i] = turns.hands[-1, EMPTY_HAND, i - start]


def plan_moves(
    book: Rulebook, mdp_states: Ints, values: Floats, turns: Turns
) -> tuple[Floats, Floats]:
    """The value of each action and of the whole turn, given `values[MDP state, scoring move]`."""
    moves = np.full((len(mdp_states), book.n_actions), MASKED, np.float32)
    whole_turns = np.empty(len(mdp_states), np.float32)
    _plan(packed_lattice(book), np.ascontiguousarray(mdp_states), values, turns, moves, whole_turns)
    return moves, whole_turns
