"""A model in memory, played through its own `predict`. Importing this loads no SB3 or torch."""

import contextlib
import inspect
import math
import sys
from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.spaces import Box, Dict, Discrete

from yahtzee_agents.players.protocol import CannotPlayError
from yahtzee_agents.players.sb3.fitting import SizedAgent, Sizes
from yahtzee_agents.players.sb3.preprocessing import (
    Evidence,
    Normalisers,
    Preprocess,
    sign_of_preprocessing,
    warn_of_preprocessing,
)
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


def _without_mask(model: Any, seen: Any) -> Any:
    """The game's own part of an observation of the model's, or of their space."""
    keys = _dict_keys(model.observation_space)
    return seen[keys[0]] if keys and seen is not None else seen


def model_sizes(model: Any) -> Sizes | None:
    seen, actions = _without_mask(model, model.observation_space), model.action_space
    if isinstance(seen, Box) and len(seen.shape) in (1, 2) and isinstance(actions, Discrete):
        return Sizes(math.prod(seen.shape), int(actions.n))
    return None


def _unapplied(model: Any, normalisers: Normalisers, rules: Rules, width: int) -> str | None:
    """In words, what shows that the model learned on more preprocessing than `normalisers`."""
    if normalisers.are_new() and model.num_timesteps:
        return "has a new normaliser, without the statistics that it learned with"
    if normalisers.of_game:  # which hides the effects of any other wrapper
        return f"learned behind {normalisers.others[0]}" if normalisers.others else None
    last, original = (getattr(model, name, None) for name in ("_last_obs", "_last_original_obs"))
    seen = _without_mask(model, original if normalisers else last)
    # An off-policy model keeps its original observations with or without VecNormalize.
    had_one = original is not None and not hasattr(model, "replay_buffer")
    lost_it = had_one and model.get_vec_normalize_env() is None
    space = _without_mask(model, model.observation_space)
    evidence = Evidence(space.low, space.high, seen, lost_it)
    return sign_of_preprocessing(evidence, rules, width)


class LiveModel(SizedAgent):
    """Makes the likeliest move, with the weights as they are at that moment.

    It plays through its environment's normalisers, unless `preprocess` takes their place.
    """

    def __init__(
        self, name: str, model: Any, rules: Rules, preprocess: Preprocess | None = None
    ) -> None:
        sizes = model_sizes(model)
        if sizes is None or hasattr(getattr(model, "policy", model), "lstm_actor"):
            raise CannotPlayError(
                f"{quoted(name)} has a memory, or other spaces than the game's. "
                "Give a function of observations and masks that makes its moves."
            )
        super().__init__(name, sizes, rules, preprocess)
        self._model, self.rules = model, model_rules(model) or rules
        self._shape = _without_mask(model, model.observation_space).shape
        self._keys = _dict_keys(model.observation_space)
        self.ignores_masks = "action_masks" not in inspect.signature(model.predict).parameters
        self._given: Normalisers | None = None
        if preprocess is None:
            warn_of_preprocessing(name, _unapplied(model, self._normalisers(), rules, sizes.inputs))
        elif isinstance(preprocess, Normalisers):  # which may take a dict with the mask in it
            self._given, self._preprocess = preprocess, None
        else:
            self._given = Normalisers(None)

    def _normalisers(self) -> Normalisers:
        """The model's own are looked up each time, since `set_env` may replace them."""
        if self._given is not None:
            return self._given
        return Normalisers(getattr(self._model, "env", None))

    def _our_agent(self) -> Any:
        """Our own network as an agent, which plays at any table. None for any other model."""
        is_plain = self._preprocess is None and not self._normalisers()
        network = _our_network(self._model) if is_plain else None
        return network and network.as_agent()

    def act(self, observations: Floats, masks: Bools) -> Array:
        if agent := self._our_agent():
            return agent.act(observations, masks)  # type: ignore[no-any-return]
        seen, masking = self._arguments(observations, masks)
        return self._model.predict(seen, deterministic=True, **masking)[0]  # type: ignore[no-any-return]

    def opinion(self, observations: Floats, masks: Bools) -> dict[str, Array]:
        """A stock model's values are left out, since they may be discounted or normalised."""
        if agent := self._our_agent():
            return agent.opinion(observations, masks)  # type: ignore[no-any-return]
        policy = getattr(self._model, "policy", self._model)
        if not hasattr(policy, "get_distribution"):
            return {}
        seen, masking = self._arguments(observations, masks)
        moves = policy.get_distribution(policy.obs_to_tensor(seen)[0], **masking)
        return {"probabilities": np.array(moves.distribution.probs.tolist())}

    def _arguments(self, observations: Floats, masks: Bools) -> tuple[Any, dict[str, Bools]]:
        """What the model reads, and the keywords that give it the masks."""
        model = self._model

        def pack(rows: Floats) -> Any:
            if len(self._shape) > 1:
                rows = rows.reshape(-1, *self._shape)
            if not self._keys:
                return rows
            seen, mask = self._keys
            return {seen: rows, mask: masks.astype(model.observation_space[mask].dtype)}

        seen = self._normalisers()(self._inputs(observations), pack)
        return seen, {} if self.ignores_masks else {"action_masks": masks}
