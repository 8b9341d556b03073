"""The state of a game, and the kernels that make a move in one game or in many.

A player's state is a row of integers, and a game is one row for each seat. Only the player whose
turn it is holds dice. Solitaire is a game with one seat. A batch is `states[game, seat]`.
"""

from typing import Any

import numpy as np

from yahtzee_env.game.rng import game_key, opening_roll, roll_onto
from yahtzee_env.game.rulebook import EMPTY_HAND, Book, Rulebook
from yahtzee_env.game.scoring import (
    allowed_boxes,
    earns_yahtzee_bonus,
    has_box,
    score_box,
    with_box,
)
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import InputError, quoted
from yahtzee_env.support.jit import Packed, jit, part

# A state starts with the card: the points in each box, or OPEN. These fields follow it.
N_FIELDS = 12
(
    FILLED,  # the set of filled boxes
    TURN,  # how many boxes are filled
    UPPER,  # the upper total, capped at the target
    BONUSES_LEFT,  # the Yahtzee bonuses that can still be earned
    BONUSES_EARNED,
    SCORE,
    ROLL,  # the roll's number, or NO_DICE
    ROLLS_LEFT,
    KEY,  # fixes the game's dice. It derives from the next three, which outlast a game.
    ROOT,  # the key that the seed gives
    SLOT,  # the game's place in its batch
    EPISODE,  # how many games the slot has had before this one
) = range(-N_FIELDS, 0)
CARD = slice(0, FILLED)
OPEN = -1
NO_DICE = -1
BY_OPENING_ROLL = -1
NONE_REFUSED = -1  # in place of the first game whose action is refused
MAX_PLAYERS = 8

# An MDP state is the five fields that best play depends on, copied into a row of their own.
MDP_STATE = [ROLL, ROLLS_LEFT, FILLED, UPPER, BONUSES_LEFT]
MDP_ROLL, MDP_ROLLS_LEFT, MDP_FILLED, MDP_UPPER, MDP_BONUSES_LEFT = range(len(MDP_STATE))
# Its last three columns are a card as planning sees it. A row of those alone has these columns.
MDP_CARD = slice(MDP_FILLED, None)
CARD_FILLED, CARD_UPPER, CARD_BONUSES_LEFT = range(3)


@part
def as_card(row: Ints) -> tuple[int, int, int]:
    return row[CARD_FILLED], row[CARD_UPPER], row[CARD_BONUSES_LEFT]


@part
def card_in(mdp_state: Ints) -> tuple[int, int, int]:
    return mdp_state[MDP_FILLED], mdp_state[MDP_UPPER], mdp_state[MDP_BONUSES_LEFT]


@part
def begin_turn(book: Book, state: Ints, seat: int, rolls_left: int) -> None:
    state[ROLLS_LEFT] = rolls_left
    state[ROLL] = roll_onto(book, EMPTY_HAND, state[KEY], seat, state[TURN], rolls_left)


@part
def _take_next_dice(state: Ints) -> None:
    """Move on to the dice of the slot's next game."""
    state[EPISODE] += 1
    state[KEY] = game_key(state[ROOT], state[SLOT], state[EPISODE])


@part
def begin_game(book: Book, game: Ints, first_seat: int) -> None:
    """Clear the cards, move on to the slot's next game, and roll for the first player."""
    for seat in range(len(game)):
        state = game[seat]
        for box in range(book.n_boxes):
            state[box] = OPEN
        for field in range(FILLED, KEY):
            state[field] = 0
        state[ROLL] = NO_DICE
        _take_next_dice(state)
    if first_seat == BY_OPENING_ROLL:
        first_seat = opening_roll(book, game[0, KEY], len(game))
    begin_turn(book, game[first_seat], first_seat, book.rerolls)


@part
def is_legal(book: Book, state: Ints, action: int) -> bool:
    """Whether a player who holds dice may make this move."""
    if action < book.n_keep_actions:
        return state[ROLLS_LEFT] > 0  # type: ignore[no-any-return]
    return has_box(allowed_boxes(book, state[ROLL], state[FILLED]), action - book.n_keep_actions)


@part
def first_allowed_box(book: Book, state: Ints) -> int:
    """The action that replaces an illegal one."""
    action = book.n_keep_actions
    while not is_legal(book, state, action):
        action += 1
    return action


@part
def move(book: Book, game: Ints, seat: int, action: int) -> int:
    """Make a legal move, pass the dice on if it ends the turn, and return the points earned."""
    state = game[seat]
    roll = state[ROLL]
    if action < book.n_keep_actions:
        state[ROLLS_LEFT] -= 1
        keep = book.keep[roll, action]
        state[ROLL] = roll_onto(book, keep, state[KEY], seat, state[TURN], state[ROLLS_LEFT])
        return 0

    box = action - book.n_keep_actions
    state[BONUSES_EARNED] += earns_yahtzee_bonus(book, roll, state[BONUSES_LEFT])
    state[box], earned, state[UPPER], state[BONUSES_LEFT] = score_box(
        book, roll, box, state[FILLED], state[UPPER], state[BONUSES_LEFT]
    )
    state[FILLED] = with_box(state[FILLED], box)
    state[TURN] += 1
    state[SCORE] += earned
    state[ROLL], state[ROLLS_LEFT] = NO_DICE, 0
    next_seat = seat + 1 if seat + 1 < len(game) else 0
    if game[next_seat, TURN] < book.n_boxes:
        begin_turn(book, game[next_seat], next_seat, book.rerolls)
    return earned


def new_states(rulebook: Rulebook, games: int, seats: int) -> Ints:
    states = np.zeros((games, seats, rulebook.n_boxes + N_FIELDS), np.int64)
    states[..., ROLL] = NO_DICE
    return states


def action_error(rulebook: Rulebook, action: object) -> InputError:
    """For an action that is outside the action space."""
    last = rulebook.n_actions - 1
    return InputError(f"An action is a whole number from 0 to {last}, not {quoted(action)}.")


def check_actions(rulebook: Rulebook, actions: Any, count: int, each: str = "game") -> Ints:
    """A user's actions as the flat array that kernels take. Those check the range."""
    try:
        array = np.asarray(actions)
    except (TypeError, ValueError, RuntimeError):  # ragged, or a tensor on a device
        raise action_error(rulebook, actions) from None
    if array.shape != (count,):
        # Some libraries send a column, and one game's action may come with or without an axis.
        if array.size != count or array.shape[1:] not in ((), (1,)):
            raise InputError(
                f"Expected an action for each {each} ({count}), not the shape {array.shape}."
            )
        array = array.reshape(count)
    if array.dtype.kind not in "iu" and count:
        raise action_error(rulebook, array.tolist()[0])
    return np.ascontiguousarray(array, np.int64)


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
            begin_game(books[0], states[i], first_seat)


@jit
def next_dice(states: Ints) -> None:
    for i in range(len(states)):
        for seat in range(states.shape[1]):
            _take_next_dice(states[i, seat])


@jit
def roll_missing_dice(books: Packed[Book], states: Ints, which: Bools) -> None:
    """Give dice to seat 0 of the chosen games where it has none, with its rolls left unchanged."""
    for i in range(len(states)):
        if which[i] and states[i, 0, ROLL] == NO_DICE:
            begin_turn(books[0], states[i, 0], 0, states[i, 0, ROLLS_LEFT])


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
    return strict and state[ROLL] != NO_DICE and not is_legal(book, state, action)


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
    illegal = not is_legal(book, game[seat], action)
    action = first_allowed_box(book, game[seat]) if illegal else action
    return move(book, game, seat, action), illegal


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
