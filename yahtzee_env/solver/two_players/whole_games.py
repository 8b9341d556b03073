"""The table of a whole game for two, which is solved once and kept in the cache folder."""

import functools
import threading
from typing import NamedTuple

import numpy as np

from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.game.rules import Rules
from yahtzee_env.observation.reading import SEAT_SCORE
from yahtzee_env.planning.lattice import JOB_SIZE
from yahtzee_env.planning.plies import (
    COARSE_ONE,
    Pairs,
    Rows,
    lay_out,
    look_up,
    solve_plies,
)
from yahtzee_env.planning.stages import Stage, cards_of, list_stages, merged_indices
from yahtzee_env.solver.cache import TooLargeError, cached_table, stored_tables
from yahtzee_env.solver.solve import OnShare, solver_threads
from yahtzee_env.solver.two_players.endings import counting, leads_of
from yahtzee_env.solver.two_players.sizes import check_size, size_of
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints

START = np.zeros((1, 2, SEAT_SCORE + 1), np.int64)  # two empty cards
FINE_ENTRIES = 50_000_000  # a larger table has entries of 16 bits
_BYTES_PER_ROW = 12
_TABLE = "two-player"
_locks: dict[Rulebook, threading.Lock] = {}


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


def count_entries(book: Rulebook) -> float:
    """About how many entries the whole game has."""
    return float(size_of(book, START).entries.sum())


def _entry_type(book: Rulebook) -> np.dtype[np.float32 | np.uint16]:
    return np.dtype(np.float32 if count_entries(book) <= FINE_ENTRIES else np.uint16)


def check_fits(book: Rulebook) -> None:
    """Raise TooLargeError, at once, if the whole game would take too much memory."""
    size = size_of(book, START)
    kept = _entry_type(book).itemsize * count_entries(book) + _BYTES_PER_ROW * size.pairs.sum()
    check_size(book, "", size, int(kept))


def fits(book: Rulebook) -> bool:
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
