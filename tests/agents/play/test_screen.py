"""What a terminal of 80 by 24 shows when the game waits for someone."""

import json
import re
import sys
from pathlib import Path

import pytest
from rich.cells import cell_len

from any_game import HOUSE, HUGE
from helpers import yahtzee
from yahtzee_agents.play import screen as board
from yahtzee_agents.play.match import Match, read_game
from yahtzee_env import Position
from yahtzee_env.game import presets
from yahtzee_env.game.rules import resolve_rules

LONG = ["Grandmother Wilhelmina the First", "Grandmother Wilhelmina the Second", "おばあちゃん" * 5]
ASIDES = ["hint", "help", "", "keep 9", "boxes", "hint", "what " * 30, "roll", "no", "card", "undo"]


@pytest.fixture(autouse=True)
def _the_longest_hint(monkeypatch):
    monkeypatch.setattr("yahtzee_agents.play.hints.hint", lambda *_: ["#" * 80] * 4)


def match():
    return Match(read_game(Path("yahtzee-game.json")))


def screens(monkeypatch, arguments, entries):
    """The last 24 rows at each prompt, with the entry that led to it, and then all the output."""
    seen, last, entries = [], [None], iter(entries)

    def ask(prompt):
        print(prompt, end="")
        rows = sys.stdout.getvalue().split("\n")
        seen.append((last[0], "\n".join(rows[-24:])))
        entry = next(entries, "quit")
        last[0] = entry = entry() if callable(entry) else entry
        line = rows[-1] + entry  # the terminal echoes it, and wraps it
        print(entry[: 80 - cell_len(rows[-1])] + "\n" * (cell_len(line) // 80))
        return entry

    monkeypatch.setattr("builtins.input", ask)
    status, out, err = yahtzee("play", *arguments)
    assert status == 0, err
    assert max(map(cell_len, out.split("\n"))) <= 80
    return seen, out


def a_box():
    game = match()
    return f"score {next(iter(game.positions()[game.seat].offers()))}"


def labels(rules):
    return [box.replace("_", " ").capitalize() for box in resolve_rules(rules).boxes] + ["TOTAL"]


@pytest.mark.parametrize(
    "rules",
    [pytest.param(n, marks=[pytest.mark.slow] if n == "maxi" else []) for n in presets.NAMES],
)
@pytest.mark.parametrize(
    "players", [["Ann"], ["Ann", *["random"] * 3], [*LONG, "random"], LONG[1:]], ids=len
)
def test_every_prompt_shows_the_whole_card_and_the_dice(monkeypatch, rules, players):
    entries = [*ASIDES, a_box, "help", "undo", a_box, "", "hint", "roll all", "hint"]
    seen, _ = screens(monkeypatch, [*players, "--rules", rules, "--seed", 3], entries)
    assert len(seen) == len(entries) + 1
    for entry, screen in seen:
        if entry == "help":
            assert "Roll up to" in screen
        elif entry == "boxes":
            assert re.search("^Box +Points", screen, re.MULTILINE)
        else:
            card = screen[screen.rindex("\nOnes") - 250 if screen.rindex("\nOnes") > 250 else 0 :]
            assert [label for label in labels(rules) if label not in card] == []
            assert re.search("Ann|Grandm|おば", card[: card.rindex("\nOnes")])
        if "Press Enter" not in screen.rsplit("\n", 1)[1]:
            assert re.search(r"(?s)turn \d+ of.*(\+-- \d --\+|\[\d\])", screen)
    assert "Person" in seen[0][1] or "People" in seen[0][1]


@pytest.mark.parametrize("own_dice", [[], ["--own-dice"]])
def test_what_three_agents_just_did_stays_in_sight(monkeypatch, own_dice):
    arguments = ["Grandmother", *["random"] * 3, "--rules", "yatzy", "--seed", 1, *own_dice]
    turn = ["chance 22", "12345"] if own_dice else [a_box, ""]
    seen, _ = screens(monkeypatch, arguments, [*turn, "hint", "keep 9"])
    resumed, _ = screens(monkeypatch, ["--resume"], [])
    boxes = [move for move in match().moves if move.action > 30][-3:]
    for _, screen in seen[2:] + resumed:
        for name, move in zip(["random", "random 2", "random 3"], boxes, strict=True):
            assert f"{name} rolled {' '.join(map(str, move.position.dice))}:" in screen


def test_a_joker_and_both_bonuses_fit_on_a_score_sheet_of_four(monkeypatch):
    turns = ["yahtzee", "sixes 24", "fives 20", "44444 fours"]
    entries = [turn for turn in turns for _ in range(4)] + ["33333", "chance", "boxes"]
    seen, _ = screens(monkeypatch, [*LONG, "Mia", "--own-dice", "--rules", "official"], entries)
    for _, screen in seen[:-1]:
        assert [label for label in labels("official") if label not in screen] == []
    assert "Total: 94 + 20 + 35 + 100 = 249." in seen[-4][1]
    assert "These dice are a joker" in seen[-2][1]
    assert re.search(r"(?s)Box +Points.*threes +\(15\).*yahtzee +50.*is a joker", seen[-1][1])


def test_the_winner_comes_last_below_the_whole_card(monkeypatch):
    arguments = ["Ann", *["random"] * 3, "--rules", "tiny", "--seed", 1]
    _, out = screens(monkeypatch, arguments, [a_box, ""] * 5)
    rows = out.splitlines()[-24:]
    assert re.match("The winner is|.* share the win", rows[-1])
    assert all(label in "\n".join(rows) for label in [*labels("tiny"), "Ann", "random 3"])
    assert "regret =" in out


@pytest.mark.slow
@pytest.mark.parametrize("others", [0, 1, 3, 7])
def test_no_line_of_the_review_scrolls_off_a_terminal_before_enter_is_pressed(monkeypatch, others):
    arguments = ["Ann", *["random"] * others, "--rules", "mini", "--seed", 1]
    _, piped = screens(monkeypatch, arguments, [a_box, ""] * 9)
    assert "Enter for more" not in piped
    monkeypatch.setattr("yahtzee_agents.play.screen._is_terminal", lambda: True)
    seen, out = screens(monkeypatch, ["--resume"], [""] * 9)
    pages = [screen for _, screen in seen] + ["\n".join(out.split("\n")[-24:])]
    is_too_long = len(piped[piped.index("Perfect play") :].splitlines()) > 23
    assert ("Enter for more" in out) == is_too_long == (others > 0)
    assert out.count("regret =") == others + 1
    assert [line for line in out.splitlines() if not any(line in page for page in pages)] == []
    assert "TOTAL" in pages[-1]


def test_the_end_waits_for_nobody_if_only_agents_play(monkeypatch):
    monkeypatch.setattr("yahtzee_agents.play.screen._is_terminal", lambda: True)
    seen, out = screens(monkeypatch, [*["random"] * 4, "--rules", "tiny", "--seed", 1], [])
    assert (seen, out.count("regret =")) == ([], 4)


def test_a_resumed_game_shows_the_cards_before_an_agent_moves(monkeypatch):
    screens(monkeypatch, ["Ann", "random", "--own-dice", "--rules", "tiny"], ["ones 2"])
    game = json.loads(Path("yahtzee-game.json").read_text())
    Path("yahtzee-game.json").write_text(json.dumps(game | {"steps": game["steps"][:1]}))
    _, out = screens(monkeypatch, ["--resume"], [])
    assert out.index("TOTAL") < out.index("random: turn 1")


@pytest.mark.parametrize("rules", ["classic", HOUSE, HUGE], ids=["classic", "house", "huge"])
@pytest.mark.parametrize("others", [0, 4, 7])
def test_a_large_game_or_table_still_shows_the_movers_card(monkeypatch, rules, others):
    Path("r.yaml").write_text(json.dumps({"base": rules} if rules == "classic" else rules))
    arguments = [LONG[2], *["random"] * others, "--rules", "r.yaml", "--seed", 1]
    seen, out = screens(monkeypatch, arguments, ["hint", "card"])
    for _, screen in seen[:2]:
        assert len(re.findall(r" \(\d+\)", screen)) >= len(resolve_rules(rules).boxes)
        assert "おば" in screen
    assert "\x1b" not in out


@pytest.mark.parametrize("count", range(1, 9))
def test_the_longest_names_of_boxes_and_players_stay_apart_in_80_columns(count):
    rules = resolve_rules({"boxes": {f"{n}{'箱' * 38}": {"pays": 1000} for n in range(20)}})
    positions = [Position((1, 2, 3, 4, 5), rules=rules)] * count
    names = board.short_names([f"{'é' * 38}{n}" for n in range(count)], 20)
    assert len(set(names)) == count
    for card in board.cards(board.View(positions, names, 0)):
        assert max(map(cell_len, card)) <= 80
