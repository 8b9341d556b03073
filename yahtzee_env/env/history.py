"""The latest moves of a batch, with each illegal one replaced by the move that was made."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from yahtzee_env.game.engine import first_allowed_box
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.support.arrays import Bools, Ints
from yahtzee_env.support.errors import InputError

_MOVES_KEPT = 4096  # over all games. A wrapper may make several moves in one step.


class Moves(NamedTuple):
    """One move in each game. A state with no dice made none."""

    states: Ints
    actions: Ints


class MoveHistory:
    def __init__(self, book: Rulebook, games: int) -> None:
        self._book = book
        self._count = 0
        self._read: dict[str, int] = {}
        self._latest: deque[Moves] = deque(maxlen=max(_MOVES_KEPT // games, 1))

    def add(self, states: Ints, actions: Any, illegal: Bools) -> None:
        played = np.asarray(actions).astype(np.int64).reshape(len(states))
        for game in np.flatnonzero(illegal).tolist():
            played[game] = first_allowed_box(self._book.book, states[game])
        self._latest.append(Moves(states, played))
        self._count += 1

    def unread(self, reader: str) -> list[Moves]:
        """The moves made since `reader` last asked: none, the first time."""
        new, self._read[reader] = self._count - self._read.get(reader, self._count), self._count
        if new > len(self._latest):
            raise InputError(
                "The games made too many moves in one step for all to be graded. "
                "Apply the regret wrapper before the one that repeats actions."
            )
        return [self._latest[back] for back in range(-new, 0)]
