"""Which game a model learned, and how to give it the observations that it learned on.

The mark on its observation space names its game. `VecNormalize` and some other wrappers keep that
mark, so only the last observations that the model saw can show that it had no preprocessing.
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Env, ObservationWrapper, Wrapper
from gymnasium.wrappers import NormalizeObservation

from yahtzee_agents.players.protocol import CannotPlayError, check_card
from yahtzee_env import InputError, Rules, resolve_rules
from yahtzee_env.game.engine import MAX_PLAYERS
from yahtzee_env.game.rules import title
from yahtzee_env.observation.decoding import states_of
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.support.arrays import Array, Floats
from yahtzee_env.support.errors import quoted

Preprocess = Callable[[Floats], Array]
UNCHANGED: Preprocess = np.asarray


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


def check_unchanged(
    name: str, last_seen: Any, has_learned: bool, rules: Rules, width: int, source: str = "model"
) -> None:
    """Refuse a model unless its last observations show that it learned on the game's own."""
    if last_seen is not None:
        try:
            states_of(np.reshape(last_seen, (-1, width)), layout_of(rules))
        except ValueError:
            cause = "learned on observations that the game never gives, as behind VecNormalize"
            raise preprocess_needed(name, cause, source) from None
    elif has_learned:
        raise preprocess_needed(name, None, source)


def current_target(target: int | None, last_seen: Any, rules: Rules | None) -> int | None:
    """The marked target, unless the model last needed more: `set_env` keeps the first mark."""
    if not (target and rules) or last_seen is None:
        return target
    layout = layout_of(rules)
    needed = np.ravel(last_seen)[layout.size :: layout.size + 1] * layout.total_scale
    return None if (needed > target + 0.5).any() else target


def preprocess_needed(name: str, cause: str | None, source: str = "model") -> CannotPlayError:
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
    """A user's `preprocess`: None, "none", a function, or an environment that has a normaliser."""
    if isinstance(given, str) and given == "none":
        return UNCHANGED
    if given is None or (callable(given) and not isinstance(given, type)):
        return given
    normalisers = Normalisers(given)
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
