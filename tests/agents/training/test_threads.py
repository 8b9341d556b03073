"""`threads: auto` and `precision`."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from helpers import TINY, python, refusal, weights
from yahtzee_agents import train
from yahtzee_agents.support.isolation import torch_threads
from yahtzee_agents.training import devices
from yahtzee_agents.training.recipes import load_recipe
from yahtzee_agents.training.run import Trainer, read_run


@pytest.fixture
def machine(monkeypatch):
    """Four cores, whose clock and load a test sets."""
    state = SimpleNamespace(now=0.0, others=0.0)
    monkeypatch.setattr(devices, "time", SimpleNamespace(monotonic=lambda: state.now))
    monkeypatch.setattr(devices, "_cores_and_others_seconds", lambda: (4, state.others))
    monkeypatch.setattr(devices, "usable_cores", lambda: 4)

    def after_a_rollout(idle_cores, busy, seconds=1):
        state.now, state.others = state.now + seconds, state.others + busy * seconds
        return idle_cores.threads()

    with torch_threads(4):
        yield after_a_rollout


def test_threads_follow_the_idle_cores(machine):
    idle_cores, chosen = devices.IdleCores(load_recipe(), lambda count: "the same"), [1]
    for busy in (0.1, 1, 3, 0, 0):
        chosen.append(machine(idle_cores, busy, 2 / chosen[-1]))
    assert chosen == [1, 4, 2, 1, 4, 4]


def test_threads_that_prove_slower_are_tried_again_only_now_and_then(machine):
    idle_cores, chosen = devices.IdleCores(load_recipe(), lambda count: "the same"), [1]
    for _ in range(10):
        chosen.append(machine(idle_cores, 2, chosen[-1]))
    assert chosen == [1, 2, 1, 1, 1, 1, 1, 1, 2, 1, 1]


def test_a_number_of_threads_that_rounds_differently_is_never_used(machine):
    assert machine(devices.IdleCores(load_recipe(), lambda count: count > 2), 0) == 2
    assert machine(devices.IdleCores(load_recipe(), lambda count: count), 0) == 1


@pytest.mark.slow
def test_the_weights_do_not_depend_on_the_load(machine, monkeypatch):
    settings = {"rules": "tiny", "total_timesteps": 3 * 4096, "validations": 1, "chart_points": 0}
    alone, tried, trial = train("quick", "alone", settings | {"threads": 1}), [], Trainer._trial
    monkeypatch.setattr(devices, "_ROLLOUTS_FOR_THREADS", 1)
    monkeypatch.setattr(Trainer, "_trial", lambda *given: tried.append(given[-1]) or trial(*given))
    monkeypatch.setattr(devices, "_SECONDS_BETWEEN_LOOKS", -1)
    monkeypatch.setattr(devices, "usable_cores", lambda: 2)
    monkeypatch.setattr(devices, "time", SimpleNamespace(monotonic=iter(range(999)).__next__))
    assert weights(train("quick", "shared", settings)) == weights(alone)
    assert (sorted(tried), torch.get_num_threads()) == ([1, 2], 4)


@pytest.mark.slow
def test_training_leaves_torchs_settings_as_it_found_them():
    small = TINY | {"rules": "tiny", "total_timesteps": 1, "validations": 1}
    code = f"""
import torch, yahtzee_agents
def settings():
    flushed = (torch.ones(2**18, dtype=torch.int32).view(torch.float32) * 2).view(torch.int32) == 0
    return torch.get_num_threads(), bool(flushed[0]), bool(flushed[-1]), torch.is_grad_enabled()
torch.set_num_threads(3)
yahtzee_agents.train("quick", "a", {small | {"threads": 2, "n_envs": 256}})
print(*settings())
flushes = torch.set_flush_denormal(True)
yahtzee_agents.train("quick", "b", {small})
print(settings()[1] == flushes)"""
    assert python(code, OMP_WAIT_POLICY="passive").stdout.split() == [
        "3",
        "False",
        "False",
        "True",
        "True",
    ]


@pytest.mark.parametrize(("native", "expected"), [(True, "bfloat16"), (False, "float32")])
def test_auto_takes_bfloat16_only_where_it_is_native(native, expected, monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: native)
    assert devices.placed(load_recipe("tiny")).precision == "float32"
    monkeypatch.setattr(devices, "_LARGE", 1)
    settings = TINY | {"rules": "tiny", "total_timesteps": 1024}
    runs = {
        name: train("quick", name, settings | {"precision": name})
        for name in ("auto", "bfloat16", "float32")
    }
    assert weights(runs["auto"]) == weights(runs[expected])
    assert weights(runs["bfloat16"]) != weights(runs["float32"])


def test_a_run_from_before_there_was_a_choice_goes_on_in_float32():
    Path("run").mkdir()
    Path("run/recipe.yaml").write_text(json.dumps({"threads": 1}))
    assert read_run(Path("run")).precision == "float32"


def test_threads_is_a_number_or_auto():
    assert [load_recipe("quick", {"threads": given}).threads for given in (" AUTO", "2")] == [
        "auto",
        2,
    ]
    assert refusal("train", "--set", "threads=0").count("should be auto or from 1 to 256") == 1
