import csv
import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO

from helpers import refusal, scalars, within, yahtzee
from yahtzee_agents import Charts, ChartsCallback, duel, evaluate, load_agent, make_vec_env
from yahtzee_agents.evaluation.statistics import share_of
from yahtzee_env import observation_slices
from yahtzee_env.solver import Solver

GAME = {"rules": "tiny", "target": 45}
SIZE = observation_slices("tiny")["turns_left"].stop


@pytest.mark.slow
def test_optimal_gives_up_points_for_the_best_chance():
    for_points = load_agent("optimal", "tiny")
    for_points.sees_target = False
    result = evaluate({"points": for_points, "target": "optimal"}, 20_000, **GAME)
    points, target = result["agents"]
    assert (result["target"], result["optimum"]) == (45, Solver(**GAME).optimum)
    assert (target["regret"], target["best_move_rate"]) == (0, 1)
    assert within(target["target_rate"], result["optimum"], target["target_ci95"])
    assert within(
        points["target_rate"] + points["regret"], result["optimum"], points["target_ci95"]
    )
    (lead,) = result["differences"]
    assert lead["target_ci95"][0] > 0 > lead["ci95"][1]
    assert points["beyond_luck"] is target["beyond_luck"] is False


def test_a_target_beyond_the_highest_score_is_pointed_out():
    with pytest.warns(UserWarning, match="No game of tiny scores more than 53") as caught:
        evaluate("greedy", 2, rules="tiny", target=250)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("ignore:No game of tiny")
@pytest.mark.parametrize("target", [0, 54])
def test_optimal_plays_for_points_once_the_target_is_won_or_lost(target):
    plain, aimed = (evaluate("optimal", 200, rules="tiny", target=t) for t in (None, target))
    assert aimed["agents"][0]["mean"] == plain["agents"][0]["mean"]
    assert aimed["optimum"] == aimed["agents"][0]["target_rate"] == (target == 0)
    assert plain["target"] is plain["agents"][0]["target_rate"] is None


@pytest.mark.parametrize("name", ["random", "greedy", "expert", "ppo", "td", "tactician"])
def test_agents_that_know_no_target_play_as_they_always_do(name):
    seen, info = gym.make_vec("YahtzeeTarget-v0", 50, **GAME).reset(seed=0)
    masks = info["action_mask"] == 1
    aimed, plain = (load_agent(name, "tiny", 0).act(seen[:, :n], masks) for n in (None, SIZE))
    assert aimed.tolist() == plain.tolist()


def test_a_function_is_shown_the_points_still_needed_unless_it_says_otherwise():
    widths = set()

    def first_legal(observations, masks):
        widths.add(observations.shape[1])
        return masks.argmax(axis=1)

    evaluate(first_legal, 2, **GAME)
    assert widths == {SIZE + 1}
    first_legal.sees_target = False
    evaluate(first_legal, 2, **GAME)
    assert widths == {SIZE + 1, SIZE}


def test_a_rate_of_zero_has_an_interval_and_moves_that_cannot_matter_are_not_choices():
    (agent,) = evaluate("random", 100, rules="tiny", target=50)["agents"]
    assert (agent["target_rate"], agent["target_ci95"]) == (0, pytest.approx([0, 0.037], abs=1e-4))
    assert agent["best_move_rate"] < 0.3
    assert share_of([1] * 81 + [0] * 182).ci95 == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_a_start_counts_its_points_towards_the_target():
    start = {"card": {"ones": 3, "twos": 6, "threes": 9, "straight": 10}, "dice": [1, 1, 2]}
    result = evaluate("optimal", 3000, start=start, **GAME)
    (agent,) = result["agents"]
    assert result["optimum"] == pytest.approx(1 / 3)
    assert within(agent["target_rate"], 1 / 3, agent["target_ci95"])


def test_the_command_its_report_and_its_csv_give_regret_as_a_probability():
    arguments = ["evaluate", "greedy", "optimal", "--rules", "tiny", "--target", 45, "--games", 300]
    result = json.loads(yahtzee(*arguments, "--json").out)
    greedy, out = result["agents"][0], yahtzee(*arguments, "--report", "r", "--csv", "g.csv").out
    assert f"target 45; perfect play {result['optimum']:.2%}" in " ".join(out.split())
    assert all(f"{100 * greedy[key]:.2f} ±" in out for key in ("target_rate", "regret"))
    page = Path("r/index.html").read_text(encoding="utf-8")
    assert f"gives away {100 * greedy['regret']:.2f} percentage points a game" in page
    with Path("g.csv").open() as file:
        lost = [float(row["regret"]) for row in csv.DictReader(file) if row["agent"] == "greedy"]
    assert np.mean(lost) == pytest.approx(greedy["regret"])
    assert "target must be a whole number" in refusal("evaluate", "--target", -1)


def test_without_room_for_the_table_the_rate_is_still_measured(monkeypatch):
    monkeypatch.setenv("YAHTZEE_SOLVER_MB", "200")
    with pytest.warns(UserWarning, match="no regret here"):
        result = evaluate("greedy", 50, rules="joker=free, max_yahtzee_bonuses=2", target=230)
    assert result["optimum"] is result["agents"][0]["regret"] is None
    assert 0 < result["agents"][0]["target_rate"] < 1
    assert "Reached" in result._repr_html_()


def test_optimal_says_plainly_that_the_table_for_a_target_is_too_large(monkeypatch):
    monkeypatch.setenv("YAHTZEE_SOLVER_MB", "28")
    game = {"rules": "base=mini, upper_bonus=1000", "target": 1100}
    refused = r"'optimal' cannot play\. The game .* too large .*SOLVER_MB=\d+\.$"
    with pytest.warns(UserWarning, match="no regret"), pytest.raises(ValueError, match=refused):
        evaluate("optimal", 2, **game)


@pytest.mark.slow
def test_stock_maskable_ppo_learns_to_reach_a_target_on_mini():
    game = {"rules": "mini", "target": 50}
    env = make_vec_env(256, regret=True, **game)
    settings = {"n_steps": 32, "batch_size": 1024, "n_epochs": 4, "gamma": 1, "gae_lambda": 0.9}
    model = MaskablePPO("MlpPolicy", env, 3e-3, ent_coef=0.01, seed=0, **settings)
    before = evaluate(model, 500, **game)["agents"][0]
    model.learn(80_000, ChartsCallback("charts", games=100, points=2)).save("aimed.zip")
    after, saved = evaluate([model, "aimed.zip"], 500, **game)["agents"]
    assert after["target_rate"] == saved["target_rate"] > before["target_rate"] + 0.3
    curve = scalars("charts")["agents/mini-target-50/target_rate_without_luck"]
    assert curve[-1][1] == pytest.approx(after["target_rate"], abs=0.15)
    assert all(0 <= game["r"] <= 1 and "regret" in game for game in model.ep_info_buffer)
    assert evaluate("aimed.zip", 500)["agents"] == [saved]
    with pytest.raises(ValueError, match="learned to play for a target"):
        duel([model, "greedy"], 2)
    with pytest.raises(ValueError, match="not both"):
        make_vec_env(opponents="greedy", **game)
    with pytest.raises(ValueError, match="not both"):
        Charts("charts", rival="greedy", **game)
