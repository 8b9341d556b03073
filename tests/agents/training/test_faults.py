import os
import random
import shutil
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import yahtzee_agents
from helpers import (
    TINY,
    files_limited_to,
    python,
    refusal,
    sets,
    stop_at,
    stopped,
    weights,
    yahtzee,
)
from yahtzee_agents import resume, train
from yahtzee_agents.players.networks import build_network
from yahtzee_agents.training.recipes import load_recipe
from yahtzee_agents.training.run import create_run


@pytest.mark.parametrize(("presses", "saved"), [(1, True), (2, False)])
def test_ctrl_c_says_saved_only_if_it_saved(presses, saved, monkeypatch):
    stopped("quick", TINY, "run", steps=0)
    before = weights("run")
    press = stop_at(512, presses)
    monkeypatch.setattr(
        "yahtzee_agents.training.run.resume",
        lambda run, show, _: resume(run, lambda progress: show(progress) or press(progress)),
    )
    status, out, _ = yahtzee("train", "--resume", "run")
    assert (status, "and saved" in out, "without saving" in out) == (130, saved, not saved)
    assert (weights("run") != before) == saved


def test_a_full_disk_leaves_no_half_made_run(monkeypatch):
    monkeypatch.setattr("sys.argv", ["yahtzee", "x" * 20_000])  # only run.json is too large
    with files_limited_to(10_000), pytest.raises(OSError, match=r"run\.json"):
        create_run(load_recipe("quick", TINY), "run")
    assert "not a run folder" in refusal("train", "--resume", "run")
    assert (create_run(load_recipe("quick", TINY), "run") / "run.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize("config", ["quick", "versus"])
def test_a_run_needs_nothing_of_the_folder_that_it_started_from(config, tiny_run, monkeypatch):
    shutil.copytree(tiny_run, "earlier")
    settings = TINY | {"start_from": "earlier", "total_timesteps": 1024}
    expected = weights(train(config, "whole", settings))
    create_run(load_recipe(config, settings), "there/run")
    shutil.rmtree("earlier")
    monkeypatch.chdir("there")
    status, out, err = yahtzee("train", "--resume", "run")
    assert status == 0, err
    assert weights("run") == expected
    assert ("It wins" in out) == (config == "versus")


@pytest.mark.slow
def test_training_and_its_callers_random_numbers_leave_each_other_alone(tiny_run):
    def seed():
        random.seed(1), np.random.seed(2), torch.manual_seed(3)

    def draw(progress=None):
        drawn.append((random.random(), np.random.random(), torch.rand(1).item()))

    drawn = []
    seed()
    assert weights(resume(create_run(load_recipe("quick", TINY), "a"), draw)) == weights(tiny_run)
    train("versus", "b", TINY | {"start_from": tiny_run, "total_timesteps": 1024})
    resume("b")
    draw()
    found, drawn = drawn, []
    seed()
    for _ in found:
        draw()
    assert found == drawn


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:batch_size is cut")
@pytest.mark.parametrize("config", ["quick", "dqn", "td"])
def test_runs_in_two_threads_get_the_weights_of_a_run_alone(config):
    settings = {key: TINY[key] for key in TINY.keys() - {"batch_size"}} | {"rules": "tiny"}
    in_step = threading.Barrier(2)

    def run(folder):
        return weights(train(config, folder, settings, lambda progress: in_step.wait(120)))

    alone, generator = weights(train(config, "alone", settings)), torch.get_rng_state()
    with ThreadPoolExecutor(2) as pool:
        assert [found == alone for found in pool.map(run, "ab")] == [True, True]
    assert torch.get_rng_state().equal(generator)


@pytest.mark.parametrize("merge", [True, False])
def test_self_play_merges_duplicate_keeps_only_if_asked(merge):
    recipe = load_recipe("versus", {"merge_duplicate_keeps": merge})
    network = build_network(recipe.learner_class().begin(recipe)[0], recipe.rules)
    observations = yahtzee_agents.make_vec_env(50, opponents="random").reset()
    assert (network(torch.tensor(observations))[0][:, :31].min() < -1e6) == merge


@pytest.mark.parametrize(
    "setting", [{"last_turns": 2}, {"batch_size": 513}, {"validations": 9}, {"total_timesteps": 9}]
)
def test_a_setting_that_cannot_be_followed_is_remarked_on(setting):
    with warnings.catch_warnings(action="error"):
        create_run(load_recipe("quick", TINY | {"validations": 1}), "plain")
    with pytest.warns(UserWarning, match=next(iter(setting))):
        create_run(load_recipe("quick", TINY | {"validations": 1} | setting), "run")


def test_settings_may_hold_numpys_numbers_and_paths():
    settings = {
        "seed": np.uint64(3),
        "gamma": np.float32(0.5),
        "total_timesteps": np.float64(1e6),
        "net_arch": np.array([8, 8]),
        "merge_duplicate_keeps": np.False_,
        "start_from": Path("ppo"),
    }
    plain = [3, 0.5, 10**6, [8, 8], False, str(Path.cwd() / "ppo")]
    expected = load_recipe("quick", dict(zip(settings, plain, strict=True))).to_yaml()
    assert load_recipe("quick", settings).to_yaml() == expected
    assert load_recipe("quick", settings | {"net_arch": (np.int64(8), 8)}).to_yaml() == expected


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (train, [TINY], "config must be"),
        (train, [None], "config must be"),
        (train, ["quick", TINY], "out must be"),
        (train, ["quick", None, {1: 2}], "settings: 1"),
        (train, ["quick", None, {"seed": np.True_}], "settings: seed"),
        (train, ["quick", None, {"rules": 5}], "settings: rules"),
        (resume, [None], "folder must be"),
    ],
)
def test_an_argument_of_the_wrong_type_is_a_value_error(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
    assert not list(Path().iterdir())


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="needs POSIX resource limits")
def test_running_out_of_memory_in_training_is_explained():
    large = TINY | {"net_arch": [2048], "n_envs": 2**16, "n_steps": 1, "total_timesteps": 2**17}
    code = f"""
import resource, psutil
import yahtzee_agents.training.run
from yahtzee_agents.cli import main
limit = psutil.Process().memory_info().data + 600 * 2**20
resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
main({["train", "quick", "--out", "run", *sets(large)]})"""
    done = python(code, check=False, OPENBLAS_NUM_THREADS=1)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    assert "Out of memory" in done.stderr
    assert Path("run/checkpoint.safetensors").exists()
