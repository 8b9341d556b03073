"""Our trainer beside stock MaskablePPO, and the time that it takes to pass the published best."""

from timing import best_seconds, read_arguments, report

if __name__ == "__main__":
    read_arguments(__doc__)

import tempfile
import time
from collections.abc import Callable

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

from yahtzee_agents import evaluate, train
from yahtzee_agents import make_vec_env as make_native_batch
from yahtzee_agents.algorithms.games import GameVecEnv
from yahtzee_agents.algorithms.learner import YahtzeePolicy
from yahtzee_agents.algorithms.ppo_learner import PPOLearner, build_model
from yahtzee_agents.algorithms.recipe import PPORecipe
from yahtzee_agents.training.recipes import load_recipe
from yahtzee_env.env.games import Games

PUBLISHED_BEST = 241.78
SHORT_RECIPE = {"rules": "official", "total_timesteps": 1_200_000, "validations": 1}
SETTINGS = (
    *("learning_rate", "n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda"),
    *("ent_coef", "vf_coef", "max_grad_norm", "policy_kwargs", "device"),
)


def compare_with_stock(name: str) -> None:
    """The same network, optimiser and PPO settings: only the env or the trainer differs."""
    recipe = load_recipe(name)
    assert isinstance(recipe, PPORecipe)
    batch = GameVecEnv(Games(recipe.n_envs, recipe.rules), full_infos=False)
    ours = build_model(recipe, *PPOLearner.begin(recipe), batch)
    settings = {key: getattr(ours, key) for key in SETTINGS}
    models = {
        "stock": MaskablePPO(YahtzeePolicy, make_vec_env("Yahtzee-v0", recipe.n_envs), **settings),
        "stock on our batch": MaskablePPO(
            YahtzeePolicy, make_native_batch(recipe.n_envs), **settings
        ),
        "ours": ours,
    }
    steps = 10 * recipe.rollout_size

    def learner(model: MaskablePPO) -> Callable[[], object]:
        return lambda: model.learn(steps, reset_num_timesteps=False)

    seconds = best_seconds({side: learner(model) for side, model in models.items()}, rounds=4)
    print(", ".join(f"{side} {steps / spent:,.0f} steps/s" for side, spent in seconds.items()))
    stock, batched, whole = seconds.values()
    print(f"The batch gains {stock / batched:.2f}×, and the trainer {batched / whole:.2f}× more")
    report(f"The {name} recipe against stock", stock / whole, 3)


def time_a_short_recipe(seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        train("quick", folder, SHORT_RECIPE | {"seed": seed})
        spent = time.perf_counter() - started
        result = evaluate(folder, 20_000, seed=1)
    low, high = (result["optimum"] - regret for regret in result["agents"][0]["regret_ci95"][::-1])
    print(
        f"Seed {seed}: {SHORT_RECIPE['total_timesteps']:,} steps in {spent:.1f} s; the optimum "
        f"minus regret is {low:.2f} to {high:.2f}, against the published {PUBLISHED_BEST}"
    )


def main() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # as a run does
    for name in ("quick", "default"):
        compare_with_stock(name)
    for seed in range(3):
        time_a_short_recipe(seed)


if __name__ == "__main__":
    main()
