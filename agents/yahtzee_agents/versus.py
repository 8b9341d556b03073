"""`YahtzeeVersus-v0`: one learner at a table of agents."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from gymnasium import Env
from gymnasium.vector import AutoresetMode, VectorEnv

from yahtzee_agents.players.heuristics import RandomAgent
from yahtzee_agents.players.loading import Agents, load_players, name_agents
from yahtzee_agents.players.protocol import Agent, Player, best_legal, play_turns
from yahtzee_env import InputError, Rules, RulesLike, resolve_rules
from yahtzee_env.env.games import Games
from yahtzee_env.env.single import GameEnv
from yahtzee_env.game import engine
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.support.arrays import Array, Bools, Floats
from yahtzee_env.support.errors import one_of, whole_number
from yahtzee_env.vector import GameVectorEnv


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


def versus_games(count: int, opponents: Agents, rules: RulesLike, reward: str) -> VersusGames:
    players, rules = load_players(name_agents("opponents", opponents), resolve_rules(rules))
    return VersusGames(count, rules, players, reward)


class VersusEnv(GameEnv, Env[Floats, np.int64]):  # skrl looks at the direct bases
    """A game against agents, in which a step also plays their turns until the learner's next move.

    Args:
        opponents: One to seven agents, of the kinds that `evaluate` takes.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`.
        reward: `"win"` for the share of the win at the end, or `"points"` for each move's points.
        illegal_action: `"fallback"` to score the first box allowed and play on, or `"raise"`.
        render_mode: `"human"`, `"ansi"`, `"rgb_array"` or None.

    Raises:
        InputError: If an argument is invalid, or an opponent cannot play the game.
    """

    def __init__(
        self,
        opponents: Agents = "expert",
        rules: RulesLike = "classic",
        reward: str = "win",
        illegal_action: str = "fallback",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(versus_games(1, opponents, rules, reward), illegal_action, render_mode)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The copy shares the spec, which may hold a trained model that torch cannot copy."""
        memo[id(self.spec)] = self.spec
        twin = memo[id(self)] = copy.copy(self)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin


class VersusVectorEnv(GameVectorEnv, VectorEnv[Floats, Array, Array]):
    """A batch of `VersusEnv` games, which takes the same arguments and these.

    Args:
        num_envs: The number of games in the batch.
        autoreset_mode: When finished games restart: one of Gymnasium's `AutoresetMode`s.
        max_episode_steps: The number of steps after which a game is truncated, or None.

    Raises:
        InputError: If an argument is invalid, or an opponent cannot play the game.
    """

    def __init__(
        self,
        num_envs: int = 1,
        opponents: Agents = "expert",
        rules: RulesLike = "classic",
        reward: str = "win",
        illegal_action: str = "fallback",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
    ) -> None:
        games = versus_games(num_envs, opponents, rules, reward)
        super().__init__(games, illegal_action, render_mode, autoreset_mode, max_episode_steps)
