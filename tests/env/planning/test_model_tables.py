from collections import Counter

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest

from any_game import HOUSE
from helpers import random_moves
from yahtzee_env import InputError, Model, observation_slices, seat_slices

BONUSES = {"base": "tiny", "joker": "forced", "max_yahtzee_bonuses": 2}
TWO_BOXES = {"dice": 1, "faces": 2, "rolls": 2, "boxes": {"a": {}, "b": {"shows": [2]}}}


def started(seed=0, actions=(), **settings):
    table = pettingzoo.make("aec", "yahtzee/table-v0", illegal_action="raise", **settings)
    table.reset(seed=seed)
    for action in actions:
        table.step(action)
    return table.unwrapped


def result(table, action, is_keep):
    """Make the move, and return what the model should give for it, in the form of `keys`."""
    mover = table.agents.index(table.agent_selection)
    order = table.agents[mover:] + table.agents[:mover]
    table.step(action)
    seen = table.observe(order[0 if is_keep else 1])["observation"]
    rewards = np.array([table.rewards[agent] for agent in order], np.float32)
    return bytes(seen), bytes(rewards), table.terminations[order[0]]


def keys(observations, rewards, terminated):
    return list(zip(map(bytes, observations), map(bytes, rewards), terminated, strict=True))


@pytest.mark.parametrize("reward", ["win", "points"])
@pytest.mark.parametrize(
    ("rules", "players", "games"),
    [("official", 2, 1), ("tiny", 8, 1), (BONUSES, 3, 12), (HOUSE, 2, 2), (TWO_BOXES, 3, 8)],
    ids=["official", "tiny", "bonuses", "house", "many ties"],
)
def test_every_step_of_the_table_is_among_the_outcomes(rules, players, games, reward):
    model, random = Model(rules, table_reward=reward), np.random.default_rng(0)
    for seed in range(games):
        table, over = started(seed, rules=rules, players=players, reward=reward), False
        while not over:
            seen = table.last()[0]
            action = random_moves(seen["action_mask"], random)
            outcomes = model.outcomes(seen["observation"], action)
            *_, over = step = result(table, action, action < 2**model.rules.dice - 1)
            assert keys(*outcomes[1:]).count(step) == 1
            assert outcomes.probabilities.sum() == pytest.approx(1)


@pytest.mark.parametrize("action", [0b001, 11], ids=["keep", "box"])
def test_clones_and_samples_have_the_frequencies_of_outcomes(action):
    table, model, count = started(0, [8, 9], rules="tiny", players=3), Model("tiny"), 600
    seen = table.last()[0]["observation"]
    outcomes = model.outcomes(seen, action)
    cloned = [result(table.clone(seed), action, action < 7) for seed in range(count)]
    for results in cloned, keys(*model.sample([seen] * count, [action] * count, 0)):
        counts, expected = Counter(results), outcomes.probabilities * count
        found = np.array([counts[key] for key in keys(*outcomes[1:])])
        assert found.sum() == count
        assert (abs(found - expected) < 4 * np.sqrt(expected)).all()


def test_a_batch_of_samples_plays_to_the_end_pays_each_win_once_and_stays_finished():
    seen = gym.make_vec("YahtzeeSelfPlay-v0", 200, players=3, rules=BONUSES).reset(seed=0)[0]
    model, random, paid = Model(BONUSES), np.random.default_rng(0), 0
    for _ in range(46):
        before = seen
        seen, rewards, over = model.sample(seen, random_moves(model.masks(seen), random), random)
        paid += rewards
    assert over.all()
    np.testing.assert_array_equal(seen, before)
    # The game ends on the starter's observation, so the last mover's block is the last.
    totals = seen[:, -3 * 13 :].reshape(200, 3, 13)[:, [2, 0, 1], seat_slices("tiny")["total"]]
    won = (totals == totals.max(axis=1, keepdims=True))[..., 0]
    np.testing.assert_allclose(paid, won / won.sum(axis=1, keepdims=True), rtol=1e-6)
    assert model.sample(seen[:0], np.zeros(0, int))[1].shape == (0, 3)


def test_a_copy_in_float16_has_the_same_outcomes():
    seen = started(0, [43, 43, 35]).last()[0]["observation"]
    np.testing.assert_equal(Model().outcomes(seen.astype("f2"), 36), Model().outcomes(seen, 36))


def test_a_rivals_card_from_other_rules_is_refused_unless_asked_for():
    envs = gym.make_vec("YahtzeeSelfPlay-v0", 100, rules=BONUSES)
    envs.reset(seed=0)
    seen = envs.step([7 + list(envs.unwrapped.rules.boxes).index("yahtzee")] * 100)[0]
    without = BONUSES | {"max_yahtzee_bonuses": 0}
    with pytest.raises(InputError, match="whose rules are not"):
        Model(without).sample(seen, [0] * 100)
    assert Model(without, strict=False).sample(seen, [0] * 100)[0].shape == seen.shape


def test_an_observation_that_no_player_to_move_has_is_refused_with_its_cause():
    table, size = started(0, [8, 9, 10, 10], rules="tiny", players=3), 13
    seen, own_size = table.last()[0]["observation"], observation_slices("tiny")["turns_left"].stop
    own, first, second, third = np.split(seen, own_size + size * np.arange(3))
    waiting = next(agent for agent in table.agents if agent != table.agent_selection)
    off_by_one, empty = third.copy(), started(rules="tiny").last()[0]["observation"][-size:]
    off_by_one[seat_slices("tiny")["total"]] += 1 / Model("tiny")._layout.total_scale
    for parts, cause in [
        ([table.observe(waiting)["observation"]], "a player who is waiting"),
        ([own, first], "2 to 8 players, and this observation shows 1"),
        ([own, *[first] * 9], "this observation shows 9"),
        ([own, first, second * 0.7, third], "not a valid card"),
        ([own, first, second * np.nan, third], "not a valid card"),
        ([own, first, second, off_by_one], "not a valid card"),
        ([own, second, first, third], "not the player's own card"),
        ([own, first, third, second], "taken turns in order"),
        ([own, first, empty], "taken turns in order"),
    ]:
        with pytest.raises(InputError, match=cause):
            Model("tiny").outcomes(np.concatenate(parts), 0)
    with pytest.raises(InputError, match="observation 1: the box threes is not allowed"):
        Model("tiny").sample([seen, seen], [0, 9])
