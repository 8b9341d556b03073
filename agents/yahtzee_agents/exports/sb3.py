"""For Stable-Baselines3: the games as a native batch, and a run folder as a model."""

from pathlib import Path

from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from yahtzee_agents.algorithms.games import GameVecEnv
from yahtzee_agents.algorithms.ppo import PPO
from yahtzee_agents.algorithms.ppo_learner import build_model
from yahtzee_agents.algorithms.recipe import PPORecipe
from yahtzee_agents.players.architecture import ActorCritic
from yahtzee_agents.players.loading import Agents
from yahtzee_agents.players.protocol import Player, check_card
from yahtzee_agents.players.sb3 import env_rules
from yahtzee_agents.players.weights import load_network, trained_folder
from yahtzee_agents.support.isolation import building
from yahtzee_agents.support.run_folder import RECIPE_FILE
from yahtzee_agents.support.users_code import trusting
from yahtzee_agents.training.recipes import load_recipe
from yahtzee_agents.versus import VersusGames, versus_games
from yahtzee_env import InputError, Rules, RulesLike, resolve_rules
from yahtzee_env.env.games import Games
from yahtzee_env.solver.wrappers import Grader
from yahtzee_env.support.arrays import Floats
from yahtzee_env.support.errors import quoted
from yahtzee_env.target import target_games

# Further training gets this share of the recipe's learning rate and entropy bonus.
_GENTLE = 0.02


class _GradedVecEnv(GameVecEnv):
    """Adds regrets to the infos. It is a subclass so that training never imports the solver."""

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
    rules = resolve_rules(rules)
    if opponents is None:
        games = Games(num_envs, rules) if target is None else target_games(num_envs, target, rules)
    elif target is not None:
        raise InputError("A target is played for alone. Give target or opponents, not both.")
    else:
        games = versus_games(num_envs, opponents, rules, reward)
    return (_GradedVecEnv if regret else GameVecEnv)(games, illegal_action, render_mode)


def load_model(
    spec: str | Path = "ppo",
    rules: RulesLike | None = None,
    env: GymEnv | None = None,
    trust_code: bool = False,
) -> PPO:
    """Load a PPO agent as a `MaskablePPO`, to `predict` with or to train further.

    Its learning rate and entropy bonus are a fiftieth of the recipe's, as the full ones would undo
    what it learned.

    Args:
        spec: `"ppo"`, `"ppo-versus"`, or the folder of a PPO run.
        rules: A preset's name, a rules file, changes to a preset, or a `Rules`. By default, those
            of `env`, or else the run's own.
        env: The environment to train on. By default, a batch from `make_vec_env`.
        trust_code: As in `load_agent`.

    Returns:
        The model, of the class that trained it, on the CPU and with a new optimiser.

    Raises:
        InputError: If `spec` is not a PPO agent, its files are damaged, or it cannot play the game.
    """
    chosen = env_rules(env) if rules is None else resolve_rules(rules)
    folder = trained_folder(spec, chosen or Rules())
    with trusting(trust_code):
        network, description = load_network(folder)
    recipe, architecture = load_recipe(folder / RECIPE_FILE), description.architecture
    if not (isinstance(recipe, PPORecipe) and isinstance(architecture, ActorCritic)):
        raise InputError(
            f"{quoted(str(spec))} was trained by {recipe.algorithm}, and load_model gives PPO's "
            "models. load_agent gives its player, and a recipe's start_from trains it further."
        )
    chosen = chosen or description.rules
    check_card(str(spec), description.rules, chosen)
    if env is not None:
        check_card(str(spec), description.rules, env_rules(env) or chosen)
    gentle = {
        "learning_rate": recipe.learning_rate * _GENTLE,
        "ent_coef": recipe.ent_coef * _GENTLE,
    }
    if env is None:
        if base := network.base_agent():
            env = GameVecEnv(VersusGames(recipe.n_envs, chosen, [Player("base", base)]))
        else:
            env = GameVecEnv(Games(recipe.n_envs, chosen, target=architecture.target))
    recipe = recipe.model_copy(update=gentle | {"device": "cpu", "rules": chosen})
    with trusting(trust_code), building():
        return build_model(recipe, architecture, network.weights(), env)
