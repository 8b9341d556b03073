from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3 import DQN

from any_game import HOUSE, HUGE
from helpers import random_moves, refusal, scalars, sets, stopped, weights
from yahtzee_agents import evaluate, export_policy, make_vec_env, resume, train
from yahtzee_agents.algorithms.dqn import DQNLearner, PositionBuffer
from yahtzee_agents.training.recipes import load_recipe
from yahtzee_env.game.rules import resolve_rules
from yahtzee_env.observation.decoding import legal_moves

SMALL = {
    "rules": "tiny",
    "total_timesteps": 4096,
    "net_arch": [16, 16],
    "n_envs": 32,
    "n_steps": 8,
    "batch_size": 128,
    "buffer_size": 1000,
    "target_update_interval": 352,
    "validations": 1,
    "validation_games": 20,
}


def played(**settings):
    """A learner with a rollout in its buffer, whose online and target networks differ."""
    torch.manual_seed(1)
    np.random.seed(0)
    recipe = load_recipe("dqn", SMALL | {"n_steps": 16} | settings)
    learner = DQNLearner(recipe, *DQNLearner.begin(recipe))
    learner.restore(0)
    learner.learn(0)
    for q_net in (learner.model.q_net, learner.model.q_net_target):
        torch.nn.init.normal_(q_net.network.actor.weight, std=1.0)
    return learner


def test_the_update_is_sb3s_with_squared_errors(monkeypatch):
    model, steps = played(double_q=False, gamma=0.9).model, []
    batch, weights = model.replay_buffer.sample(256), list(model.q_net.parameters())
    model.policy.optimizer.step = lambda: steps.append([weight.grad.clone() for weight in weights])
    model.replay_buffer.sample = lambda *_, **__: batch
    model.train(1)
    batch = batch._replace(rewards=batch.rewards / model.q_net.network.value_unit)
    monkeypatch.setattr(torch.nn.functional, "smooth_l1_loss", torch.nn.functional.mse_loss)
    DQN.train(model, 1)
    assert isinstance(model, DQN)
    assert all(gradient.any() for gradient in steps[0])
    torch.testing.assert_close(*steps)


@pytest.mark.parametrize("double_q", [False, True])
def test_a_target_uses_the_best_legal_move(double_q):
    model = played(double_q=double_q).model
    batch, online, target = model.replay_buffer.sample(256), model.q_net, model.q_net_target
    with torch.no_grad():
        logits = (online if double_q else target).network(batch.next_observations)[0].numpy()
        after, before = target(batch.next_observations), online(batch.observations)
    legal = legal_moves(batch.next_observations.numpy(), online.network.layout)
    best, rows = np.where(legal, logits, -np.inf).argmax(1), np.arange(256)
    assert (best != logits.argmax(1)).mean() > 0.2
    assert 0 < batch.dones.mean() < 1
    to_come = torch.where(batch.dones[:, 0] > 0, 0, after[rows, best])
    targets = batch.rewards[:, 0] / online.network.value_unit + to_come
    errors = before[rows, batch.actions[:, 0]] - targets
    assert model._loss(batch).item() == pytest.approx(errors.square().mean().item(), rel=1e-5)


def test_each_game_explores_on_its_own_and_evenly_among_its_distinct_legal_moves():
    learner = played()
    model, agent = learner.model, learner.network.as_agent()
    seen = model.replay_buffer.sample(40).observations.numpy()
    legal = legal_moves(seen, learner.network.layout)
    best = agent.act(seen, legal)
    assert (model.predict(seen, deterministic=True)[0] == best).all()
    model.exploration_rate = 0.5
    actions = model.predict(seen.repeat(2000, axis=0))[0].reshape(40, 2000)
    shares = (actions[..., None] == np.arange(legal.shape[1])).mean(1)
    distinct = legal & (learner.network.read(torch.tensor(seen)).prior_logits.numpy() == 0)
    expected = 0.5 * distinct / distinct.sum(1, keepdims=True)
    expected[np.arange(40), best] += 0.5
    assert (distinct != legal).any()
    assert not shares[~distinct].any()
    np.testing.assert_allclose(shares, expected, atol=0.05)


@pytest.mark.parametrize("rules", ["official", HOUSE, HUGE], ids=["official", "house", "huge"])
def test_the_buffer_gives_back_the_steps_that_it_was_given(rules):
    env, random, given = make_vec_env(8, rules=rules), np.random.default_rng(0), []
    spaces = env.observation_space, env.action_space
    buffer = PositionBuffer(8 * 60, *spaces, n_envs=8, rules=str(resolve_rules(rules)))
    env.seed(0)
    before = env.reset()
    for _ in range(100):
        actions = random_moves(env.action_masks(), random)
        after, rewards, dones, infos = env.step(actions)
        buffer.add(before, after, actions, rewards, dones, infos)
        given.append(np.column_stack([before, actions, after, dones, rewards]).astype(np.float32))
        before = after
    recent = {row.tobytes() for row in np.concatenate(given[-59:])}
    sampled = np.hstack(buffer.sample(10_000)[:5], dtype=np.float32)
    assert {row.tobytes() for row in sampled} == recent


@pytest.mark.slow
@pytest.mark.parametrize("stop", [500, 2500], ids=["before it learns", "with a full buffer"])
def test_a_run_resumes_exactly(stop):
    settings = SMALL | {"learning_starts": 700}
    whole = train("dqn", "whole", settings)
    stopped("dqn", settings, "parts", steps=stop)
    halfway = weights("parts")
    ends = [weights(run) for run in (whole, resume("parts"))]
    assert halfway != ends[0] == ends[1]
    for tag in ("train/loss", "rollout/exploration_rate", "rollout/ep_rew_mean"):
        assert scalars(whole)[tag] == scalars(Path("parts"))[tag]


@pytest.mark.parametrize(("asked", "used"), [(20, 32), (64, 64), (90, 64)])
def test_a_target_interval_that_cannot_be_followed_is_remarked_on(asked, used, monkeypatch):
    recipe, updates = load_recipe("dqn", SMALL | {"target_update_interval": asked}), []
    learner = DQNLearner(recipe, *DQNLearner.begin(recipe))
    update = "stable_baselines3.dqn.dqn.polyak_update"
    monkeypatch.setattr(update, lambda *_: updates.append(learner.model.num_timesteps))
    learner.restore(0)
    learner.learn(0)
    assert sorted(set(updates)) == list(range(used, recipe.rollout_size + 1, used))
    assert [f" to {used}," in remark for remark in recipe.remarks()] == [True] * (asked != used)


@pytest.mark.slow
def test_a_short_run_beats_greedy_and_exports():
    sizes = {"net_arch": [64, 64], "n_envs": 256, "n_steps": 2, "buffer_size": 100_000}
    rates = {"learning_rate": 0.015, "tau": 0.5, "exploration_initial_eps": 0.5}
    settings = sizes | rates | {"total_timesteps": 100_000, "batch_size": 512}
    run = train("dqn", "run", SMALL | settings)
    ours, greedy = evaluate([run, "greedy"], 500, rules="tiny")["agents"]
    assert ours["regret"] < greedy["regret"] / 2
    assert export_policy(run).exists()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"buffer_size": 63}, "two steps of each"),
        ({"buffer_size": 10**7}, "4194304"),
        ({"learning_starts": 4096}, "never learns"),
        ({"train_freq": 4}, "Write 'n_steps'"),
        ({"start_from": "ppo", "rules": "classic"}, "needs game: solitaire and net_arch"),
    ],
    ids=str,
)
def test_settings_that_cannot_work_are_explained(setting, message):
    assert message in refusal("train", "dqn", "--out", "run", *sets(SMALL | setting))
