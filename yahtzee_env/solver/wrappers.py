"""Gymnasium wrappers that put each move's regret in `info`."""

import uuid
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from yahtzee_env.env.adapter import ask_each, has_attribute
from yahtzee_env.env.infos import Info, with_presence
from yahtzee_env.game import engine
from yahtzee_env.solver.points import regrets
from yahtzee_env.solver.solver import Solver, state_values
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import InputError, check_type


class Grader:
    """Grades the moves that the environment recorded, so other wrappers cannot distort them."""

    def __init__(self, unwrapped: Any, games: int) -> None:
        self._env, self._name = unwrapped, uuid.uuid4().hex
        if not has_attribute(unwrapped, "_unread_moves"):
            raise InputError("The regret wrapper needs a Yahtzee environment.")
        (rules, target), *others = set(ask_each(unwrapped, "_rules_and_target"))
        if others:
            raise InputError(
                "The regret wrapper needs the same rules and target in every game of a batch."
            )
        Solver(rules, target)  # so that a game too large is refused now
        self._rules, self._target = rules, target
        self._game_regrets = np.zeros(games)
        self.begin(True)

    def begin(self, new_games: Bools | bool) -> None:
        self._new_moves()  # those made during a reset are not the player's
        self._game_regrets[new_games] = 0

    def grade(self, ended: Bools | bool) -> tuple[Floats, Bools, Array]:
        """Each game's regret in the last step, whether it moved, and its regret so far."""
        regret = np.zeros(len(self._game_regrets), np.float32)
        moved = np.zeros(len(regret), bool)
        if new_moves := self._new_moves():
            games, states, actions = map(np.concatenate, zip(*new_moves, strict=True))
            values = state_values(self._rules, states, self._target)
            np.add.at(regret, games, regrets(values, actions))
            moved[games[states[:, engine.ROLL] != engine.NO_DICE]] = True
        totals = self._game_regrets + regret
        self._game_regrets = np.where(ended, 0, totals)
        return regret, moved, totals

    def _new_moves(self) -> list[tuple[Ints, Ints, Ints]]:
        """The moves not yet graded: their games' numbers, their states and their actions."""
        return [
            (env + np.arange(len(moves.states)), moves.states, moves.actions)
            for env, unread in enumerate(ask_each(self._env, "_unread_moves", self._name))
            for moves in unread
        ]


class RecordRegret(gym.Wrapper[Floats, Any, Floats, Any], gym.utils.RecordConstructorArgs):
    """Adds `info["regret"]` to each step, and `info["game_regret"]` to a game's last.

    A move's regret is the best move's value minus its own, and a game's is the sum over its moves.
    It is in points, or in chances if the game has a target. An illegal move is graded as the move
    that replaced it.

    Args:
        env: One Yahtzee environment, inside any other wrappers.

    Raises:
        ValueError: If `env` is not one Yahtzee environment, or its game is too large to solve.
    """

    def __init__(self, env: gym.Env[Floats, Any]) -> None:
        check_type("env", env, gym.Env, "one environment (for a batch, use RecordRegretVector)")
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._grader = Grader(env.unwrapped, 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, Info]:
        """The wrapped environment's `reset`. A new game's regret starts at 0."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._grader.begin(True)
        return observation, info

    def step(self, action: Any) -> tuple[Floats, SupportsFloat, bool, bool, Info]:
        """The wrapped environment's `step`, with the regret added to the info."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        regret, _, total = self._grader.grade(terminated or truncated)
        info["regret"] = regret.item()
        if terminated or truncated:
            info["game_regret"] = total.item()
        return observation, reward, terminated, truncated, info


class RecordRegretVector(VectorWrapper):
    """`RecordRegret` for a batch, in any autoreset mode.

    `info["_regret"]` says which games made a move, and `info["_game_regret"]` which ended.

    Args:
        env: A Gymnasium batch of Yahtzee games.

    Raises:
        ValueError: If `env` is not such a batch, its games differ in rules or target, or they are
            too large to solve.
    """

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        others = "for one game, use RecordRegret; for SB3's, make_vec_env(..., regret=True)"
        check_type("env", env, VectorEnv, f"a Gymnasium batch ({others})")
        super().__init__(env)
        self._grader = Grader(env.unwrapped, env.num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """The wrapped environment's `reset`. A new game's regret starts at 0."""
        new_games = (options or {}).get("reset_mask", True)
        observations, info = self.env.reset(seed=seed, options=options)
        self._grader.begin(new_games)
        return observations, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        """The wrapped environment's `step`, with the regret added to the info."""
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        ended = terminated | truncated
        regret, moved, totals = self._grader.grade(ended)
        info |= with_presence({"regret": regret}, moved)
        if ended.any():
            info |= with_presence({"game_regret": totals * ended}, ended)
        return observations, rewards, terminated, truncated, info
