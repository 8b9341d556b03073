"""The two places where PPO's games can live: an SB3 environment, or tensors on a device."""

from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import is_masking_supported
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from yahtzee_env import ArrayGame, InputError, Rules
from yahtzee_env.game import engine
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.support.arrays import Array

_CHARTED_GAMES = 1024  # the slots whose finished games are read back
_FIELDS: dict[str, int | slice] = {
    "rolls_left": engine.ROLLS_LEFT,
    "filled": engine.FILLED,
    "upper": engine.UPPER,
    "bonuses_left": engine.BONUSES_LEFT,
    "score": engine.SCORE,
    "card": engine.CARD,
}


class Step(NamedTuple):
    next_observations: Tensor  # of the same games, even those that have ended
    rewards: Tensor
    ended: Tensor
    truncated: Tensor | None = None  # None if no game was


class EnvGames:
    """An SB3 environment for one rollout. It keeps SB3's records, and calls its callback."""

    def __init__(
        self, model: MaskablePPO, env: VecEnv, callback: BaseCallback, use_masking: bool
    ) -> None:
        if use_masking and not is_masking_supported(env):
            raise InputError("PPO needs an environment that has the method action_masks.")
        self._model, self._env, self._callback, self._uses_masks = model, env, callback, use_masking
        self._buffer, self.stopped = model.rollout_buffer, False
        if self._buffer.generator_ready:  # SB3's own `get` has flattened it
            self._buffer.reset()
        self._buffer.pos, self._buffer.full = 0, False

    def observe(self) -> tuple[Tensor, Tensor]:
        self._masks = np.ones((self._env.num_envs, self._buffer.mask_dims), bool)
        if self._uses_masks:
            self._masks = np.asarray(self._env.env_method("action_masks"), bool)
        return self._tensor(self._model._last_obs).float(), self._tensor(self._masks)

    def step(self, chosen: Tensor) -> Step:
        model, buffer, actions = self._model, self._buffer, chosen.cpu().numpy()
        buffer.observations[buffer.pos], buffer.action_masks[buffer.pos] = (
            model._last_obs,
            self._masks,
        )
        buffer.episode_starts[buffer.pos] = model._last_episode_starts
        buffer.pos += 1
        new_obs, rewards, dones, infos = self._env.step(actions)
        model.num_timesteps += self._env.num_envs
        model._last_obs, model._last_episode_starts = new_obs, dones  # type: ignore[assignment]
        self._callback.update_locals(locals())
        self.stopped = not self._callback.on_step()

        ended = np.flatnonzero(dones).tolist()
        model._update_info_buffer([infos[game] for game in ended], dones[ended])
        after, truncated = np.array(new_obs, np.float32), np.zeros_like(dones)
        for game in ended:
            after[game] = infos[game]["terminal_observation"]
            truncated[game] = infos[game].get("TimeLimit.truncated", False)
        step = Step(self._tensor(after), self._tensor(rewards).float(), self._tensor(dones))
        return step._replace(truncated=self._tensor(truncated)) if truncated.any() else step

    def share(self, fields: dict[str, Tensor]) -> None:
        """Show a rollout in SB3's buffer, where callbacks look. On a CPU, they share its memory."""
        vars(self._buffer).update({name: field.cpu().numpy() for name, field in fields.items()})
        self._buffer.actions, self._buffer.full = self._buffer.actions[..., None], True

    def _tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self._model.device)


class DeviceGames:
    """Solitaire games in tensors that stay in place, as a CUDA graph needs.

    They are saved in the arrays of `GameVecEnv.in_progress`, so that either backend can resume the
    other's run.
    """

    stopped = False

    def __init__(self, saved: dict[str, Array], rules: Rules, device: torch.device) -> None:
        self._game, self._saved = ArrayGame(torch, rules, device=device), saved
        self._first_roll = len(rulebook_of(rules).hands.keeps)
        self._lengths = torch.zeros(len(saved["lengths"]), dtype=torch.int64, device=device)
        self._last_games = self._lengths.new_zeros((2, len(self._lengths)))  # return and length
        self._state = self._game.start(self._lengths)
        self._seen = self._game.observe(self._state)
        rolls = torch.arange(self._game.n_rolls, device=device)
        openings = self._game.start(rolls * 0)._replace(hand=rolls + self._first_roll)
        self._opening_of_roll = self._game.observe(openings)

    def observe(self) -> tuple[Tensor, Tensor]:
        return self._seen[0].clone(), self._seen[1].clone()

    def step(self, actions: Tensor) -> Step:
        """Move, and begin a new game where one ends."""
        game = self._game
        throws = torch.randint(game.throws, actions.shape, device=actions.device)
        state, rewards, ended = game.step(self._state, actions, throws)
        seen, new = game.observe(state), game.start(throws)
        new_seen = (table[new.hand - self._first_roll] for table in self._opening_of_roll)
        lengths = self._lengths + 1
        totals = torch.stack([state.score[:, 0], lengths])
        self._last_games.copy_(torch.where(ended, totals, self._last_games))
        self._lengths.copy_(lengths * ~ended)
        fields = zip((*self._state, *self._seen), (*new, *new_seen), (*state, *seen), strict=True)
        for held, if_ended, otherwise in fields:
            held.copy_(torch.where(ended.view(-1, *[1] * (held.ndim - 1)), if_ended, otherwise))
        return Step(seen[0], rewards[:, 0], ended)

    def share(self, fields: dict[str, Tensor]) -> None:
        """No callback looks at these games' rollouts, so they stay on the device."""

    def take_finished(self) -> list[dict[str, Any]]:
        """The return "r" and length "l" of each slot's last game, if it is not yet taken."""
        games = self._last_games[:, :_CHARTED_GAMES].T.tolist()
        self._last_games.zero_()
        return [{"r": score, "l": length} for score, length in games if length]

    def save(self) -> None:
        states = self._saved["states"][:, 0]
        for name, field in _FIELDS.items():
            states[:, field] = getattr(self._state, name).cpu().view(states[:, field].shape)
        states[:, engine.ROLL] = self._state.hand.cpu() - self._first_roll
        states[:, engine.TURN] = np.bitwise_count(states[:, engine.FILLED])
        self._saved["returns"][:] = states[:, engine.SCORE]
        self._saved["lengths"][:] = self._lengths.cpu()

    def load(self) -> None:
        states = torch.from_numpy(self._saved["states"][:, 0])
        for name, field in _FIELDS.items():
            held = getattr(self._state, name)
            held.copy_(states[:, field].view_as(held))
        self._state.hand.copy_(states[:, engine.ROLL] + self._first_roll)
        self._lengths.copy_(torch.from_numpy(self._saved["lengths"]))
        for held, seen in zip(self._seen, self._game.observe(self._state), strict=True):
            held.copy_(seen)
