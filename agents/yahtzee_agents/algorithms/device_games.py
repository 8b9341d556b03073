"""The games that a recipe trains on, as tensors on a device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from yahtzee_agents.algorithms.games import TrainingGames
from yahtzee_agents.algorithms.recipe import Recipe
from yahtzee_env import ArrayGame
from yahtzee_env.game import engine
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


class DeviceGames:
    """Solitaire games in tensors that stay in place. They are saved as the engine's states, so
    either backend can resume the other's run."""

    def __init__(self, recipe: Recipe) -> None:
        self.game = ArrayGame(torch, recipe.rules, device=recipe.device)
        games = TrainingGames(recipe.n_envs, recipe.rules)
        games.seed(recipe.seed)
        games.restart()
        self._states, self._first_roll = games.states, len(games.book.hands.keeps)
        self._saved_lengths = np.zeros(games.count, np.int64)
        self._lengths = torch.zeros(games.count, dtype=torch.int64, device=recipe.device)
        self.state = self.game.start(self._lengths)
        self._last_games = self._lengths.new_zeros((2, games.count))  # the return and the length
        self.load()

    def rolls(self) -> Tensor:
        return self.state.hand - self._first_roll  # type: ignore[no-any-return]

    def step(self, actions: Tensor, throws: Tensor) -> tuple[Tensor, Tensor]:
        """Move, and begin a new game where one ends. Returns the rewards, and which games ended."""
        state, rewards, ended = self.game.step(self.state, actions, throws, restart=True)
        lengths = self._lengths + 1
        totals = torch.stack([(self.state.score + rewards)[:, 0].long(), lengths])
        self._last_games.copy_(torch.where(ended, totals, self._last_games))
        self._lengths.copy_(lengths * ~ended)
        for held, new in zip(self.state, state, strict=True):
            held.copy_(new)
        return rewards[:, 0], ended

    def take_finished(self) -> list[dict[str, Any]]:
        """The return "r" and length "l" of each slot's last game, if it is not yet taken."""
        games = self._last_games[:, :_CHARTED_GAMES].T.tolist()
        self._last_games.zero_()
        return [{"r": score, "l": length} for score, length in games if length]

    def save(self) -> dict[str, Array]:
        """The arrays of `GameVecEnv.in_progress`. Write to them, and `load`, to resume."""
        states = self._states[:, 0]
        for name, field in _FIELDS.items():
            states[:, field] = getattr(self.state, name).cpu().view(states[:, field].shape)
        states[:, engine.ROLL] = self.rolls().cpu()
        states[:, engine.TURN] = np.bitwise_count(states[:, engine.FILLED])
        self._saved_lengths[:] = self._lengths.cpu()
        returns = states[:, engine.SCORE].astype(np.float64)
        return {"states": self._states, "returns": returns, "lengths": self._saved_lengths}

    def load(self) -> None:
        states = torch.from_numpy(self._states[:, 0])
        for name, field in _FIELDS.items():
            held = getattr(self.state, name)
            held.copy_(states[:, field].view_as(held))
        self.state.hand.copy_(states[:, engine.ROLL] + self._first_roll)
        self._lengths.copy_(torch.from_numpy(self._saved_lengths))
