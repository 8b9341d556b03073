"""Either Gymnasium environment, natively batched for Stable-Baselines3."""

from collections.abc import Sequence

from stable_baselines3.common.vec_env import VecEnv

from yahtzee_agents.ppo.vec_env import GameVecEnv
from yahtzee_agents.versus import versus_games
from yahtzee_env.adapters.games import Games
from yahtzee_env.game.rules import RulesLike


def make_vec_env(
    num_envs: int = 1,
    rules: RulesLike = "classic",
    illegal_action: str = "fallback",
    render_mode: str | None = None,
    opponents: str | Sequence[str] | None = None,
    reward: str = "win",
) -> VecEnv:
    """`Yahtzee-v0`, or with `opponents` (and only then `reward`) `YahtzeeVersus-v0`."""
    if opponents is None:
        return GameVecEnv(Games(num_envs, rules), illegal_action, render_mode)
    return GameVecEnv(versus_games(num_envs, opponents, rules, reward), illegal_action, render_mode)
