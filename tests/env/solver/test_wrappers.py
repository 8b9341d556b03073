from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from helpers import box, random_moves
from yahtzee_env.solver import RecordRegret, RecordRegretVector, Solver

slow = pytest.mark.slow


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
def test_an_illegal_move_is_graded_as_the_box_that_replaced_it():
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


def regret_of_filling_in_order(env, actions=range(31, 44)):
    env.reset(seed=0)
    return [env.step(action)[4] for action in actions][-1]["game_regret"]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: gym.wrappers.TransformObservation(env, lambda seen: seen / 2, None),
        gym.wrappers.NormalizeObservation,
        RecordRegret,
    ],
)
def test_wrappers_that_change_observations_do_not_change_regret(wrap):
    true = regret_of_filling_in_order(RecordRegret(gym.make("Yahtzee-v0")))
    assert true > 200
    assert regret_of_filling_in_order(RecordRegret(wrap(gym.make("Yahtzee-v0")))) == true
    envs = RecordRegretVector(gym.make_vec("Yahtzee-v0", 2, "sync", wrappers=[wrap]))
    assert regret_of_filling_in_order(envs, [[a, a] for a in range(31, 44)])[0] == true


def test_under_wrappers_that_change_actions_the_moves_made_are_graded():
    class TwoBoxes(gym.Wrapper):
        def step(self, action):
            if action < 6:
                self.env.step(31 + 2 * action)
            return self.env.step(min(32 + 2 * action, 43))

    true = regret_of_filling_in_order(RecordRegret(gym.make("Yahtzee-v0")))
    doubled = RecordRegret(TwoBoxes(gym.make("Yahtzee-v0")))
    assert regret_of_filling_in_order(doubled, range(7)) == pytest.approx(true)


@pytest.mark.parametrize("mode", ["sync", "vector_entry_point", pytest.param("async", marks=slow)])
def test_the_action_ignored_after_a_truncation_is_not_graded(mode):
    envs = RecordRegretVector(gym.make_vec("Yahtzee-v0", 1, mode, max_episode_steps=2))
    envs.reset(seed=0)
    infos = [envs.step(np.array([action], np.uint64))[4] for action in (31, 32, 43, 31, 32)]
    envs.close()
    assert not infos[2]["_regret"][0]
    assert infos[4]["game_regret"][0] == pytest.approx(33.56, abs=0.01)


def test_other_games_and_mixed_rules_are_refused():
    with pytest.raises(ValueError, match="a Yahtzee environment"):
        RecordRegret(gym.make("CartPole-v1"))
    with pytest.raises(ValueError, match="a Yahtzee environment"):
        RecordRegretVector(gym.make_vec("CartPole-v1", 2, "sync"))
    makers = [partial(gym.make, "Yahtzee-v0", rules=name) for name in ("classic", "official")]
    with pytest.raises(ValueError, match="the same rules"):
        RecordRegretVector(gym.vector.SyncVectorEnv(makers))
