"""`YahtzeeVersus-v0`: one learner at a table of agents."""

import numpy as np
from gymnasium import Env
from gymnasium.vector import AutoresetMode, VectorEnv

from yahtzee_agents.players.loading import Agents, load_players, name_agents
from yahtzee_agents.players.opponents import VersusGames
from yahtzee_env import RulesLike, resolve_rules
from yahtzee_env.env.single import GameEnv
from yahtzee_env.support.arrays import Array, Floats
from yahtzee_env.vector import GameVectorEnv


def versus_games(count: int, opponents: Agents, rules: RulesLike, reward: str) -> VersusGames:
    players, rules = load_players(name_agents("opponents", opponents), resolve_rules(rules))
    return VersusGames(count, rules, players, reward)


class VersusEnv(GameEnv, Env[Floats, np.int64]):  # skrl looks at the direct bases
    """A game against agents, in which a step also plays their turns until the learner's next move.

    Args:
        opponents: One to seven agents, of the kinds that `evaluate` takes.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`.
        reward: `"win"` for the share of the win at the end, or `"points"` for each move's points.
        illegal_action: `"fallback"` to score the first box allowed and play on, or `"raise"`.
        render_mode: `"human"`, `"ansi"`, `"rgb_array"` or None.

    Raises:
        InputError: If an argument is invalid, or an opponent cannot play the game.
    """

    def __init__(
        self,
        opponents: Agents = "expert",
        rules: RulesLike = "classic",
        reward: str = "win",
        illegal_action: str = "fallback",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(versus_games(1, opponents, rules, reward), illegal_action, render_mode)


class VersusVectorEnv(GameVectorEnv, VectorEnv[Floats, Array, Array]):
    """A batch of `VersusEnv` games, which takes the same arguments and these.

    Args:
        num_envs: The number of games in the batch.
        autoreset_mode: When finished games restart: one of Gymnasium's `AutoresetMode`s.
        max_episode_steps: The number of steps after which a game is truncated, or None.

    Raises:
        InputError: If an argument is invalid, or an opponent cannot play the game.
    """

    def __init__(
        self,
        num_envs: int = 1,
        opponents: Agents = "expert",
        rules: RulesLike = "classic",
        reward: str = "win",
        illegal_action: str = "fallback",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
    ) -> None:
        games = versus_games(num_envs, opponents, rules, reward)
        super().__init__(games, illegal_action, render_mode, autoreset_mode, max_episode_steps)
