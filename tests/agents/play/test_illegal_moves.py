"""A fallback is never shown as the agent's own choice."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pytest

from helpers import refusal, yahtzee
from yahtzee_agents import TextAgent, evaluate, review
from yahtzee_agents.play.match import Match, read_game
from yahtzee_agents.play.messages import news_lines

ONES = 7  # in `tiny`, the first box
STUBBORN = f"""
import numpy as np

class Stubborn:
    ignores_masks = True

    def __init__(self, rules):
        self.rules = rules

    def act(self, observations, masks):
        return np.full(len(masks), {ONES})
"""
ASKED = 'The agent asked for the illegal move "score in ones", so "score '


@pytest.fixture
def stubborn(monkeypatch):
    Path("stubborn.py").write_text(STUBBORN)
    monkeypatch.syspath_prepend(Path.cwd())
    return "stubborn:Stubborn"


def words(text):
    return " ".join(html.unescape(text).split())


def check_moves(player):
    assert [move["action"] for move in player["moves"]] == list(range(ONES, ONES + 5))
    assert [move["asked"] for move in player["moves"]] == [None] + [ONES] * 4
    assert player["moves"][0]["illegal"] is None
    for move in player["moves"][1:]:
        assert move["illegal"].startswith(ASKED)
        assert move["illegal"].endswith(f'"{move["move"]}" was played instead.')


@pytest.mark.parametrize("options", [{}, {"game": 2, "games": 5}, {"worst": True, "games": 5}])
@pytest.mark.parametrize("rivals", [[], ["greedy"]])
def test_a_review_shows_the_move_asked_for_and_the_move_played(stubborn, rivals, options):
    result = review([stubborn, *rivals], rules="tiny", **options)
    players = {player["name"]: player for player in result["players"]}
    check_moves(players[stubborn])
    assert all(players[rival]["illegal"] is None for rival in rivals)
    assert words(result.page).count("<b>Fallback:</b>") == 4
    assert words(result.page).count(f"<small><bdi>{ASKED}") == 4


def test_the_command_and_a_reports_reviews_show_them_too(stubborn):
    out = words(yahtzee("review", stubborn, "--rules", "tiny").out)
    assert "Illegal moves: 4 of 5." in out
    assert ASKED in out
    evaluate(stubborn, 20, rules="tiny", report="report")
    assert ASKED in words(Path("report/reviews/1-1.html").read_text())


def test_play_shows_them_and_its_saved_game_keeps_them(stubborn):
    out = words(yahtzee("play", stubborn, "--rules", "tiny", "--save", "game.json").out)
    assert out.count(f"left): {ASKED}") == 4
    assert "Illegal moves: 4 of 5." in out
    check_moves(review("game.json")["players"][0])
    game = json.loads(Path("game.json").read_text())
    assert game["format_version"] == 3
    for asked in (0, 99):  # a legal move, and no action at all
        game["steps"][1]["asked"] = asked
        Path("game.json").write_text(json.dumps(game))
        assert "step 2 cannot have happened" in refusal("review", "game.json")


def test_the_news_for_a_person_says_that_a_box_was_a_fallback(stubborn):
    typed = "score ones\n\nscore twos\n\nquit\n"
    yahtzee("play", "Ann", stubborn, "--rules", "tiny", "--save", "game.json", typed=typed)
    (news,) = news_lines(Match(read_game(Path("game.json"))), ["Ann", "Bot"])
    assert re.fullmatch(r"Bot rolled .* in (twos|threes) for an illegal move.*", news)


def test_a_language_models_failed_reply_is_not_shown_as_its_move():
    silent = TextAgent(lambda prompts: ["Hmm."] * len(prompts))
    for move in review(silent, rules="tiny")["players"][0]["moves"]:
        assert move["asked"] == -1
        assert move["illegal"].startswith("The reply named no legal move, so")


def test_the_chance_of_an_illegal_move_is_not_shown_as_the_fallbacks():
    def first_box(observations, masks):
        return np.full(len(masks), ONES)

    first_box.ignores_masks = True
    first_box.probabilities = lambda _, masks: np.eye(masks.shape[1])[[ONES] * len(masks)]
    second = review(first_box, games=1, rules="tiny")["players"][0]["moves"][1]
    assert {option["own_probability"] for option in second["options"]} == {0}
