import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from helpers import box, random_moves
from yahtzee_env.solver import RecordRegret, RecordRegretVector, Solver


def test_each_step_carries_its_regret_and_the_last_their_sum():
    env, solver = RecordRegret(gym.make("Yahtzee-v0", rules="official")), Solver("official")
    for _ in range(2):
        observation, _ = env.reset(seed=0)
        lost = 0
        for action in range(31, 44):
            expected = solver.regret(observation, action)
            observation, *_, info = env.step(action)
            assert info["regret"] == expected
            lost += expected
        assert info["game_regret"] == pytest.approx(lost)


@pytest.mark.filterwarnings("ignore:An illegal action")
def test_an_illegal_move_is_graded_as_the_box_that_stood_in_for_it():
    env = RecordRegret(gym.make("Yahtzee-v0"))
    observation, _ = env.reset(options={"dice": [6] * 5, "rolls_left": 0})
    assert env.step(0)[4]["regret"] == Solver().regret(observation, box("ones"))


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("native", [True, False])
def test_a_batch_is_graded_game_by_game(mode, native):
    reset = {"autoreset_mode": mode}
    how = reset if native else {"vectorization_mode": "sync", "vector_kwargs": reset}
    envs = RecordRegretVector(gym.make_vec("Yahtzee-v0", 5, rules="official", **how))
    observations, info = envs.reset(seed=0)
    random, lost, games = np.random.default_rng(0), np.zeros(5), 0
    for _ in range(90):
        actions, moving = random_moves(info["action_mask"], random), info["action_mask"].any(axis=1)
        expected = Solver("official").regret(observations, actions)
        observations, _, over, _, info = envs.step(actions)
        np.testing.assert_equal([info["regret"], info["_regret"]], [expected, moving])
        lost += expected
        if over.any():
            np.testing.assert_allclose(info["game_regret"][over], lost[over])
            lost[over], games = 0, games + over.sum()
    assert games >= 10


def test_changed_observations_and_other_games_are_refused():
    for env in (gym.wrappers.NormalizeObservation(gym.make("Yahtzee-v0")), gym.make("CartPole-v1")):
        with pytest.raises(ValueError, match="own observations"):
            RecordRegret(env)
