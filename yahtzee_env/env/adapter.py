"""What every environment does the same way: illegal moves, clones, history and rendering."""

import copy
import secrets
import warnings
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from yahtzee_env.env.games import Games
from yahtzee_env.game import presets
from yahtzee_env.game.engine import first_allowed_box
from yahtzee_env.game.rulebook import Rulebook
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import InputError, one_of

_MOVES_KEPT = 4096  # over all games. A wrapper may make several moves in one step.
_RENDER_MODES = ["human", "ansi", "rgb_array"]
RENDER_METADATA = {"render_modes": _RENDER_MODES, "render_fps": 2}
_MOVES_TO_SECOND_WARNING = 1000


class Moves(NamedTuple):
    """One move in each game. A state with no dice made none."""

    states: Ints
    actions: Ints


class _MoveHistory:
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


class Adapter:
    """Mixed into each library's own base class."""

    render_mode: str | None

    def _init_adapter(self, games: Games, illegal_action: str, render_mode: str | None) -> None:
        self._games = games
        self._strict = one_of("illegal_action", illegal_action, ("fallback", "raise")) == "raise"
        self._moves = self._illegal_moves = 0  # since the last warning
        self._moves_to_warning = 0
        self._history: _MoveHistory | None = None
        if render_mode is not None:
            render_mode = one_of("render_mode", render_mode, _RENDER_MODES)
        self.render_mode = render_mode

    @property
    def rules(self) -> Rules:
        """The rules of the game."""
        return self._games.rules

    @property
    def target(self) -> int | None:
        """The score to reach in `YahtzeeTarget-v0`, and None in the other environments."""
        return self._games.target

    def _rules_and_target(self) -> tuple[Rules, int | None]:
        """For the regret wrappers, because another wrapper may have a `target` of its own."""
        return self.rules, self.target

    def _unread_moves(self, reader: str) -> list[Moves]:
        """For the regret wrappers, because other wrappers may change or repeat actions."""
        self._history = self._history or _MoveHistory(self._games.book, self._games.count)
        return self._history.unread(reader)

    def _move(self, actions: Any, seat: int = 0, ignored: int = 0) -> tuple[Floats, Bools]:
        before = None if self._history is None else self._games.seat_states(seat)
        rewards, illegal = self._games.move(actions, self._strict, seat)
        if self._history is not None and before is not None:
            self._history.add(before, actions, illegal)
        self._count_moves(illegal, ignored)
        return rewards, illegal

    def _count_moves(self, illegal: Bools, ignored: int) -> None:
        """Warn of the first illegal move, and then of their share, at intervals that double.

        `ignored` counts the games that had ended, whose actions were no moves.
        """
        self._moves += len(illegal) - ignored
        if self._strict or not (count := np.count_nonzero(illegal)):
            return
        self._illegal_moves += int(count)
        moves, replaced = self._moves, self._illegal_moves
        if moves >= self._moves_to_warning:
            self._moves = self._illegal_moves = 0
            self._moves_to_warning = max(2 * self._moves_to_warning, _MOVES_TO_SECOND_WARNING)
            warnings.warn(
                "An illegal action was replaced by scoring the first box allowed. Illegal moves: "
                f"{replaced:,} of the last {moves:,} ({100 * replaced / moves:.3g}%). Choose "
                'actions from info["action_mask"], or train with sb3-contrib\'s MaskablePPO. To '
                'make this an error, pass illegal_action="raise".',
                stacklevel=4,
            )

    def _clone(self, seed: int | None) -> Self:
        """A shallow copy with games of its own, which have new dice to come."""
        seed = secrets.randbits(63) if seed is None else seed
        cloned = copy.copy(self)
        cloned._games, cloned._history = self._games.clone(seed), None
        if cloned.render_mode == "human":
            cloned.render_mode = None
        return cloned

    def _draw(self, game: int = 0, names: Sequence[str] = ()) -> Array | str | None:
        from yahtzee_env.text.rendering import draw_table, paint_table  # Pillow is slow to import

        if self.render_mode is None:
            warnings.warn("There is nothing to render: pass render_mode=...", stacklevel=3)
            return None
        positions = self._games.positions(game)
        names = names or ["You", *(f"Seat {seat}" for seat in range(1, len(positions)))]
        if self.render_mode == "rgb_array":
            return paint_table(positions, names)
        text = draw_table(positions, names)
        if self.render_mode == "ansi":
            return text
        print(text, end="\n\n")
        return None


def env_rules(rules: RulesLike, base: str) -> Rules:
    """The game that an environment's arguments `rules` and `base` name."""
    return resolve_rules(rules, one_of("base", base, presets.NAMES))


def has_attribute(env: Any, name: str) -> bool:
    """Whether `env` has the attribute, or each member of a Gymnasium batch has."""
    if isinstance(env, SyncVectorEnv | AsyncVectorEnv):
        return all(env.call("has_wrapper_attr", name))
    return hasattr(env, name)


def ask_each(env: Any, name: str, *arguments: Any) -> list[Any]:
    """An attribute or a method's result, from `env` or each member of a Gymnasium batch."""
    if isinstance(env, SyncVectorEnv | AsyncVectorEnv):
        return list(env.call(name, *arguments))
    found = getattr(env, name)
    return [found(*arguments) if callable(found) else found]
