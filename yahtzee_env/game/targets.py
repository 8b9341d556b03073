"""Scores to aim for, and which of them are within reach."""

import functools
import warnings

import numpy as np

from yahtzee_env.game.engine import SCORE
from yahtzee_env.game.rulebook import YAHTZEE_BONUS, Rulebook, rulebook_of
from yahtzee_env.game.rules import Rules, title
from yahtzee_env.support.arrays import Ints
from yahtzee_env.support.errors import whole_number

MAX_TARGET = 100_000  # more than any game can score


def check_target(target: object) -> int:
    return whole_number("target", target, 0, MAX_TARGET)


def points_needed(states: Ints, target: int | Ints) -> Ints:
    return np.maximum(target - states[..., SCORE], 0)


def least_score(book: Rulebook, cards: Ints) -> Ints:
    """For each card, a lower bound on the points that it already holds.

    A turn raises the bound by no more than it earns. An upper total at the target counts as 0,
    because it also stands for the totals that can no longer make the bonus.
    """
    _, upper, bonuses_left = cards.T
    yahtzees = book.points[:, book.yahtzee_box or 0]
    yahtzee = yahtzees.min(where=yahtzees > 0, initial=yahtzees.max())
    return upper * (upper < book.rules.upper_target) + yahtzee * (bonuses_left > 0)  # type: ignore[no-any-return]


def points_within_reach(book: Rulebook, cards: Ints) -> tuple[Ints, Ints]:
    """For each card, bounds on the points to come: no game gains fewer, and none gains more."""
    filled, upper, bonuses_left = cards.T
    fewest, most, turns = np.zeros((3, len(cards)), np.int64)
    for box, points in enumerate(book.points.T):
        is_open = ~filled >> box & 1
        fewest += is_open * points.min()
        most += is_open * points.max()
        turns += is_open
    bonuses = np.where(
        ~filled & book.book.yahtzee_boxes,
        np.minimum(book.bonus_limit, turns - 1),
        np.minimum(bonuses_left, turns),
    )
    upper_bonus = book.rules.upper_bonus * (upper < book.rules.upper_target)
    return fewest, most + upper_bonus + YAHTZEE_BONUS * bonuses


@functools.lru_cache(maxsize=32)
def top_score(rules: Rules) -> int:
    """No game under these rules scores more."""
    return int(points_within_reach(rulebook_of(rules), np.zeros((1, 3), np.int64))[1][0])


def warn_if_hopeless(rules: Rules, target: int, stacklevel: int) -> None:
    if target > (top := top_score(rules)):
        warnings.warn(
            f"No game of {title(rules)} scores more than {top:,}, so none will reach a target of "
            f"{target:,}.",
            stacklevel=stacklevel + 1,
        )
