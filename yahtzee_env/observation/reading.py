"""Kernels that decode observations."""

import numpy as np

from yahtzee_env.game.dice import EMPTY_HAND
from yahtzee_env.game.engine import BONUSES_LEFT, FILLED, NO_DICE, ROLL, ROLLS_LEFT, TURN, UPPER
from yahtzee_env.game.scoring import count_open
from yahtzee_env.observation.encoding import encode_solitaire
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
        same = True
        for j in range(view.own_size):
            same &= abs(seen[j] - encoded[j]) <= _ROUNDING * (np.float32(1) + abs(encoded[j]))
        if not same:
            return i
    return ALL_VALID


@jit
def read_seats(views: Packed[View], blocks: Floats, out: Ints) -> None:
    view = views[0]
    book, at = view.book, view.seat_at
    for i in range(len(blocks)):
        seat, upper = blocks[i], 0
        for u in range(view.n_upper):
            points = seat[at.points + view.upper_box[u]]
            upper += _read_count(points, view.points_scale, view.points_scale)
        bonuses = _read_count(seat[at.yahtzee_bonuses], BONUSES_SCALE, book.n_boxes - 1)
        out[i, SEAT_FILLED] = _read_filled(view, seat, at.open)
        out[i, SEAT_UPPER], out[i, SEAT_BONUSES_LEFT] = min(upper, book.upper_target), bonuses
        out[i, SEAT_SCORE] = _read_count(seat[at.total], view.total_scale, view.top_score)
