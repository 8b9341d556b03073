"""The examples of docs/environments.md, and the course."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest

from helpers import ROOT, scalars
from yahtzee_agents import evaluate

ONLY_IMPORTED = {"my_agent.py", "my_ppo.py"}
WITH_HEAVY_IMPORTS = {"jax_ppo.py", "tianshou_dqn.py", "train_language_model.py"}
SCRIPTS = [
    pytest.param(path.name, marks=[pytest.mark.slow] if path.name in WITH_HEAVY_IMPORTS else [])
    for path in sorted(ROOT.glob("examples/*.py"))
    if path.name not in ONLY_IMPORTED
]


@pytest.fixture
def run(monkeypatch, capsys):
    def output(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name))
        return capsys.readouterr().out

    return output


@pytest.mark.parametrize("name", SCRIPTS)
@pytest.mark.parametrize(("flag", "status"), [("--help", 0), ("--no-such-flag", 2)])
def test_an_example_answers_a_flag_with_its_usage(
    name, flag, status, monkeypatch, capsys, tmp_path
):
    if name == "train_language_model.py":
        pytest.importorskip("trl")
    monkeypatch.setattr(sys, "argv", [name, flag])
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    assert (stop.value.code, list(tmp_path.iterdir())) == (status, [])
    assert "".join(capsys.readouterr()).startswith("usage:")


def regrets(text):
    return [float(regret) for regret in re.findall(r"(?i)regret:? +(\d[\d.]*)", text)]


def test_value_iteration_finds_the_optimum_and_plays_without_regret(run):
    out = run("value_iteration.py", 200)
    ours, solvers = re.findall(r"(?:worth|says) (\d+\.\d+)", out)
    assert (ours, regrets(out)) == (solvers, [0])


@pytest.mark.slow
def test_q_learning_soon_plays_tiny_better_than_greedy(run):
    first, *_, last = regrets(run("q_learning.py", 400_000))
    assert last < evaluate("greedy", rules="tiny")["agents"][0]["regret"] < first


@pytest.mark.slow
def test_self_play_charts_its_exploitability_falling(run):
    Path("three.yaml").write_text(
        "{dice: 2, faces: 3, rolls: 2, boxes: {ones: {face: 1}, pair: {alike: [2]}, any: {}}}"
    )
    printed = re.findall(r"exploitability (\S+)", run("self_play.py", 200_000, "three.yaml"))
    (folder,) = Path("runs").glob("self-play-*")
    (curve,) = (
        points for tag, points in scalars(folder).items() if re.match("agents.*/exploit", tag)
    )
    first, *_, last = figures = [value for _, value in curve]
    assert figures == pytest.approx(list(map(float, printed)), abs=1e-4)
    assert 0 < last < first / 5


def test_expectimax_to_the_end_of_the_game_is_perfect(run):
    one_turn, *_, whole_game = regrets(run("expectimax.py", "tiny", 1000))
    assert one_turn > whole_game == 0


@pytest.mark.parametrize(
    "rules", ["mini", {"base": "tiny", "dice": 6}, {"base": "mini", "in_order": True}], ids=str
)
def test_the_example_agent_plays_any_game_better_than_random(rules, monkeypatch):
    shutil.copy(ROOT / "examples/my_agent.py", ".")
    monkeypatch.syspath_prepend(".")
    mine, random = evaluate(["my_agent:make", "random"], 60, rules=rules)["agents"]
    assert mine["ci95"][0] > random["ci95"][1]


@pytest.mark.slow
def test_the_course_is_stored_without_outputs_and_runs_to_a_graded_agent(tmp_path, monkeypatch):
    import nbformat
    from jupyter_client import AsyncKernelManager
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "examples/course.ipynb", as_version=4)
    nbformat.validate(notebook)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    # With no kernels of the user's to find, the one named python3 is this interpreter.
    for variable in ("JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    kernel = AsyncKernelManager(kernel_name="python3", ip="127.0.0.1")
    NotebookClient(notebook, km=kernel, timeout=600).execute(cleanup_kc=True)
    outputs = [output for cell in cells for output in cell.outputs]
    out = "".join(output.get("text", "") for output in outputs)
    graded = {
        name: float(low) for name, low in re.findall(r"(?m)^(\S+) +score .* regret (\S+)", out)
    }
    assert graded["q-learning"] < graded["greedy"]
    assert graded["myopic"] > graded["pars"] > graded["mine"] > graded["expert"]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2


@pytest.mark.slow
def test_the_example_of_a_target_goes_through_its_stages(run):
    out = run("reach_a_target.py", 1, 50)
    assert re.findall(r"Target (\d+): reached in", out) == ["50", "80", "100", "120"]
    assert "perfect play has 64.2%" in out
