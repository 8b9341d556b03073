import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import typer.main
from PIL import Image

from helpers import ROOT, yahtzee
from yahtzee_agents import describe_rules, evaluate
from yahtzee_agents.algorithms import algorithm_of
from yahtzee_agents.cli import app
from yahtzee_agents.sweeps.plan import plan_runs
from yahtzee_env import OBSERVATION_SLICES
from yahtzee_env.game import presets

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text(page))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_examples_run(page):
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    assert len(names) > 1


def commands():
    for page in PAGES:
        spelled = re.sub(r"python (train|evaluate)\.py", r"yahtzee \1", text(page))
        for line in re.findall(r"(?m)(?:^|`)yahtzee ([a-z][^`\n]*)", spelled):
            yield shlex.split(line.partition(" > ")[0], comments=True)


@pytest.mark.parametrize("arguments", list(commands()), ids=" ".join)
def test_each_command_shown_parses_and_the_quick_ones_run(arguments):
    name, *rest = arguments
    Path("house.yaml").write_text(blocks("games.md", "yaml")[0])
    if not rest and name in ("advise", "sweep", "duel", "dataset", "export"):  # named in passing
        rest = ["x"] if name != "advise" else ["12345"]
    command = typer.main.get_command(app).commands[name]
    assert command.make_context(name, list(rest)).params
    agents = [word for word in rest if "/" in word or ":" in word or word == "x"]
    if name in ("advise", "play", "rules") and "--resume" not in rest:
        assert yahtzee(name, *rest).status == 0
    elif name in ("evaluate", "duel") and not agents:
        assert yahtzee(name, *rest, "--games", 4).status == 0


def test_the_sweep_file_shown_is_sound(tmp_path):
    (tmp_path / "s.yaml").write_text(blocks("sweeps.md", "yaml")[0])
    assert len(plan_runs(tmp_path / "s.yaml")) == 12


def test_the_tables_list_every_recipe_key_and_the_true_indices():
    pages = {"ppo": "", "a2c": "a2c-dqn.md", "dqn": "a2c-dqn.md", "td": "td.md"}
    for name, page in pages.items():
        listed = text("training.md") + (page and text(page))
        assert [
            key for key in algorithm_of(name).recipe.model_fields if f"`{key}`" not in listed
        ] == []
    for name, where in OBSERVATION_SLICES.items():
        indices = "–".join(map(str, sorted({where.start, where.stop - 1})))
        assert f"| `{name}` | {indices} |" in text("environment.md")


@pytest.mark.parametrize("name", presets.NAMES)
def test_the_table_of_games_is_true(name):
    game = describe_rules(name)
    sizes = "{dice} × {faces} | {rolls} | {n} | {actions} | {observation_size} | {optimum:.3f} |"
    (row,) = re.findall(rf"(?m)^\| `{name}` \| `.*", text("games.md"))
    assert row.endswith(sizes.format(n=len(game["boxes"]), **game))
    (rung,) = re.findall(rf"(?m)^\| `{name}` \|.*", text("README.md"))
    assert rung.endswith(f"| {game['optimum']:.2f} |")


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
    listed = re.findall(r"(?m)^\| \[.*?\]\(docs/(.*?)\)", text("README.md"))
    assert sorted([*listed, "README.md"]) == sorted(PAGES)


def test_the_readmes_animation_is_the_game_that_its_script_plays(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["animate.py"])
    runpy.run_path(str(ROOT / "examples/animate.py"))
    moves, regret = re.search(r"in (\d+) moves, with (\S+)", capsys.readouterr().out).groups()
    assert f"Its regret is {regret}," in text("README.md")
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
