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
from tianshou.algorithm import DQN, MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.algorithm.random import MARLRandomDiscreteMaskedOffPolicyAlgorithm
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "size", "rules"),
    [("clone_from_dataset", 300, "mini"), ("tianshou_dqn", 3200, "tiny")],
)
def test_the_example_learns(example, size, rules, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [example, str(size)])
    runpy.run_path(str(ROOT / f"examples/{example}.py"))
    regret = float(re.search(r"regret ([\d.]+)", capsys.readouterr().out)[1])
    assert regret < evaluate("random", 300, rules=rules)["agents"][0]["regret"] / 2
