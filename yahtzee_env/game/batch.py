"""The engine over many games at once. A batch is `states[game, seat]`."""

import numpy as np

from yahtzee_env.game import engine
from yahtzee_env.game.engine import FILLED, N_FIELDS, NO_DICE, ROLL, ROLLS_LEFT, TURN, UPPER
from yahtzee_env.game.rulebook import Book, Rulebook
from yahtzee_env.support.arrays import Bools, Floats, Ints
from yahtzee_env.support.errors import InputError, quoted
from yahtzee_env.support.jit import jit, part
from yahtzee_env.support.records import Packed

NONE_REFUSED = -1


def new_states(rulebook: Rulebook, games: int, seats: int) -> Ints:
    states = np.zeros((games, seats, rulebook.n_boxes + N_FIELDS), np.int64)
    states[..., ROLL] = NO_DICE
    return states


def action_error(rulebook: Rulebook, action: object) -> InputError:
    """For an action that is outside the action space."""
    last = rulebook.n_actions - 1
    return InputError(f"An action is a whole number from 0 to {last}, not {quoted(action)}.")


def are_valid_states(book: Book, states: Ints) -> bool:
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
def next_dice(states: Ints) -> None:
    for i in range(len(states)):
        for seat in range(states.shape[1]):
            engine.take_next_dice(states[i, seat])


@jit
def roll_missing_dice(books: Packed[Book], states: Ints, which: Bools) -> None:
    """Give dice to seat 0 of the chosen games where it has none, with its rolls left unchanged."""
    for i in range(len(states)):
        if which[i] and states[i, 0, ROLL] == NO_DICE:
            engine.begin_turn(books[0], states[i, 0], 0, states[i, 0, ROLLS_LEFT])


@part
def first_refused(book: Book, states: Ints, seat: int, actions: Ints, strict: bool) -> int:
    """The first game with an action outside the space, or under `strict` an illegal one."""
    for i in range(len(states)):
        if not 0 <= actions[i] < book.n_keep_actions + book.n_boxes:
            return i
        state = states[i, seat]
        if strict and state[ROLL] != NO_DICE and not engine.is_legal(book, state, actions[i]):
            return i
    return NONE_REFUSED


@part
def move_or_fall_back(book: Book, game: Ints, seat: int, action: int) -> tuple[int, bool]:
    """The points earned, and whether the action was illegal. Without dice, nothing happens."""
    if game[seat, ROLL] == NO_DICE:
        return 0, False
    illegal = not engine.is_legal(book, game[seat], action)
    action = engine.first_allowed_box(book, game[seat]) if illegal else action
    return engine.move(book, game, seat, action), illegal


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
    """Move wherever `seat` holds the dice, unless an action is refused. Returns `first_refused`."""
    refused = first_refused(books[0], states, seat, actions, strict)
    for i in range(len(states) if refused == NONE_REFUSED else 0):
        earned[i], illegal[i] = move_or_fall_back(books[0], states[i], seat, actions[i])
    return refused
