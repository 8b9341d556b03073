"""Table games seen from seat 0, with agents in the other seats."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from yahtzee_agents.players.heuristics.random import RandomAgent
from yahtzee_agents.players.protocol import Agent, Player, best_legal, play_turns
from yahtzee_env import InputError, Rules
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.support.arrays import Array, Bools, Floats
from yahtzee_env.support.errors import one_of, whole_number


class _RandomOpponent(Player):
    """`random` with a generator for each game in the batch, so that the games are independent."""

    def __init__(self, name: str, agent: Agent) -> None:
        super().__init__(name, agent)
        self.slots: dict[int, np.random.Generator] = {}

    def choose(self, games: Games, seat: int = 0) -> Array:
        actions, masks = np.zeros(games.count, np.int64), games.observe(seat, table=False)[1]
        moving = np.flatnonzero(games.holds_dice()[:, seat])
        draws = np.empty((len(moving), masks.shape[1]))
        for game, draw in zip(moving.tolist(), draws, strict=True):
            if game not in self.slots:
                root, slot = games.states[game, seat, [engine.ROOT, engine.SLOT]].tolist()
                self.slots[game] = np.random.default_rng(root + seat + slot * 2**64)
            self.slots[game].random(out=draw)
        actions[moving] = best_legal(draws, masks[moving])
        return actions


class VersusGames(Games):
    """After each call, seat 0 holds the dice in every game that is not over."""

    def __init__(
        self, count: int, rules: Rules, opponents: Sequence[Player], reward: str = "win"
    ) -> None:
        whole_number("The number of opponents", len(opponents), 1, MAX_PLAYERS - 1)
        super().__init__(count, rules, 1 + len(opponents), engine.BY_OPENING_ROLL)
        self.opponents = [
            _RandomOpponent(one.name, one.agent) if isinstance(one.agent, RandomAgent) else one
            for one in opponents
        ]
        self._rewards_wins = one_of("reward", reward, ("win", "points")) == "win"

    def clone(self, seed: int) -> Self:
        twin = super().clone(seed)
        twin.opponents = [
            copy.deepcopy(one) if one.has_memory else copy.copy(one) for one in self.opponents
        ]
        for opponent in twin.opponents:
            if isinstance(opponent, _RandomOpponent):
                opponent.slots = {}
        return twin

    def check_starts(self, options: dict[str, Any] | None) -> None:
        if options:
            raise InputError("A table game starts from empty cards, so reset takes no options.")

    def restart(self, which: Bools | None = None) -> None:
        super().restart(which)
        for opponent in self.opponents:
            if isinstance(opponent, _RandomOpponent):
                just_seeded = self.states[:, 0, engine.EPISODE] == 0
                for game in np.flatnonzero(just_seeded if which is None else just_seeded & which):
                    opponent.slots.pop(int(game), None)
        self._let_opponents_play()

    def move(self, actions: Any, strict: bool = True, seat: int = 0) -> tuple[Floats, Bools]:
        if seat != 0:
            return super().move(actions, strict, seat)
        playing = self.holds_dice()[:, 0]
        earned, illegal = super().move(actions, strict)
        self._let_opponents_play()
        if self._rewards_wins:
            earned = (self.win_shares()[:, 0] * playing).astype(np.float32)
        return earned, illegal

    def _let_opponents_play(self) -> None:
        for seat, opponent in enumerate(self.opponents, start=1):
            play_turns(self, seat, opponent)
