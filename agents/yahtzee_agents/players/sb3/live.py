"""A model in memory, played through its own `predict`. Importing this loads no SB3 or torch."""

import contextlib
import copy
import inspect
import math
import sys
from typing import Any, Self

import numpy as np
from gymnasium import Env
from gymnasium.spaces import Box, Dict, Discrete

from yahtzee_agents.players.protocol import CannotPlayError, action_words
from yahtzee_agents.players.sb3.fitting import (
    UNCHANGED,
    Learned,
    ModelAgent,
    Normalisers,
    Preprocess,
    check_unchanged,
    current_target,
    marked_rules,
    preprocess_needed,
)
from yahtzee_env import Rules
from yahtzee_env.support.arrays import Array, Bools, Floats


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


def model_learned(name: str, model: Any) -> Learned:
    """Its environment comes before its mark, which `set_env` and `load` leave as it was."""
    seen, actions = _without_mask(model, model.observation_space), model.action_space
    if not (isinstance(seen, Box) and len(seen.shape) in (1, 2) and isinstance(actions, Discrete)):
        raise CannotPlayError(action_words(name, "has other spaces than the game's"))
    env, network = getattr(model, "env", None), _our_network(model)
    if rules := env_rules(env):
        target = env_target(env)
    elif network:
        rules, target = network.layout.rulebook.rules, network.architecture.target
    else:
        rules = marked_rules(getattr(seen, "rules", None))
        last_seen = _without_mask(model, getattr(model, "_last_obs", None))
        target = current_target(getattr(seen, "target", None), last_seen, rules)
    return Learned(rules, target, math.prod(seen.shape), int(actions.n))


class LiveModel(ModelAgent):
    """Makes the likeliest move, with the weights as they are at that moment.

    It plays through its environment's normalisers, unless `preprocess` takes their place.
    """

    def __init__(
        self, name: str, model: Any, rules: Rules, preprocess: Preprocess | None = None
    ) -> None:
        super().__init__(name, model_learned(name, model), rules, preprocess)
        self._model = model
        self._shape = _without_mask(model, model.observation_space).shape
        self._keys = _dict_keys(model.observation_space)
        self.ignores_masks = "action_masks" not in inspect.signature(model.predict).parameters
        self._given: Normalisers | None = None
        if isinstance(preprocess, Normalisers):  # which may take a dict with the mask in it
            self._given, self._preprocess = preprocess, UNCHANGED
        elif preprocess is not None:
            self._given = Normalisers(None)
        else:
            self._check_normalisers(name, model, self._normalisers())

    def _check_normalisers(self, name: str, model: Any, normalisers: Normalisers) -> None:
        """Refuse a model that may have learned on more preprocessing than its normalisers."""
        if not hasattr(model, "num_timesteps"):  # a bare policy
            raise preprocess_needed(name, None)
        if normalisers.are_new() and model.num_timesteps:
            raise preprocess_needed(name, "has a new normaliser, without its statistics")
        if not normalisers.of_game:
            seen = model._last_original_obs if normalisers else model._last_obs
            has_learned, width = model.num_timesteps > 0, self.learned.inputs
            check_unchanged(name, _without_mask(model, seen), has_learned, self.rules, width)
        elif normalisers.others:  # whose effects NormalizeObservation hides
            raise preprocess_needed(name, f"learned behind {normalisers.others[0]}")

    def _normalisers(self) -> Normalisers:
        """The model's own are looked up each time, since `set_env` may replace them."""
        if self._given is not None:
            return self._given
        return Normalisers(getattr(self._model, "env", None))

    def _our_agent(self) -> Any:
        """Our own network as an agent, which plays at any table. None for any other model."""
        is_plain = self._preprocess is UNCHANGED and not self._normalisers()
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


class RecurrentModel(LiveModel):
    """A `RecurrentPPO`, with the state of its LSTM for each row."""

    _state: tuple[Array, ...] = ()  # each is [layer, row, unit], and is replaced, never changed

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copy has a memory of its own, and shares the model."""
        return copy.copy(self)

    def act(self, observations: Floats, masks: Bools, starts: Bools) -> Array:  # type: ignore[override]
        layers, _, units = getattr(self._model, "policy", self._model).lstm_hidden_state_shape
        if not self._state or self._state[0].shape[1] != len(masks):
            self._state = (np.zeros((layers, len(masks), units), np.float32),) * 2
        seen = self._arguments(observations, masks)[0]
        actions, after = self._model.predict(seen, self._state, starts, deterministic=True)
        moving = masks.any(axis=1, keepdims=True)
        self._state = tuple(
            np.where(moving, *pair) for pair in zip(after, self._state, strict=True)
        )
        return actions  # type: ignore[no-any-return]


def model_agent(
    name: str, model: Any, rules: Rules, preprocess: Preprocess | None = None
) -> LiveModel:
    is_recurrent = hasattr(getattr(model, "policy", model), "lstm_actor")
    return (RecurrentModel if is_recurrent else LiveModel)(name, model, rules, preprocess)
