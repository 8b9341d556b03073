"""Saved games that a release wrote keep opening, and go on in the newest format."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from helpers import ROOT, yahtzee
from yahtzee_agents import review
from yahtzee_agents.play.match import FORMAT_VERSION, load_match, save_game

RELEASED = ROOT / "tests/released"


def test_a_released_game_keeps_an_agents_illegal_move_and_goes_on(monkeypatch):
    game = shutil.copy(RELEASED / "illegal-move/game.json", ".")
    Path("stubborn.py").write_text(
        "from yahtzee_agents import load_agent\n"
        "def Stubborn(rules): return load_agent('greedy', rules)"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "stubborn", raising=False)
    out = yahtzee("play", "--resume", game, "stubborn:Stubborn", typed="threes\n").out
    del sys.modules["stubborn"]  # other tests have a module of that name
    assert "2 in twos for an illegal move" in out
    ann, agent = review(game)["players"]
    assert [move["move"] for move in ann["moves"]][-1] == "score 0 in threes"
    assert [(move["action"], move["asked"]) for move in agent["moves"]] == [(7, None), (8, 7)]


@pytest.mark.parametrize(
    ("file", "version"),
    [("game.json", 1), ("score-sheet/game.json", 2), ("illegal-move/game.json", 3)],
)
def test_a_game_of_any_version_is_saved_in_the_newest(file, version):
    stored = json.loads((RELEASED / file).read_text())
    save_game(Path("g.json"), load_match(RELEASED / file).saved)
    written = json.loads(Path("g.json").read_text())
    assert (stored["format_version"], written["format_version"]) == (version, FORMAT_VERSION)
    assert (written["players"], written["steps"]) == (stored["players"], stored["steps"])
