import csv
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from helpers import ROOT, refusal, yahtzee
from yahtzee_agents import duel, evaluate, sweep
from yahtzee_env.support.errors import InputError


def read(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def column(rows, head, name):
    return [float(row[head]) for row in rows if row["agent"] == name]


def test_an_evaluations_csv_has_a_row_for_each_game_and_agent(monkeypatch):
    monkeypatch.setattr("yahtzee_agents.evaluation.evaluate.BATCH_SIZE", 7)
    flags = ["--rules", "tiny", "--games", 20, "--json", "--csv", "new/games.csv"]
    result = json.loads(yahtzee("evaluate", "random", "greedy", *flags).out)
    rows = read("new/games.csv")
    assert Path("new/games.csv").read_bytes().startswith(b'"game","agent","score","regret"')
    for agent in result["agents"]:
        assert column(rows, "game", agent["name"]) == list(range(20))
        means = [np.mean(column(rows, h, agent["name"])) for h in ("score", "regret", "box_twos")]
        expected = [agent["mean"], agent["regret"], agent["box_means"]["twos"]]
        assert means == pytest.approx(expected, abs=1e-3)


def test_a_duels_csv_has_a_row_for_each_game_and_seat(monkeypatch):
    monkeypatch.setattr("yahtzee_agents.evaluation.evaluate.BATCH_SIZE", 4)
    flags = ["--rules", "tiny", "--games", 30, "--json", "--csv", "games.csv"]
    result = json.loads(yahtzee("duel", "random", "greedy", "optimal", *flags).out)
    rows = read("games.csv")
    assert len({(row["game"], row["seat"]) for row in rows}) == len(rows) == 90
    for agent in result["agents"]:
        assert sorted(column(rows, "game", agent["name"])) == list(range(30))
        means = [np.mean(column(rows, head, agent["name"])) for head in ("score", "win")]
        assert means == pytest.approx([agent["mean"], agent["win_rate"]])


def test_names_stay_text_in_a_spreadsheet():
    risky, safe = ["=1+1", " +1", "-x", "@a", "007", "1e-3", "3/4"], ['a,"b";=c', "é", "2nd"]
    rules = {"dice": 1, "boxes": {"=score": {}}}
    evaluate(dict.fromkeys([*risky, *safe, "\t=1"], "random"), 1, rules=rules, csv="x.csv")
    rows = read("x.csv")
    assert [row["agent"] for row in rows] == [*(f"'{name}" for name in risky), *safe, "\\t=1"]
    assert list(rows[0])[-1] == "box_=score"
    assert Path("x.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_a_failed_evaluation_leaves_the_old_csv():
    Path("x.csv").write_text("old")
    with pytest.raises(InputError, match="ZeroDivisionError"):
        evaluate(
            ["random", lambda observations: 1 / 0], 5, rules="tiny", csv="x.csv", overwrite=True
        )
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("x.csv", "old")]
    for place in (".", "x.csv/y.csv"):
        assert "cannot be written" in refusal("evaluate", "random", "--csv", place)


def test_a_sweep_writes_its_curves_as_csv_and_shows_as_a_table():
    run = shutil.copytree(ROOT / "tests/released/run", "out/old/seed-3")
    result = sweep(ROOT / "tests/released/sweep.yaml", "out")
    rows = read("out/curves.csv")
    heads = "setting", "seed", "algorithm", "kind", "rules"
    labels = {tuple(map(row.pop, heads)) for row in rows}
    assert labels == {("old", "3", "ppo", "model-free", "official")}
    validations = json.loads(Path(run, "result.json").read_text())["validations"]
    assert [{key: float(cell) for key, cell in row.items()} for row in rows] == validations
    assert "<td>old</td>" in result._repr_html_()


@pytest.mark.parametrize("compare", [evaluate, duel])
def test_results_show_as_tables_and_stay_dicts(compare):
    result = compare({"<b>x</b>": "greedy", "y": "random"}, 10, rules="tiny")
    page = result._repr_html_()
    assert "<td>&lt;b&gt;x&lt;/b&gt;</td>" in page
    assert f"<td>{result['agents'][0]['mean']:.2f} ± " in page
    assert result == json.loads(json.dumps(result)) == yaml.safe_load(yaml.safe_dump(result))
    assert type(pickle.loads(pickle.dumps(result))) is dict
    del result["agents"]
    assert result._repr_html_() is None
