"""Solving for two players: a game's last turns, or a small game whole, and what that costs."""

import functools
import math
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from yahtzee_env.game.rulebook import YAHTZEE_BONUS, Rulebook
from yahtzee_env.game.rules import Rules
from yahtzee_env.observation.decoding import SEAT_SCORE
from yahtzee_env.planning.lattice import JOB_SIZE, count_bonus_levels
from yahtzee_env.planning.plies import (
    COARSE_ONE,
    Pairs,
    Rows,
    Stage,
    cards_of,
    lay_out,
    list_stages,
    look_up,
    merged_indices,
    open_leads,
    solve_plies,
    turns_left,
    upper_to_come,
)
from yahtzee_env.solver.cache import (
    OnShare,
    Progress,
    TooLargeError,
    cached_table,
    check_memory,
    stored_tables,
)
from yahtzee_env.solver.points import solver_threads
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.strings import counted

TWO_PLAYER_MEGABYTES = 4000  # the default limit
_MOST_LISTED = 50_000  # cards of one player. Listing more would delay a refusal.
_SAMPLE = 300  # cards of one stage
WORKING_BYTES_PER_PAIR = 80

_GROUP_ENTRIES = 2**24  # for positions that are solved together. It bounds the working memory.
_GROUP_POSITIONS = 512
_MOST_REMEMBERED = 2**15
# The moves of one turn all need the same result, and they are asked about one after another.
_remembered: dict[tuple[Rulebook, bytes], Floats] = {}

START = np.zeros((1, 2, SEAT_SCORE + 1), np.int64)  # two empty cards
FINE_ENTRIES = 50_000_000  # a larger table has entries of 16 bits
_BYTES_PER_ROW = 12
_TABLE = "two-player"
_locks: dict[Rulebook, threading.Lock] = {}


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


def leads_of(seats: Ints) -> Ints:
    return seats[:, 0, SEAT_SCORE] - seats[:, 1, SEAT_SCORE]


def counting(total: float, on_share: OnShare) -> Callable[[int], None]:
    """A function that adds up the entries solved, and reports their share of the total."""
    done = 0

    def add(entries: int) -> None:
        nonlocal done
        done += entries
        on_share(min(done / max(total, 1), 1))

    return add


def _solve_group(book: Rulebook, seats: Ints, on_entries: Callable[[int], None]) -> Floats:
    stages, games = list_stages(book, seats), np.arange(len(seats))
    (later,) = deque(solve_plies(book, stages, solver_threads(), on_entries), maxlen=1)
    return look_up(book, stages[0], later, Pairs(games, games), leads_of(seats))


def _solve(book: Rulebook, seats: Ints) -> Iterator[tuple[Ints, Floats]]:
    """Groups of the positions, with their results. Small endings share the lattice's lanes."""
    entries, turns = estimate_entries(book, seats), turns_left(book, seats)
    is_large, plies = entries > _GROUP_ENTRIES, turns.sum(axis=1)
    large = sorted(np.flatnonzero(is_large), key=lambda i: -entries[i])
    total = 0.0
    for i in large:
        size = size_of(book, seats[i])
        check_size(book, f" with {counted(int(turns[i, 0]), 'turn')} left to the mover", size)
        total += size.entries.sum()
    with closing(Progress()) as progress:
        on_entries = counting(total, progress)
        for i in large:
            yield np.array([i]), _solve_group(book, seats[[i]], on_entries)
    for count in np.unique(plies[~is_large]):
        some = np.flatnonzero(~is_large & (plies == count))
        groups = entries[some].clip(_GROUP_ENTRIES / _GROUP_POSITIONS).cumsum() // _GROUP_ENTRIES
        for group in np.split(some, np.flatnonzero(np.diff(groups)) + 1):
            yield group, _solve_group(book, seats[group], lambda entries: None)


def solve_endings(book: Rulebook, seats: Ints) -> Floats:
    """[position, scoring move]: the mover's share after it. Each mover must have a box open.

    Raises TooLargeError, before any is solved, if one would need too much memory.
    """
    keys = [(book, position.tobytes()) for position in seats]
    found = {key: shares for key in keys if (shares := _remembered.get(key)) is not None}
    new = np.array(list({key: i for i, key in enumerate(keys) if key not in found}.values()), int)
    for group, shares in _solve(book, seats[new]) if len(new) else ():
        if len(_remembered) > _MOST_REMEMBERED:
            _remembered.clear()
        for i, row in zip(new[group].tolist(), shares, strict=True):
            found[keys[i]] = _remembered[keys[i]] = row
    return np.array([found[key] for key in keys])


class WholeGame(NamedTuple):
    book: Rulebook
    stages: list[Stage]
    later: list[tuple[Rows, Array]]  # [ply]: the next ply's rows and entries

    def _find(self, stage: Stage, players: Ints) -> tuple[Ints, Bools]:
        indices = merged_indices(self.book, cards_of(self.book, players))
        places = stage.indices.searchsorted(indices).clip(max=len(stage.indices) - 1)
        (least, most), score = stage.scores[:, places], players[:, SEAT_SCORE]
        return places, (stage.indices[places] == indices) & (least <= score) & (score <= most)

    def look_up(self, ply: int, seats: Ints) -> tuple[Bools, Floats]:
        """Which of these positions of one ply the table holds, and their scoring moves' shares.

        It holds all that a game can reach. A person may state others.
        """
        movers, has_mover = self._find(self.stages[ply], seats[:, 0])
        rivals, has_rival = self._find(self.stages[ply + 1], seats[:, 1])
        held = has_mover & has_rival
        pairs, leads = Pairs(movers[held], rivals[held]), leads_of(seats[held])
        return held, look_up(self.book, self.stages[ply], self.later[ply], pairs, leads)


def _entry_type(book: Rulebook) -> np.dtype[np.float32 | np.uint16]:
    is_small = size_of(book, START).entries.sum() <= FINE_ENTRIES
    return np.dtype(np.float32 if is_small else np.uint16)


def check_fits(book: Rulebook) -> None:
    """Raise TooLargeError, at once, if the whole game would take too much memory."""
    size = size_of(book, START)
    kept = _entry_type(book).itemsize * size.entries.sum() + _BYTES_PER_ROW * size.pairs.sum()
    check_size(book, "", size, int(kept))


def fits(book: Rulebook) -> bool:
    """Whether the whole game fits in memory, so that every position can be solved."""
    try:
        check_fits(book)
    except TooLargeError:
        return False
    return True


def _store(entries: Floats, out: Array) -> None:
    for start in range(0, len(entries), JOB_SIZE):  # in pieces, to spare a copy of the ply
        some = entries[start : start + JOB_SIZE].clip(0, 1)
        out[start : start + JOB_SIZE] = np.rint(some * COARSE_ONE) if out.itemsize == 2 else some


@functools.lru_cache(maxsize=4)
def _load(book: Rulebook) -> WholeGame:
    stages, kind = list_stages(book, START), _entry_type(book)
    rows = [lay_out(stages, ply)[0] for ply in range(1, len(stages) - 1)]
    ends = np.cumsum([one.starts[-1] for one in rows])

    def build(rules: Rules, on_share: OnShare) -> Floats:
        table = np.zeros(-(-ends[-1] * kind.itemsize // 4), np.float32)  # as the cache holds it
        solved = solve_plies(book, stages, solver_threads(), counting(ends[-1], on_share))
        for out in np.split(table.view(kind), ends)[-2::-1]:
            _store(next(solved)[1], out)
        return table

    entries = np.split(cached_table(_TABLE, book.rules, build).view(kind), ends)[:-1]
    return WholeGame(book, stages, list(zip(rows, entries, strict=True)))


def whole_game(book: Rulebook) -> WholeGame:
    check_fits(book)
    with _locks.setdefault(book, threading.Lock()):  # so that two threads do not both solve it
        return _load(book)


def is_stored(book: Rulebook) -> bool:
    """Whether `whole_game` would only have to read its table."""
    return fits(book) and bool(stored_tables(_TABLE, book.rules, whole_game))
