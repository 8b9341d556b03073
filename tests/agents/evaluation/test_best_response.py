import functools
import json
import operator
import random
from dataclasses import replace

import numpy as np
import pytest
from sb3_contrib import MaskablePPO

from any_game import HUGE, Search, made_up_game, offers, score, total, upper_total
from helpers import random_moves, refusal, yahtzee
from yahtzee_agents import exploitability, load_agent, make_vec_env
from yahtzee_env import InputError, resolve_rules
from yahtzee_env.game.rulebook import kept_dice
from yahtzee_env.observation.layout import layout_of
from yahtzee_env.solver import TableSolver, responses

SMALL = resolve_rules(
    {
        "dice": 2,
        "faces": 3,
        "rolls": 2,
        "boxes": {"ones": {"face": 1}, "pair": {"alike": [2]}, "any": {}},
    }
)


def shares(result):
    """The best response's two shares, against an agent or against a whole result's first."""
    agent = result["agents"][0] if "agents" in result else result
    return [agent["best_response_first"], agent["best_response_second"]]


class Quirky:
    """Its move depends on every number that it sees, those that cannot matter included."""

    def __init__(self, rules, sees_table, mixes):
        self.layout, self.sees_table, self.mixes = layout_of(rules), sees_table, mixes
        if mixes:
            self.probabilities = self.from_observations

    def from_numbers(self, numbers, masks):
        key = np.asarray(numbers) @ np.arange(3, 3 + np.shape(numbers)[-1]) ** 2
        weights = masks * ((key[..., None] * np.arange(1, masks.shape[-1] + 1) ** 2 % 101) + 1.0)
        if not self.mixes:
            return np.eye(masks.shape[-1])[weights.argmax(axis=-1)]
        return weights / weights.sum(axis=-1, keepdims=True)

    def from_observations(self, seen, masks):
        layout, rules, at = self.layout, self.layout.rulebook.rules, self.layout.slices
        parts = [
            seen[:, at["dice"]].reshape(len(seen), rules.dice, -1).argmax(axis=2) + 1,
            seen[:, at["rolls_left"]].argmax(axis=1),
            seen[:, at["open"]],
            seen[:, at["upper_total"]] * rules.upper_target,
        ]
        for start in range(layout.size, seen.shape[1], layout.seat_size):
            parts.append(seen[:, start:][:, layout.seat_slices["points"]] * layout.points_scale)
            parts.append(seen[:, start:][:, layout.seat_slices["total"]] * layout.total_scale)
        return self.from_numbers(np.column_stack(parts).round().astype(int), masks)

    def act(self, observations, masks):
        return self.from_observations(observations, masks).argmax(axis=1)


def by_recursion(rules, agent):
    """The best response's two shares. A player is a frozenset of boxes and points, and bonuses."""
    throws, names, keeps = Search(rules).throws, list(rules.boxes), 2**rules.dice - 1

    @functools.cache
    def points(player):
        return total(dict(player[0]), player[1], rules)

    @functools.cache
    def scorings(dice, player):
        card = dict(player[0])
        scored = {n: score(dice, n, card, player[1], rules) for n in offers(dice, card, rules)}
        return [
            (keeps + names.index(name), (frozenset(after.items()), bonuses))
            for name, (after, bonuses) in scored.items()
        ]

    @functools.cache
    def kept_by_action(dice):
        return [kept_dice(dice, action) for action in range(keeps)]

    @functools.cache
    def rolls_after(kept):
        return [(tuple(sorted(kept + dice)), p) for dice, p in throws(rules.dice - len(kept))]

    @functools.cache
    def policy(seen, mask):
        return agent.from_numbers(seen, np.array(mask)).tolist()

    @functools.cache
    def keep(kept, left, mover, rival, is_agent):
        return sum(p * roll(dice, left, mover, rival, is_agent) for dice, p in rolls_after(kept))

    @functools.cache
    def roll(dice, left, mover, rival, is_agent):
        values = [-1.0] * (keeps + len(names))
        for action, kept in enumerate(kept_by_action(dice) if left else ()):
            values[action] = keep(kept, left - 1, mover, rival, is_agent)
        for action, moved in scorings(dice, mover):
            values[action] = (
                (points(moved) > points(rival)) + (points(moved) == points(rival)) / 2
                if len(rival[0]) == len(names)
                else 1 - keep((), rules.rolls - 1, rival, moved, not is_agent)
            )
        if not is_agent:
            return max(values)
        card = dict(mover[0])
        seen = [*dice, left, *(name not in card for name in names)]
        seen.append(min(upper_total(card, rules), rules.upper_target))
        for player in (mover, rival) if agent.sees_table else ():
            seen += [*(dict(player[0]).get(name, 0) for name in names), points(player)]
        return sum(map(operator.mul, policy(tuple(seen), tuple(v > -0.5 for v in values)), values))

    start = (), rules.rolls - 1, (frozenset(), 0), (frozenset(), 0)
    return [keep(*start, False), 1 - keep(*start, True)]


def test_best_play_for_points_can_be_exploited_in_tiny():
    result = exploitability("optimal", rules="tiny")
    assert shares(result) == pytest.approx([0.5054, 0.5076], abs=5e-5)
    assert result["agents"][0]["exploitability"] == pytest.approx(0.0065, abs=5e-5)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_the_best_response_agrees_with_plain_recursion(seed, monkeypatch):
    generator = random.Random(seed)
    shapes = [(2, 2, 3, 3), (2, 3, 2, 3), (3, 2, 2, 3), (1, 3, 2, 3), (2, 2, 1, 4)]
    (dice, faces, rolls, boxes), upper = generator.choice(shapes), generator.randint(0, 2)
    rules = made_up_game(generator, dice, faces, rolls, upper, boxes - upper)
    agent = Quirky(rules, sees_table=seed % 2, mixes=seed % 4 > 1)
    monkeypatch.setattr(responses, "MOST_ASKED", 500)
    expected = by_recursion(rules, agent)
    assert shares(exploitability(agent, rules)) == pytest.approx(expected, abs=1e-6)


def test_perfect_play_cannot_be_exploited():
    solver = TableSolver(SMALL)

    def perfect(observations):
        return solver.move_values(observations).argmax(axis=1)

    perfect.sees_table = True
    result = exploitability({"perfect": perfect, "optimal": "optimal"}, SMALL)
    assert shares(result) == pytest.approx([solver.optimum, 1 - solver.optimum], abs=1e-6)
    assert result["agents"][1]["exploitability"] > 1e-3


@pytest.mark.slow
def test_an_agent_that_ignores_the_table_has_one_figure_whether_or_not_it_sees_it():
    rules = replace(resolve_rules("tiny"), rolls=1)
    optimal = load_agent("optimal", rules)

    def shown_the_table(observations, masks):
        return optimal.act(observations[:, : layout_of(rules).size], masks)

    shown_the_table.sees_table = True
    alone, shown = exploitability([optimal, shown_the_table], rules)["agents"]
    assert shares(shown) == pytest.approx(shares(alone), abs=1e-6)
    assert shown["observations"] > 100 * alone["observations"]


def with_probabilities(probabilities):
    def agent(observations, masks):
        raise AssertionError("it is graded by its probabilities alone")

    agent.probabilities = probabilities
    return agent


def test_random_is_graded_as_an_even_choice_among_the_legal_moves():
    even = with_probabilities(lambda _, masks: (masks / masks.sum(axis=1)[:, None]).tolist())
    ours, theirs = exploitability(["random", even], "tiny")["agents"]
    assert (shares(ours), ours["by_probabilities"]) == (shares(theirs), True)
    assert 0.45 < ours["exploitability"] < 0.5


@pytest.mark.parametrize("is_rare", [False, True])
def test_an_agent_that_moves_at_random_without_its_probabilities_is_refused(is_rare, monkeypatch):
    optimal, generator = load_agent("optimal", "tiny"), np.random.default_rng(0)

    def explores(observations, masks):
        is_late = observations[:, layout_of(optimal.rules).slices["turns_left"]][:, 0] < 0.5
        strays = is_late & (generator.random(len(masks)) < 0.02) if is_rare else True
        return np.where(strays, random_moves(masks, generator), optimal.act(observations, masks))

    # As late in a long search.
    monkeypatch.setattr("yahtzee_agents.evaluation.exploitability._FIRST_REPEATED", 0)
    monkeypatch.setattr(responses, "MOST_ASKED", 20)
    with pytest.raises(InputError, match=r"'explores' made different moves.*probabilities"):
        exploitability(explores, "tiny")


@pytest.mark.parametrize(
    ("probabilities", "cause"),
    [
        (
            lambda seen, masks: masks.argmax(axis=1),
            r"shape \(\d+,\) from probabilities, not \(\d+, 6\)",
        ),
        (lambda seen, masks: masks.astype(str), "of type <U5"),
        (lambda seen, masks: masks, "do not add up to 1. Position"),
        (lambda seen, masks: masks * np.nan, "do not add up to 1"),
        (lambda seen, masks: masks * 0 + [2, -1, 0, 0, 0, 0], "are negative"),
        (lambda seen, masks: masks * 0 + 1 / 6, "gave a chance to the illegal action 0"),
        (lambda seen: seen, "failed with TypeError"),
    ],
)
def test_bad_probabilities_name_their_fault(probabilities, cause):
    with pytest.raises(InputError, match=cause):
        exploitability(with_probabilities(probabilities), SMALL)


def test_an_illegal_move_is_an_error_or_is_graded_as_its_fallback():
    def always_rolls(observations):
        return np.zeros(len(observations), int)

    agents = [always_rolls, with_probabilities(lambda _, masks: np.eye(6)[always_rolls(masks)])]
    first_legal = exploitability(lambda _, masks: masks.argmax(axis=1), SMALL)
    for graded in exploitability(agents, SMALL, illegal_action="fallback")["agents"]:
        assert (shares(graded), graded["illegal_move_rate"]) == (shares(first_legal), 0.5)
    with pytest.raises(InputError, match="chose the illegal action 0"):
        exploitability(always_rolls, SMALL)


@pytest.mark.slow
def test_an_sb3_model_is_graded_by_its_likeliest_move():
    model = MaskablePPO("MlpPolicy", make_vec_env(1, SMALL, opponents="greedy"), seed=0)

    def likeliest(observations, masks):
        return model.predict(observations, action_masks=masks, deterministic=True)[0]

    likeliest.sees_table = True
    assert shares(exploitability(model)) == shares(exploitability(likeliest, SMALL))


def test_an_agent_with_a_fixed_batch_always_gets_as_many_rows():
    agent, sizes = Quirky(SMALL, sees_table=True, mixes=True), set()
    plain, agent.fixed_batch = exploitability(agent, SMALL), True
    agent.probabilities = lambda *seen: sizes.add(len(seen[0])) or agent.from_observations(*seen)
    assert (exploitability(agent, SMALL), len(sizes)) == (plain, 1)


@pytest.mark.parametrize("rules", ["official", HUGE])
def test_a_large_game_is_refused_before_any_agent_is_loaded(rules):
    with pytest.raises(InputError, match=r"out of reach.* [\d,]+ MB.*A duel gives win regret"):
        exploitability("no such agent", rules)


@pytest.mark.slow
def test_mini_is_refused_for_an_agent_that_sees_the_table_before_any_is_asked():
    def sees_all(observations):
        raise AssertionError

    sees_all.sees_table = True
    with pytest.raises(InputError, match=r"of 'sees_all' is out.* [\d,]+ observations.* MB"):
        exploitability([with_probabilities(sees_all), sees_all], "mini")


@pytest.mark.slow
def test_the_command_grades_several_agents_in_one_table():
    command, steps = ("exploitability", "random", "optimal", "--rules", "tiny"), []
    result = exploitability(["random", "optimal"], "tiny", lambda *done: steps.append(done))
    assert json.loads(yahtzee(*command, "--json").out) == result
    assert steps == [(step, len(steps)) for step in range(1, len(steps) + 1)]
    lines = [line.split() for line in yahtzee(*command).out.splitlines()]
    assert ["optimal", "0.00651", "0.50540", "0.50761"] in lines
    assert "random: graded by its probabilities." in result._repr_html_()
    assert "The game classic is too large" in refusal("exploitability", "optimal")
