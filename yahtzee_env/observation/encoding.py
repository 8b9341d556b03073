"""From states to observations and masks, and from observations back to what play depends on."""

import numpy as np

from yahtzee_env.game.dice import COUNTS, DICE, EMPTY_HAND, N_KEEPS, N_ROLLS, WITH_DIE, roll_number
from yahtzee_env.game.engine import (
    BONUSES_LEFT,
    FILLED,
    JOKER,
    NO_DICE,
    OPEN,
    ROLL,
    ROLLS_LEFT,
    SCORE,
    STATE_SIZE,
    TURN,
    UPPER,
)
from yahtzee_env.game.rules import (
    ALL_BOXES,
    N_ACTIONS,
    N_BOXES,
    N_DICE,
    N_FACES,
    N_KEEP_ACTIONS,
    N_UPPER,
    PAR_COUNT,
    REROLLS,
    TOP_SCORE,
    UPPER_BOXES,
    UPPER_TARGET,
)
from yahtzee_env.game.scoring import allowed_boxes, box_points, count_open, has_box, with_box
from yahtzee_env.observation.layout import (
    BONUSES_SCALE,
    N_UPPER_BUCKETS,
    OBSERVATION_SIZE,
    OBSERVATION_SLICES,
    PAR_SCALE,
    POINTS_SCALE,
    SEAT_SIZE,
    SEAT_SLICES,
    TOTAL_SCALE,
    UPPER_BUCKET,
)
from yahtzee_env.support.arrays import Array, Floats, Ints
from yahtzee_env.support.jit import jit

(
    _DICE,
    _COUNTS,
    _ROLLS_LEFT,
    _OPEN,
    _ALLOWED,
    _POINTS,
    _UPPER_TOTAL,
    _UPPER_BUCKETS,
    _UPPER_PAR,
    _UPPER_NEEDS,
    _UPPER_IN_REACH,
    _BONUSES,
    _BONUS_ON,
    _TURNS_LEFT,
) = (part.start for part in OBSERVATION_SLICES.values())
_SEAT_OPEN, _SEAT_POINTS, _SEAT_BONUSES, _SEAT_TOTAL, _SEAT_TURNS_LEFT = (
    part.start for part in SEAT_SLICES.values()
)


ALL_TRUE = -1
_ROUNDING = np.float32(2e-3)  # the most that a copy in float16 is off by


def _dice_features() -> Floats:
    """[roll]: the `dice` and `counts` parts. The extra last row, all zero, is NO_DICE's."""
    shows = DICE[:, :, None] == np.arange(1, N_FACES + 1)
    at_least = COUNTS[:, :, None] > np.arange(N_DICE)
    features = np.hstack([shows.reshape(N_ROLLS, -1), at_least.reshape(N_ROLLS, -1)])
    return np.pad(features, ((0, 1), (0, 0))).astype(np.float32)


def _upper_features() -> Floats:
    """[filled upper boxes, upper total]: the `upper_` parts."""
    faces = np.arange(1, N_UPPER + 1)
    total = np.arange(UPPER_TARGET + 1)[None, :, None]
    is_open = (np.arange(UPPER_BOXES + 1)[:, None, None] >> (faces - 1)) & 1 == 0
    open_faces = (is_open * faces).sum(axis=2, keepdims=True)
    in_reach = total + N_DICE * open_faces >= UPPER_TARGET
    at_stake = in_reach & (total < UPPER_TARGET)
    ahead = total + PAR_COUNT * open_faces - UPPER_TARGET
    needs = np.clip(np.ceil(PAR_COUNT - ahead / faces), 0, N_DICE + 1) / (N_DICE + 1)
    parts = [
        total / UPPER_TARGET,
        total >= UPPER_BUCKET * np.arange(1, N_UPPER_BUCKETS + 1),
        at_stake * ahead / PAR_SCALE,
        at_stake * is_open * needs,
        in_reach,
    ]
    whole = [np.broadcast_to(part, (*ahead.shape[:2], part.shape[2])) for part in parts]
    return np.ascontiguousarray(np.concatenate(whole, axis=2) + 0.0, np.float32)


# Copying a row of a table is several times as fast as working its entries out.
_DICE_FEATURES = _dice_features()
_UPPER_FEATURES = _upper_features()
_ORDINARY_ROLL = roll_number((2, 3, 3, 4, 6))
_BOX_FLAGS = ((np.arange(ALL_BOXES + 1)[:, None] >> np.arange(N_BOXES)) & 1).astype(np.int8)


@jit
def _bonuses_to_be_had(state: Ints) -> int:
    return int(min(state[BONUSES_LEFT], N_BOXES - state[TURN]))


@jit
def encode_solitaire(state: Ints, out: Floats, mask: Array) -> None:
    roll, filled, joker = state[ROLL], state[FILLED], state[JOKER]
    has_dice = roll != NO_DICE
    allowed = allowed_boxes(roll, filled, joker) if has_dice else 0

    for i in range(_ROLLS_LEFT - _DICE):
        out[_DICE + i] = _DICE_FEATURES[roll, i]
    for rolls in range(REROLLS + 1):
        out[_ROLLS_LEFT + rolls] = has_dice and rolls == state[ROLLS_LEFT]
    for box in range(N_BOXES):
        out[_OPEN + box] = _BOX_FLAGS[ALL_BOXES - filled, box]
    for box in range(N_BOXES):
        out[_ALLOWED + box] = _BOX_FLAGS[allowed, box]
    for box in range(N_BOXES):
        points = _BOX_FLAGS[allowed, box] * box_points(roll, box, filled, joker)
        out[_POINTS + box] = np.float32(points) * np.float32(1 / POINTS_SCALE)
    upper = _UPPER_FEATURES[filled & UPPER_BOXES, state[UPPER]]
    for i in range(_BONUSES - _UPPER_TOTAL):
        out[_UPPER_TOTAL + i] = upper[i]
    bonuses = _bonuses_to_be_had(state)
    out[_BONUSES] = bonuses / BONUSES_SCALE
    out[_BONUS_ON] = bonuses > 0
    out[_TURNS_LEFT] = (N_BOXES - state[TURN]) / N_BOXES

    may_roll = state[ROLLS_LEFT] > 0
    for action in range(N_KEEP_ACTIONS):
        mask[action] = may_roll
    for box in range(N_BOXES):
        mask[N_KEEP_ACTIONS + box] = _BOX_FLAGS[allowed, box]


@jit
def _encode_seat(state: Ints, out: Floats) -> None:
    for box in range(N_BOXES):
        out[_SEAT_OPEN + box] = state[box] == OPEN
        out[_SEAT_POINTS + box] = max(state[box], 0) / POINTS_SCALE
    out[_SEAT_BONUSES] = _bonuses_to_be_had(state) / BONUSES_SCALE
    out[_SEAT_TOTAL] = state[SCORE] / TOTAL_SCALE
    out[_SEAT_TURNS_LEFT] = (N_BOXES - state[TURN]) / N_BOXES


@jit
def encode_all(states: Ints, seat: int, observations: Floats, masks: Array) -> None:
    """What `seat` sees of each game, with as many seat blocks as `observations` has room for."""
    for i in range(len(states)):
        encode_solitaire(states[i, seat], observations[i], masks[i])
    for block in range((observations.shape[1] - OBSERVATION_SIZE) // SEAT_SIZE):
        start = OBSERVATION_SIZE + block * SEAT_SIZE
        for i in range(len(states)):
            _encode_seat(states[i, (seat + block) % states.shape[1]], observations[i, start:])


@jit
def _read_boxes(flags: Floats) -> int:
    boxes = 0
    for box in range(N_BOXES):
        if flags[box] > 0.5:
            boxes = with_box(boxes, box)
    return boxes


@jit
def _read_count(value: float, scale: int, most: int) -> int:
    # Kernels don't check bounds, so no observation, however wrong, may lead outside a table.
    return min(max(int(value * scale + 0.5), 0), most)


@jit
def read_roll(observation: Floats) -> tuple[int, int]:
    """The roll, or NO_DICE, and the rolls left."""
    hand = EMPTY_HAND
    for die in range(N_DICE):
        for face in range(N_FACES):
            if observation[_DICE + die * N_FACES + face] > 0.5:
                hand = int(WITH_DIE[hand, face])
                break
    if hand < N_KEEPS:
        return NO_DICE, 0
    rolls_left = 0
    for rolls in range(REROLLS + 1):
        if observation[_ROLLS_LEFT + rolls] > 0.5:
            rolls_left = rolls
    return hand - N_KEEPS, rolls_left


@jit
def read_card(observation: Floats) -> tuple[int, int, int]:
    """The filled boxes, the upper total and the Yahtzee bonuses to be had."""
    return (
        ALL_BOXES - _read_boxes(observation[_OPEN:]),
        _read_count(observation[_UPPER_TOTAL], UPPER_TARGET, UPPER_TARGET),
        _read_count(observation[_BONUSES], BONUSES_SCALE, N_BOXES - 1),
    )


@jit
def read_seat(seat: Floats) -> tuple[int, int, int, int]:
    """What `read_card` gives, and the total, from one seat block of a table observation."""
    filled = ALL_BOXES - _read_boxes(seat[_SEAT_OPEN:])
    upper = 0
    for box in range(N_UPPER):
        if has_box(filled, box):
            upper += _read_count(seat[_SEAT_POINTS + box], POINTS_SCALE, POINTS_SCALE)
    return (
        filled,
        min(upper, UPPER_TARGET),
        _read_count(seat[_SEAT_BONUSES], BONUSES_SCALE, N_BOXES - 1),
        _read_count(seat[_SEAT_TOTAL], TOTAL_SCALE, TOP_SCORE),
    )


@jit
def read_positions(observations: Floats, out: Ints) -> None:
    """[observation]: the roll, the rolls left, the filled boxes and the upper total."""
    for i in range(len(observations)):
        out[i, 0], out[i, 1] = read_roll(observations[i])
        out[i, 2], out[i, 3], _ = read_card(observations[i])


@jit
def read_rolls(observations: Floats, out: Ints) -> None:
    for i in range(len(observations)):
        out[i] = read_roll(observations[i])[0]


@jit
def _is_encoding_of(observation: Floats, state: Ints, own: Floats, mask: Array) -> bool:
    encode_solitaire(state, own, mask)
    same = True
    for i in range(OBSERVATION_SIZE):
        same &= abs(observation[i] - own[i]) <= _ROUNDING
    return same


@jit
def first_untrue(
    observations: Floats, jokers: Ints, limit: int, state: Ints, own: Floats, mask: Array
) -> int:
    """The first observation that no game with one of these jokers gives, or ALL_TRUE."""
    for i in range(len(observations)):
        state[ROLL], state[ROLLS_LEFT] = read_roll(observations[i])
        state[FILLED], state[UPPER], bonuses_left = read_card(observations[i])
        state[BONUSES_LEFT] = min(bonuses_left, limit)
        state[TURN] = N_BOXES - count_open(state[FILLED])
        for state[JOKER] in jokers:
            if _is_encoding_of(observations[i], state, own, mask):
                break
        else:
            return i
    return ALL_TRUE


@jit
def _imagine_turns(seats: Floats, state: Ints, out: Floats, mask: Array) -> None:
    state[ROLL], state[ROLLS_LEFT] = _ORDINARY_ROLL, REROLLS
    for i in range(len(seats)):
        state[FILLED], state[UPPER], state[BONUSES_LEFT], _ = read_seat(seats[i])
        state[TURN] = N_BOXES - count_open(state[FILLED])
        encode_solitaire(state, out[i], mask)


def imagine_turns(seats: Floats) -> Floats:
    """For each seat block, what its player would see after an ordinary first roll."""
    out = np.empty((len(seats), OBSERVATION_SIZE), np.float32)
    state, mask = np.zeros(STATE_SIZE, np.int64), np.empty(N_ACTIONS, np.int8)
    _imagine_turns(np.ascontiguousarray(seats), state, out, mask)
    return out
