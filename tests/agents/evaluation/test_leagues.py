import csv
import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

from helpers import TINY, refusal, stopped, weights, yahtzee
from yahtzee_agents import duel, evaluate, exploitability, resume, train
from yahtzee_agents.evaluation.statistics import rate_of

NAMES = ["greedy", "ppo", "expert", "optimal"]
FIGURES = "win_rate", "adjusted_win_rate", "mean", "win_regret"
KEEPING = TINY | {"rules": "tiny", "keep_checkpoints": 4, "total_timesteps": 20 * 512}


@pytest.mark.slow
def test_a_league_is_every_pairs_duel_and_each_agents_mean_over_them():
    steps = []
    league = duel(NAMES, 99, 3, "tiny", lambda *done: steps.append(done), pairs=True)
    assert [(pair["name"], pair["rival"]) for pair in league["pairs"]] == [*permutations(NAMES, 2)]
    assert (league["games"], steps[-1]) == (100, (600, 600))
    for pair in league["pairs"]:
        alone = duel([pair["name"], pair["rival"]], 99, 3, "tiny")["agents"][0]
        for key in pair.keys() - {"name", "rival"}:
            assert pair[key] == pytest.approx(alone[key], abs=1e-6)
    for agent in league["agents"]:
        own = [
            [one[key] for key in FIGURES] for one in league["pairs"] if one["name"] == agent["name"]
        ]
        assert [agent[key] for key in FIGURES] == pytest.approx(np.mean(own, axis=0), abs=1e-5)


def test_an_agents_interval_takes_a_deal_as_one_sample_and_the_csv_has_every_game():
    league = duel(NAMES, 40, rules="tiny", csv="games.csv", pairs=True)
    with Path("games.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert sorted(int(row["game"]) for row in rows) == sorted([*range(240)] * 2)
    for agent in league["agents"]:
        own = [row for row in rows if row["agent"] == agent["name"]]
        wins = np.bincount([int(row["deal"]) for row in own], [float(row["win"]) for row in own])
        assert agent["ci95"] == pytest.approx(rate_of(wins / 6).ci95, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "rate"), [("--adjust", "adjusted_win_rate"), ("--no-adjust", "win_rate")]
)
def test_the_command_prints_a_league_as_one_table(flag, rate):
    names = [*NAMES, *["random"] * 5]  # more than a table seats, and with one name repeated
    command = "duel", "--pairs", *names, "--rules", "tiny", "--games", 10, flag
    league, out = json.loads(yahtzee(*command, "--json").out), yahtzee(*command).out
    rows = [line.split() for line in out.split("\n\n")[1].splitlines()[2:]]
    assert [row[1] for row in rows] == names
    assert [row[2 + i] for i, row in enumerate(rows)] == ["-"] * 9
    cells = [float(cell) for row in rows for cell in row[2:11] if cell != "-"]
    assert cells == pytest.approx([100 * pair[rate] for pair in league["pairs"]], abs=0.006)
    assert [row[11] for row in rows] == [f"{100 * one[rate]:.2f}" for one in league["agents"]]


def test_a_league_of_one_deal_shows_in_a_notebook():
    league = duel({"<b>": "greedy", "y": "random"}, 1, rules="tiny", pairs=True)
    assert "<td>&lt;b&gt;</td>" in league._repr_html_()


def test_a_league_that_is_too_small_or_too_large_is_refused():
    assert "keep_checkpoints=N" in refusal("duel", "--pairs", "greedy")
    assert "2 to 64 agents, not 65" in refusal("duel", "--pairs", *["greedy"] * 65)
    assert "games × pairs" in refusal("duel", "--pairs", *NAMES, "--games", 20_000_000)


@pytest.mark.slow
def test_a_run_keeps_checkpoints_that_play_a_league():
    train("quick", "run", KEEPING)
    kept = [str(Path("run/checkpoints", steps)) for steps in ("02560", "05120", "07680", "10240")]
    league = duel(["run/checkpoints", "greedy"], 10, pairs=True)
    assert [agent["name"] for agent in league["agents"]] == [*kept, "greedy"]
    assert league["rules"] == "tiny"
    for graded in evaluate("run/checkpoints", 2), exploitability(Path("run/checkpoints")):
        assert [agent["name"] for agent in graded["agents"]] == kept
    assert len(set(map(weights, kept))) == 4

    plain = train("quick", "plain", KEEPING | {"keep_checkpoints": 0})
    assert weights(plain) == weights("run") == weights(kept[-1])
    assert not (plain / "checkpoints").exists()

    stopped("quick", KEEPING, "stopped", steps=5120)
    assert weights("stopped") == weights(kept[1])
    resumed = sorted(resume("stopped").glob("checkpoints/*"))
    assert list(map(weights, resumed)) == list(map(weights, kept))
