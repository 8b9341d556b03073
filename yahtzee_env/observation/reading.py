"""Kernels that decode observations."""

import numpy as np

from yahtzee_env.game.dice import EMPTY_HAND
from yahtzee_env.game.engine import (
    BONUSES_LEFT,
    FILLED,
    NO_DICE,
    OPEN,
    ROLL,
    ROLLS_LEFT,
    SCORE,
    TURN,
    UPPER,
)
from yahtzee_env.game.rulebook import YAHTZEE_BONUS
from yahtzee_env.game.scoring import count_open, has_box, upper_bonus
from yahtzee_env.observation.encoding import encode_seat, encode_solitaire
from yahtzee_env.observation.layout import BONUSES_SCALE
from yahtzee_env.observation.view import View
from yahtzee_env.support.arrays import Floats, Ints
from yahtzee_env.support.jit import jit, part
from yahtzee_env.support.records import Packed

# A seat block is read into a card's three columns, and then the player's score.
SEAT_FILLED, SEAT_UPPER, SEAT_BONUSES_LEFT, SEAT_SCORE = range(4)
SEAT_CARD = slice(SEAT_SCORE)
ALL_VALID = -1
_ROUNDING = np.float32(1e-3)  # the largest relative error of a copy in float16


@part
def _read_filled(view: View, row: Floats, open_at: int) -> int:
    filled = 0
    for box in range(view.book.n_boxes):
        filled |= int(row[open_at + box] < 0.5) << box
    return filled


@part
def _read_count(value: float, scale: int, most: int) -> int:
    # Kernels don't check bounds, so no observation, however wrong, may lead outside a table.
    return int(min(value * scale + 0.5, most)) if value > 0 else 0


@part
def _agree(seen: Floats, encoded: Floats, size: int) -> bool:
    same = True
    for j in range(size):
        same &= abs(seen[j] - encoded[j]) <= _ROUNDING * (np.float32(1) + abs(encoded[j]))
    return same


@part
def _read_roll(view: View, observation: Floats) -> int:
    book, hand = view.book, EMPTY_HAND
    for die in range(book.dice):
        shown = -1
        for face in range(book.faces):
            shown = face if observation[die * book.faces + face] > 0.5 else shown
        if shown < 0:
            return NO_DICE
        hand = int(book.with_die[hand, shown])
    return hand - book.n_keeps


@jit
def read_rolls(views: Packed[View], observations: Floats, out: Ints) -> None:
    for i in range(len(observations)):
        out[i] = _read_roll(views[0], observations[i])


@jit
def read_states(views: Packed[View], observations: Floats, states: Ints, encoded: Floats) -> int:
    """Fill in the MDP state's fields. Returns the first invalid observation, or ALL_VALID.

    An observation is valid if encoding its state, into `encoded`, gives the same numbers.
    """
    view = views[0]
    book, at = view.book, view.at
    for i in range(len(observations)):
        seen, state = observations[i], states[i]
        state[ROLL], state[ROLLS_LEFT] = _read_roll(view, seen), 0
        for rolls in range(book.rerolls + 1):
            if seen[at.rolls_left + rolls] > 0.5:
                state[ROLLS_LEFT] = rolls
        state[FILLED] = _read_filled(view, seen, at.open)
        state[TURN] = book.n_boxes - count_open(book, state[FILLED])
        state[UPPER] = _read_count(seen[at.upper_total], book.upper_target, book.upper_target)
        state[BONUSES_LEFT] = _read_count(seen[at.yahtzee_bonuses], BONUSES_SCALE, book.bonus_limit)
        encode_solitaire(view, state, encoded)
        if not _agree(seen, encoded, view.own_size):
            return i
    return ALL_VALID


@part
def _read_seat(view: View, block: Floats) -> tuple[int, int, int, int]:
    """The columns SEAT_FILLED to SEAT_SCORE."""
    book, at, upper = view.book, view.seat_at, 0
    for u in range(view.n_upper):
        points = block[at.points + view.upper_box[u]]
        upper += _read_count(points, view.points_scale, view.points_scale)
    bonuses = _read_count(block[at.yahtzee_bonuses], BONUSES_SCALE, book.n_boxes - 1)
    score = _read_count(block[at.total], view.total_scale, view.top_score)
    return _read_filled(view, block, at.open), min(upper, book.upper_target), bonuses, score


@jit
def read_seats(views: Packed[View], blocks: Floats, out: Ints) -> None:
    for i in range(len(blocks)):
        row = out[i]
        row[SEAT_FILLED], row[SEAT_UPPER], row[SEAT_BONUSES_LEFT], row[SEAT_SCORE] = _read_seat(
            views[0], blocks[i]
        )


@part
def _read_card(view: View, block: Floats, state: Ints, encoded: Floats) -> bool:
    """Fill in a seat's card. Returns whether its total adds up, and it encodes to `block`."""
    book, scale = view.book, view.points_scale
    state[FILLED], state[UPPER], state[BONUSES_LEFT], state[SCORE] = _read_seat(view, block)
    state[TURN] = book.n_boxes - count_open(book, state[FILLED])
    from_bonuses = state[SCORE] - upper_bonus(book, state[UPPER])
    for box in range(book.n_boxes):
        points = _read_count(block[view.seat_at.points + box], scale, scale)
        state[box] = points if has_box(state[FILLED], box) else OPEN
        from_bonuses -= points
    encode_seat(view, state, encoded)
    adds_up = from_bonuses >= 0 and from_bonuses % YAHTZEE_BONUS == 0
    return adds_up and _agree(block, encoded, view.seat_size)


@jit
def read_tables(views: Packed[View], observations: Floats, states: Ints, encoded: Floats) -> int:
    """Fill in every seat's card. Returns the first invalid observation, or ALL_VALID."""
    view = views[0]
    for i in range(len(observations)):
        for seat in range(states.shape[1]):
            block = observations[i, view.own_size + seat * view.seat_size :]
            if not _read_card(view, block, states[i, seat], encoded):
                return i
    return ALL_VALID
