"""A batch of games as a Gymnasium vector environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from yahtzee_env.env.adapter import RENDER_METADATA, Adapter, env_rules
from yahtzee_env.env.games import Games, marked_like
from yahtzee_env.env.infos import (
    Info,
    batch_info,
    copy_fields,
    dice_shown,
    new_fields,
    with_presence,
)
from yahtzee_env.game import engine, presets
from yahtzee_env.game.position import Position
from yahtzee_env.game.rules import RulesLike
from yahtzee_env.observation.encoding import View, encode_own, packed_view
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import InputError, check_type, one_of, whole_number
from yahtzee_env.support.jit import Packed, jit

REFUSED = -1
_MODES = {mode.name.lower().replace("_", ""): mode for mode in AutoresetMode}


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    return _MODES[one_of("autoreset_mode", str(mode).replace("_", "").replace("-", ""), _MODES)]


class GameVectorEnv(Adapter, VectorEnv[Floats, Array, Array]):
    """Seat 0 of every game in a batch."""

    metadata: dict[str, Any] = RENDER_METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        games: Games,
        illegal_action: str,
        render_mode: str | None,
        autoreset_mode: AutoresetMode | str,
        max_episode_steps: int | None,
    ) -> None:
        self._init_adapter(games, illegal_action, render_mode)
        self.autoreset_mode = _autoreset_mode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.num_envs = games.count
        self.single_observation_space, self.single_action_space = games.spaces()
        one = self.single_observation_space
        self.observation_space = marked_like(batch_space(one, self.num_envs), one)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._everyone = np.ones(self.num_envs, bool)
        self._ended: Bools | None = None
        if max_episode_steps is not None:
            # As in `gym.make`, -1 means no limit.
            max_episode_steps = whole_number("max_episode_steps", max_episode_steps, -1, 2**62)
        if max_episode_steps == 0:
            raise InputError("max_episode_steps must be at least 1.")
        self._most_steps = None if max_episode_steps == -1 else max_episode_steps
        self._steps = np.zeros(self.num_envs, np.int64)
        games.seed(int(self.np_random.integers(2**63)))

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, Info]:
        """Start a new game in every slot, or in some.

        Args:
            seed: One seed for the batch, or a list with a seed or None for each slot. In a list, a
                seed gives the games that it gives a single environment.
            options: Those of the single environment, which apply to every slot, or `positions`, a
                list with a position or None for each. `reset_mask` is a bool array that selects the
                slots to reset.

        Returns:
            The observations and the info, with a row for each game.

        Raises:
            ValueError: If a seed or an option is invalid.
            ResetNeeded: If the first reset leaves out a slot.
        """
        if isinstance(options, Position):
            options = {"positions": [options] * self.num_envs}
        check_type("options", options, Mapping | None, "a dict")
        options = dict(options or {})
        which = np.asarray(options.pop("reset_mask", self._everyone))
        if which.shape != (self.num_envs,) or which.dtype != bool:
            raise InputError(f"reset_mask must be a bool array of shape ({self.num_envs},).")
        if self._ended is None and not which.all():
            raise ResetNeeded("The first reset() must start every game.")
        starts = self._games.check_starts(options)
        if seed is not None:
            untouched = self._games.states[~which]
            self._games.seed(seed)
            self._games.states[~which] = untouched
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
        self._games.reset(starts, which)
        self._steps[which] = 0
        self._ended = ~which if self._ended is None else self._ended & ~which
        return self._observe(None)

    def step(self, actions: Array) -> tuple[Floats, Floats, Bools, Bools, Info]:
        """Make one move in every game.

        Args:
            actions: An action for each game, as a flat array or a column. In next-step mode, the
                action of a game that has just ended is ignored.

        Returns:
            The observations, rewards, `terminated`, `truncated` and the info, with a row for each
            game. `info["_key"]` says which games have a value for `key`.

        Raises:
            ValueError: If any action is outside the action space, or is illegal and
                `illegal_action` is `"raise"`. No game changes.
            ResetNeeded: If `reset` has not been called.
        """
        if self._ended is None:
            raise ResetNeeded("Call reset() before step().")
        restarts_now = self.autoreset_mode is AutoresetMode.NEXT_STEP
        if restarts_now and self._most_steps:
            self._games.take_dice_away(self._ended)
        ignored = int(np.count_nonzero(self._ended)) if restarts_now else 0
        rewards, illegal = self._move(actions, ignored=ignored)
        if self._most_steps:
            self._steps += 1
        if restarts_now:
            self._restart(self._ended)
        finished = self._games.finished()
        truncated = (
            self._steps >= self._most_steps if self._most_steps else np.zeros(self.num_envs, bool)
        )
        self._ended = ended = finished | truncated
        extra = {"illegal_action": illegal, "_illegal_action": self._everyone.copy()}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and ended.any():
            extra |= self._final_info(ended, finished, illegal)
            self._restart(ended)
            observations, info = self._observe(None)
        else:
            observations, info = self._observe(finished)
        return observations, rewards, finished, truncated, info | extra

    def action_masks(self) -> Bools:
        """The legal moves, as a bool array of shape (games, actions)."""
        return self._games.observe()[1].view(bool)

    def render(self) -> Any:
        """A tuple with each game's text or picture, or None if `render_mode` is "human"."""
        frames = tuple(self._draw(game) for game in range(self.num_envs))
        return None if self.render_mode in (None, "human") else frames

    def _restart(self, which: Bools) -> None:
        self._games.restart(which)
        if self._most_steps:
            self._steps[which] = 0

    def _observe(self, finished: Bools | None) -> tuple[Floats, Info]:
        if self.render_mode == "human":
            self.render()
        observations, masks = self._games.observe()
        return observations, self._info(masks, self._everyone, finished)

    def _info(
        self,
        masks: Array,
        present: Bools,
        finished: Bools | None,
        copied: tuple[Ints, Ints] | None = None,
    ) -> Info:
        return batch_info(self._games, masks, present, finished, copied)

    def _final_info(self, ended: Bools, finished: Bools, illegal: Bools) -> Info:
        games = ended.nonzero()[0]
        observations, masks = self._games.observe(which=games)
        final_observations = np.empty(self.num_envs, object)
        for game, observation in zip(games.tolist(), observations, strict=True):
            final_observations[game] = observation
        final_masks = np.zeros((self.num_envs, masks.shape[1]), masks.dtype)
        final_masks[games] = masks
        info = self._info(final_masks, ended, finished)
        for key in ("dice", "rolls_left", "score"):
            info[key][~ended] = 0
        info |= with_presence({"illegal_action": illegal & ended}, ended)
        return with_presence({"final_obs": final_observations, "final_info": info}, ended)


class OnePassVectorEnv(GameVectorEnv):
    """Its usual step is one kernel, which saves both calls and passes over memory."""

    def _step_kernel(self, *arguments: Any) -> int:
        """Takes the arguments of `_step`, and does its work."""
        raise NotImplementedError

    def step(self, actions: Array) -> tuple[Floats, Floats, Bools, Bools, Info]:
        games, count = self._games, self.num_envs
        is_usual = self.autoreset_mode is AutoresetMode.NEXT_STEP and self.render_mode != "human"
        has_extras = self._most_steps or self._history or games.has_starts
        if not is_usual or has_extras or self._ended is None:
            return super().step(actions)
        earned, flags = np.empty(count, np.float32), np.empty((2, count), bool)
        observations = games.recycler.empty((count, games.observation_size), np.float32)
        masks = games.recycler.empty((count, games.book.n_actions), np.int8)
        copied, shown = new_fields(games), dice_shown(games.book.hands)
        chosen = engine.check_actions(games.book, actions, count)
        inputs = packed_view(games.layout), games.states, chosen, self._strict
        ignored = self._step_kernel(*inputs, shown, earned, flags, observations, masks, *copied)
        if ignored == REFUSED:
            return super().step(actions)  # which raises the error
        illegal, finished = flags[0], flags[1]
        self._ended = finished.copy()
        self._count_moves(illegal, ignored)
        info = self._info(masks, self._everyone, finished, copied)
        info["illegal_action"], info["_illegal_action"] = illegal, self._everyone.copy()
        return observations, earned, finished, np.zeros(count, bool), info


@jit
def _step(
    views: Packed[View],
    states: Ints,
    actions: Ints,
    strict: bool,
    shown: Ints,
    earned: Floats,
    flags: Bools,  # [illegal or finished, game]
    observations: Floats,
    masks: Array,
    dice: Ints,
    numbers: Ints,
) -> int:
    """A whole step of solitaire games in next-step mode. Returns how many restart, or REFUSED."""
    view, book, restarts = views[0], views[0].book, 0
    if engine.first_refused(book, states, 0, actions, strict) != engine.NONE_REFUSED:
        return REFUSED
    for i in range(len(states)):
        game, state = states[i], states[i, 0]
        was_finished = state[engine.TURN] == book.n_boxes
        earned[i], flags[0, i] = engine.move_or_fall_back(book, game, 0, actions[i])
        if was_finished:
            engine.begin_game(book, game, 0)
            restarts += 1
        flags[1, i] = state[engine.TURN] == book.n_boxes
        encode_own(view, state, observations[i], masks[i])
        copy_fields(state, shown, i, dice, numbers)
    return restarts


class YahtzeeVectorEnv(OnePassVectorEnv, VectorEnv[Floats, Array, Array]):  # see YahtzeeEnv
    """`Yahtzee-v0` as a batch of games that steps in compiled code.

    The other arguments and the errors are as in `Yahtzee-v0`.

    Args:
        num_envs: The number of games, from 1 to 1,000,000.
        autoreset_mode: When a finished game is replaced: `"next_step"`, `"same_step"`,
            `"disabled"`, or an `AutoresetMode`.
        max_episode_steps: Truncate each game after this many steps. None and -1 mean no limit.
    """

    def __init__(
        self,
        num_envs: int = 1,
        rules: RulesLike = "classic",
        illegal_action: str = "fallback",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        base: str = presets.DEFAULT,
    ) -> None:
        games = Games(num_envs, env_rules(rules, base))
        super().__init__(games, illegal_action, render_mode, autoreset_mode, max_episode_steps)

    def _step_kernel(self, *arguments: Any) -> int:
        return _step(*arguments)
