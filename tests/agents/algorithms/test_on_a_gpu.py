"""What only a GPU can show: the captured graph, compiled kernels, and every learner on CUDA."""

import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from helpers import ROOT, TINY, scalars, stopped
from yahtzee_agents import evaluate, resume, train
from yahtzee_agents.algorithms.ppo_learner import CudaGraph

pytestmark = [pytest.mark.gpu, pytest.mark.slow, pytest.mark.filterwarnings("ignore:batch_size")]
SMALL = TINY | {"device": "cuda", "rules": "tiny", "n_steps": 4}
del SMALL["batch_size"]
CAPTURED = SMALL | {"backend": "torch", "batch_size": 64}
SUBCLASSES = """
class Captured(MyPPO):
    capturable = True
"""


def check_same_weights(one, other):
    ours, theirs = (load_file(folder / "weights.safetensors") for folder in (one, other))
    for name in ours:
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-5, err_msg=name)


@pytest.fixture
def _subclasses():
    Path("on_gpu.py").write_text((ROOT / "examples/my_ppo.py").read_text() + SUBCLASSES)
    yield
    sys.modules.pop("on_gpu", None)


@pytest.mark.parametrize(
    "settings", [{}, {"optimizer": "adam", "n_epochs": 2}, {"precision": "bfloat16"}]
)
def test_replaying_the_graph_gives_the_weights_and_charts_of_running_python(settings, monkeypatch):
    replayed = train("quick", "replayed", CAPTURED | settings)
    monkeypatch.setattr(CudaGraph, "run", lambda graph, work: work())
    plain = train("quick", "plain", CAPTURED | settings)
    check_same_weights(replayed, plain)
    for tag in ("train/loss", "train/approx_kl", "rollout/ep_rew_mean"):
        np.testing.assert_allclose(scalars(replayed)[tag], scalars(plain)[tag], atol=1e-4)


def test_a_captured_run_resumes_to_the_same_weights():
    check_same_weights(resume(stopped("quick", CAPTURED)), train("quick", "whole", CAPTURED))


def test_a_compiled_run_learns_as_well_as_a_plain_one():
    settings = {"device": "cuda", "total_timesteps": 150_000, "validations": 1, "chart_points": 0}
    runs = [train("tiny", str(how), settings | {"compile": how}) for how in (False, True)]
    greedy, plain, ours = (one["regret"] for one in evaluate(["greedy", *runs], 4000)["agents"])
    assert ours < min(greedy / 2, plain * 1.5)


@pytest.mark.usefixtures("_subclasses")
def test_a_subclass_learns_the_same_when_it_is_captured():
    plain, captured = (
        train("quick", name, CAPTURED | {"algorithm": f"on_gpu:{name}"})
        for name in ("MyPPO", "Captured")
    )
    check_same_weights(plain, captured)
    assert evaluate(captured, 20, trust_code=True)["agents"][0]["illegal_move_rate"] == 0


@pytest.mark.parametrize(
    ("config", "settings"),
    [
        ("a2c", {"backend": "torch"}),
        ("dqn", {"learning_starts": 256}),
        ("td", {}),
        ("target", {"target": 35}),
        ("versus", {}),
        ("td-versus", {}),
    ],
)
def test_every_learner_trains_and_resumes_on_cuda(config, settings):
    settings = SMALL | {"backend": "numba"} | settings
    whole, resumed = train(config, "whole", settings), resume(stopped(config, settings))
    ours, theirs = (scalars(run)["train/loss"] for run in (whole, resumed))
    np.testing.assert_allclose(ours, theirs, rtol=0.05, atol=1e-3)
