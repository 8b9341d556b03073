import copy
import pickle
import time
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest

from helpers import card_without, python, random_moves, start
from yahtzee_env import Cards, Model, Position, Rules, box_action, decode_observation
from yahtzee_env.solver import Solver
from yahtzee_env.support.errors import InputError

BONUSES = {"base": "tiny", "joker": "forced", "max_yahtzee_bonuses": 2}
ODD_BOXES = {"=sum": {"face": 2, "pays": "all"}, "ü": {"face": 1}, "pair": {"alike": [2]}}
SMALL = {
    "tiny": "tiny",
    "limited bonuses": BONUSES,
    "endless bonuses": {"base": "tiny", "joker": "free", "max_yahtzee_bonuses": None},
    "in order": BONUSES | {"in_order": True},
    "one roll": {"base": "tiny", "rolls": 1},
    "one die": {"dice": 1, "faces": 5, "rolls": 4, "boxes": {"a": {}, "b": {"shows": [2]}}},
    "odd boxes": {"dice": 2, "faces": 4, "boxes": ODD_BOXES, "upper_target": 7, "upper_bonus": 5},
}
HUGE = {
    "dice": 6,
    "faces": 8,
    "rolls": 4,
    "upper_target": 200,
    "upper_bonus": 50,
    "boxes": {f"box {i}": {"face": 1 + i % 8} for i in range(20)},
}
every_game = pytest.mark.parametrize(
    "rules", [*SMALL.values(), "official"], ids=[*SMALL, "official"]
)
small_games = pytest.mark.parametrize("rules", SMALL.values(), ids=SMALL)


def random_play(rules, games=40, steps=25):
    """Observations, masks and actions, and the env's next observations, rewards and ends."""
    envs, random = gym.make_vec("Yahtzee-v0", games, rules=rules), np.random.default_rng(0)
    observations, info = envs.reset(seed=0)
    rows = []
    for _ in range(steps):
        masks = info["action_mask"].astype(bool)
        actions = random_moves(masks, random)
        after, rewards, over, _, info = envs.step(actions)
        live = masks.any(axis=1)
        rows.append([part[live] for part in (observations, masks, actions, after, rewards, over)])
        observations = after
    return [np.concatenate(part) for part in zip(*rows, strict=True)]


def keys(observations, rewards, terminated):
    return list(zip(map(bytes, observations), rewards.tolist(), terminated.tolist(), strict=True))


def fits(results, outcomes):
    """Pearson's test, at five deviations. Rare outcomes are pooled."""
    counts = Counter(keys(*results))
    seen = np.array([counts.pop(key, 0) for key in keys(*outcomes[1:])])
    assert not counts, "a result that outcomes does not list"
    expected = outcomes.probabilities * seen.sum()
    bins = np.where(expected < 10, 0, 1 + np.arange(len(seen)))
    seen, expected = np.bincount(bins, seen), np.bincount(bins, expected)
    errors = (seen - expected)[expected > 0] ** 2 / expected[expected > 0]
    return errors.sum() < len(errors) + 5 * np.sqrt(2 * len(errors))


@pytest.mark.parametrize(
    ("rules", "position", "action"),
    [
        ("tiny", {"dice": [1, 2, 2]}, 0b010),
        ("tiny", {"dice": [3, 3, 3], "card": {"twos": 4}}, box_action("threes", "tiny")),
        ("official", {"dice": [1, 2, 2, 5, 6]}, 0b00110),
        ("official", {"dice": [4] * 5, "card": {"yahtzee": 50}}, box_action("fours")),
    ],
)
def test_the_env_and_sample_both_have_the_frequencies_of_outcomes(rules, position, action):
    model, envs = Model(rules), gym.make_vec("Yahtzee-v0", 20_000, rules=rules)
    observations, actions = envs.reset(seed=0, options=position)[0], np.full(20_000, action)
    outcomes = model.outcomes(observations[0], action)
    assert len(set(keys(*outcomes[1:]))) == len(outcomes.probabilities)
    assert fits(envs.step(actions)[:3], outcomes)
    assert fits(sampled := model.sample(observations, actions, 0), outcomes)
    even = np.full_like(outcomes.probabilities, 1 / len(outcomes.probabilities))
    assert not fits(sampled, outcomes._replace(probabilities=even))


@pytest.mark.parametrize("rules", [*SMALL.values(), "yatzy", HUGE], ids=[*SMALL, "yatzy", "huge"])
def test_every_step_of_the_env_is_among_the_outcomes(rules):
    model, (observations, masks, actions, *results) = Model(rules), random_play(rules, 6, 20)
    assert (model.masks(observations) == masks).all()
    for observation, action, result in zip(observations, actions, keys(*results), strict=True):
        outcomes = model.outcomes(observation, action)
        assert result in keys(*outcomes[1:])
        assert outcomes.probabilities.sum() == pytest.approx(1, abs=1e-12)


@every_game
def test_the_solvers_values_satisfy_bellmans_equation(rules):
    model, solver = Model(rules), Solver(rules)
    observations, _, actions, *_ = random_play(rules, 4, 36)
    for observation, action in zip(observations, actions, strict=True):
        chances, after, rewards, _ = model.outcomes(observation, action)
        expected = chances @ (rewards + solver.value(after))
        assert solver.move_values(observation)[action] == pytest.approx(expected, abs=1e-3)


@every_game
def test_planning_on_the_solvers_card_values_gives_its_move_values(rules):
    model, solver, observations = Model(rules), Solver(rules), random_play(rules, 60, 40)[0]
    for worth in (solver.card_value, model.remember(solver.card_value)):
        np.testing.assert_allclose(
            model.plan(observations, worth), solver.move_values(observations), atol=1e-3
        )
        np.testing.assert_allclose(
            model.plan_turn(observations, worth), solver.card_value(observations), atol=1e-3
        )


@small_games
def test_value_iteration_on_the_table_gives_the_optimum(rules):
    mdp, solver = Model(rules).tabulate(), Solver(rules)
    values, moves = np.zeros(len(mdp.masks)), mdp.states * mdp.masks.shape[1] + mdp.actions
    for _ in range(10):
        returns = mdp.probabilities * (mdp.rewards + values[mdp.next_states])
        values = np.bincount(moves, returns, mdp.masks.size).reshape(mdp.masks.shape).max(axis=1)
    assert mdp.start @ values == pytest.approx(solver.optimum, abs=1e-4)
    np.testing.assert_allclose(values, solver.value(mdp.observations), atol=1e-3)
    assert (mdp.terminated == (mdp.next_states == len(values) - 1)).all()


@small_games
def test_index_numbers_the_states_of_the_table(rules):
    model = Model(rules)
    mdp, (observations, _, _, after, _, over) = model.tabulate(), random_play(rules, 300)
    assert model.index(mdp.observations).tolist() == list(range(model.n_states))
    assert (mdp.observations[model.index(observations)] == observations).all()
    assert set(model.index(after[over])) == {model.n_states - 1}


def test_tiny_has_no_state_that_a_game_cannot_reach():
    mdp = Model("tiny").tabulate()
    assert {*mdp.next_states.tolist(), *np.flatnonzero(mdp.start)} == set(range(len(mdp.start)))


@pytest.mark.parametrize(
    "rules", ["classic", "official", HUGE], ids=["classic", "official", "huge"]
)
def test_index_tells_positions_apart_in_games_too_large_to_tabulate(rules):
    model, observations = Model(rules), random_play(rules, 50, 60)[0]
    numbers = model.index(observations)
    assert len(set(numbers)) == len(set(map(bytes, observations)))
    assert 0 <= numbers.min() < numbers.max() < model.n_states - 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*llegal")
def test_p_has_frozenlakes_format_and_treats_illegal_moves_as_the_env_does():
    model = Model("tiny")
    table, last = model.tabulate().P, model.n_states - 1
    assert list(table) == list(range(model.n_states))
    assert table[last] == {action: [(1.0, last, 0.0, True)] for action in range(model.n_actions)}
    assert [type(part) for part in table[0][0][0]] == [float, int, float, bool]
    envs, random = gym.make_vec("Yahtzee-v0", 100, rules="tiny"), np.random.default_rng(0)
    states = model.index(envs.reset(seed=0)[0])
    for _ in range(5):
        actions = random.integers(model.n_actions, size=100)
        after, rewards, over, *_ = envs.step(actions)
        steps = zip(states, actions, states := model.index(after), rewards, over, strict=True)
        for state, action, *result in steps:
            assert tuple(result) in [transition[1:] for transition in table[state][action]]
            assert sum(chance for chance, *_ in table[state][action]) == pytest.approx(1)


@pytest.mark.parametrize("rules", ["classic", "mini", HUGE], ids=["classic", "mini", "huge"])
def test_a_game_too_large_to_tabulate_is_refused_at_once(rules):
    model, began = Model(rules), time.process_time()
    with pytest.raises(InputError, match=r"too large to tabulate: it has [\d,]+ states"):
        model.tabulate()
    assert time.process_time() - began < 3


def test_the_limit_on_tabulate_counts_its_transitions():
    model = Model("tiny")
    count = len(model.tabulate().states)
    assert len(model.tabulate(count).states) == count
    with pytest.raises(InputError, match=f"about {count:,} transitions"):
        model.tabulate(count - 1)


def test_sample_takes_its_dice_from_rng_alone_and_changes_no_argument():
    model, (observations, _, actions, *_) = Model("tiny"), random_play("tiny")
    before, rng = observations.copy(), np.random.default_rng(3)
    first, second = (model.sample(observations, actions, rng)[0] for _ in range(2))
    assert (first != second).any()
    assert (model.sample(observations, actions[:, None], np.uint8(3))[0] == first).all()
    assert (observations == before).all()


def test_a_finished_game_stays_finished_and_has_a_value_of_0():
    model, (*_, after, _, over) = Model("tiny"), random_play("tiny")
    finished = after[over][0]
    observation, reward, terminated = model.sample(finished, 9, 0)
    assert (observation.tolist(), reward, terminated) == (finished.tolist(), 0, True)
    assert keys(*model.outcomes(finished, 0)[1:]) == [(bytes(finished), 0, True)]
    assert not model.masks(finished).any()
    assert model.plan(finished, pytest.fail).max() == -np.inf
    assert model.plan_turn(finished, pytest.fail) == Solver("tiny").card_value(finished) == 0


def test_any_action_between_turns_leads_to_the_first_roll():
    model, solver = Model("tiny"), Solver("tiny")
    for position in ({}, Position(card={"twos": 4, "yahtzee": 0}, rules="tiny")):
        chances, rolls, rewards, _ = model.outcomes(model.observe(position), 0)
        assert (len(chances), rewards.any()) == (10, False)
        assert chances @ solver.value(rolls) == pytest.approx(solver.card_value(position))
    assert solver.card_value({}) == solver.optimum


def test_observe_gives_what_reset_does():
    options = {"dice": [6] * 5, "rolls_left": 1, "card": {"yahtzee": 50, "sixes": 30}}
    observation = start("official", **options, yahtzee_bonuses=1)[1]
    for position in (options | {"yahtzee_bonuses": 1}, Position(**options, yahtzee_bonuses=1)):
        assert (Model("official").observe(position) == observation).all()


@pytest.mark.parametrize("rules", ["classic", "official"])
def test_the_value_function_gets_the_afterstates_with_the_envs_observations(rules):
    model, shown, card = Model(rules), [], card_without("twos", "yahtzee", "chance", sixes=24)
    model.plan(
        model.observe({"dice": [1, 2, 3, 4, 4], "card": card}), lambda c: shown.append(c) or 0
    )
    later = [{"twos": points} for points in range(0, 12, 2)]
    later += [{"yahtzee": 0}, {"yahtzee": 50}, {"chance": 5}]
    (cards,) = shown
    assert sorted(map(bytes, cards.observations)) == sorted(
        bytes(model.observe({"card": card | more})) for more in later
    )
    for i, seen in enumerate(map(decode_observation, cards.observations, [rules] * len(cards))):
        assert seen.open_boxes == tuple(np.array(list(model.rules.boxes))[cards.open[i]])
        assert (seen.upper_total, 2) == (cards.upper_total[i], cards.turns_left[i])
        assert seen.yahtzee_bonuses_left == cards.yahtzee_bonuses_left[i]


def test_cards_can_be_made_from_their_parts():
    cards = Model(BONUSES).cards(random_play(BONUSES)[0])
    again = Cards(cards.open, cards.upper_total, cards.yahtzee_bonuses_left, BONUSES)
    assert cards.yahtzee_bonuses_left.any()
    assert (again.observations == cards.observations).all()
    assert Solver("tiny").card_value(Cards([True] * 5, rules="tiny")) == [Solver("tiny").optimum]


def test_a_remembered_function_evaluates_each_card_once_and_can_be_copied():
    model, observations, asked = Model("tiny"), random_play("tiny")[0], []
    worth = model.remember(lambda cards: asked.extend(map(bytes, cards.observations)) or 1)
    for rows in (slice(50), slice(None), slice(None)):
        values = model.plan(observations[rows], worth)
    assert len(asked) == len(set(asked)) > 50
    assert (copy.deepcopy(model).plan(observations, copy.deepcopy(worth)) == values).all()
    assert pickle.loads(pickle.dumps(model)).rules == model.rules


def test_a_remembered_function_that_raised_is_called_again():
    model, observations, answers = Model("tiny"), random_play("tiny")[0], [np.nan, 5]
    worth = model.remember(lambda cards: answers[0])
    with pytest.raises(InputError, match="finite"):
        model.plan(observations, worth)
    del answers[0]
    expected = model.plan(observations, lambda cards: 5)
    np.testing.assert_allclose(model.plan(observations, worth), expected, atol=1e-4)


def test_plan_works_in_a_game_too_large_to_solve():
    model = Model(HUGE)
    observation = model.observe({"dice": [8] * 6, "rolls_left": 1})
    values = model.plan(observation, model.remember(lambda cards: 2 * cards.turns_left))
    assert values[box_action("box 7", HUGE)] == values.max() == 48 + 2 * 19
    assert values[0b011111] == pytest.approx(40 + 1 + 2 * 19)


def test_a_batch_may_be_empty():
    model = Model("tiny")
    nothing = model.observe({})[None][:0]
    assert len(model.sample(nothing, [])[0]) == len(model.index(nothing)) == 0
    assert model.plan(nothing, pytest.fail).shape == model.masks(nothing).shape == (0, 12)


def test_a_tables_observation_can_be_planned_on():
    observation = gym.make("YahtzeeVersus-v0", rules="tiny", opponents="random").reset(seed=0)[0]
    model, solver = Model("tiny"), Solver("tiny")
    assert model.plan(observation, solver.card_value).max() == pytest.approx(
        solver.value(observation)
    )


def test_observations_of_other_rules_are_refused_unless_asked_for():
    joker = start("official", dice=[2] * 5, card={"yahtzee": 0})[1]
    with pytest.raises(InputError, match="whose rules are not classic"):
        Model().plan(joker, lambda cards: 0)
    assert Model(strict=False).plan(joker, lambda cards: 0)[box_action("twos")] == 10


LAST_ROLL = {"dice": [1, 2, 3], "rolls_left": 0, "card": {"ones": 1}}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m, seen: m.outcomes(seen, 0), "no rolls are left"),
        (lambda m, seen: m.sample([seen, seen], [8, 7]), "observation 1: the box ones is not"),
        (lambda m, seen: m.sample(seen, 12), "from 0 to 11, not 12"),
        (lambda m, seen: m.sample(seen, 8.0), "whole number from 0 to 11, not 8.0"),
        (lambda m, seen: m.sample([seen, seen], [8]), "an action for each observation"),
        (lambda m, seen: m.outcomes([seen, seen], 8), "one observation, not 2"),
        (lambda m, seen: m.sample(np.append(seen, 1), 8), "a target's observation"),
        (lambda m, seen: Model(table_reward="wins"), "table_reward"),
        (lambda m, seen: m.masks(seen * 0.7), "not one that the game gives"),
        (lambda m, seen: m.index(seen[:-1]), "An observation holds"),
        (lambda m, seen: m.index(m.observe({})), "it has no dice"),
        (lambda m, seen: m.observe([1, 2, 3]), "a Position or a dict"),
        (lambda m, seen: m.observe(Position()), "made for classic"),
        (lambda m, seen: m.plan(seen, lambda cards: cards.open), "one number for each of its"),
        (lambda m, seen: m.plan(seen, lambda cards: np.nan), "finite numbers, not nan"),
        (lambda m, seen: m.plan(seen, lambda cards: None), "What worth returns"),
        (lambda m, seen: m.plan_turn(Cards([True] * 13), len), "cards are of classic"),
        (lambda m, seen: Cards([0, 1, 1, 1, 1], 4, rules="tiny"), "Card 0 is not one"),
        (lambda m, seen: Cards([True] * 13, 0, 1), "Card 0 is not one"),
        (lambda m, seen: Cards([True] * 13, -1), "upper_total must be"),
        (lambda m, seen: Cards([True] * 5, rules=Rules()), "its 13 boxes"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    model = Model("tiny")
    with pytest.raises(InputError, match=cause):
        call(model, model.observe(LAST_ROLL))


@pytest.mark.slow
def test_importing_the_package_loads_no_numba_and_the_model_loads_no_solver():
    code = """
import sys, yahtzee_env
print("numba" in sys.modules, "Model" in dir(yahtzee_env))
[getattr(yahtzee_env, name) for name in yahtzee_env.__all__]
print("yahtzee_env.solver" in sys.modules)"""
    assert python(code).stdout.split() == ["False", "True", "False"]
