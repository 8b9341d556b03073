"""docs/benchmark.md states what the code does, and what the shipped curves hold."""

import re
from pathlib import Path

import pytest

from helpers import ROOT
from yahtzee_agents import benchmark
from yahtzee_agents.experiments.benchmarks import SHIPPED, as_markdown, benchmark_blocks
from yahtzee_agents.experiments.curve_files import read_curves
from yahtzee_agents.experiments.plan import plan_runs

PAGE = (ROOT / "docs/benchmark.md").read_text(encoding="utf-8")
SWEEPS = sorted(ROOT.glob("configs/sweeps/benchmark*.yaml"))


def test_the_csv_shown_is_a_curve_with_a_final_grading():
    Path("c.csv").write_text(re.search(r"(?s)```text\n(.*?)```", PAGE)[1])
    (curve,) = read_curves(Path("c.csv"))
    assert (len(curve.points), curve.final["steps"]) == (2, 250_000)


@pytest.mark.slow
def test_the_pages_table_is_that_of_the_shipped_curves():
    shown = re.search(r"(?s)<!-- table -->(.*)<!-- end of table -->", PAGE)[1]
    assert shown.strip() == as_markdown(benchmark_blocks(benchmark()))


def test_the_shipped_curves_are_those_of_every_run_in_the_sweep():
    recipes = [run.recipe for sweep in SWEEPS for run in plan_runs(sweep)]
    planned = {
        (r.algorithm, (r.rules, r.target, r.game == "versus"), str(r.seed)): (
            r.steps,
            r.validations,
        )
        for r in recipes
    }
    curves = [curve for curve in read_curves(SHIPPED) if curve.kind != "heuristic"]
    shipped = {(c.learner, c.track, c.seed): (c.final["steps"], len(c.points)) for c in curves}
    assert (shipped, len(planned)) == (planned, len(recipes))
    assert {curve.learner for curve in curves if curve.kind == "model-based"} == {"td"}
