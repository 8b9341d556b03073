"""Positions that solitaire games begin at, in place of an empty card."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from yahtzee_env.game import batch, engine
from yahtzee_env.game.position import Position, check_position, place
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.support.arrays import Bools, Ints
from yahtzee_env.support.errors import InputError, check_type, quoted

_SET_BY_A_POSITION = slice(0, engine.KEY)


class Starts(NamedTuple):
    """A starting position for each slot of a batch, or one for all."""

    states: Ints
    given: Bools  # the other slots begin as usual
    repeat: bool

    def over(self, earlier: "Starts | None", which: Bools) -> "Starts":
        """These starts in the chosen slots, and the earlier ones in the others."""
        if earlier is None:
            return self._replace(given=self.given & which)
        states = np.where(which[:, None], self.states, earlier.states)
        return Starts(states, np.where(which, self.given, earlier.given), self.repeat)

    def without(self, which: Bools) -> "Starts | None":
        given = self.given & ~which
        return self._replace(given=given) if given.any() else None

    def apply(self, book: Rulebook, states: Ints, which: Bools) -> None:
        chosen = which & self.given
        own = self.states if len(self.states) == 1 else self.states[chosen]
        states[chosen, 0, _SET_BY_A_POSITION] = own[:, _SET_BY_A_POSITION]
        if (own[:, engine.ROLL] == engine.NO_DICE).any():
            batch.roll_missing_dice(book.packed, states, chosen)


def starts_at(book: Rulebook, positions: Sequence[Position | None], repeat: bool) -> Starts:
    states = batch.new_states(book, len(positions), 1)[:, 0]
    for state, position in zip(states, positions, strict=True):
        if position is not None:
            place(position, book, state)
    return Starts(states, np.array([position is not None for position in positions]), repeat)


def read_starts(options: Mapping[str, Any], book: Rulebook, slots: int) -> Starts:
    """From `reset` options: one position's keys or a list of `positions`, and perhaps `repeat`."""
    own = {key: value for key, value in options.items() if key not in ("positions", "repeat")}
    repeat, listed = options.get("repeat", False), options.get("positions")
    check_type("repeat", repeat, bool | np.bool_, "True or False")
    if listed is None:
        return starts_at(book, [check_position(own, book.rules) if own else None], bool(repeat))
    if own:
        raise InputError(f"Give positions or {quoted(next(iter(own)))}, not both.")
    check_type("positions", listed, list | tuple | np.ndarray, "a list")
    if len(listed) != slots:
        raise InputError(f"Expected {slots} positions, one for each game, not {len(listed)}.")
    positions = []
    for slot, one in enumerate(listed):
        try:
            check_type("It", one, Mapping | Position | None, "a dict, a Position or None")
            positions.append(check_position(one, book.rules) if one else None)
        except InputError as error:
            raise InputError(f"Position {slot}: {error}") from None
    return starts_at(book, positions, bool(repeat))
