"""The games that learners train on: as an SB3 `VecEnv`, in self-play, and as tensors for PPO."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import is_masking_supported
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn
from torch import Tensor

from yahtzee_agents.players.networks import VersusNetwork
from yahtzee_agents.players.protocol import Player, play_turns
from yahtzee_agents.players.table_features import expected_finals
from yahtzee_env import ArrayGame, InputError, Rules
from yahtzee_env.env.adapter import RENDER_METADATA, Adapter
from yahtzee_env.env.games import Games
from yahtzee_env.env.infos import Info, game_info
from yahtzee_env.game import engine
from yahtzee_env.game.engine import roll_missing_dice
from yahtzee_env.game.rng import Purpose
from yahtzee_env.game.rulebook import rulebook_of
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints

_LOWER_SHARE = 0.25
_CARDS_FOR_EACH_GAME = 16
_MOST_CARDS = 2**15
_CARD = slice(0, engine.ROLL)  # the fields of a state that last from turn to turn
# For one turn, as a share of the most that a box pays. It grows with the root of the turns.
_WIDEST_LEAD = 0.8
_DRAW_BITS = 10
_SECOND_DRAW, _THIRD_DRAW = 20, 40  # where they start, among the bits of a game's key
_CHARTED_GAMES = 1024  # the slots whose finished games are read back
_FIELDS: dict[str, int | slice] = {
    "rolls_left": engine.ROLLS_LEFT,
    "filled": engine.FILLED,
    "upper": engine.UPPER,
    "bonuses_left": engine.BONUSES_LEFT,
    "score": engine.SCORE,
    "card": engine.CARD,
}


class TrainingGames(Games):
    """Games whose dice no environment, validation or evaluation has.

    A beginner that never reached a `target` would never be rewarded. So a share of the slots have
    lower ones, evenly spaced from 0 up to it.
    """

    def __init__(
        self,
        count: int,
        rules: Rules,
        players: int = 1,
        first_seat: int = 0,
        target: int | None = None,
    ) -> None:
        super().__init__(count, rules, players, first_seat, target)
        rungs = np.linspace(0, 1, count + 1)[1:] / _LOWER_SHARE
        self.targets = np.ceil(self.targets * rungs.clip(max=1)).astype(np.int64)

    def seed(self, seed: int | Sequence[int | None], purpose: Purpose = Purpose.ENV) -> None:
        super().seed(seed, Purpose.TRAINING)


def _fraction(keys: Ints, first_bit: int) -> Array:
    """A number from 0 to 1, from some of each key's bits, which are random."""
    return (keys >> first_bit) % 2**_DRAW_BITS / 2**_DRAW_BITS  # type: ignore[no-any-return]


def _opening_cards(
    network: VersusNetwork, rules: Rules, count: int, seed: int
) -> tuple[Ints, Array]:
    """Cards that the solitaire base has played up to the last turns, and the final scores that
    its critic expects of them, in rising order."""
    games, base = Games(count, rules), Player("base", network.base.as_agent())
    games.seed(seed, Purpose.OPENINGS)
    games.restart()
    states = games.states[:, 0]
    first_turn = max(games.book.n_boxes - network.architecture.last_turns, 0)
    while not (reached := states[:, engine.TURN] == first_turn).all():
        games.take_dice_away(reached)  # these wait for the others
        games.move(base.choose(games))
    seats = games.observe(table=True)[0][:, None, games.layout.size :]
    finals = expected_finals(network.base, seats).ravel()
    order = finals.argsort(kind="stable")
    return states[order, _CARD], finals[order]


class SelfPlayGames(TrainingGames):
    """The last turns of close games between two copies of a network, rewarded by the win alone.

    The rival's turn is a step of its own, in which the learner has a single action, which does
    nothing. So the rival's luck stays out of the advantage of the box that was chosen before it.
    """

    def __init__(self, count: int, rules: Rules, network: VersusNetwork, seed: int) -> None:
        super().__init__(count, rules, 2, engine.BY_OPENING_ROLL)
        self._network = network
        turns = network.architecture.last_turns
        self._widest_lead = _WIDEST_LEAD * self.layout.points_scale * turns**0.5
        cards = min(count * _CARDS_FOR_EACH_GAME, _MOST_CARDS)
        self._cards, self._finals = _opening_cards(network, self.rules, cards, seed)

    def restart(self, which: Bools | None = None) -> None:
        super().restart(which)
        games = slice(None) if which is None else which
        # A game's key chooses its cards too, so that there is no other random state to save.
        keys = self.states[games, 0, engine.KEY]
        own = keys % len(self._cards)
        rivals_lead = _fraction(keys, _SECOND_DRAW) - _fraction(keys, _THIRD_DRAW)  # mostly small
        rivals_final = self._finals[own] + self._widest_lead * rivals_lead
        rival = np.searchsorted(self._finals, rivals_final).clip(max=len(self._cards) - 1)
        self.states[games, :, _CARD] = self._cards[np.stack([own, rival], axis=1)]

    def move(self, actions: Any, strict: bool = True, seat: int = 0) -> tuple[Floats, Bools]:
        waiting = self.holds_dice()[:, 1]
        _, illegal = super().move(actions, strict)
        if waiting.any():
            rivals_games = self._copy_of(waiting)
            play_turns(rivals_games, 1, Player("itself", self._network.as_agent()))
            self.states[waiting] = rivals_games.states
        return self.win_shares()[:, 0].astype(np.float32), illegal

    def observe(
        self,
        seat: int = 0,
        which: Array | None = None,
        table: bool | None = None,
        needed: bool = True,
    ) -> tuple[Floats, Array]:
        observations, masks = super().observe(seat, which, table, needed)
        waiting = self.holds_dice()[:, 1]
        if which is None and waiting.any():
            # The critic knows a card only with dice, so it is shown the learner's next roll.
            ahead = self._copy_of(waiting)
            has_turns = ahead.states[:, 0, engine.TURN] < self.book.n_boxes
            ahead.states[has_turns, 0, engine.ROLLS_LEFT] = self.book.rerolls
            roll_missing_dice(self.book.packed, ahead.states, has_turns)
            observations[waiting] = ahead.observe()[0]
            masks[waiting, 0] = 1
        return observations, masks

    def _copy_of(self, which: Bools) -> Games:
        games = Games(int(which.sum()), self.rules, self.players)
        games.states = self.states[which]
        return games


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
            states[:, field] = getattr(self._state, name).cpu().view(states[:, field].shape).numpy()
        states[:, engine.ROLL] = self._state.hand.cpu().numpy() - self._first_roll
        states[:, engine.TURN] = np.bitwise_count(states[:, engine.FILLED])
        self._saved["returns"][:] = states[:, engine.SCORE]
        self._saved["lengths"][:] = self._lengths.cpu().numpy()

    def load(self) -> None:
        states = torch.from_numpy(self._saved["states"][:, 0])
        for name, field in _FIELDS.items():
            held = getattr(self._state, name)
            held.copy_(states[:, field].view_as(held))
        self._state.hand.copy_(states[:, engine.ROLL] + self._first_roll)
        self._lengths.copy_(torch.from_numpy(self._saved["lengths"]))
        for held, seen in zip(self._seen, self._game.observe(self._state), strict=True):
            held.copy_(seen)
