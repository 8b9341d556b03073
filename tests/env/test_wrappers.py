import copy
import pickle

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test

from helpers import random_moves
from yahtzee_env.solver import RecordRegret, RecordRegretVector
from yahtzee_env.support.errors import InputError
from yahtzee_env.wrappers import (
    FixedInfo,
    FixedInfoTable,
    FixedInfoVector,
    MaskInObservation,
    MaskInObservationVector,
)

HOUSE = {"dice": 2, "faces": 3, "rolls": 1, "boxes": {"z/é": {}, "score": {"alike": [2]}}}
GAMES = [
    ("Yahtzee-v0", {"rules": "tiny"}),
    ("Yahtzee-v0", {"rules": HOUSE}),
    ("YahtzeeVersus-v0", {"rules": "tiny", "opponents": "greedy"}),
]
MODES = list(gym.vector.AutoresetMode)


def form(info):
    return {
        key: form(value) if isinstance(value, dict) else (value.dtype, value.shape)
        for key, value in info.items()
    }


@pytest.mark.parametrize(("name", "settings"), GAMES)
@pytest.mark.parametrize("order", [1, -1])
def test_a_wrapped_game_plays_the_same_and_its_infos_have_a_fixed_structure(name, settings, order):
    bare, env = gym.make(name, **settings), gym.make(name, **settings)
    for wrapper in (MaskInObservation, FixedInfo)[::order]:
        env = wrapper(env)
    env = gym.make(EnvSpec.from_json(env.spec.to_json()))
    (plain, told), (seen, info) = bare.reset(seed=1), env.reset(seed=1)
    first, over, random = form(info), False, np.random.default_rng(0)
    while not over:
        assert not info["card"].any()
        action = random_moves(seen["action_mask"], random)
        plain, reward, over, _, told = bare.step(action)
        seen, *results, info = env.step(action)
        assert seen in env.observation_space
        assert (seen["observation"] == plain).all()
        assert (seen["action_mask"] == told.pop("action_mask")).all()
        assert (results, form(info)) == ([reward, over, False], first)
    assert info.pop("card").tolist() == list(told.pop("card").values())
    np.testing.assert_equal(info, told)


def test_the_keys_can_be_chosen_and_survive_json_copies_and_the_checker():
    env = FixedInfo(MaskInObservation(gym.make("YahtzeeTiny-v0"), "obs", "mask"))
    env = gym.make(EnvSpec.from_json(env.spec.to_json()))
    seen, _ = env.reset(seed=0)
    assert (sorted(seen), seen["mask"].dtype) == (["mask", "obs"], bool)
    assert sorted(copy.deepcopy(env).step(0)[0]) == ["mask", "obs"]
    np.testing.assert_equal(pickle.loads(pickle.dumps(env)).step(0), env.step(0))
    with pytest.warns(UserWarning, match="different from the unwrapped"):
        check_env(env, skip_render_check=True)


def test_fixed_infos_keep_regret_and_drop_other_wrappers_occasional_keys():
    env = FixedInfo(gym.wrappers.RecordEpisodeStatistics(RecordRegret(gym.make("YahtzeeTiny-v0"))))
    infos, over = [env.reset(seed=0)[1]], False
    while not over:
        *_, over, _, info = env.step(infos[-1]["action_mask"].nonzero()[0][-1])
        infos.append(info)
    assert all(form(info) == form(infos[0]) for info in infos)
    assert infos[-1]["game_regret"] == pytest.approx(sum(info["regret"] for info in infos))
    assert infos[-1]["game_regret"] > 1


def batch(name, settings, mode, native):
    settings = settings | {"illegal_action": "raise"}
    if native:
        return gym.make_vec(name, 3, autoreset_mode=mode, **settings)
    return gym.make_vec(name, 3, "sync", {"autoreset_mode": mode}, **settings)


@pytest.mark.parametrize(("name", "settings"), GAMES)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("order", "native"), [(1, True), (-1, True), (1, False)])
def test_a_wrapped_batch_is_the_same_in_every_reset_mode(name, settings, mode, order, native):
    bare, envs = (RecordRegretVector(batch(name, settings, mode, native)) for _ in range(2))
    for wrapper in (MaskInObservationVector, FixedInfoVector)[::order]:
        envs = wrapper(envs)
    bare.reset(seed=0)
    seen, info = envs.reset(seed=0)
    first, random, games_ended = form(info), np.random.default_rng(0), 0
    for _ in range(25):
        actions = random_moves(seen["action_mask"], random)
        plain, _, over, _, told = bare.step(actions)
        seen, _, _, _, info = envs.step(actions)
        assert form(info) == first
        assert seen in envs.observation_space
        np.testing.assert_equal(seen, {"observation": plain, "action_mask": told["action_mask"]})
        assert (info["regret"] == told["regret"]).all()
        final, last = info.get("final_info", info), told.get("final_info", told)
        assert (final["_card"] == over).all()
        for game in over.nonzero()[0]:
            games_ended += 1
            assert final["card"][game].sum() + final["upper_bonus"][game] == last["score"][game]
            if "final_obs" in told:
                expected = {"observation": told["final_obs"][game], "action_mask": False}
                np.testing.assert_equal(info["final_obs"][game], expected)
        if mode.name == "DISABLED" and over.any():
            bare.reset(options={"reset_mask": over})
            seen, info = envs.reset(options={"reset_mask": over})
            assert form(info) == first
    assert games_ended >= 3


def test_fixed_infos_of_single_games_batch_as_numbers():
    envs = gym.make_vec("YahtzeeTiny-v0", 2, "sync", wrappers=[FixedInfo])
    assert envs.reset(seed=0)[1]["illegal_action"].dtype == bool


@pytest.mark.filterwarnings("ignore")
def test_the_tables_infos_have_the_same_structure_for_every_player():
    table = FixedInfoTable(pettingzoo.make("aec", "yahtzee/table-v0", rules="tiny", players=3))
    table.reset(seed=0)
    for seat, agent in enumerate(table.agents):
        table.action_space(agent).seed(seat)
    first, cards = form(table.infos["player_0"]), 0
    assert "action_mask" not in first
    for agent in table.agent_iter():
        assert all(form(info) == first for info in table.infos.values())
        seen, _, over, _, info = table.last()
        if over:
            cards += info["card"].sum() + info["upper_bonus"] == info["score"] > 0
        table.step(None if over else table.action_space(agent).sample(seen["action_mask"]))
    assert cards == 3
    api_test(table)


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda: FixedInfo(gym.make("CartPole-v1")), "needs a Yahtzee"),
        (lambda: MaskInObservationVector(gym.make_vec("CartPole-v1", 2, "sync")), "needs a Yah"),
        (lambda: FixedInfo(gym.make_vec("YahtzeeTiny-v0")), "use FixedInfoVector"),
        (lambda: FixedInfoVector(gym.make("YahtzeeTiny-v0")), r"use FixedInfo\)"),
        (lambda: FixedInfoTable(gym.make("YahtzeeTiny-v0")), "PettingZoo table"),
        (lambda: MaskInObservation(MaskInObservation(gym.make("YahtzeeTiny-v0"))), "already"),
        (lambda: MaskInObservation(gym.make("YahtzeeTiny-v0"), "a", "a"), "must differ"),
    ],
)
def test_wrapping_the_wrong_kind_of_env_is_refused_with_the_cause(wrap, message):
    with pytest.raises(InputError, match=message):
        wrap()
