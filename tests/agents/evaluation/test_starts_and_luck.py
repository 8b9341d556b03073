import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from helpers import card_without, refusal, within, yahtzee
from yahtzee_agents import advise, evaluate
from yahtzee_agents.evaluation.statistics import MartingaleTest
from yahtzee_env.env.games import Games
from yahtzee_env.game import engine
from yahtzee_env.solver.points import BEST_WITHIN

CARD = {"ones": 3, "yahtzee": 15}


@pytest.mark.parametrize(
    "start",
    [
        {"card": CARD},
        {"card": {"yahtzee": 0}, "rolls_left": 0},
        {"card": CARD, "dice": [3, 2, 3]},
        {"dice": [1, 1, 1], "rolls_left": 0},
    ],
)
def test_from_any_start_score_and_regret_add_up_to_the_optimum(start):
    result = evaluate(["optimal", "greedy", "random"], 8000, rules="tiny", start=start)
    assert result["agents"][0]["regret"] == 0
    assert abs(result["optimum"] - evaluate("random", 1, rules="tiny")["optimum"]) > 1
    for agent in result["agents"]:
        assert within(agent["mean"] + agent["regret"], result["optimum"], agent["ci95"])
        assert agent["beyond_luck"] is False
    gym.make("YahtzeeTiny-v0").reset(options=result["start"])


@pytest.mark.parametrize(("rolls_left", "each_die"), [(0, 3.5), (1, 4.25), (2, 14 / 3)])
def test_with_only_chance_open_the_optimum_is_the_known_one(rolls_left, each_die):
    start = {"card": card_without("chance", sixes=30), "rolls_left": rolls_left}
    assert evaluate("random", 1, start=start)["optimum"] == pytest.approx(30 + 5 * each_die)


@pytest.mark.slow
def test_the_command_takes_a_start_as_advise_spells_it():
    flags = ["--card", "Ones=3", "--card", "yahtzee=50", "--rolls-left", 1, "--yahtzee-bonuses", 1]
    flags += ["--dice", "4 4 4 5 6", "--games", 3]
    result = json.loads(yahtzee("evaluate", "greedy", *flags, "--json").out)
    advice = advise("44456", 1, "ones=3, yahtzee=50", 1)
    assert result["optimum"] == pytest.approx(advice["score"] + advice["options"][0]["value"])
    words = "Each starts with dice 4 4 4 5 6; rolls left 1; card ones=3, yahtzee=50"
    assert words in yahtzee("evaluate", "greedy", *flags, "--report", "r").out
    assert words in Path("r/index.html").read_text(encoding="utf-8")
    assert "cannot hold 7" in refusal("evaluate", "greedy", "--card", "ones=7")
    assert evaluate("random", 1, rules="tiny", start={})["start"] is None


def test_an_agent_that_sees_the_dice_to_come_is_flagged(monkeypatch):
    from yahtzee_env.solver import Solver

    solver, dealt, restart = Solver("tiny"), [], Games.restart
    monkeypatch.setattr(Games, "restart", lambda *a, **k: (dealt.append(a[0]), restart(*a, **k)))

    def peeks(observations, masks):
        values = np.zeros(masks.shape)
        for action in range(masks.shape[1]):
            copy = Games(len(masks), solver.rules)
            copy.states[:] = dealt[-1].states[~dealt[-1].finished()]
            copy.move(np.full(len(masks), action), strict=False)
            values[:, action] = copy.states[:, 0, engine.SCORE] + solver.value(copy.observe()[0])
        return np.where(masks, values, -1).argmax(axis=1)

    peeks.fixed_batch = False  # its rows must be the games in play

    with pytest.warns(UserWarning, match="'peeks' scores more than luck allows"):
        result = evaluate([peeks, "optimal"], 200, rules="tiny")
    assert [agent["beyond_luck"] for agent in result["agents"]] == [True, False]
    assert "peeks: its result is beyond what luck allows" in result._repr_html_()


def is_flagged(optimum, games):
    test = MartingaleTest(optimum, BEST_WITHIN)
    test.add(games)
    return test.is_beyond_luck


def test_a_streak_is_flagged_only_once_it_is_rarer_than_one_in_a_million():
    """Each game pays 50 with a chance of 0.97. A t-test flags any streak: its variance is 0."""
    rare = int(np.log(1e-6) / np.log(0.97))
    assert not is_flagged(48.5, np.full(rare, 50))
    assert is_flagged(48.5, np.full(2 * rare, 50))
    assert not is_flagged(0, np.zeros(100))


def test_a_small_edge_is_flagged_and_honest_play_is_not():
    games = np.random.default_rng(0).gamma(18, 254 / 18, (50, 10_000))  # a deviation of 60
    assert not any(is_flagged(254, honest) for honest in games)
    assert all(is_flagged(254, honest + 6) for honest in games)


def test_a_game_too_large_to_solve_has_a_start_but_no_regret_and_no_flag():
    boxes = {f"b{n}": {"face": n % 6 + 1} for n in range(20)}
    rules = {"boxes": boxes, "upper_target": 200, "upper_bonus": 10}
    with pytest.warns(UserWarning, match="no regret"):
        result = evaluate("random", 2, rules=rules, start={"card": {"b1": 4}}, csv="x.csv")
    [agent] = result["agents"]
    assert (result["optimum"], agent["beyond_luck"], agent["box_means"]["b1"]) == (None, None, 4)
    assert Path("x.csv").read_text().splitlines()[1].split(",")[3] == '""'
