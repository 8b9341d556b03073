"""The layout as kernels see it."""

import functools
from typing import Annotated

import numpy as np

from yahtzee_env.game.dice import MOST_ROLLS
from yahtzee_env.game.rulebook import Book
from yahtzee_env.game.settings import MAX_BOXES, MAX_DICE, MAX_FACES, MAX_POINTS
from yahtzee_env.observation.layout import N_UPPER_BUCKETS, Layout
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.records import Packed, pack

_ROWS = MOST_ROLLS + 1  # NO_DICE picks the last, which is all zero
_BY_FACES_AND_TOTAL = MAX_BOXES * MAX_FACES + 1, MAX_POINTS + 1
HALF = MAX_BOXES // 2
NEEDS_END = 24
_SPARE = 8  # rows are read eight numbers at a time


class Offsets:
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


class SeatOffsets:
    open: int
    points: int
    yahtzee_bonuses: int
    total: int
    turns_left: int


class View:
    """Holds parts of observations as tables: copying is several times as fast as computing."""

    book: Book
    at: Offsets
    seat_at: SeatOffsets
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
        at=pack(Offsets, **{name: layout.slices[name].start for name in Offsets.__annotations__}),
        seat_at=pack(SeatOffsets, **{name: at.start for name, at in layout.seat_slices.items()}),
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
