"""The browser game's server, through Flask's test client."""

import json
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from any_game import HOUSE, HUGE
from helpers import ROOT, files_limited_to, yahtzee
from yahtzee_agents import advise, review
from yahtzee_agents.play.browser import Options, Site, listen
from yahtzee_agents.play.game import new_game
from yahtzee_agents.play.hints import choice_of
from yahtzee_env.game import presets

HOST = "127.0.0.1:8000"  # the test client opens no socket
FILE = Path("yahtzee-game.json")
MARKUP = '<img src=x onerror="alert(1)">'


class Tab:
    """Presses buttons as the page's script does, with the version that it last saw."""

    def __init__(self, site):
        self.site, self.client = site, site.app.test_client()

    def ask(self, path="", data=None, **headers):
        self.answer = self.client.open(
            f"http://{HOST}/{self.site.secret}/{path}",
            method="POST" if data else "GET",
            data=data,
            headers={"Origin": f"http://{HOST}"} | headers,
            follow_redirects=True,
        )
        if self.answer.mimetype == "text/html":
            self.page = BeautifulSoup(self.answer.text, "html.parser")
        return self.answer.status_code

    def press(self, command, *dice, **fields):
        version = self.page.select_one("[name=version]")["value"]
        return self.ask("", {"do": command, "version": version, "die": list(dice)} | fields)

    def set(self, coach="grade", adviser="", pace="0.8"):
        return self.press("set", coach=coach, adviser=adviser, pace=pace)

    def start(self, *players, names=(), rules="tiny", **fields):
        self.ask("new")
        opened = self.page.select_one("[name=opened]")["value"]
        names = [*names, *[""] * len(players)]
        chosen = {"opened": opened, "player": list(players), "name": names, "rules": rules}
        return self.ask("new", chosen | fields)

    def text(self, selector):
        return " ".join(" ".join(one.get_text() for one in self.page.select(selector)).split())

    def values(self, selector):
        return [one["value"] for one in self.page.select(selector)]

    def move(self):
        """Make the next move on offer: an agent's, the first box, or a roll."""
        commands = ["step"] * bool(self.page.select("[data-delay]"))
        commands += self.values("#card button") + self.values("button#go")
        assert self.press(commands[0]) == 200, self.text("#alert")

    def finish(self):
        while not self.page.select(".accounts"):
            self.move()


@pytest.fixture
def visit():
    sites = []

    def open_tab(*players, rules="tiny", **options):
        sites.append(site := Site(Options(rules, **options)))
        site.host = HOST
        if players:
            site.open(new_game(players, rules, site.options.own_dice, 1234567, None, False, False))
        (tab := Tab(site)).ask()
        return tab

    yield open_tab
    for site in sites:
        site.close()


def saved(file=FILE):
    return json.loads(Path(file).read_text(encoding="utf-8"))


def test_a_game_ends_with_the_numbers_of_its_review_and_a_rematch(visit):
    tab = visit("Ann", "greedy")
    tab.finish()
    players = review(FILE)["players"]
    assert f"{max(one['score'] for one in players)} points" in tab.text(".winner")
    for one, account in zip(players, tab.page.select(".account"), strict=True):
        *_, regret, score = (term.text for term in account.select(".term b"))
        assert (regret, score) == (f"{one['regret']:.1f}", str(one["score"]))
    worst = players[0]["costliest"][0]["number"]
    assert tab.page.select_one(".account a")["href"] == f"review#move-{worst}"
    assert Tab(tab.site).ask("review") == tab.press("rematch") == 200
    again = saved("yahtzee-game-2.json")
    assert (again["players"], again["steps"]) == (saved()["players"], [])
    assert again["seed"] != saved()["seed"]


@pytest.mark.slow
@pytest.mark.parametrize("rules", [*presets.NAMES, HOUSE, HUGE, "rolls=1, in_order=true"], ids=str)
def test_eight_people_can_play_any_game(visit, rules):
    tab = visit(*"ABCDEFGH", rules=rules)
    assert tab.press("roll") == 200
    offers = tab.site.playing.match.position.offers()
    assert [int(one.text) for one in tab.page.select("#card button")] == list(offers.values())
    keys = [one["aria-keyshortcuts"] for one in tab.page.select("[aria-keyshortcuts]")]
    assert len(set(keys)) == len(keys)
    tab.move()
    assert tab.text("#card u") == str(next(iter(offers.values())))


def test_a_game_moves_between_the_terminal_and_the_browser(visit):
    yahtzee("play", "Ann", "Ben", "--rules", "tiny", typed="ones\nquit\n")
    tab = visit()
    assert tab.text(".saved").startswith("Ann, Ben tiny, turn 1 of 5")
    assert tab.start(resume=FILE.name) == tab.press("roll") == tab.press("box 1") == 200
    assert "another window" in yahtzee("play", "--resume").err
    assert tab.start("person") == 200  # which lets go of the first game
    assert yahtzee("play", "--resume", FILE, typed="\nthrees\nquit\n").status == 0
    assert [step["action"] for step in saved()["steps"]] == [7, 8, 9]


def test_kept_dice_stay_in_their_places_and_a_roll_cannot_be_undone(visit):
    tab = visit("Ann")
    tab.press("roll")
    before = tab.text("#turn label .unseen").split()
    assert tab.press("keep", 0, 1, 2) == 400
    assert tab.press("keep", 2) == 200
    assert tab.text("#turn label .unseen").split()[2] == before[2]
    assert tab.values("#turn input[disabled]") == ["0", "1", "2"]
    assert (tab.press("undo"), tab.press("keep")) == (400, 400)
    assert [tab.press(one) for one in ("box 0", "undo", "box 1", "roll")] == [200] * 4
    assert tab.press("undo") == 400
    assert [step["action"] for step in saved()["steps"]][1:] == [8, None]


def test_an_agent_waits_while_a_box_can_be_undone(visit):
    tab = visit("Ann", "greedy")
    while not tab.values("#card button"):
        tab.move()
    tab.move()
    before = saved()
    assert not tab.page.select("[data-delay]")
    assert (tab.press("step"), saved()) == (200, before)
    assert tab.press("next") == 200
    assert len(saved()["steps"]) == len(before["steps"]) + 1


def test_a_table_of_agents_can_be_paused_and_stepped_to_its_end(visit):
    tab = visit("greedy", "random", pause=1.5)
    assert tab.page.select_one("#turn")["data-delay"] == "1.5"
    assert (tab.press("pause"), tab.press("step"), saved()["steps"]) == (200, 200, [])
    while tab.page.select("#next"):
        assert tab.press("next") == 200
    tab.move()
    assert len(tab.page.select(".account")) == 2


def test_a_move_from_an_old_page_is_not_made(visit):
    tab = visit("Ann")
    tab.press("roll")
    (other := Tab(tab.site)).ask()
    tab.press("keep")
    before = saved()
    assert (other.press("box 0"), saved()) == (409, before)
    assert "moved on" in other.text("#alert")
    assert other.text("#turn") == tab.text("#turn")


def test_a_second_tap_on_start_makes_no_second_game(visit):
    tab = visit()
    assert tab.start("person") == tab.start("person", opened="0") == 200
    assert list(Path().glob("*.json")) == [FILE]


def test_nothing_shows_or_uses_a_roll_before_it_is_made(visit):
    tab = visit("Ann")
    tab.set()
    for command in ("hint", "keep", "box 0", "ask 0", "points 0 1", "next", "rematch"):
        assert tab.press(command) == 400
    assert tab.press("dice", 3, 3, 3) == 400
    assert (saved()["steps"], tab.page.select("#turn use")) == ([], [])
    tab.ask("review")
    assert tab.page.select(".game")
    tab.finish()
    for path in ("", "new", "review"):
        assert tab.ask(path) == 200
        assert str(saved()["seed"]) not in tab.answer.text


@pytest.mark.parametrize("command", ["", "box 5", "box 9999", "box -1", "box x", "box ²", "roll"])
def test_a_command_that_is_not_on_offer_changes_nothing(visit, command):
    tab = visit("Ann")
    tab.press("roll")
    before = saved()
    assert (tab.press(command), saved()) == (400, before)
    assert tab.text("#alert")


def test_the_coach_agrees_with_advise(visit):
    tab = visit("Ann")
    tab.press("roll")
    options = advise(game=FILE)["options"]
    assert (tab.set("off"), tab.press("hint")) == (200, 400)
    assert (tab.set("grade"), tab.press("hint")) == (200, 200)
    assert f"costs {options[2]['regret']:.1f} points" in tab.text(".hint")
    worst = [one for one in options if one["action"] >= 7][-1]
    tab.press(f"box {worst['action'] - 7}")
    assert f"{worst['move']}, which cost {worst['regret']:.1f} points" in tab.text(".grade")
    tab.press("undo")
    assert tab.text("#coach") == ""


@pytest.mark.slow
def test_a_run_can_be_seated_and_asked_and_says_how_sure_it_is(visit, tiny_run):
    shutil.copytree(tiny_run, "runs/mine")
    tab = visit()
    assert tab.start("person", "runs/mine", rules="classic") == 200
    assert tab.set(adviser="mine") == 200
    while not re.search(r"\d% sure", tab.text("#history")) or not tab.values("#card button"):
        tab.move()
    tab.press("hint")
    assert re.match(r"mine would play:.*\d% sure", tab.text(".advice"))
    tab.move()
    assert tab.text(".advice").startswith("mine would have played:")


@pytest.mark.slow
def test_a_run_that_names_code_is_neither_seated_nor_asked_without_trust(visit, tiny_run):
    description = shutil.copytree(tiny_run, Path("runs/theirs")) / "weights.json"
    content = saved(description)
    content["architecture"]["code"] = "theirs:Mine"
    description.write_text(json.dumps(content))
    Path("theirs.py").write_text("open('ran', 'w').close()")
    tab = visit()
    assert tab.start("runs/theirs", rules="classic") == 400
    assert "--trust-code" in tab.answer.text
    tab.start("person", rules="classic")
    assert tab.set(adviser="theirs") == 400
    assert "--trust-code" in tab.text("#alert")
    assert not Path("ran").exists()


def test_a_score_sheet_takes_dice_or_points_and_undoes_either(visit):
    tab = visit("Ann", "Ben", own_dice=True)
    assert (tab.press("roll"), tab.press("dice", 1, 2), tab.press("dice", 1, 2, 4)) == (400,) * 3
    assert (tab.press("dice", 3, 1, 3), tab.press("keep", 1, 2)) == (200, 200)
    assert (tab.press("last-dice", 3), tab.press("box 4")) == (200, 200)
    tab.press("ask 1")
    assert tab.text("dialog p button") == "0 2 4 6"
    assert (tab.press("points 1 5"), tab.press("points 1 4")) == (400, 200)
    assert tab.text("#scores b") == "15 4"
    assert [step["dice"] for step in saved()["steps"]] == [[1, 3, 3], [3, 3, 3], []]
    tab.press("undo")
    assert tab.text("#scores b") == "15 0"


@pytest.mark.parametrize(("entry", "is_mistake"), [("dice", True), ("last-dice", False)])
def test_real_dice_are_graded_as_the_roll_that_the_player_said(visit, entry, is_mistake):
    tab = visit("Ann", own_dice=True)
    assert tab.set() == tab.press(entry, 1, 1, 2) == tab.press("box 0") == 200
    assert ("which cost" in tab.text(".verdict")) == is_mistake
    assert (review(FILE)["players"][0]["regret"] > 0) == is_mistake


def test_a_score_sheet_in_order_offers_only_the_next_box(visit):
    tab = visit("Ann", rules="base=tiny, in_order=true", own_dice=True)
    assert tab.values("#card button") == ["ask 0"]


@pytest.mark.slow
def test_the_coach_does_not_blame_a_move_that_is_better_for_the_win(visit):
    tab = visit("Ann", "Ben")
    playing, verdicts = tab.site.playing, set()
    tab.set()
    for _ in range(300):
        if playing.match.is_over:
            tab.site.open(new_game(["Ann", "Ben"], "tiny", False, _, None, False, False))
            playing = tab.site.playing
        if playing.match.awaits_dice:
            playing.obey("roll", 0, 0, [])
        choice = choice_of(playing.match.positions(), playing.match.seat)
        playing._move(choice.best_for_win["action"])
        verdicts.add(playing.grade.verdict.name)
        if playing.grade.win_words:
            break
    tab.ask()
    assert "But it is better for the win" in tab.text(".verdict")
    assert verdicts - {"Only move"} == {"Best move", "A move for the win"}


def test_a_persons_name_is_only_ever_text(visit):
    names = ["expert", "os:getcwd", "../runs/x.zip", MARKUP, "expert", ""]
    tab = visit()
    assert tab.start(*["person"] * 6, names=names) == 200
    assert [one["agent"] for one in saved()["players"]] == [None] * 6
    assert [one.text for one in tab.page.select("#scores bdi")] == [
        *names[:4],
        "expert 2",
        "Player 6",
    ]
    assert not tab.page.select("img")
    tab.ask("new")
    assert MARKUP in tab.text(".saved")


def test_the_page_can_name_only_what_the_server_offers(visit):
    yahtzee("play", "Ann", "--rules", "tiny", "--save", "elsewhere/game.json", typed="quit\n")
    Path("house.yaml").write_text("rolls: 2")
    tab = visit()
    assert tab.start("os:getcwd") == tab.start("elsewhere") == tab.start() == 400
    assert tab.start("person", rules="house.yaml") == tab.start(*["person"] * 9) == 400
    assert tab.start(resume="elsewhere/game.json") == 400
    assert not FILE.exists()
    tab.start("person")
    assert tab.set(adviser="os:getcwd") == tab.set(pace="0") == tab.set(coach="x") == 400


def test_only_its_own_address_and_its_own_page_are_answered(visit):
    tab = visit("Ann")
    assert "default-src 'none'" in tab.answer.headers["Content-Security-Policy"]
    roll = {"do": "roll", "version": "1.0"}
    for header in ({"Host": "localhost:8000"}, {"Origin": "http://127.0.0.1:8001"}, {"Origin": ""}):
        assert tab.ask("", roll, **header) == 403
    assert tab.ask(Host="localhost:8000") == 403
    for path in ("", "new", "guess/", "play.js"):
        answer = tab.client.get(f"http://{HOST}/{path}")
        assert (answer.status_code, tab.site.secret in answer.text) == (404, False)
    assert saved()["steps"] == []
    assert tab.ask("", roll) == 200


def test_it_listens_on_loopback_only(visit):
    with listen(visit().site) as server:
        assert (server.socket.family, server.server_address[0]) == (socket.AF_INET, "127.0.0.1")


def test_an_agent_that_fails_pauses_the_game_and_says_why(visit):
    tab = visit("greedy")
    tab.site.playing.game.agents[0].agent.act = lambda *_: 1 / 0
    assert tab.press("step") == 400
    assert "ZeroDivisionError" in tab.text("#alert")
    assert not tab.page.select("[data-delay]")


def test_a_move_that_cannot_be_saved_is_reported_and_saved_with_the_next(visit):
    tab = visit("Ann")
    with files_limited_to(10):
        status = tab.press("roll")
    assert (status, FILE.name in tab.text("#alert")) == (400, True)
    tab.move()
    assert [step["action"] for step in saved()["steps"]] == [7]


def test_the_command_prints_its_address_and_how_to_go_on(monkeypatch):
    def press_ctrl_c(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("socketserver.BaseServer.serve_forever", press_ctrl_c)
    monkeypatch.setattr("webbrowser.open", len)
    status, out, _ = yahtzee("play", "Ann", "--browser", "--seed", 5, "--save", "ours.json")
    assert (status, saved("ours.json")["seed"]) == (0, 5)
    assert re.match(r"Play at http://127\.0\.0\.1:\d+/[\w-]{22}/\n", out)
    assert out.endswith("yahtzee play --resume ours.json --browser\n")
    assert list(Path().iterdir()) == [Path("ours.json")]


@pytest.mark.slow
def test_the_terminal_does_not_import_flask_nor_the_browser_torch():
    program = (
        "import sys, yahtzee_agents.cli, yahtzee_agents.play.terminal; a = 'flask' in sys.modules; "
        "import yahtzee_agents.play.browser; print(a, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"False"] * 2


def test_a_score_sheet_without_dice_ends_without_a_split(visit):
    tab = visit("Ann", own_dice=True)
    assert [tab.press(f"points {box} 0") for box in range(5)] == [200] * 5
    tab.finish()
    assert "luck cannot be told from choice" in tab.text(".account")
    assert tab.ask("review") == 200


@pytest.mark.slow
def test_a_game_too_large_to_solve_is_coached_by_expert_to_its_end(visit):
    tab = visit("Ann", rules=HUGE)
    assert tab.set() == tab.press("roll") == tab.press("hint") == 200
    assert "expert's order" in tab.text(".hint")
    tab.move()
    assert "expert plays" in tab.text(".grade")
    for box in range(1, len(HUGE["boxes"])):
        tab.site.playing.match.show_dice()
        tab.site.playing.match.move(63 + box)
    tab.ask()
    tab.finish()
    assert "too large to solve" in tab.text(".accounts")


def test_a_stored_score_sheet_keeps_which_roll_the_player_said():
    stored = ROOT / "tests/released/counted-roll/game.json"
    (move,) = review(stored)["players"][0]["moves"]
    assert (move["rolls_left"], round(move["regret"], 1)) == (1, 2.2)
