"""What a roll scores, and which boxes it may take."""

import numpy as np

from yahtzee_env.game.rulebook import FORCED_JOKER, NO_JOKER, YAHTZEE_BONUS, Book, Rulebook
from yahtzee_env.support.arrays import Ints
from yahtzee_env.support.jit import Packed, jit, part


@part
def has_box(boxes: int, box: int) -> bool:
    return (boxes >> box) & 1 == 1


@part
def with_box(boxes: int, box: int) -> int:
    return boxes | (1 << box)


@part
def count_open(book: Book, filled: int) -> int:
    count = book.n_boxes
    for box in range(book.n_boxes):
        count -= has_box(filled, box)
    return count


@part
def is_yahtzee(book: Book, roll: int) -> bool:
    return book.all_alike[roll] != 0  # type: ignore[no-any-return]


@part
def is_joker(book: Book, roll: int, filled: int) -> bool:
    return book.joker != NO_JOKER and is_yahtzee(book, roll) and filled & book.yahtzee_boxes != 0


@part
def allowed_boxes(book: Book, roll: int, filled: int) -> int:
    """The set of boxes in which the roll may be scored."""
    open_boxes = book.all_boxes - filled
    if book.in_order:
        return open_boxes & -open_boxes  # the lowest bit alone: the first open box
    if book.joker == FORCED_JOKER and is_joker(book, roll, filled):
        if open_boxes & book.matching_boxes[roll]:
            return open_boxes & book.matching_boxes[roll]  # type: ignore[no-any-return]
        if open_boxes & ~book.upper_boxes:
            return open_boxes & ~book.upper_boxes
    return open_boxes


@part
def box_points(book: Book, roll: int, box: int, filled: int) -> int:
    """The points that the roll scores in an allowed box."""
    stands_for_any_roll = is_joker(book, roll, filled) and not book.matching_boxes[roll] & ~filled
    if stands_for_any_roll and book.joker_points[box]:
        return int(book.joker_points[box])
    return int(book.points[roll, box])


@part
def upper_bonus(book: Book, upper_total: int) -> int:
    return book.upper_bonus if upper_total >= book.upper_target else 0


@part
def opens_bonuses(book: Book, box: int, points: int) -> bool:
    """Whether Yahtzee bonuses can be earned once the box holds these points."""
    return has_box(book.yahtzee_boxes, box) and points > 0


@part
def earns_yahtzee_bonus(book: Book, roll: int, bonuses_left: int) -> bool:
    return bonuses_left > 0 and is_yahtzee(book, roll)


@part
def bonus_points(book: Book, upper_total: int, yahtzee_bonuses: int) -> int:
    """A card's upper bonus plus its Yahtzee bonuses."""
    return upper_bonus(book, upper_total) + YAHTZEE_BONUS * yahtzee_bonuses


@part
def score_box(
    book: Book, roll: int, box: int, filled: int, upper: int, bonuses_left: int
) -> tuple[int, int, int, int]:
    """Score an allowed box.

    `upper` stops at the target, past which nothing changes. `bonuses_left` counts the Yahtzee
    bonuses that can still be earned. Returns the box's points, the points with any bonuses, and the
    new `upper` and `bonuses_left`.
    """
    points = box_points(book, roll, box, filled)
    new_upper = min(upper + points * has_box(book.upper_boxes, box), book.upper_target)
    bonuses = int(earns_yahtzee_bonus(book, roll, bonuses_left))
    earned = points + bonus_points(book, new_upper, bonuses) - upper_bonus(book, upper)
    if opens_bonuses(book, box, points):
        return points, earned, new_upper, book.bonus_limit
    return points, earned, new_upper, bonuses_left - bonuses


@jit
def _list_offers(books: Packed[Book], roll: int, filled: int, out: Ints) -> None:
    allowed = allowed_boxes(books[0], roll, filled)
    for box in range(len(out)):
        out[box] = box_points(books[0], roll, box, filled) if has_box(allowed, box) else -1


def box_offers(book: Rulebook, roll: int, filled: int) -> dict[str, int]:
    """The points that the roll would score in each allowed box."""
    offers = np.empty(book.n_boxes, np.int64)
    _list_offers(book.packed, roll, filled, offers)
    return {name: n for name, n in zip(book.names, offers.tolist(), strict=True) if n >= 0}
