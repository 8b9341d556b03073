"""Gymnasium wrappers that put each move's regret in `info`."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Space
from gymnasium.vector import VectorEnv, VectorWrapper

from yahtzee_env.arrays import Array, Bools, Floats
from yahtzee_env.decoding import as_batch
from yahtzee_env.errors import InputError
from yahtzee_env.infos import Info, with_presence
from yahtzee_env.rules import N_KEEP_ACTIONS
from yahtzee_env.solver.values import Solver, regrets


class _Grader:
    """Remembers what the player saw, and what each game has lost so far."""

    def __init__(self, env: Any, space: Space[Any], own_space: Space[Any], games: int) -> None:
        # A batch of separate environments holds the rules in each of them.
        rules = (
            env.get_attr("rules")[0] if hasattr(env, "get_attr") else getattr(env, "rules", None)
        )
        if rules is None or space != own_space:
            raise InputError(
                "The regret wrapper needs a Yahtzee environment's own observations, "
                "so apply it before any wrapper that changes them."
            )
        self._solver = Solver(rules)
        self._lost = np.zeros(games)

    def see(self, observations: Floats, new_games: Bools | bool = False) -> None:
        self._observations = as_batch(observations).copy()
        self._lost[new_games] = 0

    def grade(self, actions: Any, ended: Bools | bool) -> tuple[Floats, Any, Array]:
        """Each move's regret, whether there was a move, and each game's regret so far."""
        values = self._solver.move_values(self._observations)
        legal = np.isfinite(values)
        actions = np.reshape(actions, -1)
        fallback = N_KEEP_ACTIONS + legal[:, N_KEEP_ACTIONS:].argmax(axis=1)
        played = np.where(legal[np.arange(len(actions)), actions], actions, fallback)
        regret = regrets(values, played)
        totals = self._lost + regret
        self._lost = np.where(ended, 0, totals)
        return regret, legal.any(axis=1), totals


class RecordRegret(gym.Wrapper[Floats, Any, Floats, Any], gym.utils.RecordConstructorArgs):
    """Adds `info["regret"]` to each step, and `info["game_regret"]` to a game's last."""

    def __init__(self, env: gym.Env[Floats, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        bare = env.unwrapped
        self._grader = _Grader(bare, env.observation_space, bare.observation_space, 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._grader.see(observation, new_games=True)
        return observation, info

    def step(self, action: Any) -> tuple[Floats, SupportsFloat, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        regret, _, total = self._grader.grade(action, terminated or truncated)
        self._grader.see(observation)
        info["regret"] = regret.item()
        if terminated or truncated:
            info["game_regret"] = total.item()
        return observation, reward, terminated, truncated, info


class RecordRegretVector(VectorWrapper):
    """`RecordRegret` for a batch, in any reset mode."""

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        super().__init__(env)
        bare = env.unwrapped
        spaces = env.single_observation_space, bare.single_observation_space
        self._grader = _Grader(bare, *spaces, env.num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        new_games = (options or {}).get("reset_mask", True)
        observations, info = self.env.reset(seed=seed, options=options)
        self._grader.see(observations, new_games)
        return observations, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        ended = terminated | truncated
        regret, moved, totals = self._grader.grade(actions, ended)
        self._grader.see(observations)
        info |= with_presence({"regret": regret}, moved)
        if ended.any():
            info |= with_presence({"game_regret": totals * ended}, ended)
        return observations, rewards, terminated, truncated, info
