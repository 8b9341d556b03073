"""Made-up games, against the plain statement of the rules."""

import random

import gymnasium as gym
import numpy as np
import pytest

import any_game
from helpers import random_moves
from yahtzee_env import decode_observation, observation_slices
from yahtzee_env.env.games import Games
from yahtzee_env.game.rulebook import kept_dice
from yahtzee_env.game.rules import preset, resolve_rules
from yahtzee_env.game.targets import top_score
from yahtzee_env.planning.value_functions import estimate_move_values
from yahtzee_env.solver import Solver
from yahtzee_env.solver.points import exact_values

# dice, faces, rolls, upper boxes, lower boxes, and whether the upper ones stand last
EDGES = [(6, 2, 3, 1, 2), (6, 3, 2, 1, 2), (3, 4, 1, 2, 2), (3, 3, 3, 0, 4), (2, 8, 4, 2, 1, True)]
EDGES += [(1, 2, 1, 0, 1), (1, 7, 4, 2, 2), (2, 3, 2, 3, 0), (6, 8, 1, 1, 1), (2, 2, 2, 2, 4, True)]
SMALL = [(1, 2, 1, 0, 1), (2, 2, 2, 2, 2), (2, 3, 1, 1, 3), (3, 2, 3, 1, 2), (2, 4, 4, 1, 1)]
SMALL += [(1, 3, 2, 1, 4), (4, 2, 2, 0, 3), (2, 3, 2, 3, 0)]
LARGE = [
    (6, 8, 4, 8, 12),
    (5, 5, 2, 20, 0),
    (2, 6, 3, 11, 9, True),
    (4, 3, 1, 0, 17),
    (3, 6, 2, 9, 1),
]


def games_of(shapes, more):
    for seed in range(len(shapes) + more):
        draw = random.Random(seed)
        sizes = [draw.randint(*span) for span in ((1, 4), (2, 4), (1, 3), (0, 2), (1, 3))]
        shape = shapes[seed] if seed < len(shapes) else sizes
        marks = [pytest.mark.slow] if shape in LARGE else []
        yield pytest.param(any_game.made_up_game(draw, *shape), id=f"{seed}-{shape}", marks=marks)


def positions_met(rules, count, target=None):
    """From random play: each position, its observation and mask, the move, and what it led to."""
    games, draw = Games(count, rules, target=target), np.random.default_rng(0)
    games.seed(0)
    games.restart()
    while len(playing := np.flatnonzero(~games.finished())):
        before = [games.positions(game)[0] for game in playing]
        observations, masks = games.observe()
        actions = random_moves(masks, draw)
        earned = games.move(actions)[0]
        for game, position in zip(playing, before, strict=True):
            after = games.positions(game)[0]
            yield position, observations[game], masks[game], actions[game], earned[game], after


@pytest.mark.parametrize(
    "rules", [*games_of(EDGES + LARGE, 40), *map(preset, ("tiny", "mini", "yacht", "yatzy"))]
)
def test_the_engine_plays_as_the_plain_rules_say(rules):
    keeps, names, part = 2**rules.dice - 1, list(rules.boxes), observation_slices(rules)
    space = gym.make("Yahtzee-v0", rules=rules).observation_space
    for now, observation, mask, action, earned, after in positions_met(rules, 12):
        offers, seen = (
            any_game.offers(now.dice, now.card, rules),
            decode_observation(observation, rules),
        )
        assert observation in space
        assert mask.tolist() == [now.rolls_left > 0] * keeps + [name in offers for name in names]
        assert (seen.dice, seen.rolls_left, seen.points) == (now.dice, now.rolls_left, offers)
        assert observation[part["open"]].tolist() == [name not in now.card for name in names]
        assert seen.upper_total == min(any_game.upper_total(now.card, rules), rules.upper_target)
        expected = now.card, now.yahtzee_bonuses
        if action < keeps:
            kept = kept_dice(now.dice, action)
            assert all(after.dice.count(face) >= kept.count(face) for face in kept)
            assert after.rolls_left == now.rolls_left - 1
        else:
            expected = any_game.score(now.dice, names[action - keeps], *expected, rules)
        assert (after.card, after.yahtzee_bonuses) == expected
        assert now.score + earned == after.score == any_game.total(*expected, rules)


def searched(search, now, mask, standing):
    """The value of each move, by plain recursion."""
    keeps, card = 2**now.rules.dice - 1, frozenset(now.card.items())
    values = np.full(len(mask), -np.inf)
    for action in np.flatnonzero(mask):
        values[action] = (
            search.keep(kept_dice(now.dice, action), now.rolls_left - 1, card, standing)
            if action < keeps
            else search.box(now.dice, list(now.rules.boxes)[action - keeps], card, standing)
        )
    return values


@pytest.mark.slow
@pytest.mark.parametrize("rules", [*games_of(EDGES, 40), preset("tiny")])
def test_the_solver_agrees_with_plain_recursion(rules):
    solver, search = Solver(rules), any_game.Search(rules)
    optimum = search.keep((), rules.rolls - 1, frozenset(), 0)
    assert solver.optimum == pytest.approx(optimum, abs=1e-3)
    for now, observation, mask, *_ in positions_met(rules, 3):
        expected = searched(search, now, mask, now.yahtzee_bonuses)
        np.testing.assert_allclose(solver.move_values(observation), expected, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("rules", [*games_of(SMALL * 3, 0), preset("tiny")])
def test_the_chances_of_a_target_agree_with_plain_recursion(rules):
    search, mean, top = any_game.TargetSearch(rules), round(Solver(rules).optimum), top_score(rules)
    # A multiple of 50 is where a table ends, so its rows are used to their last entries.
    for target in sorted({mean // 2, mean, min(-(-mean // 50) * 50, top), top, top + 1}):
        solver = Solver(rules, target)
        optimum = search.keep((), rules.rolls - 1, frozenset(), (0, target))
        assert solver.optimum == pytest.approx(optimum, rel=1e-5)
        for now, observation, mask, *_ in positions_met(rules, 3, target):
            expected = searched(search, now, mask, (now.yahtzee_bonuses, target - now.score))
            np.testing.assert_allclose(solver.move_values(observation), expected, rtol=1e-5)
    assert search.keep((), rules.rolls - 1, frozenset(), (0, top + 1)) == 0


@pytest.mark.parametrize(("dice", "faces"), [(1, 2), (2, 7), (3, 3), (6, 8)])
def test_dice_of_any_number_and_size_are_fair(dice, faces):
    rules = resolve_rules({"dice": dice, "faces": faces, "boxes": {"chance": {}}})
    shown = gym.make_vec("Yahtzee-v0", 40_000, rules=rules).reset(seed=0)[1]["dice"]
    shares = np.bincount(shown.ravel())[1:] / shown.size
    assert shares == pytest.approx([1 / faces] * faces, abs=4 * (0.25 / shown.size) ** 0.5)
    assert shown.sum(axis=1).var() == pytest.approx(dice * (faces**2 - 1) / 12, rel=0.03)


@pytest.mark.parametrize(
    ("dice", "name", "points"),
    [
        ([1, 2, 2, 4, 5], "two_pairs", 0),
        ([4, 4, 4, 4, 2], "two_pairs", 0),
        ([3, 3, 5, 5, 5], "one_pair", 10),
        ([3, 3, 5, 5, 5], "two_pairs", 16),
        ([3, 3, 5, 5, 5], "three_of_a_kind", 15),
        ([6] * 5, "full_house", 0),
    ],
)
def test_yatzy_scores_its_edge_cases_correctly(dice, name, points):
    observation, _ = gym.make("Yatzy-v0").reset(options={"dice": dice})
    assert decode_observation(observation, "yatzy").points[name] == points


@pytest.mark.parametrize(
    ("rules", "value"),
    [
        ("tiny", 39.586634),
        ("mini", 117.317207),
        ("yacht", 191.774369),
        pytest.param("maxi", 383.305389, marks=pytest.mark.slow),
        ("yatzy", 248.439989),
        ({"base": "yatzy", "in_order": True}, 122.558527),
    ],
    ids=str,
)
def test_the_other_games_optimum_is_the_known_one(rules, value):
    assert Solver(rules).optimum == pytest.approx(value, abs=0.001)


@pytest.mark.parametrize("rules", [preset("official"), resolve_rules(any_game.HOUSE)])
def test_a_value_function_and_its_value_table_give_the_same_move_values(rules):
    games, draw = Games(150, rules), np.random.default_rng(0)
    games.seed(0)
    games.restart()
    while not games.finished().all():
        mdp_states = games.mdp_states(np.arange(150))
        estimated = estimate_move_values(games.book, Solver(rules).card_value, mdp_states)
        np.testing.assert_allclose(estimated, exact_values(rules, mdp_states), atol=1e-3)
        games.move(random_moves(games.observe()[1], draw))
