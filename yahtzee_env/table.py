"""The table game as a PettingZoo environment."""

import copy
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from pettingzoo import AECEnv
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

from yahtzee_env.env.adapter import RENDER_METADATA, Adapter
from yahtzee_env.env.games import Games, marked_like
from yahtzee_env.env.infos import Info, game_info
from yahtzee_env.game.engine import BY_OPENING_ROLL, MAX_PLAYERS
from yahtzee_env.game.rules import RulesLike, resolve_rules
from yahtzee_env.support.arrays import Array
from yahtzee_env.support.errors import InputError, one_of, whole_number

# What PettingZoo keeps about a game, and changes in place.
_BOOKKEEPING = "agents", "rewards", "_cumulative_rewards", "terminations", "truncations"


class TableEnv(Adapter, AECEnv):  # type: ignore[misc]
    """`yahtzee/table-v0`: several players take turns, and the highest total wins.

    An opening roll decides who starts. The actions, the other arguments and the errors are as in
    `Yahtzee-v0`.

    Args:
        players: The number of players, from 2 to 8, named `player_0`, `player_1` and so on.
        reward: With `"win"`, the winners split 1 at the end of the game. With `"points"`, each move
            earns its points.
    """

    metadata = RENDER_METADATA | {"name": "yahtzee_table_v0", "is_parallelizable": False}

    def __init__(
        self,
        players: int = 2,
        rules: RulesLike = "classic",
        reward: str = "win",
        illegal_action: str = "fallback",
        render_mode: str | None = None,
    ) -> None:
        super().__init__()
        players = whole_number("players", players, 2, MAX_PLAYERS)
        games = Games(1, resolve_rules(rules), players, BY_OPENING_ROLL)
        self._init_adapter(games, illegal_action, render_mode)
        self._rewards_wins = one_of("reward", reward, ("win", "points")) == "win"
        self.possible_agents = [f"player_{seat}" for seat in range(players)]
        self.observation_spaces, self.action_spaces = {}, {}
        for agent in self.possible_agents:
            observation, self.action_spaces[agent] = self._games.spaces()
            mask = spaces.Box(0, 1, (self._games.book.n_actions,), np.int8)
            both = spaces.Dict(observation=observation, action_mask=mask)
            self.observation_spaces[agent] = marked_like(both, observation)
        view, flags = self._games.spaces()[0], np.ones(players, np.float32)
        self.state_space = spaces.Box(np.append(view.low, 0 * flags), np.append(view.high, flags))
        self._games.seed(int(np.random.default_rng().integers(2**63)))

    def observation_space(self, agent: str) -> spaces.Dict:
        """The named player's observation space: a `Dict` of `observation` and `action_mask`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> "spaces.Discrete[np.int64]":
        """The named player's action space: a `Discrete` with the keeps and then the boxes."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a new game from empty cards.

        `seed` is as in `Yahtzee-v0`. Any `options` raise `ValueError`.
        """
        if options and options != {"options": 1}:  # which PettingZoo's own test passes
            raise InputError("A table game starts from empty cards, so reset takes no options.")
        if seed is not None:
            self._games.seed(seed)
        self._games.restart()
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self._publish()

    def step(self, action: int | None) -> None:
        """Make a move for `agent_selection`. If that player was truncated, all players are.

        `action` and the errors are as in `Yahtzee-v0`. It is None once the player's game has ended.
        """
        agent = self.agent_selection
        if self.truncations[agent]:  # the others cannot go on without this player
            self.truncations = dict.fromkeys(self.agents, True)
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        earned, illegal = self._move(action, self.possible_agents.index(agent))
        if self._rewards_wins:
            self.rewards = dict(zip(self.agents, self._games.win_shares()[0].tolist(), strict=True))
        else:
            self.rewards = dict.fromkeys(self.agents, 0.0) | {agent: earned.item()}
        self._cumulative_rewards[agent] = 0.0
        self._accumulate_rewards()
        self.terminations = dict.fromkeys(self.agents, self._games.finished().item())
        self._publish()
        self.infos[agent]["illegal_action"] = illegal.item()

    def observe(self, agent: str) -> dict[str, Array]:
        """What the named player sees, as a dict of `observation` and `action_mask`.

        The observation is the player's solitaire observation, which has dice only on their turn,
        and then a block for each seat, starting with their own. `seat_slices` names its parts.
        """
        observations, masks = self._games.observe(self.possible_agents.index(agent))
        return {"observation": observations[0], "action_mask": masks[0]}

    def state(self) -> Array:
        """Get the whole table as one vector.

        Returns:
            The solitaire observation of the player to move, each seat's block in seat order, and a
            one-hot vector of the seat that holds the dice.
        """
        holds_dice = self._games.holds_dice()[0]
        own = self._games.observe(int(holds_dice.argmax()), table=False)[0][0]
        blocks = self._games.observe()[0][0, len(own) :]
        return np.concatenate([own, blocks, holds_dice], dtype=np.float32)

    def clone(self, seed: int | None = None) -> Self:
        """Copy the table for search, with new future dice and no wrappers, as in `Yahtzee-v0`."""
        if not hasattr(self, "agents"):
            raise ResetNeeded("Call reset() first.")
        cloned = self._clone(seed)
        for name in _BOOKKEEPING:
            setattr(cloned, name, getattr(self, name).copy())
        cloned.infos = copy.deepcopy(self.infos)
        return cloned

    def render(self) -> Array | str | None:
        """Draw the dice and the cards, as in `Yahtzee-v0`."""
        return self._draw(names=self.possible_agents)

    def close(self) -> None:
        """Do nothing, since the environment holds no resources."""

    def _publish(self) -> None:
        games = self._games
        self.agent_selection: str = self.agents[int(games.holds_dice()[0].argmax())]
        self.infos: dict[str, Info] = {
            agent: game_info(games.book, games.states[0, seat], games.observe(seat)[1][0])
            for seat, agent in enumerate(self.agents)
        }
        if self.render_mode == "human":
            self.render()


def make_table(**settings: Any) -> AECEnv:
    """Make `yahtzee/table-v0`: `TableEnv(**settings)` in PettingZoo's `OrderEnforcingWrapper`."""
    return OrderEnforcingWrapper(TableEnv(**settings))
