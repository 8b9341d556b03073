"""`YahtzeeTarget-v0`: solitaire that pays 1 for a final score of at least the target."""

import numpy as np
from gymnasium import Env
from gymnasium.vector import AutoresetMode, VectorEnv

from yahtzee_env.env.adapter import env_rules
from yahtzee_env.env.games import Games
from yahtzee_env.env.single import GameEnv
from yahtzee_env.game import presets
from yahtzee_env.game.rules import Rules, RulesLike
from yahtzee_env.game.targets import check_target, warn_if_hopeless
from yahtzee_env.support.arrays import Array, Floats
from yahtzee_env.vector import GameVectorEnv

_DEFAULT_TARGET = 250


def target_games(count: int, target: int, rules: Rules) -> Games:
    target = check_target(target)
    warn_if_hopeless(rules, target, stacklevel=3)
    return Games(count, rules, target=target)


class TargetEnv(GameEnv, Env[Floats, np.int64]):  # skrl looks at the direct bases
    """`YahtzeeTarget-v0`: one player, playing to reach a score.

    The reward is 1 on the last step if the final score is at least `target`, and otherwise 0. The
    observation is that of `Yahtzee-v0`, followed by the points still needed, scaled.

    The other arguments and the errors are as in `Yahtzee-v0`.

    Args:
        target: The score to reach, from 0 to 100,000. One that no game can reach gets a warning.
    """

    def __init__(
        self,
        target: int = _DEFAULT_TARGET,
        rules: RulesLike = "classic",
        illegal_action: str = "fallback",
        render_mode: str | None = None,
        base: str = presets.DEFAULT,
    ) -> None:
        games = target_games(1, target, env_rules(rules, base))
        super().__init__(games, illegal_action, render_mode)


class TargetVectorEnv(GameVectorEnv, VectorEnv[Floats, Array, Array]):
    """`YahtzeeTarget-v0` as a batch of games that steps in compiled code.

    `target` is as in `YahtzeeTarget-v0`, and the rest as in the batch of `Yahtzee-v0`.
    """

    def __init__(
        self,
        num_envs: int = 1,
        target: int = _DEFAULT_TARGET,
        rules: RulesLike = "classic",
        illegal_action: str = "fallback",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        base: str = presets.DEFAULT,
    ) -> None:
        games = target_games(num_envs, target, env_rules(rules, base))
        super().__init__(games, illegal_action, render_mode, autoreset_mode, max_episode_steps)
