import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import typer.main
from PIL import Image

from helpers import ROOT, table_keys, yahtzee
from yahtzee_agents import describe_rules, evaluate, load_model
from yahtzee_agents.algorithms.recipe import ALGORITHMS
from yahtzee_agents.cli import app
from yahtzee_agents.experiments.plan import plan_runs
from yahtzee_agents.training.recipes import find_config, load_recipe, parse_settings
from yahtzee_env import OBSERVATION_SLICES
from yahtzee_env.game import presets

TOP_PAGES = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"]
PAGES = {name: ROOT / name for name in TOP_PAGES}
PAGES |= {path.name: path for path in sorted(ROOT.glob("docs/*.md"))}

COMMANDS = typer.main.get_command(app).commands


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text(page))


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_examples_run(page):
    names = {}
    for block in blocks(page, "python"):
        exec(block.replace("learn(1_000_000", "learn(4096"), names)
    assert len(names) > 1


def commands(*names):
    """The arguments of each of these commands that a page shows, without repeats."""
    found = {}
    for page in PAGES:
        spelled = re.sub(r"python (train|evaluate)\.py", r"yahtzee \1", text(page))
        for line in re.findall(r"(?m)(?:^|`)yahtzee ([a-z][^`\n]*)", spelled):
            found[tuple(shlex.split(line.partition(" > ")[0], comments=True))] = None
    assert {name for name, *_ in found} <= COMMANDS.keys()
    named_in_passing = {(name,) for name in ("advise", "dataset", "duel", "export", "sweep")}
    named_in_passing.add(("train", "--help"))
    return [shown for shown in found if shown[0] in names and shown not in named_in_passing]


def options_of(name, *rest):
    return COMMANDS[name].make_context(name, list(rest)).params


def make_readers_files(arguments, run):
    """The files that a page assumes its reader to have, when it shows these arguments."""
    Path("house.yaml").write_text(blocks("games.md", "yaml")[0])
    for word in arguments:
        if word.startswith(("runs/", "sweeps/")):
            shutil.copytree(run, word)
        elif word == "sweeps":
            shutil.copytree(run, "sweeps/benchmark")
        elif word.endswith(".zip"):
            Path(word).parent.mkdir()
            load_model(run).save(word)
    if "archive/my-run" in arguments:  # a game whose agent has moved since
        shutil.copytree(run, "runs/my-run")
        yahtzee("play", "Ann", "runs/my-run", typed="quit\n")
        Path("runs").rename("archive")
    elif arguments[0] == "review":
        yahtzee("play", "greedy", "--rules", "tiny")
    elif {"--resume", "--game"} & {*arguments}:
        yahtzee("play", "Ann", "Ben", "--rules", "tiny", typed="quit\n")


def marked_if_slow(arguments):
    is_slow = {"benchmark", "exam", "export", "--pairs", "--report", "--worst"} & {*arguments}
    return pytest.param(arguments, marks=[pytest.mark.slow] if is_slow else [])


@pytest.mark.parametrize(
    "arguments",
    [marked_if_slow(shown) for shown in commands(*COMMANDS.keys() - {"train", "sweep"})],
    ids=" ".join,
)
def test_each_command_shown_runs(arguments, tiny_run, monkeypatch):
    make_readers_files(arguments, tiny_run)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("minari").absolute()))
    monkeypatch.setattr("webbrowser.open", print)
    monkeypatch.setattr("socketserver.BaseServer.serve_forever", lambda *_, **__: None)
    plays_many = arguments[0] in ("evaluate", "duel", "dataset") or "--worst" in arguments
    few_games = ["--games", 4] if plays_many else []
    if arguments[0] == "exploitability":  # these are slow, and have tests of their own
        arguments = [word for word in arguments if not word.endswith(("-versus", "tactician"))]
    outcome = yahtzee(*arguments, *few_games)
    assert outcome.status == 0, outcome.err
    assert outcome.out


@pytest.mark.parametrize("arguments", commands("train"), ids=" ".join)
def test_each_training_command_shown_gives_a_valid_recipe(arguments):
    Path("house.yaml").write_text(blocks("games.md", "yaml")[0])
    for folder in ("examples", "agents/yahtzee_agents/trained/ppo-versus-tiny"):
        shutil.copytree(ROOT / folder, folder)
    options = options_of(*arguments)
    settings = parse_settings(options["settings"] or [])
    recipe = load_recipe(options["config"] or "default", settings)
    assert settings.keys() <= recipe.model_fields_set


@pytest.mark.parametrize("arguments", commands("sweep"), ids=" ".join)
def test_each_sweep_command_shown_plans_its_runs(arguments):
    Path("FILE").write_text(blocks("training.md", "yaml")[0])
    shutil.copytree(ROOT / "examples", "examples")
    file = options_of(*arguments)["file"]
    assert len(plan_runs(find_config(file, "sweep"))) >= (12 if file.isalpha() else 3)


def test_the_sweep_file_shown_is_sound(tmp_path):
    (tmp_path / "s.yaml").write_text(blocks("training.md", "yaml")[0])
    assert len(plan_runs(tmp_path / "s.yaml")) == 12


def test_the_tables_of_recipe_keys_have_exactly_the_learners_keys():
    listed = table_keys(text("training.md"))
    assert listed == {key for name in ALGORITHMS for key in ALGORITHMS[name].model_fields}


def test_the_table_of_the_observation_has_the_true_indices():
    rows = re.findall(r"(?m)^\| `(\w+)` \| (\d+)(?:–(\d+))? \|", text("environments.md"))
    listed = {name: slice(int(first), int(last or first) + 1) for name, first, last in rows}
    assert listed == dict(OBSERVATION_SLICES)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=pytest.mark.slow) if n == "maxi" else n for n in presets.NAMES]
)
def test_the_table_of_games_is_true(name):
    game = describe_rules(name)
    sizes = "{dice} × {faces} | {rolls} | {n} | {actions} | {observation_size} | {optimum:.3f} |"
    (row,) = re.findall(rf"(?m)^\| `{name}` \| `.*", text("games.md"))
    assert row.endswith(sizes.format(n=len(game["boxes"]), **game))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    links = re.findall(r'(?:\]\(|src=")(?!https:)([^)"#]+)', text(page))
    assert [link for link in links if not (PAGES[page].parent / link).exists()] == []


def anchors(path):
    """As GitHub makes them from a page's headings."""
    prose = re.sub(r"(?ms)^```.*?^```", "", path.read_text(encoding="utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_into_a_page_lead_to_headings(page):
    links = re.findall(r"\]\((?!https:)([^)#]*)#([^)]+)", text(page))
    folder = PAGES[page].parent
    assert [(file, to) for file, to in links if to not in anchors(folder / (file or page))] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"(?m)^\|.*?\]\(docs/(.*?)\)", text("README.md"))
    assert sorted([*listed, *TOP_PAGES]) == sorted(PAGES)


@pytest.mark.slow
def test_the_manuals_animation_is_the_game_that_its_script_plays(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["animate.py"])
    runpy.run_path(str(ROOT / "examples/animate.py"))
    moves, regret = re.search(r"in (\d+) moves, with (\S+)", capsys.readouterr().out).groups()
    assert f"a regret of {regret}." in text("environments.md")
    with Image.open("game.gif") as made, Image.open(ROOT / "docs/images/game.gif") as shown:
        assert made.n_frames == shown.n_frames == int(moves) + 1


@pytest.mark.slow
def test_the_tutorial_runs(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(sys, "argv", ["tutorial.py", "4096"])
    runpy.run_path(str(ROOT / "examples/tutorial.py"))
    assert re.search(r"mine +mean +[\d.]+ +regret", capsys.readouterr().out)
    assert (tmp_path / "report/index.html").exists()


def test_the_example_agent_plays():
    shutil.copy(ROOT / "examples/my_agent.py", ".")
    assert evaluate("my_agent:make", 100, rules="official")["agents"][0]["mean"] > 120
