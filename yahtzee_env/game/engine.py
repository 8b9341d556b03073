"""The state of a game, and the one function that moves it on.

A player's state is a row of integers, and a game is one row for each seat. Only the player whose
turn it is holds dice. Solitaire is a game with one seat. A batch is `states[game, seat]`.
"""

from yahtzee_env.game.chance import game_key, opening_roll, roll_onto
from yahtzee_env.game.dice import EMPTY_HAND, KEEP, N_ROLLS
from yahtzee_env.game.rules import (
    ALL_BOXES,
    N_ACTIONS,
    N_BOXES,
    N_KEEP_ACTIONS,
    REROLLS,
    UPPER_TARGET,
)
from yahtzee_env.game.scoring import (
    allowed_boxes,
    earns_yahtzee_bonus,
    has_box,
    score_box,
    with_box,
)
from yahtzee_env.support.arrays import Bools, Floats, Ints
from yahtzee_env.support.jit import jit

# A state starts with the card: the points in each box, or OPEN. These fields follow.
(
    FILLED,  # the set of filled boxes
    TURN,  # how many they are
    UPPER,  # the upper total, capped at the target
    BONUSES_LEFT,
    BONUSES_EARNED,
    SCORE,
    ROLL,  # the roll's number, or NO_DICE
    ROLLS_LEFT,
    KEY,  # fixes the game's dice. The fields from here on outlast a game.
    ROOT,
    SLOT,
    EPISODE,
    JOKER,
    BONUS_LIMIT,
    STATE_SIZE,
) = range(N_BOXES, N_BOXES + 15)
OPEN = -1
NO_DICE = -1
BY_OPENING_ROLL = -1
NONE_REFUSED = -1


def is_sound(states: Ints) -> bool:
    """Whether kernels, which don't check bounds, can safely be given states from a file."""
    ranges = {
        FILLED: (0, ALL_BOXES),
        TURN: (0, N_BOXES),
        UPPER: (0, UPPER_TARGET),
        ROLL: (NO_DICE, N_ROLLS - 1),
        ROLLS_LEFT: (0, REROLLS),
    }
    fields, (lows, highs) = states[..., list(ranges)], zip(*ranges.values(), strict=True)
    return bool(((fields >= lows) & (fields <= highs)).all())


@jit
def begin_turn(game: Ints, seat: int, rolls_left: int) -> None:
    state = game[seat]
    state[ROLLS_LEFT] = rolls_left
    state[ROLL] = roll_onto(EMPTY_HAND, state[KEY], seat, state[TURN], rolls_left)


@jit
def begin_game(game: Ints, first_seat: int) -> None:
    """Clear the cards, move on to the slot's next game, and roll for the first player."""
    for state in game:
        state[:N_BOXES] = OPEN
        state[FILLED:KEY] = 0
        state[ROLL] = NO_DICE
        state[EPISODE] += 1
        state[KEY] = game_key(state[ROOT], state[SLOT], state[EPISODE])
    if first_seat == BY_OPENING_ROLL:
        first_seat = opening_roll(game[0, KEY], len(game))
    begin_turn(game, first_seat, REROLLS)


@jit
def is_legal(state: Ints, action: int) -> bool:
    """Whether a player who holds dice may make this move."""
    if action < N_KEEP_ACTIONS:
        return bool(state[ROLLS_LEFT] > 0)
    allowed = allowed_boxes(state[ROLL], state[FILLED], state[JOKER])
    return has_box(allowed, action - N_KEEP_ACTIONS)


@jit
def first_allowed_box(state: Ints) -> int:
    """The action that stands in for an illegal one."""
    action = N_KEEP_ACTIONS
    while not is_legal(state, action):
        action += 1
    return action


@jit
def move(game: Ints, seat: int, action: int) -> int:
    """Make a legal move, pass the dice on if it ends the turn, and return the points earned."""
    state = game[seat]
    roll = state[ROLL]
    if action < N_KEEP_ACTIONS:
        state[ROLLS_LEFT] -= 1
        keep = KEEP[roll, action]
        state[ROLL] = roll_onto(keep, state[KEY], seat, state[TURN], state[ROLLS_LEFT])
        return 0

    box = action - N_KEEP_ACTIONS
    bonuses_left = state[BONUSES_LEFT]
    state[BONUSES_EARNED] += earns_yahtzee_bonus(roll, bonuses_left)
    state[box], earned, state[UPPER], state[BONUSES_LEFT] = score_box(
        roll, box, state[FILLED], state[UPPER], bonuses_left, state[JOKER], state[BONUS_LIMIT]
    )
    state[FILLED] = with_box(state[FILLED], box)
    state[TURN] += 1
    state[SCORE] += earned
    state[ROLL], state[ROLLS_LEFT] = NO_DICE, 0
    next_seat = seat + 1 if seat + 1 < len(game) else 0
    if game[next_seat, TURN] < N_BOXES:
        begin_turn(game, next_seat, REROLLS)
    return earned


@jit
def begin_games(states: Ints, which: Bools, first_seat: int) -> None:
    for i in range(len(states)):
        if which[i]:
            begin_game(states[i], first_seat)


@jit
def move_all(
    states: Ints, seat: int, actions: Ints, strict: bool, earned: Floats, illegal: Bools
) -> int:
    """Move in each game in which `seat` holds the dice. Returns NONE_REFUSED if all went well.

    An action outside the space, or under `strict` an illegal one, leaves every game as it was:
    the result is then the first such game.
    """
    for i in range(len(states)):
        if not 0 <= actions[i] < N_ACTIONS:
            return i
        state = states[i, seat]
        illegal[i] = state[ROLL] != NO_DICE and not is_legal(state, actions[i])
        if illegal[i] and strict:
            return i
    for i in range(len(states)):
        state = states[i, seat]
        earned[i] = 0
        if state[ROLL] != NO_DICE:
            action = first_allowed_box(state) if illegal[i] else actions[i]
            earned[i] = move(states[i], seat, action)
    return NONE_REFUSED
