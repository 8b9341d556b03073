from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import reference
from helpers import EVERY_RULES, box, card_without, random_moves, start
from yahtzee_agents import load_agent
from yahtzee_env import Rules, decode_observation
from yahtzee_env.game.rulebook import kept_dice, rulebook_of
from yahtzee_env.solver import Solver
from yahtzee_env.solver.points import solve


@pytest.mark.parametrize(
    ("joker", "limit", "value"),
    [
        ("none", 3, 253.965177),
        ("forced", None, 254.587729),
        ("free", None, 254.589609),
        ("none", None, 253.970241),
        ("none", 0, 245.870775),
        ("forced", 3, 254.579968),
        ("forced", 0, 246.086271),
        ("free", 0, 246.087290),
    ],
)
def test_the_optimum_is_the_known_one(joker, limit, value):
    assert Solver(Rules(joker, limit)).optimum == pytest.approx(value, abs=0.001)


@pytest.mark.parametrize(("name", "value"), [("chance", 70 / 3), ("yahtzee", 50 * 0.046029)])
def test_the_value_of_a_last_turn_matches_a_calculation_by_hand(name, value):
    turn = Solver().move_values(start(dice=[2] * 5, card=card_without(name, "ones"))[1])
    assert turn[box("ones")] == pytest.approx(value, abs=0.001)


@pytest.mark.parametrize(
    ("dice", "card", "best_two"),
    [
        ([1, 1, 1, 3, 4], {}, {"ones": 244.681, "three_of_a_kind": 235.432}),
        (
            [4, 4, 4, 5, 6],
            card_without("fours", "three_of_a_kind", "yahtzee", fives=20, sixes=30),
            {"three_of_a_kind": 40.825, "fours": 34.816},
        ),
    ],
)
def test_the_best_moves_match_well_known_advice(dice, card, best_two):
    values = Solver().move_values(start(dice=dice, rolls_left=0, card=card)[1])
    ranked = np.argsort(-values)[:2]
    assert ranked.tolist() == [box(name) for name in best_two]
    assert values[ranked] == pytest.approx(list(best_two.values()), abs=0.001)


@pytest.mark.slow
@pytest.mark.parametrize("rules", EVERY_RULES, ids=str)
@pytest.mark.parametrize(
    "card",
    [
        card_without("threes", "large_straight", fives=20, sixes=30, yahtzee=50),
        card_without("yahtzee", "full_house"),
    ],
)
def test_end_games_match_a_plain_recursive_search(rules, card):
    frozen = frozenset(card.items())
    for dice, rolls_left in [((3, 3, 3, 3, 3), 2), ((2, 2, 2, 2, 2), 0), ((2, 3, 3, 4, 5), 1)]:
        expected = np.full(44, -np.inf)
        for name in reference.offers(dice, card, rules):
            expected[box(name)] = reference.box_value(dice, name, frozen, 0, rules)
        for action in range(31 if rolls_left else 0):
            kept = kept_dice(dice, action)
            expected[action] = reference.keep_value(kept, rolls_left - 1, frozen, 0, rules)
        observation = start(rules, dice=dice, rolls_left=rolls_left, card=card)[1]
        np.testing.assert_allclose(Solver(rules).move_values(observation), expected, atol=1e-4)


def test_a_batch_gives_what_its_observations_give_alone():
    solver = Solver()
    batch = np.array([start(seed=seed, rolls_left=seed % 3)[1] for seed in range(150)])
    np.testing.assert_array_equal(solver.move_values(batch), [solver.move_values(o) for o in batch])
    values = solver.move_values(batch)
    np.testing.assert_array_equal(solver.value(batch), values.max(axis=1))
    assert not solver.regret(batch, values.argmax(axis=1)).any()
    assert solver.regret(batch[0], 0) == np.inf
    assert solver.regret(batch[0], 43) == solver.value(batch[0]) - values[0, 43]


def test_a_finished_game_has_a_value_of_0():
    observation = start(card=card_without("chance"))[0].step(box("chance"))[0]
    assert Solver().value(observation) == Solver().regret(observation, 0) == 0


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (lambda seen: seen[:10], "123 numbers"),
        (lambda seen: {}, "array of numbers"),
        (lambda seen: [seen, seen[:5]], "array of numbers"),
        (lambda seen: seen / 2, "not one that the game gives"),
        (lambda seen: seen + 0.01, "not one that the game gives"),
        (lambda seen: seen * np.nan, "not one that the game gives"),
        (lambda seen: np.random.default_rng(0).normal(0, 1e6, 123), "not one that the game gives"),
    ],
)
def test_an_invalid_observation_is_refused(alter, message):
    _, observation, info = start()
    planners = [load_agent(name) for name in ("greedy", "casual", "expert", "optimal")]
    acts = [partial(agent.act, masks=info["action_mask"]) for agent in planners]
    for read in (Solver().value, decode_observation, *acts):
        with pytest.raises(ValueError, match=message):
            read(alter(observation))


@pytest.mark.parametrize("kind", [np.float16, np.float64])
def test_observations_in_other_precisions_have_the_same_values(kind):
    envs, random = gym.make_vec("Yahtzee-v0", 500, rules="official"), np.random.default_rng(0)
    info = envs.reset(seed=0, options={"card": {"yahtzee": 50}})[1]
    for _ in range(35):
        observations, *_, info = envs.step(random_moves(info["action_mask"], random))
        values = [
            Solver("official").move_values(o) for o in (observations, observations.astype(kind))
        ]
        np.testing.assert_array_equal(*values)
        assert decode_observation(observations[0].astype(kind)) == decode_observation(
            observations[0]
        )


def test_an_observation_that_only_other_rules_give_is_refused():
    joker = start("official", dice=[2] * 5, card={"yahtzee": 0})[1]
    with pytest.raises(ValueError, match="whose rules are not classic"):
        Solver("classic").value(joker)


@pytest.mark.slow
def test_threads_do_not_change_the_table():
    book = rulebook_of(Rules("free", 1))
    np.testing.assert_array_equal(solve(book, threads=1), solve(book, 3))
