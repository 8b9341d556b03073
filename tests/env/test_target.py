import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from helpers import box, card_without, random_moves
from yahtzee_env import Model, decode_observation
from yahtzee_env.vector import GameVectorEnv

ID = "YahtzeeTarget-v0"


@pytest.mark.parametrize("arguments", [{}, {"rules": "tiny", "target": 40}, {"target": 0}])
def test_both_checkers_pass_without_warnings_of_their_own(arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "An illegal action was replaced")
        check_env(gym.make(ID, **arguments).unwrapped)
        sb3_check_env(gym.make(ID, **arguments))


def test_the_target_env_is_the_plain_game_plus_the_points_still_needed():
    env, plain = gym.make(ID, target=60), gym.make("Yahtzee-v0")
    (seen, info), (plainly, _) = env.reset(seed=1), plain.reset(seed=1)
    for action in [0, 5, *range(43, 30, -1)]:
        assert seen in env.observation_space
        assert seen.tolist() == [*plainly, np.float32(max(60 - info["score"], 0) / 250)]
        assert decode_observation(seen).points_needed == max(60 - info["score"], 0)
        (seen, *_, info), plainly = env.step(action), plain.step(action)[0]
    assert decode_observation(plainly).points_needed is None


@pytest.mark.parametrize(("target", "paid"), [(0, 1), (69, 1), (70, 1), (71, 0)])
def test_only_a_final_score_of_at_least_the_target_pays(target, paid):
    env = gym.make(ID, target=target)
    env.reset(seed=0, options={"card": card_without("yahtzee", "ones"), "dice": [6] * 5})
    assert env.step(box("yahtzee"))[1:3] == (0, False)
    ones = {"card": card_without("ones", yahtzee=50), "dice": [2, 3, 4, 4, 6]}
    env.reset(options=ones)
    assert env.step(box("ones"))[1:3] == (paid, True)
    assert env.unwrapped.step(0)[1] == 0


def test_a_bonus_counts_towards_the_target():
    env = gym.make(ID, target=175)
    env.reset(options={"card": card_without("ones", yahtzee=50), "dice": [1] * 5})
    assert env.step(box("ones"))[1] == 1


def test_the_space_is_the_same_for_every_target_within_reach():
    spaces = [gym.make(ID, target=target).observation_space for target in (0, 250, 675)]
    assert spaces[0] == spaces[1] == spaces[2]
    with pytest.warns(UserWarning, match="No game of tiny scores more than 53"):
        env = gym.make(ID, rules="tiny", target=5000)
    assert env.reset()[0] in env.observation_space


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_the_native_batch_plays_as_single_games_do(mode):
    game, reset = {"rules": "tiny", "target": 12}, {"autoreset_mode": mode}
    native = gym.make_vec(ID, 4, **game, **reset)
    singles = gym.make_vec(ID, 4, "sync", vector_kwargs=reset, **game)
    assert isinstance(native.unwrapped, GameVectorEnv)
    random, paid = np.random.default_rng(0), []
    (seen, info), (same, _) = native.reset(seed=[0, 1, 2, 3]), singles.reset(seed=[0, 1, 2, 3])
    np.testing.assert_equal(seen, same)
    for _ in range(60):
        actions = random_moves(info["action_mask"], random)
        (*results, info), (*same, same_info) = native.step(actions), singles.step(actions)
        np.testing.assert_equal(results, same)
        if "final_obs" in info:
            np.testing.assert_equal(list(info["final_obs"]), list(same_info["final_obs"]))
        paid += results[1][results[2]].tolist()
        assert not results[1][~results[2]].any()
    assert set(paid) == {0, 1}


def test_changes_to_the_rules_apply_to_the_base():
    game = {"base": "tiny", "rules": "rolls=1", "target": 20}
    for env in gym.make(ID, **game), gym.make_vec(ID, 2, **game):
        assert str(env.unwrapped.rules) == "base=tiny, rolls=1"


def test_copies_keep_the_target():
    env = gym.make(ID, rules="tiny", target=40, render_mode="ansi").unwrapped
    seen, _ = env.reset(seed=0)
    for twin in env.clone(1), pickle.loads(pickle.dumps(env)):
        assert (twin.target, twin.step(0)[0][-1]) == (40, seen[-1])
        assert twin.render()


def test_the_model_refuses_to_step_an_observation_with_a_target():
    seen, info = gym.make(ID).reset(seed=0)
    assert Model().masks(seen).tolist() == info["action_mask"].tolist()
    with pytest.raises(ValueError, match="a target's"):
        Model().outcomes(seen, 0)


@pytest.mark.parametrize("target", [-1, 100_001, 250.5, "250", None, True])
def test_a_target_is_a_whole_number_of_points(target):
    with pytest.raises(ValueError, match="target must be a whole number from 0 to 100,000"):
        gym.make(ID, target=target)
