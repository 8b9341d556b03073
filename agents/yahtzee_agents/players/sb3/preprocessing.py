"""Whether a model learned on the game's own observations, and how to give it others.

A saved model holds no wrappers, but it shows their effects: in the bounds of its observation space,
and in the last observations that it saw.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Env, ObservationWrapper, Wrapper
from gymnasium.wrappers import NormalizeObservation

from yahtzee_env import InputError, Rules
from yahtzee_env.observation.layout import Layout, layout_of
from yahtzee_env.support.arrays import Array, Floats
from yahtzee_env.support.errors import quoted

Preprocess = Callable[[Floats], Array]
HOW_TO_PREPROCESS = (
    "load_agent(model_or_zip, preprocess=...), in Python or in a module:factory. preprocess is the "
    "VecNormalize or NormalizeObservation that it learned behind, or a function of observations."
)


class Evidence(NamedTuple):
    """What a model shows of its observations. None stands for what it does not show."""

    low: Array | None
    high: Array | None
    last_seen: Array | None
    had_vec_normalize: bool  # though that may have scaled only the rewards


def _rule_free(layout: Layout) -> Array:
    """The columns that lie from 0 to 1 under any rules, since a zip does not state its own."""
    others = np.r_[layout.slices["upper_par"], layout.slices["yahtzee_bonuses"]]
    return np.delete(np.arange(layout.size), others)


def _are_our_bounds(low: Array, high: Array, rules: Rules) -> bool:
    layout = layout_of(rules)
    unit, signed = _rule_free(layout), layout.slices["upper_par"]
    return bool((low[unit] == 0).all() and (high[unit] == 1).all() and (low[signed] < 0).all())


def _are_our_observations(rows: Array, rules: Rules) -> bool:
    layout = layout_of(rules)
    dice = rows[:, layout.slices["dice"]].reshape(-1, rules.faces)
    unit = rows[:, _rule_free(layout)]
    is_one_hot = (np.sort(dice) == np.eye(rules.faces)[-1]).all()
    return bool(is_one_hot and ((unit >= 0) & (unit <= 1)).all())


def sign_of_preprocessing(evidence: Evidence, rules: Rules, width: int) -> str | None:
    """In words, what shows that a model of `width` inputs learned on other observations."""
    low, high, last_seen = (
        one.reshape(-1, width)
        if isinstance(one, np.ndarray) and one.size and one.size % width == 0
        else None
        for one in evidence[:3]
    )
    if low is not None and high is not None and not _are_our_bounds(low[0], high[0], rules):
        return "learned on observations with other bounds, as behind NormalizeObservation"
    if last_seen is None:
        return "learned behind VecNormalize" if evidence.had_vec_normalize else None
    if not _are_our_observations(last_seen, rules):
        return "learned on observations that the game never gives, as behind VecNormalize"
    return None


def warn_of_preprocessing(name: str, sign: str | None) -> None:
    if sign:
        warnings.warn(
            f"{quoted(name)} {sign}. Without the same preprocessing, its grade is wrong. "
            f"Give it as {HOW_TO_PREPROCESS}",
            stacklevel=3,
        )


class Normalisers:
    """The normalisers around an environment, applied without changing their statistics.

    Other wrappers are never called, since they may keep state or read their own game.
    """

    def __init__(self, env: Any) -> None:
        from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecNormalize

        chain = [env]  # from the outside in
        while isinstance(last := chain[-1], VecEnvWrapper | DummyVecEnv | Wrapper):
            if isinstance(last, DummyVecEnv):  # its games' statistics tend to the same values
                chain.append(last.envs[0])
            else:
                chain.append(last.env if isinstance(last, Env) else last.venv)
        self.of_game: list[Any] = [one for one in chain if isinstance(one, NormalizeObservation)]
        self.of_batch = [one for one in chain if isinstance(one, VecNormalize) and one.norm_obs]
        self.others = [
            type(one).__name__
            for one in chain
            if isinstance(one, ObservationWrapper) and one not in self.of_game
        ]

    def __bool__(self) -> bool:
        return bool(self.of_game or self.of_batch)

    def are_new(self) -> bool:
        """Whether one has seen no observation yet."""
        for one in (*self.of_game, *self.of_batch):
            each = one.obs_rms.values() if isinstance(one.obs_rms, dict) else [one.obs_rms]
            if any(statistics.count < 1 for statistics in each):
                return True
        return False

    def __call__(self, observations: Floats, pack: Callable[[Floats], Any] = np.asarray) -> Any:
        """`pack` makes the observation that the batch's wrappers get, which may be a dict."""
        for one in reversed(self.of_game):
            scaled = (observations - one.obs_rms.mean) / np.sqrt(one.obs_rms.var + one.epsilon)
            observations = scaled.astype(np.float32)
        seen = pack(observations)
        for one in reversed(self.of_batch):
            seen = one.normalize_obs(seen)
        return seen


def as_preprocess(given: Any) -> Preprocess | None:
    """A user's `preprocess`: None, a function, or an environment that has a normaliser."""
    if given is None or (callable(given) and not isinstance(given, type)):
        return given
    normalisers = Normalisers(given)
    if not normalisers:
        raise InputError(
            "preprocess must be a function, or a VecNormalize or NormalizeObservation that scales "
            f"observations, not {quoted(given)}."
        )
    if normalisers.others:
        raise InputError(
            f"preprocess has the wrapper {normalisers.others[0]}, which cannot be applied outside "
            "its own game. Give a function of observations that does all the preprocessing."
        )
    if normalisers.are_new():
        raise InputError(
            "preprocess has seen no observations, so it lacks the statistics from training. "
            "Give the one that the model learned behind, or restore it with VecNormalize.load."
        )
    return normalisers
