from types import SimpleNamespace

import pytest
import torch
from stable_baselines3 import A2C

from helpers import scalars
from yahtzee_agents import evaluate, export_policy, train
from yahtzee_agents.algorithms.ppo_learner import PPOLearner
from yahtzee_agents.training.recipes import load_recipe

SMALL = {
    "rules": "tiny",
    "total_timesteps": 4096,
    "net_arch": [16, 16],
    "n_envs": 32,
    "n_steps": 8,
    "validations": 1,
    "validation_games": 20,
}


@pytest.mark.slow
def test_a_rollout_makes_one_step_with_the_gradient_of_sb3s_a2c():
    recipe = load_recipe("a2c", SMALL | {"max_grad_norm": 1e9})
    learner = PPOLearner(recipe, *PPOLearner.begin(recipe))
    weights, steps = list(learner.network.parameters()), []
    torch.nn.init.normal_(learner.network.actor.weight, std=0.3)
    learner.optimizer.step = lambda: steps.append([weight.grad.clone() for weight in weights])
    learner.restore(0)
    learner.learn(0)
    assert len(steps) == 1

    # SB3's A2C passes no masks, so its policy is one that knows them.
    model = learner.model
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


@pytest.mark.slow
def test_a_short_run_beats_greedy_and_exports():
    settings = {"total_timesteps": 100_000, "net_arch": [64, 64], "n_envs": 256, "n_steps": 2}
    run = train("a2c", "run", SMALL | settings | {"learning_rate": 0.02, "ent_coef": 0.6})
    ours, greedy = evaluate([run, "greedy"], 500, rules="tiny")["agents"]
    assert ours["regret"] < greedy["regret"] / 2
    assert export_policy(run).exists()
    assert "train/value_loss" in scalars(run)
    assert "train/clip_fraction" not in scalars(run)
