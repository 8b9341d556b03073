import json
import re
from pathlib import Path

import numpy as np
import pytest

from helpers import ROOT, refusal, yahtzee
from yahtzee_agents import advise
from yahtzee_agents.reviews import ranking as winning
from yahtzee_env import box_action, keep_action
from yahtzee_env.solver.cache import TooLargeError

STRAIGHT = [1, 2, 3], 1, box_action("straight", "tiny")
KEEP_THREES = [1, 3, 3], 1, keep_action([1, 3, 3], [3, 3])
ROLLED = [1, 3, 3], 1, None


def saved(*steps, players=("Ann", "Ben"), agent=None, own_dice=True, rules="tiny"):
    """If `agent` is given, it plays the last seat."""
    seats = [{"name": name, "agent": None} for name in players]
    seats[-1]["agent"] = agent
    steps = [dict(zip(("dice", "rolls_left", "action"), step, strict=True)) for step in steps]
    game = {"rules": rules, "seed": 1, "own_dice": own_dice, "players": seats, "steps": steps}
    Path("game.json").write_text(json.dumps({"format_version": 1} | game))
    return "game.json"


def test_a_saved_game_gives_what_its_cards_would_if_they_were_typed():
    game = saved(STRAIGHT, ROLLED, players=("Ann", "Ben", "Cy"))
    before, advice = Path(game).read_bytes(), advise(game=game)
    assert advice["options"] == advise("133", rules="tiny", against=["", "straight=10"])["options"]
    assert (advice["player"], advice["goal"]) == ("Ben", "win")
    assert [(one["name"], one["score"]) for one in advice["rivals"]] == [("Cy", 0), ("Ann", 10)]
    assert (Path(game).read_bytes(), list(Path().iterdir())) == (before, [Path(game)])


def test_a_game_played_alone_is_ranked_by_points():
    advice = advise(game=saved(STRAIGHT, ROLLED, players=["Ann"]))
    assert advice == advise("133", card="straight=10", rules="tiny") | {"player": "Ann"}


def test_the_new_dice_after_a_keep_may_be_an_array():
    assert advise(np.array([2]), game=saved(KEEP_THREES))["dice"] == [2, 3, 3]


def test_a_released_game_is_read():
    out = yahtzee("advise", "--game", ROOT / "tests/released/games/game.json", "--json").out
    assert json.loads(out)["options"]


@pytest.mark.parametrize(
    ("steps", "typed", "dice", "rolls_left"),
    [
        ([], ["133"], [1, 3, 3], 1),
        ([STRAIGHT], ["133", "--rolls-left", 0], [1, 3, 3], 0),
        ([KEEP_THREES], ["233"], [2, 3, 3], 0),
        ([KEEP_THREES], ["2"], [2, 3, 3], 0),
    ],
)
def test_dice_that_the_game_waits_for_are_typed(steps, typed, dice, rolls_left):
    advice = json.loads(yahtzee("advise", *typed, "--game", saved(*steps), "--json").out)
    assert (advice["dice"], advice["rolls_left"]) == (dice, rolls_left)


def test_the_games_own_next_roll_is_not_given_away():
    game = saved(STRAIGHT, players=["Ann"], own_dice=False)
    assert "'Ann' has yet to roll" in refusal("advise", "--game", game)
    assert advise("222", game=game)["dice"] == [2, 2, 2]


@pytest.mark.parametrize(
    ("steps", "more", "words"),
    [
        ([KEEP_THREES], "", "'Ann' kept 3 3 and has yet to roll. Type the dice"),
        ([KEEP_THREES], "123", "You kept 3 3"),
        ([KEEP_THREES], "2 --rolls-left 1", "at most 0"),
        ([], "133 --rolls-left -1", "rolls_left must be"),
        ([], "13", "Expected 3 dice"),
        ([ROLLED], "123", "has the dice 1 3 3 on the table"),
        ([ROLLED], "--rolls-left 0", "has the dice 1 3 3 on the table"),
        ([ROLLED], "--rules classic --card ones=1", "Leave out --card and --rules"),
        ([ROLLED], "--yahtzee-bonuses 1 --against -", "Leave out --yahtzee-bonuses and --against"),
        ([STRAIGHT] * 3, "", "game.json: step 3 cannot have happened"),
    ],
)
def test_what_does_not_fit_the_game_is_refused(steps, more, words):
    assert words in refusal("advise", "--game", saved(*steps), *more.split())


def test_a_finished_or_missing_game_is_refused():
    game = saved(*(([1, 2, 3], 1, action) for action in range(7, 12)), players=["Ann"])
    assert "is over" in refusal("advise", "--game", game)
    assert "nowhere.json" in refusal("advise", "--game", "nowhere.json")


def test_an_agents_move_is_ranked_once_it_has_rolled_and_the_agent_is_never_loaded(monkeypatch):
    Path("planted.py").write_text("open('ran', 'w').close()")
    monkeypatch.syspath_prepend(Path.cwd())
    game = saved(STRAIGHT, agent="planted:make")
    assert "turn of the agent 'Ben'" in refusal("advise", "123", "--game", game)
    assert advise(game=saved(STRAIGHT, ROLLED, agent="planted:make"))["player"] == "Ben"
    assert not Path("ran").exists()


def test_a_rules_file_that_the_game_names_is_not_read():
    Path("house.yaml").write_text("base: tiny")
    assert "must hold its rules" in refusal("advise", "--game", saved(ROLLED, rules="house.yaml"))


def test_players_names_stay_text():
    out = yahtzee("advise", "--game", saved(ROLLED, players=("[red]{0}", "\x1b[2J"))).out
    assert re.search(r"^\[red]\{0} to move.\n.*\n\\x1b\[2J has 0 points", out)


def test_a_saved_game_too_large_for_the_win_is_ranked_by_points(monkeypatch):
    def load_distributions(rules):
        raise TooLargeError("It is too large.")

    monkeypatch.setattr(winning, "load_distributions", load_distributions)
    with pytest.warns(UserWarning, match="ranked by points.*too large"):
        assert advise(game=saved(ROLLED, players=("Ann", "Ben", "Cy")))["goal"] == "points"
    assert "too large" in refusal("advise", "133", "--rules", "tiny", *["--against", ""] * 2)
    assert advise(game=saved(ROLLED))["goal"] == "win"  # exact chances need no such table
