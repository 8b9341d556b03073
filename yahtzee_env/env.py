"""One game as a Gymnasium environment."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from yahtzee_env.adapters.adapter import RENDER_METADATA, Adapter
from yahtzee_env.adapters.games import Games
from yahtzee_env.adapters.infos import Info, game_info
from yahtzee_env.game.chance import MAX_SEED
from yahtzee_env.game.rules import RulesLike
from yahtzee_env.support.arrays import Bools, Floats
from yahtzee_env.support.errors import whole_number


class GameEnv(Adapter, gym.Env[Floats, np.int64]):
    """Seat 0 of a batch of one."""

    metadata = RENDER_METADATA

    def __init__(self, games: Games, illegal_action: str, render_mode: str | None) -> None:
        self._adopt(games, illegal_action, render_mode)
        self.observation_space, self.action_space = games.spaces()
        self._seeded = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, Info]:
        position = self._games.check_options(options)
        seed = None if seed is None else whole_number("seed", seed, 0, MAX_SEED)
        if seed is not None or not self._seeded:
            self._games.seed(int(self.np_random.integers(2**63)) if seed is None else seed)
            self._seeded = True
        super().reset(seed=seed)
        self._games.restart(position=position)
        return self._look()

    def step(self, action: np.int64 | int) -> tuple[Floats, float, bool, bool, Info]:
        if not self._seeded:
            raise ResetNeeded("Call reset() before step().")
        rewards, illegal = self._move(action)
        observation, info = self._look()
        info["illegal_action"] = illegal.item()
        return observation, rewards.item(), "card" in info, False, info

    def action_masks(self) -> Bools:
        """The legal moves, as MaskablePPO asks for them."""
        return self._games.observe()[1].view(bool).ravel()

    def render(self) -> Any:
        return self._draw()

    def _look(self) -> tuple[Floats, Info]:
        if self.render_mode == "human":
            self.render()
        observations, masks = self._games.observe()
        return observations[0], game_info(self._games.book, self._games.states[0, 0], masks[0])


class YahtzeeEnv(GameEnv, gym.Env[Floats, np.int64]):  # skrl looks at the direct bases
    """`Yahtzee-v0`: solitaire, for the most points."""

    def __init__(
        self,
        rules: RulesLike = "classic",
        illegal_action: str = "fallback",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(Games(1, rules), illegal_action, render_mode)
