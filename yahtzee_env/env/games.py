"""A batch of games on the engine, and where they start. Every environment is a thin layer on it."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from gymnasium.spaces import Box, Discrete, Space

from yahtzee_env.game import engine
from yahtzee_env.game.position import Position, check_position, place, position_of
from yahtzee_env.game.rng import Purpose, root_key
from yahtzee_env.game.rulebook import Rulebook, rulebook_of
from yahtzee_env.game.rules import Rules
from yahtzee_env.game.targets import points_needed
from yahtzee_env.observation.encoding import encode_all, packed_view
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints, Recycler
from yahtzee_env.support.errors import InputError, check_type, quoted, whole_number
from yahtzee_env.text.notation import describe_move, describe_position

_SET_BY_A_POSITION = slice(0, engine.KEY)
MAX_GAMES = 1_000_000
_MARK = "rules", "target", "seats"
_Space = TypeVar("_Space", bound=Space[Any])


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
            engine.roll_missing_dice(book.packed, states, chosen)


def _starts_at(book: Rulebook, positions: Sequence[Position | None], repeat: bool) -> Starts:
    states = engine.new_states(book, len(positions), 1)[:, 0]
    for state, position in zip(states, positions, strict=True):
        if position is not None:
            place(position, book, state)
    return Starts(states, np.array([position is not None for position in positions]), repeat)


def _read_starts(options: Mapping[str, Any], book: Rulebook, slots: int) -> Starts:
    """From `reset` options: one position's keys or a list of `positions`, and perhaps `repeat`."""
    own = {key: value for key, value in options.items() if key not in ("positions", "repeat")}
    repeat, listed = bool(options.get("repeat")), options.get("positions")
    if listed is None:
        return _starts_at(book, [check_position(own, book.rules) if own else None], repeat)
    if own:
        raise InputError(f"Give positions or {quoted(next(iter(own)))}, not both.")
    if len(listed) != slots:
        raise InputError(f"Expected {slots} positions, one for each game, not {len(listed)}.")
    positions = []
    for slot, one in enumerate(listed):
        try:
            positions.append(check_position(one, book.rules) if one else None)
        except InputError as error:
            raise InputError(f"Position {slot}: {error}") from None
    return _starts_at(book, positions, repeat)


def marked_like(space: _Space, other: Space[Any]) -> _Space:
    """Give `space` the mark of `other`, if that has one. See `Games.spaces`."""
    vars(space).update({name: vars(other)[name] for name in _MARK if name in vars(other)})
    return space


class Games:
    """`count` games of `players` seats each. Call `seed`, then `restart`.

    Solitaire may have a `target`, and then pays 1 for a final score of at least that.
    """

    def __init__(
        self,
        count: int,
        rules: Rules,
        players: int = 1,
        first_seat: int = 0,
        target: int | None = None,
    ) -> None:
        self.count = whole_number("num_envs", count, 1, MAX_GAMES)
        self.players = whole_number("players", players, 1, engine.MAX_PLAYERS)
        self.rules, self.book, self.layout = rules, rulebook_of(rules), layout_of(rules)
        self.first_seat, self.target = first_seat, target
        self.targets = np.full(self.count, target or 0)  # each slot's, which a trainer may lower
        self.states = engine.new_states(self.book, self.count, self.players)
        self.seats = np.zeros(self.count, np.int64)  # the seat that each game's info describes
        self.recycler = Recycler()
        self._starts: Starts | None = None
        self._copies = 0  # the deep copies made since the dice were seeded
        self._seat_blocks = self.players if self.players > 1 else 0
        table_size = self._seat_blocks * self.layout.seat_size
        self.observation_size = self.layout.size + table_size + (target is not None)

    def spaces(self) -> "tuple[Box[Any], Discrete[np.int64]]":
        """One game's observation and action spaces.

        The first is marked with the game, in values that JSON holds. A model keeps the space, and
        SB3 writes its attributes in the zip as plain text.
        """
        space = self.layout.space(self._seat_blocks, self.target)
        vars(space).update(rules=str(self.rules), target=self.target, seats=self.players)
        return space, Discrete(self.book.n_actions)

    def seed(self, seed: int | Sequence[int | None], purpose: Purpose = Purpose.ENV) -> None:
        """Seed the dice. With a list, each slot gets the games of a batch of one with its seed."""
        if isinstance(seed, np.ndarray):
            seed = seed.tolist()
        if isinstance(seed, str | bytes) or not isinstance(seed, Sequence):
            root = root_key(seed, purpose)  # type: ignore[arg-type]
            self.deal(slice(None), root, np.arange(self.count)[:, None])
            return
        if len(seed) != self.count:
            raise InputError(f"Expected {self.count} seeds, one for each game, not {len(seed)}.")
        roots = {i: root_key(one, purpose) for i, one in enumerate(seed) if one is not None}
        self.deal(list(roots), np.array(list(roots.values()), np.int64)[:, None], 0)

    def deal(self, games: Any, root: int | Ints, slot: int | Ints) -> None:
        """Point `games` at the start of the given streams of dice."""
        self.states[games, :, engine.ROOT] = root
        self.states[games, :, engine.SLOT] = slot
        self.states[games, :, engine.EPISODE] = -1
        self._copies = 0

    def check_starts(self, options: dict[str, Any] | None) -> Starts | None:
        """The starting positions in the options of `reset`, if there are any."""
        check_type("options", options, Mapping | Position | None, "a dict")
        if isinstance(options, Position):
            return _starts_at(self.book, [check_position(options, self.rules)], repeat=False)
        return _read_starts(options, self.book, self.count) if options else None

    def reset(self, starts: Starts | None, which: Bools | None = None) -> None:
        """`restart` from `starts`. If they repeat, later restarts use them until others come."""
        which = np.ones(self.count, bool) if which is None else which
        if starts is not None:
            self._starts = starts.over(self._starts, which)
        self.restart(which)
        if self._starts is not None and starts is not None and not starts.repeat:
            self._starts = self._starts.without(which)

    def restart(self, which: Bools | None = None) -> None:
        """Begin the next game in the chosen slots, or in all."""
        which = np.ones(self.count, bool) if which is None else which
        engine.begin_games(self.book.packed, self.states, which, self.first_seat)
        if self._starts is not None:
            self._starts.apply(self.book, self.states, which)

    def begin_at(self, position: Position | None) -> None:
        """Begin the next game in every slot at `position`, rolling dice if it has none."""
        self.reset(None if position is None else _starts_at(self.book, [position], repeat=False))

    @property
    def has_starts(self) -> bool:
        return self._starts is not None

    def clone(self, seed: int) -> Self:
        """The same positions, with future dice that are independent of these games'."""
        cloned = copy.copy(self)
        cloned.states, cloned.recycler = self.states.copy(), Recycler()
        cloned.seed(seed, Purpose.CLONES)
        engine.next_dice(cloned.states)
        return cloned

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A clone, so that a search in a deep copy of any environment cannot see the dice to come.

        Its seed follows from these games' seed and from how many copies came before it.
        """
        self._copies += 1
        cloned = self.clone(int(self.states[0, 0, engine.ROOT]) * 2**64 + self._copies)
        memo[id(self)] = cloned
        vars(cloned).update(copy.deepcopy(vars(cloned), memo))
        return cloned

    def move(self, actions: Any, strict: bool = True, seat: int = 0) -> tuple[Floats, Bools]:
        """Move wherever `seat` holds the dice; return the rewards and the illegal moves.

        Unless `strict`, an illegal move scores the first box allowed. An error changes no game.
        """
        actions = engine.check_actions(self.book, actions, self.count)
        earned, illegal = np.empty(self.count, np.float32), np.empty(self.count, bool)
        playing = self.target is not None and ~self.finished()
        refused = engine.move_all(
            self.book.packed, self.states, seat, actions, strict, earned, illegal
        )
        if refused != engine.NONE_REFUSED:
            raise self._refusal(refused, seat, int(actions[refused]))
        if self.target is not None:
            reached = self.states[:, 0, engine.SCORE] >= self.targets
            earned[:] = playing & self.finished() & reached
        return earned, illegal

    def observe(
        self,
        seat: int = 0,
        which: Array | None = None,
        table: bool | None = None,
        needed: bool = True,
    ) -> tuple[Floats, Array]:
        """Fresh arrays of observations and int8 masks, for the chosen games or all.

        `table` says whether to add the seat blocks. By default, only solitaire has none. Without
        them, a game that has a target adds the points still needed, if `needed` is true.
        """
        chosen = slice(None) if which is None else which
        count = len(self.states if which is None else self.seats[which])
        blocks = self._seat_blocks if table is None else table * self.players
        needed = needed and self.target is not None and not blocks
        size = self.layout.size + blocks * self.layout.seat_size + needed
        empty = np.empty if self.count == 1 else self.recycler.empty
        observations = empty((count, size), np.float32)
        masks = empty((count, self.book.n_actions), np.int8)
        self._encode(chosen, seat, observations, masks)
        if needed:
            to_go = points_needed(self.states[chosen, 0], self.targets[chosen])
            observations[:, -1] = to_go / self.layout.total_scale
        return observations, masks

    def _encode(self, which: Array | slice, seat: int, observations: Floats, masks: Array) -> None:
        encode_all(packed_view(self.layout), self.states[which], seat, observations, masks)

    def seat_states(self, seat: int = 0) -> Ints:
        """A copy of the state of `seat` in each game."""
        return self.states[:, seat].copy()

    def take_dice_away(self, which: Bools) -> None:
        """Have the chosen games ignore every move until they restart."""
        self.states[which, :, engine.ROLL] = engine.NO_DICE

    def finished(self) -> Bools:
        if self.players == 1:
            return self.states[:, 0, engine.TURN] == self.book.n_boxes  # type: ignore[no-any-return]
        finished = np.empty(self.count, bool)
        engine.find_finished(self.book.packed, self.states, finished)
        return finished

    def mdp_states(self, which: Array, seat: int = 0) -> Ints:
        """The MDP states of the chosen games."""
        return self.states[which, seat].take(engine.MDP_STATE, axis=1)  # type: ignore[no-any-return]

    def holds_dice(self) -> Bools:
        """[game, seat]: whether it is that player's move."""
        return self.states[..., engine.ROLL] != engine.NO_DICE  # type: ignore[no-any-return]

    def win_shares(self) -> Array:
        """[game, seat]: the winners of a finished game split 1."""
        shares = np.zeros(self.states.shape[:2])
        engine.share_wins(self.book.packed, self.states, shares)
        return shares

    def positions(self, game: int = 0) -> list[Position]:
        return [position_of(state, self.book) for state in self.states[game]]

    def _refusal(self, game: int, seat: int, action: int) -> InputError:
        if not 0 <= action < self.book.n_actions:
            return engine.action_error(self.book, action)
        position = position_of(self.states[game, seat], self.book)
        is_keep = action < self.book.n_keep_actions
        why = "no rolls are left" if is_keep else "that box is not allowed now"
        move = describe_move(action, position, with_points=False)
        where = describe_position(position)
        return InputError(f"Illegal action {action} ({move}): {why}. Position: {where}.")
