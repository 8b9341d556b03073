"""A Stable-Baselines3 model as an agent. Importing this loads no SB3 or torch.

The mark on its observation space names its game. `VecNormalize` and some other wrappers keep that
mark, so only the last observations that the model saw can show that it had no preprocessing.
"""

import contextlib
import copy
import inspect
import json
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import Env, ObservationWrapper, Wrapper
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.wrappers import NormalizeObservation

from yahtzee_agents.players.protocol import CannotPlayError, check_card, other_spaces_error
from yahtzee_env import InputError, Rules, resolve_rules
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.game.rules import title
from yahtzee_env.observation.decoding import as_batch, has_target, seat_states_of, states_of
from yahtzee_env.observation.layout import Layout, layout_of
from yahtzee_env.support.arrays import Array, Bools, Floats
from yahtzee_env.support.errors import quoted

Preprocess = Callable[[Floats], Array]
UNCHANGED: Preprocess = np.asarray
_FLOAT16_ERROR = 1e-3


class Learned(NamedTuple):
    """What a model says about its training. `rules` is None if it has no mark."""

    rules: Rules | None
    target: int | None
    inputs: int
    actions: int


def marked_rules(mark: Any) -> Rules | None:
    """Read `str(rules)` as settings, since `resolve_rules` would open a file of that name."""
    if isinstance(mark, str) and mark.startswith("{"):
        mark = json.loads(mark)
    elif isinstance(mark, str):
        settings = mark if "=" in mark else f"base={mark}"
        mark = dict(setting.split("=") for setting in settings.split(", "))
    return None if mark is None else resolve_rules(dict(mark))


def _are_the_games_own(observations: Any, width: int, layout: Layout) -> bool:
    try:
        states_of(batch := as_batch(np.reshape(observations, (-1, width)), layout), layout)
        seat_states_of(batch, layout)
    except ValueError:
        return False
    needed = batch[:, -1] * layout.total_scale * has_target(batch, layout)
    return np.allclose(needed, needed.round().clip(0), rtol=_FLOAT16_ERROR)


def check_unchanged(
    name: str, last_seen: Any, has_learned: bool, rules: Rules, width: int, source: str = "model"
) -> None:
    """Refuse a model unless its last observations show that it learned on the game's own."""
    if last_seen is None and has_learned:
        raise _preprocess_needed(name, None, source)
    if last_seen is not None and not _are_the_games_own(last_seen, width, layout_of(rules)):
        cause = "learned on observations that the game never gives, as behind VecNormalize"
        raise _preprocess_needed(name, cause, source)


def current_target(target: int | None, last_seen: Any, rules: Rules | None) -> int | None:
    """The marked target, unless the model last needed more: `set_env` keeps the first mark."""
    if not (target and rules) or last_seen is None:
        return target
    layout = layout_of(rules)
    needed = np.ravel(last_seen)[layout.size :: layout.size + 1] * layout.total_scale
    return None if (needed > target + 0.5).any() else target


def _preprocess_needed(name: str, cause: str | None, source: str = "model") -> CannotPlayError:
    """`cause` is the sign of preprocessing, if there is one. `source` is Python for the model."""
    imports, example = "from yahtzee_agents import load_agent, make_vec_env", '"none"'
    if cause:
        imports += "; from stable_baselines3.common.vec_env import VecNormalize"
        example = 'VecNormalize.load("statistics.pkl", make_vec_env(1, rules))'
    return CannotPlayError(
        f"{quoted(name)} {cause or 'does not show what observations it learned on'}. Give "
        "load_agent a preprocess: the VecNormalize or NormalizeObservation that it learned behind, "
        'a function of observations, or "none" if there was none. On the command line, give '
        f"mine:make and --rules, and write in mine.py, for example: {imports}; "
        f"make = lambda rules: load_agent({source}, rules, preprocess={example})"
    )


class _Normalisers:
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
    """A user's `preprocess`: None, "none", a function, or an environment that has a normaliser."""
    if isinstance(given, str) and given == "none":
        return UNCHANGED
    if given is None or (callable(given) and not isinstance(given, type)):
        return given
    normalisers = _Normalisers(given)
    if not normalisers:
        raise InputError(
            "preprocess must be a function, or a VecNormalize or NormalizeObservation that scales "
            f'observations, or "none", not {quoted(given)}.'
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


class ModelAgent:
    """Refuses any game whose observations, once preprocessed, are not of the size that it reads."""

    def __init__(
        self, name: str, learned: Learned, rules: Rules, preprocess: Preprocess | None
    ) -> None:
        layout, (own, self.learned_target, inputs, actions) = layout_of(rules), learned
        self.rules = own or rules
        check_card(name, self.rules, rules)
        tables = {layout.size + n * layout.seat_size: n for n in range(2, MAX_PLAYERS + 1)}
        self._seats, self.sees_target = tables.get(inputs), inputs == layout.size + 1
        self.sees_table = self._seats is not None
        fits = inputs == layout.size or self.sees_table or self.sees_target
        if actions != layout.rulebook.n_actions or (not fits and preprocess in (None, UNCHANGED)):
            raise CannotPlayError(
                f"{quoted(name)} reads {inputs} numbers and has {actions} actions, but "
                f"{title(rules)} gives {layout.size} and has {layout.rulebook.n_actions}. If it "
                "learned other rules, give --rules. If a wrapper changed its observations, give "
                "load_agent a preprocess. If it reads stacked frames, give a function of "
                "(observations, masks, starts) that stacks them."
            )
        self.__name__, self.learned, self._preprocess = name, learned, preprocess or UNCHANGED

    def _inputs(self, observations: Floats) -> Floats:
        try:
            seen = np.ascontiguousarray(self._preprocess(observations), np.float32)
        except ValueError:  # a normaliser fails first if the target or the table is missing
            self._check_width(observations)
            raise
        rows, width = observations.shape[:-1], self.learned.inputs
        if seen.size != np.prod(rows) * width:
            self._check_width(seen)
            raise CannotPlayError(
                f"Its preprocess must return the shape {(*rows, width)}, not {seen.shape}."
            )
        return seen.reshape(*rows, width)

    def _check_width(self, observations: Floats) -> None:
        if observations.shape[-1:] == (self.learned.inputs,):
            return
        if self.sees_target:
            raise CannotPlayError(
                "It learned to play for a target, so it plays only alone, with --target or target=."
            )
        if self.sees_table:
            raise CannotPlayError(
                f"It learned at a table of {self._seats}, so it plays only at a table of that size."
            )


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
        raise other_spaces_error(name)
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


class _LiveModel(ModelAgent):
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
        self._given: _Normalisers | None = None
        if isinstance(preprocess, _Normalisers):  # which may take a dict with the mask in it
            self._given, self._preprocess = preprocess, UNCHANGED
        elif preprocess is not None:
            self._given = _Normalisers(None)
        else:
            self._check_normalisers(name, model, self._normalisers())

    def _check_normalisers(self, name: str, model: Any, normalisers: _Normalisers) -> None:
        """Refuse a model that may have learned on more preprocessing than its normalisers."""
        if not hasattr(model, "num_timesteps"):  # a bare policy
            raise _preprocess_needed(name, None)
        if normalisers.are_new() and model.num_timesteps:
            raise _preprocess_needed(name, "has a new normaliser, without its statistics")
        if not normalisers.of_game:
            seen = model._last_original_obs if normalisers else model._last_obs
            has_learned, width = model.num_timesteps > 0, self.learned.inputs
            check_unchanged(name, _without_mask(model, seen), has_learned, self.rules, width)
        elif normalisers.others:  # whose effects NormalizeObservation hides
            raise _preprocess_needed(name, f"learned behind {normalisers.others[0]}")

    def _normalisers(self) -> _Normalisers:
        """The model's own are looked up each time, since `set_env` may replace them."""
        if self._given is not None:
            return self._given
        return _Normalisers(getattr(self._model, "env", None))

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


class _RecurrentModel(_LiveModel):
    """A `RecurrentPPO`, with the state of its LSTM for each row."""

    _state: tuple[Array, ...] = ()  # each is [layer, row, unit], and is replaced, never changed

    def _copy_for(self, rules: Rules) -> Self:
        """A copy has a memory of its own, and shares the model."""
        return copy.copy(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self._copy_for(self.rules)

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
) -> _LiveModel:
    is_recurrent = hasattr(getattr(model, "policy", model), "lstm_actor")
    return (_RecurrentModel if is_recurrent else _LiveModel)(name, model, rules, preprocess)
