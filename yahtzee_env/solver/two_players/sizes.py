"""How many entries it takes to solve the rest of a game, and how much memory."""

import functools
import math
from typing import NamedTuple

import numpy as np

from yahtzee_env.game.rulebook import YAHTZEE_BONUS, Rulebook
from yahtzee_env.planning.lattice import count_bonus_levels
from yahtzee_env.planning.plies import Pairs, open_leads
from yahtzee_env.planning.stages import (
    Stage,
    cards_of,
    list_stages,
    turns_left,
    upper_to_come,
)
from yahtzee_env.solver.cache import check_memory
from yahtzee_env.support.arrays import Array, Ints

TWO_PLAYER_MEGABYTES = 4000  # the default limit
_MOST_LISTED = 50_000  # cards of one player. Listing more would delay a refusal.
_SAMPLE = 300  # cards of one stage
WORKING_BYTES_PER_PAIR = 80


class Size(NamedTuple):
    """[ply]: its pairs of cards and its entries."""

    pairs: Array
    entries: Array
    is_rough: bool

    @property
    def working_memory(self) -> int:
        """The bytes for solving, which holds two plies at a time."""
        plies = 4 * self.entries + WORKING_BYTES_PER_PAIR * self.pairs
        return int((plies[:-1] + plies[1:]).max())


def _add_box(counts: Array, outcomes: Array) -> None:
    """Update `counts[player, boxes filled]` for one more box, which may be filled or left."""
    counts[:, 1:] += outcomes[:, None] * counts[:, :-1]


def _estimate_stages(book: Rulebook, players: Ints, stages: int) -> tuple[Array, Array]:
    """[player, turns from now]: about how many cards there are, and how many scores for each."""
    cards, done = cards_of(book, players), np.arange(stages)
    sets, totals, all_sets = np.tile(done == 0, (3, len(players), 1)).astype(float)
    for box in book.upper:
        _add_box(sets, cards.open[:, box])
        _add_box(totals, cards.open[:, box] * len(np.unique(book.points[:, box])))
    needed, most = book.rules.upper_target - cards.upper_total, upper_to_come(book, cards)
    share_open = 1 - done / np.maximum(cards.open[:, book.upper].sum(axis=1, keepdims=True), 1)
    at_stake = np.minimum((needed * (needed <= most))[:, None], most[:, None] * share_open.clip(0))
    counts = np.minimum(totals, sets * (at_stake + 1))
    for box in range(book.n_boxes):
        _add_box(all_sets, cards.open[:, box])
        if box not in book.upper:
            _add_box(counts, cards.open[:, box])
    if book.rules.in_order:
        counts /= all_sets.clip(1)
    turns = cards.turns_left[:, None]
    from_an_end = np.minimum(done, turns - done).clip(0)
    # An open Yahtzee box counts the bonuses that it can unlock, so filling it adds nothing.
    is_open = ~cards.filled & book.book.yahtzee_boxes > 0
    bonuses = np.where(is_open, book.bonus_limit, cards.yahtzee_bonuses_left)
    bonuses = np.minimum(bonuses, cards.turns_left - is_open)
    counts *= np.minimum(1 + (bonuses > 0)[:, None] * from_an_end, count_bonus_levels(book))
    spread = cards.open @ np.ptp(book.points, axis=0) + book.rules.upper_bonus * (needed > 0)
    spread += YAHTZEE_BONUS * bonuses
    return counts, spread[:, None] * from_an_end / turns.clip(1)


def _estimate_plies(book: Rulebook, seats: Ints) -> tuple[Array, Array, Array]:
    """[position, ply]: about how many cards the mover has, and how many pairs and entries."""
    stages = int(turns_left(book, seats).max(initial=0)) + 1
    both = [_estimate_stages(book, players, stages) for players in seats.swapaxes(0, 1)]
    cards, scores = np.stack(both, axis=-1).reshape(2, len(seats), 2 * stages)
    pairs = cards[:, :-1] * cards[:, 1:]
    return cards[:, :-1], pairs, pairs * (1 + scores[:, :-1] + scores[:, 1:])


def estimate_entries(book: Rulebook, seats: Ints) -> Array:
    """For each position, roughly how many entries solve it. It tends high, and falls each turn."""
    return _estimate_plies(book, seats)[2].sum(axis=1)  # type: ignore[no-any-return]


def _count_entries(mover: Stage, rival: Stage) -> float:
    """Exact for small stages of one game, and from evenly spaced cards for large ones."""
    sizes = len(mover.games), len(rival.games)
    samples = (np.linspace(0, size - 1, min(size, _SAMPLE)).round().astype(int) for size in sizes)
    lengths = open_leads(mover, rival, Pairs(*np.ix_(*samples)))[1]
    return float(lengths.mean()) * math.prod(sizes)


def size_of(book: Rulebook, position: Ints) -> Size:
    """The size of what follows one position, whose game is not over."""
    return _size_of(book, tuple(position.ravel().tolist()))


@functools.lru_cache(maxsize=256)
def _size_of(book: Rulebook, position: tuple[int, ...]) -> Size:
    seats = np.reshape(position, (1, 2, -1))
    cards, pairs, entries = _estimate_plies(book, seats)
    if cards.sum() > 2 * _MOST_LISTED:
        return Size(pairs[0], entries[0], is_rough=True)
    return size_of_stages(list_stages(book, seats))


def size_of_stages(stages: list[Stage]) -> Size:
    """The size of one game."""
    counts = np.array([len(stage.games) for stage in stages])
    entries = np.array(list(map(_count_entries, stages[:-1], stages[1:])))
    return Size(counts[:-1] * counts[1:], entries, is_rough=False)


def check_size(book: Rulebook, what: str, size: Size, kept: int = 0) -> None:
    """Raise TooLargeError unless there is memory to solve this, and to keep `kept` bytes more."""
    what = f"to solve for two players{what}{', by a rough estimate' * size.is_rough}"
    check_memory(what, book.rules, size.working_memory + kept, TWO_PLAYER_MEGABYTES)
