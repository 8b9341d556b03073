"""A run folder as a MaskablePPO object."""

from pathlib import Path

import gymnasium as gym
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv

from yahtzee_agents.algorithms.ppo import PPO
from yahtzee_agents.algorithms.ppo_learner import build_model
from yahtzee_agents.algorithms.recipe import PPORecipe
from yahtzee_agents.algorithms.vec_env import GameVecEnv
from yahtzee_agents.players.networks.architecture import ActorCritic
from yahtzee_agents.players.networks.shipped import trained_folder
from yahtzee_agents.players.networks.weights import load_network
from yahtzee_agents.players.opponents import VersusGames
from yahtzee_agents.players.protocol import Player, check_card
from yahtzee_agents.players.sb3.live import env_rules
from yahtzee_agents.support.isolation import building
from yahtzee_agents.support.run_folder import RECIPE_FILE
from yahtzee_agents.support.users_code import trusting
from yahtzee_agents.training.recipe_files import load_recipe
from yahtzee_env import InputError, Rules, RulesLike, resolve_rules
from yahtzee_env.env.games import Games
from yahtzee_env.support.errors import check_type, quoted

# Further training starts where a run's schedules had this share of their way still to go.
_GENTLE = 0.02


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
    check_type("env", env, gym.Env | VecEnv | None, "an environment")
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
