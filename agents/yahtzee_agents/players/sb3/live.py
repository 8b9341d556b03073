"""A model in memory, played through its own `predict`. This imports neither SB3 nor torch."""

import contextlib
import inspect
import sys
from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.spaces import Box, Dict, Discrete

from yahtzee_agents.players.protocol import CannotPlayError
from yahtzee_agents.players.sb3.fitting import SizedAgent, Sizes
from yahtzee_env import Rules
from yahtzee_env.support.arrays import Array, Bools, Floats
from yahtzee_env.support.errors import quoted


def model_in(given: object) -> Any:
    """`given` if it is a model or a policy, or its model if it is `predict`. Otherwise None."""
    if "stable_baselines3" not in sys.modules:
        return None
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.policies import BasePolicy

    if inspect.ismethod(given) and given.__name__ == "predict":
        given = given.__self__
    return given if isinstance(given, BaseAlgorithm | BasePolicy) else None


def _our_network(model: Any) -> Any:
    network = getattr(getattr(model, "policy", model), "network", None)
    return network if hasattr(network, "as_agent") else None


def _of_env(env: Any, name: str) -> Any:
    """An attribute of a Gymnasium environment or of an SB3 batch, or None."""
    if isinstance(env, Env):
        return getattr(env.unwrapped, name, None)
    with contextlib.suppress(OSError, EOFError):  # its processes may have been closed
        if env is not None and env.has_attr(name):
            return env.get_attr(name, 0)[0]
    return None


def env_rules(env: Any) -> Rules | None:
    """The environment's rules, if it plays one of our games."""
    rules = _of_env(env, "rules")
    return rules if isinstance(rules, Rules) else None


def env_target(env: Any) -> int | None:
    target = _of_env(env, "target")
    return target if isinstance(target, int) and env_rules(env) else None


def model_rules(model: Any) -> Rules | None:
    """The rules of the model's environment, or of its network if that is one of ours."""
    network = _our_network(model)
    return env_rules(getattr(model, "env", None)) or (network and network.layout.rulebook.rules)


def _dict_keys(space: object) -> tuple[str, str] | None:
    """The observation's key and the mask's, if the space is a dict of those two."""
    if not isinstance(space, Dict) or len(space.spaces) != 2:
        return None
    mask, seen = sorted(space.spaces, key=lambda key: space[key].dtype == np.float32)
    return (seen, mask) if space[mask].dtype in (np.bool_, np.int8) else None


def model_sizes(model: Any) -> Sizes | None:
    seen, actions = model.observation_space, model.action_space
    if keys := _dict_keys(seen):
        seen = seen[keys[0]]
    if isinstance(seen, Box) and len(seen.shape) == 1 and isinstance(actions, Discrete):
        return Sizes(seen.shape[0], int(actions.n))
    return None


class LiveModel(SizedAgent):
    """Makes the likeliest move, with the weights as they are at that moment."""

    def __init__(self, name: str, model: Any, rules: Rules) -> None:
        sizes = model_sizes(model)
        if sizes is None or hasattr(getattr(model, "policy", model), "lstm_actor"):
            raise CannotPlayError(
                f"{quoted(name)} has a memory, or other spaces than the game's. "
                "Give a function of observations and masks that makes its moves."
            )
        super().__init__(name, sizes, rules)
        self._model, self.rules = model, model_rules(model)
        self.ignores_masks = "action_masks" not in inspect.signature(model.predict).parameters

    def act(self, observations: Floats, masks: Bools) -> Array:
        model = self._model
        normaliser = getattr(model, "get_vec_normalize_env", lambda: None)()
        if normaliser is None and (network := _our_network(model)):  # it plays at any table
            return network.as_agent().act(observations, masks)  # type: ignore[no-any-return]
        self._check_width(observations)
        seen: Any = observations
        if keys := _dict_keys(space := model.observation_space):
            seen = {keys[0]: seen, keys[1]: masks.astype(space[keys[1]].dtype)}
        if normaliser is not None:
            seen = normaliser.normalize_obs(seen)
        masking = {} if self.ignores_masks else {"action_masks": masks}
        return model.predict(seen, deterministic=True, **masking)[0]  # type: ignore[no-any-return]
