"""Solve the rest of the game from given positions, over only the cards that can follow them."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.observation.reading import SEAT_SCORE
from yahtzee_env.planning.plies import Pairs, look_up, solve_plies
from yahtzee_env.planning.stages import list_stages, turns_left
from yahtzee_env.solver.cache import Progress
from yahtzee_env.solver.solve import OnShare, solver_threads
from yahtzee_env.solver.two_players.sizes import check_size, estimate_entries, size_of
from yahtzee_env.support.arrays import Floats, Ints
from yahtzee_env.support.strings import counted

_GROUP_ENTRIES = 2**24  # for positions that are solved together. It bounds the working memory.
_GROUP_POSITIONS = 512
_MOST_REMEMBERED = 2**15
# The moves of one turn all need the same result, and they are asked about one after another.
_remembered: dict[tuple[Rulebook, bytes], Floats] = {}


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
