"""Users' subclasses of PPO."""

import importlib
import json
import re
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from sb3_contrib import MaskablePPO

from helpers import ROOT, TINY, refusal, scalars, sets, stopped, weights, yahtzee
from yahtzee_agents import (
    PPO,
    evaluate,
    export_policy,
    load_agent,
    load_model,
    resume,
    sweep,
    train,
)
from yahtzee_agents.experiments.plan import plan_runs

SMALL = TINY | {"rules": "tiny", "n_steps": 4, "batch_size": 64, "total_timesteps": 2048}
BACKENDS = ["numba", "torch"]
MINE = """
import torch
from torch import nn
from yahtzee_agents import PPO

class Trunk(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.register_buffer("noise", torch.randn(inputs, 4))
        self.layers = nn.Sequential(
            nn.Linear(inputs + 4, 24), nn.BatchNorm1d(24), nn.Dropout(0.2), nn.ReLU(),
            nn.Linear(24, 10), nn.LayerNorm(10),
        )
        self.head = nn.Linear(10, 1)

    def forward(self, seen):
        from my_constants import CENTRE
        return self.layers(torch.cat([seen - CENTRE, (seen @ self.noise).sin()], 1))

class Mine(PPO):
    made = []

    def make_trunk(self, inputs):
        self.made.append(self)
        self.trunk = Trunk(inputs)
        return self.trunk

    def shape_rewards(self, rewards, observations, next_observations):
        return rewards + next_observations[:, -1] - observations[:, -1]

    def loss(self, batch):
        errors = self.trunk.head(batch.features)[:, 0] - batch.rewards
        self.metrics["train/mine"] = errors.square().mean()
        return super().loss(batch) + 0.01 * self.metrics["train/mine"]
"""


@pytest.fixture(autouse=True)
def _own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write("mine", MINE), write("my_constants", "CENTRE = 0.3")
    yield
    forget()


def forget():
    for module in ("mine", "my_constants", "other"):
        sys.modules.pop(module, None)


def write(module, text):
    Path(f"{module}.py").write_text(text)
    forget()


def subclass(body):
    """The settings for a class with these lines."""
    header = (
        "import torch\nfrom torch import nn\nfrom yahtzee_agents import PPO\nclass Other(PPO):\n"
    )
    write("other", header + "".join(f"    {line}\n" for line in body.splitlines()))
    return SMALL | {"algorithm": "other:Other"}


def mine(**settings):
    return SMALL | {"algorithm": "mine:Mine"} | settings


def regret(folder):
    return evaluate(folder, 200, trust_code=True)["agents"][0]["regret"]


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_each_method_changes_what_is_learned(backend):
    def learned(name, body):
        settings = {"backend": backend, "total_timesteps": 12_000, "chart_points": 0}
        return train("tiny", name, subclass(body) | settings)

    plain = learned("plain", "pass")
    ours = {"backend": backend, "total_timesteps": 12_000, "chart_points": 0}
    assert weights(plain) == weights(train("tiny", "ours", SMALL | ours))
    assert regret(plain) < 12
    for name, body in {
        "blind": "def make_trunk(self, inputs): return nn.Threshold(9, 0)",
        "punished": "def shape_rewards(self, rewards, *_): return -rewards",
        "contrary": "def loss(self, b): return super().loss(b._replace(advantages=-b.advantages))",
    }.items():
        assert regret(learned(name, body)) > 16, name
    assert all(score >= 0 for _, score in scalars("punished")["rollout/ep_rew_mean"])


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_network_that_trained_is_graded_played_loaded_and_exported(backend):
    folder = train("tiny", "run", mine(backend=backend))
    (trained,) = [model for model in sys.modules["mine"].Mine.made if model.num_timesteps]

    def moves(observations, masks):
        return trained.predict(observations, action_masks=masks, deterministic=True)[0]

    model = load_model(folder, trust_code=True)
    model.save("mine.zip")
    loaded = [kind.load("mine.zip") for kind in (MaskablePPO, PPO, type(model))]
    result = evaluate([moves, folder, model, "mine.zip", *loaded], 200, trust_code=True)
    assert len({agent["regret"] for agent in result["agents"]}) == 1
    assert type(model).__name__ == "Mine"
    assert model.learn(128).metrics["train/mine"] > 0
    assert len(scalars(folder)["train/mine"]) == 16

    observations, info = gym.make_vec("YahtzeeTiny-v0", 50).reset(seed=0)
    inputs = {"observations": observations, "masks": info["action_mask"] > 0}
    logits = trained.policy.network(torch.tensor(observations))[0].detach()
    if backend == "numba":
        session = onnxruntime.InferenceSession(export_policy(folder, trust_code=True))
        (exported,) = session.run(["logits"], inputs)
        np.testing.assert_allclose(exported, np.where(inputs["masks"], logits, -np.inf), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_run_with_dropout_and_batch_norm_resumes_exactly(backend):
    whole = train("tiny", "whole", mine(backend=backend))
    stopped("tiny", mine(backend=backend), "parts", steps=1000)
    assert weights("parts") != weights(whole) == weights(resume("parts", trust_code=True))
    assert scalars("parts") | {"time/fps": 0} == scalars(whole) | {"time/fps": 0}


def test_shape_rewards_sees_the_end_of_each_game_and_not_the_next_games_start():
    body = """def shape_rewards(self, rewards, observations, next_observations):
    assert (next_observations[:, -1] <= observations[:, -1]).all()
    self.logger.record_mean("train/ends", float((next_observations[:, -1] == 0).float().mean()))
    return rewards"""
    assert scalars(train("tiny", "run", subclass(body)))["train/ends"][-1][1] > 0.05


@pytest.mark.slow
def test_it_can_play_for_a_target_and_be_the_base_or_the_correction_of_a_table_player():
    assert evaluate(train("tiny", "aim", mine(target=30)), 9, trust_code=True)["target"] == 30
    base = train("tiny", "base", mine())
    train("versus", "both", mine(start_from=base))
    settings = SMALL | {"start_from": base}
    assert "--trust-code" in refusal("train", "versus", *sets(settings))
    train("versus", "above", settings, trust_code=True)
    assert "--trust-code" in refusal("evaluate", "above")
    assert regret("above") == regret("both") == regret(base)
    assert "another trunk" in refusal("train", "tiny", *sets(settings), "--trust-code")


@pytest.mark.slow
def test_a_run_that_names_code_imports_it_only_if_it_is_trusted():
    out = yahtzee("train", "tiny", "--out", "run", *sets(mine())).out
    assert "\nrun " in out
    load_model("run", trust_code=True).save("run.zip")
    forget()
    commands = [
        "evaluate run --games 2",
        "evaluate run.zip --games 2",
        "duel run greedy --games 2",
        "exploitability run",
        "exam run",
        "review run",
        "play run --rules tiny",
        "dataset run --games 2 --out games.npz",
        "benchmark run --alone",
        "train --resume run",
    ]
    for command in [*commands, "export run", "train tiny --set start_from=run"]:
        assert "'mine:Mine'" in (message := refusal(*command.split())), command
        assert "--trust-code" in message
    for load in (load_agent, load_model, resume):
        with pytest.raises(ValueError, match="trust_code=True"):
            load("run")
    assert "mine" not in sys.modules
    for command in commands:
        assert yahtzee(*command.split(), "--trust-code").status == 0, command


def test_a_folder_cannot_name_code_in_its_weights_alone():
    folder = train("tiny", "run", SMALL)
    description = json.loads((folder / "weights.json").read_text())
    description["architecture"]["code"] = "mine:Mine"
    (folder / "weights.json").write_text(json.dumps(description))
    assert "--trust-code" in refusal("evaluate", folder)
    assert "mine" not in sys.modules


@pytest.mark.slow
def test_resuming_stops_if_the_code_has_changed_and_grading_stops_if_the_trunk_has():
    stopped("tiny", mine(), "run", steps=1000)
    record, before = json.loads(Path("run/run.json").read_text())["code"], regret("run")
    assert (record["class"], [*record["sha256"]]) == ("mine:Mine", ["mine", "my_constants"])

    write("mine", MINE.replace("0.01 *", "0.02 *"))
    assert "has changed since run began, in mine." in refusal(
        "train", "--resume", "run", "--trust-code"
    )
    assert regret("run") == before
    write("mine", MINE), write("my_constants", "CENTRE = 0.5")
    assert "in my_constants." in refusal("train", "--resume", "run", "--trust-code")
    assert "gives other features" in refusal("evaluate", "run", "--trust-code")

    write("my_constants", "CENTRE = 0.3")
    Path("mine.py").write_bytes(MINE.replace("\n", "\r\n").encode())
    assert (resume("run", trust_code=True) / "result.json").exists()


def test_our_layers_can_be_added_to_and_are_then_checked_as_the_users():
    body = """def make_trunk(self, n):
    trunk = super().make_trunk(n).append(nn.LayerNorm(self.net_arch[-1]))
    trunk.register_forward_pre_hook(lambda _, given: given[0] - {})
    return trunk"""
    folder = train("tiny", "run", subclass(body.format(0.3)))
    assert regret(folder) > 0
    subclass(body.format(0.9))
    assert "gives other features" in refusal("evaluate", folder, "--trust-code")


def test_code_that_was_edited_after_its_import_does_not_train_until_it_is_reloaded():
    first = train("tiny", "first", settings := subclass("pass"))
    with Path("other.py").open("a") as file:
        file.write("    def shape_rewards(self, rewards, *_): return -rewards\n")
    with pytest.raises(ValueError, match="other was edited after Python imported it"):
        train("tiny", "second", settings)
    importlib.reload(sys.modules["other"])
    assert weights(train("tiny", "second", settings)) != weights(first)


def test_the_module_that_a_recipe_names_is_recorded_even_if_its_class_is_from_another():
    write("other", "from mine import Mine as Other")
    folder = train("tiny", "run", SMALL | {"algorithm": "other:Other"})
    recorded = json.loads((folder / "run.json").read_text())["code"]["sha256"]
    assert recorded.keys() == {"other", "mine", "my_constants"}


def test_a_change_to_the_rollout_buffer_is_learned_from_or_refused():
    body = """def train(self):
    self.rollout_buffer.advantages = -self.rollout_buffer.advantages
    super().train()"""
    settings = subclass(body)
    assert weights(train("tiny", "changed", settings)) != weights(train("tiny", "ours", SMALL))
    with pytest.raises(ValueError, match=r"Other.train failed.*rollout_buffer"):
        train("tiny", "torch", settings | {"backend": "torch"})


@pytest.mark.slow
def test_a_sweep_builds_on_another_class_only_if_it_is_trusted():
    settings = SMALL | {"start_from": str(train("tiny", "base", mine()))}
    Path("sweep.yaml").write_text(json.dumps({"recipe": "versus", "set": settings}))
    assert "--trust-code" in refusal("sweep", "sweep.yaml")
    assert yahtzee("sweep", "sweep.yaml", "--trust-code").status == 0


_DRIFTING = """def make_trunk(self, n):
    class Drifting(nn.Linear):
        mean = 0
        def forward(self, x):
            self.mean = x.mean(0) if self.training else self.mean
            return super().forward(x - self.mean)
    return Drifting(n, 8)"""
_UNSTORED = """def make_trunk(self, n):
    layer, shift = nn.Linear(n, 8), torch.randn(n)
    layer.register_forward_pre_hook(lambda _, given: given[0] + shift)
    return layer"""
_IN_PLACE = "def make_trunk(self, n): return nn.Sequential(nn.SiLU(inplace=True), nn.Linear(n, 8))"
_UNUSED_LAZY = """def make_trunk(self, n):
    trunk = nn.Linear(n, 8)
    trunk.head = nn.LazyLinear(1)
    return trunk"""
_SETS = "def __init__(self, *a, **k):\n    super().__init__(*a, **k)\n    self.{} = 0.5"
_OUTSIDE = "def make_trunk(self, n):\n    self.head = nn.Linear(2, 2)\n    return nn.Linear(n, 8)"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("import missing", "Importing other:Other failed with ModuleNotFoundError.*import missing"),
        ("def loss(self b): pass", "Importing other:Other failed with SyntaxError.*line 5"),
        ("def make_trunk(self, n): 1 / 0", r"Other.make_trunk failed with Zero.*line 5, in make_t"),
        ("def make_trunk(self, n): pass", "make_trunk.*must return a torch.nn.Module"),
        ("def make_trunk(self, n): return nn.Linear(5, 8)", "make_trunk.*cannot be multiplied"),
        ("def make_trunk(self, n): return nn.Flatten(0)", r"make_trunk.*must give \(10, width\)"),
        (_IN_PLACE, "make_trunk.*changes its input in place"),
        (_DRIFTING, "state outside its buffers"),
        (_UNSTORED, "state outside its buffers"),
        (_OUTSIDE, "self.head would not be trained"),
        (_OUTSIDE.replace("nn.Linear(2, 2)", "[nn.Linear(2, 2)]"), "self.head would not be"),
        (_UNUSED_LAZY, "make_trunk.*a lazy layer"),
        (_SETS.format("ent_coef"), "changes ent_coef. Set that in the recipe"),
        (_SETS.format("learning_rate"), "changes learning_rate"),
        ("def predict(self): pass", "overrides predict, which training and grading do not call"),
        ("def train(self): 1 / 0", "Other.train failed with Zero.*line 5, in train"),
        (
            "def shape_rewards(self, r, *_): return r[:, None]",
            r"shape_rewards.*\(32,\), not \(32, 1",
        ),
        ("def shape_rewards(self, r): return r", "shape_rewards failed with TypeError"),
        ("def loss(self, b): return b.values", r"Other.loss failed.*shape \(\), not \(64,\)"),
        ("def loss(self, b): return b.value", "Other.loss failed with Attr.*return b.value"),
        ("def loss(self, b): return torch.tensor(1.0)", "Other.loss failed.*does not require grad"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_fault_in_the_users_code_names_the_method_and_shows_their_lines(body, expected):
    status, _, message = yahtzee("train", "tiny", *sets(subclass(body)))
    assert status == 2
    assert re.search(expected, message, re.DOTALL), message
    assert "site-packages" not in message


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("nowhere:Mine", "No module named 'nowhere'"),
        ("mine:Nothing", "has no attribute 'Nothing'"),
        ("mine:Trunk", "must be a subclass of yahtzee_agents.PPO"),
        ("Mine", "given as module:Class"),
    ],
)
def test_a_name_that_leads_to_no_subclass_leaves_no_run(name, expected):
    assert expected in refusal("train", "tiny", "--set", f"algorithm={name}")
    assert not Path("runs").exists()


@pytest.mark.slow
def test_the_example_learns_and_its_sweep_compares_it_with_ours():
    assert len((ROOT / "examples/my_ppo.py").read_text().splitlines()) <= 60
    shutil.copytree(ROOT / "examples", "examples")
    planned = {
        (run.recipe.algorithm, run.recipe.seed)
        for run in plan_runs(Path("examples/my_ppo_sweep.yaml"))
    }
    assert planned == {
        (name, seed) for name in ("ppo", "examples.my_ppo:MyPPO") for seed in range(3)
    }
    settings = {"algorithm": "examples.my_ppo:MyPPO", "total_timesteps": 100_000, "validations": 1}
    Path("sweep.yaml").write_text(json.dumps({"recipe": "tiny", "set": settings}))
    result = sweep("sweep.yaml", "out")
    assert result["failed"] == []
    assert result["settings"][0]["regret"] < 1
