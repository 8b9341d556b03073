"""The rule for outputs, through each command that writes one."""

import shutil
from pathlib import Path

import matplotlib as mpl
import pytest
from matplotlib.figure import Figure

from helpers import ROOT, refusal, yahtzee
from yahtzee_agents import TextAgent, benchmark, evaluate, exam, write_dataset
from yahtzee_agents.experiments import benchmarks
from yahtzee_agents.experiments.pictures import is_picture
from yahtzee_env import InputError

RELEASED = ROOT / "tests/released"
FEW = "--rules tiny --games 2"
CURVE = "game,steps,regret\ntiny,1,2\n"


@pytest.fixture(scope="module")
def tinys_heuristics(tmp_path_factory):
    heads, *rows = benchmarks.SHIPPED.read_text(encoding="utf-8").splitlines()
    path = tmp_path_factory.mktemp("reference") / "reference.csv"
    path.write_text("\n".join([heads, *(row for row in rows if '"heuristic","tiny",' in row)]))
    return path


@pytest.fixture(autouse=True)
def _read_few_reference_curves(tinys_heuristics, monkeypatch):
    monkeypatch.setattr(benchmarks, "SHIPPED", tinys_heuristics)


def contents():
    files = (path for path in Path().rglob("[!.]*") if path.is_file())
    return {path.as_posix(): path.read_bytes() for path in files if path.suffix != ".pyc"}


def put(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def succeeds(command):
    outcome = yahtzee(*command.split())
    assert outcome.status == 0, outcome.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "file", "can_be_made_again"),
    [
        (f"evaluate greedy {FEW} --csv x.csv", "x.csv", False),
        (f"duel greedy random {FEW} --csv x.csv", "x.csv", False),
        ("exam greedy --rules tiny --questions 2 --csv x.csv", "x.csv", False),
        ("benchmark c.csv --alone --csv x.csv", "x.csv", False),
        (f"dataset greedy {FEW} --out x.npz", "x.npz", False),
        (f"dataset greedy {FEW} --out x-v0", "x-v0/data/metadata.json", False),
        ("export ppo --rules tiny", "policy.onnx", False),
        ("play greedy --rules tiny --save x.json", "x.json", False),
        (f"evaluate random {FEW} --report site", "site/index.html", True),
        (f"evaluate random {FEW} --report site", "site/reviews/1-2.html", True),
        ("review greedy --rules tiny --out x.json", "x.json", True),
        ("benchmark c.csv --alone", "benchmark.png", True),
        ("benchmark c.csv --alone --plot x.svg", "x.svg", True),
        ("benchmark c.csv --alone --plot x.pdf", "x.pdf", True),
        ("sweep sweep.yaml --out s", "s/results.json", True),
        ("sweep sweep.yaml --out s", "s/curves.csv", True),
        ("sweep sweep.yaml --out s", "s/curves.png", True),
    ],
)
def test_a_file_is_replaced_only_if_asked_or_if_we_can_make_it_again(
    command, file, can_be_made_again, monkeypatch
):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path.cwd()))
    shutil.copytree(RELEASED / "run", "s/old/seed-3")
    for name in ("sweep.yaml", "recipe.yaml"):
        shutil.copy(RELEASED / name, ".")
    put("c.csv", CURVE)
    put(file)
    before = contents()
    assert "exists already" in refusal(*command.split())
    assert contents() == before
    succeeds(f"{command} --overwrite")
    assert contents()[file] != b"mine"
    assert yahtzee(*command.split()).status == (0 if can_be_made_again else 2)


@pytest.mark.parametrize(
    "command",
    [
        "evaluate expert --rules house.yaml --csv house.yaml",
        "evaluate expert --rules house.yaml --csv link",
        "evaluate expert --rules link --csv house.yaml",
        "evaluate run --csv run/weights.safetensors",
        "evaluate run --csv run/checkpoint.safetensors",
        "evaluate my_output_agent:make --rules tiny --csv my_output_agent.py",
        "duel ppo.zip greedy --csv ppo.zip",
        "exam ppo.zip --csv ppo.zip",
        "review game.json --out game.json",
        "review ppo.zip --out ppo.zip",
        "export run --out run/weights.safetensors",
        "play ppo.zip --save ppo.zip",
        "play Ann --rules house.yaml --save house.yaml",
        "dataset greedy --rules tiny --template t.jsonl --out t.jsonl",
        "dataset x-v0/ppo.zip --out x-v0",
        "benchmark curves --csv curves/curve.csv",
        "benchmark curves --csv house.yaml",
        "benchmark run --csv run/result.json",
    ],
)
def test_an_input_is_never_replaced(command, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path.cwd()))
    put("house.yaml", "base: tiny")
    put("t.jsonl", "{dice}")
    put("x-v0/notes")
    put("curves/curve.csv", CURVE.replace("tiny", "house.yaml"))
    put("my_output_agent.py", "def make(rules): return lambda seen, masks: masks.argmax(1)")
    Path("link").symlink_to("house.yaml")
    shutil.copytree(RELEASED / "run", "run")
    shutil.copy(RELEASED / "game.json", ".")
    for folder in (".", "x-v0"):
        shutil.copy(RELEASED / "learners/ppo.zip", folder)
    before = contents()
    assert "is an input of this command" in refusal(*command.split(), "--overwrite")
    assert contents() == before


@pytest.mark.parametrize("file", ["template.txt", "transcript.jsonl"])
def test_a_language_models_files_are_inputs_and_it_is_not_asked(file):
    put("template.txt", "{dice}")
    agent = TextAgent(pytest.fail, transcript="transcript.jsonl", name="a", template="template.txt")
    with pytest.raises(InputError, match="is an input"):
        exam(agent, "tiny", 2, file, overwrite=True)


def test_an_input_of_an_earlier_call_and_a_users_file_in_a_run_may_be_overwritten():
    run = shutil.copytree(RELEASED / "learners/sweep/td/seed-3", "run")
    put("run/x.csv", CURVE)
    benchmark("run/x.csv", alone=True)
    evaluate(run, 2, csv="run/x.csv", overwrite=True)
    assert Path("run/x.csv").read_text().startswith('"game","agent"')


def test_two_outputs_cannot_share_a_name():
    for csv in ("site/index.html", "site"):
        assert "two outputs" in refusal("evaluate", "greedy", "--report", "site", "--csv", csv)
        shutil.rmtree("site", ignore_errors=True)


def test_a_file_that_appears_during_the_work_is_kept():
    with pytest.raises(InputError, match="exists already"):
        evaluate("greedy", 2, rules="tiny", csv="x.csv", on_progress=lambda *_: put("x.csv"))
    assert contents() == {"x.csv": b"mine"}


def test_a_data_set_that_is_stopped_leaves_the_file_that_it_would_replace():
    put("x.npz")
    with pytest.raises(ZeroDivisionError):
        write_dataset("greedy", "x.npz", 2, 0, "tiny", 0, lambda *_: 1 / 0, overwrite=True)
    assert contents() == {"x.npz": b"mine"}


@pytest.mark.slow
def test_a_new_report_deletes_the_old_ones_reviews_and_no_others():
    for site in ("site", "fresh"):
        succeeds(f"review greedy --rules tiny --out {site}/reviews/kept.html")
    agents = {"a": "random", "b": "random"}
    evaluate(agents, 4, rules="tiny", report="site")
    assert Path("site/reviews/2-1.html").exists()
    for site in ("site", "fresh"):
        evaluate("random", 4, rules="tiny", report=site)
    site, fresh = ({p.name for p in Path(one).rglob("*")} for one in ("site", "fresh"))
    assert (site, "kept.html" in site) == (fresh, True)


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_our_pictures_are_told_from_a_users_whatever_matplotlibs_settings(suffix):
    put("c.csv", CURVE)
    with mpl.rc_context({"savefig.bbox": "tight", "pdf.compression": 0}):
        benchmark("c.csv", f"ours.{suffix}", alone=True)
    Figure(figsize=(10, 5)).savefig(f"theirs.{suffix}", dpi=130)
    found = [is_picture(Path(f"{name}.{suffix}").read_bytes()) for name in ("ours", "theirs")]
    assert found == [True, False]


def test_the_manuals_picture_of_the_benchmark_can_be_made_again():
    assert is_picture((ROOT / "docs/images/benchmark.png").read_bytes())
