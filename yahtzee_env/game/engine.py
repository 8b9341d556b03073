"""The state of a game, and the function that makes a move.

A player's state is a row of integers, and a game is one row for each seat. Only the player whose
turn it is holds dice. Solitaire is a game with one seat.
"""

from yahtzee_env.game.dice import EMPTY_HAND
from yahtzee_env.game.rng import game_key, opening_roll, roll_onto
from yahtzee_env.game.rulebook import Book
from yahtzee_env.game.scoring import (
    allowed_boxes,
    earns_yahtzee_bonus,
    has_box,
    score_box,
    with_box,
)
from yahtzee_env.support.arrays import Ints
from yahtzee_env.support.jit import part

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
def take_next_dice(state: Ints) -> None:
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
        take_next_dice(state)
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
