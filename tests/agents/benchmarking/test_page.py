"""docs/benchmark.md states what the code does, and what the shipped curves hold."""

import re
from pathlib import Path

import yaml

from helpers import ROOT
from yahtzee_agents.benchmarking.standings import budgets
from yahtzee_agents.curves.files import read_curves
from yahtzee_agents.curves.final import FINAL_GAMES, FINAL_SEED

PAGE = (ROOT / "docs/benchmark.md").read_text(encoding="utf-8")
SWEEP = ROOT / "configs/sweeps/benchmark.yaml"


def test_the_page_states_the_protocol_of_the_sweep_and_the_grader():
    sweep = yaml.safe_load(SWEEP.read_text())
    assert {(v["rules"], v["total_timesteps"]) for v in sweep["variants"].values()} == {
        (str(rules), steps) for rules, steps in budgets().items()
    }
    assert " | ".join(f"`{rules}`" for rules in budgets()) in PAGE
    assert " | ".join(f"{steps:,}" for steps in budgets().values()) in PAGE
    assert "the seeds {}, {} and {}.".format(*sweep["seeds"]) in PAGE
    curve = "{validations} evenly spaced points, each from the same {validation_games} validation"
    assert curve.format(**sweep["set"]) in PAGE
    assert f"{FINAL_GAMES:,} games of seed {FINAL_SEED}" in PAGE


def test_the_csv_shown_is_a_curve_with_a_final_grading():
    Path("c.csv").write_text(re.search(r"(?s)```csv\n(.*?)```", PAGE)[1])
    (curve,) = read_curves(Path("c.csv"))
    assert (len(curve.points), curve.final["steps"]) == (2, 250_000)
