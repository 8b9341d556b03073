"""The engine over many games at once. A batch is `states[game, seat]`."""

import numpy as np

from yahtzee_env.game import engine
from yahtzee_env.game.engine import FILLED, N_FIELDS, NO_DICE, ROLL, ROLLS_LEFT, TURN, UPPER
from yahtzee_env.game.rulebook import Book, Rulebook
from yahtzee_env.support.arrays import Bools, Floats, Ints
from yahtzee_env.support.jit import jit
from yahtzee_env.support.records import Packed

NONE_REFUSED = -1


def new_states(rulebook: Rulebook, games: int, seats: int) -> Ints:
    states = np.zeros((games, seats, rulebook.n_boxes + N_FIELDS), np.int64)
    states[..., ROLL] = NO_DICE
    return states


def is_sound(book: Book, states: Ints) -> bool:
    """Whether kernels, which don't check bounds, can safely be given states from a file."""
    ranges = {
        FILLED: (0, book.all_boxes),
        TURN: (0, book.n_boxes),
        UPPER: (0, book.upper_target),
        ROLL: (NO_DICE, book.n_rolls - 1),
        ROLLS_LEFT: (0, book.rerolls),
    }
    fields, (lows, highs) = states[..., list(ranges)], zip(*ranges.values(), strict=True)
    return bool(((fields >= lows) & (fields <= highs)).all())


@jit
def begin_games(books: Packed[Book], states: Ints, which: Bools, first_seat: int) -> None:
    for i in range(len(states)):
        if which[i]:
            engine.begin_game(books[0], states[i], first_seat)


@jit
def begin_turns(
    books: Packed[Book], states: Ints, which: Bools, seat: int, rolls_left: int
) -> None:
    for i in range(len(states)):
        if which[i]:
            engine.begin_turn(books[0], states[i, seat], seat, rolls_left)


@jit
def move_all(
    books: Packed[Book],
    states: Ints,
    seat: int,
    actions: Ints,
    strict: bool,
    earned: Floats,
    illegal: Bools,
) -> int:
    """Move in each game in which `seat` holds the dice. Returns NONE_REFUSED if all went well.

    An action outside the space, or under `strict` an illegal one, leaves every game as it was:
    the result is then the first such game.
    """
    book = books[0]
    for i in range(len(states)):
        if not 0 <= actions[i] < book.n_keep_actions + book.n_boxes:
            return i
        state = states[i, seat]
        if strict and state[ROLL] != NO_DICE and not engine.is_legal(book, state, actions[i]):
            return i
    for i in range(len(states)):
        state, action = states[i, seat], actions[i]
        earned[i], illegal[i] = 0, False
        if state[ROLL] != NO_DICE:
            if not engine.is_legal(book, state, action):
                action, illegal[i] = engine.first_allowed_box(book, state), True
            earned[i] = engine.move(book, states[i], seat, action)
    return NONE_REFUSED
