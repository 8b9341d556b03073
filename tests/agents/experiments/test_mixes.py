"""Sweeps of several learners and games. Stand-ins take the place of a learner and of training."""

import csv
import json
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from helpers import refusal, yahtzee
from yahtzee_agents.algorithms.recipe import ALGORITHMS, PPORecipe, Recipe
from yahtzee_agents.experiments import sweeps
from yahtzee_agents.experiments.plan import plan_runs
from yahtzee_agents.training.charts import Board
from yahtzee_agents.training.recipes import load_recipe

MIX = """
variants:
  planner: {algorithm: planner, depth: 3, total_timesteps: 1e5}
  ppo: {recipe: tiny}
grid: {rules: [tiny, mini]}
"""


class PlannerRecipe(Recipe):
    learner = PPORecipe.learner
    model_based = True

    algorithm: str = "planner"
    depth: int = 1


@pytest.fixture(autouse=True)
def _add_a_learner(monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "planner", PlannerRecipe)


def write(text):
    Path("s.yaml").write_text(text)
    return Path("s.yaml")


def test_each_learner_starts_from_its_own_recipe_or_defaults():
    planner, _, ppo, _ = (run.recipe for run in plan_runs(write(MIX)))
    assert planner == PlannerRecipe(depth=3, total_timesteps=100_000, rules="tiny")
    assert ppo == load_recipe("tiny")
    quick, other = plan_runs(write("grid: {algorithm: [ppo, planner]}"))
    assert (quick.recipe, other.recipe) == (load_recipe("quick"), PlannerRecipe())
    (small,) = plan_runs(write("recipe: tiny\nset: {algorithm: dqn}"))
    assert small.recipe == load_recipe("tiny", {"algorithm": "dqn"})
    runs = plan_runs(write("grid: {recipe: [tiny, mini]}"))
    assert {run.setting: run.recipe for run in runs} == {
        f"recipe={name}": load_recipe(name) for name in ("tiny", "mini")
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{MIX}set:\n  clip_range: 0.1", "s.yaml, line 7: unknown key 'clip_range'"),
        ("recipe: quick\nset: {algorithm: planner, batch_size: 8}", "the algorithm is planner"),
        ("variants:\n  a:\n    recipe: tinny", "s.yaml, line 3: 'tinny' is neither"),
        ("variants:\n  a:\n    recipe: [tiny]", "s.yaml, line 3: recipe must be a name"),
    ],
)
def test_a_key_or_recipe_that_a_run_cannot_use_is_refused(text, message):
    assert message in refusal("sweep", write(text))


def test_a_mix_is_trained_longest_first_and_each_game_is_reported_apart(monkeypatch):
    order, figures, hparams = [], [], []

    def pretend_to_train(folders, jobs, on_end, *_):
        for folder in folders:
            recipe = load_recipe(folder / "recipe.yaml")
            order.append(recipe.algorithm)
            spent = {"steps": recipe.steps, "seconds": 2}
            point = spent | {"cpu_seconds": 1, "score": 9, "regret": len(order)}
            result = spent | {"format_version": 1, "validations": [point]}
            (folder / "result.json").write_text(json.dumps(result))
            on_end(folder, None)

    monkeypatch.setattr(sweeps, "run_locally", pretend_to_train)
    monkeypatch.setattr(Board, "draw_baselines", lambda *_: None)
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    monkeypatch.setattr(sweeps, "hparams", lambda shown, finals: hparams.append(shown) or [])
    status, out, _ = yahtzee("sweep", write(MIX))
    assert (status, order) == (0, ["ppo", "ppo", "planner", "planner"])

    lines = [line.split("  ")[0] for line in out.splitlines() if line[:1] in ("t", "m", "p")]
    assert lines == [
        line
        for game in ("tiny", "mini")
        for line in (f"{game}:", f"ppo, rules={game}", f"planner, rules={game} (model-based)")
    ]
    (figure,) = figures
    assert [text.get_text() for text in figure.legends[0].texts] == ["ppo", "planner (model-based)"]
    heights = [[line.get_ydata()[0] for line in axes.lines] for axes in figure.axes]
    assert heights == [[3, 1], [3, 1], [4, 2], [4, 2]]
    with Path("sweeps/s/curves.csv").open(newline="") as file:
        first = next(csv.DictReader(file))
    assert (first["algorithm"], first["kind"], first["rules"]) == ("planner", "model-based", "tiny")
    assert [shown["kind"] for shown in hparams] == ["model-based"] * 2 + ["model-free"] * 2
