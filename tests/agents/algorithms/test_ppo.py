import copy

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common import env_util, evaluation
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

from helpers import card_without, random_moves, start
from yahtzee_agents import PPO, evaluate, load_agent, load_model, make_vec_env
from yahtzee_agents.algorithms.learner import YahtzeePolicy
from yahtzee_agents.algorithms.muon import orthogonalise

SOLITAIRE = {"net_arch": [32, 32]}


def collected(architecture, n_envs=64, n_steps=16, **settings):
    """A model with a full rollout, whose weights have moved since, so that clipping bites."""
    env = make_vec_env(n_envs, opponents="greedy" if "base_net_arch" in architecture else None)
    model = PPO(
        YahtzeePolicy,
        env,
        n_steps=n_steps,
        batch_size=None,
        n_epochs=1,
        ent_coef=0.07,
        vf_coef=0.003,
        max_grad_norm=1e9,
        policy_kwargs={"architecture": architecture},
        seed=0,
        **settings,
    )
    model.set_logger(Logger(None, []))
    actor = model.policy.network.actor.weight
    torch.nn.init.normal_(actor, std=0.3)
    callback = model._setup_learn(1, ConvertCallback(None))[1]
    model.collect_rollouts(env, callback, model.rollout_buffer, n_steps)
    return model


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ({}, {}),
        ({"merge_duplicate_keeps": False}, {"normalize_advantage": False}),
        ({"base_net_arch": [16]}, {}),
        ({"share_keep_weights": True}, {"clip_range_vf": 0.5}),
    ],
)
def test_losses_and_gradients_match_stock_maskable_ppo(architecture, settings):
    model = collected(SOLITAIRE | architecture, **settings)
    with torch.no_grad():
        model.policy.network.actor.weight.mul_(1.7)
        model.policy.network.critic.weight.mul_(1.7)
    model.policy.optimizer.step = lambda: None
    results = []
    for train in (PPO.train, MaskablePPO.train):
        train(model)
        gradients = [p.grad.clone() for p in model.policy.parameters() if p.requires_grad]
        results.append((dict(model.logger.name_to_value), gradients))
    (our_losses, ours), (stock_losses, stock) = results
    assert 0.05 < stock_losses["train/clip_fraction"] < 0.95
    stock_losses.pop("train/clip_range_vf", None)
    assert our_losses == pytest.approx(stock_losses | {"train/n_updates": 1}, rel=1e-4, abs=1e-6)
    for our_gradient, stock_gradient in zip(ours, stock, strict=True):
        assert stock_gradient.any()
        torch.testing.assert_close(our_gradient, stock_gradient, rtol=1e-3, atol=1e-6)


def test_a_rollout_records_what_the_stock_policy_would_and_samples_from_it():
    model = collected(SOLITAIRE, n_envs=2048)
    buffer = model.rollout_buffer
    observations, masks = torch.tensor(buffer.observations).flatten(0, 1), buffer.action_masks
    actions = torch.tensor(buffer.actions).flatten()
    with torch.no_grad():
        values, log_probs, _ = model.policy.evaluate_actions(observations, actions, masks)
        expected = model.policy.get_distribution(observations, masks).distribution.probs.sum(0)
    np.testing.assert_allclose(buffer.log_probs.ravel(), log_probs, atol=1e-4)
    np.testing.assert_allclose(buffer.values.ravel(), values.ravel(), rtol=1e-4)
    assert ((actions.bincount(minlength=44) - expected).abs() < 4 * expected.sqrt()).all()


def test_keeps_of_the_same_dice_count_as_one_move():
    _, observation, info = start(dice=[3] * 5)
    policy = collected(SOLITAIRE).policy
    probs = policy.get_distribution(torch.tensor(observation[None]), info["action_mask"])
    assert probs.distribution.probs[0, :31].nonzero().ravel().tolist() == [0, 1, 3, 7, 15]


@pytest.mark.parametrize("shape", [(20, 50), (50, 20)])
def test_muon_evens_out_a_gradients_singular_values(shape):
    gradient = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(gradient, full_matrices=False)
    evened = left.T @ orthogonalise(gradient[None])[0] @ right.T
    torch.testing.assert_close(evened, torch.eye(20), atol=0.35, rtol=0)


@pytest.mark.slow
def test_a_run_loads_as_a_maskable_ppo_that_predicts_trains_and_saves(tiny_run):
    model = load_model(tiny_run)
    _, observation, info = start()
    mask = info["action_mask"].astype(bool)
    action, _ = model.predict(observation, action_masks=mask, deterministic=True)
    assert isinstance(model, MaskablePPO)
    assert action == load_agent(tiny_run).act(observation[None], mask[None])[0]
    before = copy.deepcopy(model.policy.state_dict())
    model.learn(1024).save("further")
    again = MaskablePPO.load("further", env=gym.make("Yahtzee-v0")).policy.state_dict()
    for name, weights in model.policy.state_dict().items():
        assert torch.equal(weights, again[name])
        assert not torch.equal(weights, before[name])


def test_the_shipped_agent_works_with_sb3s_evaluation_and_wrappers():
    env = VecNormalize(VecMonitor(make_vec_env(50)), norm_obs=False, norm_reward=False)
    env.seed(0)
    assert evaluate_policy(load_model("ppo", env=env), env, n_eval_episodes=200)[0] > 235
    assert load_model("ppo-versus").get_env().observation_space.shape == (123 + 2 * 29,)


@pytest.mark.slow
def test_stock_maskable_ppo_learns_with_no_wrapper():
    model = MaskablePPO("MlpPolicy", gym.make("Yahtzee-v0"), seed=0)
    model.learn(6144)

    class Learned:
        def act(self, observations, masks):
            return model.predict(observations, action_masks=masks, deterministic=True)[0]

    learned, random = evaluate({"learned": Learned(), "random": load_agent("random", seed=0)}, 500)[
        "agents"
    ]
    assert learned["ci95"][0] > random["ci95"][1] + 10


@pytest.mark.filterwarnings("ignore:An illegal action")
@pytest.mark.parametrize(
    ("algorithm", "make"),
    [
        (stable_baselines3.PPO, lambda: gym.make("Yahtzee-v0")),
        (MaskablePPO, lambda: env_util.make_vec_env("Yahtzee-v0", 2)),
        (MaskablePPO, lambda: make_vec_env(2, illegal_action="raise")),
        (MaskablePPO, lambda: make_vec_env(2, illegal_action="raise", opponents="greedy")),
        (MaskablePPO, lambda: gym.make("YahtzeeVersus-v0", illegal_action="raise")),
    ],
)
def test_stock_algorithms_finish_games_on_each_kind_of_env(algorithm, make):
    model = algorithm("MlpPolicy", make(), n_steps=128, n_epochs=1, seed=0).learn(128)
    assert len(model.ep_info_buffer) >= 3
    assert all(13 <= game["l"] <= 39 for game in model.ep_info_buffer)


def test_the_vec_env_keeps_sb3s_contract():
    env, other = make_vec_env(50, render_mode="rgb_array"), make_vec_env(50)
    env.seed(0), other.seed(1)
    openings = [
        np.hstack([e.reset(), *(e.step(np.zeros(50, int))[0] for _ in "12")]) for e in (env, other)
    ]
    assert not set(map(bytes, openings[0])) & set(map(bytes, openings[1]))
    assert env.has_attr("action_masks")
    assert not env.has_attr("nothing")
    assert env.metadata["render_fps"] == 2
    assert env.env_method("action_masks", indices=[1, 2]).shape == (2, 44)
    env.set_options({"card": card_without("chance")})
    env.reset()
    _, _, dones, infos = env.step(np.full(50, 43))
    assert dones.all()
    assert infos[0]["TimeLimit.truncated"] is False
    assert env.reset_infos[0]["score"] == 0
    assert make_vec_env(2, render_mode="rgb_array").render().ndim == 3


def test_sb3s_own_evaluation_gives_true_scores_with_normalised_rewards_and_no_masks():
    env = VecNormalize(make_vec_env(50, illegal_action="raise"), norm_obs=False)
    env.seed(0)
    assert 235 < evaluation.evaluate_policy(load_model("ppo"), env, n_eval_episodes=200)[0] < 270


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "opponents"),
    [("ppo", None), ("ppo-versus", None), ("ppo-versus", "ppo"), ("ppo-versus", ["greedy"] * 2)],
)
def test_every_way_of_loading_a_network_gives_the_same_moves(name, opponents):
    env, random = make_vec_env(50, "official", opponents=opponents), np.random.default_rng(0)
    env.seed(0)
    model, agent = load_model(name, env=env), load_agent(name, "official")
    model.save("saved")
    models, observations = [model, MaskablePPO.load("saved")], env.reset()
    for _ in range(45):
        masks = env.action_masks()
        moves = agent.act(observations, masks)
        for one, given in zip(models, (None, masks), strict=True):
            predicted = one.predict(observations, deterministic=True, action_masks=given)[0]
            np.testing.assert_array_equal(predicted, moves)
        astray = random.random(50) < 0.1
        observations = env.step(np.where(astray, random_moves(masks, random), moves))[0]


@pytest.mark.parametrize("frozen", ["trunk.0", "trunk", "actor", "critic"])
def test_frozen_layers_stay_as_they_are_and_the_others_learn(tiny_run, frozen):
    model = load_model(tiny_run)
    network = model.policy.network
    network.get_submodule(frozen).requires_grad_(False)
    before = copy.deepcopy(network.state_dict())
    model.learn(512)
    for name, weights in network.state_dict().items():
        assert torch.equal(weights, before[name]) == name.startswith(frozen)


def test_a_table_players_base_refuses_to_be_thawed():
    model = load_model("ppo-versus", env=make_vec_env(2, opponents="greedy"))
    model.policy.requires_grad_(True)
    with pytest.raises(ValueError, match="leave it frozen"):
        model.learn(1)


@pytest.mark.parametrize(("target_kl", "steps"), [(None, 8), (1e-9, 1)])
def test_target_kl_ends_the_update_once_the_policy_has_moved(tiny_run, target_kl, steps):
    model = load_model(tiny_run)
    model.target_kl, model.n_epochs = target_kl, 4
    model.learn(512)
    assert model.policy.optimizer.state[model.policy.network.actor.bias]["step"] == steps


def test_a_game_that_is_cut_short_keeps_the_value_of_its_future():
    ours, stock = (
        kind(
            YahtzeePolicy,
            gym.make("Yahtzee-v0", max_episode_steps=1),
            n_steps=4,
            policy_kwargs={"architecture": SOLITAIRE},
            seed=0,
        )
        for kind in (PPO, MaskablePPO)
    )
    for model in ours, stock:
        model.policy.network.actor.bias.data[0] = 100  # so that both roll all the dice again
        callback = model._setup_learn(1, ConvertCallback(None))[1]
        model.collect_rollouts(model.env, callback, model.rollout_buffer, 4)
    assert stock.rollout_buffer.returns.min() > 100
    np.testing.assert_allclose(ours.rollout_buffer.returns, stock.rollout_buffer.returns, rtol=1e-5)


def test_it_is_made_like_any_sb3_model_and_a_callback_can_stop_it():
    seen = []

    def callback(variables, _):
        seen.append({"actions", "rewards", "dones", "infos", "values"} <= variables.keys())
        return len(seen) < 20

    env = make_vec_env(4, "tiny", target=30)
    model = PPO("MlpPolicy", env, n_steps=16, policy_kwargs={"net_arch": [8]})
    assert (model.learn(10**6, callback).num_timesteps, seen) == (80, [True] * 20)
    assert evaluate(model, 10, target=30)["rules"] == "tiny"


def test_a_last_minibatch_of_one_leaves_the_weights_finite(tiny_run):
    model = load_model(tiny_run)
    model.batch_size = 511
    assert all(weights.isfinite().all() for weights in model.learn(512).policy.parameters())
