"""What all the environments share: deep copies, warnings of illegal moves, and marked spaces."""

import copy
import json
import re
import warnings
import zipfile
from functools import partial

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

from any_game import HOUSE
from helpers import random_moves, snapshot
from yahtzee_agents import make_vec_env
from yahtzee_env import resolve_rules
from yahtzee_env.solver import RecordRegret, RecordRegretVector, Solver
from yahtzee_env.wrappers import (
    FixedInfo,
    FixedInfoTable,
    FixedInfoVector,
    MaskInObservation,
    MaskInObservationVector,
)

GAME = "base=tiny, upper_bonus=40"


def single(env_id="Yahtzee-v0", **settings):
    return gym.make(env_id, rules=GAME, **settings)


def batch(env_id="Yahtzee-v0", **settings):
    return gym.make_vec(env_id, 2, rules=GAME, **settings)


def table():
    return pettingzoo.make("aec", "yahtzee/table-v0", rules=GAME, players=3)


# How to make each, and its target and seats.
ENVS = {
    "single": (single, None, 1),
    "wrapped": (lambda: FixedInfo(MaskInObservation(RecordRegret(single()))), None, 1),
    "target": (lambda: single("YahtzeeTarget-v0", target=40), 40, 1),
    "versus": (lambda: single("YahtzeeVersus-v0", opponents=["random", "greedy"]), None, 3),
    "batch": (batch, None, 1),
    "wrapped batch": (
        lambda: FixedInfoVector(MaskInObservationVector(RecordRegretVector(batch()))),
        None,
        1,
    ),
    "target batch": (lambda: batch("YahtzeeTarget-v0", target=40), 40, 1),
    "versus batch": (lambda: batch("YahtzeeVersus-v0", opponents="random"), None, 2),
    "self-play": (lambda: batch("YahtzeeSelfPlay-v0", players=4), None, 4),
    "table": (table, None, 3),
    "wrapped table": (lambda: FixedInfoTable(table()), None, 3),
    "sb3": (lambda: make_vec_env(2, GAME), None, 1),
    "sb3 with regret": (lambda: make_vec_env(2, GAME, regret=True, target=40), 40, 1),
}
MAKERS = {name: make for name, (make, *_) in ENVS.items()} | {
    "text": lambda: single("YahtzeeText-v0"),
    "gymnasium's batch": lambda: gym.vector.SyncVectorEnv(
        [partial(gym.make, "YahtzeeTiny-v0")] * 2
    ),
    "sb3's batch": lambda: DummyVecEnv([single]),
}


def seeded(env, seed):
    if isinstance(env, VecEnv):
        env.seed(seed)
        env.reset()
    else:
        env.reset(seed=seed)
    return env


def step(env, action):
    """What is seen after this move in every game, as text."""
    if isinstance(env, pettingzoo.AECEnv):
        env.step(action)
        return str(env.last()[0])
    if isinstance(env.action_space, gym.spaces.Text):
        return env.step("Answer: roll all" if action == 0 else "")[0]
    return str(env.step(np.full(env.num_envs, action) if hasattr(env, "num_envs") else action)[0])


def dice_to_come(env):
    """Three turns, in each of which all the dice are rolled again before a box is scored."""
    return [step(env, action) for action in (0, 8, 0, 9, 0, 10)]


def positions(env):
    if members := getattr(env, "envs", None):
        return [positions(member) for member in members]
    games = env.unwrapped._games
    return [games.positions(game) for game in range(games.count)]


@pytest.mark.filterwarnings("ignore:An illegal action")
@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_deep_copy_keeps_the_position_and_rolls_other_dice_reproducibly(make):
    def futures(env):
        step(seeded(env, 1), 7)
        pickled, first, second = snapshot(env), copy.deepcopy(env), copy.deepcopy(env)
        copies = first, second, copy.deepcopy(first)
        assert all(positions(one) == positions(env) for one in copies)
        seen = [dice_to_come(one) for one in (*copies, env)]
        assert dice_to_come(pickled) == seen[-1]
        assert len(set(map(str, seen))) == 4
        assert dice_to_come(seeded(first, 5)) == dice_to_come(seeded(make(), 5))
        return seen

    env = make()
    assert futures(env) == futures(env) == futures(make())


@pytest.mark.parametrize("name", ["single", "batch", "table", "sb3"])
def test_a_deep_copy_made_before_the_first_reset_has_games_of_its_own(name):
    env = MAKERS[name]()
    twin = copy.deepcopy(env)
    env.reset(), twin.reset()
    assert dice_to_come(env) != dice_to_come(twin)


def test_a_move_tried_in_deep_copies_has_its_true_value_and_foretells_nothing():
    env, solver = gym.make("YahtzeeTiny-v0"), Solver("tiny")
    observation, _ = env.reset(seed=0)
    tried = solver.value([copy.deepcopy(env).step(0)[0] for _ in range(400)])
    assert abs(tried.mean() - solver.move_values(observation)[0]) < 4 * tried.std() / 400**0.5
    foretold = []
    for seed in range(200):
        env.reset(seed=seed)
        foretold.append((copy.deepcopy(env).step(0)[0] == env.step(0)[0]).all())
    assert np.mean(foretold) < 0.25  # two rolls of three three-sided dice agree in 93 of 729


@pytest.mark.parametrize(
    "make",
    [
        single,
        batch,
        lambda: batch(autoreset_mode="same_step"),
        lambda: batch(max_episode_steps=4),
        MAKERS["self-play"],
    ],
)
def test_a_learner_is_told_its_share_of_illegal_moves_at_intervals_that_double(make):
    env, random = make(), np.random.default_rng(0)
    masks, ended, moves, illegal, intervals = env.reset(seed=0)[1]["action_mask"], False, 0, 0, []
    while len(intervals) < 4:
        actions = random_moves(masks | (random.random() < 0.5), random)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            _, _, terminated, truncated, info = env.step(actions)
        moves += actions.size - np.sum(ended)
        illegal += np.sum(info["illegal_action"])
        if caught:
            told = f"{illegal:,} of the last {moves:,} ({100 * illegal / moves:.3g}%)"
            assert re.search(f"{re.escape(told)}.*MaskablePPO", str(caught[0].message))
            intervals.append(moves)
            moves = illegal = 0
        ended = (terminated | truncated) & ("final_obs" not in info)
        if make is single and ended:
            info, ended = env.reset()[1], False
        masks = info["action_mask"]
    assert np.allclose(intervals, [0, 1000, 2000, 4000], rtol=0, atol=50)


def test_sb3s_batch_keeps_telling_a_learner_of_its_illegal_moves():
    env = seeded(make_vec_env(500, "tiny"), 0)
    with pytest.warns(UserWarning, match="MaskablePPO") as caught:
        [step(env, 7) for _ in range(4)]  # the first box, which only the first move may score
    told = [re.search(r"moves: (.*?)\. ", str(one.message))[1] for one in caught]
    assert told == ["500 of the last 1,000 (50%)", "1,000 of the last 1,000 (100%)"]


@pytest.mark.parametrize(("make", "target", "seats"), ENVS.values(), ids=ENVS)
def test_every_observation_space_is_marked_with_its_game(make, target, seats):
    env = make()
    space = env.observation_space
    spaces = [space("player_1") if callable(space) else space]
    spaces += [env.single_observation_space] if hasattr(env, "single_action_space") else []
    for space in spaces:
        assert (space.rules, space.target, space.seats) == (GAME, target, seats)


def test_a_space_of_changed_observations_has_no_mark():
    env = MaskInObservation(gym.wrappers.NormalizeObservation(single()))
    assert not hasattr(env.observation_space, "rules")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "policy", "mark"),
    [
        (single, "MlpPolicy", (GAME, None, 1)),
        (MAKERS["versus"], "MlpPolicy", (GAME, None, 3)),
        (lambda: MaskInObservation(single()), "MultiInputPolicy", (GAME, None, 1)),
        (lambda: VecNormalize(make_vec_env(2, HOUSE, target=9)), "MlpPolicy", (HOUSE, 9, 1)),
    ],
)
def test_an_sb3_zip_shows_the_mark_without_unpickling(make, policy, mark):
    PPO(policy, make()).save("model.zip")
    with zipfile.ZipFile("model.zip") as file:
        space = json.loads(file.read("data"))["observation_space"]
    assert resolve_rules(space["rules"]) == resolve_rules(mark[0])
    assert (space["target"], space["seats"]) == mark[1:]
