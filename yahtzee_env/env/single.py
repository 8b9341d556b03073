"""One game as a Gymnasium environment."""

from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from yahtzee_env.env.adapter import RENDER_METADATA, Adapter, env_rules
from yahtzee_env.env.games import Games
from yahtzee_env.env.infos import Info, game_info
from yahtzee_env.game import engine, presets
from yahtzee_env.game.position import as_options
from yahtzee_env.game.rng import MAX_SEED
from yahtzee_env.game.rules import RulesLike
from yahtzee_env.observation.encoding import View, encode_own, packed_view
from yahtzee_env.support.arrays import Array, Bools, Floats, Ints
from yahtzee_env.support.errors import whole_number
from yahtzee_env.support.jit import Packed, jit

_NOT_LEGAL = -1


class GameEnv(Adapter, gym.Env[Floats, np.int64]):
    """Seat 0 of a batch of one."""

    metadata = RENDER_METADATA

    def __init__(self, games: Games, illegal_action: str, render_mode: str | None) -> None:
        self._init_adapter(games, illegal_action, render_mode)
        self.observation_space, self.action_space = games.spaces()
        self._seeded = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, Info]:
        """Start a new game.

        Args:
            seed: Fixes the dice of this game and of those after it. From 0 to 2**128 - 1.
            options: A `Position` to start from, or a dict with any of its keys `dice`,
                `rolls_left`, `card` and `yahtzee_bonuses`. With `"repeat": True`, later games start
                there too. `YahtzeeVersus-v0` takes no options.

        Returns:
            The observation, and an info with `action_mask`, `dice`, `rolls_left` and `score`.

        Raises:
            ValueError: If the seed is invalid, or the options describe no position of this game.
        """
        starts = self._games.check_starts(options)
        seed = None if seed is None else whole_number("seed", seed, 0, MAX_SEED)
        if seed is not None or not self._seeded:
            self._games.seed(int(self.np_random.integers(2**63)) if seed is None else seed)
            self._seeded = True
        super().reset(seed=seed)
        self._games.reset(starts)
        return self._observe()

    def step(self, action: np.int64 | int) -> tuple[Floats, float, bool, bool, Info]:
        """Make one move.

        Args:
            action: A keep, with bit `i` set to keep die `i` of the sorted dice, or a box. The boxes
                follow the `2**dice - 1` keeps, in the order of `rules.boxes`.

        Returns:
            The observation, the reward, `terminated`, `truncated` and the info. Besides the keys of
            `reset`, the info has `illegal_action`, and at the end `card`, `upper_bonus` and
            `yahtzee_bonuses`.

        Raises:
            ValueError: If the action is outside the action space, or is illegal and
                `illegal_action` is `"raise"`. The game does not change.
            ResetNeeded: If `reset` has not been called.
        """
        self._started()
        rewards, illegal = self._move(action)
        observation, info = self._observe()
        info["illegal_action"] = illegal.item()
        return observation, rewards.item(), "card" in info, False, info

    @property
    def position(self) -> dict[str, Any]:
        """The player's card and dice, as a dict that `reset` and `describe_move` take."""
        return as_options(self._started().positions()[0])

    def clone(self, seed: int | None = None) -> Self:
        """Copy the game for search, with new future dice. It is quicker than a deep copy.

        Args:
            seed: Fixes the copy's dice. By default they are random.

        Returns:
            An environment in the same position, which needs no `reset`.

        Raises:
            ValueError: If the seed is invalid.
            ResetNeeded: If `reset` has not been called.
        """
        self._started()
        cloned = self._clone(seed)
        cloned._np_random = None
        return cloned

    def _started(self) -> Games:
        if not self._seeded:
            raise ResetNeeded("Call reset() first.")
        return self._games

    def action_masks(self) -> Bools:
        """The legal moves, as MaskablePPO asks: a bool for each action, all false at the end."""
        return self._games.observe()[1].view(bool).ravel()

    def render(self) -> Any:
        """Draw the dice and the cards.

        Returns:
            Text if `render_mode` is `"ansi"`, and an RGB array if it is `"rgb_array"`. If it is
            `"human"`, the text is printed and the result is None.
        """
        return self._draw()

    def _observe(self) -> tuple[Floats, Info]:
        if self.render_mode == "human":
            self.render()
        observations, masks = self._games.observe()
        return observations[0], game_info(self._games.book, self._games.states[0, 0], masks[0])


@jit
def _step(views: Packed[View], states: Ints, action: Any, observation: Floats, mask: Array) -> int:
    view, state = views[0], states[0, 0]
    if state[engine.ROLL] == engine.NO_DICE or not engine.is_legal(view.book, state, action):
        return _NOT_LEGAL
    earned = engine.move(view.book, states[0], 0, action)
    encode_own(view, state, observation, mask)
    return earned


class YahtzeeEnv(GameEnv, gym.Env[Floats, np.int64]):  # skrl looks at the direct bases
    """`Yahtzee-v0`: one player, playing for the most points.

    An episode is one game. The reward is the points that a move earns, bonuses included.
    `observation_slices` names the parts of the observation.

    Args:
        rules: The game: a `Rules`, a preset's name, a rules file's path, a mapping of settings, or
            changes such as `"rolls=2"`.
        illegal_action: `"fallback"` replaces an illegal move by scoring the first allowed box, and
            warns of their share at growing intervals. `"raise"` raises an error instead.
        render_mode: `"human"`, `"ansi"`, `"rgb_array"` or None. See `render`.
        base: The preset that changes in `rules` apply to, unless they name one themselves.

    Raises:
        ValueError: If an argument is invalid.
    """

    def __init__(
        self,
        rules: RulesLike = "classic",
        illegal_action: str = "fallback",
        render_mode: str | None = None,
        base: str = presets.DEFAULT,
    ) -> None:
        super().__init__(Games(1, env_rules(rules, base)), illegal_action, render_mode)

    def step(self, action: np.int64 | int) -> tuple[Floats, float, bool, bool, Info]:
        # A plain legal move is one call of a kernel, since calls cost more than moves.
        games, book = self._games, self._games.book
        is_plain = type(action) in (int, np.int64) and 0 <= action < book.n_actions
        if is_plain and self._history is None and self.render_mode != "human":
            observation = np.empty(games.layout.size, np.float32)
            mask = np.empty(book.n_actions, np.int8)
            earned = _step(packed_view(games.layout), games.states, action, observation, mask)
            if earned != _NOT_LEGAL:
                info = game_info(book, games.states[0, 0], mask)
                info["illegal_action"] = False
                self._moves += 1
                return observation, float(earned), "card" in info, False, info
        return super().step(action)
