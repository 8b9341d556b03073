"""The Gymnasium environments, natively batched for Stable-Baselines3."""

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from yahtzee_agents.algorithms.vec_env import GameVecEnv
from yahtzee_agents.players.loading import Agents
from yahtzee_agents.versus import versus_games
from yahtzee_env import InputError, RulesLike, resolve_rules
from yahtzee_env.env.games import Games
from yahtzee_env.solver.wrappers import Grader
from yahtzee_env.support.arrays import Floats
from yahtzee_env.support.errors import check_type
from yahtzee_env.target import target_games


class _GradedVecEnv(GameVecEnv):
    """Adds regrets to the infos. It stands apart so that the trainer's batch imports no solver."""

    def __init__(self, games: Games, illegal_action: str, render_mode: str | None) -> None:
        super().__init__(games, illegal_action, render_mode)
        self._grader = Grader(self, self.num_envs)

    def reset(self) -> Floats:
        observations = super().reset()
        self._grader.begin(True)
        return observations

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = super().step_wait()
        regrets, _, totals = self._grader.grade(dones)
        for info, regret, total in zip(infos, regrets.tolist(), totals.tolist(), strict=True):
            info["regret"] = regret
            if "episode" in info:
                info["game_regret"] = info["episode"]["regret"] = total
        return observations, rewards, dones, infos


def make_vec_env(
    num_envs: int = 1,
    rules: RulesLike = "classic",
    illegal_action: str = "fallback",
    render_mode: str | None = None,
    opponents: Agents | None = None,
    reward: str = "win",
    regret: bool = False,
    target: int | None = None,
) -> VecEnv:
    """Make a batch of games as a Stable-Baselines3 `VecEnv`, which steps them all in one call.

    The games are those of `Yahtzee-v0`, or with `target` those of `YahtzeeTarget-v0`, or with
    `opponents` those of `YahtzeeVersus-v0`.

    Args:
        num_envs: The number of games in the batch.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`.
        illegal_action: `"fallback"` to score the first box allowed and play on, or `"raise"`.
        render_mode: `"human"`, `"ansi"`, `"rgb_array"` or None.
        opponents: The agents in the other seats, of the kinds that `evaluate` takes.
        reward: With `opponents`, `"win"` for the share of the win, or `"points"`.
        regret: Whether to add each move's `regret` to the infos, and `game_regret` at the end of a
            game, as `RecordRegret` does.
        target: The final score to reach, for a reward of 1.

    Returns:
        The batch. It restarts finished games, and provides the masks that `MaskablePPO` needs.

    Raises:
        InputError: If an argument is invalid, both `target` and `opponents` are given, or `regret`
            is asked of a game that is too large to solve.
    """
    check_type("regret", regret, bool | np.bool_, "True or False")
    rules = resolve_rules(rules)
    if opponents is None:
        games = Games(num_envs, rules) if target is None else target_games(num_envs, target, rules)
    elif target is not None:
        raise InputError("A target is played for alone. Give target or opponents, not both.")
    else:
        games = versus_games(num_envs, opponents, rules, reward)
    return (_GradedVecEnv if regret else GameVecEnv)(games, illegal_action, render_mode)
