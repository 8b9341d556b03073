import gymnasium as gym
import numpy as np
import pytest

from helpers import box, card_without, snapshot, start
from yahtzee_env import decode_observation

LAST_TURN = {"card": card_without("chance"), "dice": [1, 2, 3, 4, 6], "rolls_left": 0}
SECOND_TURN = {"card": {"ones": 3}, "rolls_left": 1}


def boxes_open(observations):
    return [len(decode_observation(one).open_boxes) for one in np.atleast_2d(observations)]


@pytest.mark.filterwarnings("ignore:An illegal action")
@pytest.mark.parametrize("mode", ["next_step", "same_step"])
@pytest.mark.parametrize(("repeat", "after"), [(True, 1), (False, 13)])
def test_each_slot_starts_from_its_own_position_once_or_every_time(mode, repeat, after):
    envs = gym.make_vec("Yahtzee-v0", 3, autoreset_mode=mode)
    options = {"positions": [LAST_TURN, None, SECOND_TURN], "repeat": repeat}
    observations, info = envs.reset(seed=0, options=options)
    assert (boxes_open(observations), info["rolls_left"].tolist()) == ([1, 13, 12], [0, 2, 1])
    observations, rewards, over, *_ = envs.step([box("chance"), 0, 0])
    assert (rewards[0], over.tolist()) == (16, [True, False, False])
    if mode == "next_step":
        observations = envs.step([0, 0, 0])[0]
    assert boxes_open(observations)[0] == after


def test_a_repeated_start_lasts_through_plain_resets_with_new_dice_until_another_is_given():
    env = gym.make("Yahtzee-v0")
    env.reset(seed=0, options=SECOND_TURN | {"repeat": True})
    seen = [decode_observation(env.reset()[0]) for _ in range(5)]
    assert {(len(one.open_boxes), one.rolls_left) for one in seen} == {(12, 1)}
    assert len({one.dice for one in seen}) > 1
    assert boxes_open(env.reset(options=LAST_TURN)[0]) + boxes_open(env.reset()[0]) == [1, 13]
    env.reset(options=SECOND_TURN | {"repeat": True})
    assert boxes_open(env.reset(options={"repeat": False})[0]) == [13]


def test_a_partial_reset_changes_the_starts_of_its_own_slots_alone():
    envs = gym.make_vec("Yahtzee-v0", 2)
    envs.reset(seed=0, options=SECOND_TURN | {"repeat": True})
    envs.reset(options=LAST_TURN | {"repeat": True, "reset_mask": np.array([False, True])})
    assert boxes_open(envs.reset()[0]) == [12, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positions": [None]}, "Expected 2 positions"),
        ({"positions": [None, {"card": {"twos": 3}}]}, "Position 1: The box twos cannot hold 3"),
        ({"positions": [None, 7]}, "Position 1"),
        ({"positions": [None, None], "dice": [1] * 5}, "not both"),
    ],
)
def test_invalid_starts_are_refused_and_change_no_game(options, message):
    envs = gym.make_vec("Yahtzee-v0", 2)
    envs.reset(seed=0)
    twin = snapshot(envs)
    with pytest.raises(ValueError, match=message):
        envs.reset(seed=1, options=options)
    np.testing.assert_equal(envs.step([0, 31]), twin.step([0, 31]))


def test_reset_accepts_the_position_that_an_env_reports():
    env, *_ = start("official", dice=[6] * 5, card={"yahtzee": 50})
    env.step(box("sixes"))
    observation = env.step(3)[0]
    np.testing.assert_array_equal(start("official", 9, **env.unwrapped.position)[1], observation)


@pytest.mark.parametrize("env_id", ["Yahtzee-v0", "YahtzeeVersus-v0"])
def test_a_clone_has_the_same_position_and_different_future_dice(env_id):
    def rest_of_game(env):
        return [env.step(action)[0].tolist() for action in (0, *range(32, 44))]

    env = gym.make(env_id, **({"opponents": "random"} if "Versus" in env_id else {})).unwrapped
    env.reset(seed=0)
    env.step(31)
    original = rest_of_game(snapshot(env))
    assert env.clone().position == env.position
    first, again, other = (rest_of_game(env.clone(seed)) for seed in (0, 0, 1))
    assert first == again
    assert original != first != other != original
    assert rest_of_game(env) == original
