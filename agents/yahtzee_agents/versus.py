"""`YahtzeeVersus-v0`: one learner at a table of agents."""

from collections.abc import Sequence

from gymnasium.vector import AutoresetMode

from yahtzee_agents.loading import load_players
from yahtzee_agents.opponents import VersusGames
from yahtzee_env.env import GameEnv
from yahtzee_env.rules import Rules
from yahtzee_env.vector import GameVectorEnv


def versus_games(
    count: int, opponents: str | Sequence[str], rules: Rules | str, reward: str
) -> VersusGames:
    specs = [opponents] if isinstance(opponents, str) else opponents
    return VersusGames(count, rules, load_players(specs, rules), reward)


class VersusEnv(GameEnv):
    def __init__(
        self,
        opponents: str | Sequence[str] = "expert",
        rules: Rules | str = "classic",
        reward: str = "win",
        illegal_action: str = "fallback",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(versus_games(1, opponents, rules, reward), illegal_action, render_mode)


class VersusVectorEnv(GameVectorEnv):
    def __init__(
        self,
        num_envs: int = 1,
        opponents: str | Sequence[str] = "expert",
        rules: Rules | str = "classic",
        reward: str = "win",
        illegal_action: str = "fallback",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        games = versus_games(num_envs, opponents, rules, reward)
        super().__init__(games, illegal_action, render_mode, autoreset_mode)
