"""Rough chances of the upper bonus, as inputs to `td`'s network.

A card's value jumps at the upper totals that the open boxes can just make up. A network that sees
only the total smooths those jumps over, and the larger the bonus, the more that costs.
"""

import functools
import math

import numpy as np

from yahtzee_env import Cards, InputError, Rules
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.support.arrays import Array, Floats

# The chance that each die shows a box's face: from a turn that gives the box up, to a lucky one.
HIT_RATES = (0.25, 0.4, 0.55, 0.7)
_MOST_UPPER_BOXES = 10


def check_bonus_chances(rules: Rules) -> None:
    if len(rulebook_of(rules).upper) > _MOST_UPPER_BOXES:
        raise InputError(f"bonus_chances is for games of {_MOST_UPPER_BOXES} upper boxes at most.")


def _points_chances(book: Rulebook, box: int, rate: float) -> Array:
    """[points]: their chance in the box, if each die shows its face at this rate."""
    dice, hits = book.rules.dice, book.hands.counts[:, book.boxes[box].face - 1]
    binomial = [math.comb(dice, k) * rate**k * (1 - rate) ** (dice - k) for k in range(dice + 1)]
    return np.bincount(book.points[:, box], np.take(binomial, hits) / np.bincount(hits)[hits])


@functools.lru_cache(maxsize=8)
def _table(book: Rulebook) -> Floats:
    """[filled upper boxes, upper total, rate]: the chance that the open boxes make up the rest."""
    check_bonus_chances(book.rules)
    totals = np.arange(book.rules.upper_target + 1)
    table = np.tile((totals == totals[-1])[None, :, None], len(HIT_RATES)).astype(float)
    for box in book.upper:
        while_open = np.zeros_like(table)
        for i, rate in enumerate(HIT_RATES):
            chances = _points_chances(book, box, rate)
            for points in np.flatnonzero(chances):
                after = (totals + points).clip(max=totals[-1])
                while_open[..., i] += chances[points] * table[:, after, i]
        table = np.vstack([while_open, table])
    return table.astype(np.float32)


def bonus_chances(cards: Cards) -> Floats:
    book = rulebook_of(cards.rules)
    filled = ~cards.open[:, book.upper] @ (1 << np.arange(len(book.upper)))
    return _table(book)[filled, cards.upper_total]
