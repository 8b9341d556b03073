"""Wrappers that give the environments the shapes that other libraries need."""

from collections.abc import Iterable
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, create_empty_array, iterate
from pettingzoo import AECEnv
from pettingzoo.utils.wrappers import BaseWrapper

from yahtzee_env.env.adapter import ask_each, has_attribute
from yahtzee_env.env.games import marked_like
from yahtzee_env.env.infos import Info
from yahtzee_env.game.rules import Rules
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.errors import InputError, check_type

__all__ = [
    "FixedInfo",
    "FixedInfoTable",
    "FixedInfoVector",
    "MaskInObservation",
    "MaskInObservationVector",
]

_MASK = "action_mask"
# What the environments, and the regret wrappers, report only on some steps.
_OCCASIONAL = {"illegal_action": bool, "upper_bonus": np.int64, "yahtzee_bonuses": np.int64}
_REGRETS = {"regret": np.float64, "game_regret": np.float64}


def _is_graded(env: Any) -> bool:
    """Whether there is a regret wrapper, at any depth."""
    return has_attribute(env, "_grader") or (hasattr(env, "env") and _is_graded(env.env))


def _rules_of(env: Any) -> Rules:
    rules = ask_each(env.unwrapped, "rules")[0] if has_attribute(env.unwrapped, "rules") else None
    if not isinstance(rules, Rules):
        raise InputError("This wrapper needs a Yahtzee environment.")
    return rules


def _masked_space(env: Any, space: Any, actions: Any, keys: tuple[str, str]) -> gym.spaces.Dict:
    _rules_of(env)
    if keys[0] == keys[1]:
        raise InputError("observation_key and mask_key must differ.")
    if isinstance(space, gym.spaces.Dict):
        raise InputError("This environment's observation is a dict already.")
    mask = gym.spaces.Box(0, 1, (int(actions.n),), np.bool_)  # type: ignore[arg-type]
    return marked_like(gym.spaces.Dict({keys[0]: space, keys[1]: mask}), space)


def _with_mask(keys: tuple[str, str], observation: Any, mask: Array) -> dict[str, Any]:
    return {keys[0]: observation, keys[1]: mask.astype(bool)}


def _without_mask(info: Info) -> Info:
    """TorchRL fails if it finds the mask in two places."""
    return {key: value for key, value in info.items() if key not in (_MASK, f"_{_MASK}")}


class _InfoFixer:
    """Gives every info the first one's keys and the occasional ones. Each holds an array."""

    def __init__(self, env: Any, shape: tuple[int, ...] = ()) -> None:
        self._boxes, self._is_batch = tuple(_rules_of(env).boxes), bool(shape)
        occasional = _OCCASIONAL | (_REGRETS if _is_graded(env) else {})
        self._blanks = {key: np.zeros(shape, kind) for key, kind in occasional.items()}
        self._blanks["card"] = np.zeros((*shape, len(self._boxes)), np.int64)
        self._absent, self._has_keys = np.zeros(shape, bool), False

    def __call__(self, info: Info) -> Info:
        if not self._has_keys:
            self._has_keys = True
            first = {key: np.zeros_like(info[key]) for key in info if not key.startswith("_")}
            numeric = {key: blank for key, blank in first.items() if blank.dtype.kind in "biuf"}
            self._blanks = numeric | self._blanks
        if isinstance(card := info.get("card"), dict):  # a box's name may not be a valid key
            info = info | {"card": np.stack([card[box] for box in self._boxes], axis=-1)}
        fixed = {
            key: np.array(info.get(key, blank), blank.dtype) for key, blank in self._blanks.items()
        }
        return fixed | self.presence(info, fixed) if self._is_batch else fixed

    def presence(self, info: Info, keys: Iterable[str]) -> Info:
        return {f"_{key}": np.array(info.get(f"_{key}", self._absent)) for key in keys}


class _Single(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    def __init__(self, env: gym.Env[Any, Any], **arguments: Any) -> None:
        batch = f"{type(self).__name__}Vector"
        check_type("env", env, gym.Env, f"one Gymnasium environment (for a batch, use {batch})")
        gym.utils.RecordConstructorArgs.__init__(self, **arguments)
        super().__init__(env)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """The wrapped environment's `reset`, with the observation and the info converted."""
        return self._convert(*self.env.reset(seed=seed, options=options))

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Info]:
        """The wrapped environment's `step`, with the observation and the info converted."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        observation, info = self._convert(observation, info)
        return observation, reward, terminated, truncated, info

    def _convert(self, observation: Any, info: Info) -> tuple[Any, Info]:
        raise NotImplementedError


class _Batch(VectorWrapper):
    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        single = type(self).__name__.removesuffix("Vector")
        check_type("env", env, VectorEnv, f"a Gymnasium batch (for one game, use {single})")
        super().__init__(env)
        # TorchRL looks for this on the outermost wrapper.
        self.autoreset_mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """The wrapped environment's `reset`, with the observation and the info converted."""
        return self._convert(*self.env.reset(seed=seed, options=options))

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        """The wrapped environment's `step`, with the observation and the info converted."""
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        observations, info = self._convert(observations, info)
        return observations, rewards, terminated, truncated, info

    def _convert(self, observations: Any, info: Info) -> tuple[Any, Info]:
        raise NotImplementedError


class MaskInObservation(_Single):
    """Moves the mask out of `info`, into a dict observation, as an array of bools.

    The default keys are TorchRL's and PettingZoo's. Tianshou's are "obs" and "mask".

    Args:
        env: One Yahtzee environment.
        observation_key: The key of the original observation.
        mask_key: The key of the mask.

    Raises:
        ValueError: If `env` is not one Yahtzee environment, its observation is already a dict, or
            the keys are the same.
    """

    def __init__(
        self, env: gym.Env[Any, Any], observation_key: str = "observation", mask_key: str = _MASK
    ) -> None:
        super().__init__(env, observation_key=observation_key, mask_key=mask_key)
        self._keys = keys = observation_key, mask_key
        self.observation_space = _masked_space(env, env.observation_space, env.action_space, keys)

    def _convert(self, observation: Any, info: Info) -> tuple[Any, Info]:
        return _with_mask(self._keys, observation, info[_MASK]), _without_mask(info)


class MaskInObservationVector(_Batch):
    """`MaskInObservation` for a Gymnasium batch of Yahtzee games, in any autoreset mode.

    The arguments and the errors are the same, but for the kind of `env`.
    """

    def __init__(
        self,
        env: VectorEnv[Any, Any, Any],
        observation_key: str = "observation",
        mask_key: str = _MASK,
    ) -> None:
        super().__init__(env)
        self._keys = observation_key, mask_key
        self.single_observation_space = one = _masked_space(
            env, env.single_observation_space, env.single_action_space, self._keys
        )
        self.observation_space = marked_like(batch_space(one, self.num_envs), one)
        self._masks = np.zeros((self.num_envs, env.single_action_space.n), np.bool_)  # type: ignore[attr-defined]

    def _convert(self, observations: Any, info: Info) -> tuple[Any, Info]:
        # After a partial reset, Gymnasium's own batches give infos for the new games only.
        np.copyto(self._masks, info[_MASK] != 0, where=info[f"_{_MASK}"][:, None])
        info = _without_mask(info)
        if "final_obs" in info:
            finals, final_masks = info["final_obs"].copy(), info["final_info"][_MASK]
            for game, final in enumerate(finals):
                if final is not None:
                    finals[game] = _with_mask(self._keys, final, final_masks[game])
            info |= {"final_obs": finals, "final_info": _without_mask(info["final_info"])}
        return _with_mask(self._keys, observations, self._masks), info


class FixedInfo(_Single):
    """Gives `info` the same keys, types and shapes at reset and at every step.

    Each value is an array, of zeros where the environment gave none. `card` is in the order of the
    boxes. Keys that other wrappers add only on some steps are dropped, except for those of
    `RecordRegret`. Raises ValueError if `env` is not one Yahtzee environment.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self._fix = _InfoFixer(env)

    def _convert(self, observation: Any, info: Info) -> tuple[Any, Info]:
        return observation, self._fix(info)


class FixedInfoVector(_Batch):
    """`FixedInfo` for a Gymnasium batch of Yahtzee games, in any autoreset mode.

    `info["_key"]` says for which games the value of `key` is real. In same-step mode, `final_obs`
    and `final_info` are always present. Raises ValueError if `env` is not such a batch.
    """

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        super().__init__(env)
        self._fix = _InfoFixer(env, (self.num_envs,))
        space = self.single_observation_space
        self._no_observation = next(iterate(batch_space(space, 1), create_empty_array(space)))

    def _convert(self, observations: Any, info: Info) -> tuple[Any, Info]:
        fixed = self._fix(info)
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            fixed |= self._fix.presence(info, ("final_obs", "final_info"))
            finals = np.empty(self.num_envs, object)
            finals.fill(self._no_observation)
            if (ended := fixed["_final_obs"]).any():
                finals[ended] = info["final_obs"][ended]
            fixed |= {"final_obs": finals, "final_info": self._fix(info.get("final_info", {}))}
        return observations, fixed


class FixedInfoTable(BaseWrapper):  # type: ignore[misc]
    """`FixedInfo` for the PettingZoo table. The mask is only in the observation.

    Raises ValueError if `env` is not `yahtzee/table-v0`.
    """

    def __init__(self, env: AECEnv) -> None:
        check_type("env", env, AECEnv, "the PettingZoo table (for Gymnasium, use FixedInfo)")
        super().__init__(env)
        self._fix = _InfoFixer(env)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """The wrapped environment's `reset`, after which `infos` is converted."""
        super().reset(seed=seed, options=options)
        self._update_infos()

    def step(self, action: Any) -> None:
        """The wrapped environment's `step`, after which `infos` is converted."""
        super().step(action)
        self._update_infos()

    def _update_infos(self) -> None:
        self.infos = {
            agent: self._fix(_without_mask(info)) for agent, info in self.env.infos.items()
        }
