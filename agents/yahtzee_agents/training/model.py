"""A recipe or a run folder as a MaskablePPO object."""

from pathlib import Path

import gymnasium as gym
import torch
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv

from yahtzee_agents.players.networks.shipped import trained_folder
from yahtzee_agents.players.networks.weights import Architecture, load_weights
from yahtzee_agents.players.opponents import VersusGames
from yahtzee_agents.players.protocol import Player, check_card
from yahtzee_agents.ppo.algorithm import YahtzeePPO
from yahtzee_agents.ppo.network import Network
from yahtzee_agents.ppo.policy import YahtzeePolicy
from yahtzee_agents.ppo.vec_env import GameVecEnv
from yahtzee_agents.ppo.versus_network import VersusNetwork, build_network
from yahtzee_agents.run_folder import RECIPE_FILE
from yahtzee_agents.training.recipe import Recipe, load_recipe
from yahtzee_env.adapters.games import Games
from yahtzee_env.game.rules import Rules, RulesLike, resolve_rules
from yahtzee_env.support.errors import InputError, check_type, quoted

# Further training starts where a run's schedules had this share of their way still to go.
_GENTLE = 0.02


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=None if device == "auto" else device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"device {quoted(device)} cannot be used ({cause}). Try cpu.") from None


def build_model(
    recipe: Recipe, architecture: Architecture, network: Network, env: GymEnv
) -> YahtzeePPO:
    """A model with the recipe's settings, which trains `network` itself and not a copy."""
    model = YahtzeePPO(
        YahtzeePolicy,
        env,
        learning_rate=recipe.learning_rate,
        n_steps=recipe.n_steps,
        batch_size=recipe.batch_size,
        n_epochs=recipe.n_epochs,
        gamma=recipe.gamma,
        gae_lambda=recipe.gae_lambda,
        clip_range=recipe.clip_range,
        ent_coef=recipe.ent_coef,
        # The same as dividing the rewards, but it works on any environment that a user brings.
        vf_coef=recipe.vf_coef / network.value_unit**2,
        max_grad_norm=recipe.max_grad_norm,
        stats_window_size=10_000,
        policy_kwargs={
            "architecture": architecture.model_dump(),
            "muon": recipe.optimizer == "muon",
            "weight_decay": recipe.weight_decay,
            "rules": str(network.layout.rulebook.rules),
        },
        device=recipe.device,
    )
    assert isinstance(model.policy, YahtzeePolicy)
    model.policy.adopt(network.to(model.device), recipe.learning_rate)
    return model


def _rules_of(env: GymEnv | None) -> Rules | None:
    if isinstance(env, VecEnv):
        rules = env.get_attr("rules", 0)[0] if env.has_attr("rules") else None
    else:
        rules = env and getattr(env.unwrapped, "rules", None)
    return rules if isinstance(rules, Rules) else None


def load_model(
    spec: str | Path = "ppo", rules: RulesLike | None = None, env: GymEnv | None = None
) -> YahtzeePPO:
    """A run folder or a shipped agent as a `MaskablePPO`, to `predict` with or to train further.

    `rules` defaults to the env's or the run's own, and `env` to a native batch. The learning rate
    and entropy bonus are a fiftieth of the recipe's, as the full ones would undo its learning.
    """
    check_type("env", env, gym.Env | VecEnv | None, "an environment")
    chosen = _rules_of(env) if rules is None else resolve_rules(rules)
    folder = trained_folder(spec, chosen or Rules())
    weights, description = load_weights(folder)
    chosen = chosen or description.rules
    check_card(str(spec), description.rules, chosen)
    if env is not None:
        check_card(str(spec), description.rules, _rules_of(env) or chosen)
    network = build_network(description.architecture, chosen)
    network.load_weights(weights)
    recipe = load_recipe(folder / RECIPE_FILE)
    gentle = {
        "learning_rate": recipe.learning_rate * _GENTLE,
        "ent_coef": recipe.ent_coef * _GENTLE,
    }
    if env is None:
        if isinstance(network, VersusNetwork):
            opponent = Player("base", network.base.as_agent())
            env = GameVecEnv(VersusGames(recipe.n_envs, chosen, [opponent]))
        else:
            env = GameVecEnv(Games(recipe.n_envs, chosen))
    recipe = recipe.model_copy(update=gentle | {"device": "cpu"})
    return build_model(recipe, description.architecture, network, env)
