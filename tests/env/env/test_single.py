import json
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from helpers import EVERY_RULES, ROOT, box, card_without, python, snapshot, start
from yahtzee_env import BOXES, OBSERVATION_SIZE, OBSERVATION_SLICES, Rules, decode_observation
from yahtzee_env.game.presets import ENV_IDS

IDS = ["Yahtzee-v0", "YahtzeeVersus-v0"]


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize("rules", ["classic", "official"])
def test_both_checkers_pass_without_warnings_of_their_own(env_id, rules):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "An illegal action was replaced")
        check_env(gym.make(env_id, rules=rules).unwrapped)
        sb3_check_env(gym.make(env_id, rules=rules))


PLAYTHROUGHS = {
    name: record
    for file in ROOT.glob("tests/released/**/playthroughs.json")
    for name, record in json.loads(file.read_text()).items()
}


@pytest.mark.parametrize(
    "name", ["classic", "official", "versus", *ENV_IDS.values(), "house", "target", "tiny target"]
)
def test_a_recorded_playthrough_never_changes(name):
    record = PLAYTHROUGHS[name]
    env = gym.make(record["id"], **record["arguments"])
    observation, info = env.reset(seed=record["seed"])
    for step in record["steps"]:
        np.testing.assert_allclose(observation, step["observation"], atol=1e-4)
        assert "".join(map(str, info["action_mask"])) == step["mask"]
        observation, reward, over, _, info = env.step(step["action"])
        assert reward == step["reward"]
    assert over
    assert info["score"] == record["score"]


def test_spaces_are_the_same_under_every_rules():
    spaces = [gym.make("Yahtzee-v0", rules=rules).observation_space for rules in EVERY_RULES]
    assert all(space == spaces[0] for space in spaces)
    assert spaces[0].shape == (OBSERVATION_SIZE,) == (123,)
    assert gym.make("Yahtzee-v0").action_space == gym.spaces.Discrete(44)


def test_each_slice_of_the_observation_holds_its_documented_values():
    card = {"ones": 2, "sixes": 24, "yahtzee": 50}
    _, observation, _ = start(dice=[5, 4, 4, 6, 4], rolls_left=1, card=card, yahtzee_bonuses=1)
    part = {name: observation[where] for name, where in OBSERVATION_SLICES.items()}
    assert part["counts"].reshape(6, 5).sum(axis=1).tolist() == [0, 0, 0, 3, 1, 1]
    assert part["upper_buckets"].tolist() == [1, 1, 1, 0, 0, 0, 0, 0, 0]
    assert part["upper_par"] * 21 == pytest.approx([5])
    assert part["upper_needs"] * 6 == pytest.approx([0, 1, 2, 2, 2, 0])
    assert part["turns_left"] * 13 == pytest.approx([10])
    seen = decode_observation(observation)
    assert (seen.dice, seen.rolls_left, seen.upper_total) == ((4, 4, 4, 5, 6), 1, 26)
    assert seen.open_boxes == tuple(name for name in BOXES if name not in card)
    assert seen.yahtzee_bonuses_left == 2


def test_the_yahtzee_bonuses_left_are_capped_by_the_turns_left():
    def left(card):
        return decode_observation(start("official", card=card)[1]).yahtzee_bonuses_left

    assert [left({}), left({"yahtzee": 0}), left({"yahtzee": 50})] == [0, 0, 12]
    assert left(card_without("ones", "twos", yahtzee=50)) == 2


def test_masks_have_the_types_that_each_library_wants():
    env, _, info = start(rolls_left=0)
    assert info["action_mask"].dtype == np.int8
    assert env.action_space.sample(info["action_mask"]) >= 31
    assert env.unwrapped.action_masks().dtype == bool
    assert env.unwrapped.action_masks().tolist() == info["action_mask"].astype(bool).tolist()


def test_the_score_includes_the_starting_card_and_rewards_do_not():
    card = card_without("chance", fours=20, fives=25, sixes=30, yahtzee=50)
    env, _, info = start(dice=[1, 2, 3, 4, 6], card=card, yahtzee_bonuses=2)
    assert info["score"] == 75 + 35 + 50 + 200
    _, reward, over, _, info = env.step(box("chance"))
    assert (reward, over, info["score"]) == (16, True, 376)
    assert info["card"] == card | {"chance": 16}
    assert (info["upper_bonus"], info["yahtzee_bonuses"]) == (35, 2)
    assert not info["action_mask"].any()
    assert not info["dice"].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"card": card_without()}, "card is full"),
        ({"card": {"twos": 3}}, "twos cannot hold 3"),
        ({"card": {"chance": 0}}, "chance cannot hold 0"),
        ({"card": {"full_house": 24}}, "full_house cannot hold 24"),
        ({"card": {"ones": 2.5}}, "ones must be a whole number"),
        ({"card": {"Ones": 1, "ones": 1}}, "ones twice"),
        ({"card": {"chanse": 9}}, "Did you mean 'chance'"),
        ({"dice": [1, 2, 3]}, "5 dice"),
        ({"dice": [1, 2, 3, 4, 7]}, "1 to 6"),
        ({"rolls_left": 3}, "rolls_left"),
        ({"yahtzee_bonuses": 1}, "50 in the yahtzee box"),
        ({"card": {"yahtzee": 50}, "yahtzee_bonuses": 1}, "each one fills a box"),
        ({"card": card_without("ones", yahtzee=50), "yahtzee_bonuses": 4}, "at most 3"),
        ({"dices": [1] * 5}, "Did you mean 'dice'"),
    ],
)
def test_an_impossible_position_is_refused_and_the_game_goes_on(options, message):
    env, *_ = start()
    twin = snapshot(env)
    with pytest.raises(ValueError, match=message):
        env.reset(seed=5, options=options)
    assert data_equivalence(env.step(0), twin.step(0))


def test_fallback_scores_the_first_box_allowed_and_warns_of_the_first():
    env = gym.make("Yahtzee-v0", rules="official")
    env.reset(options={"dice": [4] * 5, "rolls_left": 0, "card": {"yahtzee": 0}})
    with pytest.warns(UserWarning, match="illegal action") as caught:
        steps = [env.step(box("yahtzee")), env.step(box("yahtzee")), env.step(0)]
    assert len(caught) == 1
    assert steps[0][1] == 20
    assert [step[4]["illegal_action"] for step in steps] == [True, True, False]


def test_raise_names_the_move_and_leaves_the_game_as_it_was():
    env, *_ = start(card={"full_house": 25})
    twin = snapshot(env)
    with pytest.raises(ValueError, match=r"action 39 \(score in full_house\)"):
        env.step(box("full_house"))
    assert data_equivalence(env.step(3), twin.step(3))


@pytest.mark.parametrize("action", [-1, 44, 2**70, 1.0, "3", None, True, [1, 2]])
def test_an_action_outside_the_space_always_raises(action):
    env = gym.make("Yahtzee-v0").unwrapped
    env.reset()
    with pytest.raises(ValueError, match="action"):
        env.step(action)


@pytest.mark.parametrize(
    "action", [np.int64(7), np.uint8(7), np.uint64(7), np.array(7), np.array([7])]
)
def test_seed_0_and_numpy_actions_work_like_any_other(action):
    assert data_equivalence(start(seed=0)[0].step(action), start(seed=0)[0].step(7))


def test_unseeded_resets_give_different_games():
    def opening(env, **seed):
        return [env.reset(**seed)[1]["dice"].tolist()] + [
            env.step(0)[4]["dice"].tolist() for _ in "12"
        ]

    env = gym.make("Yahtzee-v0")
    games = [opening(env), opening(gym.make("Yahtzee-v0")), opening(env, seed=0), opening(env)]
    assert len(set(map(str, games))) == 4


@pytest.mark.parametrize("env_id", IDS)
def test_a_pickle_made_in_mid_game_goes_on_identically(env_id):
    env = gym.make(env_id)
    env.reset(seed=3)
    env.step(5)
    twin = snapshot(env)
    for name in BOXES:
        assert data_equivalence(env.step(box(name)), twin.step(box(name)))
    assert data_equivalence(env.reset(), twin.reset())


@pytest.mark.slow
def test_the_module_form_of_the_id_needs_no_import_and_brings_no_torch():
    code = """
import sys, gymnasium as gym
env = gym.make("yahtzee_env:Yahtzee-v0"); env.reset(seed=0); env.step(0)
print([name for name in ("torch", "yahtzee_agents") if name in sys.modules])"""
    assert python(code).stdout.strip() == "[]"


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize("rules", [Rules("free", None), Rules("none", 0)], ids=str)
def test_rules_round_trip_through_a_specs_json(env_id, rules):
    spec = gym.envs.registration.EnvSpec.from_json(gym.make(env_id, rules=rules).spec.to_json())
    assert gym.make(spec).unwrapped.rules == rules


@pytest.mark.parametrize("env_id", IDS)
def test_gymnasiums_class_is_a_direct_base_as_skrl_needs(env_id):
    assert gym.Env in type(gym.make(env_id).unwrapped).__bases__
    assert gym.vector.VectorEnv in type(gym.make_vec(env_id)).__bases__
