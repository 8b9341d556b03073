import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from helpers import box, card_without, random_moves, snapshot
from yahtzee_agents import make_vec_env
from yahtzee_env import Position


def assert_same_infos(ours, theirs):
    assert ours.keys() == theirs.keys()
    for key in ours:
        if isinstance(ours[key], dict):
            assert_same_infos(ours[key], theirs[key])
        elif key == "final_obs":
            np.testing.assert_equal(list(ours[key]), list(theirs[key]))
        else:
            np.testing.assert_array_equal(ours[key], theirs[key], key)


@pytest.mark.slow
@pytest.mark.parametrize("env_id", ["Yahtzee-v0", "YahtzeeVersus-v0"])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("most_steps", [None, 1, 29])
def test_the_native_batch_equals_gymnasiums_batch_of_single_envs(env_id, mode, most_steps):
    settings = {"rules": "official", "illegal_action": "raise", "max_episode_steps": most_steps}
    if env_id == "YahtzeeVersus-v0":
        settings["opponents"] = ["expert", "random"]
    native = gym.make_vec(env_id, 4, autoreset_mode=mode, **settings)
    singles = gym.make_vec(env_id, 4, "sync", {"autoreset_mode": mode}, **settings)
    assert native.metadata["autoreset_mode"] == mode
    ours, theirs = native.reset(seed=[7, 0, 7, 3]), singles.reset(seed=[7, 0, 7, 3])
    random, games_ended = np.random.default_rng(0), 0
    for _ in range(120):
        np.testing.assert_equal(ours[:-1], theirs[:-1])
        # Gymnasium leaves this key out of the rows that have just been reset.
        flags = ("illegal_action", "_illegal_action")
        assert_same_infos(
            *({k: v for k, v in s[-1].items() if k not in flags} for s in (ours, theirs))
        )
        actions = random_moves(ours[-1]["action_mask"], random)
        ours, theirs = native.step(actions), singles.step(actions)
        games_ended += (ours[2] | ours[3]).sum()
    assert games_ended >= 8


def test_slot_0_plays_the_single_envs_games_in_every_adapter_and_batch_size():
    single, random = gym.make("Yahtzee-v0"), np.random.default_rng(0)
    batch, sb3 = gym.make_vec("Yahtzee-v0", 9, autoreset_mode="same_step"), make_vec_env(9)
    sb3.seed(4)
    observation, (observations, info) = single.reset(seed=4)[0], batch.reset(seed=4)
    np.testing.assert_array_equal(sb3.reset(), observations)
    for _ in range(100):
        np.testing.assert_array_equal(observation, observations[0])
        np.testing.assert_array_equal(sb3.env_method("action_masks"), info["action_mask"])
        actions = random_moves(info["action_mask"], random)
        observation, reward, over, _, last = single.step(actions[0])
        observations, rewards, dones, _, info = batch.step(actions)
        *arrays, infos = sb3.step(actions)
        np.testing.assert_equal(arrays, [observations, rewards, dones])
        assert (reward, over) == (rewards[0], dones[0])
        if over:
            np.testing.assert_array_equal(infos[0]["terminal_observation"], observation)
            assert infos[0]["episode"]["r"] == infos[0]["score"] == last["score"]
            observation = single.reset()[0]


@pytest.mark.parametrize("bad", [box("ones"), 44, -1])
def test_a_batch_checks_every_action_before_it_changes_any_game(bad):
    envs = gym.make_vec("Yahtzee-v0", 3, illegal_action="raise")
    envs.reset(seed=0, options={"card": {"ones": 1}})
    twin = snapshot(envs)
    with pytest.raises(ValueError, match=str(bad)):
        envs.step(np.array([0, box("twos"), bad]))
    with pytest.raises(ValueError, match="shape"):
        envs.step(np.array([0, 0]))
    np.testing.assert_equal(envs.step(np.zeros((3, 1), int)), twin.step(np.zeros(3, int)))


def test_the_step_after_a_games_end_ignores_its_action_even_under_raise():
    envs = gym.make_vec("Yahtzee-v0", 2, illegal_action="raise")
    envs.reset(seed=0, options={"card": card_without("chance")})
    *_, over, _, info = envs.step([box("chance"), 0])
    assert over.tolist() == info["_card"].tolist() == [True, False]
    _, rewards, over, _, info = envs.step([box("ones"), 0])
    assert (rewards[0], over[0], info["score"][0], info["rolls_left"][0]) == (0, False, 0, 2)


def test_without_autoreset_only_the_chosen_games_restart():
    envs = gym.make_vec("Yahtzee-v0", 2, autoreset_mode=AutoresetMode.DISABLED)
    envs.reset(seed=0, options={"card": card_without("chance")})
    envs.step([box("chance")] * 2)
    assert envs.step([0, 0])[2].all()
    _, info = envs.reset(options={"reset_mask": np.array([False, True])})
    assert info["action_mask"].any(axis=1).tolist() == [False, True]


def test_no_array_is_reused_between_steps():
    envs, sb3 = gym.make_vec("Yahtzee-v0", 2), make_vec_env(2)
    envs.reset(seed=0)
    sb3.reset()
    for env in (envs, sb3):
        first = env.step(np.array([0, 31]))
        kept = copy.deepcopy(first)
        env.step(np.array([32, 32]))
        np.testing.assert_equal(first, kept)


def test_a_pickled_batch_goes_on_identically():
    envs = gym.make_vec("Yahtzee-v0", 3)
    envs.reset(seed=1)
    twin = pickle.loads(pickle.dumps(envs))
    np.testing.assert_equal(envs.step([1, 2, 33]), twin.step([1, 2, 33]))


def test_gymnasiums_episode_statistics_work_on_the_batch():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec("Yahtzee-v0", 3))
    envs.reset(seed=0)
    for action in range(31, 44):
        info = envs.step(np.full(3, action))[4]
    assert info["episode"]["r"].tolist() == info["score"].tolist()


@pytest.mark.parametrize("count", [0, 10**9])
def test_a_batch_past_the_limits_is_refused(count):
    with pytest.raises(ValueError, match="num_envs must be a whole number from 1 to 1,000,000"):
        gym.make_vec("Yahtzee-v0", count)


@pytest.mark.slow
def test_spawned_subprocesses_play_the_same_games():
    settings = {"vectorization_mode": "async", "vector_kwargs": {"context": "spawn"}}
    spawned = gym.make_vec("yahtzee_env:Yahtzee-v0", 2, **settings)
    try:
        observations = spawned.reset(seed=[1, 2])[0]
    finally:
        spawned.close()
    np.testing.assert_array_equal(observations, gym.make_vec("Yahtzee-v0", 2).reset(seed=[1, 2])[0])


def test_a_position_starts_every_game_of_a_batch():
    _, info = gym.make_vec("Yahtzee-v0", 2).reset(options=Position([1, 2, 3, 4, 6]))
    assert info["dice"].tolist() == [[1, 2, 3, 4, 6]] * 2
