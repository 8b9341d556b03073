"""`YahtzeeVersus-v0`: one learner at a table of agents."""

import numpy as np
from gymnasium import Env
from gymnasium.vector import AutoresetMode, VectorEnv

from yahtzee_agents.players.loading import Agents, load_players, name_agents
from yahtzee_agents.players.opponents import VersusGames
from yahtzee_env.env import GameEnv
from yahtzee_env.game.rules import RulesLike, resolve_rules
from yahtzee_env.support.arrays import Array, Floats
from yahtzee_env.vector import GameVectorEnv


def versus_games(count: int, opponents: Agents, rules: RulesLike, reward: str) -> VersusGames:
    players, rules = load_players(name_agents("opponents", opponents), resolve_rules(rules))
    return VersusGames(count, rules, players, reward)


class VersusEnv(GameEnv, Env[Floats, np.int64]):  # skrl looks at the direct bases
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
