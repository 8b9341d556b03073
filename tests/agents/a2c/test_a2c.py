from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from stable_baselines3 import A2C

from any_game import HOUSE
from helpers import refusal, scalars, stop_at
from yahtzee_agents import evaluate, export_policy, resume, train
from yahtzee_agents.a2c.learner import A2CLearner
from yahtzee_agents.a2c.recipe import A2CRecipe
from yahtzee_agents.training.recipe import load_recipe

SMALL = {
    "rules": "tiny",
    "total_timesteps": 4096,
    "net_arch": [16, 16],
    "n_envs": 32,
    "n_steps": 8,
    "validations": 1,
    "validation_games": 20,
}


def test_the_shipped_recipe_holds_the_defaults():
    assert load_recipe("a2c") == A2CRecipe()


def test_a_rollout_makes_one_step_with_the_gradient_of_sb3s_a2c():
    recipe = load_recipe("a2c", SMALL | {"max_grad_norm": 1e9})
    learner = A2CLearner(recipe, *A2CLearner.begin(recipe))
    weights, steps = list(learner.network.parameters()), []
    torch.nn.init.normal_(learner.network.actor.weight, std=0.3)
    learner.optimizer.step = lambda: steps.append([weight.grad.clone() for weight in weights])
    learner.take_up(0)
    learner.learn(0)
    assert len(steps) == 1

    # SB3's A2C passes no masks, so its policy is one that knows them.
    model = learner._ppo._model
    policy, rollout = model.policy, next(model.rollout_buffer.get())
    model.rollout_buffer.get = lambda batch_size: [rollout]
    model.policy = SimpleNamespace(
        evaluate_actions=lambda *seen: policy.evaluate_actions(*seen, rollout.action_masks),
        set_training_mode=policy.set_training_mode,
        parameters=policy.parameters,
        optimizer=policy.optimizer,
    )
    A2C.train(model)
    for ours, stock in zip(*steps, strict=True):
        assert stock.any()
        torch.testing.assert_close(ours, stock, rtol=1e-3, atol=1e-5)


def test_a_run_resumes_exactly_and_exports():
    whole = train("a2c", "whole", SMALL)
    with pytest.raises(KeyboardInterrupt):
        train("a2c", "parts", SMALL, stop_at(1500))
    halfway = Path("parts/weights.safetensors").read_bytes()
    ends = [(run / "weights.safetensors").read_bytes() for run in (whole, resume("parts"))]
    assert halfway != ends[0] == ends[1]
    assert {"train/value_loss", "rollout/ep_rew_mean"} <= scalars(whole).keys()
    assert "train/clip_fraction" not in scalars(whole)
    assert export_policy(whole).exists()


def test_it_learns_a_game_of_ones_own():
    settings = {"rules": HOUSE, "total_timesteps": 50_000, "net_arch": [32, 32]}
    ours, greedy = evaluate([train("a2c", "run", SMALL | settings), "greedy"], 300, rules=HOUSE)[
        "agents"
    ]
    assert ours["regret"] < greedy["regret"]


@pytest.mark.parametrize("setting", ["clip_range=0.1", "n_epochs=2", "batch_size=64"])
def test_ppos_own_keys_are_refused(setting):
    assert "and the algorithm is a2c" in refusal("train", "a2c", "--set", setting)
