import copy
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium.wrappers import vector as gym_wrappers

from any_game import HOUSE
from helpers import random_moves, snapshot
from yahtzee_env import InputError
from yahtzee_env.solver import RecordRegretVector, Solver
from yahtzee_env.wrappers import FixedInfoVector, MaskInObservationVector

make = partial(gym.make_vec, "YahtzeeSelfPlay-v0")
make_table = partial(pettingzoo.make, "aec", "yahtzee/table-v0")
TWO_BOXES = {"dice": 1, "faces": 2, "rolls": 2, "boxes": {"a": {}, "b": {"shows": [2]}}}


def row(info, slot):
    """One slot's part of a batch's info."""
    return {
        key: row(values, slot) if isinstance(values, dict) else values[slot]
        for key, values in info.items()
        if key[0] != "_" and info[f"_{key}"][slot]
    }


def assert_shows(table, agent, observation, info):
    np.testing.assert_array_equal(observation, table.observe(agent)["observation"])
    assert f"player_{info['current_player']}" == agent
    assert info["scores"].tolist() == [one["score"] for one in table.infos.values()]
    for key in table.infos[agent].keys() - {"illegal_action"}:
        np.testing.assert_equal(info[key], table.infos[agent][key], key)


@pytest.mark.parametrize("mode", ["next_step", "same_step", "disabled"])
@pytest.mark.parametrize(
    ("rules", "players", "reward", "steps"),
    [
        ("official", 2, "win", 160),
        ("tiny", 8, "win", 250),
        (HOUSE, 3, "points", 130),
        (TWO_BOXES, 3, "win", 60),
    ],
    ids=["official", "tiny", "house", "many ties"],
)
def test_a_slot_plays_the_tables_games(mode, rules, players, reward, steps):
    settings = {"rules": rules, "players": players, "reward": reward, "illegal_action": "raise"}
    envs, table = make(3, autoreset_mode=mode, **settings), make_table(**settings)
    (observations, info), random, games = envs.reset(seed=[1, 5, 2]), np.random.default_rng(0), 0
    table.reset(seed=5)
    for _ in range(steps):
        mover = table.agent_selection
        assert_shows(table, mover, observations[1], row(info, 1))
        actions = random_moves(info["action_mask"], random)
        observations, rewards, over, truncated, info = envs.step(actions)
        table.step(actions[1])
        assert observations in envs.observation_space
        assert info["rewards"][1] == pytest.approx(list(table.rewards.values()))
        assert rewards[1] == pytest.approx(table.rewards[mover])
        assert (over[1], truncated[1]) == (table.terminations[mover], False)
        if not over[1]:
            continue
        last = row(info, 1)
        final = last.get("final_obs", observations[1]), last.get("final_info", last)
        assert_shows(table, f"player_{(int(mover[-1]) + 1) % players}", *final)
        np.testing.assert_array_equal(final[1]["rewards"], info["rewards"][1])
        if mode != "same_step":
            observations, rewards, _, _, info = envs.step(random_moves(info["action_mask"], random))
            assert rewards[1] == info["rewards"][1].sum() == 0
        if mode == "disabled":
            observations, info = envs.reset(options={"reset_mask": over})
        table.reset()
        games += 1
    assert games >= 2


@pytest.mark.filterwarnings("ignore:An illegal action")
def test_a_limit_that_no_game_reaches_changes_nothing():
    # A limit takes the step off its one-kernel path.
    usual, limited = (make(20, players=3, rules="tiny", max_episode_steps=n) for n in (None, 99))
    np.testing.assert_equal(usual.reset(seed=0), limited.reset(seed=0))
    for actions in np.random.default_rng(0).integers(12, size=(80, 20)):
        np.testing.assert_equal(usual.step(actions), limited.step(actions))


def test_with_one_seed_slot_0_has_the_tables_game_and_any_seat_may_start():
    (observations, info), table = make(40, players=3).reset(seed=7), make_table(players=3)
    table.reset(seed=7)
    assert_shows(table, table.agent_selection, observations[0], row(info, 0))
    assert set(info["current_player"]) == {0, 1, 2}


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_a_truncated_game_pays_no_win_and_is_replaced(mode):
    envs = make(4, rules="tiny", autoreset_mode=mode, max_episode_steps=9, illegal_action="raise")
    envs.reset(seed=0)
    for turn in range(9):
        _, _, over, truncated, info = envs.step([7 + turn // 2] * 4)
    assert (over.any(), truncated.all(), info["rewards"].any()) == (False, True, False)
    assert info.get("final_info", info)["scores"].any()
    if mode == "next_step":
        info = envs.step([11] * 4)[4]  # this would have ended the game
    assert not info["scores"].any()
    assert not info["rewards"].any()
    assert info["action_mask"].all()


@pytest.mark.parametrize(("bad", "cause"), [(31, "Illegal action 31.*ones"), (44, "not 44")])
def test_a_refused_action_changes_no_game(bad, cause):
    envs = make(8, illegal_action="raise")
    movers = envs.reset(seed=0)[1]["current_player"]
    for action in (31, 32):
        envs.step([action] * 8)
    twin, last_of_seat_1 = pickle.loads(pickle.dumps(envs)), np.flatnonzero(movers)[-1]
    with pytest.raises(InputError, match=cause):
        envs.step(np.where(np.arange(8) == last_of_seat_1, bad, 33))
    np.testing.assert_equal(envs.step([0] * 8), twin.step([0] * 8))


def test_an_illegal_move_scores_the_movers_first_allowed_box():
    envs = make(8)
    envs.reset(seed=0)
    for action in (31, 32):
        envs.step([action] * 8)
    twin = snapshot(envs)
    with pytest.warns(UserWarning, match="illegal action"):
        observations, *_, info = envs.step([31] * 8)
    assert info["illegal_action"].all()
    np.testing.assert_array_equal(observations, twin.step([32] * 8)[0])


def test_no_array_is_reused_between_steps_and_reset_pays_nothing():
    envs = make(4, reward="points")
    envs.reset(seed=0)
    first = envs.step([43] * 4)
    kept = copy.deepcopy(first)
    envs.step([43] * 4)
    assert not envs.reset(seed=1)[1]["rewards"].any()
    np.testing.assert_equal(first, kept)


def test_gymnasiums_wrappers_take_the_movers_reward():
    pytest.importorskip("gymnasium", "1.2.2")  # before it, these wrappers fail together on any env
    envs = gym_wrappers.RecordEpisodeStatistics(make(3, rules="tiny", reward="points"))
    envs = gym_wrappers.DictInfoToList(gym_wrappers.NormalizeReward(envs))
    envs.reset(seed=0)
    for turn in range(10):
        _, rewards, _, _, infos = envs.step(np.full(3, 7 + turn // 2))
    assert rewards.shape == (3,)
    assert [info["episode"]["r"] for info in infos] == [info["scores"].sum() for info in infos]


def test_our_wrappers_keep_the_seats_infos_and_grade_whoever_moves():
    envs = RecordRegretVector(make(8, rules="tiny", autoreset_mode="same_step"))
    envs, random = FixedInfoVector(MaskInObservationVector(envs)), np.random.default_rng(0)
    (seen, _), solver, wins, games = envs.reset(seed=0), Solver("tiny"), 0, 0
    for _ in range(40):
        actions = random_moves(seen["action_mask"], random)
        regret = solver.regret(seen["observation"], actions)
        seen, _, over, _, info = envs.step(actions)
        np.testing.assert_allclose(info["regret"], regret, atol=1e-4)
        wins, games = wins + info["rewards"].sum(), games + over.sum()
    assert wins == games >= 8


def test_a_game_is_drawn_as_the_table_draws_it():
    envs, table = make(1, render_mode="ansi"), make_table(render_mode="ansi")
    for env in (envs, table):
        env.reset(seed=0)
        env.step(43)
    assert envs.render() == (table.render(),)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: make(2, players=1), "players must be a whole number from 2 to 8"),
        (lambda: make(2, players=9), "players must be a whole number from 2 to 8"),
        (lambda: make(2, reward="lead"), "reward"),
        (lambda: make(2).reset(options={"dice": [1] * 5}), "starts from empty cards"),
        (lambda: make(2, vectorization_mode="sync"), "only a native batch"),
        (lambda: gym.make("YahtzeeSelfPlay-v0"), "use gym.make_vec"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
