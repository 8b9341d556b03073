import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from helpers import refusal, yahtzee
from yahtzee_agents import export_policy, load_agent, write_dataset
from yahtzee_agents.players.architecture import ActorCritic
from yahtzee_agents.players.networks import build_network
from yahtzee_agents.players.weights import Description, save_weights
from yahtzee_env.game.rules import resolve_rules

pytestmark = pytest.mark.slow


def run_folder(rules, widths):
    rules, architecture = resolve_rules(rules), ActorCritic(net_arch=widths)
    random, folder = np.random.default_rng(0), Path("run")
    weights = {
        name: random.normal(0, 0.3, array.shape).astype(np.float32)
        for name, array in build_network(architecture, rules).weights().items()
    }
    folder.mkdir()
    (folder / "recipe.yaml").write_text("{}")
    save_weights(folder, weights, Description(rules=rules, architecture=architecture))
    return folder


def check_same_moves(spec, rules):
    onnx.checker.check_model("policy.onnx", full_check=True)
    session, agent = onnxruntime.InferenceSession("policy.onnx"), load_agent(spec, rules)
    assert resolve_rules(session.get_modelmeta().custom_metadata_map["rules"]) == agent.rules
    data = np.load(write_dataset(spec, "a.npz", 50, rules=rules, random_moves=0.2)["path"])
    for rows in (slice(None), slice(1)):
        seen, masks = data["observations"][rows], data["action_mask"][rows] > 0
        actions, logits = session.run(None, {"observations": seen, "masks": masks})
        assert (actions == agent.act(seen, masks)).all()
        assert logits == pytest.approx(np.where(masks, agent.logits(seen), -np.inf), abs=1e-3)
    assert session.run(["actions"], {"observations": seen, "masks": masks & False})[0] == [0]


def test_onnxruntime_makes_the_shipped_agents_moves():
    assert yahtzee("export", "ppo", "--rules", "official")[:2] == (0, "The policy is policy.onnx\n")
    check_same_moves("ppo", "official")
    assert b"yahtzee_agents/" not in Path("policy.onnx").read_bytes()  # no paths of this machine


@pytest.mark.parametrize(
    ("rules", "widths"),
    [
        ("tiny", [16, 16, 8]),
        ({"dice": 2, "faces": 7, "rolls": 1, "boxes": {"é": {}, "a": {"alike": [2]}}}, [8]),
    ],
)
def test_onnxruntime_makes_a_run_folders_moves_in_its_own_game(rules, widths):
    assert export_policy(run_folder(rules, widths)) == Path("policy.onnx")
    check_same_moves("run", rules)


@pytest.mark.parametrize(
    ("agent", "message"), [("ppo-versus", "plays at a table"), ("greedy", "cannot be exported")]
)
def test_what_is_not_a_solitaire_network_is_refused(agent, message):
    assert message in refusal("export", agent)
    assert list(Path().iterdir()) == []


def test_a_file_is_never_replaced():
    Path("policy.onnx").write_text("mine")
    assert "exists already" in refusal("export", "ppo")
    assert Path("policy.onnx").read_text() == "mine"


def test_without_onnx_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert 'pip install ".[onnx]"' in refusal("export", "ppo")
