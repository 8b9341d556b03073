"""The native batch as a Stable-Baselines3 `VecEnv`."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from yahtzee_env import InputError
from yahtzee_env.env.adapter import RENDER_METADATA, Adapter
from yahtzee_env.env.games import Games
from yahtzee_env.env.infos import Info, game_info
from yahtzee_env.support.arrays import Array, Bools, Floats


def _for_the_batch(options: Any) -> Any:
    """SB3 keeps each slot's `reset` options apart, even where one dict was given for all."""
    if not isinstance(options, list | tuple):
        return options
    if not any(options):
        return None
    if all(one is options[0] for one in options):
        return options[0]
    own = [dict(one) if isinstance(one, Mapping) else one for one in options]
    repeats = [one.pop("repeat", False) for one in own if one and isinstance(one, dict)]
    if any(repeat != repeats[0] for repeat in repeats):
        raise InputError("repeat must be the same for every game of a batch.")
    return {"positions": own, "repeat": repeats[0] if repeats else False}


class GameVecEnv(Adapter, VecEnv):
    """Seat 0 of every game in a batch, with same-step reset.

    Without `full_infos`, only a finished game has an info: its `episode` and its last observation.
    """

    def __init__(
        self,
        games: Games,
        illegal_action: str = "fallback",
        render_mode: str | None = None,
        full_infos: bool = True,
    ) -> None:
        self._init_adapter(games, illegal_action, render_mode)
        VecEnv.__init__(self, games.count, *games.spaces())
        self.metadata: dict[str, Any] = dict(RENDER_METADATA)
        self._full_infos = full_infos
        self._seed: int | None = None  # for the next reset
        games.seed(int(np.random.default_rng().integers(2**63)))
        self._started = time.time()
        self._returns = np.zeros(games.count)
        self._lengths = np.zeros(games.count, np.int64)
        self.look()

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Take effect at the next reset. Unlike SB3's `seed + i`, two seeds share no games."""
        self._seed = int(np.random.default_rng().integers(2**63)) if seed is None else seed
        return [self._seed] * self.num_envs

    def reset(self) -> Floats:
        starts = self._games.check_starts(_for_the_batch(self._options))
        if self._seed is not None:
            self._games.seed(self._seed)
        self._seed = None
        self._reset_options()
        self._games.reset(starts)
        self._returns[:], self._lengths[:] = 0, 0
        observations = self.look()
        self.reset_infos = self._infos()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        rewards, illegal = self._move(self._actions)
        self._returns += rewards
        self._lengths += 1
        dones = self._games.finished()
        ended = np.flatnonzero(dones)
        last_infos = self._last_infos(ended)
        self._games.restart(dones)
        self._returns[ended], self._lengths[ended] = 0, 0
        observations, infos = self.look(), self._infos()
        for game, last_info in zip(ended.tolist(), last_infos, strict=True):
            self.reset_infos[game], infos[game] = infos[game], last_info
        if self._full_infos:
            for info, was_illegal in zip(infos, illegal.tolist(), strict=True):
                info["illegal_action"] = was_illegal
                info["TimeLimit.truncated"] = False
        return observations, rewards, dones, infos

    def look(self) -> Floats:
        """Observe the games as they stand."""
        if self.render_mode == "human":
            self.env_method("render")
        observations, self._masks = self._games.observe()
        return observations

    def in_progress(self) -> dict[str, Array]:
        """The arrays that hold the games in progress, to be saved or written to."""
        return {"states": self._games.states, "returns": self._returns, "lengths": self._lengths}

    def action_masks(self) -> Bools:
        return self._masks.astype(bool)

    def get_images(self) -> list[Any]:
        return [self._draw(game) for game in range(self.num_envs)]

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
        if method_name == "action_masks":
            masks = self.action_masks()
            return masks if indices is None else masks[list(self._get_indices(indices))]
        if method_name == "render":
            return [self._draw(game) for game in self._get_indices(indices)]
        raise AttributeError(f"The games of a native batch have no method {method_name!r}.")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise AttributeError("The games of a native batch share their attributes.")
        setattr(self, attr_name, value)

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        # SB3 trusts info["episode"] only from a Monitor, whose job this class does itself.
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def close(self) -> None:
        """Nothing is held open."""

    def _infos(self) -> list[Info]:
        if not self._full_infos:
            return [{} for _ in range(self.num_envs)]
        return list(
            map(partial(game_info, self._games.book), self._games.states[:, 0], self._masks.copy())
        )

    def _last_infos(self, ended: Array) -> list[Info]:
        seconds = round(time.time() - self._started, 6)
        totals = zip(self._returns[ended].tolist(), self._lengths[ended].tolist(), strict=True)
        infos: list[Info] = [{"episode": {"r": r, "l": n, "t": seconds}} for r, n in totals]
        views = zip(infos, ended, *self._games.observe(which=ended), strict=True)
        for info, game, observation, mask in views:
            info["terminal_observation"] = observation
            if self._full_infos:
                info |= game_info(self._games.book, self._games.states[game, 0], mask)
        return infos
