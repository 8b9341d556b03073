"""`YahtzeeSelfPlay-v0`: a batch of table games in which the caller moves every seat."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from yahtzee_env.env.games import Games
from yahtzee_env.env.infos import Info, copy_fields, with_presence
from yahtzee_env.game import engine
from yahtzee_env.game.rulebook import Book
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules
from yahtzee_env.observation.encoding import View, encode_table, encode_tables, packed_view
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import InputError, one_of, whole_number
from yahtzee_env.support.jit import Packed, jit, part
from yahtzee_env.vector import REFUSED, OnePassVectorEnv


@part
def _first_refused(book: Book, states: Ints, seats: Ints, actions: Ints, strict: bool) -> int:
    for i in range(len(states)):
        if engine.is_refused(book, states[i, seats[i]], actions[i], strict):
            return i
    return engine.NONE_REFUSED


@part
def _move_one(
    book: Book, game: Ints, seat: int, action: int, wins: bool, rewards: Floats
) -> tuple[float, bool, int]:
    """Returns the mover's reward, whether the action was illegal, and the seat to move next."""
    had_dice = game[seat, engine.ROLL] != engine.NO_DICE
    points, illegal = engine.move_or_fall_back(book, game, seat, action)
    ends_turn = had_dice and game[seat, engine.ROLL] == engine.NO_DICE
    if ends_turn:
        engine.pay_table(book, game, seat, points, wins, rewards)
    return rewards[seat], illegal, (seat + 1) % len(game) if ends_turn else seat


@part
def _starter(game: Ints) -> int:
    seat = 0
    while game[seat, engine.ROLL] == engine.NO_DICE:
        seat += 1
    return seat


@jit
def _find_starters(states: Ints, just_begun: Bools, seats: Ints) -> None:
    for i in range(len(states)):
        if just_begun[i]:
            seats[i] = _starter(states[i])


@jit
def _move(
    books: Packed[Book],
    states: Ints,
    seats: Ints,
    actions: Ints,
    strict: bool,
    wins: bool,
    rewards: Floats,
    earned: Floats,
    illegal: Bools,
) -> int:
    """Move in every game, unless an action is refused. Returns `_first_refused`."""
    refused = _first_refused(books[0], states, seats, actions, strict)
    for i in range(len(states) if refused == engine.NONE_REFUSED else 0):
        moved = _move_one(books[0], states[i], seats[i], actions[i], wins, rewards[i])
        earned[i], illegal[i], seats[i] = moved
    return refused


@jit
def _step(
    seats: Ints,
    wins: bool,
    rewards: Floats,
    views: Packed[View],
    states: Ints,
    actions: Ints,
    strict: bool,
    shown: Ints,
    earned: Floats,
    flags: Bools,  # [illegal or finished, game]
    observations: Floats,
    masks: Array,
    dice: Ints,
    numbers: Ints,
) -> int:
    """A whole step of table games in next-step mode. Returns how many restart, or REFUSED."""
    view, book, restarts = views[0], views[0].book, 0
    if _first_refused(book, states, seats, actions, strict) != engine.NONE_REFUSED:
        return REFUSED
    for i in range(len(states)):
        game, was_finished = states[i], engine.is_over(book, states[i])
        earned[i], flags[0, i], seat = _move_one(book, game, seats[i], actions[i], wins, rewards[i])
        if was_finished:
            engine.begin_game(book, game, engine.BY_OPENING_ROLL)
            seat, restarts = _starter(game), restarts + 1
        seats[i], flags[1, i] = seat, engine.is_over(book, game)
        encode_table(view, game, seat, observations[i], masks[i])
        copy_fields(game[seat], shown, i, dice, numbers)
    return restarts


class _SelfPlayGames(Games):
    """Where `Games` acts for seat 0, these act for `seats`: whoever is to move in each game."""

    def __init__(self, count: int, rules: Rules, players: int, reward: str) -> None:
        players = whole_number("players", players, 2, engine.MAX_PLAYERS)
        super().__init__(count, rules, players, engine.BY_OPENING_ROLL)
        self.rewards_wins = one_of("reward", reward, ("win", "points")) == "win"
        self.rewards = np.zeros((self.count, players), np.float32)  # of the last move

    def check_starts(self, options: dict[str, Any] | None) -> None:
        if options:
            raise InputError("A table game starts from empty cards. Its only option is reset_mask.")

    def reset(self, starts: Any, which: Bools | None = None) -> None:
        super().reset(starts, which)
        self.rewards.fill(0)

    def restart(self, which: Bools | None = None) -> None:
        which = np.ones(self.count, bool) if which is None else which
        super().restart(which)
        _find_starters(self.states, which, self.seats)

    def move(self, actions: Any, strict: bool = True, seat: int = 0) -> tuple[Floats, Bools]:
        actions = engine.check_actions(self.book, actions, self.count)
        self.rewards.fill(0)
        earned, illegal = np.empty(self.count, np.float32), np.empty(self.count, bool)
        inputs = self.states, self.seats, actions, strict, self.rewards_wins
        refused = _move(self.book.packed, *inputs, self.rewards, earned, illegal)
        if refused != engine.NONE_REFUSED:
            raise self._refusal(refused, self.seats[refused], int(actions[refused]))
        return earned, illegal

    def seat_states(self, seat: int = 0) -> Ints:
        return self.states[np.arange(self.count), self.seats]

    def _encode(self, which: Array | slice, seat: int, observations: Floats, masks: Array) -> None:
        view = packed_view(self.layout)
        encode_tables(view, self.states[which], self.seats[which], observations, masks)


class SelfPlayVectorEnv(OnePassVectorEnv, VectorEnv[Floats, Array, Array]):  # see YahtzeeEnv
    """`YahtzeeSelfPlay-v0`: a batch of table games in which the caller moves every seat.

    Each slot plays the game of `yahtzee/table-v0`. Its observation and info are those of the player
    to move, whose seat is `info["current_player"]`. A scoring move passes that role to the next
    seat, even when it ends the game.

    `step` returns the reward of the player who moved. `info["rewards"]` has every seat's, and
    `info["scores"]` has every seat's total. Both have the shape (games, players).

    `players` and `reward` are as in `yahtzee/table-v0`. The other arguments and the errors are as
    in the batch of `Yahtzee-v0`, and `max_episode_steps` counts every player's moves.
    """

    _games: _SelfPlayGames

    def __init__(
        self,
        num_envs: int = 1,
        players: int = 2,
        rules: RulesLike = "classic",
        reward: str = "win",
        illegal_action: str = "fallback",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
    ) -> None:
        games = _SelfPlayGames(num_envs, resolve_rules(rules), players, reward)
        super().__init__(games, illegal_action, render_mode, autoreset_mode, max_episode_steps)

    def _draw(self, game: int = 0, names: Sequence[str] = ()) -> Array | str | None:
        return super()._draw(game, [f"player_{seat}" for seat in range(self._games.players)])

    def _step_kernel(self, *arguments: Any) -> int:
        games = self._games
        games.rewards.fill(0)
        return _step(games.seats, games.rewards_wins, games.rewards, *arguments)

    def _info(
        self,
        masks: Array,
        present: Bools,
        finished: Bools | None,
        copied: tuple[Ints, Ints] | None = None,
    ) -> Info:
        games = self._games
        table: Info = {
            "current_player": games.seats.copy(),
            "rewards": games.rewards.copy(),
            "scores": games.states[..., engine.SCORE].copy(),
        }
        if present is not self._everyone:  # final_info is 0 for the games that go on
            for values in table.values():
                values[~present] = 0
        return super()._info(masks, present, finished, copied) | with_presence(table, present)


def refuse_single(**settings: Any) -> NoReturn:
    """The entry point for `gym.make`, whose own error would not say what to use instead."""
    raise InputError(
        "YahtzeeSelfPlay-v0 is only a native batch: use gym.make_vec, with no vectorization_mode. "
        'For one game, use pettingzoo.make("aec", "yahtzee/table-v0").'
    )
