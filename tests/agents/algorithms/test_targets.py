"""Recipes that play for a target score."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from safetensors.numpy import load_file

from helpers import TINY, refusal, scalars, sets, stopped, yahtzee
from yahtzee_agents import (
    benchmark,
    evaluate,
    export_policy,
    load_agent,
    load_model,
    resume,
    review,
    train,
)
from yahtzee_agents.algorithms.games import TrainingGames
from yahtzee_env import resolve_rules

SMALL = TINY | {"rules": "tiny", "target": 45}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = SMALL | {"total_timesteps": 200_000, "net_arch": [64, 64], "chart_points": 0}
    settings |= {"n_envs": 128, "n_steps": 4, "batch_size": 512}
    return train("target", tmp_path_factory.mktemp("runs") / "aimed", settings)


@pytest.mark.slow
def test_it_learns_to_reach_the_target_and_is_graded_for_it_by_default(run):
    result = evaluate([run, "greedy"], 2000)
    ours, greedy = result["agents"]
    assert result["target"] == 45
    assert ours["regret_ci95"][1] < greedy["regret_ci95"][0]
    assert evaluate(run, 10, target=30)["target"] == 30
    assert review(run, game=3)["target"] == 45
    assert "agents/tiny-target-45/regret" in scalars(run)


def test_a_quarter_of_the_training_games_have_lower_targets():
    games = TrainingGames(16, resolve_rules("tiny"), target=40)
    assert games.targets.tolist() == [10, 20, 30, *[40] * 13]


@pytest.mark.slow
def test_it_plays_alike_as_a_folder_a_model_a_zip_and_onnx(run):
    model = load_model(run)
    model.save("aimed.zip")
    rates = [one["mean"] for one in evaluate([run, model, "aimed.zip"], 200)["agents"]]
    assert rates == [rates[0]] * 3
    observations, info = gym.make_vec("YahtzeeTarget-v0", 50, rules="tiny", target=45).reset(seed=0)
    inputs = {"observations": observations, "masks": info["action_mask"] > 0}
    (actions,) = onnxruntime.InferenceSession(export_policy(run)).run(["actions"], inputs)
    assert actions.tolist() == load_agent(run).act(**inputs).tolist()
    assert all(game["r"] in (0, 1) for game in model.learn(1024).ep_info_buffer)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["ppo", "a2c"])
def test_a_stopped_run_ends_with_the_weights_of_an_unbroken_one(algorithm):
    settings = {key: value for key, value in SMALL.items() if key != "batch_size"}
    settings |= {"algorithm": algorithm}
    whole = load_file(train("target", "whole", settings) / "weights.safetensors")
    stopped("target", settings, "broken", steps=1024)
    broken = load_file(resume("broken") / "weights.safetensors")
    assert all(np.array_equal(whole[name], broken[name]) for name in whole)


@pytest.mark.slow
def test_the_command_shows_how_often_the_target_is_reached():
    out = yahtzee("train", "target", *sets(SMALL), "--out", "run").out
    rate = json.loads(Path("run/result.json").read_text())["validations"][-1]["target_rate"]
    assert f"reaches the target in {rate:.1%}" in out


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"algorithm": "td", "target": 45}, "target is not open to td"),
        ({"algorithm": "dqn", "target": 45}, "target is not open to dqn"),
        ({"game": "versus", "start_from": "ppo"}, "not both"),
        ({"backend": "torch"}, "does not cover a target"),
        ({"target": 5000}, "No game of these rules scores more than"),
        ({"target": 0}, "target"),
        ({"start_from": "ppo"}, "plays for points, and this run does not"),
    ],
)
def test_a_recipe_that_cannot_play_for_its_target_is_refused(settings, cause):
    assert cause in refusal("train", "target", *sets(settings))


def test_where_there_is_no_one_target_it_says_so(run):
    for command in ("duel", run, "greedy"), ("exam", run), ("dataset", run, "--out", "games.npz"):
        assert "learned to reach a score of 45" in refusal(*command)
    other = train("target", "other", SMALL | {"target": 30})
    assert "30 and 45" in refusal("evaluate", run, other)
    Path("sweep.yaml").write_text("recipe: target\ngrid: {target: [100, 120]}")
    assert "differ in target" in refusal("sweep", "sweep.yaml")


@pytest.mark.slow
def test_the_benchmark_grades_the_run_for_its_target(run):
    (track,) = benchmark(run)["games"]
    graded = evaluate(run, 5000, seed=314159)["agents"][0]
    assert (track["target"], track["learners"][0]["regret"]) == (45, graded["regret"])
