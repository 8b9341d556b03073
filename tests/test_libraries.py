"""The real Tianshou, TorchRL and Minari, on our environments and wrappers alone.

Every environment here raises on an illegal move, so a mask that is not heeded fails the test.
"""

import re
import runpy
import sys

import gymnasium as gym
import minari
import numpy as np
import pettingzoo
import pytest
import torch
from tianshou.algorithm import DQN, PPO, MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.algorithm.random import MARLRandomDiscreteMaskedOffPolicyAlgorithm
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.trainer import OffPolicyTrainerParams, OnPolicyTrainerParams
from tianshou.utils.net.common import Net
from tianshou.utils.net.discrete import DiscreteActor, DiscreteCritic
from torchrl import collectors
from torchrl.envs import ActionMask, GymWrapper, PettingZooWrapper, TransformedEnv
from torchrl.envs.utils import check_env_specs

from helpers import ROOT
from yahtzee_agents import evaluate
from yahtzee_env import Rules
from yahtzee_env.wrappers import (
    FixedInfo,
    FixedInfoTable,
    FixedInfoVector,
    MaskInObservation,
    MaskInObservationVector,
)

pytestmark = pytest.mark.slow

STRICT = {"rules": "tiny", "illegal_action": "raise"}
HOUSE = Rules(
    max_yahtzee_bonuses=0, upper_target=0, upper_bonus=0, boxes={"z/z": {}, "a": {"run": 3}}
)
SEATS = {"Yahtzee-v0": {}, "YahtzeeVersus-v0": {"opponents": "greedy", "reward": "points"}}
each_id = pytest.mark.parametrize("name", SEATS)


def game(name):
    return gym.make(name, **STRICT | SEATS[name])


def table():
    return FixedInfoTable(pettingzoo.make("aec", "yahtzee/table-v0", **STRICT))


def dqn(observations, actions):
    net = Net(state_shape=observations.shape, action_shape=int(actions.n), hidden_sizes=[16])
    policy = DiscreteQLearningPolicy(model=net, action_space=actions, eps_training=0.5)
    return DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-3), target_update_freq=5)


def train_with_tianshou(algorithm, make):
    buffer = VectorReplayBuffer(1000, 2)
    collector = Collector(algorithm, DummyVectorEnv([make] * 2), buffer, exploration_noise=True)
    settings = OffPolicyTrainerParams(
        training_collector=collector,
        max_epochs=1,
        epoch_num_steps=120,
        collection_step_num_env_steps=40,
        update_step_num_gradient_steps_per_sample=0.1,
        batch_size=16,
        verbose=False,
        show_progress=False,
    )
    algorithm.run_training(settings)
    moves = buffer.sample(0)[0]
    assert moves.terminated.sum() >= 4
    assert not moves.obs.mask.all()
    return moves


@each_id
def test_tianshou_trains_on_legal_moves(name):
    def make():
        return FixedInfo(MaskInObservation(game(name), "obs", "mask"))

    moves = train_with_tianshou(dqn(game(name).observation_space, game(name).action_space), make)
    assert (moves.info.card.any(axis=1) <= moves.terminated).all()
    assert moves.info.card.any()


def train_tianshous_ppo(make, actor, critic):
    seen, actions = game("Yahtzee-v0").observation_space, game("Yahtzee-v0").action_space
    net = Net(state_shape=seen.shape, hidden_sizes=[16])
    actor = actor(preprocess_net=net, action_shape=int(actions.n), softmax_output=False)
    policy = DiscreteActorPolicy(actor=actor, action_space=actions)
    ppo = PPO(policy=policy, critic=critic(preprocess_net=net), optim=AdamOptimizerFactory(lr=1e-3))
    before = torch.nn.utils.parameters_to_vector(actor.parameters())
    settings = OnPolicyTrainerParams(
        training_collector=Collector(ppo, DummyVectorEnv([make] * 2), VectorReplayBuffer(100, 2)),
        max_epochs=1,
        epoch_num_steps=80,
        collection_step_num_env_steps=40,
        batch_size=20,
        verbose=False,
        show_progress=False,
    )
    ppo.run_training(settings)
    change = torch.nn.utils.parameters_to_vector(actor.parameters()) - before
    assert 0 < change.abs().max() < 1


@pytest.mark.filterwarnings("ignore:An illegal action")
def test_tianshous_stock_ppo_trains_only_on_plain_observations():
    def plain():
        return FixedInfo(gym.make("YahtzeeTiny-v0"))

    def masked():
        return FixedInfo(MaskInObservation(game("Yahtzee-v0"), "obs", "mask"))

    train_tianshous_ppo(plain, DiscreteActor, DiscreteCritic)
    with pytest.raises((TypeError, ValueError)):
        train_tianshous_ppo(masked, DiscreteActor, DiscreteCritic)


def test_tianshous_random_collector_ignores_the_mask():
    env = game("Yahtzee-v0")
    envs = DummyVectorEnv([lambda: FixedInfo(MaskInObservation(env, "obs", "mask"))])
    collector = Collector(dqn(env.observation_space, env.action_space), envs)
    with pytest.raises(ValueError, match="Illegal action"):
        collector.collect(100, random=True, reset_before_collect=True)


def test_tianshous_ppo_trains_on_legal_moves_with_the_networks_in_the_docs():
    page = (ROOT / "docs/libraries.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"(?s)```python\n(import torch\nfrom tianshou.*?)```", page)[1], names)
    train_tianshous_ppo(
        lambda: FixedInfo(MaskInObservation(game("Yahtzee-v0"), "obs", "mask")),
        names["MaskedActor"],
        names["Critic"],
    )


def test_tianshou_trains_at_the_table():
    env = PettingZooEnv(table())
    players = [
        dqn(env.observation_space["observation"], env.action_space),
        MARLRandomDiscreteMaskedOffPolicyAlgorithm(env.action_space),
    ]
    both = MultiAgentOffPolicyAlgorithm(algorithms=players, env=env)
    moves = train_with_tianshou(both, lambda: PettingZooEnv(table()))
    assert (moves.rew.sum(axis=1) == moves.terminated).all()


@each_id
@pytest.mark.parametrize("categorical", [True, False])
def test_torchrl_plays_legal_moves(name, categorical):
    wrapped = FixedInfo(MaskInObservation(game(name)))
    env = TransformedEnv(GymWrapper(wrapped, categorical_action_encoding=categorical), ActionMask())
    check_env_specs(env)
    assert env.rollout(40, break_when_any_done=False)["next", "done"].sum() >= 3


@each_id
@pytest.mark.filterwarnings("ignore:An illegal action")  # it tries unmasked moves to learn the keys
def test_torchrl_reads_the_infos(name):
    wrapped = FixedInfo(MaskInObservation(gym.make(name, rules="tiny", **SEATS[name])))
    env = TransformedEnv(GymWrapper(wrapped).auto_register_info_dict(), ActionMask())
    after = env.rollout(100)["next"]
    assert not after["illegal_action"].any()
    assert after["reward"].sum() == after["card"][-1].sum() + after["upper_bonus"][-1]


@each_id
def test_torchrl_plays_the_native_batch(name):
    batch = gym.make_vec(name, 4, autoreset_mode="disabled", **STRICT | SEATS[name])
    wrapped = FixedInfoVector(MaskInObservationVector(batch))
    env = TransformedEnv(GymWrapper(wrapped, categorical_action_encoding=True), ActionMask())
    moves = env.rollout(40, break_when_any_done=False)
    assert moves.shape == (4, 40)
    assert (moves["next", "done"].sum(dim=1) >= 3).all()


def test_torchrls_collector_sees_the_mask_only_with_the_environments_own_sampler():
    pytest.importorskip("torchrl", "0.11")  # the first with `Collector`

    def collect(policy_of):
        batch = gym.make_vec("Yahtzee-v0", 4, autoreset_mode="disabled", **STRICT)
        wrapped = GymWrapper(MaskInObservationVector(batch), categorical_action_encoding=True)
        env = TransformedEnv(wrapped, ActionMask())
        (moves,) = collectors.Collector(env, policy_of(env), frames_per_batch=160, total_frames=160)
        return moves

    assert (collect(lambda env: env.rand_action)["next", "done"].sum(dim=1) >= 3).all()
    with pytest.raises(ValueError, match="Illegal action"):
        collect(lambda env: None)


@pytest.mark.filterwarnings("ignore:An illegal action")
def test_torchrl_reads_the_infos_of_a_batch():
    batch = gym.make_vec("YahtzeeTiny-v0", 4, autoreset_mode="disabled")
    wrapped = GymWrapper(
        FixedInfoVector(MaskInObservationVector(batch)), categorical_action_encoding=True
    )
    env = TransformedEnv(wrapped.auto_register_info_dict(), ActionMask())
    after = env.rollout(40, break_when_any_done=False)["next"]
    ends = after[after["done"].squeeze(-1)]
    assert len(ends) >= 12
    assert (ends["score"] == ends["card"].sum(dim=-1) + ends["upper_bonus"]).all()


def test_torchrl_plays_the_table():
    env = PettingZooWrapper(table(), use_mask=True, categorical_actions=True, seed=0)
    check_env_specs(env)
    after = env.rollout(100)["next"]
    assert after["done"][-1]
    wins, scores = (
        torch.stack([after[seat][key][-1].sum() for seat in env.possible_agents])
        for key in ("reward", ("info", "score"))
    )
    assert (wins.sum(), scores[wins.argmax()]) == (1, scores.max())


@pytest.mark.filterwarnings("ignore:`.*` is set to None")
@pytest.mark.parametrize(
    "make",
    [
        lambda: FixedInfo(game("Yahtzee-v0")),
        lambda: FixedInfo(MaskInObservation(game("YahtzeeVersus-v0"))),
        lambda: FixedInfo(gym.make("Yahtzee-v0", rules=HOUSE)),
    ],
)
def test_minari_records_infos_and_recovers_the_environment(make, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(make(), record_infos=True)
    for seed in range(2):
        (seen, info), over = env.reset(seed=seed), False
        while not over:
            mask = seen["action_mask"] if isinstance(seen, dict) else info["action_mask"]
            seen, _, over, _, info = env.step(env.action_space.sample(mask.astype(np.int8)))
    env.create_dataset("games-v0")
    dataset = minari.load_dataset("games-v0")
    episode, again = dataset[1], dataset.recover_environment()
    assert episode.infos["card"].shape == (len(episode) + 1, len(env.unwrapped.rules.boxes))
    assert episode.infos["score"][-1] == episode.rewards.sum()
    assert again.observation_space == dataset.observation_space
    again.reset(seed=1)
    replayed = [again.step(action) for action in episode.actions]
    assert [step[1] for step in replayed] == episode.rewards.tolist()
    np.testing.assert_equal(replayed[-1][4], info)


@pytest.mark.parametrize(
    ("example", "size", "rules"),
    [("clone_from_dataset", 300, "mini"), ("tianshou_dqn", 3200, "tiny")],
)
def test_the_example_learns(example, size, rules, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [example, str(size)])
    runpy.run_path(str(ROOT / f"examples/{example}.py"))
    regret = float(re.search(r"regret ([\d.]+)", capsys.readouterr().out)[1])
    assert regret < evaluate("random", 300, rules=rules)["agents"][0]["regret"] / 2
