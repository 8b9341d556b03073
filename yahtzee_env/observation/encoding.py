"""From states to observations and masks, and the layout as kernels see it."""

import functools
from typing import Annotated

import numpy as np

from yahtzee_env.game import engine
from yahtzee_env.game.engine import BONUSES_LEFT, FILLED, NO_DICE, ROLL, ROLLS_LEFT, TURN, UPPER
from yahtzee_env.game.position import PositionLike, check_position, place
from yahtzee_env.game.rulebook import MOST_ROLLS, Book, Rulebook, rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.game.scoring import allowed_boxes, box_points, has_box, is_joker
from yahtzee_env.game.settings import MAX_BOXES, MAX_DICE, MAX_FACES, MAX_POINTS
from yahtzee_env.observation.layout import BONUSES_SCALE, N_UPPER_BUCKETS, Layout
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.jit import Packed, jit, pack, part
from yahtzee_env.support.vectors import Vector, load_eight, store_eight, store_eight_bytes

_ROWS = MOST_ROLLS + 1  # NO_DICE picks the last, which is all zero
_BY_FACES_AND_TOTAL = MAX_BOXES * MAX_FACES + 1, MAX_POINTS + 1
HALF = MAX_BOXES // 2
NEEDS_END = 24
_SPARE = 8  # rows are read eight numbers at a time
# The eight bits of each number under 256: as eight bytes in one word, and as eight floats.
_BYTES = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view(np.int64)
_BITS = _BYTES.view(np.uint8).astype(np.float32)


class _Offsets:
    """Where the parts that kernels write one by one begin."""

    rolls_left: int
    open: int
    allowed: int
    points: int
    upper_total: int
    upper_par: int
    upper_in_reach: int
    yahtzee_bonuses: int
    yahtzee_bonus_on: int
    turns_left: int


class _SeatOffsets:
    open: int
    points: int
    yahtzee_bonuses: int
    total: int
    turns_left: int


class View:
    """Holds parts of observations as tables: copying is several times as fast as computing."""

    book: Book
    at: _Offsets
    seat_at: _SeatOffsets
    own_size: int
    seat_size: int
    points_scale: int
    total_scale: int
    top_score: int
    upper_box: Annotated[Array, np.int64, (MAX_BOXES,)]
    n_upper: int
    # [half of the card, its filled boxes]: for the open upper boxes in that half, the sum of their
    # faces, the most points that they can hold, and a bit for each one's column in `needs`
    open_upper: Annotated[Array, np.int32, (2, 1 << HALF, 3)]
    par: Annotated[Array, np.float32, (*_BY_FACES_AND_TOTAL,)]
    needs: Annotated[Array, np.float32, (*_BY_FACES_AND_TOTAL, NEEDS_END)]  # right-aligned
    dice_and_counts: Annotated[Array, np.float32, (_ROWS, 2 * MAX_DICE * MAX_FACES)]
    points: Annotated[Array, np.float32, (_ROWS, MAX_BOXES + _SPARE)]
    scaled_points: Annotated[Array, np.float32, (MAX_POINTS + 1,)]
    total_and_buckets: Annotated[Array, np.float32, (MAX_POINTS + 1, 1 + N_UPPER_BUCKETS)]


def _upper_tables(layout: Layout) -> dict[str, Array]:
    book = layout.rulebook
    rules, upper = book.rules, np.array(book.upper, np.int64)
    faces = np.array([book.boxes[box].face for box in upper], np.int64)
    places = np.arange(NEEDS_END - len(upper), NEEDS_END)
    halves, filled = np.indices((2, 1 << HALF, 1), sparse=True)[:2]
    is_open = (upper // HALF == halves) & (filled >> upper % HALF & 1 == 0)
    open_faces, total = np.indices((faces.sum() + 1, rules.upper_target + 1), sparse=True)
    ahead = total + layout.par_count * open_faces - rules.upper_target
    needs, too_many = np.zeros((*ahead.shape, NEEDS_END)), rules.dice + 1
    dice = np.ceil(layout.par_count - ahead[..., None] / faces - 1e-9)
    needs[..., places] = dice.clip(0, too_many) / too_many + 0.0  # which turns -0 into 0
    return {
        "open_upper": is_open @ np.stack([faces, book.most_points[upper], 1 << places], axis=1),
        "par": ahead / layout.par_scale,
        "needs": needs,
    }


@functools.lru_cache(maxsize=32)
def packed_view(layout: Layout) -> Packed[View]:
    book = layout.rulebook
    rules, hands = book.rules, book.hands
    shows = hands.shown[:, :, None] == np.arange(1, rules.faces + 1)
    at_least = hands.counts[:, :, None] > np.arange(rules.dice)
    share = np.arange(rules.upper_target + 1)[:, None] / max(rules.upper_target, 1)
    buckets = share + 1e-9 >= np.arange(1, N_UPPER_BUCKETS + 1) / N_UPPER_BUCKETS
    return pack(
        View,
        book=book.packed,
        at=pack(_Offsets, **{name: layout.slices[name].start for name in _Offsets.__annotations__}),
        seat_at=pack(_SeatOffsets, **{name: at.start for name, at in layout.seat_slices.items()}),
        own_size=layout.size,
        seat_size=layout.seat_size,
        points_scale=layout.points_scale,
        total_scale=layout.total_scale,
        top_score=book.top_score,
        upper_box=book.upper,
        n_upper=len(book.upper),
        **_upper_tables(layout),
        dice_and_counts=np.hstack([part.reshape(len(part), -1) for part in (shows, at_least)]),
        points=book.points.astype(np.float32) * np.float32(1 / layout.points_scale),
        scaled_points=np.arange(MAX_POINTS + 1) / layout.points_scale,
        total_and_buckets=np.hstack([share, buckets]),
    )


@part
def _eight_flags(bits: int, first: int) -> Vector:
    return load_eight(_BITS, 8 * ((bits >> first) & 255))


@part
def _bonuses_left(view: View, state: Ints) -> int:
    return min(state[BONUSES_LEFT], view.book.n_boxes - state[TURN])  # type: ignore[no-any-return]


@part
def _encode_upper(view: View, filled: int, total: int, out: Floats) -> None:
    at, target = view.at, view.book.upper_target
    low, high = view.open_upper[0, filled & (1 << HALF) - 1], view.open_upper[1, filled >> HALF]
    faces, most_to_come = low[0] + high[0], low[1] + high[1]
    in_reach = (target > 0) & (total + most_to_come >= target)
    at_stake = in_reach & (total < target)
    # These are written backwards, since a write past their end could overrun the observation.
    needs, counted = view.needs[faces, total], at_stake * (low[2] + high[2])
    for back in range(8, view.n_upper + 8, 8):
        eight = _eight_flags(counted, NEEDS_END - back) * load_eight(needs, NEEDS_END - back)
        store_eight(out, at.upper_in_reach - back, eight)
    row = view.total_and_buckets[total]
    store_eight(out, at.upper_total, load_eight(row, 0))
    store_eight(out, at.upper_par - 8, load_eight(row, len(row) - 8))
    out[at.upper_par] = view.par[faces, total] if at_stake else np.float32(0)
    out[at.upper_in_reach] = in_reach


@part
def encode_solitaire(view: View, state: Ints, out: Floats) -> int:
    """Returns the set of allowed boxes.

    Parts are written eight numbers at a time, and in order, so that each one overwrites whatever
    the previous one wrote past its end.
    """
    book, at, roll, filled = view.book, view.at, state[ROLL], state[FILLED]
    has_dice, boxes = roll != NO_DICE, book.n_boxes
    allowed = allowed_boxes(book, roll, filled) if has_dice else 0

    dice_and_counts, points = view.dice_and_counts[roll], view.points[roll]
    for i in range(0, at.rolls_left, 8):
        store_eight(out, i, load_eight(dice_and_counts, i))
    store_eight(out, at.rolls_left, _eight_flags(int(has_dice) << state[ROLLS_LEFT], 0))
    for box in range(0, boxes, 8):
        store_eight(out, at.open + box, _eight_flags(~filled, box))
    for box in range(0, boxes, 8):
        store_eight(out, at.allowed + box, _eight_flags(allowed, box))
    for box in range(0, boxes, 8):
        store_eight(out, at.points + box, _eight_flags(allowed, box) * load_eight(points, box))
    if has_dice and is_joker(book, roll, filled):
        for box in range(boxes):
            offer = has_box(allowed, box) * box_points(book, roll, box, filled)
            out[at.points + box] = np.float32(offer) * np.float32(1 / view.points_scale)
    _encode_upper(view, filled, state[UPPER], out)
    bonuses = _bonuses_left(view, state)
    out[at.yahtzee_bonuses] = bonuses / BONUSES_SCALE
    out[at.yahtzee_bonus_on] = bonuses > 0
    out[at.turns_left] = (boxes - state[TURN]) / boxes
    return allowed


@part
def _write_mask(view: View, may_roll: bool, allowed: int, out: Array) -> None:
    keeps, boxes = view.book.n_keep_actions, view.book.n_boxes
    if keeps < 7 or boxes < 8:  # too few to write eight at a time
        for action in range(keeps + boxes):
            out[action] = may_roll if action < keeps else has_box(allowed, action - keeps)
        return
    for action in range(0, keeps, 8):
        store_eight_bytes(out, action, _BYTES[255 * may_roll])
    for box in range(0, boxes, 8):
        first = min(box, boxes - 8)
        store_eight_bytes(out, keeps + first, _BYTES[(allowed >> first) & 255])


@part
def encode_own(view: View, state: Ints, observation: Floats, mask: Array) -> None:
    _write_mask(view, state[ROLLS_LEFT] > 0, encode_solitaire(view, state, observation), mask)


@part
def encode_seat(view: View, state: Ints, out: Floats) -> None:
    at, boxes = view.seat_at, view.book.n_boxes
    is_open, points = out[at.open :], out[at.points :]
    if view.seat_size < 8:  # too short to write eight at a time
        for box in range(boxes):
            is_open[box] = not has_box(state[FILLED], box)
    else:
        for box in range(0, boxes, 8):
            store_eight(is_open, box, _eight_flags(~state[FILLED], box))
    for box in range(boxes):
        points[box] = view.scaled_points[min(max(state[box], 0), MAX_POINTS)]
    out[at.yahtzee_bonuses] = _bonuses_left(view, state) / BONUSES_SCALE
    out[at.total] = state[engine.SCORE] / view.total_scale
    out[at.turns_left] = (boxes - state[TURN]) / boxes


@jit
def encode_all(
    views: Packed[View], states: Ints, seat: int, observations: Floats, masks: Array
) -> None:
    """What `seat` sees of each game, with as many seat blocks as `observations` has room for."""
    view = views[0]
    for i in range(len(states)):
        encode_own(view, states[i, seat], observations[i], masks[i])
    for block in range((observations.shape[1] - view.own_size) // view.seat_size):
        start, shown = view.own_size + block * view.seat_size, (seat + block) % states.shape[1]
        for i in range(len(states)):
            encode_seat(view, states[i, shown], observations[i, start:])


@part
def encode_table(view: View, game: Ints, seat: int, observation: Floats, mask: Array) -> None:
    """What `seat` sees of one game, with a block for every player."""
    encode_own(view, game[seat], observation, mask)
    for block in range(len(game)):
        encode_seat(view, game[seat], observation[view.own_size + block * view.seat_size :])
        seat = seat + 1 if seat + 1 < len(game) else 0


@jit
def encode_tables(
    views: Packed[View], states: Ints, seats: Ints, observations: Floats, masks: Array
) -> None:
    for i in range(len(states)):
        encode_table(views[0], states[i], seats[i], observations[i], masks[i])


def mdp_state_of(position: PositionLike, rules: Rules) -> Ints:
    """The position's MDP state, as a batch of one. Without dice, it is between turns."""
    book, checked = rulebook_of(rules), check_position(position, rules)
    states = engine.new_states(book, 1, 1)[:, 0]
    place(checked, book, states)
    states[:, ROLLS_LEFT] *= bool(checked.dice)
    return states[:, engine.MDP_STATE]


def between_turns(cards: Ints) -> Ints:
    """The MDP states that have these cards and no dice."""
    mdp_states = np.zeros((len(cards), len(engine.MDP_STATE)), np.int64)
    mdp_states[:, engine.MDP_ROLL], mdp_states[:, engine.MDP_CARD] = NO_DICE, cards
    return mdp_states


def states_in(mdp_states: Ints, book: Rulebook) -> Ints:
    """[game, seat]: solitaire games in these MDP states. Their boxes hold no points."""
    states = engine.new_states(book, len(mdp_states), 1)
    states[:, 0, engine.MDP_STATE] = mdp_states
    states[..., TURN] = np.bitwise_count(states[..., FILLED])
    return states


def observations_of(states: Ints, layout: Layout) -> tuple[Floats, Bools]:
    """The observations and masks of seat 0, in solitaire games or at tables."""
    blocks = states.shape[1] if states.shape[1] > 1 else 0
    observations = np.empty((len(states), layout.size + blocks * layout.seat_size), np.float32)
    masks = np.empty((len(states), layout.rulebook.n_actions), np.int8)
    encode_all(packed_view(layout), states, 0, observations, masks)
    return observations, masks.view(bool)
