"""The engine over many games at once. A batch is `states[game, seat]`."""

import numpy as np

from yahtzee_env.game import engine
from yahtzee_env.game.engine import FILLED, N_FIELDS, NO_DICE, ROLL, ROLLS_LEFT, SCORE, TURN, UPPER
from yahtzee_env.game.rulebook import Book, Rulebook
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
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
def is_over(book: Book, game: Ints) -> bool:
    over = True
    for seat in range(len(game)):
        over &= game[seat, TURN] == book.n_boxes
    return over


@jit
def find_finished(books: Packed[Book], states: Ints, out: Bools) -> None:
    for i in range(len(states)):
        out[i] = is_over(books[0], states[i])


@part
def _share_win(book: Book, game: Ints, shares: Array) -> None:
    """The winners of a finished game split 1. `shares` must start at 0."""
    if not is_over(book, game):
        return
    best, winners = game[0, SCORE], 0
    for seat in range(len(game)):
        best = max(best, game[seat, SCORE])
    for seat in range(len(game)):
        winners += game[seat, SCORE] == best
    for seat in range(len(game)):
        shares[seat] = (game[seat, SCORE] == best) / winners


@jit
def share_wins(books: Packed[Book], states: Ints, shares: Array) -> None:
    for i in range(len(states)):
        _share_win(books[0], states[i], shares[i])


@part
def pay_table(book: Book, game: Ints, seat: int, points: int, wins: bool, rewards: Floats) -> None:
    """Pay each seat for the move that `seat` has just made. `rewards` must start at 0."""
    if wins:
        _share_win(book, game, rewards)
    else:
        rewards[seat] = points


@part
def is_refused(book: Book, state: Ints, action: int, strict: bool) -> bool:
    """Whether the action is outside the space, or under `strict` is illegal."""
    if not 0 <= action < book.n_keep_actions + book.n_boxes:
        return True
    return strict and state[ROLL] != NO_DICE and not engine.is_legal(book, state, action)


@part
def first_refused(book: Book, states: Ints, seat: int, actions: Ints, strict: bool) -> int:
    for i in range(len(states)):
        if is_refused(book, states[i, seat], actions[i], strict):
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
