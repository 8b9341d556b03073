"""The value of every move, by planning to the end of the turn and then reading a value table.

A value table is an array `[filled boxes, bonus level, upper total]` of the points still to come
between turns. The solver's table gives exact values, and the heuristic agents bring estimates.
"""

import numpy as np

from yahtzee_env.game import engine
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.game.scoring import allowed_boxes, has_box, score_box, with_box
from yahtzee_env.planning.lattice import (
    MASKED,
    Lattice,
    Turns,
    count_bonus_levels,
    mask_all,
    new_turns,
    packed_lattice,
    plan_turns,
)
from yahtzee_env.support.arrays import Floats, Ints
from yahtzee_env.support.jit import Packed, jit, part
from yahtzee_env.support.vectors import LANES

Card = tuple[int, int, int]  # the filled boxes, the upper total and the Yahtzee bonuses left


def value_table_shape(book: Rulebook) -> tuple[int, int, int]:
    return 1 << book.n_boxes, count_bonus_levels(book), book.rules.upper_target + 1


@part
def find_afterstate(lattice: Lattice, card: Card, roll: int, box: int) -> tuple[int, Card]:
    """The points that a scoring move earns, and where its afterstate is in a value table."""
    filled, upper, bonuses_left = card
    _, earned, upper, bonuses_left = score_box(lattice.book, roll, box, filled, upper, bonuses_left)
    return earned, (with_box(filled, box), min(bonuses_left, lattice.bonus_levels - 1), upper)


@part
def _scoring_value(lattice: Lattice, table: Floats, card: Card, roll: int, box: int) -> float:
    """The points still to come if the roll is scored in the box, or MASKED."""
    if not has_box(allowed_boxes(lattice.book, roll, card[engine.CARD_FILLED]), box):
        return MASKED  # type: ignore[return-value]
    earned, (filled, level, upper) = find_afterstate(lattice, card, roll, box)
    # Unsigned indices spare Numba its check for negative ones.
    return np.float32(earned) + table[np.uint64(filled), np.uint64(level), np.uint64(upper)]  # type: ignore[no-any-return]


@part
def value_scoring_moves(
    lattice: Lattice, table: Floats, card: Card, out: Floats, lane: int
) -> None:
    """Write the value of each scoring move in one lane of `out`, which starts all MASKED."""
    for box in range(lattice.book.n_boxes):
        if has_box(card[engine.CARD_FILLED], box):
            continue
        first, end = lattice.first_move[box], lattice.first_move[box + 1]
        ordinary = first + lattice.n_yahtzees
        # Yahtzees aside, a lower box's moves have the same afterstate, so one look-up serves them.
        shared = end if has_box(lattice.book.upper_boxes, box) else min(ordinary + 1, end)
        value = MASKED
        for move in range(np.uint64(first), np.uint64(shared)):
            value = _scoring_value(lattice, table, card, lattice.move_roll[move], box)  # type: ignore[assignment]
            out[move, np.uint64(lane)] = value
        fewest = lattice.move_points[ordinary]
        for move in range(np.uint64(shared), np.uint64(end)):
            out[move, np.uint64(lane)] = value + (lattice.move_points[move] - fewest)


@part
def value_keeps(lattice: Lattice, turns: Turns, lane: int, mdp_state: Ints, out: Floats) -> None:
    roll, rolls_left = mdp_state[engine.MDP_ROLL], mdp_state[engine.MDP_ROLLS_LEFT]
    for action in range(lattice.book.n_keep_actions if rolls_left else 0):
        out[action] = turns.hands[rolls_left - 1, lattice.book.keep[roll, action], lane]


@jit
def _value_moves(
    lattices: Packed[Lattice],
    table: Floats,
    mdp_states: Ints,
    turns: Turns,
    waiting: Ints,
    out: Floats,
) -> None:
    lattice, lanes = lattices[0], np.int64(0)  # with a literal, Numba compiles the callees twice
    book = lattice.book
    for i in range(len(mdp_states)):
        roll, rolls_left = mdp_states[i, engine.MDP_ROLL], mdp_states[i, engine.MDP_ROLLS_LEFT]
        card = engine.card_in(mdp_states[i])
        if roll != engine.NO_DICE and card[engine.CARD_FILLED] != book.all_boxes:
            for box in range(book.n_boxes):
                out[i, book.n_keep_actions + box] = _scoring_value(lattice, table, card, roll, box)
            if rolls_left > 0:
                if lanes == 0:
                    mask_all(turns.scoring_moves)
                value_scoring_moves(lattice, table, card, turns.scoring_moves, lanes)  # type: ignore[arg-type]
                waiting[lanes] = i
                lanes += 1
        if lanes == LANES or (lanes > 0 and i == len(mdp_states) - 1):
            plan_turns(lattice, turns, book.rerolls)
            for lane in range(lanes):
                value_keeps(lattice, turns, lane, mdp_states[waiting[lane]], out[waiting[lane]])
            lanes = np.int64(0)


def move_values(book: Rulebook, table: Floats, mdp_states: Ints) -> Floats:
    """[MDP state, action]: the points still to come, this move included; -inf if illegal."""
    out = np.full((len(mdp_states), book.n_actions), MASKED, np.float32)
    mdp_states, waiting = np.ascontiguousarray(mdp_states), np.empty(LANES, np.int64)
    _value_moves(packed_lattice(book), table, mdp_states, new_turns(book), waiting, out)
    return out
